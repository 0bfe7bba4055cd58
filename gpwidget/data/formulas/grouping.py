"""Parsing of group effects such as (1 + x | g), and encoding of their ids."""

import ast
from collections.abc import Callable, Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpwidget._types import Floats
from gpwidget.data.columns import MISSING_LEVEL, Column, read_factor, to_native_dtype
from gpwidget.data.formulas.expressions import Expression, parse_python
from gpwidget.data.messages import format_quoted

KIND = "|"  # `Term.kind` of a group effect, whose first input is the id
# The id that requests the population-level prediction, averaged over groups.
POPULATION = -1.0


@dataclass(frozen=True)
class GroupTerm:
    """A parsed (effects | groups). Each of `groupings` lists the columns that define a grouping."""

    effects: str
    slopes: list[ast.expr]
    intercept: bool
    correlated: bool
    groupings: list[list[ast.expr]]

    @classmethod
    def from_source(
        cls, effects: str, bar: str, groups: str, columns: Collection[str]
    ) -> "GroupTerm":
        slopes, intercept = [], True
        for adds, tree in _iter_summands(parse_python(effects, columns)):
            if isinstance(tree, ast.Constant) and tree.value in (0, 1):
                intercept = adds == bool(tree.value)
            elif adds and not isinstance(tree, ast.BinOp):
                slopes.append(tree)
            else:
                raise ValueError(
                    f"Could not read {format_quoted(effects)} before the {bar}. Join inputs with "
                    "+, and put arithmetic inside I(), as in (1 + a + I(a * b) | g)."
                )
        if not (intercept or slopes):
            raise ValueError(f"({effects} {bar} {groups}) leaves the groups no effect.")
        groupings = _expand_groupings(parse_python(groups, columns))
        return cls(f"{effects} {bar}", slopes, intercept, bar == "|", groupings)


def _iter_summands(tree: ast.expr, adds: bool = True) -> Iterator[tuple[bool, ast.expr]]:
    match tree:
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            yield from _iter_summands(left, adds)
            yield from _iter_summands(right, adds == isinstance(operator, ast.Add))
        case ast.UnaryOp(ast.USub(), operand):
            yield from _iter_summands(operand, not adds)
        case _:
            yield adds, tree


def _expand_groupings(tree: ast.expr) -> list[list[ast.expr]]:
    """Expand a/b to [[a], [a, b]], and a:b (parsed as a @ b) to [[a, b]]."""
    match tree:
        case ast.BinOp(left, ast.Div() | ast.MatMult() as operator, right):
            *outer, last = _expand_groupings(left)
            inner = [last + each for each in _expand_groupings(right)]
            return [*outer, *[last] * isinstance(operator, ast.Div), *inner]
        case ast.BinOp():
            raise ValueError(
                f"Could not read the groups {format_quoted(ast.unparse(tree))}. Write (1 | a) + (1 "
                "| b) for two kinds of group, or (1 | a/b) for b within a."
            )
    return [[tree]]


def compile_group_id(
    trees: list[ast.expr], compile_term: Callable[[ast.expr], Expression]
) -> Expression:
    """Return an expression with one distinct value per combination of the values of `trees`."""
    trees = deepcopy(trees)  # `compile_term` mutates the trees, which nested groupings share
    if len(trees) == 1:
        return compile_term(trees[0])
    label = ":".join(map(ast.unparse, trees))
    return replace(compile_term(ast.Call(ast.Name("interaction"), trees, [])), label=label)


def read_ids(series: pd.Series) -> Column:
    """Read `series` as an unordered factor, regardless of its dtype."""
    column = read_factor(to_native_dtype(series))
    return Column(column.name, "factor", column.values, column.labels)


def fill_missing_ids(inputs: pd.DataFrame, names: Collection[str], row_offset: int) -> pd.DataFrame:
    """Give each row with a missing id a unique id derived from its row number."""
    for name in names:
        missing_rows = np.flatnonzero(np.isnan(read_ids(inputs[name]).values))
        if len(missing_rows):
            ids = to_native_dtype(inputs[name]).to_numpy(dtype=object, copy=True)
            ids[missing_rows] = [f"{MISSING_LEVEL} {row_offset + row + 1}" for row in missing_rows]
            inputs = inputs.copy()
            inputs[name] = ids
    return inputs


def encode_ids(series: pd.Series, levels: tuple[str, ...]) -> Floats:
    """Encode ids. Each unseen group and each missing id gets a new code beyond `levels`."""
    column = read_ids(series)
    all_levels = levels + tuple(column.map_to_levels(levels)[1])
    unique_codes = len(all_levels) + np.arange(len(series))
    return np.where(np.isnan(column.values), unique_codes, column.map_to_levels(all_levels)[0])


def check_groups(name: str, group_count: int, row_count: int, estimates_noise: bool) -> None:
    if group_count < 2:
        raise ValueError(
            f"Group effects need at least two groups, but {format_quoted(name)} has one."
        )
    if group_count == row_count and estimates_noise:
        raise ValueError(
            f"Every row has its own value of {format_quoted(name)}, so its effects cannot be told "
            "from the noise. Leave that term out."
        )
