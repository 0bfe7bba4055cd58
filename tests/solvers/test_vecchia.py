from graphlib import TopologicalSorter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from gpwidget._ext import kernels
from gpwidget.model.kernels import STATIONARY
from gpwidget.runtime.workers import Stopped, Workers
from gpwidget.solvers.exact import Exact
from gpwidget.solvers.neighbours import find_blocks
from gpwidget.solvers.vecchia import Vecchia
from tests.solvers.cases import Additive, build_observations, build_plain_covariance, with_noise


def iterate_blocks(blocks):
    for start, stop, size in zip(
        blocks.edges, blocks.edges[1:], blocks.target_counts, strict=False
    ):
        yield blocks.rows[start : stop - size], blocks.rows[stop - size : stop]


@settings(max_examples=25)
@given(st.integers(1, 150), st.integers(1, 40), st.sampled_from(list(STATIONARY)))
def test_likelihood_is_exact_when_all_rows_are_neighbours(rows, block, kernel):
    case = Additive.from_seed(rows, kernel)
    covariance = case.build_covariance()
    exact = Exact(case.observations, covariance).compute_derivatives(covariance, case.directions)
    solver = Vecchia(case.observations, covariance, (block, rows))
    result = solver.compute_derivatives(covariance, case.directions)
    assert solver.compute_log_likelihood(covariance) == result.value == pytest.approx(exact.value)
    np.testing.assert_allclose(result.gradient, exact.gradient, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(result.fit, exact.fit, rtol=1e-6, atol=1e-6)


def test_one_block_has_exact_information_and_residuals():
    case = Additive.from_seed(90, "matern32")
    covariance = case.build_covariance()
    exact, result = (
        solver(case.observations, covariance).compute_derivatives(covariance, case.directions)
        for solver in (Exact, Vecchia)
    )
    for name in ("information", "residuals", "residual_variances"):
        np.testing.assert_allclose(getattr(result, name), getattr(exact, name), 1e-6, 1e-8)


def test_likelihood_is_product_of_conditional_densities():
    case = Additive.from_seed(200, "matern52")
    covariance = build_plain_covariance(2 * case.X, "matern52", 0.1)
    solver = Vecchia(case.observations, covariance, (8, 12))
    matrix = 1 + Matern(nu=2.5)(2 * case.X) + 0.1 * np.eye(200)

    def compute_log_density(rows):
        return multivariate_normal(cov=matrix[np.ix_(rows, rows)]).logpdf(case.y[rows])

    expected = sum(
        compute_log_density(np.r_[earlier, block])
        - (compute_log_density(earlier) if len(earlier) else 0)
        for earlier, block in iterate_blocks(solver.blocks)
    )
    assert solver.compute_log_likelihood(covariance) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kernel", STATIONARY)
@pytest.mark.parametrize("instructions", kernels.instruction_sets())
def test_gradient_matches_differences(kernel, instructions):
    case = Additive.from_seed(300, kernel)
    solver = Vecchia(case.observations, case.build_covariance(), (13, 24))
    kernels.use_instruction_set(instructions)
    try:
        result = solver.compute_derivatives(case.build_covariance(), case.directions)
    finally:
        kernels.use_instruction_set(kernels.instruction_sets()[-1])
    np.testing.assert_allclose(result.gradient, case.compute_numerical_gradient(solver), 1e-4, 1e-4)


def test_information_is_on_average_curvature():
    case, generator = Additive.from_seed(120, "matern32"), np.random.default_rng(1)
    covariance = case.build_covariance()
    root = np.linalg.cholesky(
        covariance.compute_cross_covariance(covariance.features, covariance.features)
        + np.diag(covariance.noise)
    )
    differences = []
    for _ in range(150):
        data = Additive(case.X, root @ generator.standard_normal(120), case.kernel)
        solver = Vecchia(data.observations, covariance, (10, 20))
        here, there = (
            solver.compute_derivatives(
                case.build_covariance(case.start + h * np.eye(9)[1]), case.directions
            )
            for h in (0, 1e-5)
        )
        differences.append(here.information[1] - (here.gradient - there.gradient) / 1e-5)
    errors = np.std(differences, axis=0) / np.sqrt(len(differences))
    assert (np.abs(np.mean(differences, axis=0)) < 4 * errors).all()


@settings(max_examples=25)
@given(st.integers(1, 900), st.integers(1, 4), st.integers(2, 30), st.booleans())
def test_blocks_partition_rows_and_condition_on_earlier_rows(rows, columns, size, tied):
    points = np.random.default_rng(rows).random((rows, columns))
    blocks = list(iterate_blocks(find_blocks(points.round() if tied else points, size, 20)))
    assert sorted(row for _, block in blocks for row in block) == list(range(rows))
    assert all(len(set(earlier)) == len(earlier) <= 20 for earlier, _ in blocks)
    owner = {row: index for index, (_, block) in enumerate(blocks) for row in block}
    needs = {index: {owner[row] for row in earlier} for index, (earlier, _) in enumerate(blocks)}
    assert len(list(TopologicalSorter(needs).static_order())) == len(blocks)


def generate_rough_problem(rows=800):
    generator = np.random.default_rng(0)
    X = generator.random((rows, 2)) * 3
    matrix = 1 + Matern(nu=1.5)(X) + 1e-4 * np.eye(rows)
    y = np.linalg.cholesky(matrix) @ generator.standard_normal(rows)
    covariance = build_plain_covariance(X, "matern32", 1e-4)
    return (
        X,
        y,
        covariance,
        Exact(build_observations(X, y), covariance).compute_log_likelihood(covariance),
    )


def test_error_decreases_with_more_neighbours():
    X, y, covariance, exact = generate_rough_problem()
    few, more, default = (
        exact
        - Vecchia(build_observations(X, y), covariance, sizes).compute_log_likelihood(covariance)
        for sizes in ((8, 4), (8, 16), ())
    )
    assert few > 3 * more > 0
    assert abs(default) < 3


def test_neighbours_follow_reference_scaling_in_any_dimension():
    X, y, covariance, exact = generate_rough_problem()
    generator = np.random.default_rng(1)
    idle = 3 * generator.random((len(y), 10))
    axes = np.linalg.qr(generator.standard_normal((500, 12)))[0]

    def compute_loss(weight):
        reference = build_plain_covariance(np.c_[X, weight * idle] @ axes.T, "matern32", 1e-4)
        return exact - Vecchia(
            build_observations(X, y), reference, (16, 48)
        ).compute_log_likelihood(covariance)

    assert abs(compute_loss(0.001)) < 10 < 100 < compute_loss(1)


def test_solvers_with_same_reference_share_blocks():
    X, y, covariance, _ = generate_rough_problem(300)
    observations = build_observations(X, y)
    smooth = build_plain_covariance(X, "se", 0.1, variance=3.0)
    assert Vecchia(observations, covariance).blocks is Vecchia(observations, smooth).blocks


def test_no_input_at_all_is_constant_plus_noise():
    y = np.random.default_rng(0).standard_normal(400)
    covariance = build_plain_covariance(np.empty((400, 0)), "se", 1.0)
    solver = Vecchia(build_observations(y[:, None], y), covariance, (32, 400))
    expected = multivariate_normal(cov=2 + np.eye(400)).logpdf(y)
    assert solver.compute_log_likelihood(covariance) == pytest.approx(expected)
    mean, _ = solver.condition_on_data(covariance).compute_loo_moments()
    np.testing.assert_allclose(mean, (y.sum() - y) / 399.5)


def test_covariance_without_factor_has_no_likelihood():
    case = Additive.from_seed(300, "se")
    solver, bad = (
        Vecchia(case.observations, case.build_covariance()),
        with_noise(case.build_covariance(), -1),
    )
    assert solver.compute_log_likelihood(bad) == -np.inf
    assert solver.compute_derivatives(bad, case.directions) is None


def test_threaded_sweep_is_deterministic_and_cancellable():
    case = Additive.from_seed(12_000, "matern52")
    covariance = case.build_covariance()
    results = []
    for threads in (1, 3):
        with Workers(threads).open_pool() as workers:
            solver = Vecchia(case.observations, covariance)
            results.append(solver.compute_derivatives(covariance, case.directions))
            workers.stopping.set()
            with pytest.raises(Stopped):
                solver.compute_log_likelihood(covariance)
    for name, value in vars(results[0]).items():
        np.testing.assert_array_equal(value, getattr(results[1], name))
