"""Varying noise, trends and seasons under the defaults, and their absence."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

import gpwidget as gw
from gpwidget.posterior.addends import list_periods
from tests.fitting.helpers import (
    compute_rmse,
    draw_smooth_curve,
    fit_regressor,
    is_covered,
    list_added_terms,
)

# Noise sds as functions of two inputs in [0, 1].
NOISE_SHAPES = {
    "funnel": lambda X: 0.05 + 0.5 * X[:, 0],
    "burst": lambda X: 0.08 + 0.5 * np.exp(-(((X[:, 0] - 0.6) / 0.15) ** 2)),
    "two inputs": lambda X: 0.05 * np.exp(1.5 * X[:, 0] + 1.5 * X[:, 1]),
}


def fit_structure(X, y=None, row_noise_sd=None, **settings):
    """The structure of a fit, from a single draw."""
    return fit_briefly(X, y, row_noise_sd, **settings)._fitted.structure


def fit_briefly(X, y=None, row_noise_sd=None, **settings):
    return fit_regressor(X, y, row_noise_sd, draws=1, chains=1, **settings)


def generate_varying_noise(shape, row_count, seed, test_row_count=4000):
    """Training and test rows of a sine in the first of two inputs."""
    rng = np.random.default_rng(seed)
    X = rng.random((row_count + test_row_count, 2))
    y = np.sin(7 * X[:, 0]) + NOISE_SHAPES[shape](X) * rng.standard_normal(len(X))
    return X[:row_count], y[:row_count], X[row_count:], y[row_count:]


def generate_stationary_data(kind, seed, row_count=200):
    """Constant noise, and no trend or season."""
    rng = np.random.default_rng(seed)
    noise = 0.2 * rng.standard_normal(row_count)
    if kind == "friedman":
        X, y = make_friedman1(row_count + 1, 8, noise=1, random_state=seed)
        return X[:row_count], y[:row_count]
    if kind == "unrelated":
        return rng.random((row_count, 3)), noise
    x = np.linspace(0, 1, row_count) if kind == "series" else rng.random(row_count)
    if kind == "wave":
        return x[:, None], np.sin(6 * x) + noise
    return x[:, None], draw_smooth_curve(x, 0.03 if kind == "series" else 0.1, rng) + noise


def generate_crash_data(seed, n=140):
    """Like a helmet's acceleration: still until 14, then a violent swing under heavy noise."""
    rng = np.random.default_rng(seed)
    time = rng.uniform(2, 58, n).round(1)
    f = -120 * np.exp(-(((time - 21) / 4) ** 2)) + 40 * np.exp(-(((time - 31) / 4) ** 2))
    sd = np.exp(np.interp(time, [14, 17, 35, 55], np.log([1.5, 25, 30, 10])))
    return time[:, None], f + sd * rng.standard_normal(n)


def generate_monthly_series(years=18):
    """Like atmospheric CO2: a rise that quickens, a lopsided season, and short wanderings."""
    rng = np.random.default_rng(0)
    time = np.arange(12 * years) / 12
    season = 2.8 * np.sin(2 * np.pi * time) + 0.8 * np.cos(4 * np.pi * time)
    wander = 0.3 * draw_smooth_curve(time, 0.7, rng) + 0.2 * rng.standard_normal(len(time))
    return pd.DataFrame({"time": 1960 + time, "co2": time + 0.012 * time**2 + season + wander})


@pytest.fixture(scope="module")
def crash_model():
    return fit_regressor(*generate_crash_data(0))


def test_band_is_narrow_where_noise_is_small(crash_model):
    band = crash_model.predict_interval(np.linspace(3, 12, 10)[:, None])
    assert np.max(band["upper"] - band["lower"]) < 22
    X, y = generate_crash_data(1, 2000)
    constant = fit_regressor(*generate_crash_data(0), noise_sd="constant")
    assert not list_added_terms(constant)
    assert constant._fitted.structure.log_variance_basis is None
    assert np.mean(crash_model.log_density(X, y) - constant.log_density(X, y)) > 0.2
    assert "varies with x0" in str(crash_model.summary())


def test_pattern_is_sampled_and_saved(crash_model):
    posterior = crash_model._fitted
    assert (
        posterior.result.draws.points[..., posterior.structure.layout.noise_weights]
        .std((0, 1))
        .min()
        > 0
    )
    X = np.array([[-1e6], [5.0], [25.0], [1e6]])
    bands = [m.predict_interval(X) for m in (crash_model, pickle.loads(pickle.dumps(crash_model)))]
    assert np.isfinite(bands[0]["upper"]).all()
    np.testing.assert_allclose(bands[0]["upper"], bands[1]["upper"])


@pytest.mark.parametrize("shape", NOISE_SHAPES)
def test_every_quarter_of_noise_is_covered(shape):
    coverages = []
    for seed in range(2):
        X, y, X_test, y_test = generate_varying_noise(shape, 400, seed)
        inside = is_covered(fit_regressor(X, y), X_test, y_test)
        order = np.argsort(NOISE_SHAPES[shape](X_test))
        coverages.append(inside[order].reshape(4, -1).mean(axis=1))
    # A quarter's sd rests on 200 rows in all, and its coverage on 2,000: 1.25 points of error.
    np.testing.assert_allclose(np.mean(coverages, axis=0), 0.95, atol=3 * 0.0125)


def test_noise_may_follow_factor_that_f_ignores():
    rng = np.random.default_rng(0)
    x, lab = rng.random(150), rng.choice(["a", "b", "c"], 150)
    y = np.sin(6 * x) + np.where(lab == "b", 0.6, 0.1) * rng.standard_normal(150)
    structure = fit_structure(pd.DataFrame({"x": x, "lab": lab, "y": y}), formula="y ~ x + lab")
    assert structure.log_variance_basis.inputs.tolist() == [1]


def test_scatter_of_replicates_shows_pattern():
    dose = np.repeat(np.arange(6.0), 200)
    sd = 0.1 * 1.6**dose
    y = np.sqrt(dose) + sd * np.random.default_rng(0).standard_normal(len(dose))
    band = fit_regressor(dose[:, None], y).predict_interval(dose[::200, None])
    np.testing.assert_allclose((band["upper"] - band["lower"]) / 3.92, sd[::200], rtol=0.15)


def test_large_solver_takes_pattern():
    X, y, *_ = generate_varying_noise("funnel", 500, 0, test_row_count=1000)
    model = fit_regressor(X, y, solver="vecchia", kernel="matern52")
    assert model._fitted.structure.log_variance_basis
    assert not list_added_terms(model)
    band = model.predict_interval(np.array([[0.1, 0.5], [0.9, 0.5]]))
    np.testing.assert_allclose((band["upper"] - band["lower"]) / 3.92, [0.1, 0.5], rtol=0.25)


@pytest.mark.parametrize(
    "terms",
    [
        "time",
        "linear(time) + periodic(time, 1) + gp(time)",
        "linear(time) + periodic(time) + gp(time)",
    ],
)
def test_trend_and_season_are_extrapolated(terms):
    past, future = generate_monthly_series()[:-24], generate_monthly_series()[-24:]
    model = fit_regressor(past, formula=f"co2 ~ {terms}")
    assert model.diagnostics_.converged
    assert compute_rmse(model.predict(future), future["co2"]) < 2
    assert is_covered(model, future, future["co2"].to_numpy()).mean() >= 0.85
    assert list_periods(model._fitted, 0) == pytest.approx([1], abs=0.005)


def test_trend_stays_with_linear_term():
    rng = np.random.default_rng(0)
    time = np.arange(156) / 12
    y = 1.8 * time + 0.8 * np.sin(time / 1.1) + 0.4 * np.sin(2.3 * time) + rng.normal(0, 0.3, 156)
    model = gw.gp("y ~ linear(time) + gp(time)", {"time": time, "y": y}, random_state=0)
    gps = model._fitted.mixture.gps
    slopes = [np.diff(gp.predict_mean(np.array([[0.0], [1.0]]), 1))[0] for gp in gps]
    assert np.mean(slopes) == pytest.approx(1.8, abs=0.15)


def test_two_seasons_are_found_in_dates_beside_another_input():
    rng = np.random.default_rng(0)
    day, price = np.arange(350), rng.random(350)
    y = np.sin(2 * np.pi * day / 30.4) + 0.8 * (day % 7 > 4) + price + rng.normal(0, 0.1, 350)
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=350), "price": price, "y": y})
    periods = list_periods(fit_regressor(frame, formula="y ~ .")._fitted, 0)
    assert periods == pytest.approx([7, 30.4], rel=0.01)


def test_fit_resolves_fast_variation_and_interpolates_slow_variation():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 300)
    f = 3 * np.cos(7 * x) + 0.5 * draw_smooth_curve(x, 0.01, rng)
    y, is_held_out = f + rng.normal(0, 0.1, 300), np.abs(x - 0.45) < 0.08
    predicted = fit_regressor(x[~is_held_out, None], y[~is_held_out]).predict(x[:, None])
    assert compute_rmse(predicted[~is_held_out], f[~is_held_out]) < 0.11
    # The held-out interval spans 16 fast lengthscales. There, reverting to the mean errs by 3.
    assert compute_rmse(predicted[is_held_out], f[is_held_out]) < 1


def test_random_walks_get_no_season_and_their_bands_cover():
    coverages, times = [], np.arange(224.0)[:, None]
    for rng in map(np.random.default_rng, range(5)):
        y = rng.standard_normal(224).cumsum()
        model = fit_regressor(times[:200], y[:200])
        assert "season" not in list_added_terms(model)
        coverages.append(is_covered(model, times[200:], y[200:]).mean())
    assert np.mean(coverages) > 0.85


def test_stationary_data_get_no_noise_pattern_or_added_terms():
    models = {
        (kind, seed): fit_briefly(*generate_stationary_data(kind, seed))
        for kind in ("wave", "curve", "series", "friedman", "unrelated")
        for seed in range(4)
    }
    extended = [
        key
        for key, m in models.items()
        if m._fitted.structure.log_variance_basis or list_added_terms(m)
    ]
    assert len(extended) <= 1, extended


def test_heavy_tails_are_no_pattern():
    for rng in map(np.random.default_rng, range(5)):
        X = rng.random((200, 2))
        assert (
            fit_structure(X, np.sin(6 * X[:, 0]) + 0.2 * rng.standard_t(3, 200)).log_variance_basis
            is None
        )


@pytest.mark.parametrize(
    "settings",
    [{"prior": "knn"}, {"prior": "unified"}, {"noise_sd": 20}, {"noise_sd": (1, 40)}],
    ids=str,
)
def test_only_defaults_get_pattern(settings):
    assert fit_structure(*generate_crash_data(0), **settings).log_variance_basis is None


def test_known_noise_gets_no_pattern():
    assert (
        fit_structure(*generate_crash_data(0), row_noise_sd=np.full(140, 20.0)).log_variance_basis
        is None
    )


@pytest.mark.parametrize("settings", [{"prior": "knn"}, {"mean": "constant"}, {"mean": 0}], ids=str)
def test_only_defaults_get_components(settings):
    assert not list_added_terms(
        fit_briefly(generate_monthly_series(8), formula="co2 ~ time", **settings)
    )
