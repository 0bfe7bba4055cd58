"""Variance fractions against functions whose Sobol indices are known."""

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw


def fit_importance(X, f, noise=0.1, **options):
    y = f + np.random.default_rng(9).normal(0, noise, len(f))
    model = gw.GPRegressor(kernel="se", draws=40, random_state=0, progress=False, **options)
    return model.fit(X, y).importance()


def assert_within_error(result, name, expected):
    """Assert an error below three reported standard errors, each of which is below 0.1."""
    error = (result[f"{name}_upper"] - result[f"{name}_lower"]) / 4
    assert (np.abs(result[name] - expected) <= 3 * error + 0.01).all()
    assert error.max() < 0.1


def test_importance_matches_ishigami_indices():
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (350, 3))
    result = fit_importance(
        X, np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    )
    assert_within_error(result, "main", [0.3139, 0.4424, 0])
    assert_within_error(result, "total", [0.5576, 0.4424, 0.2437])


def test_importance_separates_dependent_inputs():
    """The second input nearly equals the first and has no effect; the third is independent."""
    z = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    X = np.c_[z[:, 0], z[:, 0] + 0.1 * z[:, 1], z[:, 2]]
    result = fit_importance(X, 2 * X[:, 0] + X[:, 2], noise=0.02)
    assert_within_error(result, "total", [0.8, 0, 0.2])


def test_importance_of_factor_with_pure_interaction():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, 200), "g": rng.choice(["a", "b", "c"], 200)})
    result = fit_importance(X, X.x * X.g.map({"a": -1, "b": 0, "c": 1}), noise=0.02)
    assert list(result.index) == ["x", "g"]
    assert (result.main < 0.08).all()
    assert (result.total_lower < 1).all()
    assert (result.total_upper == 1).all()


def test_importance_of_single_input_is_one():
    x = np.linspace(0, 1, 60)
    np.testing.assert_allclose(fit_importance(x[:, None], np.sin(30 * x)), 1, atol=1e-6)


def test_importance_uses_gradients_for_many_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(0, 1e-3, (50, 3000))
    X[:, 7] = rng.normal(size=50)
    result = fit_importance(X, X[:, 7], noise=0.01, scaling="common")
    assert result.main.iloc[7] == pytest.approx(1, abs=0.05)
    assert result.total.drop("x7").sum() < 0.01


def test_oscillating_interaction_has_no_main_effect():
    X = np.random.default_rng(0).uniform([-1, 0], 1, (300, 2))
    result = fit_importance(X, X[:, 0] * np.sin(12 * np.pi * X[:, 1]), noise=0.02)
    assert (result.main < 0.06).all()
    assert (result.total > 0.85).all()
