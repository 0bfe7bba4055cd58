"""Suggestions from few runs that would mislead the default settings."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpwidget as gw
from gpwidget.design import planning


def fit_model(X, y, **settings):
    return gw.GPRegressor(draws=40, chains=2, random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize(("goal", "sign"), [("min", -1), ("max", 1)])
def test_suggest_refines_a_best_run_that_looks_like_an_outlier(goal, sign):
    rng = np.random.default_rng(0)
    X = np.vstack([[0.6, 0.3], rng.random((24, 2))])
    y = sign * (np.exp(-60 * np.sum((X - X[0]) ** 2, axis=1)) + 0.05 * X[:, 0])
    (run,) = fit_model(X, y, transform=False).suggest(1, goal, random_state=0)
    assert_allclose(run, X[0], atol=0.12)


@pytest.mark.filterwarnings("ignore:Found 1000000")
def test_suggest_finds_the_optimum_despite_a_failed_run():
    rng = np.random.default_rng(0)
    X = np.vstack([[0.95, 0.05], rng.random((24, 2))])
    y = np.sum((X - [0.3, 0.8]) ** 2, axis=1)
    y[0] = 1e6
    model, grid = fit_model(X, y), rng.random((1000, 2))
    posterior, limits = model._fitted, (-np.inf, np.inf)
    goal = planning.build_planning_model(posterior, -1, rng, limits, posterior.table.schema)
    assert_allclose(grid[goal.predict_gains(grid).argmax()], [0.3, 0.8], atol=0.15)
    runs = model.suggest(4, "min", bounds=[(0, 1)] * 2, random_state=0)
    assert np.abs(runs - [0.3, 0.8]).max(axis=1).min() < 0.12


def test_suggest_finds_two_inputs_that_only_interact_among_many():
    X = np.random.default_rng(0).random((35, 20))
    model = fit_model(X, (X[:, 4] - 0.5) * (X[:, 11] - 0.5))
    (run,) = model.suggest(1, "max", bounds=[(0, 1)] * 20, random_state=0)
    assert (run[4] - 0.5) * (run[11] - 0.5) > 0.2  # the maximum is 0.25


@pytest.mark.parametrize(
    ("settings", "expected_fit_count"),
    [({"noise_sd": 0}, 1), ({"prior": "knn"}, 0), ({"additive": False}, 0), ({"robust": True}, 0)],
)
def test_suggest_refits_only_the_default_model(settings, expected_fit_count, monkeypatch):
    X = np.random.default_rng(0).random((8, 2))
    monkeypatch.setattr(planning, "fit_model", Mock(side_effect=planning.fit_model))
    fit_model(X, X[:, 0], **settings).suggest(random_state=0)
    assert planning.fit_model.call_count == expected_fit_count
