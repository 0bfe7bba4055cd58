"""Group effects, against the classical answers that a balanced design has in closed form."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpwidget as gw
from gpwidget.posterior.groups.left_out import predict_left_out_groups
from gpwidget.posterior.groups.standard_deviations import compute_group_sds

PLAIN = {"transform": False, "random_state": 0}


def generate_trial(subjects=20, days=8, seed=0):
    rng = np.random.default_rng(seed)
    subject, day = np.divmod(np.arange(subjects * days), days)
    level, slope = rng.normal(0, [[25], [6]], (2, subjects))
    y = 250 + level[subject] + (10 + slope[subject]) * day + rng.normal(0, 20, len(day))
    return pd.DataFrame({"y": y, "day": day, "subject": 100 + subject})


def compute_t_interval(values):
    return stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))


def fit_subject_lines(data):
    return np.array(
        [
            np.polyfit(subject_rows.day, subject_rows.y, 1)
            for _, subject_rows in data.groupby("subject")
        ]
    ).T


@pytest.fixture(scope="module")
def model():
    return gw.gp("y ~ day + (1 + day | subject)", generate_trial(), **PLAIN)


def test_slope_matches_population_slope(model):
    lower, upper = compute_t_interval(fit_subject_lines(generate_trial())[0])
    line = gw.gp("y ~ linear(day) + (1 + day | subject)", generate_trial(), **PLAIN).coefficients()
    assert model._fitted.result.problem.is_additive
    for actual in (line.loc["day"], model.contrast("day", 7, 0) / 7):
        assert_allclose([actual.lower, actual.upper], [lower, upper], atol=0.12 * (upper - lower))


def test_effect_is_population_curve_unless_group_is_named(model):
    data = generate_trial()
    slopes, levels = fit_subject_lines(data)
    for day, band in zip((0, 7), model.effect("day", grid=[0, 7]).itertuples(), strict=True):
        lower, upper = compute_t_interval(levels + day * slopes)
        assert band.upper - band.lower == pytest.approx(upper - lower, rel=0.2)
        assert band.fit == pytest.approx((lower + upper) / 2, abs=(upper - lower) / 4)
    subject_rows = model.effect("day", at={"subject": 103}, grid=[0, 7]).fit
    assert_allclose(subject_rows, model.predict({"day": [0, 7], "subject": 103}), rtol=1e-3)
    assert len(model.effect("subject")) == 20
    assert model.importance().index.tolist() == ["day"]


def test_new_or_absent_group_gets_populations_prediction(model):
    days = [0, 7]
    absent = model.predict_interval({"day": days})
    for id in (999, None):
        assert_allclose(model.predict_interval({"day": days, "subject": id}), absent)
    assert_allclose(absent.fit, model.effect("day", grid=days).fit, rtol=1e-3)
    slopes, levels = fit_subject_lines(generate_trial())
    # The lines diverge, which requires a correlation of intercept and slope.
    expected = [np.sqrt(np.var(levels + day * slopes, ddof=1) + 20**2) for day in days]
    assert_allclose((absent.upper - absent.lower) / 3.92, expected, rtol=0.15)


def test_rows_of_new_group_are_correlated(model):
    rows = pd.DataFrame({"day": 7, "subject": ["a", "a", "b", None, None]})
    covariance = model.predict(rows, return_cov=True)[1]
    assert covariance[0, 1] > 10 * covariance[0, 2]
    assert covariance[3, 4] == pytest.approx(covariance[0, 2])
    many = pd.concat([rows] * 200)  # enough for the draws to go by paths
    sampled = np.cov(model.sample_y(many, 400, random_state=0)[:5])
    assert_allclose(sampled, covariance, atol=0.25 * covariance[0, 0])


def test_groups_sds_are_sampled_and_shown(model):
    level, slope = compute_group_sds(model._fitted)
    means = generate_trial().groupby("subject").y.mean()
    assert np.median(level.sd) == pytest.approx(means.std(), rel=0.15)
    # The posterior uncertainty of a log sd from twenty groups.
    assert np.log(level.sd).std() > 0.7 / np.sqrt(2 * 19)
    assert np.quantile(slope.sd, 0.025) < 6 < np.quantile(slope.sd, 0.975)
    assert "slope of day" in str(model.summary())


def test_gradients_follow_group(model):
    rows = pd.DataFrame({"day": 3.0, "subject": [100, 101, 999]})
    change = model.predict(rows.assign(day=3.001)) - model.predict(rows.assign(day=2.999))
    assert_allclose(np.asarray(model.gradient(rows))[:, 0], change / 0.002, rtol=1e-4)


def test_grouped_model_supports_save_plot_and_add_data(model, tmp_path):
    again = pickle.loads(pickle.dumps(model))
    assert_allclose(again.predict(generate_trial()), model.predict(generate_trial()))
    again.to_html(tmp_path / "page.html")
    again.add_data(generate_trial(2, seed=1).assign(subject=lambda rows: rows.subject + 50))
    assert len(again.effect("subject")) == 22
    assert gw.gp("y ~ (1 | subject)", generate_trial(6, 4), **PLAIN).plot().axes


@pytest.mark.parametrize("formula", ["y ~ day + (1 + day | subject)", "y ~ day"])
def test_leaving_groups_out_is_conditioning_on_others(formula):
    data = generate_trial(6, 5)
    fitted = gw.gp(formula, data, **PLAIN)
    posterior, labels = fitted._fitted, (data.subject - 100).to_numpy()
    assert_allclose(fitted.loo(data.subject).fit, predict_left_out_groups(posterior, labels).fit)
    mixture, expected = posterior.mixture.thin_draws(32), []
    for gp in mixture.gps:
        prior = gp.covariance.select_rows(gp.problem.groups.group)
        K, centre = (
            prior.compute_cross_covariance(prior.features, prior.features),
            gp.structure.centre,
        )
        C = K + np.diag(gp.compute_noise_variance(posterior.table.values)) / gp.variance_unit
        out, rest = labels == 2, labels != 2
        smoother = np.linalg.solve(C[rest][:, rest], K[rest][:, out])
        variance = (C[out][:, out] - K[out][:, rest] @ smoother).diagonal() * gp.variance_unit
        mean = centre + (data.y.to_numpy()[rest] - centre) @ smoother
        expected.append([mean, mean**2 + variance])
    mean, square = np.tensordot(mixture.weights, expected, 1)
    actual = fitted.loo(groups=data.subject)[labels == 2]
    assert_allclose([actual.fit, actual.sd], [mean, np.sqrt(square - mean**2)], rtol=1e-5)


def test_groups_are_harder_to_predict_than_rows(model):
    assert model.loo(groups="subject").residual.std() > 1.5 * model.loo().residual.std()
    with pytest.raises(ValueError, match="a label per row"):
        model.loo(groups="clinic")


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_under_link_population_is_average_over_groups(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(240) // 8, "x": np.tile([0, 1], 120)})
    f = rng.normal(0, 1.2, 30)[data.g] + 0.8 * data.x - 1
    data["y"] = rng.poisson(3 * np.exp(f)) if family == "poisson" else rng.logistic(f) > 0
    fitted = gw.gp("y ~ x + (1 | g)", data, family=family, random_state=0)
    new = fitted.predict_interval(
        {"x": [0, 1]}, **{"kind": "confidence"} if family == "poisson" else {}
    )
    curve = fitted.effect("x")
    assert_allclose(curve.fit, new.fit, rtol=0.03)
    assert_allclose(curve.fit, data.groupby("x").y.mean(), rtol=0.3)
    assert (curve.upper - curve.lower < new.upper - new.lower).all()
    assert fitted.contrast("x", 1, 0).fit == pytest.approx(
        np.diff(data.groupby("x").y.mean())[0], rel=0.3
    )
    assert fitted.loo(groups="g").log_density.mean() < fitted.loo().log_density.mean()


def test_summary_flags_id_column(model):
    assert not any("looks like an id" in note for note in model.summary().notes)
    for ids in (generate_trial().subject, "s" + generate_trial().subject.astype(str)):
        notes = (
            gw.gp("y ~ day + subject", generate_trial().assign(subject=ids), **PLAIN)
            .summary()
            .notes
        )
        assert sum("looks like an id" in note for note in notes) == 1
        assert any("(1 | subject)" in note for note in notes)
