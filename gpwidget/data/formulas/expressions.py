"""Parsing, name resolution and evaluation of the Python expressions in a formula."""

import ast
import builtins
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Bools
from gpwidget.data import misread
from gpwidget.data.columns import to_native_dtype
from gpwidget.data.formulas.operators import infer_type, to_float
from gpwidget.data.formulas.r_semantics import (
    COLUMNS,
    EXACT_COLUMNS,
    OPERATOR_FUNCTIONS,
    RSemantics,
)
from gpwidget.data.formulas.vocabulary import BUILTIN_NAMES, LEGACY_FUNCTIONS, STATEFUL_FUNCTIONS
from gpwidget.data.messages import format_quoted, format_suggestion

MAX_DEPTH = 250  # the ast module traverses expressions recursively
_QUOTED_OR_CARET = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|\^""")
_QUOTED_OR_LOGICAL = re.compile(r"""("[^"]*"|'[^']*')|&|\||!(?!=)|\bis\.na(?=\()""")
# Python's keywords have the precedence of R's logical operators; its & and | bind more tightly.
_R_TOKENS = {"&": " and ", "|": " or ", "!": " not ", "is.na": "is_na"}
_PYTHON_ONLY_NODES = (ast.Lambda, ast.comprehension, ast.IfExp)
_HANDLES_MISSING = re.compile(r"\.(fillna|isnan?|isnull|notna|notnull|nan_to_num)\(")
# math.log is not vectorized, and formulaic's scale would not keep the training statistics.
_INCOMPATIBLE_PACKAGES = ("math", "formulaic")


@dataclass(frozen=True)
class Expression:
    """An input or a response. If `code` is empty, it is the column named `label`."""

    label: str
    columns: tuple[str, ...]
    code: str = ""
    state: dict[str, Any] = field(default_factory=dict)  # training statistics of center(), scale()
    hides_missing: bool = False  # True if a Python comparison would map NaN to False
    r_semantics: bool = False  # False in saved formats 1 and 2, which used Python's operators

    def evaluate_rows(self, frame: pd.DataFrame, variables: Mapping[str, Any]) -> pd.Series:
        """Return one value per row of `frame`. The first call fills `state`."""
        if not self.code:
            return frame[self.label]
        columns = {name: to_native_dtype(frame[name]) for name in self.columns}
        try:
            with np.errstate(all="ignore"):
                result = self._evaluate_code(columns, variables)
        except Exception as error:
            for column in columns.values():
                misread.check_series(column)
            raise ValueError(f"Could not compute {self.label}: {error}") from error
        if np.shape(result) != (len(frame),):
            raise ValueError(
                f"{self.label} must give one value per row, but gave the shape {np.shape(result)}."
            )
        result = result.array if isinstance(result, pd.Series) else result
        series = pd.Series(result, index=frame.index, name=self.label)
        if series.dtype == "boolean" and not series.hasnans:
            series = series.astype(bool)
        if self.hides_missing:
            series = series.mask(self.has_missing_source(frame))
        return series

    def has_missing_source(self, frame: pd.DataFrame) -> Bools:
        """Return a mask of the rows in which any of `columns` is missing."""
        return np.any([to_native_dtype(frame[name]).isna() for name in self.columns], axis=0)

    def _evaluate_code(self, columns: dict[str, pd.Series], variables: Mapping[str, Any]) -> Any:
        names = {
            **BUILTIN_NAMES,
            **(OPERATOR_FUNCTIONS if self.r_semantics else LEGACY_FUNCTIONS),
            **variables,
            COLUMNS: {name: _promote_numbers(column) for name, column in columns.items()},
            EXACT_COLUMNS: columns,
        }
        tree = ast.parse(self.code, mode="eval")
        # `state` is keyed by each call's source, so unparse all calls before modifying the tree.
        stateful = [
            (node.func, ast.unparse(node))
            for node in ast.walk(tree)
            if isinstance(node, ast.Call)
            and isinstance(node.func, ast.Name)
            and node.func.id in STATEFUL_FUNCTIONS.keys() - variables.keys()
        ]
        if self.r_semantics:
            tree.body = RSemantics(variables).visit(tree.body)
        for function, source in stateful:
            names[source] = partial(
                STATEFUL_FUNCTIONS[function.id], self.state.setdefault(source, {})
            )
            function.id = source
        return eval(compile(ast.fix_missing_locations(tree), "<formula>", "eval"), names)


def _promote_numbers(column: pd.Series) -> pd.Series:
    """Convert a numeric `column` to float64, since integer arithmetic can overflow."""
    return column if infer_type(column) == "boolean" else to_float(column)


def parse_python(source: str, columns: Collection[str]) -> ast.expr:
    """Parse an expression, with quoted and dotted column names as single names, and ^ as power."""

    def translate_token(match: re.Match[str]) -> str:
        return match[1] or ("**" if match[2] is None else f"Q({match[2].strip()!r})")

    class NameNormalizer(ast.NodeTransformer):
        def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
            dotted = ast.unparse(node)
            return ast.Name(dotted) if dotted in columns else self.generic_visit(node)

        def visit_Call(self, node: ast.Call) -> ast.AST:
            match node:
                case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                    return ast.Name(name)
            return self.generic_visit(node)

    source = source.strip()
    if source in columns:
        return ast.Name(source)
    python = _QUOTED_OR_CARET.sub(translate_token, source).replace("as.factor(", "factor(")
    try:
        tree = _parse_with_r_precedence(python)
    except (RecursionError, MemoryError):
        tree = None
    except SyntaxError:
        raise ValueError(
            f"Could not read {format_quoted(source)} in the formula. "
            "Put backticks around a name with spaces or symbols, as in `body mass`."
        ) from None
    if tree is None or _measure_depth(tree) > MAX_DEPTH:
        raise ValueError(
            f"{format_quoted(source)} chains too many operations; the limit is {MAX_DEPTH}. "
            "Compute it as a column. Inside gp() or linear(), separate the inputs with commas."
        )
    return NameNormalizer().visit(tree)


def _parse_with_r_precedence(source: str) -> ast.expr:
    """Parse `source` so that &, | and ! bind less tightly than comparisons, as in R."""
    translated = _QUOTED_OR_LOGICAL.sub(lambda match: match[1] or _R_TOKENS[match[0]], source)
    tree = ast.parse(f"({translated})", mode="eval").body
    if translated == source or _measure_depth(tree) > MAX_DEPTH:
        return tree
    if any(isinstance(node, _PYTHON_ONLY_NODES) for node in ast.walk(tree)):
        return ast.parse(f"({source})", mode="eval").body
    return _ElementwiseLogic().visit(tree)


class _ElementwiseLogic(ast.NodeTransformer):
    """Rewrites `and`, `or` and `not` as &, | and ~."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        symbol = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda a, b: ast.BinOp(a, symbol, b), map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        symbol = ast.Invert() if isinstance(node.op, ast.Not) else node.op
        return ast.UnaryOp(symbol, self.visit(node.operand))


def _measure_depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def compile_expression(
    tree: ast.expr, frame: pd.DataFrame, context: Mapping[str, Any], variables: dict[str, Any]
) -> Expression:
    """Resolve each name in `tree` to a column, a built-in or a variable in `context`.

    Modifies `tree` in place, and adds the referenced `context` entries to `variables`.
    """
    if isinstance(tree, ast.Name):
        require_columns(frame, [tree.id])
        return Expression(tree.id, (tree.id,))
    label = ast.unparse(tree)
    resolver = _Resolver(frame, context, variables)
    code = ast.unparse(resolver.visit(tree))
    if not resolver.columns:
        raise ValueError(f"{label} uses no column of the data. Add it as a column.")
    semantics = RSemantics(variables)
    semantics.visit(ast.parse(code, mode="eval").body)
    hides_missing = semantics.has_python_comparison and not _HANDLES_MISSING.search(code)
    columns = tuple(resolver.columns)
    return Expression(label, columns, code, hides_missing=hides_missing, r_semantics=True)


class _Resolver(ast.NodeTransformer):
    """Rewrites column names as subscripts of COLUMNS, and validates all other names."""

    def __init__(
        self, frame: pd.DataFrame, context: Mapping[str, Any], variables: dict[str, Any]
    ) -> None:
        self.frame, self.context, self.variables = frame, context, variables
        self.columns: dict[str, None] = {}
        self.local: set[str] = set()  # bound by enclosing lambdas and comprehensions

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.local:
            return node
        if node.id not in self.frame.columns:
            self._resolve_name(node.id, called=False)
            return node
        self.columns[node.id] = None
        return ast.Subscript(ast.Name(COLUMNS), ast.Constant(node.id))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Name) or node.func.id in self.local:
            return self.generic_visit(node)
        self._resolve_name(node.func.id, called=True)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name):
            scopes = self.frame, self.context, BUILTIN_NAMES, self.local
            if not any(node.value.id in names for names in scopes):
                require_columns(self.frame, [ast.unparse(node)])  # raises for a misspelt name
        return self.generic_visit(node)

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        outer = self.local
        self.visit(node.args)
        self.local = outer | {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        node.body = self.visit(node.body)
        self.local = outer
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        node.value = self.visit(node.value)
        self.local = self.local | {node.target.id}
        return node

    def _visit_comprehension(self, node: Any) -> ast.AST:
        outer, loops = self.local, node.generators
        for loop in loops:
            loop.iter = self.visit(loop.iter)
            bound = (name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name))
            self.local = self.local.union(bound)
            loop.ifs = [self.visit(condition) for condition in loop.ifs]
        node.generators = []
        self.generic_visit(node)
        self.local, node.generators = outer, loops
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    def _resolve_name(self, name: str, called: bool) -> None:
        value = self.context.get(name)
        package = str(getattr(value, "__module__", "")).partition(".")[0]
        # A non-callable variable, such as C = 1.0, must not shadow a built-in function.
        is_incompatible = (called and not callable(value)) or package in _INCOMPATIBLE_PACKAGES
        if name in self.context and not (is_incompatible and name in BUILTIN_NAMES):
            if value is not BUILTIN_NAMES.get(name) or value is None:
                self.variables[name] = value
        elif called and name not in BUILTIN_NAMES and not hasattr(builtins, name):
            raise ValueError(f"The formula calls {name}(), which is not defined.")
        elif not called and name not in (*BUILTIN_NAMES, "float", "int", "str", "bool"):
            require_columns(self.frame, [name])


def require_columns(frame: pd.DataFrame, names: Collection[str]) -> None:
    """Raise ValueError if `frame` lacks any of `names`."""
    for name in names:
        if name not in frame.columns:
            hint = misread.diagnose_missing_column(frame, name) or format_suggestion(
                name, frame.columns
            )
            raise ValueError(f"The data have no column {format_quoted(name)}. {hint}")
