"""A Gaussian process conditioned on a set of rows through one Cholesky factor."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from math import log, pi
from typing import cast

import numpy as np
from scipy.linalg.lapack import dpstrf

from gpwidget._ext import linalg
from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance
from gpwidget.runtime.tasks import parallel_map, split_range

_BATCH_ENTRIES = 1 << 21
# Larger matrices are factorised in tiles, which run in parallel and can be cancelled.
MAX_UNTILED_ROWS = 4096
_TILE_SIZE = 512
_PANEL_WIDTH = 256


class Conditioned(ABC):
    """The posterior of f, represented on the rows of `covariance`, whose responses are `y`.

    With k the covariance between those rows and a query, the mean is `weights` @ k, and the
    variance is the prior's minus the squared norm of `whiten_columns(k)`.
    """

    covariance: Covariance
    y: Floats
    support: Ints | slice = slice(None)  # the training data indices of the rows of `covariance`
    is_local, variance_inflation, label = False, 1.0, ""

    @property
    @abstractmethod
    def weights(self) -> Floats: ...

    @abstractmethod
    def whiten_columns(self, columns: Floats) -> Floats:
        """Whiten column-major `columns` in place, and return them."""

    def solve_columns(self, columns: Floats) -> Floats:
        """For each column k, return w such that w @ k is the reduction in variance."""
        root = self.whiten_columns(np.eye(len(columns), order="F"))
        return root.T @ (root @ columns)

    @abstractmethod
    def compute_loo_moments(self, last: int | None = None) -> tuple[Floats, Floats]:
        """Return the leave-one-out mean and variance of f at all rows, or at the `last` rows."""

    @property
    def byte_count(self) -> int:
        return 8 * len(self.y) ** 2

    def predict_mean(self, queries: list[Floats], component: int | None = None) -> Floats:
        """Return the mean of f. Consecutive queries with equal stationary features, such as the
        imputations of an input with only an additive effect, share one kernel column."""
        prior = self.covariance.select_component(component)
        is_new = np.ones(len(queries[0]), bool)
        is_new[1:] = (queries[0][1:] != queries[0][:-1]).any(axis=1)
        if is_new.all():
            return prior.compute_product(self.weights, prior.features, queries)
        distinct = [np.asfortranarray(queries[0][is_new])]
        first = replace(prior, parts=prior.parts[:1]).compute_product(
            self.weights, prior.features[:1], distinct
        )
        others = replace(
            prior, parts=(replace(prior.parts[0], variance=0), *prior.parts[1:]), offset=0
        )
        other_means = others.compute_product(self.weights, prior.features, queries)
        return first[is_new.cumsum() - 1] + other_means

    def predict_moments(
        self, queries: list[Floats], component: int | None = None
    ) -> tuple[Floats, Floats]:
        prior = self.covariance.select_component(component)
        query_basis = prior.compute_basis(queries)
        # Without a joint GP, solve once per basis function instead of per query.
        if query_basis is not None and query_basis.shape[1] < min(len(query_basis), len(self.y)):
            basis = cast(Floats, prior.compute_basis(prior.features))
            mean, whitened = query_basis @ (self.weights @ basis), self.whiten_columns(basis)
            explained_variance = np.vecdot(query_basis @ (whitened.T @ whitened), query_basis)
        else:
            cross = prior.compute_cross_covariance(prior.features, queries)
            mean, whitened = self.weights @ cross, self.whiten_columns(cross)
            explained_variance = np.vecdot(whitened.T, whitened.T)
        return mean, np.maximum(prior.compute_diagonal(queries) - explained_variance, 0)

    def predict_joint(
        self, queries: list[Floats], component: int | None = None
    ) -> tuple[Floats, Floats]:
        """Return the mean and covariance. Extra query features are 0 in all training rows."""
        prior = self.covariance.select_component(component)
        cross = prior.compute_cross_covariance(self.pad_features(queries), queries)
        mean = self.weights @ cross
        parallel_map(
            lambda batch: self.whiten_columns(cross[:, batch]),
            split_query_batches(cross.shape[1], len(cross)),
        )
        return mean, prior.compute_cross_covariance(queries, queries) - cross.T @ cross

    def compute_sum_variances(
        self, queries: list[Floats], weights: Floats, component: int | None = None
    ) -> Floats:
        """Return diag(W C W') for W = `weights` and the posterior covariance C of `queries`."""
        prior, training = self.covariance.select_component(component), self.pad_features(queries)
        cross = np.zeros((len(self.y), len(weights)), order="F")
        variance = np.zeros(len(weights))
        for batch in split_range(weights.shape[1], _PANEL_WIDTH):
            # Off-diagonal pairs count twice, and only in sums with nonzero weights for both.
            sums = np.flatnonzero(weights[:, batch].any(axis=1))
            batch_weights, pairs = weights[sums, batch], weights[sums, : batch.stop]
            pairs[:, : batch.start] *= 2
            partners = np.flatnonzero(pairs.any(axis=0))
            batch_queries = [np.asfortranarray(query[batch]) for query in queries]
            partner_queries = [np.asfortranarray(query[partners]) for query in queries]
            variance[sums] += np.vecdot(
                prior.compute_product(pairs[:, partners], partner_queries, batch_queries),
                batch_weights,
            )
            cross[:, sums] += prior.compute_product(batch_weights, batch_queries, training).T
        whitened = self.whiten_columns(cross)
        return np.maximum(variance - np.vecdot(whitened.T, whitened.T), 0)

    def split_queries(self, queries: list[Floats]) -> list[tuple[slice, "Conditioned"]]:
        return [(batch, self) for batch in split_query_batches(len(queries[0]), len(self.y))]

    def get_joint_conditional(self, queries: list[Floats]) -> "Conditioned":
        return self

    def pad_features(self, queries: list[Floats]) -> list[Floats]:
        return [
            np.asfortranarray(np.pad(train, ((0, 0), (0, padding))))
            if (padding := query.shape[1] - train.shape[1])
            else train
            for train, query in zip(self.covariance.features, queries, strict=True)
        ]


class Dense(Conditioned):
    """The exact posterior. Raises `LinAlgError` if `covariance` is not positive definite."""

    def __init__(self, covariance: Covariance, y: Floats, buffer: Floats | None = None) -> None:
        self.covariance = covariance
        self.y = y
        self.factor = np.empty((len(y), len(y)), order="F") if buffer is None else buffer
        covariance.fill_matrix(self.factor)
        if not _factorize_cholesky(self.factor):
            raise np.linalg.LinAlgError("The covariance matrix is not positive definite.")
        self._whitened_y = self.whiten_columns(y[:, None].copy())
        self._weights: Floats | None = None

    @property
    def log_likelihood(self) -> float:
        whitened = self._whitened_y[:, 0]
        half_log_determinant = np.log(self.factor.diagonal()).sum()
        return float(
            -0.5 * (whitened @ whitened + len(whitened) * log(2 * pi)) - half_log_determinant
        )

    @property
    def weights(self) -> Floats:
        """K^-1 y, where K is the covariance of y, including the noise."""
        if self._weights is None:
            weights = self._whitened_y.copy()
            linalg.solve(self.factor, weights, transposed=True)
            self._weights = weights[:, 0]
        return self._weights

    def solve_columns(self, columns: Floats) -> Floats:
        """Return K^-1 `columns`."""
        result = self.whiten_columns(np.array(columns, order="F"))
        linalg.solve(self.factor, result, transposed=True)
        return result

    def whiten_columns(self, columns: Floats) -> Floats:
        """Overwrite column-major `columns` with L^-1 `columns`, where L is `factor`."""
        linalg.solve(self.factor, columns)
        return columns

    def compute_loo_moments(self, last: int | None = None) -> tuple[Floats, Floats]:
        count = last or len(self.y)

        def compute_precisions(batch: slice) -> Floats:
            columns = np.eye(count - batch.start, batch.stop - batch.start, order="F")
            linalg.solve_trailing(self.factor, columns)
            return np.vecdot(columns.T, columns.T)

        precision = np.concatenate(
            parallel_map(compute_precisions, split_range(count, _PANEL_WIDTH))
        )
        variance = np.maximum(1 / precision - self.covariance.noise[-count:], 0)
        return self.y[-count:] - self.weights[-count:] / precision, variance


def split_query_batches(query_count: int, row_count: int) -> list[slice]:
    """Return slices of the queries that bound the size of each cross-covariance matrix."""
    return split_range(query_count, max(_BATCH_ENTRIES // row_count, _PANEL_WIDTH))


def compute_pivoted_cholesky(covariance: Floats, tolerance: float = -1) -> tuple[Floats, Ints]:
    """Return R with R R' = `covariance`, which may be singular, and the pivot rows.

    Only the lower triangle is read. The remaining columns are 0 once no residual variance exceeds
    `tolerance`, which defaults to the rounding error.
    """
    factor, pivots, rank, _ = dpstrf(covariance, tolerance, lower=1)
    root = np.zeros_like(factor)
    root[pivots - 1, :rank] = np.tril(factor[:, :rank])
    return root, pivots[:rank] - 1


def _factorize_cholesky(matrix: Floats) -> bool:
    if len(matrix) <= MAX_UNTILED_ROWS:
        return linalg.cholesky(matrix)
    for left in range(0, len(matrix), _TILE_SIZE):
        factorize_tile = partial(linalg.cholesky_tile, matrix, left=left, size=_TILE_SIZE)
        if not factorize_tile(left):
            return False
        parallel_map(factorize_tile, range(left + _TILE_SIZE, len(matrix), _TILE_SIZE))
    return True
