"""The interface of a formula term: its syntax, and the components that it adds to f."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from gpwidget._types import Floats
from gpwidget.data.formulas.calls import Syntax
from gpwidget.data.table import Table, Term
from gpwidget.model.structure import Component


class TermKind(Syntax, ABC):
    """Builds a term's components, each of which is only features, a kernel name and priors.

    The solvers, the compiled likelihood and the reports therefore need no code specific to a kind.
    """

    # The dataclasses that this kind's components add to a saved model, keyed by serialised name.
    records: ClassVar[Mapping[str, type]] = {}

    @abstractmethod
    def build_components(self, table: Table, values: Floats, term: Term) -> list[Component]:
        """Return the components of `term`; one of its inputs must vary in the rows `values`."""
