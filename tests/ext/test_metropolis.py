"""The Metropolis-Hastings moves, against priors and likelihoods whose posterior is known."""

from dataclasses import replace
from itertools import product
from math import comb

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

from gpwidget import priors
from gpwidget._ext.likelihood import CallbackLikelihood
from gpwidget.inference.additive import BlockRegression
from gpwidget.inference.approximation import Approximation
from gpwidget.inference.derivatives import Evaluation
from gpwidget.inference.mcmc.proposals import Proposals
from gpwidget.model.additive_effects import AdditiveEffects
from tests.inference.cases import build_problem
from tests.statistical import oracles

X = oracles.generate_unit_cube(12, 3, seed=3)
DATA = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": X.sum(axis=1)}


def build_model(prior, kernel="matern52", **settings):
    problem = build_problem(
        "y ~ a + b + c", DATA, prior=prior, kernel=kernel, warp=False, **settings
    )
    return problem.build_structures()[0], problem.observations


def build_flat_proposals(structure):
    """Their approximate log likelihood is 0 everywhere."""
    size, is_free = structure.layout.size, ~structure.layout.is_fixed
    zeros = np.zeros(size)
    approximation = Approximation(
        floors=zeros + 1,
        centres=zeros,
        slopes=np.zeros(size + 1),
        curvature=np.zeros((size + 1, size + 1)),
        tail_weights=zeros,
        level_weights=zeros,
        exponents=zeros,
        is_included=np.ones(size, bool),
    )
    directions = np.random.default_rng(0).normal(0, 0.5, (2, size)) * is_free
    return Proposals(approximation, np.ones(size), directions, zeros - 1)


def draw_points(structure, rows, proposals, count=6000):
    sampler = proposals.build_sampler(structure, rows, np.random.default_rng(0))
    size = structure.layout.size
    return sampler.draw_states(np.zeros(2 * size), count, proposals.step_count)[0][100:, :size]


def assert_mean(name, series, mean, sd):
    tolerance = oracles.STANDARD_ERRORS * sd / oracles.compute_ess(series[None]) ** 0.5 + 1e-9
    assert np.mean(series) == pytest.approx(mean, abs=tolerance), name


def assert_uniform(name, quantiles):
    assert_mean(f"{name}, location", quantiles, 1 / 2, 12**-0.5)
    assert_mean(f"{name}, dispersion", np.abs(2 * quantiles - 1), 1 / 2, 12**-0.5)


def assert_matches_rule(structure, points, precisions, included, log_weights):
    weights = softmax(log_weights)
    is_included = np.isfinite(points[:, structure.layout.bandwidths[0]][:, -3:])
    drawn = oracles.summarize_inputs(structure.compute_precisions(points), is_included)
    for name, values in oracles.summarize_inputs(precisions, included).items():
        mean = weights @ values
        assert_mean(name, drawn[name], mean, np.sqrt(weights @ (values - mean) ** 2))


@pytest.mark.parametrize(
    "prior",
    [
        priors.Adaptive(),
        priors.Anisotropic(),
        priors.Subset(),
        priors.Unified(),
        priors.Unified(c=0.3),
    ],
    ids=repr,
)
def test_flat_likelihood_recovers_per_input_prior(prior):
    structure, rows = build_model(prior)
    points = draw_points(structure, rows, build_flat_proposals(structure))
    rule = oracles.build_per_input_rule(prior.name, "matern52", X, c=getattr(prior, "c", 0))
    assert_matches_rule(structure, points, *rule)


@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        (priors.KNN(), oracles.build_knn_prior()),
        (
            priors.RescaledGamma(3, 2, 0.5),
            oracles.build_scale_power_prior(stats.gamma(2, scale=2), 3),
        ),
        (
            priors.TruncatedGamma(1.5, 1, 0.8),
            oracles.build_scale_power_prior(stats.gamma(1.5), 3, 0.8),
        ),
        (
            priors.GIG(-0.5, 0.25, 4),
            oracles.build_scale_power_prior(stats.geninvgauss(-0.5, 1, scale=4), 3),
        ),
    ],
    ids=["knn", "rescaled-gamma", "truncated-gamma", "gig"],
)
def test_flat_likelihood_recovers_shared_bandwidth_prior(prior, log_density):
    structure, rows = build_model(prior)
    points, log_t = (
        draw_points(structure, rows, build_flat_proposals(structure)),
        np.linspace(-8, 14, 2000),
    )
    cdf = oracles.build_cdf(log_t, softmax(log_density("matern52", X, log_t)))
    assert_uniform("t", cdf(np.exp(-points[:, 0])))


def test_flat_likelihood_recovers_roughness_and_noise_priors():
    structure, rows = build_model("adaptive", "auto")
    points = draw_points(structure, rows, build_flat_proposals(structure), 12_000)
    roughness = structure.components[0].roughness
    distribution = stats.beta(roughness.shape, roughness.tail - roughness.shape)
    log_odds = points[:, structure.layout.roughness.start] - roughness.centre
    assert_uniform("roughness", distribution.cdf(expit(log_odds)))
    assert_uniform("noise", oracles.NOISE.cdf(structure.compute_noise_variance(points)))


@pytest.mark.parametrize("penalty", [0.0, 3.0])
@pytest.mark.parametrize("blocks", [(0, 1, 2), (1, -1, 0)])
def test_flat_likelihood_with_gibbs_sweep_recovers_heredity_prior(blocks, penalty):
    """The additive subset has a uniform size. Given it, so has the joint GP's subset among the
    inputs that have an additive effect or, with block -1, need none."""
    structure, rows = build_model(priors.Adaptive(b0=0))
    size, proposals, rng = (
        structure.layout.size,
        build_flat_proposals(structure),
        np.random.default_rng(0),
    )
    block_count = max(blocks) + 1
    hyperprior = np.array([[-1.5, 1.3, 1.0], [0.0, 1.5, 1.2]])
    edges, gram = np.arange(block_count + 2), np.zeros((block_count + 2, block_count + 2))
    size_prior = -penalty * np.log1p(np.arange(block_count + 1) / 4)
    regression = BlockRegression(gram, edges, np.zeros(block_count + 1), hyperprior, size_prior, 0)
    sampler = proposals.build_sampler(structure, rows, rng)
    additive_blocks = np.array([*blocks, *[-1] * (size - 3)], np.intp)
    sampler.attach_gibbs(
        regression.build_sampler(rng), additive_blocks, np.zeros(3 + 2 * block_count)
    )
    states, additive_states, _ = sampler.draw_states(
        np.zeros(2 * size), 20_000, proposals.step_count
    )
    drawn = np.c_[AdditiveEffects.is_included(additive_states[:, 1:]), np.isfinite(states[:, :3])]

    masses = {}
    for subsets in product([False, True], repeat=block_count + 3):
        additive, joint = np.split(np.array(subsets), [block_count])
        is_available = np.append(additive, True)[list(blocks)]
        if (joint & ~is_available).any():
            assert not (drawn == subsets).all(axis=1).any()
            continue
        available_count = is_available.sum()
        masses[subsets] = (1 + additive.sum() / 4) ** -penalty / comb(block_count, additive.sum())
        masses[subsets] /= (available_count + 1) * comb(available_count, joint.sum())
    for subsets, mass in masses.items():
        probability = mass / sum(masses.values())
        sd = np.sqrt(probability * (1 - probability))
        assert_mean(subsets, (drawn == subsets).all(axis=1), probability, sd)
    for (mean, sd, _), centres in zip(hyperprior, additive_states[:, 1:3].T, strict=True):
        assert_uniform("centre", stats.norm(mean, sd).cdf(centres))


def build_curved_proposals(structure):
    """From the derivatives at an arbitrary point, so that slopes, curvature and tails are not 0."""
    layout, rng = structure.layout, np.random.default_rng(1)
    point, root = rng.normal(0, 0.5, layout.size), rng.normal(0, 0.3, (layout.size, layout.size))
    point[2], gradient = -np.inf, rng.normal(0, 0.1, layout.size)
    ones = np.ones(10)
    evaluation = Evaluation(0.0, gradient, np.abs(gradient), root @ root.T, ones, ones, point)
    arguments = np.arange(layout.size), np.zeros(layout.size, bool)
    approximation = Approximation.from_evaluation(evaluation, layout, *arguments)
    return replace(build_flat_proposals(structure), approximation=approximation)


def test_incremental_log_posterior_matches_full_evaluation():
    structure, rows = build_model(priors.Adaptive(b0=0))
    proposals, size = build_curved_proposals(structure), structure.layout.size
    sampler = proposals.build_sampler(structure, rows, np.random.default_rng(0))
    states, _, log_posteriors = sampler.draw_states(np.zeros(2 * size), 300, proposals.step_count)
    expected = proposals.approximation.evaluate_points(states[:, :size])[0]
    assert np.ptp(expected) > 1
    expected += [structure.prior(state[:size], state[size:]) for state in states]
    np.testing.assert_allclose(log_posteriors, expected, atol=1e-7)


def test_delayed_acceptance_targets_exact_likelihood_despite_wrong_approximation():
    structure, rows = build_model("adaptive")
    proposals, size = build_curved_proposals(structure), structure.layout.size
    sampler = proposals.build_sampler(structure, rows, np.random.default_rng(0))

    def compute_exact(point):
        return -np.exp(point[0]) + 1.5 * np.isfinite(point[1])

    likelihood = CallbackLikelihood(compute_exact, size)
    points = sampler.draw_exact_states(np.zeros(2 * size), likelihood, 1500, 15, 50)[0][:, :size]
    precisions, included, log_weights = oracles.build_per_input_rule("adaptive", "matern52", X)
    log_weights += 1.5 * included[:, 1] - precisions[:, 0]
    assert_matches_rule(structure, points, precisions, included, log_weights)
