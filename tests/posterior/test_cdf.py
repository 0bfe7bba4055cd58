"""The predictive distribution function against quantiles and sums of probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpwidget as gw

SETTINGS = {"random_state": 0, "progress": False}
X = np.linspace(0, 1, 30)[:, None]
NEW = np.array([[0.1], [0.5], [0.9]])


def test_regressor_cdf_inverts_the_interval():
    data = pd.DataFrame({"x": X[:, 0], "y": np.random.default_rng(0).lognormal(X[:, 0], 0.3)})
    model, rows = gw.gp("log(y) ~ x", data, **SETTINGS), data[:3]
    for units in ("formula", "response"):
        band = model.predict_interval(rows, level=0.8, units=units)
        assert_allclose(model.predict_cdf(rows, band.lower, units=units), 0.1, atol=1e-5)
    assert_allclose(model.predict_cdf(rows, [-np.inf, np.nan, np.inf]), [0, np.nan, 1])
    for y, message in ((None, "a number"), ("high", "a number"), ([1, 2], "y")):
        with pytest.raises(ValueError, match=message):
            model.predict_cdf(rows, y)


def test_count_cdf_sums_the_probabilities():
    counts = np.random.default_rng(0).poisson(1 + 4 * X[:, 0])
    model = gw.GPPoissonRegressor(**SETTINGS).fit(X, counts)
    expected = sum(np.exp(model.log_density(NEW, np.full(3, count))) for count in range(3))
    assert_allclose(model.predict_cdf(NEW, 2.5), expected, atol=2e-3)
    assert_allclose(model.predict_cdf(NEW, -1), 0)


@pytest.mark.parametrize("labels", ["ab", "abc"])
def test_label_cdf_sums_the_probabilities(labels):
    y = np.random.default_rng(0).choice(list(labels), 30)
    model = gw.GPClassifier(**SETTINGS).fit(X, y)
    expected = model.predict_proba(NEW).cumsum(axis=1)
    assert_allclose(model.predict_cdf(NEW, "a"), expected[:, 0])
    assert_allclose(model.predict_cdf(NEW, ["b", "a", "b"]), expected[[0, 1, 2], [1, 0, 1]])
    with pytest.raises(ValueError, match="its labels are"):
        model.predict_cdf(NEW, "z")
    if len(labels) == 2:
        samples = model.sample_y(NEW, 4000, random_state=0, trials=10)
        expected = np.mean(samples <= 4, axis=1)
        assert_allclose(model.predict_cdf(NEW, 4, trials=10), expected, atol=4 * 0.5 / 4000**0.5)
