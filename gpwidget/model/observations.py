"""The training data with replicates pooled: one row per distinct input."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.data.missing.copula import IMPUTATION_COUNT, stack_imputations
from gpwidget.data.missing.values import MissingValues
from gpwidget.data.replicates import Groups
from gpwidget.model.features import Features
from gpwidget.model.geometry import Pairs, build_pairs
from gpwidget.model.structure import Component

_BATCH_ROWS, _BATCH_ENTRIES = 256, 100_000


@dataclass(frozen=True)
class Observations:
    """One row per group of replicates, with the mean `y` of variance noise / `weight`.

    `count` is the group's number of table rows, and `scatter` its sum of squares about `y`.
    """

    values: Floats
    y: Floats
    weight: Floats
    count: Floats
    scatter: Floats
    missing_values: MissingValues | None = field(default=None, kw_only=True)
    # Keyed by id(); each entry references its key object, so that the id is not reused.
    _features: dict[int, tuple[Features, Floats]] = field(default_factory=dict, init=False)
    _pairs: dict[tuple[int, int], Pairs] = field(default_factory=dict, init=False)
    # A cache shared by all solvers of these observations.
    shared: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def from_groups(
        cls, values: Floats, groups: Groups, centre: float, scale: float
    ) -> "Observations":
        y = (groups.mean - centre) / scale
        return cls(values[groups.first], y, groups.weight, groups.count, groups.scatter / scale**2)

    def __len__(self) -> int:
        return len(self.y)

    def select_rows(self, rows: Ints) -> Self:
        names = "values", "y", "weight", "count", "scatter"
        missing_values = self.missing_values and self.missing_values.select_rows(rows)
        return replace(
            self,
            missing_values=missing_values,
            **{name: getattr(self, name)[rows] for name in names},
        )

    def with_response(self, **changes: Any) -> Self:
        """Return a copy with `changes` to fields that do not depend on the inputs."""
        return replace(self, **changes).with_caches(self)

    def with_caches(self, other: "Observations") -> Self:
        """Share the input-dependent caches of `other`, which must have the same rows."""
        names = "_features", "_pairs", "_imputations", "incomplete", "shared"
        vars(self).update({name: vars(other)[name] for name in names if name in vars(other)})
        return self

    def estimate_latent(self) -> Floats:
        """Return a per-row estimate of f that uses no other row."""
        return self.y

    def with_missing_values(self, missing_values: MissingValues | None, groups: Groups) -> Self:
        """Return a copy with the table's `missing_values`, which reduce their rows' weights."""
        if missing_values is None:
            return self
        rows = replace(self, missing_values=missing_values.select_rows(groups.first))
        rows = replace(
            rows, weight=rows.weight / rows.inflation, scatter=rows.scatter / rows.inflation
        )
        return rows.add_latent_offset(rows.bias)

    def add_latent_offset(self, offset: Floats) -> Self:
        """Return a copy in which each row observes f + `offset`."""
        return replace(self, y=self.y - offset)

    @property
    def bias(self) -> Floats:
        known = self.missing_values.bias if self.missing_values else None
        return np.zeros(len(self)) if known is None else known

    @property
    def inflation(self) -> Floats:
        """The noise variance multiplier for each row's missing inputs, already in `weight`."""
        known = self.missing_values.inflation if self.missing_values else None
        return np.ones(len(self)) if known is None else known

    @cached_property
    def incomplete(self) -> Ints:
        return np.flatnonzero(self.missing_values.mask.any(axis=1) if self.missing_values else [])

    def average_over_imputations(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return the mean of `function` over the imputations of each `incomplete` row."""
        means = [
            function(stack_imputations(rows, cells))
            .reshape(IMPUTATION_COUNT, len(rows), -1)
            .mean(axis=0)
            for rows, cells in self._imputations
        ]
        return np.concatenate(means)

    def compute_expected_features(self, features: Features) -> Floats:
        """Return `features` averaged over imputations, which gives f's mean for a linear kernel."""
        result = features(self.values)
        if len(self.incomplete) and features.can_average:
            result[self.incomplete] = self.average_over_imputations(features)
        return result

    @cached_property
    def _imputations(self) -> list[tuple[Floats, Floats]]:
        """Batches of the `incomplete` rows, each paired with its imputed values."""
        if self.missing_values is None:
            return []
        rows = self.missing_values.restore_nans(self.values)[self.incomplete]
        size = min(1 + _BATCH_ENTRIES // rows.shape[1], _BATCH_ROWS)
        batches = (rows[start : start + size] for start in range(0, len(rows), size))
        return [(batch, self.missing_values.copula.draw_imputations(batch)) for batch in batches]

    def sample_rows(self, count: int) -> "Observations":
        """Return a seeded subset of `count` rows; subsets of different sizes are nested."""
        if count >= len(self):
            return self
        return self.select_rows(np.sort(np.random.default_rng(0).permutation(len(self))[:count]))

    def get_features(self, features: Features) -> Floats:
        if id(features) not in self._features:
            self._features[id(features)] = features, self.compute_expected_features(features)
        return self._features[id(features)][1]

    def share_features(self, source: Features, target: Features) -> None:
        """Reuse the matrix of `source` for `target`, which differs only outside the rows' range.
        Imputations may lie there, so incomplete rows prevent it."""
        if not len(self.incomplete):
            self._features[id(target)] = target, self.get_features(source)

    def get_pairs(self, component: Component) -> Pairs:
        key = id(component.features), len(component.starts)
        if key not in self._pairs:
            self._pairs[key] = build_pairs(self.get_features(component.features), component.starts)
        return self._pairs[key]

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[()]]:
        # The caches are keyed by id(), which is invalid in another process.
        return partial(
            type(self), **{f.name: getattr(self, f.name) for f in fields(self) if f.init}
        ), ()
