"""Fit problems in which f plus noise is known to lie in an interval: censoring, and ranks."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from gpwidget._types import Floats
from gpwidget.data.messages import format_quoted
from gpwidget.data.replicates import Groups, group_rows
from gpwidget.data.table import Table
from gpwidget.families.gaussian import Gaussian
from gpwidget.families.intervals import Intervals, compute_truncated_moments
from gpwidget.families.ordinal import Ordinal
from gpwidget.inference.problem import Problem, SamplerSettings
from gpwidget.model.assembly import NOISE_PRIOR
from gpwidget.model.settings import ModelSettings
from gpwidget.model.structure import Structure
from gpwidget.model.transforms import PowerTransform

# The initial power of a time, at which an exponential variable is nearly normal.
_TIME_POWER = 0.25
# Censored times may far exceed the observed ones, so the transform's knee is this many times those.
_TIME_KNEE = 1e6
# Clipping a normal variable multiplies its sd by about the unclipped fraction to this power.
_CLIPPED_SD_EXPONENT = 0.7
# An extreme response is a point mass if it has this many rows and this fraction of all, and this
# many times the rows of any value between the extremes, of which there must be this many.
_MIN_PILE_ROWS, _MIN_PILE_FRACTION, _MIN_PILE_RATIO, _MIN_INTERIOR_VALUES = 10, 0.05, 5, 10
# Quadrature nodes for the mean of a clipped variable, whose error is then below 1% of the sd.
_CLIPPED_NODE_COUNT = 32
# The likelihood does not bound the noise variance from below for separable ranks.
_RANK_NOISE_PRIOR = NOISE_PRIOR.with_bounds(log(1e-3))


@dataclass(frozen=True)
class CensoredProblem(Problem):
    """A Gaussian response with `table.censoring`. Only identical rows are pooled."""

    has_sites: ClassVar[bool] = True

    @cached_property
    def groups(self) -> Groups:
        table, y, rows = self.table, self.table.y - self.offsets, self.is_exact
        counted = np.ones(len(y), bool)
        # Censored rows tie at their limits, so only the exact rows can reveal duplicates.
        if rows.any() and not group_rows(table.keys[rows], y[rows]).counted.all():
            counted = group_rows(table.keys, y, row_weights=self.weights).counted
        keys = np.c_[table.keys, y, self.censoring, self.known_noise_sd]
        groups = group_rows(
            keys, y, drop_copies=False, row_weights=self.weights * (counted + 1e-10)
        )
        return replace(groups, counted=counted)

    @cached_property
    def observations(self) -> Intervals:
        groups, (centre, scale) = self.groups, self.standardisation
        assert self.censoring is not None
        censoring, sds = self.censoring[groups.first], self.known_noise_sd[groups.first]
        # An outlier's interval is the whole line, so it carries no information.
        y, is_outlier = (self.y - self.offsets)[groups.first], self.outlying[groups.first]
        below, above = (np.where((censoring == side) | is_outlier, np.inf, 0.0) for side in (-1, 1))
        return _build_intervals(self, (y - centre) / scale, below, above, sds**-2)

    @property
    def scale_factor(self) -> float:
        exact_fraction = np.average(self.is_exact, weights=self.weights)
        return max(float(exact_fraction), 1 / len(self.y)) ** -_CLIPPED_SD_EXPONENT

    @property
    def may_transform(self) -> bool:
        table = self.table
        if table.schema.target.is_time and table.has_components:
            return False  # the components add to the log of the time
        # A transform bounds y below by 0, so it gives no probability to values below that limit.
        is_positive = not np.any((table.censoring == -1) & (table.y <= 0))
        return super().may_transform and is_positive and bool(np.ptp(table.y))

    @property
    def may_tune_power(self) -> bool:
        return self.may_transform

    @property
    def initial_transform(self) -> PowerTransform | None:
        if not self.table.schema.target.is_time:
            return super().initial_transform
        transform = PowerTransform.from_responses(self.table.y, _TIME_POWER * self.may_transform)
        return replace(transform, knee=_TIME_KNEE * transform.knee)

    def compute_slope_unit(self, structure: Structure, point: Floats) -> float:
        is_time = self.table.schema.target.is_time
        return 1.0 if is_time else super().compute_slope_unit(structure, point)

    def build_structures(self) -> list[Structure]:
        table, model = self.table, self.model
        if not self.is_exact.any():
            raise ValueError(
                f"Every row of {format_quoted(table.schema.response)} is censored, so its level "
                "and noise cannot be estimated. Check which rows are marked as censored."
            )
        is_learned = all(isinstance(v, str) for v in (model.noise_sd, model.amplitude, model.mean))
        is_given = table.noise_sd is not None or table.offset is not None
        if table.schema.target.is_time and (is_given or not is_learned):
            raise ValueError(
                "Surv() transforms the time, so it takes no offset and no numeric noise_sd, "
                "amplitude or mean. For those, write censored(log(time), upper=limit)."
            )
        if model.robust is True:
            raise ValueError("robust=True cannot be combined with a censored response.")
        return super().build_structures()


@dataclass(frozen=True)
class PiledProblem(CensoredProblem):
    """A Tobit model, for a response with a point mass at its minimum or maximum."""

    @property
    def family(self) -> Gaussian:
        return Gaussian(nodes=_CLIPPED_NODE_COUNT, tails=self.tails)

    @cached_property
    def limits(self) -> tuple[float, float]:
        values, indices = np.unique(self.table.y, return_inverse=True)
        counts = np.bincount(indices, self.table.weights).astype(float)
        if len(values) < _MIN_INTERIOR_VALUES + 2:
            return -np.inf, np.inf
        threshold = max(_MIN_PILE_FRACTION * counts.sum(), _MIN_PILE_RATIO * counts[1:-1].max())
        is_piled = counts[[0, -1]] >= max(threshold, _MIN_PILE_ROWS)
        lower, upper = np.where(is_piled, values[[0, -1]], [-np.inf, np.inf]).tolist()
        return lower, upper

    @cached_property
    def censoring(self) -> Floats:
        return 1.0 * (self.table.y == self.limits[1]) - (self.table.y == self.limits[0])

    @property
    def initial_transform(self) -> PowerTransform | None:
        transform = super().initial_transform
        return transform and replace(transform, limits=self.limits)


def build_numeric_problem(table: Table, model: ModelSettings, sampling: SamplerSettings) -> Problem:
    """Return the problem for a numeric response. Point masses need a transform, for its limits."""
    if table.censoring is not None:
        return CensoredProblem(table, model, sampling)
    piled = PiledProblem(table, model, sampling)
    is_allowed = model.robust is not True and sampling.solver != "vecchia"
    if is_allowed and piled.initial_transform and piled.censoring.any():
        return piled
    return Problem(table, model, sampling)


@dataclass(frozen=True)
class OrdinalProblem(Problem):
    """Ranks, for which f plus the noise has a mean near 0 and a variance near 1.

    Its mean and variance are sampled, which is equivalent to shifting and scaling the cut points.
    """

    has_noise: ClassVar[bool] = False
    has_sites: ClassVar[bool] = True

    cut_points: tuple[float, ...] = ()  # empty for the normal quantiles of the ranks' frequencies

    @cached_property
    def family(self) -> Ordinal:
        ranks, class_count = self.table.y.astype(np.intp), len(self.table.schema.target.classes)
        totals = np.cumsum(np.bincount(ranks, self.weights, class_count) + self.weights.min() / 100)
        return Ordinal(self.cut_points or tuple(ndtri(totals[:-1] / totals[-1]).tolist()))

    @cached_property
    def groups(self) -> Groups:
        keys = np.c_[self.table.keys, self.y]
        return group_rows(keys, self.y, drop_copies=False, row_weights=self.weights)

    @cached_property
    def standardisation(self) -> tuple[float, float]:
        return 0.0, 1.0

    @cached_property
    def observations(self) -> Intervals:
        edges, ranks = np.r_[-np.inf, self.family.cut_points, np.inf], self.groups.mean.astype(int)
        y = compute_truncated_moments(edges[:-1], edges[1:])[1][ranks]
        return _build_intervals(self, y, y - edges[ranks], edges[ranks + 1] - y)

    def compute_slope_unit(self, structure: Structure, point: Floats) -> float:
        return float(structure.compute_noise_variance(point) ** -0.5)

    def build_structures(self) -> list[Structure]:
        if self.table.offset is not None:
            raise ValueError("Ordered labels take no offset, since f has no fixed unit.")
        return [replace(each, noise=_RANK_NOISE_PRIOR) for each in super().build_structures()]


def _build_intervals(
    problem: Problem, y: Floats, below: Floats, above: Floats, precision: float | Floats = 1.0
) -> Intervals:
    table, groups, ones = problem.table, problem.groups, np.ones(len(y))
    values, weight = table.values[groups.first], groups.count * precision
    rows = Intervals(values, y, weight, ones, 0 * ones, below, above, repeats=groups.count)
    return rows.with_missing_values(table.missing_values, groups)
