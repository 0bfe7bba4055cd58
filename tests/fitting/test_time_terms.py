"""Trends, seasons, level shifts and correlated residuals under the defaults."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import gpwidget as gw
from gpwidget.data.messages import DataWarning
from tests.fitting.helpers import compute_rmse, format_summary, is_covered

WEEKDAY_EFFECTS = np.array([0, 5, 8, 6, 10, -30, -40])


def fit_formula(formula, data):
    return gw.gp(formula, data, random_state=0, progress=False)


def generate_daily_series(day_count):
    """A weekly pattern plus noise of sd 0.5. `f` is the noise-free value."""
    f = 100.0 + WEEKDAY_EFFECTS[np.arange(day_count) % 7]
    y = f + np.random.default_rng(0).normal(0, 0.5, day_count)
    return pd.DataFrame({"date": pd.date_range("2020", periods=day_count), "f": f, "y": y})


@pytest.fixture(scope="module")
def shifted_series():
    data = generate_daily_series(134)
    data.loc[80:, ["f", "y"]] += 25
    return fit_formula("y ~ date", data[:120]), data


@pytest.mark.parametrize("noise_sd", [0, 0.03])
def test_exponential_growth_continues(noise_sd):
    time = np.arange(45.0)
    f = 100 * 1.15**time
    y = f * np.exp(np.random.default_rng(0).normal(0, noise_sd, 45))
    band = fit_formula("y ~ time", {"time": time[:40], "y": y[:40]}).predict_interval(
        {"time": time[40:]}
    )
    np.testing.assert_allclose(band["fit"], f[40:], rtol=0.01 + 2 * noise_sd)
    assert band["lower"].min() > f[39]


@pytest.mark.parametrize("has_dates", [True, False])
def test_season_is_found_in_30_months(has_dates):
    month = np.arange(42)
    f = 50 + 0.2 * month + 5 * np.sin(month * np.pi / 6) + 2 * np.cos(month * np.pi / 3)
    time = pd.date_range("2020", periods=42, freq="MS") if has_dates else month
    data = pd.DataFrame({"time": time, "y": f + np.random.default_rng(0).normal(0, 0.5, 42)})
    model = fit_formula("y ~ time", data[:30])
    # Without the season, the error would be 3.8.
    assert compute_rmse(model.predict(data[30:]), f[30:]) < 1.2
    assert is_covered(model, data[30:], f[30:]).all()


@pytest.mark.parametrize(("terms", "departure_sd"), [("(1 | store)", 0), ("store", 2)])
def test_quarterly_series_share_a_season_and_may_differ_from_it(terms, departure_sd):
    rng = np.random.default_rng(0)
    quarter, store = np.divmod(np.arange(192), 8)
    seasons = np.array([3, -1, -4, 2]) + rng.normal(0, departure_sd, (8, 4))
    f = rng.normal(0, 5, 8)[store] + 0.1 * quarter + seasons[store, quarter % 4]
    data = pd.DataFrame({"year": 2015 + quarter / 4, "store": store.astype(str)})
    data["y"] = f + rng.normal(0, 0.5, 192)
    model = fit_formula(f"y ~ year + {terms}", data[:160])
    # A store's mean in one quarter has a standard error of 0.22.
    assert compute_rmse(model.predict(data[160:]), f[160:]) < 0.4


def test_outlier_does_not_hide_weekly_season():
    data = generate_daily_series(42)
    data.loc[17, "y"] += 300
    with pytest.warns(DataWarning, match="1 row as outlying: '17'"):
        model = fit_formula("y ~ date", data[:35])
    assert compute_rmse(model.predict(data[35:]), data["f"][35:]) < 0.5


def test_level_shift_persists_in_forecast(shifted_series):
    model, data = shifted_series
    assert compute_rmse(model.predict(data[120:]), data["f"][120:]) < 0.3
    assert "season + level shift" in format_summary(model)


def test_effect_separates_season_from_level_shift(shifted_series):
    model, data = shifted_series
    curve = model.effect("date", grid=data["date"][77:84])
    np.testing.assert_allclose(np.diff(curve["season"]), np.diff(WEEKDAY_EFFECTS), atol=0.7)
    np.testing.assert_allclose(np.diff(curve["level shift"]), [0, 0, 25, 0, 0, 0], atol=1)
    total = curve[["gp", "trend", "season", "level shift"]].sum(axis=1)
    np.testing.assert_allclose(np.diff(total), np.diff(curve["fit"]), atol=1e-6)


def test_time_terms_are_saved_and_differentiated(shifted_series):
    model, data = shifted_series
    rows, step = data[["date"]][120:], pd.Timedelta("1min")
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(restored.predict(rows), model.predict(rows))
    expected = (model.predict(rows + step) - model.predict(rows - step)) * 720
    np.testing.assert_allclose(np.ravel(model.gradient(rows)), expected, atol=0.01)


def test_daily_season_follows_local_clock_across_summer_time():
    time = pd.date_range("2021-03-08", periods=24 * 8, freq="h", tz="America/New_York")
    f = 5.0 * ((time.hour >= 9) & (time.hour < 17))
    data = pd.DataFrame({"time": time, "y": f + np.random.default_rng(0).normal(0, 0.5, len(f))})
    # The clocks change after the training rows. A cycle in UTC would have an error of 1.4.
    model = fit_formula("y ~ time", data[: 24 * 6])
    assert compute_rmse(model.predict(data[-24:]), f[-24:]) < 0.4


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_slope_interval_matches_generalised_least_squares(correlation):
    time, widths = np.arange(100.0), []
    covariance = correlation ** np.abs(time[:, None] - time) / (1 - correlation**2)
    design = np.c_[np.ones(100), time]
    expected = 3.92 * np.linalg.inv(design.T @ np.linalg.solve(covariance, design))[1, 1] ** 0.5
    for rng in map(np.random.default_rng, range(3)):
        y = 0.05 * time + lfilter([1], [1, -correlation], rng.standard_normal(150))[50:]
        slope = fit_formula("y ~ linear(time)", {"time": time, "y": y}).coefficients().iloc[0]
        widths.append(slope["upper"] - slope["lower"])
    # At a correlation of 0.8, independent errors would give 0.35 of the expected width.
    assert 0.7 < np.median(widths) / expected < 1.4
