"""The exact Gaussian likelihood and its derivatives."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.blas import dsymv

from gpwidget._ext import linalg
from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance, Directions, DistanceDerivatives, Part
from gpwidget.model.kernels import Linear, Stationary
from gpwidget.model.observations import Observations
from gpwidget.solvers.dense import Dense
from gpwidget.solvers.interface import Derivatives


class _Workspace(threading.local):
    """Thread-local matrix buffers; reusing them avoids page faults, which double a fill's cost."""

    def __init__(self) -> None:
        self.storage = [np.empty(0), np.empty(0)]

    def get_vector(self, slot: int, size: int) -> Floats:
        if len(self.storage[slot]) < size:
            self.storage[slot] = np.empty(size)
        return self.storage[slot][:size]

    def get_matrix(self, slot: int, n: int) -> Floats:
        return self.get_vector(slot, n * n).reshape((n, n), order="F")


workspace = _Workspace()


class Exact:
    """The dense solver. The argument `y` of its methods overrides the observed responses."""

    label = "exact"

    def __init__(self, observations: Observations, reference: Covariance) -> None:
        self.y = observations.y

    @staticmethod
    def estimate_seconds(row_count: int, feature_count: int) -> float:
        return 4e-6 + row_count**2 * (1.2e-9 + 1e-11 * feature_count + 3e-12 * row_count)

    @staticmethod
    def estimate_memory(row_count: int, feature_count: int) -> float:
        return 8.0 * row_count * (4 * row_count + 8 * feature_count)

    def compute_log_likelihood(self, covariance: Covariance, y: Floats | None = None) -> float:
        dense = self._try_factorize(covariance, y)
        return dense.log_likelihood if dense else -np.inf

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions, y: Floats | None = None
    ) -> Derivatives | None:
        dense = self._try_factorize(covariance, y)
        return differentiate_dense(dense, directions) if dense else None

    def condition_on_data(self, covariance: Covariance, y: Floats | None = None) -> Dense:
        return Dense(covariance, self.y if y is None else y)

    def compute_gram(self, covariance: Covariance, columns: Floats) -> tuple[Floats, float]:
        dense = Dense(covariance, self.y, workspace.get_matrix(0, len(self.y)))
        whitened = dense.whiten_columns(columns.copy(order="F"))
        return whitened.T @ whitened, float(np.log(dense.factor.diagonal()).sum())

    def _try_factorize(self, covariance: Covariance, y: Floats | None) -> Dense | None:
        try:
            return Dense(
                covariance, self.y if y is None else y, workspace.get_matrix(0, len(self.y))
            )
        except np.linalg.LinAlgError:
            return None


def differentiate_dense(dense: Dense, directions: Directions) -> Derivatives:
    """Return the likelihood's derivatives; `dense.factor` becomes K^-1's lower triangle."""
    covariance, weights, value = dense.covariance, dense.weights, dense.log_likelihood
    n, first = len(weights), covariance.parts[0]
    pairs = list(zip(covariance.parts, directions.distances, strict=True))

    # The first part is K minus the other terms, which avoids recomputing its matrix.
    other_products = [_multiply_kernel(part, weights[:, None]) for part in covariance.parts[1:]]
    remainder = covariance.noise * weights + covariance.offset * weights.sum()
    for part, product in zip(covariance.parts[1:], other_products, strict=True):
        remainder += part.variance * product[:, 0]
    products = [((dense.y - remainder) / first.variance)[:, None], *other_products]
    blocks = []
    for (part, distances), product in zip(pairs, products, strict=True):
        blocks += [_compute_part_products(part, distances, weights), product]
    blocks.append(directions.noise * weights[:, None])
    if directions.response is not None:
        # A change dy is equivalent to a dK with dK a = -2 dy and a constant determinant.
        blocks.append(-2 * directions.response[:, None])
    changes = np.concatenate([*blocks, np.ones((n, 1))], 1)
    fit = 0.5 * weights @ changes[:, :-1]
    whitened = dense.whiten_columns(np.asfortranarray(changes))

    # A linear part's trace is cheaper to compute from the factor than from the inverse.
    linear_traces = {
        index: np.sum(dense.whiten_columns(part.features.copy(order="F")) ** 2)
        for index, part in enumerate(covariance.parts)
        if isinstance(part.kernel, Linear)
    }

    inverse = dense.factor
    linalg.invert(inverse)
    precision = inverse.diagonal().copy()
    other_traces = [
        linear_traces[index]
        if index in linear_traces
        else _compute_product_trace(inverse, _fill_kernel_matrix(part))
        for index, part in enumerate(covariance.parts[1:], 1)
    ]
    remainder_trace = (
        covariance.noise @ precision + covariance.offset * whitened[:, -1] @ whitened[:, -1]
    )
    remainder_trace += np.dot([part.variance for part in covariance.parts[1:]], other_traces)
    traces = []
    for (part, distances), trace in zip(
        pairs, [(n - remainder_trace) / first.variance, *other_traces], strict=True
    ):
        traces += [_compute_distance_traces(part, distances, inverse), np.array([trace])]
    traces += [precision @ directions.noise, np.zeros(int(directions.response is not None))]
    gradient = fit - 0.5 * np.concatenate(traces)
    information = 0.5 * whitened[:, :-1].T @ whitened[:, :-1]
    return Derivatives(value, gradient, fit, information, weights / precision, 1 / precision)


def _multiply_symmetric(symmetric: Floats, right: Floats) -> Floats:
    if right.shape[1] == 1:
        return dsymv(1.0, symmetric, right[:, 0], lower=1)[:, None]
    out = np.empty(right.shape, order="F")
    linalg.symmetric_product(symmetric, np.asfortranarray(right), out)
    return out


def _multiply_kernel(part: Part, right: Floats) -> Floats:
    if isinstance(part.kernel, Linear):
        return part.features @ (part.features.T @ right)
    return _multiply_symmetric(_fill_kernel_matrix(part), right)


def _fill_kernel_matrix(part: Part) -> Floats:
    out = workspace.get_matrix(1, len(part.features))
    if isinstance(part.kernel, Stationary):
        part.kernel.fill_matrix(part.features, part.features, out, 1.0, lower=True)
    else:
        out[:] = 0
        part.kernel.add_matrix(part.features, part.features, out, 1.0, lower=True)
    return out


def _compute_product_trace(inverse: Floats, matrix: Floats) -> float:
    linalg.multiply_lower(matrix, inverse)
    return float(_multiply_symmetric(matrix, np.ones((len(matrix), 1))).sum())


def _fill_kernel_slopes(part: Part) -> Floats:
    """Return G, the derivative of `part` in its squared distances, with a zero diagonal."""
    assert isinstance(part.kernel, Stationary)
    out = workspace.get_matrix(1, len(part.features))
    features = part.features
    part.kernel.fill_matrix(features, features, out, part.variance, lower=True, slope=True)
    out.T.flat[:: len(out) + 1] = 0
    return out


def _compute_part_products(part: Part, distances: DistanceDerivatives, weights: Floats) -> Floats:
    if len(distances.starts) == 0:
        return np.empty((len(weights), 0))
    return compute_distance_products(
        partial(_multiply_symmetric, _fill_kernel_slopes(part)), distances, distances, weights
    )


def compute_distance_products(
    multiply_slopes: Callable[[Floats], Floats],
    rows: DistanceDerivatives,
    columns: DistanceDerivatives,
    weights: Floats,
) -> Floats:
    """Return dK a per distance parameter, from one product: dK = G ∘ (u_i - u_j)(v_i - v_j)."""
    u, v, starts = columns.left, columns.right, columns.starts
    factors = [np.ones((len(u), 1)), _sum_by_parameter(u * v, starts), u] + ([] if v is u else [v])
    product = multiply_slopes(np.concatenate(factors, axis=1) * weights[:, None])
    u, v = rows.left, rows.right
    uv_product = product[:, 1 : 1 + len(starts)]
    u_product = product[:, 1 + len(starts) :][:, : u.shape[1]]
    cross_terms = v * (u * product[:, :1] - u_product) - u * product[:, -v.shape[1] :]
    return uv_product + _sum_by_parameter(cross_terms, starts)


def _sum_by_parameter(columns: Floats, starts: Ints) -> Floats:
    return columns if len(starts) == columns.shape[1] else np.add.reduceat(columns, starts, axis=1)


def _compute_distance_traces(part: Part, distances: DistanceDerivatives, inverse: Floats) -> Floats:
    u, v, starts = distances.left, distances.right, distances.starts
    if len(starts) == 0:
        return np.empty(0)
    weighted = _fill_kernel_slopes(part)
    linalg.multiply_lower(weighted, inverse)
    product = _multiply_symmetric(weighted, np.concatenate([np.ones((len(u), 1)), v], axis=1))
    return 2 * np.add.reduceat((u * (v * product[:, :1] - product[:, 1:])).sum(axis=0), starts)
