"""The latent solver against importance sampling, an optimiser and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, log_expit, logsumexp

import gpwidget as gw
from gpwidget.data.read import read_table
from gpwidget.families import FAMILIES
from gpwidget.families.binomial import Binomial
from gpwidget.families.counts import Poisson
from gpwidget.families.family import Counts
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.model.covariance import Covariance, Part
from gpwidget.model.kernels import KERNELS
from gpwidget.solvers.latent import cavities, expectation_propagation
from gpwidget.solvers.latent.expectation_propagation import (
    ExpectationPropagation,
    Sites,
    compute_laplace_sites,
    estimate_likelihood_error,
)

X = np.linspace(0, 1, 12)[:, None]
LABELS = Counts.from_pooled(X, 1.0 * (X[:, 0] > 0.4), np.ones(12), Binomial())
EVENTS = Counts.from_pooled(
    X, np.array([0, 0, 0, 0, 1, 4, 9, 3, 0, 0, 0, 0.0]), np.ones(12), Poisson()
)
both = pytest.mark.parametrize("counts", [LABELS, EVENTS], ids=["labels", "events"])


def build_covariance(variance, scale=3.0):
    part = Part(KERNELS["matern32"], variance, np.asfortranarray(X * scale))
    return Covariance((part,), 1.0, np.zeros(len(X)))


def build_matrix(prior):
    return prior.compute_cross_covariance(prior.features, prior.features)


def compute_log_likelihood(counts, f):
    f, y = f + counts.centre, counts.y
    if counts is LABELS:
        return log_expit((2 * y - 1) * f).sum(axis=-1)
    return (y * (f - np.log(np.maximum(y, 1)) + 1) - np.exp(np.minimum(f, 50))).sum(axis=-1)


def estimate_exact_posterior(counts, prior, dense):
    """The log evidence with its standard error, and the mean and sd of f."""
    proposal = stats.multivariate_t(*dense.predict_joint(prior.features), df=8, seed=0)
    f = proposal.rvs(100_000)
    logs = stats.multivariate_normal(cov=build_matrix(prior)).logpdf(f) - proposal.logpdf(f)
    logs += compute_log_likelihood(counts, f)
    weights = np.exp(logs - logsumexp(logs))
    mean = weights @ f
    error = np.sqrt(weights @ weights)
    return logsumexp(logs) - np.log(len(f)), error, mean, np.sqrt(weights @ (f - mean) ** 2)


@both
def test_initial_sites_match_laplace_mode(counts):
    prior = build_covariance(9.0)
    inverse = np.linalg.inv(build_matrix(prior))
    mode = optimize.minimize(
        lambda f: f @ inverse @ f / 2 - compute_log_likelihood(counts, f), 0 * X[:, 0]
    )
    actual = compute_laplace_sites(counts, prior).condition_gp(prior).predict_mean(prior.features)
    np.testing.assert_allclose(actual, mode.x, atol=0.15)


@both
def test_correction_matches_exact_posterior_and_estimates_its_error(counts):
    prior = build_covariance(25.0)
    solver = ExpectationPropagation(counts, build_covariance(1.0, 1.0))
    dense = solver.condition_on_data(prior)
    evidence, error, mean, sd = estimate_exact_posterior(counts, prior, dense)
    uncorrected = (
        compute_laplace_sites(counts, prior).condition_gp(prior).predict_mean(prior.features)
    )
    assert np.abs((uncorrected - mean) / sd).max() > 0.5
    fitted, variance = dense.predict_moments(prior.features)
    assert np.abs((fitted - mean) / sd).max() < 0.02 + 4 * error
    np.testing.assert_allclose(np.sqrt(variance), sd, rtol=0.1)
    difference = evidence - solver.compute_log_likelihood(prior)
    assert abs(difference) < 0.15
    assert estimate_likelihood_error(counts, dense) == pytest.approx(
        difference, abs=0.02 + 4 * error
    )


@both
def test_sites_define_gaussian_model(counts):
    prior = build_covariance(4.0)
    solver = ExpectationPropagation(counts, prior)
    sites = solver.compute_sites(prior)
    total = build_matrix(prior) + np.diag(sites.noise)
    expected = stats.multivariate_normal(cov=total).logpdf(sites.y)
    actual = solver.gaussian.compute_log_likelihood(replace(prior, noise=sites.noise), sites.y)
    assert actual == pytest.approx(expected, abs=1e-4)
    mean = (
        solver.condition_on_data(prior)
        .get_joint_conditional(prior.features)
        .predict_mean(prior.features)
    )
    np.testing.assert_allclose(
        mean, build_matrix(prior) @ np.linalg.solve(total, sites.y), atol=1e-6
    )


@both
def test_value_depends_on_its_point_alone(counts):
    solver = ExpectationPropagation(counts, build_covariance(1.0))
    first = solver.compute_log_likelihood(build_covariance(4.0))
    solver.compute_log_likelihood(build_covariance(2000.0, 30.0))
    assert solver.compute_log_likelihood(build_covariance(4.0)) == first
    far = ExpectationPropagation(counts, build_covariance(2000.0, 0.3))
    assert far.compute_log_likelihood(build_covariance(4.0)) == pytest.approx(first, abs=0.05)


@both
@pytest.mark.parametrize("variance", [1e-8, 1, 2500])
@pytest.mark.parametrize("scale", [0.01, 3, 300])
def test_whole_range_of_prior_converges(counts, variance, scale):
    assert np.isfinite(
        ExpectationPropagation(counts, build_covariance(1.0)).compute_log_likelihood(
            build_covariance(variance, scale)
        )
    )


@pytest.mark.parametrize("kernel", ["se", "matern52"])
def test_inducing_points_give_value_of_whole_matrix(kernel, monkeypatch):
    rng = np.random.default_rng(0)
    inputs = rng.random((300, 3))
    y = 1.0 * (rng.random(300) < expit(3 * inputs @ [1, -1, 0]))
    counts = Counts.from_pooled(inputs, y, np.ones(300), Binomial())
    reference, *others = (
        Covariance((Part(KERNELS[kernel], 5.0, np.asfortranarray(inputs * a)),), 9.0, 0 * y)
        for a in ([1, 1, 0], [1, 1, 0], [0.5, 1.5, 0.7], [0, 0, 0], [20, 20, 20])
    )
    solver = ExpectationPropagation(counts, reference)
    in_full = [solver._inversions(other).func is cavities.solve_dense for other in others]
    assert in_full == [False, False, False, True]
    monkeypatch.setattr(cavities, "_MIN_LOW_RANK_ROWS", 1000)
    expected = list(map(ExpectationPropagation(counts, reference).compute_log_likelihood, others))
    assert list(map(solver.compute_log_likelihood, others)) == pytest.approx(expected, abs=0.05)


def test_huge_counts_act_as_exact_values():
    rates = 1e11 * np.exp(np.sin(4 * X[:, 0]))
    counts = Counts.from_pooled(X, np.round(rates), np.ones(12), Poisson())
    prior = build_covariance(1.0)
    value = ExpectationPropagation(counts, build_covariance(2.0)).compute_log_likelihood(prior)
    expected = stats.multivariate_normal(cov=build_matrix(prior)).logpdf(
        np.log(rates) - counts.centre
    )
    assert value == pytest.approx(expected + np.log(2 * np.pi / rates).sum() / 2, abs=0.01)


@pytest.mark.parametrize("estimator", [gw.GPClassifier, gw.GPPoissonRegressor])
def test_gradient_matches_finite_differences(estimator, monkeypatch):
    monkeypatch.setattr(expectation_propagation, "_LIKELIHOOD_TOLERANCE", 1e-11)
    rng = np.random.default_rng(0)
    inputs = rng.random((30, 2))
    y = rng.random(30) < expit(4 * np.sin(6 * inputs[:, 0]))
    model = estimator(kernel="matern52", warp=False)
    problem = model._build_problem(
        read_table(inputs, 1.0 * y, response=FAMILIES[model._family].response)
    )
    structure = problem.build_structures()[0]
    point = np.array([2.0, 0.0, 1.0, -1.0])[: structure.layout.size]
    target = LogLikelihood(Candidate(structure, "exact", point - 1), problem.observations)
    steps = np.eye(len(point)) / 100
    slopes = [
        (target.compute_value(point + h) - target.compute_value(point - h)) / 0.02 for h in steps
    ]
    np.testing.assert_allclose(
        Objective(target).compute_derivatives(point).gradient * np.exp(point), slopes, atol=2e-3
    )


@pytest.mark.parametrize("rate", [0.5, 0.05])
def test_precision_floor_changes_only_sites_of_confident_labels(rate):
    y = 1.0 * (np.arange(400) % round(1 / rate) == 0)
    rows = Counts.from_pooled(np.zeros((400, 1)), y, np.ones(400), Binomial())
    zeros, ordinary = np.zeros(400), np.linspace(-1.5, 1.5, 400)
    for f, is_confident in ((ordinary, False), (12 * (2 * y - 1), True)):
        sites = Sites.from_tilted(rows.compute_tilted(f, zeros), rows.repeats)
        is_raised = sites.with_precision_floor(rows, zeros).precision > sites.precision
        assert (is_raised == is_confident).all()
