"""gp(a, b): a smooth function of its inputs. `model.assembly` builds a formula's first gp()."""

import ast

from gpwidget._types import Floats
from gpwidget.data.table import Table, Term
from gpwidget.model import log_priors
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.log_priors import EXTRA_AMPLITUDE_PRIOR
from gpwidget.model.structure import Component
from gpwidget.model.terms import scalings
from gpwidget.model.terms.kind import TermKind

_BANDWIDTHS = Bandwidths(per_block=log_priors.make_half_cauchy())


class GPTerm(TermKind):
    usage = "gp(a, b)"
    separators = ast.Add, ast.Mult
    wraps = True

    def build_components(self, table: Table, values: Floats, term: Term) -> list[Component]:
        columns = scalings.build_columns(
            values, table.schema, scalings.find_varying_inputs(values, term.inputs)
        )
        return [Component(columns, "se", _BANDWIDTHS, EXTRA_AMPLITUDE_PRIOR, term.label)]
