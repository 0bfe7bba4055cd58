"""The call syntax of a formula component: name(inputs, constants)."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from gpwidget.data.table import Term


class Syntax:
    """The parser's interface to a kind of term. `model.terms.kind` adds the semantics."""

    usage: ClassVar[str]  # shown when a call cannot be parsed
    # The number of inputs; None means one or more.
    arity: ClassVar[int | None] = None
    # Names of the optional non-column arguments, passed after the inputs or by keyword.
    constants: ClassVar[tuple[str, ...]] = ()
    # The operators accepted as input separators, in addition to commas.
    separators: ClassVar[tuple[type[ast.operator], ...]] = ()
    # Whether cyclic() and sphere() may be among the inputs.
    wraps: ClassVar[bool] = False

    def validate_term(self, term: Term, inputs: pd.DataFrame, constants: dict[str, Any]) -> Term:
        """Validate `inputs` and `constants`, and return `term` with the constants set."""
        return replace(term, constants=constants)

    def parse_arguments(self, call: ast.Call) -> tuple[list[ast.expr], dict[str, ast.expr]]:
        """Return the input expressions of `call`, and its constants by name."""
        inputs = call.args[: self.arity]
        constants = dict(zip(self.constants, call.args[len(inputs) :], strict=False))
        constants |= {str(keyword.arg): keyword.value for keyword in call.keywords}
        has_no_extra_arguments = len(inputs) + len(constants) == len(call.args) + len(call.keywords)
        if (
            len(inputs) < (self.arity or 1)
            or not has_no_extra_arguments
            or constants.keys() - self.constants
        ):
            raise ValueError(f"Could not read {ast.unparse(call)}. Write {self.usage}.")
        name = ast.unparse(call.func)
        return [each for tree in inputs for each in self._split_inputs(name, tree)], constants

    def _split_inputs(self, name: str, tree: ast.expr) -> Iterator[ast.expr]:
        if not isinstance(tree, ast.BinOp):
            yield tree
        elif isinstance(tree.op, self.separators):
            yield from self._split_inputs(name, tree.left)
            yield from self._split_inputs(name, tree.right)
        else:
            raise ValueError(
                f"For arithmetic inside {name}(), write {name}(I({ast.unparse(tree)}))."
            )
