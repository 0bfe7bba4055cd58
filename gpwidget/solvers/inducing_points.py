"""The low-rank likelihood through inducing points, for smooth f under noise.

Vecchia's neighbour sets are too small to identify such an f. With Q the
Nyström approximation of K, the covariance of y is Q + diag(K - Q) + the noise.
"""

import threading
from dataclasses import replace
from functools import partial

import numpy as np

from gpwidget._ext import linalg
from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import JITTER, Covariance, Directions, DistanceDerivatives, Part
from gpwidget.model.kernels import Stationary
from gpwidget.model.observations import Observations
from gpwidget.solvers.coreset import Coreset, draw_rows
from gpwidget.solvers.exact import compute_distance_products
from gpwidget.solvers.fitc import FITC, choose_inducing_points, compute_fitc_gram
from gpwidget.solvers.interface import Conditional, Derivatives
from gpwidget.solvers.plans import build_local_experts
from gpwidget.solvers.vecchia import Vecchia

MAX_RANK = 400
CORESET_SIZE = 10_000
# Inducing points are selected for features multiplied by _BANDWIDTH_MARGIN. _EXTRA_POINT_COUNT
# random points cover inputs that the reference covariance excludes.
_BANDWIDTH_MARGIN = 1.1
_EXTRA_POINT_COUNT = 24


class InducingPoints:
    """The low-rank solver. From 2 * `coreset_size` rows, it uses a coreset of `coreset_size`."""

    label = f"low rank (through at most {MAX_RANK} rows)"

    def __init__(
        self,
        observations: Observations,
        reference: Covariance,
        rank: int = MAX_RANK,
        coreset_size: int = CORESET_SIZE,
    ) -> None:
        self.observations, self._sizes = observations, (rank, coreset_size)
        # Computed lazily on the first likelihood; prediction does not need it.
        self._prepared: tuple[Ints, Coreset | None] | Covariance = reference
        self._lock = threading.Lock()

    @staticmethod
    def estimate_seconds(row_count: int, feature_count: int) -> float:
        return 1e-3 + min(row_count, 2 * CORESET_SIZE) * 4e-6 + row_count * 1e-8 * feature_count

    @staticmethod
    def estimate_memory(row_count: int, feature_count: int) -> float:
        """Return `Vecchia`'s estimate, since in both the caller's feature copies dominate."""
        return Vecchia.estimate_memory(row_count, feature_count)

    @property
    def prepared(self) -> tuple[Ints, Coreset | None]:
        """The inducing row indices and the coreset, whose rows they index if it is not None."""
        with self._lock:
            if isinstance(self._prepared, Covariance):
                self._prepared = self._prepare_approximation(self._prepared, *self._sizes)
            return self._prepared

    def compute_log_likelihood(self, covariance: Covariance) -> float:
        try:
            model, coreset = self._fit_model(covariance)
        except np.linalg.LinAlgError:
            return -np.inf
        return model.log_likelihood + (coreset.compute_remainder(covariance) if coreset else 0)

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions
    ) -> Derivatives | None:
        try:
            model, coreset = self._fit_model(covariance)
        except np.linalg.LinAlgError:
            return None
        if coreset is None:
            result = _Differentiation(model, directions).compute_derivatives()
        else:
            sample_directions = coreset.restrict_directions(directions)
            sample_result = _Differentiation(model, sample_directions).compute_derivatives()
            result = coreset.add_remainder_derivatives(sample_result, covariance, directions)
        return replace(result, information=_make_semidefinite(result.information))

    def condition_on_data(self, covariance: Covariance) -> Conditional:
        return build_local_experts(covariance, self.observations.y)

    def compute_gram(self, covariance: Covariance, columns: Floats) -> tuple[Floats, float]:
        inducing, coreset = self.prepared
        rows = coreset.rows[inducing] if coreset else inducing
        return compute_fitc_gram(covariance, rows, columns)

    def _fit_model(self, covariance: Covariance) -> tuple[FITC, Coreset | None]:
        inducing, coreset = self.prepared
        if coreset:
            return FITC(coreset.restrict_covariance(covariance), coreset.y, inducing), coreset
        return FITC(covariance, self.observations.y, inducing), None

    def _prepare_approximation(
        self, reference: Covariance, rank: int, coreset_size: int
    ) -> tuple[Ints, Coreset | None]:
        if len(reference.noise) < 2 * coreset_size:
            return select_inducing_points(reference, rank), None
        rows, probabilities = draw_rows(reference.noise, coreset_size)
        inducing = select_inducing_points(
            replace(reference.select_rows(rows), noise=reference.noise[rows] * probabilities), rank
        )
        model = FITC(reference, self.observations.y, rows[inducing])
        return inducing, Coreset(model, self.observations.values, rows, probabilities)


def select_inducing_points(reference: Covariance, rank: int) -> Ints:
    parts = tuple(
        replace(part, features=part.features * _BANDWIDTH_MARGIN) for part in reference.parts
    )
    pivots = choose_inducing_points(
        replace(reference, parts=parts), max(rank - _EXTRA_POINT_COUNT, 1)
    )
    count = min(len(pivots) + _EXTRA_POINT_COUNT, rank, len(reference.noise))
    drawn = np.random.default_rng(1).choice(len(reference.noise), count, replace=False)
    return np.concatenate([pivots, drawn[~np.isin(drawn, pivots)]])[:count]


class _Differentiation:
    """With C the covariance of y, a = C^-1 y and W = a a' - C^-1, the gradient is the sum of W ∘ dC
    / 2. Off the diagonal dC is dQ, which depends on the covariances of the inducing points Z with
    the rows and with each other.

    dC a is approximated by E + basis' t, where E is dK between the rows and Z, times `weights`.
    This omits the change in diag(K - Q), from `fit` and the information only.

    An absent input does not enter the basis of Z, so Q is insensitive to it near 0. Its derivatives
    are instead those of its first-order, linear effect.
    """

    def __init__(self, model: FITC, directions: Directions) -> None:
        self.model, self.directions = model, directions
        self.residuals = np.empty((2, len(model.observed)))
        self.present = [_select_parameters(distances, False) for distances in directions.distances]
        self.absent = [_select_parameters(distances, True) for distances in directions.distances]

    def compute_derivatives(self) -> Derivatives:
        model = self.model
        gradient, diagonal, products_at_inducing, gram, projections, fits = model.sum_batches(
            self._compute_terms
        )
        explained = np.eye(len(model.y)) - model.coefficient_covariance
        inner = np.outer(model.coefficients, model.coefficients) - explained - diagonal
        inner = self._solve_transposed(
            np.asfortranarray(self._solve_transposed(np.asfortranarray(inner)).T)
        )
        inducing_gradient, inducing_products, _ = self._contract_derivatives(
            model.support, -0.5 * inner, model.weights
        )
        count = len(inducing_gradient)
        # `projections` is basis @ (E / noise), for the columns of E and then of absent inputs.
        shifts = np.zeros_like(projections)
        shifts[:, :count] = model.prior.whiten_columns(
            np.asfortranarray(products_at_inducing - inducing_products)
        )
        solved = model.coefficient_covariance @ projections
        cross_terms = shifts.T @ solved
        gram += cross_terms + cross_terms.T + shifts.T @ explained @ shifts - projections.T @ solved
        fits += model.coefficients @ shifts
        gradient[:count] += inducing_gradient
        return self._assemble_derivatives(gradient, fits, gram)

    def _compute_terms(self, rows: slice) -> tuple[Floats, ...]:
        model = self.model
        data = model.data.select_rows(rows)
        basis, omitted_variance = model.compute_basis(data)
        noise = data.noise + omitted_variance
        a = (model.observed[rows] - model.coefficients @ basis) / noise
        solved = (basis.T @ model.coefficient_covariance).T
        precision = np.maximum(1 - np.vecdot(basis.T, solved.T) / noise, 1e-12) / noise
        self.residuals[:, rows] = a / precision, 1 / precision
        w_diagonal = a * a - precision  # the diagonal of W
        weighted = basis * w_diagonal
        solved /= -noise
        solved -= weighted
        solved += np.outer(a, model.coefficients).T
        gradient, products_at_inducing, changes = self._contract_derivatives(
            rows, self._solve_transposed(solved), a
        )
        ends = np.cumsum([len(distances.starts) + 1 for distances in self.present])
        for end, part in zip(ends, data.parts, strict=True):
            gradient[end - 1] += (
                0.5 * (1 + JITTER) * w_diagonal @ part.kernel.compute_diagonal(part.features)
            )
        slopes = self.directions.noise[rows]
        columns = np.hstack([changes, slopes * a[:, None], *(s.left[rows] for s in self.absent)])
        scaled_columns = columns / noise[:, None]
        gradient = np.append(gradient, 0.5 * w_diagonal @ slopes)
        return (
            gradient,
            weighted @ basis.T,
            products_at_inducing,
            columns.T @ scaled_columns,
            basis @ scaled_columns,
            a @ columns,
        )

    def _contract_derivatives(
        self, rows: Ints | slice, inner: Floats, a: Floats
    ) -> tuple[Floats, ...]:
        """For each dK between Z and `rows`, return sum(`inner` ∘ dK), dK a and dK' weights."""
        model, results = self.model, []
        among_inducing = rows is model.support
        parts = zip(
            model.covariance.parts, model.data.select_rows(rows).parts, self.present, strict=True
        )
        for inducing, part, distances in parts:
            if len(distances.starts):
                at_inducing = distances.select_rows(model.support)
                at_rows = distances.select_rows(rows)
                slopes = _compute_kernel_slopes(inducing, part)
                weighted = partial(np.matmul, slopes * inner)
                results.append(
                    (
                        compute_distance_products(
                            weighted, at_inducing, at_rows, np.ones(len(a))
                        ).sum(axis=0),
                        compute_distance_products(
                            partial(np.matmul, slopes), at_inducing, at_rows, a
                        ),
                        compute_distance_products(
                            partial(np.matmul, slopes.T), at_rows, at_inducing, model.weights
                        ),
                    )
                )
            unit = np.zeros(inner.shape, order="F")
            part.kernel.add_matrix(inducing.features, part.features, unit, 1.0, lower=False)
            if among_inducing:
                np.einsum("ii->i", unit)[:] *= 1 + JITTER
            total = np.vecdot(unit.T, inner.T).sum(keepdims=True)
            results.append((total, (unit @ a)[:, None], (model.weights @ unit)[:, None]))
        return tuple(np.concatenate(column, axis=-1) for column in zip(*results, strict=True))

    def _solve_transposed(self, columns: Floats) -> Floats:
        linalg.solve(self.model.prior.factor, columns, transposed=True)
        return columns

    def _assemble_derivatives(self, gradient: Floats, fits: Floats, gram: Floats) -> Derivatives:
        """For the columns U of `_compute_terms`, `fits` is a' U and `gram` is U' C^-1 U."""
        combinations, slopes = [], []
        direct_indices, column = iter(range(len(gradient))), len(gradient)
        identity = np.eye(len(fits))

        def append_direct() -> None:
            index = next(direct_indices)
            combinations.append(identity[index])
            slopes.append(gradient[index])

        for part, distances in zip(self.model.data.parts, self.directions.distances, strict=True):
            for index, width in enumerate(distances.widths):
                if index not in distances.absent:
                    append_direct()
                    continue
                assert isinstance(part.kernel, Stationary)
                rate = part.variance * min(part.kernel.slope_variance, 3.0)
                span, column = slice(column, column + width), column + width
                combinations.append(rate * fits[span] @ identity[span])
                slopes.append(0.5 * rate * (fits[span] @ fits[span] - gram[span, span].trace()))
            append_direct()
        for _ in range(self.directions.noise.shape[1]):
            append_direct()
        combination, value = np.array(combinations), self.model.log_likelihood
        information = 0.5 * combination @ gram @ combination.T
        return Derivatives(
            value, np.array(slopes), 0.5 * combination @ fits, information, *self.residuals
        )


def _make_semidefinite(information: Floats) -> Floats:
    """Take absolute eigenvalues: cancellation can leave `information` slightly indefinite."""
    scales = np.sqrt(np.abs(information.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(information / scales / scales[:, None])
    root = scales[:, None] * vectors * np.sqrt(np.abs(values))
    return root @ root.T


def _compute_kernel_slopes(inducing: Part, part: Part) -> Floats:
    assert isinstance(part.kernel, Stationary)
    out = np.empty((len(inducing.features), len(part.features)), order="F")
    part.kernel.fill_matrix(inducing.features, part.features, out, part.variance, slope=True)
    return out


def _select_parameters(distances: DistanceDerivatives, absent: bool) -> DistanceDerivatives:
    """Return the derivatives of absent inputs if `absent`, and otherwise the remaining ones."""
    is_selected = np.isin(np.arange(len(distances.starts)), distances.absent) == absent
    if is_selected.all():
        return distances
    columns, widths = np.repeat(is_selected, distances.widths), distances.widths[is_selected]
    left = distances.left[:, columns]
    right = left if absent or distances.right is distances.left else distances.right[:, columns]
    return DistanceDerivatives(left, right, np.cumsum(widths) - widths)
