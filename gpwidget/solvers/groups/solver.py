"""The likelihood and its derivatives under block-diagonal noise, for every family."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import JITTER, Covariance, Directions
from gpwidget.solvers.groups.elimination import GroupedFITC, Grouping, has_groups
from gpwidget.solvers.groups.prediction import GivenGroups
from gpwidget.solvers.inducing_points import (
    CORESET_SIZE,
    InducingPoints,
    _Differentiation,
    _make_semidefinite,
    select_inducing_points,
)
from gpwidget.solvers.interface import Conditional, Derivatives

# The extra inducing points allowed for the effects of ids that are not eliminated, one per effect.
MAX_OTHER_EFFECTS = 150
_MIN_RANK = 150


def select_grouped_inducing_points(reference: Covariance, rank: int) -> Ints:
    """Return inducing rows; `rank` falls with the row count to match a coreset's cost."""
    remaining = Grouping(reference).drop_parts(reference)
    scaled_rank = max(int(rank * (CORESET_SIZE / len(reference.noise)) ** 0.5), _MIN_RANK)
    return select_inducing_points(
        remaining, min(rank, scaled_rank + MAX_OTHER_EFFECTS * has_groups(remaining))
    )


class GroupedInducingPoints(InducingPoints):
    """The low-rank solver for group effects. It uses all rows: a coreset would split groups."""

    @staticmethod
    def estimate_seconds(row_count: int, feature_count: int) -> float:
        return 1e-3 + row_count * (4e-6 + 1e-8 * feature_count)

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions
    ) -> Derivatives | None:
        try:
            model = self._fit_model(covariance)[0]
        except np.linalg.LinAlgError:
            return None
        return _GroupedDifferentiation(model, directions).compute_derivatives()

    def condition_on_data(self, covariance: Covariance) -> Conditional:
        return GivenGroups(GroupedFITC(covariance, self.observations.y))

    def compute_gram(self, covariance: Covariance, columns: Floats) -> tuple[Floats, float]:
        model = GroupedFITC(covariance, np.zeros(len(columns)), self.prepared[0], self._grouping)

        def compute_products(rows: Ints) -> tuple[Floats, Floats]:
            basis, noise = model.compute_basis_and_noise(rows)
            solved_basis = noise.solve_columns(columns[rows])
            return columns[rows].T @ solved_basis, basis @ solved_basis

        gram, projections = model.sum_batches(compute_products)
        half_log_determinant = -model.log_likelihood - len(columns) * np.log(2 * np.pi) / 2
        gram = gram - projections.T @ model.coefficient_covariance @ projections
        return gram, float(half_log_determinant)

    def _fit_model(self, covariance: Covariance) -> tuple[GroupedFITC, None]:
        return GroupedFITC(covariance, self.observations.y, self.prepared[0], self._grouping), None

    def _prepare_approximation(
        self, reference: Covariance, rank: int, coreset_size: int
    ) -> tuple[Ints, None]:
        self._grouping = Grouping(reference)
        return select_grouped_inducing_points(reference, rank), None


class _GroupedDifferentiation(_Differentiation):
    """Differentiates the eliminated parts' variances as additional noise directions."""

    model: GroupedFITC

    def __init__(self, model: GroupedFITC, directions: Directions) -> None:
        self._noise, eliminated = directions.noise, model.eliminated
        owners = [
            i
            for i, distances in enumerate(directions.distances)
            for _ in range(len(distances.starts) + 1)
        ]
        sort_keys = np.append(2 * np.isin(owners, eliminated), np.ones(self._noise.shape[1]))
        self._order = np.argsort(np.argsort(sort_keys, kind="stable"))
        distance_derivatives = tuple(
            distances for i, distances in enumerate(directions.distances) if i not in eliminated
        )
        super().__init__(
            model, Directions(distance_derivatives, np.empty((0, int(np.sum(sort_keys > 0)))))
        )

    def compute_derivatives(self) -> Derivatives:
        result, order = super().compute_derivatives(), self._order
        information = _make_semidefinite(result.information)[np.ix_(order, order)]
        return replace(
            result, gradient=result.gradient[order], fit=result.fit[order], information=information
        )

    def _compute_terms(self, rows: Any) -> tuple[Floats, ...]:
        model = self.model
        basis, noise = model.compute_basis_and_noise(rows)
        a, precision, solved_basis, gain_rows = model.solve_rows(rows, basis, noise)
        self.residuals[:, rows] = a / precision, 1 / precision
        w_diagonal = a * a - precision
        noise_products = [self._noise[rows] * a[:, None]]
        slopes = list(0.5 * w_diagonal @ self._noise[rows])
        for index in model.eliminated:
            features = model.full_data.parts[index].features[rows, :-1]
            design = noise.build_group_sums(features)
            totals = design @ a
            trace = (
                np.sum(features.T**2 / noise.diagonal)
                - ((noise.correction_root @ design.T).data ** 2).sum()
            )
            trace -= np.vdot(design @ solved_basis, design @ gain_rows)
            noise_products.append(design.T @ totals)
            slopes.append(0.5 * (totals @ totals - trace))
        weighted = basis * w_diagonal
        inner = np.outer(a, model.coefficients).T - gain_rows.T - weighted
        gradient, products_at_inducing, changes = self._contract_derivatives(
            rows, self._solve_transposed(np.asfortranarray(inner)), a
        )
        for end, part in zip(self._ends, model.data.select_rows(rows).parts, strict=True):
            gradient[end - 1] += (
                0.5 * (1 + JITTER) * w_diagonal @ part.kernel.compute_diagonal(part.features)
            )
        columns = np.column_stack([changes, *noise_products, *(s.left[rows] for s in self.absent)])
        products = columns.T @ noise.solve_columns(columns), solved_basis.T @ columns, a @ columns
        return np.append(gradient, slopes), weighted @ basis.T, products_at_inducing, *products

    @cached_property
    def _ends(self) -> Ints:
        return np.cumsum(
            [len(distance_derivatives.starts) + 1 for distance_derivatives in self.present]
        )
