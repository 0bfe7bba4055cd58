"""Low-rank conditioning through inducing points, for smooth f and many noisy rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from math import pi
from typing import Any

import numpy as np

from gpwidget._ext import linalg
from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import JITTER, Covariance
from gpwidget.runtime.tasks import parallel_map, split_range
from gpwidget.solvers.dense import Conditioned, Dense, compute_pivoted_cholesky

MAX_INDUCING_POINTS = 768
_MAX_CANDIDATES = 2 * MAX_INDUCING_POINTS
_BATCH_SIZE = 1024
# The number of per-batch results held in memory before they are summed.
_BATCHES_PER_REDUCTION = 16


class FITC(Conditioned):
    """The fully independent training conditional: variance of f that the inducing points Z omit is
    treated as independent noise.

    In the basis L^-1 k(Z, x), the `coefficients` of f have the prior N(0, I), and `factor` is the
    Cholesky factor of their posterior precision. Raises `LinAlgError` if a factorisation fails.
    """

    def __init__(self, data: Covariance, observed: Floats, inducing: Ints | None = None) -> None:
        self.data, self.observed = data, observed
        self.support = inducing = choose_inducing_points(data) if inducing is None else inducing
        self.covariance = replace(data.select_rows(inducing), noise=np.zeros(len(inducing)))
        self.y = observed[inducing]
        self.prior = Dense(self.covariance, self.y)

        self.factor, scores, self.log_likelihood = solve_weight_space(
            *self.sum_batches(self._compute_statistics)
        )
        column = scores[:, None]
        linalg.solve(self.factor, column, transposed=True)
        self.coefficients = scores.copy()
        linalg.solve(self.prior.factor, column, transposed=True)
        self._weights = scores

    @property
    def weights(self) -> Floats:
        return self._weights

    @property
    def byte_count(self) -> int:
        features = sum(features.nbytes for features in self.data.features)
        return 4 * self.prior.byte_count + features + 2 * self.observed.nbytes

    @cached_property
    def coefficient_covariance(self) -> Floats:
        """The posterior covariance of the coefficients."""
        lower = self.factor.copy(order="F")
        linalg.invert(lower)
        return np.tril(lower) + np.tril(lower, -1).T

    def whiten_columns(self, columns: Floats) -> Floats:
        columns[:] = (self.prior.whiten_columns(columns).T @ self._explained_root).T
        return columns

    def compute_loo_moments(self, last: int | None = None) -> tuple[Floats, Floats]:
        count = last or len(self.observed)
        first = len(self.observed) - count

        def compute_moments(batch: slice) -> Floats:
            rows = slice(first + batch.start, first + batch.stop)
            basis, omitted_variance = self.compute_basis(self.data.select_rows(rows))
            residuals = self.observed[rows] - self.coefficients @ basis
            linalg.solve(self.factor, basis)
            variance = np.vecdot(basis.T, basis.T)
            retained_fraction = np.maximum(
                1 - variance / (self.data.noise[rows] + omitted_variance), 1e-12
            )
            return np.array(
                [
                    self.observed[rows] - residuals / retained_fraction,
                    variance / retained_fraction + omitted_variance,
                ]
            )

        mean, variance = np.hstack(parallel_map(compute_moments, split_range(count, _BATCH_SIZE)))
        return mean, variance

    def compute_basis(self, rows: Covariance) -> tuple[Floats, Floats]:
        """Return the basis, shaped (function, row), and the variance of f that it omits."""
        return _compute_basis(self.prior, rows)

    def sum_batches(self, compute_terms: Callable[[slice], Sequence[Any]]) -> list[Any]:
        return sum_batches(compute_terms, split_range(len(self.observed), _BATCH_SIZE))

    @cached_property
    def _explained_root(self) -> Floats:
        return compute_pivoted_cholesky(np.eye(len(self.y)) - self.coefficient_covariance)[0]

    def _compute_statistics(self, rows: slice) -> tuple[Floats, ...]:
        basis, omitted_variance = self.compute_basis(self.data.select_rows(rows))
        return compute_sufficient_statistics(
            basis, self.data.noise[rows] + omitted_variance, self.observed[rows]
        )


def compute_fitc_gram(data: Covariance, inducing: Ints, columns: Floats) -> tuple[Floats, float]:
    """Compute `GaussianSolver.compute_gram` under FITC, by Woodbury's identity."""
    rank = len(inducing)
    prior = Dense(replace(data.select_rows(inducing), noise=np.zeros(rank)), np.zeros(rank))

    def compute_terms(rows: slice) -> tuple[Floats, float]:
        basis, omitted_variance = _compute_basis(prior, data.select_rows(rows))
        sd = np.sqrt(data.noise[rows] + omitted_variance)
        whitened = np.hstack([basis.T, columns[rows]])
        whitened /= sd[:, None]
        return whitened.T @ whitened, np.log(sd).sum()

    products, half_log_determinant = sum_batches(
        compute_terms, split_range(len(columns), _BATCH_SIZE)
    )
    factor = solve_weight_space(products[:rank, :rank], np.zeros(rank), 0)[0]
    projections = np.asfortranarray(products[:rank, rank:])
    linalg.solve(factor, projections)
    half_log_determinant += np.log(factor.diagonal()).sum()
    return products[rank:, rank:] - projections.T @ projections, float(half_log_determinant)


def sum_batches(compute_terms: Callable[[Any], Sequence[Any]], batches: list[Any]) -> list[Any]:
    """Sum each output of `compute_terms` over `batches`, in a deterministic order."""
    totals: list[Sequence[Any]] = []
    for chunk in split_range(len(batches), _BATCHES_PER_REDUCTION):
        totals = [
            list(map(sum, zip(*totals, *parallel_map(compute_terms, batches[chunk]), strict=True)))
        ]
    return list(totals[0])


def _compute_basis(prior: Dense, rows: Covariance) -> tuple[Floats, Floats]:
    basis = prior.whiten_columns(
        rows.compute_cross_covariance(prior.covariance.features, rows.features)
    )
    variance = rows.compute_diagonal(rows.features)
    omitted_variance = np.maximum(variance - np.vecdot(basis.T, basis.T), 0)
    return basis, omitted_variance + JITTER * variance


def compute_sufficient_statistics(basis: Floats, noise: Floats, y: Floats) -> tuple[Any, ...]:
    """Return the Gram matrix, scores and deviance. Divides `basis` by the noise sd in place."""
    basis *= noise**-0.5
    whitened = y * noise**-0.5
    return basis @ basis.T, basis @ whitened, whitened @ whitened + np.log(2 * pi * noise).sum()


def solve_weight_space(
    gram: Floats, scores: Floats, deviance: float
) -> tuple[Floats, Floats, float]:
    """For N(0, I) coefficients, return the Cholesky factor L of their posterior precision, L' times
    their mean, and the log marginal likelihood."""
    factor = (gram + np.eye(len(gram))).T
    if not linalg.cholesky(factor):
        raise np.linalg.LinAlgError("The low-rank posterior precision is not positive definite.")
    linalg.solve(factor, scores[:, None])
    return factor, scores, float((scores @ scores - deviance) / 2 - np.log(factor.diagonal()).sum())


def choose_inducing_points(data: Covariance, max_count: int = MAX_INDUCING_POINTS) -> Ints:
    """Select rows by pivoted Cholesky, until the residual variance is below the pooled noise."""
    count = len(data.noise)
    candidates = np.random.default_rng(0).choice(
        count, min(count, _MAX_CANDIDATES, 3 * max_count), replace=False
    )
    features = data.select_rows(candidates).features
    prior = data.compute_cross_covariance(features, features)
    tolerance = max(10 * JITTER * prior.diagonal().max(), 1 / (1 / data.noise).sum())
    inducing = compute_pivoted_cholesky(prior, tolerance)[1][:max_count]
    return candidates[inducing] if len(inducing) else candidates[:1]
