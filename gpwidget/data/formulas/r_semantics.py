"""Rewrites the syntax tree of a Python expression so that it evaluates as in R."""

import ast
import operator
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from gpwidget.data.formulas import operators
from gpwidget.data.formulas.vocabulary import BUILTIN_NAMES

COLUMNS = "_columns"  # numeric columns as float64, for arbitrary Python code
EXACT_COLUMNS = "_exact_columns"  # columns in their original types, for `operators`

_ARITHMETIC: dict[str, Any] = {
    **{"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Div": operator.truediv},
    **{"FloorDiv": operator.floordiv, "Mod": operator.mod, "Pow": operator.pow},
    **{"USub": operator.neg, "UAdd": operator.pos},
}
_LOGICAL: dict[str, Any] = {
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
    "Invert": operator.invert,
}
_COMPARISONS: dict[str, Any] = {
    **{"Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le},
    **{"Gt": operator.gt, "GtE": operator.ge},
}
# Keyed by the class name of the operator's node. The brackets prevent clashes with user names.
OPERATOR_FUNCTIONS: dict[str, Any] = {
    **{f"<{name}>": partial(operators.apply_arithmetic, f) for name, f in _ARITHMETIC.items()},
    **{f"<{name}>": partial(operators.apply_logical, f) for name, f in _LOGICAL.items()},
    **{f"<{name}>": partial(operators.apply_comparison, f) for name, f in _COMPARISONS.items()},
    "<where>": operators.select_by_condition,
    "<float>": operators.to_float,
}
# Functions that accept any column type. All other built-in functions receive float64.
_TYPE_PRESERVING = ("I", "C", "factor", "interaction", "ifelse", "is_na")


class RSemantics(ast.NodeTransformer):
    """Replaces operators by calls of `OPERATOR_FUNCTIONS`.

    Inside code that R does not define (methods, lambdas, the caller's functions), comparisons and
    logical operators remain Python's, because that code may not accept nullable booleans.
    """

    def __init__(self, variables: Collection[str]) -> None:
        self.variables = variables
        self.in_python_code = False
        self.has_python_comparison = False

    def generic_visit(self, node: ast.AST) -> ast.AST:
        previous, self.in_python_code = self.in_python_code, True
        super().generic_visit(node)
        self.in_python_code = previous
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return self._rewrite_operator(node, node.op, [node.left, node.right])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return self._rewrite_operator(node, node.op, [node.operand])

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        is_supported = len(node.ops) == 1 and type(node.ops[0]).__name__ in _COMPARISONS
        if is_supported and not self.in_python_code:
            return self._rewrite_operator(node, node.ops[0], [node.left, *node.comparators])
        self.has_python_comparison = True
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case _ if self.in_python_code:
                return self.generic_visit(node)
            case ast.Attribute(ast.Name("np"), "where") if len(node.args) == 3:
                name = "ifelse"
                node.func = ast.Name("<where>", ast.Load())
            case ast.Attribute(ast.Name("np"), name) if _is_float_ufunc(name):
                pass
            case ast.Name(name) if name in BUILTIN_NAMES and name not in self.variables:
                pass
            case _:
                return self.generic_visit(node)
        node.args = [self._rewrite_argument(name, argument) for argument in node.args]
        for keyword in node.keywords:
            keyword.value = self._rewrite_argument(name, keyword.value)
        return node

    def _rewrite_argument(self, function_name: str, node: ast.expr) -> ast.expr:
        node = self.visit(_to_exact_column(node))
        if function_name in _TYPE_PRESERVING or isinstance(node, ast.Starred):
            return node
        return ast.Call(ast.Name("<float>", ast.Load()), [node], [])

    def _rewrite_operator(self, node: ast.expr, symbol: ast.AST, operands: list[ast.expr]) -> Any:
        name = type(symbol).__name__
        if f"<{name}>" not in OPERATOR_FUNCTIONS or (self.in_python_code and name in _LOGICAL):
            return self.generic_visit(node)
        arguments = list(map(self.visit, map(_to_exact_column, operands)))
        return ast.Call(ast.Name(f"<{name}>", ast.Load()), arguments, [])


def _is_float_ufunc(name: str) -> bool:
    function = getattr(np, name, None)
    return isinstance(function, np.ufunc) and "d" * function.nin + "->d" in function.types


def _to_exact_column(node: ast.expr) -> ast.expr:
    match node:
        case ast.Subscript(ast.Name(name) as mapping) if name == COLUMNS:
            mapping.id = EXACT_COLUMNS
    return node
