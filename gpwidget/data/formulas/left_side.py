"""A formula's left side: its values, its transform, cbind(), Surv() and censored()."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpwidget.data.formulas.expressions import Expression, parse_python
from gpwidget.data.formulas.recipe import Recipe
from gpwidget.data.formulas.syntax import split_sides
from gpwidget.data.formulas.term_checks import check_domain, has_equal_values
from gpwidget.data.response import as_response_series

INVERTIBLE = ("log", "log2", "log10", "log1p", "sqrt")
# The parameter names of each function that marks censored rows, and an example of its use.
_CENSORING_FUNCTIONS = {
    "Surv": (("time", "event"), "Surv(time, event) takes a time and whether it was observed"),
    "censored": (
        ("y", "lower", "upper"),
        "censored(y, lower=0, upper=100) takes one or two limits",
    ),
}


def parse_cbind_arguments(tree: ast.expr) -> list[ast.expr]:
    """Return the arguments of cbind(), or [] if `tree` is another expression."""
    match tree:
        case ast.Call(ast.Name("cbind"), [_, _, *_] as arguments, []):
            return arguments
        case ast.Call(ast.Name("cbind")):
            raise ValueError("cbind() takes two or more columns, without names, as in cbind(a, b).")
    return []


def parse_censoring_arguments(tree: ast.expr) -> dict[str, ast.expr]:
    """Return the arguments of Surv() or censored() by name, or {} for another expression."""
    match tree:
        case ast.Call(ast.Name(name), arguments, keywords) if name in _CENSORING_FUNCTIONS:
            names, usage = _CENSORING_FUNCTIONS[name]
            bound = dict(zip(names, arguments, strict=False))
            bound |= {str(keyword.arg): keyword.value for keyword in keywords}
            is_complete = names[0] in bound and 1 < len(bound) == len(arguments) + len(keywords)
            if not (is_complete and bound.keys() <= set(names)):
                raise ValueError(f"{usage}; got {ast.unparse(tree)}.")
            return bound
    return {}


def count_responses(formula: str | None) -> int:
    """Return the number of columns on the left side of `formula`, or 0 if it has none."""
    left = "" if formula is None else split_sides(formula)[0]
    if re.match(r"\(*\s*cbind\s*\(", left):
        return len(parse_cbind_arguments(parse_python(left, ()))) or 1
    return 1 if left else 0


def detect_response_transform(tree: ast.expr, variables: Mapping[str, Any]) -> dict[str, Any]:
    match tree:
        case ast.Name():
            return {}
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name(), name) as function, [inner], []):
            resolved = variables.get(ast.unparse(function).partition(".")[0], np)
            if name in INVERTIBLE and (resolved is np or resolved is getattr(np, name)):
                return {"transform": name, "original": ast.unparse(inner)}
    return {"transform": "other"}


def evaluate_response(
    recipe: Recipe, response: Expression, frame: pd.DataFrame, y: Any
) -> pd.Series:
    left = recipe.evaluate_response(frame)
    check_domain(response, frame, left)
    # scikit-learn's model selection passes y for scoring, so accept a y equal to the left side.
    if y is not None and not has_equal_values(left, as_response_series(y)):
        raise ValueError(
            f"y differs from the formula's left side, {response.label}. "
            "With a formula, give the table alone."
        )
    return left
