"""Fits that rest on an approximate likelihood, against a long run on the exact likelihood alone."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from gpwidget import GPRegressor
from gpwidget.fitting import fit as fitting
from tests.statistical import oracles


def generate_collinear_data(gap, seed):
    """The second input is the first plus noise of sd `gap`."""
    rng, X = np.random.default_rng(seed), oracles.generate_unit_cube(500, 3, seed)
    X[:, 1] = X[:, 0] + gap * rng.normal(size=500)
    return X, np.sin(5 * X[:, 0]) + 0.4 * X[:, 2] + 0.2 * rng.normal(size=500)


def generate_low_noise_data():
    X, noise = oracles.generate_unit_cube(400, 2, seed=2), np.random.default_rng(0).normal(size=400)
    return X, np.sin(9 * X[:, 0]) + X[:, 1] ** 2 + 0.02 * noise


TABLES = {
    "a copy that may join": generate_collinear_data(0.01, seed=5),
    "copies of which either may go": generate_collinear_data(0.002, seed=4),
    "little noise": generate_low_noise_data(),
}


@cache
def fit_exactly(table, seed):
    return fit(table, seed, sampler="plain", draws=400)


def fit(table, seed, **settings):
    settings = {"kernel": "matern52", "random_state": seed, **oracles.PLAIN_MODEL, **settings}
    return GPRegressor("adaptive", **settings).fit(*TABLES[table])


@pytest.mark.parametrize("table", ["a copy that may join", "little noise"])
def test_verified_approximation_matches_exact_posterior(table, seed):
    model = fit(table, seed)
    assert model.diagnostics_.method == "verified"
    assert model.diagnostics_.evaluations < 300
    assert fit_exactly(table, seed).diagnostics_.method == "plain"
    oracles.assert_same_posterior(model, fit_exactly(table, seed))


def test_near_copies_predict_as_under_exact_sampler(seed):
    """Only the exact sampler lets either copy go: the approximation may keep both."""
    table = "copies of which either may go"
    model, exact = fit(table, seed), fit_exactly(table, seed)
    assert exact.inclusion_.iloc[:2].min() < 0.98
    assert model.posterior_["included"][..., :2].any(axis=-1).all()
    (mean, sd), (exact_mean, exact_sd) = (
        each.predict(TABLES[table][0], return_std=True) for each in (model, exact)
    )
    assert np.sqrt(np.mean(((mean - exact_mean) / exact_sd) ** 2)) < 0.05
    np.testing.assert_allclose(sd, exact_sd, rtol=0.05)


def test_check_repairs_or_rejects_too_flat_approximation(seed, monkeypatch, recwarn):
    expected, adapt_transition = fit_exactly("little noise", seed), fitting.adapt_transition

    def adapt_flattened(target, proposals, *arguments):
        approximation = proposals.approximation
        flattened = replace(approximation, curvature=approximation.curvature / 30)
        return adapt_transition(target, replace(proposals, approximation=flattened), *arguments)

    monkeypatch.setattr(fitting, "adapt_transition", adapt_flattened)
    model = fit("little noise", seed)
    if model.diagnostics_.method == "unverified":
        assert any("failed its check" in str(warning.message) for warning in recwarn)
        assert not model.diagnostics_.converged
    else:
        oracles.assert_same_posterior(model, expected)
