"""Solves with C = K + diag(noise) for expectation propagation, where only the noise changes."""

from dataclasses import replace
from functools import partial

import numpy as np

from gpwidget._ext import linalg
from gpwidget._ext.tilted import column_squares
from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance
from gpwidget.solvers.dense import Dense, compute_pivoted_cholesky
from gpwidget.solvers.exact import workspace
from gpwidget.solvers.fitc import compute_sufficient_statistics, solve_weight_space
from gpwidget.solvers.interface import Inversion

# The limit on the sum over rows of the variance that inducing points omit, divided by the row's
# noise variance. The log likelihood's error is at most a tenth of that sum.
_MAX_OMITTED_VARIANCE = 0.3
# Below _MIN_LOW_RANK_ROWS rows, or above a rank of _MAX_RANK_FRACTION times the row count, a dense
# solve is as fast.
_MIN_LOW_RANK_ROWS = 200
_MAX_RANK_FRACTION = 0.4


class Inversions:
    """Builds a low-rank `Inversion` if inducing points approximate K, and otherwise a dense one."""

    def __init__(self, reference: Covariance, precision: Floats) -> None:
        self._precision = precision
        self._nested_sets: list[Ints] = []
        n = len(precision)
        if n >= _MIN_LOW_RANK_ROWS:
            weighted = reference.compute_cross_covariance(reference.features, reference.features)
            weighted *= np.sqrt(np.outer(precision, precision))
            root, order = compute_pivoted_cholesky(weighted, _MAX_OMITTED_VARIANCE / n)
            explained = np.vecdot(root.T[: len(order)], root.T[: len(order)])
            required_rank = np.sum(weighted.trace() - np.cumsum(explained) > _MAX_OMITTED_VARIANCE)
            # Add inducing rows for the inputs that `reference` excludes.
            extra_rows = np.random.default_rng(0).permutation(np.delete(np.arange(n), order))
            order, max_rank = np.append(order, extra_rows), int(_MAX_RANK_FRACTION * n)
            ranks = (
                {min(2 * required_rank + 16, max_rank), max_rank}
                if required_rank < max_rank
                else set()
            )
            self._nested_sets = [order[:rank] for rank in sorted(ranks)]

    def __call__(self, covariance: Covariance) -> Inversion:
        for inducing in self._nested_sets:
            variance = covariance.compute_diagonal(covariance.features)
            inducing_prior = replace(
                covariance.select_rows(inducing), noise=1e-9 * variance[inducing]
            )
            cross = covariance.compute_cross_covariance(
                inducing_prior.features, covariance.features
            )
            basis = Dense(inducing_prior, variance[inducing]).whiten_columns(cross)
            omitted = self._precision @ variance - np.cumsum(basis**2 @ self._precision)
            if omitted[-1] < _MAX_OMITTED_VARIANCE:
                basis = np.asfortranarray(basis[: np.sum(omitted >= _MAX_OMITTED_VARIANCE) + 1])
                omitted_diagonal = np.maximum(variance - np.vecdot(basis.T, basis.T), 0)
                return partial(_solve_low_rank, basis, omitted_diagonal)
        return partial(solve_dense, covariance)


def solve_dense(covariance: Covariance, noise: Floats, y: Floats) -> tuple[float, Floats, Floats]:
    dense = Dense(replace(covariance, noise=noise), y, workspace.get_matrix(0, len(y)))
    value, weights, diagonal = dense.log_likelihood, dense.weights, np.empty(len(y))
    linalg.invert_factor(dense.factor)
    column_squares(dense.factor, diagonal)
    return value, weights, diagonal


def _solve_low_rank(
    basis: Floats, omitted_diagonal: Floats, noise: Floats, y: Floats
) -> tuple[float, Floats, Floats]:
    """Approximate K by `basis`' `basis` + diag(`omitted_diagonal`)."""
    weighted, noise = basis.copy(order="F"), noise + omitted_diagonal
    factor, scores, value = solve_weight_space(*compute_sufficient_statistics(weighted, noise, y))
    linalg.solve(factor, weighted)
    weights = y / noise - scores @ weighted / np.sqrt(noise)
    return value, weights, (1 - np.vecdot(weighted.T, weighted.T)) / noise
