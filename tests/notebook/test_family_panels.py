"""Snapshots of binary, count and density models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import gpwidget as gw
from gpwidget.notebook.snapshot import SnapshotBuilder, build_static_snapshot, get_fit_state

QUICK = {"kernel": "matern52", "warp": False, "draws": 20, "random_state": 0}
rng = np.random.default_rng(0)
X = rng.uniform(0, 6, (80, 2))
COUNTS = rng.poisson(np.exp(3 * np.sin(X[:, 0])))


def build_checked_snapshot(model):
    snapshot = build_static_snapshot(model)
    assert "No summary" not in snapshot["header"]["message"]
    assert model.plot().axes
    return snapshot


def test_classifier_curves_and_heat_maps_are_probabilities():
    snapshot = build_checked_snapshot(gw.GPClassifier(**QUICK).fit(X, COUNTS > 1))
    (band,) = snapshot["curves"]["0"]["bands"]
    for values in (band["lower"], band["upper"], snapshot["surfaces"][0]["values"]):
        assert 0 < values.min() < 0.5 < values.max() < 1


def test_count_curve_equals_effect():
    model = gw.GPPoissonRegressor(**QUICK).fit(X, COUNTS)
    curve = build_checked_snapshot(model)["curves"]["0"]
    np.testing.assert_allclose(curve["mean"], model.effect(0, grid=curve["grid"])["fit"], rtol=0.1)
    assert curve["mean"].max() > 10


@pytest.mark.parametrize("inputs", [1, 2])
def test_density_curve_integrates_to_one_during_and_after_fit(inputs):
    model = gw.GPDensity(bounds=(0, 6), **QUICK).fit(X[:, :inputs])
    progress, posterior = get_fit_state(model)
    sketch = SnapshotBuilder().build_live(replace(progress, status="sampling"), posterior)
    for snapshot in (sketch, build_checked_snapshot(model)):
        curve = snapshot["curves"][snapshot["defaultAxis"]]
        assert integrate.trapezoid(curve["mean"], curve["grid"]) == pytest.approx(1, abs=0.02)


def test_survival_panel_equals_predict_cdf_and_kaplan_meier():
    times = np.ceil(20 * np.random.default_rng(1).exponential(np.exp(X[:, 0] / 4)))
    is_event, arm = (times < 90) & (X[:, 1] > 1), X[:, 0] > 3
    data = pd.DataFrame({"time": times.clip(0, 90), "event": is_event, "arm": 1 * arm})
    model = gw.gp("Surv(time, event) ~ arm", data, draws=10, random_state=0)
    snapshot = build_checked_snapshot(model)
    curve = snapshot["distributions"]["subgroups"]["0"][1]
    assert curve["label"] == "arm = 1"
    cdf = model.predict_cdf(data[arm][: len(curve["grid"])], curve["grid"])
    np.testing.assert_allclose(curve["mean"], 1 - cdf, atol=1e-9)
    sample = stats.CensoredData.right_censored(data.time[arm], ~data.event[arm])
    expected = stats.ecdf(sample).sf.evaluate(curve["proportions"]["positions"])
    np.testing.assert_allclose(curve["proportions"]["observed"], expected)
    np.testing.assert_array_equal(snapshot["rows"]["censoring"], ~is_event)
    assert snapshot["check"]["residualLabel"] == "quantile residual"
    assert build_static_snapshot(model, data=False)["distributions"] is None


def test_ordinal_panel_equals_predict_proba_in_each_tertile():
    ranks = np.digitize(X[:, 0] + np.random.default_rng(1).normal(size=80), [2, 4])
    model = gw.GPClassifier(ordinal=True, **QUICK).fit(X, ranks + 1)
    snapshot = build_checked_snapshot(model)
    lowest, _, _ = snapshot["distributions"]["subgroups"]["0"]
    rows = np.argsort(X[:, 0])[:27]
    np.testing.assert_allclose(lowest["mean"], model.predict_proba(X[rows]).mean(axis=0))
    expected = np.bincount(ranks[rows], minlength=3) / 27
    np.testing.assert_allclose(lowest["proportions"]["observed"], expected)
    assert snapshot["response"]["outcome"]["values"] == ["1", "2", "3"]
    assert "from 0, in the order 1 < 2 < 3" in snapshot["header"]["notes"][0]


def test_zero_inflated_panel_equals_probability_of_zero():
    counts = np.random.default_rng(1).poisson(8, 80) * (np.arange(80) % 3 > 0)
    model = gw.GPPoissonRegressor(**QUICK).fit(X, counts)
    snapshot = build_checked_snapshot(model)
    lowest, rows = snapshot["distributions"]["subgroups"]["0"][0], np.argsort(X[:, 0])[:27]
    assert snapshot["distributions"]["axis"]["levels"][:2] == ("0", "1")
    assert snapshot["header"]["notes"][0].startswith("Extra zeros: 3")
    assert lowest["mean"][0] == pytest.approx(model.predict_cdf(X[rows], 0).mean())
    assert lowest["proportions"]["observed"][0] == pytest.approx(np.mean(counts[rows] == 0))


def test_probable_label_with_extreme_randomised_residual_is_not_an_outlier(monkeypatch):
    model = gw.GPClassifier(**QUICK).fit(X, COUNTS > 1)
    monkeypatch.setattr("gpwidget.notebook.panels.check.to_normal_scores", lambda p: 5 + 0 * p)
    assert build_static_snapshot(model)["check"]["outliers"] == []
