"""linear(a, b): a slope for each numeric input, and an effect for each level of a factor."""

import ast
from dataclasses import replace

from gpwidget._types import Floats
from gpwidget.data.table import Table, Term
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.log_priors import EXTRA_AMPLITUDE_PRIOR, LogPrior
from gpwidget.model.structure import Component
from gpwidget.model.terms import scalings
from gpwidget.model.terms.kind import TermKind

# Up to _MAX_FIXED_VARIANCE_SLOPES inputs cannot identify the slopes' prior variance, so their sd is
# fixed at _RELATIVE_SLOPE_SD times the slope that would explain all the variance of y.
_MAX_FIXED_VARIANCE_SLOPES = 3
_RELATIVE_SLOPE_SD = 2.0


class LinearTerm(TermKind):
    usage = "linear(a, b)"
    separators = (ast.Add,)

    def build_components(self, table: Table, values: Floats, term: Term) -> list[Component]:
        inputs = scalings.find_varying_inputs(values, term.inputs)
        columns = scalings.build_columns(values, table.schema, inputs)
        centred = replace(columns, low=columns.low + columns.span / 2)
        variance: LogPrior | float = EXTRA_AMPLITUDE_PRIOR
        if len(inputs) <= _MAX_FIXED_VARIANCE_SLOPES:
            variance = _RELATIVE_SLOPE_SD**2 / float(centred(values).var(axis=0).mean())
        return [Component(centred, "linear", Bandwidths(), variance, term.label)]
