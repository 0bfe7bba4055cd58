"""The posterior of f at new rows, each of which may belong to a fitted group."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gpwidget._ext import linalg
from gpwidget._types import Floats, Ints
from gpwidget.runtime.tasks import split_range
from gpwidget.solvers.dense import Conditioned, compute_pivoted_cholesky
from gpwidget.solvers.groups.elimination import GroupedFITC

_EFFECTS_PER_BATCH = 512
_MAX_JOINT_EFFECTS = 4096


class GivenGroups:
    """A `Conditional` that uses the inducing points and the effects of each query's group."""

    is_local, variance_inflation = False, 1.0

    def __init__(self, model: GroupedFITC) -> None:
        self.model = model
        self.label = f"all rows, through {len(model.support)} of them and the group effects"
        self._population = _WithEffects(model, np.empty(0))

    def split_queries(self, queries: list[Floats]) -> Sequence[tuple[Ints | slice, Conditioned]]:
        order = np.argsort(queries[self.model.eliminated[0]][:, -1], kind="stable")
        size = 1 + _EFFECTS_PER_BATCH // self.model.design.shape[1]
        batches = (order[batch] for batch in split_range(len(order), size))
        return [
            (rows, self.get_joint_conditional([query[rows] for query in queries]))
            for rows in batches
        ]

    def get_joint_conditional(self, queries: list[Floats]) -> Conditioned:
        model = self.model
        groups = np.intersect1d(queries[model.eliminated[0]][:, -1], model.grouping.unique_ids)
        if len(groups) > (max_groups := _MAX_JOINT_EFFECTS // model.design.shape[1]):
            raise ValueError(f"A joint result takes rows of at most {max_groups:,} fitted groups.")
        return _WithEffects(model, groups) if len(groups) else self._population

    def compute_loo_moments(self) -> tuple[Floats, Floats]:
        return self._loo_moments

    @cached_property
    def _loo_moments(self) -> tuple[Floats, Floats]:
        return self.model.compute_loo_moments()


class _WithEffects(Conditioned):
    """The joint posterior of f and the effects of `groups`, represented on synthetic rows.

    The rows are the inducing points without their group effects, then one row per effect of each
    group: the first inducing point plus that effect, in units of its sd.
    """

    def __init__(self, model: GroupedFITC, groups: Floats) -> None:
        self._model, self._groups, self._rank = model, groups, len(model.support)
        width = model.design.shape[1]
        rows = np.append(model.support, np.full(len(groups) * width, model.support[0]))
        self.covariance, self.y = model.full_data.select_rows(rows), model.observed[rows]
        units, start = np.tile(np.eye(width), (len(groups), 1)), 0
        for part in (self.covariance.parts[index] for index in model.eliminated):
            stop = start + part.features.shape[1] - 1
            part.features[: self._rank, :-1] = 0
            part.features[self._rank :, :-1] = units[:, start:stop] / part.variance**0.5
            part.features[self._rank :, -1], start = np.repeat(groups, width), stop

    @property
    def weights(self) -> Floats:
        effects = self._condition_effects()[0]
        weights = np.append(self._model.weights, effects)
        weights[0] -= effects.sum()
        return weights

    def whiten_columns(self, columns: Floats) -> Floats:
        if not len(self._groups):
            return self._model.whiten_columns(columns)
        effects = columns[self._rank :] - columns[0]
        basis = self._model.prior.whiten_columns(np.array(columns[: self._rank], order="F"))
        columns[:] = self._compute_explained_root().T @ np.vstack([basis, effects])
        return columns

    def compute_loo_moments(self, last: int | None = None) -> tuple[Floats, Floats]:
        return self._model.compute_loo_moments(last)

    def _condition_effects(self) -> tuple[Floats, Floats, Any]:
        """Return the effects' mean, -d mean / d coefficients, and their covariance's root."""
        model = self._model
        if not len(self._groups):
            return np.empty(0), np.empty((0, self._rank)), None
        rows = model.grouping.get_rows(self._groups)
        basis, noise = model.compute_basis_and_noise(rows)
        indices = np.arange(len(self._groups) + 1)
        root = sparse.bsr_array((noise.inverse_roots, indices[:-1], indices)).T
        residuals = model.observed[rows] - model.coefficients @ basis
        return (
            root @ (noise.correction_root @ residuals),
            root @ (noise.correction_root @ basis.T),
            root,
        )

    def _compute_explained_root(self) -> Floats:
        """Return a root of the prior minus the posterior covariance of coefficients and effects."""
        _, slopes, root = self._condition_effects()
        projections = np.asfortranarray(np.c_[np.eye(self._rank), -slopes.T])
        linalg.solve(self._model.factor, projections)
        explained = np.eye(len(self.y)) - projections.T @ projections
        explained[self._rank :, self._rank :] -= (root @ root.T).toarray()
        return compute_pivoted_cholesky(explained)[0]
