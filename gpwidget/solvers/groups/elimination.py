"""Group effects on many rows: inducing points represent f, and each group is eliminated in turn.

The effects of the id with the most groups are added to the noise, which makes it block diagonal, as
in the partially independent training conditional. The cost is linear in rows and in groups.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance
from gpwidget.model.kernels import Grouped
from gpwidget.runtime.tasks import parallel_map
from gpwidget.solvers.fitc import FITC, compute_sufficient_statistics, sum_batches

_BATCH_SIZE = 2048


def has_groups(covariance: Covariance) -> bool:
    return any(isinstance(part.kernel, Grouped) for part in covariance.parts)


class Grouping:
    """The row indices of each group, for the id with the most groups."""

    def __init__(self, covariance: Covariance) -> None:
        ids = [p.features[:, -1] for p in covariance.parts if isinstance(p.kernel, Grouped)]
        self.ids = max(ids, key=lambda column: len(np.unique(column)))
        order = np.argsort(self.ids, kind="stable")
        self.unique_ids, starts = np.unique(self.ids[order], return_index=True)
        self._order, self._edges = order, np.append(starts, len(order))
        batch_starts = starts[np.unique(starts // _BATCH_SIZE, return_index=True)[1]]
        self.batches = np.split(order, batch_starts[1:])

    def get_rows(self, groups: Floats) -> Ints:
        indices = np.searchsorted(self.unique_ids, groups)
        return np.concatenate([self._order[self._edges[g] : self._edges[g + 1]] for g in indices])

    def find_parts(self, covariance: Covariance) -> list[int]:
        return [
            index
            for index, part in enumerate(covariance.parts)
            if isinstance(part.kernel, Grouped) and np.array_equal(part.features[:, -1], self.ids)
        ]

    def drop_parts(self, covariance: Covariance) -> Covariance:
        eliminated = self.find_parts(covariance)
        parts = (part for index, part in enumerate(covariance.parts) if index not in eliminated)
        return replace(covariance, parts=tuple(parts))


class BlockNoise:
    """N = D + Z Z' within each group, for rows sorted by group.

    With L L' = I + Z' D^-1 Z for each group, `inverse_roots` are L^-1 and `correction_root` is R =
    L^-1 Z' D^-1. By Woodbury's identity N^-1 = D^-1 - R' R.
    """

    def __init__(self, diagonal: Floats, design: Floats, ids: Floats) -> None:
        is_group_start = np.append(True, ids[1:] != ids[:-1])
        self.diagonal, self._group = diagonal, np.cumsum(is_group_start) - 1
        weighted = design / diagonal[:, None]
        grams = np.add.reduceat(
            design[:, :, None] * weighted[:, None], np.flatnonzero(is_group_start)
        )
        roots = np.linalg.cholesky(grams + np.eye(design.shape[1]))
        self.log_determinant = 2 * np.log(roots.diagonal(0, 1, 2)).sum()  # log det N - log det D
        self.inverse_roots = np.linalg.inv(roots)
        correction_root = np.einsum("rij,rj->ri", self.inverse_roots[self._group], weighted)
        self.correction_root = self.build_group_sums(correction_root)
        self.precision = 1 / diagonal - np.vecdot(correction_root, correction_root)

    def build_group_sums(self, columns: Floats) -> Any:
        """Return a sparse S such that S @ x stacks `columns[rows].T @ x[rows]` by group."""
        rows, width = columns.shape
        indices = self._group[:, None] * width + np.arange(width)
        entries = columns.ravel(), indices.ravel(), np.arange(rows + 1) * width
        return sparse.csc_array(entries, shape=((self._group[-1] + 1) * width, rows))

    def solve_columns(self, columns: Floats) -> Floats:
        return (columns.T / self.diagonal).T - self.correction_root.T @ (
            self.correction_root @ columns
        )


class GroupedFITC(FITC):
    """FITC with block-diagonal noise, which holds the `eliminated` group effects.

    `data` and the `Conditioned` methods exclude those effects; `GivenGroups` predicts with them.
    """

    support: Ints

    def __init__(
        self,
        data: Covariance,
        observed: Floats,
        inducing: Ints | None = None,
        grouping: Grouping | None = None,
    ) -> None:
        self.full_data, self.grouping = data, grouping or Grouping(data)
        self.eliminated = self.grouping.find_parts(data)
        parts = (data.parts[index] for index in self.eliminated)
        self.design = np.hstack([part.features[:, :-1] * part.variance**0.5 for part in parts])
        super().__init__(self.grouping.drop_parts(data), observed, inducing)

    def compute_basis_and_noise(self, rows: Ints) -> tuple[Floats, BlockNoise]:
        """Return the basis and the noise at `rows`, which must consist of complete groups."""
        data = self.data.select_rows(rows)
        basis, omitted_variance = self.compute_basis(data)
        return basis, BlockNoise(
            data.noise + omitted_variance, self.design[rows], self.grouping.ids[rows]
        )

    def solve_rows(self, rows: Ints, basis: Floats, noise: BlockNoise) -> tuple[Floats, ...]:
        """Return C^-1 y, diag(C^-1), N^-1 basis' and C^-1 basis', for C the covariance of y."""
        weights = noise.solve_columns(self.observed[rows] - self.coefficients @ basis)
        solved_basis = noise.solve_columns(basis.T)
        gain_rows = solved_basis @ self.coefficient_covariance
        precision = np.maximum(
            noise.precision - np.vecdot(solved_basis, gain_rows), 1e-12 / noise.diagonal
        )
        return weights, precision, solved_basis, gain_rows

    def sum_batches(self, compute_terms: Callable[[Any], Sequence[Any]]) -> list[Any]:
        return sum_batches(compute_terms, self.grouping.batches)

    def compute_loo_moments(self, last: int | None = None) -> tuple[Floats, Floats]:
        moments = np.empty((2, len(self.observed)))

        def fill_moments(rows: Ints) -> None:
            weights, precision, *_ = self.solve_rows(rows, *self.compute_basis_and_noise(rows))
            moments[0, rows] = self.observed[rows] - weights / precision
            moments[1, rows] = np.maximum(1 / precision - self.data.noise[rows], 0)

        parallel_map(fill_moments, self.grouping.batches)
        return moments[0, -(last or 0) :], moments[1, -(last or 0) :]

    def compute_group_out_moments(self) -> Floats:
        """Return the mean and variance of f at each row given the other groups, by removing each
        group's contribution from the posterior of the coefficients."""
        moments = np.empty((2, len(self.observed)))
        precision = np.linalg.inv(self.coefficient_covariance)

        def fill_moments(rows: Ints) -> None:
            basis, noise = self.compute_basis_and_noise(rows)
            weights, _, solved_basis, gain_rows = self.solve_rows(rows, basis, noise)
            prior = noise.diagonal - self.data.noise[rows] + (self.design[rows] ** 2).sum(axis=1)
            edges = np.flatnonzero(np.diff(self.grouping.ids[rows])) + 1
            for members in np.split(np.arange(len(rows)), edges):
                columns = basis[:, members]
                if len(members) < len(basis):
                    gain = np.linalg.inv(np.eye(len(members)) - gain_rows[members] @ columns)
                    cross = columns.T @ self.coefficient_covariance @ columns @ gain
                    shift, variance = cross @ weights[members], cross.diagonal()
                else:
                    solved = np.linalg.solve(precision - columns @ solved_basis[members], columns).T
                    shift = solved @ columns @ weights[members]
                    variance = np.vecdot(solved, columns.T)
                moments[:, rows[members]] = (
                    self.coefficients @ columns - shift,
                    variance + prior[members],
                )

        parallel_map(fill_moments, self.grouping.batches)
        return moments

    def _compute_statistics(self, rows: Any) -> tuple[Floats, ...]:
        (basis, noise), y = self.compute_basis_and_noise(rows), self.observed[rows]
        basis_correction, y_correction = noise.correction_root @ basis.T, noise.correction_root @ y
        gram, scores, deviance = compute_sufficient_statistics(basis, noise.diagonal, y)
        deviance += noise.log_determinant - y_correction @ y_correction
        return (
            gram - basis_correction.T @ basis_correction,
            scores - y_correction @ basis_correction,
            deviance,
        )
