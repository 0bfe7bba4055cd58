"""Predictions and effects are of the mean of y, whatever the noise."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw
from gpwidget.data.messages import DataWarning
from tests.fitting.helpers import list_outliers

SKEWED_NOISE = {
    "gamma": lambda rng, count: rng.gamma(0.4, 2.5, count),
    "mostly zero": lambda rng, count: rng.exponential(1, count) * (rng.random(count) < 0.3),
    "partly negative": lambda rng, count: rng.lognormal(0, 1.3, count) - 0.3,
}


def fit_formula(formula, data, **settings):
    return gw.gp(formula, data, random_state=0, progress=False, **settings)


@pytest.mark.parametrize("noise", SKEWED_NOISE)
def test_predictions_average_to_mean_under_skewed_noise(noise):
    rng = np.random.default_rng(0)
    x = rng.random(400)
    y = np.exp(2 * x) * SKEWED_NOISE[noise](rng, 400)
    predictions = fit_formula("y ~ x", {"x": x, "y": y}).predict({"x": x})
    assert predictions.mean() == pytest.approx(y.mean(), abs=y.std() / 400**0.5)


def test_strong_responders_to_treatment_are_not_outliers():
    rng = np.random.default_rng(0)
    treated = np.repeat([0, 1], 60)
    y = rng.standard_normal(120) + 15 * (np.arange(120) >= 113)
    model = fit_formula("y ~ treated + x", {"treated": treated, "x": rng.random(120), "y": y})
    assert list_outliers(model) == []
    expected = y[60:].mean() - y[:60].mean()
    assert model.contrast("treated", 1, 0)["fit"] == pytest.approx(expected, abs=0.15)


def test_warning_names_outliers_and_the_mean_with_them():
    rng = np.random.default_rng(0)
    x = rng.random(100)
    y = 100 + 20 * x + rng.normal(0, 15, 100)
    y[:4] += [900, 1500, 2500, 4000]
    message = f"'0', '1', '2', '3'.* {y[4:].mean():.4g} without .* {y.mean():.4g} with them"
    with pytest.warns(DataWarning, match=message):
        fit_formula("y ~ x", {"x": x, "y": y})


def test_linear_term_keeps_moderate_outliers_and_sets_gross_ones_aside():
    rng = np.random.default_rng(0)
    subject, visit = np.divmod(np.arange(108), 4)
    age = 8.0 + 2 * visit
    y = rng.normal(0, 2, 27)[subject] + 0.6 * age + rng.standard_normal(108)
    y[[0, 7]] += [-7, 7]
    data, formula = (
        {"age": age, "subject": subject, "y": y},
        "y ~ linear(age) + (1 + age | subject)",
    )
    # In a balanced design, the mixed model's slope is that of least squares.
    slope = fit_formula(formula, data, transform=False).coefficients().loc["age", "fit"]
    assert slope == pytest.approx(np.polyfit(age, y, 1)[0], abs=0.01)
    y[50] += 100
    with pytest.warns(DataWarning, match="'50'"):
        fit_formula(formula, data)


def test_written_interaction_is_not_shrunk_in_predictions():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"after": rng.integers(2, size=800), "group": rng.choice(["a", "b"], 800)})
    data["y"] = 0.2 * data["after"] * (data["group"] == "b") + rng.standard_normal(800)
    cells = data.groupby(["after", "group"], as_index=False)["y"].mean()
    model = pickle.loads(pickle.dumps(fit_formula("y ~ after * group", data)))
    np.testing.assert_allclose(model.predict(cells), cells["y"], atol=0.005)


def test_gradient_includes_written_interaction():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((60, 2)), columns=["a", "b"])
    data["y"] = 3 * data["a"] * data["b"] - 1 + rng.normal(0, 0.01, 60)
    gradient = fit_formula("y ~ a * b", data).gradient(data[:5])
    np.testing.assert_allclose(gradient, 3 * data[["b", "a"]][:5], atol=0.1)


def test_cells_of_trials_match_their_rates_and_weighted_contrast():
    cells = pd.DataFrame({"treated": [0, 1] * 4, "site": np.repeat(list("abcd"), 2)})
    trials = np.array([40_000] * 2 + [500] * 6)
    rates = np.array([0.2, 0.1, 0.2, 0.35, 0.3, 0.45, 0.25, 0.4])
    cells["ill"], cells["well"] = np.rint(trials * rates), np.rint(trials * (1 - rates))
    model = fit_formula("cbind(ill, well) ~ treated + site", cells, family="binomial")
    errors = model.predict_proba(cells)[:, 1] - rates
    assert np.abs(errors / np.sqrt(rates * (1 - rates) / trials)).max() < 1
    expected = np.average(rates[1::2] - rates[::2], weights=trials[::2])
    assert model.contrast("treated", 1, 0)["fit"] == pytest.approx(expected, abs=0.003)
