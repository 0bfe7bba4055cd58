"""Contrasts, coefficients and surfaces, against least squares, counts and predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpwidget as gw

BAND = ["fit", "lower", "upper"]


def fit_model(formula, data, **settings):
    return gw.gp(formula, data, random_state=0, progress=False, **settings)


def simulate_trial(effect, rows=80):
    """Older rows are treated more often."""
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, rows)
    treated = age + rng.normal(0, 15, rows) > 50
    y = 0.1 * age + effect * treated + rng.normal(size=rows) - 5
    return pd.DataFrame({"age": age, "arm": np.where(treated, "new", "old"), "y": y})


def fit_least_squares(data):
    """Return the estimates and standard errors for age and for the new arm."""
    X = np.c_[np.ones(len(data)), data.age, data.arm == "new"]
    estimates, squares = np.linalg.lstsq(X, data.y)[:2]
    variances = squares / (len(X) - 3) * np.linalg.inv(X.T @ X).diagonal()
    return estimates[1:], variances[1:] ** 0.5


def assert_classical(result, estimate, error):
    assert abs(result["fit"] - estimate) < 0.35 * error
    assert (result["upper"] - result["lower"]) / (2 * 1.96 * error) == pytest.approx(1, abs=0.15)


@pytest.fixture(scope="module")
def model():
    return fit_model("y ~ age + arm", simulate_trial(0.4))


@pytest.mark.parametrize("effect", [0, 0.4, 3])
def test_contrast_is_not_shrunk_by_selection(effect):
    data = simulate_trial(effect)
    result = fit_model("y ~ age + arm", data).contrast("arm", "new", "old")
    (_, estimate), (_, error) = fit_least_squares(data)
    assert list(result.index) == [*BAND, "p_positive"]
    assert_classical(result, estimate, error)
    assert result.p_positive == pytest.approx(stats.norm.cdf(estimate / error), abs=0.12)


def test_contrast_adjusts_for_unselected_confounder():
    rng = np.random.default_rng(1)
    age = rng.normal(size=60)
    treated = age + 0.7 * rng.normal(size=60) > 0
    y = 0.25 * age + 2 * treated + rng.normal(size=60)
    data = pd.DataFrame({"age": age, "arm": np.where(treated, "new", "old"), "y": y})
    model = fit_model("y ~ age + arm", data)
    (_, estimate), (_, error) = fit_least_squares(data)
    assert model.inclusion_["age"] < 0.9
    assert_classical(model.contrast("arm", "new", "old"), estimate, error)


def test_contrast_with_additive_effects_matches_least_squares():
    rng = np.random.default_rng(0)
    X = rng.random((120, 8))
    y = X @ np.linspace(0, 3, 8) + rng.normal(size=120)
    model = gw.GPRegressor(random_state=0, progress=False).fit(X, y)
    assert "additive effects" in model._fitted.choices
    design = np.c_[X, np.ones(120)]
    estimates, squares = np.linalg.lstsq(design, y)[:2]
    errors = np.sqrt(squares / 111 * np.linalg.inv(design.T @ design).diagonal())
    for input in (0, 1, 2):
        assert_classical(
            model.contrast(input, 0.9, 0.1), 0.8 * estimates[input], 0.8 * errors[input]
        )


def test_contrast_is_antisymmetric(model):
    forward, reverse = model.contrast("age", 60, 40), model.contrast("age", 40, 60)
    assert_allclose(forward[BAND], -reverse[["fit", "upper", "lower"]], rtol=1e-4)
    assert forward.p_positive + reverse.p_positive == pytest.approx(1)
    narrow = model.contrast("age", 60, 40, level=0.5)
    assert forward.lower < narrow.lower < narrow.upper < forward.upper


def test_contrast_averages_interaction_unless_at_fixes_it():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"dose": rng.random(400), "size": rng.beta(1, 3, 400)})
    data["y"] = 1 + 4 * data.dose * data["size"] + 0.05 * rng.normal(size=400)
    model = fit_model("y ~ dose + size", data)
    average, large = 2 * data["size"].mean(), {"size": 0.6}
    for result, truth in (
        (model.contrast("dose", 0.75, 0.25, level=0.999), average),
        (model.contrast("dose", 0.75, 0.25, large, 0.999), 1.2),
        (model.contrast("dose", 0.75, 0.25, large, 0.999, "ratio"), 2.8 / 1.6),
    ):
        assert 0.9 * truth < result.lower < truth < result.upper < 1.1 * truth


def test_odds_and_rate_ratios_match_contingency_tables():
    arm = np.repeat(["new", "old"], 200)
    cured = np.r_[np.arange(200) < 90, np.arange(200) < 60]
    labels = fit_model("cured ~ arm", pd.DataFrame({"arm": arm, "cured": cured}), family="binomial")
    result = np.log(labels.contrast("arm", "new", "old", scale="odds"))
    assert_classical(
        result, np.log(90 / 110 * 140 / 60), np.sum(1 / np.r_[90, 110, 60, 140]) ** 0.5
    )
    error = np.sqrt((0.45 * 0.55 + 0.3 * 0.7) / 200)
    assert_classical(labels.contrast("arm", "new", "old"), 0.15, error)

    table = pd.DataFrame({"arm": ["new", "old"], "cured": [90, 60], "ill": [110, 140]})
    trials = fit_model("cbind(cured, ill) ~ arm", table, family="binomial", dispersion=False)
    assert_classical(trials.contrast("arm", "new", "old"), 0.15, error)

    events = np.random.default_rng(0).poisson(np.where(arm == "new", 1.5, 1))
    counts = fit_model(
        "events ~ arm", pd.DataFrame({"arm": arm, "events": events}), family="poisson"
    )
    new, old = events.reshape(2, -1).sum(axis=1)
    result = np.log(counts.contrast("arm", "new", "old", scale="ratio"))
    assert_classical(result, np.log(new / old), np.sqrt(1 / new + 1 / old))


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (("arm", "new", "new"), {}, "two different values"),
        (("arm", "new", "odl"), {}, "no level 'odl'"),
        (("age", 40, np.nan), {}, "finite"),
        (("age", 60, 40), {"at": {"age": 50}}, "cannot fix"),
        (("age", 60, 40), {"scale": "odds"}, "for labels"),
        (("age", 60, 40), {"scale": "percent"}, "scale"),
        (("age", 60, 30), {"scale": "ratio"}, "positive means"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*odl")
def test_contrast_rejects_invalid_arguments(model, arguments, settings, message):
    with pytest.raises(ValueError, match=message):
        model.contrast(*arguments, **settings)


def test_contrast_rejects_input_with_derived_input():
    with pytest.raises(ValueError, match="cannot change without"):
        fit_model("y ~ age + I(age**2)", simulate_trial(0, 30)).contrast("age", 60, 40)


def test_coefficients_match_least_squares(model):
    data = simulate_trial(1)
    linear = fit_model("y ~ linear(age) + linear(arm)", data)
    result, (estimates, errors) = linear.coefficients(), fit_least_squares(data)
    assert list(result.index) == ["age", "arm[old - new]"]
    assert_classical(result.iloc[0], estimates[0], errors[0])
    assert_classical(result.iloc[1], -estimates[1], errors[1])
    assert "arm[old - new]" in str(linear.summary())
    with pytest.raises(ValueError, match=r"no linear\(\) term"):
        model.coefficients()


def test_effect_surface_matches_predictions(model):
    result = model.effect(["age", "arm"])
    assert list(result) == ["age", "arm", *BAND]
    assert len(result) == 31 * 2
    assert_allclose(result[BAND], model.predict_interval(result, kind="confidence"))
    assert len(model.effect(["arm", "age"], grid=5)) == 10
    chosen = model.effect(["age", "arm"], grid=[[40, 50], ["old"]])
    assert chosen[["age", "arm"]].to_numpy().tolist() == [[40, "old"], [50, "old"]]
    for names in (["age"], ["age", "age"], ["age", "arm", "age"]):
        with pytest.raises(ValueError, match="two different"):
            model.effect(names)
    with pytest.raises(ValueError, match="1 to 10,000"):
        model.effect(["age", "arm"], grid=6000)
