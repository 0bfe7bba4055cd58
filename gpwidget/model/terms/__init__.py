"""The kinds of additive term of f, keyed by their function name in a formula."""

from gpwidget.data.formulas import grouping
from gpwidget.model.terms.gp import GPTerm
from gpwidget.model.terms.groups import GroupTerm
from gpwidget.model.terms.kind import TermKind
from gpwidget.model.terms.linear import LinearTerm
from gpwidget.model.terms.periodic import PeriodicTerm

TERMS: dict[str, TermKind] = {
    "gp": GPTerm(),
    "linear": LinearTerm(),
    "periodic": PeriodicTerm(),
    grouping.KIND: GroupTerm(),
}
