"""Leave-one-out against refits without the row."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import gpwidget as gw
from gpwidget.data.messages import DataWarning
from gpwidget.posterior.pareto_smoothing import compute_smoothed_ratios

# With the priors' scale and range fixed, a refit is the same model given one row fewer.
FIXED = {
    "prior": gw.priors.RescaledGamma(dimension=1),
    "kernel": "se",
    "amplitude": 1.0,
    "mean": 0.0,
    "scaling": False,
    "draws": 500,
    "random_state": 0,
    "progress": False,
}
X = np.array([0, 0.1, 0.25, 0.25, 0.4, 0.5, 0.65, 0.8, 0.9, 1.0])[:, None]
Y = np.sin(5 * X[:, 0]) + np.random.default_rng(0).normal(0, 0.15, 10)


@pytest.mark.parametrize("known", [None, np.linspace(0.1, 0.3, 10)], ids=["one sd", "sd per row"])
def test_loo_matches_refits(known):
    def fit_rows(rows):
        if known is None:
            return gw.GPRegressor(noise_sd=0.15, sampler="plain", **FIXED).fit(X[rows], Y[rows])
        return gw.GPRegressor(**FIXED).fit(X[rows], Y[rows], noise_sd=known[rows])

    model = fit_rows(np.arange(10))
    loo = model.loo()
    # A prediction varies among draws by less than its own sd, which bounds the error of both.
    error = 3 * np.sqrt(2 / min(model.diagnostics_.ess, 1000))
    for row in (0, 2, 3, 6, 9):
        refit, noise = fit_rows(np.arange(10) != row), None if known is None else known[[row]]
        mean, sd = refit.predict(X[[row]], return_std=True, noise_sd=noise)
        assert loo.fit[row] == pytest.approx(mean[0], abs=error * sd[0] / 2)
        assert loo.sd[row] == pytest.approx(sd[0], rel=error / 2)
        density = refit.log_density(X[[row]], Y[[row]], noise_sd=noise)
        assert loo.log_density[row] == pytest.approx(density[0], abs=error)


def test_loo_omits_copies_and_keeps_index():
    data = pd.DataFrame({"x": X[:, 0], "y": Y}, index=list("abcdefghij"))
    once, twice = (gw.gp("y ~ x", rows, **FIXED).loo() for rows in (data, pd.concat([data] * 2)))
    assert list(once) == ["observed", "fit", "sd", "residual", "log_density", "outlying"]
    assert once.index.equals(data.index)
    pd.testing.assert_frame_equal(twice[10:], once, atol=0.05)
    np.testing.assert_allclose(once.residual, data.y - once.fit)


def test_smoothed_ratios_match_arviz():
    log_ratios = np.random.default_rng(0).standard_t(5, (400, 3)) * [0.2, 1, 2]
    ratios, shapes = compute_smoothed_ratios(log_ratios)
    for column in range(3):
        expected, shape = array_stats.psislw(-log_ratios[:, column])
        assert shapes[column] == pytest.approx(shape, abs=1e-6)
        np.testing.assert_allclose(ratios[:, column] / ratios[:, column].sum(), np.exp(expected))


def test_loo_refits_an_influential_row(monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.linspace(0, 1, 25)})
    data["y"] = rng.normal(np.sin(5 * data.x), 0.2) + 3 * (data.index == 12)
    settings = {"robust": False, "random_state": 0, "progress": False}
    expected = gw.gp("y ~ x", data.drop(12), **settings).log_density(data[12:13])[0]
    model = gw.gp("y ~ x", data, **settings)
    assert model.loo().log_density[12] == pytest.approx(expected, rel=0.15)

    monkeypatch.setattr("gpwidget.posterior.loo._MAX_REFITS", 0)
    with pytest.warns(DataWarning, match="optimistic for the rows '12'"):
        assert copy(model).loo().log_density[12] > 0.8 * expected
