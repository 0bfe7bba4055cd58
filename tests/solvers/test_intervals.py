"""Interval sites and repeated sites, against quadrature, repeated rows and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from gpwidget.data.read import read_table
from gpwidget.families.intervals import Intervals
from gpwidget.families.zero_inflated import ZeroInflatedPoisson
from gpwidget.fitting.spec import build_model_specs
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.interval_problems import CensoredProblem
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.inference.problem import SamplerSettings
from gpwidget.model.settings import ModelSettings
from gpwidget.solvers.latent.expectation_propagation import ExpectationPropagation
from tests.solvers.cases import build_plain_covariance

X = np.linspace(0, 3, 6)[:, None]
Y = np.array([-0.5, -0.2, 0.3, 0.9, 0.4, -0.1])
BELOW, ABOVE = np.array([[np.inf, 0, 0.3, 0, 0, np.inf], [0, 0, 0.2, np.inf, 0, 0]])
NOISE = 0.2
GRID = np.linspace(-12, 12, 24_001)[:, None]


def build_intervals(repeats):
    ones = np.ones(len(Y))
    return Intervals(X, Y, repeats, ones, 0 * ones, BELOW, ABOVE, repeats=repeats)


def compute_likelihoods(f):
    normal = stats.norm(f, NOISE**0.5)
    return np.where(BELOW + ABOVE, normal.cdf(Y + ABOVE) - normal.cdf(Y - BELOW), normal.pdf(Y))


def integrate_moments(likelihoods, mean, variance):
    masses = likelihoods * stats.norm.pdf(GRID, mean, variance**0.5) * (GRID[1] - GRID[0])
    total = masses.sum(axis=0)
    first = (masses * GRID).sum(axis=0) / total
    return np.log(total), first, (masses * (GRID - first) ** 2).sum(axis=0) / total


def solve_sites(rows):
    covariance = replace(
        build_plain_covariance(rows.values, "matern32", 1), noise=NOISE / rows.weight
    )
    solver = ExpectationPropagation(rows, covariance)
    moments = solver.condition_on_data(covariance).predict_moments([np.asfortranarray(X)], None)
    return solver.compute_log_likelihood(covariance), *moments


def test_interval_tilted_moments_match_quadrature():
    mean, variance = np.linspace(-2, 2, 6), np.geomspace(0.05, 2, 6)
    tilted = build_intervals(np.ones(6)).compute_tilted(mean, variance, NOISE)
    assert_allclose(tilted[:3], integrate_moments(compute_likelihoods(GRID), mean, variance), 1e-6)
    assert_allclose(tilted.precision, 1 / tilted.variance - 1 / variance)


@pytest.mark.parametrize("distance", [-1e7, -1e3, -50, 50, 1e3, 1e7])
def test_interval_far_from_its_cavity_is_exact_or_uninformative(distance):
    tilted = build_intervals(np.ones(6)).compute_tilted(np.full(6, distance), np.ones(6), NOISE)
    is_inside = np.isinf(ABOVE if distance > 0 else BELOW)
    assert np.isfinite(tilted).all()
    assert_allclose(tilted.precision, np.where(is_inside, 0, 1 / NOISE), 0.01, 1e-9)


def test_zero_inflated_tilted_moments_match_quadrature():
    y, mean, variance = np.array([[0, 0, 3, 9], [-1, 0.3, 0.5, 2], [0.5, 0.1, 1, 0.2]])
    counts = stats.nbinom.pmf(y, 4, 4 / (4 + np.exp(GRID) / 0.7))
    log_mass, *moments = integrate_moments(0.7 * counts + 0.3 * (y == 0), mean, variance)
    tilted = ZeroInflatedPoisson(probability=0.3).compute_tilted(y, 1.0, mean, variance, 0.25)
    omitted = stats.poisson.logpmf(y, y)
    assert_allclose([tilted.log_mass + omitted, tilted.mean], [log_mass, moments[0]], 1e-5)
    # Where the exact variance exceeds the cavity's, the site keeps a small positive precision.
    assert_allclose(tilted.variance, np.minimum(moments[1], variance), 0.01)
    assert (tilted.precision > 0).all()


@pytest.mark.parametrize("repeats", [[1, 1, 1, 1, 1, 1], [0.4, 2.5, 0.7, 1.5, 0.5, 3]])
def test_weighted_intervals_match_importance_sampling(repeats):
    prior = build_plain_covariance(X, "matern32", 1)
    matrix = prior.compute_cross_covariance(prior.features, prior.features)
    f = np.random.default_rng(0).multivariate_normal(np.zeros(6), matrix, 200_000)
    logs = np.log(compute_likelihoods(f) + 1e-300) @ repeats
    weights = np.exp(logs - logsumexp(logs))
    error, mean = np.sqrt(weights @ weights), weights @ f
    sd = np.sqrt(weights @ (f - mean) ** 2)
    value, actual_mean, variance = solve_sites(build_intervals(np.array(repeats, float)))
    assert abs(value - logsumexp(logs) + np.log(len(f))) < 0.1 + 3 * error
    assert np.abs((actual_mean - mean) / sd).max() < 0.1 + 3 * error
    assert_allclose(variance**0.5, sd, 0.1 + 3 * error)


def test_whole_number_repeats_equal_repeated_rows():
    repeats = np.array([3, 1, 2, 5, 1, 4])
    repeated = build_intervals(np.ones(6)).select_rows(np.arange(6).repeat(repeats))
    weighted = build_intervals(1.0 * repeats)
    assert_allclose(np.hstack(solve_sites(weighted)), np.hstack(solve_sites(repeated)), atol=0.01)


def test_held_sites_have_the_gradient_of_expectation_propagation():
    rng = np.random.default_rng(0)
    x = rng.random((25, 1))
    z = np.sin(5 * x[:, 0]) + rng.normal(0, 0.3, 25)
    weights = rng.integers(1, 4, 25)
    table = read_table(x, np.minimum(z, 0.5), censoring=z > 0.5, sample_weight=weights)
    settings = ModelSettings(kernel="se", additive=False, noise_sd="constant")
    problem = CensoredProblem(table, settings, SamplerSettings())
    vars(problem)["weights"] = table.weights  # not rescaled, so that every weight is at least 1
    structure, point = build_model_specs(problem)[0].structure, np.array([2.0, 0.0, -1.5])
    candidate = Candidate(structure, "exact", point)
    held = LogLikelihood(candidate, problem.observations, holds_sites=True)
    gradient = Objective(held).compute_derivatives(point).gradient * np.exp(point)
    for likelihood, step in ((held, 1e-4), (LogLikelihood(candidate, problem.observations), 0.1)):
        ends = [
            [likelihood.compute_value(point + s * step * e) for s in (-1, 1)] for e in np.eye(3)
        ]
        assert_allclose(np.diff(ends)[:, 0] / (2 * step), gradient, 0.02, 0.05)
