"""(1 + x | g): each group's deviation from f, in intercept and in slope.

Each effect is a component with one variance. A slope is centred at a pivot, the value of x at which
a group's intercept and slope are uncorrelated. The pivot thus determines their correlation.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.data.formulas.grouping import KIND, POPULATION
from gpwidget.data.messages import format_quoted
from gpwidget.data.table import Table, Term
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.features import Features
from gpwidget.model.log_priors import EXTRA_AMPLITUDE_PRIOR, LogPrior, make_normal
from gpwidget.model.structure import Component, Structure
from gpwidget.model.terms.kind import TermKind

MAX_SLOPE_LEVELS = 20
_PIVOT_PRIOR = make_normal(0, 2)


@dataclass(frozen=True)
class GroupDesign(Features):
    """The design columns of a group effect, which are 0 for `POPULATION`, then the group id.

    `inputs` are the id and optionally x. Without x the design is a column of ones. A numeric x has
    one column, in sds from the pivot, which lies `shapes[0]` sds from `centre`. A factor x has one
    column for each of its `levels`, and one for an unseen level.
    """

    centre: float = 0.0
    sd: float = 1.0
    levels: int = 0
    tunable: bool = False

    def __call__(self, values: Floats) -> Floats:
        columns = self.build_columns(values) * self._is_in_group(values)
        return np.asfortranarray(np.c_[columns, values[:, self.inputs[0]]])

    def build_columns(self, values: Floats) -> Floats:
        if len(self.inputs) == 1:
            return np.ones((len(values), 1))
        x = values[:, self.inputs[1:]]
        if self.levels:
            return 1.0 * (np.minimum(x, self.levels) == np.arange(self.levels + 1))
        return np.nan_to_num((x - self.centre) / self.sd) - self.shapes

    @property
    def is_slope(self) -> bool:
        return len(self.inputs) > 1 and not self.levels

    @property
    def starts(self) -> Ints:
        return np.zeros(1, np.intp)

    @property
    def used_inputs(self) -> Ints:
        """An empty array, since per-input reports exclude group effects."""
        return self.inputs[:0]

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        return slopes[:, :, :1] * self._compute_tangent(values)[:, None]

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        return self._compute_tangent(values) ** 2 * precisions[0]

    def get_shape_priors(self) -> dict[int, LogPrior]:
        return {0: _PIVOT_PRIOR} if self.tunable else {}

    def _is_in_group(self, values: Floats) -> Floats:
        return 1.0 * (values[:, self.inputs[:1]] != POPULATION)

    def _compute_tangent(self, values: Floats) -> Floats:
        return self._is_in_group(values) * np.arange(len(self.inputs)) * self.is_slope / self.sd


class GroupTerm(TermKind):
    usage = "(1 | g) or (1 + x | g)"
    records: ClassVar[Mapping[str, type]] = {"group_design": GroupDesign}

    def build_components(self, table: Table, values: Floats, term: Term) -> list[Component]:
        id, *slopes = term.inputs
        intercept = term.constants["intercept"]
        pivots = intercept and term.constants["correlated"]
        designs = [GroupDesign(np.array([id]), np.zeros(1))] * intercept
        designs += [
            _build_slope_design(table, values, id, x, pivots) for x in slopes if table.varying[x]
        ]
        return [
            Component(design, "grouped", Bandwidths(), EXTRA_AMPLITUDE_PRIOR, term.label)
            for design in designs
        ]


def get_group_designs(structure: Structure) -> dict[int, GroupDesign]:
    """Return the design of each group effect, by component index."""
    maps = enumerate(component.features for component in structure.components)
    return {index: design for index, design in maps if isinstance(design, GroupDesign)}


def count_effects_by_id(table: Table) -> list[int]:
    """Return the number of effects of each id, in descending order of group count."""
    levels, widths = table.schema.levels, Counter[int]()
    for term in (term for term in table.terms if term.kind == KIND):
        id, *slopes = term.inputs
        widths[id] += term.constants["intercept"] + sum(
            len(levels[x]) if x in levels else 1 for x in slopes
        )
    return [widths[id] * len(levels[id]) for id in sorted(widths, key=lambda id: -len(levels[id]))]


def _build_slope_design(
    table: Table, values: Floats, id: int, input: int, pivots: bool
) -> GroupDesign:
    """Return the design of a slope, which is centred at x = 0 unless `pivots` is True."""
    design, schema = GroupDesign(np.array([id, input]), np.zeros(1)), table.schema
    if input not in schema.levels or input in schema.ordered:
        centre = float(np.nanmean(values[:, input])) * pivots
        sd = float(np.sqrt(np.nanmean((values[:, input] - centre) ** 2)))
        return replace(design, centre=centre, sd=sd, tunable=pivots)
    if len(schema.levels[input]) > MAX_SLOPE_LEVELS:
        name, groups = schema.names[input], schema.names[id]
        raise ValueError(
            f"A factor before the | may have {MAX_SLOPE_LEVELS} levels, but {format_quoted(name)} "
            f"has {len(schema.levels[input]):,}. Write (1 | {groups}) + (1 | {groups}:{name})."
        )
    return replace(design, levels=len(schema.levels[input]))
