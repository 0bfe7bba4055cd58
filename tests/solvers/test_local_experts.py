import numpy as np
import pytest

from gpwidget.runtime.workers import Workers
from gpwidget.solvers import local_experts, plans
from gpwidget.solvers.dense import Dense
from gpwidget.solvers.fitc import FITC
from gpwidget.solvers.local_experts import LocalExperts, Partition, Plan
from tests.solvers.cases import build_plain_covariance, compute_dense_moments

ROWS = 1200
LOCAL = [("matern32", 0.01, Plan(3, 450)), ("se", 0.05, Plan(1, 1100, low_rank=True))]


def generate_problem(kernel, noise, rows=ROWS, columns=2, extent=4):
    generator = np.random.default_rng(0)
    X, new = np.split(extent * generator.random((rows + 200, columns)), [rows])
    y = np.sin(X[:, 0]) * np.cos(X[:, -1]) + noise**0.5 * generator.standard_normal(rows)
    return X, y, np.asfortranarray(new), build_plain_covariance(X, kernel, noise)


def compute_moments(conditional, new):
    result = np.full((2, len(new)), np.nan)
    for rows, piece in conditional.split_queries([new]):
        result[:, rows] = piece.predict_moments([np.asfortranarray(new[rows])])
    return result


def test_tiled_factor_matches_dense_for_any_thread_count():
    X, y, new, covariance = generate_problem("matern52", 0.01, rows=2150)
    results = []
    for threads in (1, 3):
        with Workers(threads).open_pool():
            results.append(compute_moments(Dense(covariance, y), new))
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(
        results[0], compute_dense_moments(X, y, new, "matern52", 0.01), atol=1e-7
    )


@pytest.mark.parametrize(("method", "tolerance"), [(Dense, 1e-7), (FITC, 2e-3)])
def test_leave_one_out_is_fit_without_row(method, tolerance):
    X, y, _, covariance = generate_problem("se", 0.05, rows=600)
    solved = method(covariance, y)
    every, last = np.array(solved.compute_loo_moments()), np.array(solved.compute_loo_moments(300))
    np.testing.assert_allclose(last, every[:, -300:], atol=1e-10)
    for row in (0, 300, 599):
        others = np.arange(600) != row
        expected = compute_dense_moments(X[others], y[others], X[[row]], "se", 0.05)
        np.testing.assert_allclose(every[:, row], np.ravel(expected), atol=tolerance)


@pytest.mark.parametrize(("kernel", "noise", "plan"), LOCAL)
def test_cells_predict_nearly_as_all_rows_do(kernel, noise, plan):
    X, y, new, covariance = generate_problem(kernel, noise)
    local = LocalExperts(Partition(covariance, y), plan)
    exact = (
        compute_dense_moments(X, y, new, kernel, noise),
        Dense(covariance, y).compute_loo_moments(),
    )
    for (mean, variance), (exact_mean, exact_variance) in zip(
        (compute_moments(local, new), local.compute_loo_moments()), exact, strict=True
    ):
        assert np.mean((mean - exact_mean) ** 2 / exact_variance) < 0.03
        assert 1 - 1e-3 < np.mean(variance / exact_variance) < 1.06


@pytest.mark.parametrize(("kernel", "noise", "plan"), LOCAL)
def test_prediction_is_independent_of_other_queries_and_cache(kernel, noise, plan, monkeypatch):
    _, y, new, covariance = generate_problem(kernel, noise)
    new[0] = 1e6
    together = compute_moments(LocalExperts(Partition(covariance, y), plan), new)
    monkeypatch.setattr(local_experts, "MAX_CACHE_BYTES", 0)
    forgetful = LocalExperts(Partition(covariance, y), plan)
    alone = np.hstack(
        [compute_moments(forgetful, np.asfortranarray(new[[row]])) for row in range(12)]
    )
    np.testing.assert_allclose(alone, together[:, :12], atol=1e-9)
    assert len(forgetful._cache) <= 2


def test_joint_rows_are_those_near_queries(monkeypatch):
    monkeypatch.setattr(local_experts, "_JOINT_ROWS", 400)
    X, y, _, covariance = generate_problem("matern32", 0.01)
    line = np.asfortranarray(np.c_[np.linspace(0, 4, 40), np.full(40, 2.0)])
    whole = LocalExperts(Partition(covariance, y), Plan(3, 450)).get_joint_conditional([line])
    mean, variance = compute_dense_moments(X, y, line, "matern32", 0.01)
    assert len(whole.y) == 400
    assert np.max((whole.predict_joint([line])[0] - mean) ** 2 / variance) < 0.03


@pytest.mark.parametrize("plan", [Plan(0, ROWS), Plan(3, 450)])
def test_intervals_widen_only_if_left_out_rows_miss_them(plan):
    X, y, _, _ = generate_problem("se", 0.05)
    right, too_sure, too_wide = (
        LocalExperts(Partition(build_plain_covariance(X, "se", noise), y), plan).variance_inflation
        for noise in (0.05, 0.025, 0.2)
    )
    error = np.sqrt(2 / ROWS)
    assert 1 <= right < 1 + 3 * error
    assert too_sure / 2 == pytest.approx(1, abs=4 * error)
    assert too_wide == 1


def test_intervals_widen_to_cover_heavy_tails():
    X, y, _, _ = generate_problem("se", 1e-6)
    rng = np.random.default_rng(1)
    # One row in seven is noisy, so the mean square is right and yet a tenth fall outside.
    errors = rng.normal(size=ROWS) * np.where(rng.random(ROWS) < 1 / 7, 2.5, 0.35)
    experts = LocalExperts(
        Partition(build_plain_covariance(X, "se", errors.var()), y + errors), Plan(0, ROWS)
    )
    mean, variance = experts.compute_loo_moments()
    z = (y + errors - mean) / np.sqrt((variance + errors.var()) * experts.variance_inflation)
    assert experts.variance_inflation > 1.1
    assert np.mean(np.abs(z) < 1.96) == pytest.approx(0.95, abs=2 * np.sqrt(0.05 / ROWS))


def test_prediction_plan_depends_on_smoothness():
    def choose_plan(kernel, noise, **shape):
        _, y, _, covariance = generate_problem(kernel, noise, **shape)
        return plans.choose_plan(Partition(covariance, y))

    assert choose_plan("se", 0.1, rows=20_000) == Plan(0, 20_000, low_rank=True)
    assert choose_plan("se", 1e-3, rows=6000, columns=8) == Plan(0, 6000)
    rough = choose_plan("matern12", 1e-4, rows=6000)
    assert rough.depth > 0
    assert not rough.low_rank


@pytest.mark.parametrize("rows", [plans.MAX_DENSE_ROWS + 1, 40_000, 10**6, 10**8])
def test_cells_overlap_and_their_factors_fit_in_memory(rows):
    plan = plans._find_largest_dense_plan(rows)
    assert 3 * rows / 2**plan.depth <= plan.rows < rows
    assert plans.estimate_conditioning_memory(rows) < 1.5e9
