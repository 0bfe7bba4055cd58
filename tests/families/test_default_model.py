"""The default model's terms, for labels and counts."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import gpwidget as gw

QUICK = {"draws": 50, "random_state": 0, "n_jobs": 1, "progress": False}


def test_season_in_growing_counts_is_forecast():
    month = np.arange(120)
    mean = np.exp(2 + 0.01 * month + 0.6 * np.sin(2 * np.pi * month / 12))
    data = pd.DataFrame({"month": month, "cases": np.random.default_rng(0).poisson(mean)})
    model = gw.gp("cases ~ month", data[:96], family="poisson", **QUICK)
    band = model.predict_interval(data[96:])
    assert np.abs(np.log(band.fit / mean[96:])).mean() < 0.17
    assert data.cases[96:].between(band.lower, band.upper).mean() > 0.85


@pytest.mark.parametrize("swing", [0, 2])
def test_labels_get_season_only_if_they_have_one(swing):
    day = np.arange(217)[:, None]
    probability = expit(swing * np.sin(2 * np.pi * day[:, 0] / 7))
    busy = np.random.default_rng(0).random(len(day)) < probability
    model = gw.GPClassifier(kernel="se", **QUICK).fit(day[:-7], busy[:-7])
    assert ("season" in str(model.summary())) == bool(swing)
    # Without its season, the error would be 0.27.
    assert np.abs(model.predict_proba(day[-7:])[:, 1] - probability[-7:]).mean() < 0.15


def test_steep_effect_on_labels_is_not_flattened():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = rng.logistic(X @ [6, 5, -4, 0]) > 0
    ours, theirs = (
        logit(model.fit(X, y).predict_proba(X / 10)[:, 1]).std()
        for model in (gw.GPClassifier(**QUICK), LogisticRegression(C=1e4))
    )
    assert ours == pytest.approx(theirs, rel=0.2)


def test_factor_with_one_label_level_does_no_harm_at_new_levels():
    rng = np.random.default_rng(0)
    level = np.arange(1000) // 2
    X = pd.DataFrame(rng.normal(size=(500, 2))[level], columns=["a", "b"])
    y = (rng.logistic(size=500)[level] + 2 * X.a - X.b) > 0
    X += rng.normal(0, 0.3, X.shape)
    plain = LogisticRegression().fit(X[:140], y[:140]).predict_proba(X[140:])
    X["site"] = [f"site {each}" for each in level]
    model = gw.GPClassifier(**QUICK).fit(X[:140], y[:140])
    with pytest.warns(UserWarning, match="site"):
        ours = model.predict_proba(X[140:])
    assert log_loss(y[140:], ours) < 1.03 * log_loss(y[140:], plain)
