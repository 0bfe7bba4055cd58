"""The default model on realistic tables: skewed, positive, wide, or with extreme rows."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting.helpers import compute_rmse, fit_regressor


def generate_sine(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    return X, np.sin(3 * X[:, 0]) + 0.1 * rng.normal(size=rows)


@pytest.mark.parametrize("seed", range(4))
def test_line_in_skewed_inputs_extrapolates(seed):
    rng = np.random.default_rng(seed)
    X, beyond = rng.lognormal(size=(200, 3)), 3 * rng.lognormal(size=(500, 3))
    model = fit_regressor(X, X @ [5, 2, 0] + rng.normal(size=200))
    assert compute_rmse(model.predict(beyond), beyond @ [5, 2, 0]) < 1


def test_leave_one_out_agrees_with_held_out_error_on_skewed_near_copies():
    """Like salaries: careers that lengthen every count, and a response with a long tail."""
    rng = np.random.default_rng(0)
    years, talent = rng.integers(1, 20, (1200, 1)), rng.lognormal(0, 0.4, (1200, 1))
    X = np.c_[years, rng.poisson(years * talent * rng.uniform(5, 100, 8)), rng.random((1200, 4))]
    y = 200 * talent[:, 0] * np.minimum(years[:, 0], 6) ** 0.6 * rng.lognormal(0, 0.4, 1200)
    model = fit_regressor(X[:200], y[:200])
    band = model.predict_interval(X[200:])
    assert compute_rmse(model.loo()["residual"], 0) == pytest.approx(
        compute_rmse(band["fit"], y[200:]), rel=0.2
    )
    assert 0.92 < np.mean((band["lower"] < y[200:]) & (y[200:] < band["upper"])) < 0.98


def test_mistyped_input_does_not_explode_prediction_on_log_scale():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (200, 2))
    y = np.exp(X @ [1.5, 0.5] + rng.normal(0, 0.05, 200))
    near, mistyped = fit_regressor(X, y).predict([[3.3, 2.0], [20.0, 2.0]])
    assert near == pytest.approx(np.exp(1.5 * 3.3 + 1), rel=0.1)
    assert mistyped < 5 * y.max()


def test_amount_has_no_negative_bounds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    model = fit_regressor(X, np.exp(X[:, 0] + 0.5 * X[:, 1] + 0.5 * rng.normal(size=150)))
    assert model.predict_interval(rng.normal(size=(300, 3)))["lower"].min() >= 0


def test_amount_that_no_transform_helps_has_no_negative_bounds_either():
    rng = np.random.default_rng(0)
    X = rng.random((60, 2))
    y = np.abs(10 * (X[:, 0] * X[:, 1]) ** 2 + 0.5 * rng.normal(size=60))
    assert fit_regressor(X, y).predict_interval(X)["lower"].min() >= 0


def test_rows_clustered_at_cusp_do_not_increase_error():
    def evaluate_cusp(X):
        return 20 * (1 - np.exp(-2 * np.linalg.norm(X, axis=1))) + 3 * np.sin(3 * X[:, 0])

    rng = np.random.default_rng(1)
    uniform = rng.uniform(-1, 1, (50, 2))
    clustered = np.r_[uniform, rng.normal(size=(60, 2)) * 10 ** rng.uniform(-5, -1, (60, 1))]
    new = rng.uniform(-1, 1, (500, 2))
    without, with_pile = (
        compute_rmse(fit_regressor(X, evaluate_cusp(X)).predict(new), evaluate_cusp(new))
        for X in (uniform, clustered)
    )
    assert with_pile < 1.3 * without


def test_irrelevant_inputs_are_excluded_from_interaction():
    rng = np.random.default_rng(1)
    X = rng.random((800, 50))
    f = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]
    model = fit_regressor(X[:300], f[:300] + rng.normal(size=300))
    assert model.inclusion_.to_numpy()[5:].max() < 0.5
    assert compute_rmse(model.predict(X[300:]), f[300:]) < 0.6


def test_growing_season_is_forecast():
    rng = np.random.default_rng(0)
    time = np.arange(144) / 12
    season = 0.15 * np.sin(2 * np.pi * time) + 0.06 * np.cos(4 * np.pi * time)
    y = 110 * np.exp(0.12 * time + season + 0.03 * rng.normal(size=144))
    X = pd.DataFrame({"time": 1949 + time})
    band = fit_regressor(X[:120], y[:120]).predict_interval(X[120:])
    assert np.mean((band["lower"] < y[120:]) & (y[120:] < band["upper"])) >= 0.85
    assert compute_rmse(band["fit"] / y[120:], 1) < 0.06


def test_forecast_continues_growth():
    decades = np.arange(19.0)[:, None]
    y = (2 + 0.65 * decades[:, 0] + np.random.default_rng(0).normal(0, 0.1, 19)) ** 2
    forecast = fit_regressor(decades[:16], y[:16]).predict(decades[16:])
    assert np.all(np.diff(forecast, prepend=y[15]) > 0)


def test_input_may_span_eight_decades():
    rng = np.random.default_rng(0)
    power = rng.uniform(0, 8, 700)
    X, f = 10 ** power[:, None], np.sin(1.2 * power)
    model = fit_regressor(X[:200], f[:200] + 0.1 * rng.normal(size=200))
    assert compute_rmse(model.predict(X[200:]), f[200:]) < 0.06


def test_noise_stays_bounded_at_mistyped_inputs():
    """The noise follows the small difference of two near copies, which a typo makes huge."""
    rng = np.random.default_rng(0)
    length, asymmetry = rng.uniform(4, 8, 600), rng.normal(0, 0.3, 600)
    X = np.c_[length, length + asymmetry]
    model = fit_regressor(
        X, length + rng.normal(size=600) * 0.1 * np.exp(length / 2 + 3 * asymmetry - 3)
    )
    _, sds = model.predict(np.r_[X, [[4, 8], [8, 0], [5, 50]]], return_std=True)
    assert sds[:600].max() > 5 * sds[:600].min()
    assert sds[600:].max() < 10 * sds[:600].max()


def test_band_of_dilution_series_stays_narrow_between_doses():
    dose = np.repeat([0, 0, 0.94, 1.88, 3.75, 7.5, 15, 30], 3)[:, None]
    y = 0.5 + 7.3 / (1 + (dose[:, 0] / 3) ** 3) + np.random.default_rng(0).normal(0, 0.5, 24)
    band = fit_regressor(dose, y).predict_interval([[15.0], [22.0], [30.0]], kind="confidence")
    widths = (band["upper"] - band["lower"]).to_numpy()
    assert widths[1] < 3.5 * widths[[0, 2]].max()
    assert widths.max() / 2 < 2


def test_extreme_input_value_is_named_and_preserves_signal():
    X, y = generate_sine()
    X[3, 0] = 1e7
    with pytest.warns(UserWarning, match="x0"):
        model = fit_regressor(X, y)
    new = generate_sine(500, seed=1)[0]
    assert compute_rmse(model.predict(new), np.sin(3 * new[:, 0])) < 0.1


@pytest.mark.parametrize("rounded", [lambda a: a.round(6), lambda a: a.astype("f4")])
def test_rounded_duplicates_are_pooled(rounded):
    X, y = generate_sine()
    exact, copied = (fit_regressor(np.r_[X, f(X)], np.r_[y, f(y)]) for f in (np.copy, rounded))
    assert np.array_equal(exact.predict(X), copied.predict(X))
    assert copied.posterior_["noise_sd"].mean() == pytest.approx(0.1, rel=0.3)


@pytest.mark.parametrize(("rows", "inputs"), [(40, 201), (100, 200), (60, 100), (80, 400)])
def test_dominant_input_is_found_among_many(rows, inputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 200, inputs))
    model = fit_regressor(X[:rows], 2 * X[:rows, 7] + 0.1 * rng.normal(size=rows))
    assert compute_rmse(model.predict(X[rows:]), 2 * X[rows:, 7]) < 0.2


def test_spectra_and_factor_fit_together():
    rng = np.random.default_rng(0)
    amounts, channels = rng.random((160, 3)), np.linspace(0, 1, 400)
    peaks = np.exp(-(((channels - np.array([[0.2], [0.5], [0.7]])) / 0.1) ** 2))
    X = pd.DataFrame(amounts @ peaks + rng.normal(0, 0.01, (160, 400))).add_prefix("nm")
    X["batch"] = rng.choice(["a", "b"], 160)
    f = amounts @ [3, -2, 1]
    model = fit_regressor(X[:60], f[:60] + 0.05 * rng.normal(size=60))
    assert compute_rmse(model.predict(X[60:]), f[60:]) < 0.1


@pytest.mark.parametrize("inputs", [29, 30])
def test_no_input_is_chosen_for_pure_noise(inputs):
    rng = np.random.default_rng(0)
    assert fit_regressor(rng.normal(size=(60, inputs)), rng.normal(size=60)).inclusion_.max() < 0.5


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_cycles_that_touch_zero_raise_no_numerical_warning():
    """Like sunspots."""
    rng, years = np.random.default_rng(0), np.arange(1700.0, 1950)
    phase = 2 * np.pi * years / 11 + np.cumsum(rng.normal(0, 0.15, 250))
    y = np.maximum(6 + 5 * np.sin(phase) + rng.normal(size=250), 0) ** 2
    assert fit_regressor(years[:, None], y).score(years[:, None], y) > 0.75
