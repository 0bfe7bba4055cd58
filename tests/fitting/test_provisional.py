"""Provisional draws are published throughout the search, and do not affect the fit."""

import math

import numpy as np

import gpwidget as gw
from gpwidget.fitting import config


def record_provisional_draws(X, y):
    model, draws = gw.GPRegressor(draws=20, progress=False, random_state=0), set()

    def record_draws():
        if (result := model._progress.result) and result.provisional:
            draws.add(result.draws.points.tobytes())

    model._live.listeners.append(record_draws)
    return model.fit(X, y).posterior_["t"], draws


def test_new_draws_are_published_between_newton_steps(monkeypatch):
    data = gw.datasets.anisotropic(60, random_state=0, inputs=4)
    monkeypatch.setattr(config, "REPORT_INTERVAL", math.inf)
    monkeypatch.setattr(config, "REDRAW_INTERVAL", math.inf)
    expected, sparse_draws = record_provisional_draws(data.X, data.y)
    monkeypatch.setattr(config, "REDRAW_INTERVAL", 0)
    actual, frequent_draws = record_provisional_draws(data.X, data.y)
    assert len(sparse_draws) == 2
    assert len(frequent_draws) > 20
    np.testing.assert_array_equal(actual, expected)
