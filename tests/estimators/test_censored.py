"""Censored values, survival times, ordered labels and extra zeros, against maximum likelihood."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import gpwidget as gw
from gpwidget.data.messages import DataWarning
from gpwidget.data.read import read_table

QUICK = {"draws": 50, "chains": 2, "n_jobs": 1, "random_state": 0}
GRADES = ["poor", "fair", "good", "great"]


def generate_rows(row_count=120):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(-1, 1, row_count), "end": rng.exponential(3, row_count)})
    z = rng.normal(rows.x, 0.5)
    return rows.assign(
        z=z,
        time=np.minimum(np.exp(z), rows.end),
        event=np.exp(z) < rows.end,
        grade=pd.cut(z, [-np.inf, -0.8, -0.5, 0.7, np.inf], labels=GRADES),
    )


DATA = generate_rows()


def assert_slope_matches(model, compute_log_likelihoods, start):
    """Compare with the first coordinate of the maximum likelihood estimate."""
    best = optimize.minimize(lambda point: -compute_log_likelihoods(*point).sum(), start)
    (fit, lower, upper), error = model.coefficients().iloc[0], best.hess_inv[0, 0] ** 0.5
    assert abs(fit - best.x[0]) < error / 4
    assert_allclose((upper - lower) / 3.92, error, 0.25)


@pytest.fixture(scope="module")
def survival():
    return gw.gp("Surv(time, event) ~ linear(x)", DATA, **QUICK)


@pytest.fixture(scope="module")
def ordinal():
    return gw.gp("grade ~ linear(x)", DATA, "ordinal", n_jobs=1, random_state=0)


def test_survival_slope_matches_the_lognormal_model(survival):
    def compute_log_likelihoods(slope, intercept, log_sd):
        normal, logs = stats.norm(intercept + slope * DATA.x, np.exp(log_sd)), np.log(DATA.time)
        return np.where(DATA.event, normal.logpdf(logs), normal.logsf(logs))

    assert_slope_matches(survival, compute_log_likelihoods, np.zeros(3))
    ratio = survival.contrast("x", 0.5, -0.5, scale="ratio").fit
    assert_allclose(np.log(ratio), survival.coefficients().fit.iloc[0], 0.02)


def test_heavy_censoring_keeps_the_slope_and_its_uncertainty():
    rows = generate_rows(300)
    limit = rows.z.quantile(0.1)
    model = gw.gp(f"censored(z, upper={limit}) ~ linear(x)", rows, noise_sd="constant", **QUICK)

    def compute_log_likelihoods(slope, intercept, log_sd):
        normal = stats.norm(intercept + slope * rows.x, np.exp(log_sd))
        return np.where(rows.z < limit, normal.logpdf(rows.z), normal.logsf(limit))

    assert_slope_matches(model, compute_log_likelihoods, np.zeros(3))


def test_censored_row_is_scored_by_its_tail_probability(survival):
    censored, logs = ~DATA.event, survival.log_density(DATA)
    assert_allclose(np.exp(logs[censored]), 1 - survival.predict_cdf(DATA, DATA.time)[censored])
    assert_allclose(logs, survival.log_density(DATA[["x"]], DATA.time, censoring=censored))
    assert 0 < logs.sum() - survival.loo().log_density.sum() < 6
    assert "right-censored rows" in str(survival.summary())


def test_score_of_censored_rows_is_the_concordance(survival):
    rows = {"x": [0, 1, -1, 0.5], "time": [1, 2, 3, 2], "event": [1, 1, 0, 0]}
    assert survival.score(rows) == pytest.approx(2 / 5)


def test_weibull_times_get_a_power_above_the_logarithm():
    rng = np.random.default_rng(0)
    times = np.exp(DATA.x) * rng.weibull(1.5, len(DATA))
    rows = DATA.assign(time=np.minimum(times, DATA.end), event=times < DATA.end)
    model = gw.gp("Surv(time, event) ~ x", rows, **QUICK)
    assert 0.15 < model._fitted.structure.transform.power < 0.7
    expected = stats.weibull_min.cdf([0.3, 1, 2], 1.5)
    assert_allclose(model.predict_cdf({"x": [0, 0, 0]}, [0.3, 1, 2]), expected, atol=0.1)


def test_limits_predict_the_uncensored_value_as_codes_do():
    model = gw.gp("censored(z, lower=0) ~ x", DATA, **QUICK)
    coded = gw.GPRegressor(**QUICK).fit(DATA[["x"]], DATA.z.clip(0), censoring=-1 * (DATA.z <= 0))
    assert_array_equal(model.predict(DATA), coded.predict(DATA[["x"]]))
    band = model.predict_interval({"x": [-0.7]}, "confidence").iloc[0]
    assert band.lower < -0.7 < band.upper < 0
    with pytest.raises(ValueError, match="Give censoring for the new rows"):
        coded.add_data(DATA[["x"]][:2], [1, 2])


def test_limit_may_be_a_column_or_a_transformed_constant():
    rows = {"x": [1, 2, 3, 4], "y": [0.05, 0.5, 2, 9], "top": [1, 1, np.nan, 8]}
    table = read_table(rows, formula="censored(log(y), lower=log(0.1), upper=log(top)) ~ .")
    assert_array_equal(table.censoring, [-1, 0, 0, 1])
    assert_allclose(np.exp(table.y), [0.1, 0.5, 2, 8])
    assert (table.schema.names, table.schema.target.transform) == (("x",), "log")


@pytest.mark.parametrize(
    ("left", "options", "message"),
    [
        ("Surv(z, event)", {}, "positive times"),
        ("Surv(time, event + 1)", {}, "status == 2"),
        ("Surv(time, time < 0)", {}, "Every row"),
        ("Surv(time)", {}, "takes a time"),
        ("Surv(log(time), event)", {}, "transforms the time itself"),
        ("Surv(time, event)", {"family": "poisson"}, 'family="gaussian"'),
        ("Surv(time, event)", {"noise_sd": 1}, "no numeric noise_sd"),
        ("censored(z, lower=1, upper=0)", {}, "lower < upper"),
        ("censored(z, limit=1)", {}, "one or two limits"),
        ("censored(z, lower='a')", {}, "a number or a column"),
        ("censored(z, lower=0)", {"robust": True}, "robust=True"),
    ],
)
def test_gp_rejects_invalid_left_side(left, options, message):
    with pytest.raises(ValueError, match=message):
        gw.gp(f"{left} ~ x", DATA, **options)


def test_invalid_censoring_codes_keep_the_earlier_fit():
    model = gw.GPRegressor(**QUICK).fit(DATA[["x"]][:20], DATA.z[:20])
    expected = model.predict(DATA[["x"]])
    with pytest.raises(ValueError, match="must be -1"):
        model.fit(DATA[["x"]], DATA.z, censoring=2 * DATA.event)
    assert_array_equal(model.predict(DATA[["x"]]), expected)


def test_ordinal_slope_matches_the_ordered_probit(ordinal):
    def compute_log_likelihoods(slope, first, *log_steps):
        edges = np.r_[-np.inf, np.cumsum([first, *np.exp(log_steps)]), np.inf]
        ranks, normal = DATA.grade.cat.codes, stats.norm(slope * DATA.x)
        return np.log(normal.cdf(edges[ranks + 1]) - normal.cdf(edges[ranks]) + 1e-300)

    assert_slope_matches(ordinal, compute_log_likelihoods, np.zeros(4))


def test_ordinal_outputs_follow_the_categorical_order(ordinal):
    rows = DATA[:3]
    probabilities = pd.DataFrame(ordinal.predict_proba(rows), columns=ordinal.classes_)
    assert list(ordinal.classes_) == sorted(GRADES)
    assert_allclose(ordinal.predict_cdf(rows, "fair"), probabilities.poor + probabilities.fair)
    assert_allclose(ordinal.predict_interval(rows).fit, probabilities[GRADES] @ np.arange(4))
    band = ordinal.predict_interval(rows, label="fair")
    assert probabilities.fair.between(band.lower, band.upper).all()
    frequencies = (ordinal.sample_y(rows, 2500, 0)[..., None] == np.arange(4)).mean(axis=1)
    assert_allclose(frequencies, probabilities, atol=4 * 0.5 / 2500**0.5)
    assert ordinal.score(DATA) == np.mean(ordinal.predict(DATA) == DATA.grade)


def test_dashboard_and_pickle_accept_interval_responses(survival, ordinal, tmp_path):
    for model in (survival, ordinal):
        model.to_html(tmp_path / "page.html")
        copy = pickle.loads(pickle.dumps(model))
        assert_array_equal(copy.log_density(DATA), model.log_density(DATA))


def test_extra_zeros_are_fitted_only_where_they_occur():
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(5, 5 / (5 + np.exp(1.5 + DATA.x)))
    plain = gw.GPPoissonRegressor(**QUICK).fit(DATA[["x"]], counts)
    assert "Extra zeros" not in str(plain.summary())
    inflated = counts * (rng.random(len(DATA)) > 0.35)
    model = gw.GPPoissonRegressor(**QUICK).fit(DATA[["x"]], inflated)
    assert "Extra zeros" in str(model.summary())
    new = pd.DataFrame({"x": [0.8]})
    assert abs(model.predict_cdf(new, 0)[0] - 0.35) < 3 * (0.35 * 0.65 / len(DATA)) ** 0.5
    masses = np.exp(model.log_density(new.loc[[0] * 150], np.arange(150)))
    assert_allclose([masses.sum(), masses @ np.arange(150)], [1, model.predict(new)[0]], 1e-3)
    disabled = gw.GPPoissonRegressor(zero_inflation=False, **QUICK).fit(DATA[["x"]], inflated)
    assert gw.compare(auto=model, disabled=disabled).index[0] == "auto"


def test_point_masses_get_their_probability_and_bound_the_predictions():
    rows = DATA.assign(y=(DATA.z + 0.5).clip(0, 1))
    model, new = gw.gp("y ~ x", rows, **QUICK), pd.DataFrame({"x": [-0.8, 0, 0.8]})
    at_zero, at_one = (np.exp(model.log_density(new, [limit] * 3)) for limit in (0, 1))
    assert_allclose([at_zero, at_one], stats.norm.sf(0.5, [-new.x, new.x], 0.5), atol=0.12)
    assert_allclose(model.predict_cdf(new, 0), at_zero)
    assert_allclose(model.predict_cdf(new, 1), 1)
    samples = model.sample_y(new, 2500, 0)
    assert (samples.min(), samples.max()) == (0, 1)
    assert_allclose((samples == 1).mean(axis=1), at_one, atol=4 * 0.5 / 2500**0.5)
    assert_allclose(samples.mean(axis=1), model.predict(new), atol=4 * 0.5 / 2500**0.5)
    assert "Point mass" in str(pickle.loads(pickle.dumps(model)).summary())
    assert model.add_data({"x": [1], "y": [1.3]}).predict_cdf(new, 1.3).min() < 1


def test_outlier_beside_a_point_mass_is_masked():
    rows = DATA.assign(y=DATA.z.clip(-0.5) + 0.5)
    rows.loc[index := rows.y.idxmax(), "y"] *= 100
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model = gw.gp("y ~ x", rows, **QUICK)
    assert "Point mass" in str(model.summary())
    assert model.loo().query("outlying").index.tolist() == [index]
