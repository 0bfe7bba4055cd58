"""Row weights, against repeated rows and weighted least squares."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpwidget as gw

QUICK = {"draws": 25, "chains": 2, "n_jobs": 1, "random_state": 0}
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(-1, 1, 60), "w": RNG.integers(1, 5, 60)})
DATA["y"] = 2 * DATA.x + RNG.normal(0, 0.5, 60)
NEW = {"x": [-0.5, 0.5]}


@pytest.mark.parametrize(
    ("left", "family"),
    [
        ("y", "gaussian"),
        ("censored(y, upper=4)", "gaussian"),
        ("y", "ordinal"),
        ("y", "poisson"),
        ("cbind(y, 6 - y)", "binomial"),
    ],
)
def test_frequency_table_gives_the_fit_of_its_rows(left, family):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.integers(0, 4, 200)})
    rows["y"] = rng.binomial(6, 0.25 + rows.x / 10)
    table = rows.value_counts().reset_index()
    expected = gw.gp(f"{left} ~ x", rows, family, **QUICK)
    actual = gw.gp(f"{left} ~ .", table, family, weights="count", **QUICK)
    assert_allclose(actual.contrast("x", 3, 0), expected.contrast("x", 3, 0), 0.03)
    assert_allclose(actual.effect("x"), expected.effect("x"), 0.03)
    total = actual.loo().log_density @ table["count"]
    assert_allclose(total, expected.loo().log_density.sum(), 0.003)


def test_linear_slope_matches_least_squares_on_repeated_rows():
    repeated = DATA.loc[DATA.index.repeat(DATA.w)]
    (slope, _), covariance = np.polyfit(repeated.x, repeated.y, 1, cov=True)
    model = gw.gp("y ~ linear(x)", DATA, weights="w", noise_sd="constant", robust=False, **QUICK)
    fit, lower, upper = model.coefficients().iloc[0]
    assert abs(fit - slope) < 0.1 * covariance[0, 0] ** 0.5
    assert_allclose((upper - lower) / 3.92, covariance[0, 0] ** 0.5, 0.1)


def test_large_weights_of_a_continuous_response_keep_its_noise():
    model = gw.gp("y ~ x", DATA, weights=1000 * DATA.w, **QUICK)
    assert 0.35 < model.posterior_["noise_sd"].mean() < 0.65
    assert "The weights were divided by" in str(model.summary())


def test_weights_of_zero_and_one_select_rows():
    weighted = gw.gp("y ~ x", DATA, weights=DATA.index < 40, **QUICK)
    assert_array_equal(weighted.predict(NEW), gw.gp("y ~ x", DATA[:40], **QUICK).predict(NEW))


def test_add_data_reads_the_weights_column():
    model = gw.gp("y ~ .", DATA[:50], weights="w", **QUICK).add_data(DATA[50:])
    assert_array_equal(model._fitted.table.weights, DATA.w)
    assert list(model.feature_names_in_) == ["x"]


def test_density_repeats_rows_by_their_weights():
    X, settings = DATA[["x"]].round(1), QUICK | {"draws": 5}
    weighted = gw.GPDensity(**settings).fit(X, sample_weight=DATA.w)
    repeated = gw.GPDensity(**settings).fit(X.loc[X.index.repeat(DATA.w)])
    assert_array_equal(weighted.score_samples(X), repeated.score_samples(X))
    with pytest.raises(ValueError, match="whole numbers"):
        weighted.fit(X, sample_weight=DATA.w / 3)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (-DATA.w, "cannot be negative"),
        (DATA.w.mask(DATA.index == 2), "nan in row 3"),
        (0 * DATA.w, "zero in every row"),
        (DATA.w[:5], "sample_weight has 5"),
        ("weight", "no column 'weight'"),
    ],
)
def test_gp_rejects_invalid_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        gw.gp("y ~ x", DATA, weights=weights)
