"""add_data, from its warm start, against a new fit on all rows."""

import numpy as np
import pytest

from gpwidget import GPRegressor
from tests.statistical import oracles

OLD, ALL = 240, 260


def generate_data():
    X = oracles.generate_unit_cube(ALL, 3, seed=0)
    return X, np.sin(5 * X[:, 0]) + X[:, 1] + 0.2 * np.random.default_rng(0).normal(size=ALL)


def fit_updated_and_new(X, y, seed, **settings):
    settings = {"prior": "adaptive", "kernel": "matern52", **oracles.PLAIN_MODEL, **settings}
    settings["random_state"] = seed
    warm = GPRegressor(**settings).fit(X[:OLD], y[:OLD]).add_data(X[OLD:], y[OLD:])
    return warm, GPRegressor(**settings).fit(X, y)


@pytest.mark.parametrize("settings", [{}, {"prior": "knn", "noise_sd": 0.3, "amplitude": 2}])
def test_warm_start_reaches_posterior_of_new_fit(settings, seed):
    X, y = generate_data()
    # Noisier rows move the posterior by more than the test allows, so that staying put fails.
    y[OLD:] += 0.3 * (-1) ** np.arange(ALL - OLD)
    warm, cold = fit_updated_and_new(X, y, seed, **settings)
    assert warm._fitted.result.rows_searched == OLD
    oracles.assert_same_posterior(warm, cold)
    mean, sd = cold.predict(X[-10:], return_std=True, kind="confidence")
    assert (np.abs(warm.predict(X[-10:]) - mean) < 0.3 * sd).all()


def test_add_data_on_few_rows_matches_new_fit(seed):
    X, y = (each[:44] for each in generate_data())
    settings = {"kernel": "matern52", "random_state": seed, **oracles.PLAIN_MODEL}
    warm = GPRegressor("adaptive", **settings).fit(X[:41], y[:41]).add_data(X[41:], y[41:])
    cold = GPRegressor("adaptive", **settings).fit(X, y)
    assert warm._fitted.result.rows_searched == 41
    oracles.assert_same_posterior(warm, cold)


def test_add_data_includes_newly_relevant_input(seed):
    X, y = generate_data()
    X[:OLD, 2] *= 0.01
    y += 2 * X[:, 2]
    warm, cold = fit_updated_and_new(X, y, seed)
    assert warm.inclusion_.iloc[2] > 0.95
    oracles.assert_same_posterior(warm, cold)
