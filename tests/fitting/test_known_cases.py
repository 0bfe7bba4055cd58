"""Kinds of table on which a plausible fitting procedure crashes or reaches a wrong posterior."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss

import gpwidget as gw
from gpwidget.data.messages import DataWarning
from tests.fitting.helpers import (
    compute_rmse,
    fit_regressor,
    format_summary,
    is_covered,
    list_outliers,
)
from tests.statistical.dense_model import compute_dense_log_likelihood

SETTINGS = {"random_state": 0, "progress": False}


@pytest.mark.parametrize("inputs", ["temperature + holiday", "city"])
def test_seasonal_series_with_other_inputs_is_fitted(inputs):
    rng, day = np.random.default_rng(0), np.arange(240)
    data = pd.DataFrame({"date": pd.date_range("2021", periods=240)})
    data["temperature"], data["holiday"] = rng.normal(18, 6, 240), rng.random(240) < 0.1
    data["city"] = rng.choice(list("pqr"), 240)
    f = 200 + 15 * np.sin(2 * np.pi * day / 7) + 0.05 * day
    if inputs == "city":
        f = f + data.city.map({"p": -20, "q": 0, "r": 30})
    else:
        f = f + 0.3 * (data.temperature - 18) ** 2 - 25 * data.holiday
    data["y"] = f + rng.normal(0, 3, 240)
    model = fit_regressor(data[:220], formula=f"y ~ date + {inputs}")
    assert model.diagnostics_.converged
    assert compute_rmse(model.predict(data[220:]), f[220:]) < 3


def test_missing_value_indicator_keeps_its_input_lengthscale():
    rng = np.random.default_rng(0)
    X, is_missing = rng.random((700, 2)), rng.random(700) < 0.25
    f = np.sin(3 * np.pi * X).sum(axis=1) + 2 * is_missing
    y = f + rng.normal(0, 0.2, 700)
    X[is_missing, 0] = np.nan
    model, is_tested = fit_regressor(X[:200], y[:200]), ~is_missing & (np.arange(700) >= 200)
    assert compute_rmse(model.predict(X[is_tested]), f[is_tested]) < 0.14


def test_log_likelihood_of_fitted_model_depends_on_additive_coordinates():
    rng = np.random.default_rng(0)
    X = rng.random((80, 4))
    y = np.sin(5 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 80)
    result = fit_regressor(X, y)._fitted.result
    likelihood, indices = result.build_likelihoods()[0], result.structure.layout.bandwidths[-1]
    points = np.tile(result.draws.points[0, 0], (4, 1))
    points[:, indices] = result.draws.points[:, -1, indices]
    values = [likelihood.compute_value(point) for point in points]
    assert np.ptp(values) > 0.01
    assert values == pytest.approx([compute_dense_log_likelihood(likelihood, p) for p in points])


def test_high_frequency_input_is_included():
    rng = np.random.default_rng(0)
    X = rng.random((650, 3))
    f = np.sin(40 * X[:, 0]) + X[:, 1]
    model = fit_regressor(X[:150], f[:150] + rng.normal(0, 0.1, 150))
    assert model.inclusion_.iloc[0] > 0.99
    assert compute_rmse(model.predict(X[150:]), f[150:]) < 0.1


def test_error_is_continuous_across_exact_solver_row_limit():
    rng = np.random.default_rng(0)
    X, codes = pd.DataFrame({"x": rng.random(2500)}), rng.integers(6, size=(5, 2500))
    f = np.sin(6 * X.x.to_numpy())
    for index, column in enumerate(codes):
        X[f"factor{index}"] = pd.Categorical(column)
        f = f + rng.normal(0, 0.5, 6)[column]
    y = f + rng.normal(0, 0.5, 2500)
    below, above = (
        compute_rmse(fit_regressor(X[:count], y[:count]).predict(X[2001:]), f[2001:])
        for count in (2000, 2001)
    )
    assert above == pytest.approx(below, rel=0.1)
    # Least squares for 32 coefficients has an error of 0.5 * sqrt(32 / 2000) = 0.063.
    assert above < 0.085


@pytest.mark.parametrize("noise_sd", [0.3, 0.7])
def test_noise_of_integer_ratings_is_no_finer_than_their_resolution(noise_sd):
    rng, dose = np.random.default_rng(0), np.tile([0.0, 1, 2, 4], 220)[:, None]
    y = np.clip(np.round(1 + dose[:, 0] + rng.normal(0, noise_sd, 880)), 1, 5)
    model = fit_regressor(dose[:80], y[:80])
    assert model.predict(dose[:4], return_std=True)[1].min() > 0.5 * 12**-0.5
    assert is_covered(model, dose[80:], y[80:]).mean() > 0.85
    assert list_outliers(model) == []


def test_rows_repeated_with_irrelevant_visit_are_not_interpolated(recwarn):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((340, 3)), columns=["a", "b", "unused"])
    f = np.sin(4 * X.a) + X.b
    y = (f + rng.normal(0, 0.3, 340))[:40]
    repeated = pd.concat([X[:40].assign(visit=visit) for visit in (1, 2)], ignore_index=True)
    model = fit_regressor(repeated, np.tile(y, 2))
    is_named = any("visit" in str(warning.message) for warning in recwarn)
    error = compute_rmse(model.predict(X[40:].assign(visit=1)), f[40:])
    single_error = compute_rmse(fit_regressor(X[:40], y).predict(X[40:]), f[40:])
    is_deduplicated = error < 1.3 * single_error and model.loo().residual.std() > 0.15
    assert is_deduplicated or is_named, (error, single_error)


def test_rows_missing_above_threshold_are_predicted_at_their_mean():
    rng = np.random.default_rng(0)
    x = rng.random(600)
    y, is_missing = 3 * x + rng.normal(0, 0.2, 600), x > 0.7
    data = pd.DataFrame({"x": np.where(is_missing, np.nan, x), "y": y})
    model, tested = fit_regressor(data[:200], formula="y ~ x"), data[200:][is_missing[200:]]
    np.testing.assert_allclose(model.predict(tested), 2.55, atol=0.15)
    assert is_covered(model, tested, tested.y.to_numpy()).mean() > 0.88


def test_only_row_of_factor_level_is_not_outlier():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(60), "site": ["rare", *rng.choice(list("pqr"), 59)]})
    f = 2 * X.x + X.site.map({"p": 0, "q": 1, "r": -1, "rare": 15})
    model = fit_regressor(X, f + rng.normal(0, 0.3, 60))
    assert list_outliers(model) == []
    assert model.predict(X[:1])[0] == pytest.approx(f[0], abs=1.5)


@pytest.mark.parametrize("row_count", [9, 10])
def test_typo_in_very_small_table_is_outlier(row_count):
    x = np.arange(1.0, row_count + 1)[:, None]
    f = 10 + 3 * x[:, 0]
    y = f + np.random.default_rng(0).normal(0, 0.5, row_count)
    y[4] *= 10
    model = fit_regressor(x, y)
    assert list_outliers(model) == [4]
    assert "row 4" in format_summary(model)
    assert compute_rmse(model.predict(x), f) < 1


@pytest.mark.parametrize(("code", "rows"), [(999, [17]), (640, [3, 50])])
def test_recording_errors_among_counts_are_named_and_set_aside(code, rows):
    rng = np.random.default_rng(0)
    X = rng.random((80, 1))
    rate = np.exp(1 + X[:, 0])
    y = rng.poisson(rate)
    y[rows] = code
    with pytest.warns(DataWarning) as caught:
        model = gw.GPPoissonRegressor(**SETTINGS).fit(X, y)
    assert any("Set aside" in str(warning.message) for warning in caught)
    assert list_outliers(model) == rows
    assert f"row {rows[0]} ({code}," in format_summary(model)
    assert compute_rmse(model.predict(X), rate) < 0.6


def test_two_recording_errors_in_one_level_leave_its_mean_unchanged():
    X, y = pd.DataFrame({"ward": ["a", "b"] * 50}), np.random.default_rng(0).poisson(5, 100)
    y[[0, 2]] = 100_000
    with pytest.warns(DataWarning, match="Set aside 2 rows"):
        model = gw.GPPoissonRegressor(dispersion=False, **SETTINGS).fit(X, y)
    np.testing.assert_allclose(model.predict(X[:2]), 5, atol=0.8)
    assert "too narrow" not in format_summary(model)


def test_rare_large_counts_among_zeros_are_kept():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 1)), rng.poisson(30, 300) * (np.arange(300) < 10)
    assert "outlying" not in gw.GPPoissonRegressor(**SETTINGS).fit(X, y).loo()


@pytest.mark.parametrize("log_sd", [0.5, 2])
def test_heavy_tailed_counts_are_kept(log_sd):
    rng = np.random.default_rng(0)
    X = rng.random((200, 1))
    y = rng.poisson(np.exp(X[:, 0] + log_sd * rng.normal(size=200)))
    assert "outlying" not in gw.GPPoissonRegressor(**SETTINGS).fit(X, y).loo()


def test_inclusion_is_calibrated_in_small_table_with_noise_columns():
    """32 rows of five correlated inputs, of which the first is strong, and five noise columns."""
    rng = np.random.default_rng(0)
    X = 0.8 * rng.normal(size=(32, 1)) + 0.6 * rng.normal(size=(32, 5))
    y = 20 - 4 * X[:, 0] - 1.5 * X[:, 1] + rng.normal(0, 2.2, 32)
    inclusion = np.array(
        [fit_regressor(np.c_[X, rng.normal(size=(32, 5))], y).inclusion_ for _ in range(6)]
    )
    assert inclusion[:, 0].min() > 0.9
    assert inclusion[:, 5:].mean() < 0.25
    assert np.sum(inclusion[:, 5:] > 0.8) <= 1


def test_overfitted_noise_column_is_not_certain():
    """The mode gives the first noise column a bandwidth; the exact sampler includes it in 21%."""
    X, y = make_friedman1(100, 5, noise=1, random_state=23)
    X = np.c_[X, np.random.default_rng(23).normal(size=(100, 5))]
    inclusion = fit_regressor(X, y).inclusion_
    assert inclusion.iloc[:5].min() > 0.95
    assert inclusion.iloc[5:].max() < 0.6


def test_each_bandwidth_has_posterior_beside_additive_effects():
    rng = np.random.default_rng(0)
    X = rng.random((250, 4))
    y = np.sin(10 * X[:, 0]) * (0.5 + X[:, 1]) + X[:, 2] + rng.normal(0, 0.15, 250)
    model = fit_regressor(X, y)
    logs = np.log(model.posterior_["lengthscale"].reshape(-1, 4))
    assert model.inclusion_.iloc[:3].min() > 0.95
    assert 0 < model.inclusion_.iloc[3] < 0.5
    assert np.nanmedian(logs[:, 0]) < np.nanmedian(logs[:, 1:3], axis=0).min() - np.log(2)
    # A fixed ratio of the interacting inputs' lengthscales would have an sd of 0.
    assert np.nanstd(logs[:, 0] - logs[:, 1]) > 0.1
    # Under the prior, log t has an sd above 2.
    assert 0.05 < np.log(model.posterior_["t"]).std() < 1


def test_overdispersion_interval_of_counts_matches_profile_likelihood():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=(900, 2)), rng.integers(4, size=900), rng.random(900)]
    rate = np.exp(0.3 + X @ [0.25, -0.2, -0.15, 0.8])
    y = stats.nbinom(1 / 0.45, 1 / (1 + 0.45 * rate)).rvs(random_state=rng)
    draws = gw.GPPoissonRegressor(**SETTINGS).fit(X, y).posterior_["overdispersion"]
    grid = np.linspace(0.1, 1, 200)
    logs = stats.nbinom(1 / grid[:, None], 1 / (1 + grid[:, None] * rate)).logpmf(y).sum(axis=1)
    weights = np.exp(logs - logs.max())
    mean = np.average(grid, weights=weights)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    assert draws.mean() == pytest.approx(mean, abs=sd)
    assert 0.7 < draws.std() / sd < 1.4


def test_overdispersion_of_trials_has_posterior_uncertainty():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(5, size=(88, 3)), columns=["age", "alcohol", "tobacco"])
    log_odds = data.to_numpy() @ [0.5, 0.4, 0.2] - 3 + rng.normal(0, 0.6, 88)
    data["cases"] = rng.binomial(30, expit(log_odds))
    data["controls"] = 30 - data.cases
    formula = "cbind(cases, controls) ~ age + alcohol + tobacco"
    draws = gw.gp(formula, data, "binomial", **SETTINGS).posterior_["overdispersion"]
    lower, upper = np.quantile(draws, [0.025, 0.975])
    assert lower < 0.6**2 < upper
    # With the 88 log odds observed exactly, the ratio would be 1.8.
    assert upper / lower > 1.8


def test_intervals_cover_noiseless_borehole_function():
    lower = [0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855]
    upper = [0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045]
    coverages = []
    for rng in map(np.random.default_rng, range(3)):
        unit = np.r_[stats.qmc.LatinHypercube(8, rng=rng).random(60), rng.random((400, 8))]
        X = stats.qmc.scale(unit, lower, upper)
        r_w, r, t_u, h_u, t_l, h_l, length, k_w = X.T
        log_ratio = np.log(r / r_w)
        resistance = 1 + 2 * length * t_u / (log_ratio * r_w**2 * k_w) + t_u / t_l
        y = 2 * np.pi * t_u * (h_u - h_l) / (log_ratio * resistance)
        model = fit_regressor(X[:60], y[:60], noise_sd=0)
        coverages.append(is_covered(model, X[60:], y[60:]).mean())
    assert np.mean(coverages) >= 0.87


@pytest.mark.parametrize("input_count", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_separable_labels_include_their_input_and_have_narrow_band(seed, input_count):
    doses = np.random.default_rng(seed).uniform(0, 10, (70, input_count))
    model = gw.GPClassifier(**SETTINGS).fit(doses, doses.mean(axis=1) > 5)
    assert model.diagnostics_.converged
    assert model.posterior_["included"].all()
    band = model.predict_interval(np.c_[[1, 2.5, 7.5, 9]].repeat(input_count, axis=1))
    assert band["upper"][:2].max() < 0.05
    assert band["lower"][2:].min() > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_noiseless_plane_is_recovered_from_twelve_rows(seed):
    X, new = np.split(np.random.default_rng(seed).random((32, 2)), [12])
    model = fit_regressor(X, X.sum(axis=1))
    assert np.median(model.posterior_["noise_sd"]) < 1e-3
    assert compute_rmse(model.predict(new), new.sum(axis=1)) < 0.01


def test_nearly_separable_labels_of_five_classes_have_small_log_loss():
    rng = np.random.default_rng(0)
    codes = rng.choice(5, 600, p=[0.6, 0.15, 0.1, 0.1, 0.05])
    X = pd.DataFrame(rng.random((600, 2)), columns=["thickness", "width"])
    X["family"] = np.array(list("ppqqr"))[codes]
    X["hardness"] = np.array([0, 1, 0, 1, 0.5])[codes] + rng.normal(0, 0.15, 600)
    model = gw.GPClassifier(**SETTINGS).fit(X[:300], codes[:300])
    assert log_loss(codes[300:], model.predict_proba(X[300:])) < 0.08
