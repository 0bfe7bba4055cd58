"""The per-input priors: against enumeration with quadrature, and fast against plain."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

from gpwidget import GPRegressor, datasets, priors
from tests.statistical import oracles

NAMES = ["adaptive", "anisotropic", "subset", "unified"]
X = oracles.generate_unit_cube(16, 3, seed=3)
# One clear input, one weak one and one idle one.
Y = np.sin(3 * X[:, 0]) + 0.8 * X[:, 1] + 0.25 * np.random.default_rng(3).normal(size=len(X))


def fit(prior, method, seed, **settings):
    fixed = {"kernel": "matern52", "noise_sd": 0.25, "amplitude": 1, "mean": 0, "warp": False}
    settings = {**fixed, "sampler": "plain" if method == "plain" else "auto", **settings}
    model = GPRegressor(prior, draws=1000, random_state=seed, **settings).fit(X, Y)
    assert model.diagnostics_.method == method
    return model


@pytest.fixture(params=["corrected", "plain"])
def method(request, monkeypatch):
    """The "corrected" sampler is the default's fallback once its approximation fails the check."""
    if request.param == "corrected":
        monkeypatch.setattr("gpwidget.inference.mcmc.adaptation.MAX_ERROR_PER_PARAMETER", -1)
        monkeypatch.setattr("gpwidget.inference.mcmc.adaptation.MAX_CHECK_COUNT", 1)
    return request.param


def build_posterior_rule(name, kernel="matern52", c=0.0):
    precisions, included, log_weights = oracles.build_per_input_rule(name, kernel, X, c=c)
    K = oracles.build_correlation_matrices(kernel, X, precisions) + 0.25**2 * np.eye(len(X))
    return (
        precisions,
        included,
        log_weights - logsumexp(log_weights) + oracles.compute_normal_log_density(Y, K),
    )


@pytest.mark.parametrize("name", NAMES)
def test_without_likelihood_draws_follow_prior(name, method, seed):
    model = fit(name, method, seed, noise_sd=1e6)
    oracles.assert_matches_rule(model, *oracles.build_per_input_rule(name, "matern52", X))


@pytest.mark.parametrize("name", NAMES)
def test_inclusion_and_scales_match_enumeration(name, method, seed):
    oracles.assert_matches_rule(fit(name, method, seed), *build_posterior_rule(name))


@pytest.mark.parametrize("prior", [priors.Subset(c=0.3), priors.Unified(c=0.3)], ids=repr)
def test_excluded_inputs_may_keep_small_scale(prior, method, seed):
    oracles.assert_matches_rule(fit(prior, method, seed), *build_posterior_rule(prior.name, c=0.3))


def test_roughness_posterior_matches_quadrature(method, seed):
    model = fit("adaptive", method, seed, kernel="auto")
    structure, points = model._fitted.structure, model._fitted.result.draws.points
    # With kernel="auto", the prior's affinity factor is that of Matérn 1/2.
    precisions, _, log_weights = oracles.build_per_input_rule("adaptive", "matern12", X, points=256)
    smooth, rough = (
        oracles.build_correlation_matrices(kernel, X, precisions) for kernel in ("se", "matern12")
    )
    prior = structure.components[0].roughness
    quantiles = stats.betaprime(prior.shape, prior.tail - prior.shape).ppf(
        (np.arange(12) + 0.5) / 12
    )
    grid, noise = expit(np.log(quantiles) + prior.centre), 0.25**2 * np.eye(len(X))
    weights = softmax(
        [
            logsumexp(
                log_weights
                + oracles.compute_normal_log_density(Y, (1 - r) * smooth + r * rough + noise)
            )
            for r in grid
        ]
    )
    mean = weights @ grid
    sd = np.sqrt(weights @ (grid - mean) ** 2)
    oracles.assert_mean(model, "roughness", structure.compute_roughness(points), mean, sd)


def test_one_shared_scale_mixes_over_collinear_inputs(seed):
    rng = np.random.default_rng(0)
    rows = rng.random((80, 1)) + 0.01 * rng.normal(size=(80, 5))
    y = np.sin(8 * rows[:, 0]) + 0.1 * rng.normal(size=80)
    assert GPRegressor("subset", random_state=seed).fit(rows, y).diagnostics_.converged


def test_jitter_stays_below_noise_for_nearly_polynomial_function(seed):
    roll = datasets.swiss_roll_and_curve(800, random_state=4)
    model = GPRegressor("adaptive", random_state=seed).fit(roll.X, roll.y)
    assert model.diagnostics_.converged
    assert model.diagnostics_.evaluations < 3000
    draws = model._fitted.result.draws.points
    structure = model._fitted.structure
    assert (structure.compute_jitter(draws) < 0.5 * structure.compute_noise_variance(draws)).all()


@pytest.mark.parametrize("name", NAMES)
def test_default_sampler_matches_enumeration(name, seed):
    fixed = {"kernel": "matern52", "noise_sd": 0.25, "amplitude": 1, "mean": 0, "warp": False}
    # Dirichlet weights mix slowly.
    draw_count = 3000 if name in ("anisotropic", "unified") else 500
    model = GPRegressor(name, draws=draw_count, random_state=seed, **fixed).fit(X, Y)
    oracles.assert_matches_rule(model, *build_posterior_rule(name))
