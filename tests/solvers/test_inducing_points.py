from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from gpwidget.model.covariance import Directions, DistanceDerivatives
from gpwidget.model.kernels import STATIONARY
from gpwidget.solvers.exact import Exact
from gpwidget.solvers.inducing_points import InducingPoints
from tests.solvers.cases import Additive, build_observations, build_plain_covariance


def test_likelihood_is_density_of_low_rank_covariance():
    case = Additive.from_seed(200, "matern32")
    covariance = build_plain_covariance(2 * case.X, "matern32", 0.1)
    solver = InducingPoints(case.observations, covariance, rank=40)
    matrix, inducing = 1 + Matern(nu=1.5)(2 * case.X), solver.prepared[0]
    carried = matrix[:, inducing] @ np.linalg.solve(
        matrix[np.ix_(inducing, inducing)], matrix[inducing]
    )
    np.fill_diagonal(carried, 2.1)
    expected = multivariate_normal(cov=carried).logpdf(case.y)
    assert len(np.unique(inducing)) == 40
    assert solver.compute_log_likelihood(covariance) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kernel", STATIONARY)
def test_gradient_matches_differences_at_any_rank(kernel):
    case = Additive.from_seed(1200, kernel)
    solver = InducingPoints(case.observations, case.build_covariance(), rank=35)
    result = solver.compute_derivatives(case.build_covariance(), case.directions)
    np.testing.assert_allclose(
        result.gradient, case.compute_numerical_gradient(solver, 1e-4), 1e-3, 1e-3
    )


@pytest.mark.parametrize(("kernel", "rows", "rank"), [("matern12", 60, 100), ("se", 1100, 400)])
def test_agrees_with_exact_at_full_rank_or_if_f_is_smooth(kernel, rows, rank):
    case = Additive.from_seed(rows, kernel)
    covariance = case.build_covariance()
    exact = Exact(case.observations, covariance).compute_derivatives(covariance, case.directions)
    solver = InducingPoints(case.observations, covariance, rank)
    result = solver.compute_derivatives(covariance, case.directions)
    assert len(solver.prepared[0]) <= 150
    assert result.value == pytest.approx(exact.value, abs=0.02)
    for name in ("gradient", "fit", "information", "residuals", "residual_variances"):
        np.testing.assert_allclose(getattr(result, name), getattr(exact, name), 0.01, 0.02)


def test_gradient_detects_weak_effect_of_excluded_input():
    generator = np.random.default_rng(0)
    X = generator.random((1000, 4))
    y = X[:, 0] * X[:, 1] + 0.1 * X[:, 2] + 0.1 * generator.standard_normal(1000)
    covariance = build_plain_covariance(0.3 * X[:, :2], "se", 0.01)
    stretches = DistanceDerivatives(X - 0.5, X - 0.5, np.arange(4))
    directions = Directions((replace(stretches, absent=(2, 3)),), np.ones((1000, 1)))
    exact, result = (
        solver(build_observations(X, y), covariance).compute_derivatives(covariance, directions)
        for solver in (Exact, InducingPoints)
    )
    assert result.gradient[2] > 10 * abs(result.gradient[3])
    np.testing.assert_allclose(result.gradient, exact.gradient, rtol=0.1)
    np.testing.assert_allclose(result.information.diagonal(), exact.information.diagonal(), 0.15)


def test_coreset_has_consistent_gradient():
    case = Additive.from_seed(3000, "matern52")
    solver = InducingPoints(case.observations, case.build_covariance(), rank=35, coreset_size=500)
    result = solver.compute_derivatives(case.build_covariance(), case.directions)
    assert 400 < len(solver.prepared[1].rows) < 600
    assert result.value == solver.compute_log_likelihood(case.build_covariance())
    np.testing.assert_allclose(
        result.gradient, case.compute_numerical_gradient(solver, 1e-4), 1e-3, 2e-3
    )


def test_coreset_follows_likelihood_of_all_rows():
    generator = np.random.default_rng(0)
    X = generator.random((60_000, 4))
    f = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2 + 0.03 * X[:, 3]
    observations = build_observations(X, f + 0.5 * generator.standard_normal(len(f)))

    def build_covariance(scale=1.0, variance=4.0, noise=0.25, last=0.0):
        return build_plain_covariance(X * [scale, scale, 0.4, last], "se", noise, variance)

    changes = [{}, {"scale": 1.1}, {"scale": 0.9}, {"variance": 8}, {"noise": 0.26}, {"last": 0.01}]
    whole, approximate = (
        np.array([solver.compute_log_likelihood(build_covariance(**change)) for change in changes])
        for solver in (
            InducingPoints(observations, build_covariance(), coreset_size=size)
            for size in (10**6, 10**4)
        )
    )
    assert whole[-1] > whole[0] + 3, "the weak input needs all rows to show"
    np.testing.assert_allclose(approximate - approximate[0], whole - whole[0], rtol=0.03, atol=0.15)
    assert approximate[0] == pytest.approx(whole[0], abs=1)


@pytest.mark.parametrize("kernel", ["matern32", "matern12"])
def test_coreset_invents_no_likelihood_where_basis_misses_much(kernel):
    generator = np.random.default_rng(0)
    X = generator.random((20_000, 4))
    y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] + 0.2 * generator.standard_normal(len(X))
    observations, features = build_observations(X, y), X * [5e-3, 5e-3, 2e-5, 2e-5]
    variance = {"matern32": 1e8, "matern12": 1e3}[kernel]
    reference = build_plain_covariance(features, kernel, 0.04, variance)
    solver = InducingPoints(observations, reference, rank=100, coreset_size=2000)
    best_possible = -0.5 * len(y) * (1 + np.log(2 * np.pi * 0.04)) + 4 * np.sqrt(len(y) / 2)
    for noise in (0.04, 0.02, 1e-6):
        value = solver.compute_log_likelihood(
            build_plain_covariance(features, kernel, noise, variance)
        )
        assert -np.inf < value < best_possible
