"""Linear constraints on the columns of a run: parsing, checking and projection."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data.formulas.expressions import parse_python
from gpwidget.data.messages import format_quoted, format_suggestion

# The tolerance of a projected run, as a fraction of the range of the constraint's left side.
TOLERANCE = 1e-10
_MAX_SWEEP_COUNT = 300
# By comparison operator: the sign that converts it to <= or ==.
_SIGNS = {ast.LtE: 1, ast.Lt: 1, ast.Eq: 1, ast.GtE: -1, ast.Gt: -1}
_USAGE = "as in 'a + 2 * b <= 1.3' or 'x + y + z == 1'"


@dataclass(frozen=True)
class LinearConstraints:
    """`matrix @ x <= limits`, or == or < where flagged. x holds the numbers of `columns`."""

    sources: tuple[str, ...]
    columns: Ints
    matrix: Floats
    limits: Floats
    is_equality: Bools
    is_strict: Bools

    @classmethod
    def from_sources(cls, sources: Sequence[str], names: Sequence[str]) -> Self:
        """Parse comparisons of linear expressions in the columns `names`."""
        comparisons = [each for source in sources for each in _parse_comparisons(source, names)]
        rows = np.array([row for row, _ in comparisons]).reshape(-1, len(names) + 1)
        columns = np.flatnonzero(rows[:, :-1].any(axis=0))
        is_equality = np.array([kind is ast.Eq for _, kind in comparisons], bool)
        is_strict = np.array([kind in (ast.Lt, ast.Gt) for _, kind in comparisons], bool)
        return cls(tuple(sources), columns, rows[:, columns], -rows[:, -1], is_equality, is_strict)

    def mask_satisfied(self, numbers: Floats, spans: Floats, tolerance: float) -> Bools:
        """Return a mask of the rows of `numbers` that satisfy every constraint or contain NaN.

        `spans` are the columns' ranges, which scale `tolerance`.
        """
        excess = numbers @ self.matrix.T - self.limits
        excess = np.where(self.is_equality, np.abs(excess), excess)
        rounding = 1e-14 * np.abs(numbers) @ np.abs(self.matrix.T)
        slack = tolerance * np.abs(self.matrix) @ spans + rounding
        return np.where(self.is_strict, excess >= 0, excess > slack).sum(axis=1) == 0

    def project_points(self, points: Floats, low: Floats, spans: Floats, is_free: Bools) -> Floats:
        """Return the nearest `points` of the unit cube at which `low + spans * points` is feasible.

        Only the columns `is_free` change. This is coordinate ascent on the dual (Hildreth 1957). If
        there is no feasible point, the result violates a constraint.
        """
        matrix = self.matrix * spans
        # The margin keeps rounding errors on the feasible side of an inequality.
        margins = TOLERANCE * np.abs(matrix).sum(axis=1) * ~self.is_equality
        limits = self.limits - margins - self.matrix @ low
        limits = limits - points[:, ~is_free] @ matrix[:, ~is_free].T
        matrix, unclipped = matrix[:, is_free], points[:, is_free]
        multipliers, result = np.zeros(limits.shape), points.copy()
        for _ in range(_MAX_SWEEP_COUNT):
            previous = unclipped.clip(0, 1)
            for index in np.flatnonzero(matrix.any(axis=1)):
                unclipped = unclipped + np.outer(multipliers[:, index], matrix[index])
                step = _solve_step(unclipped, matrix[index], limits[:, index])
                multipliers[:, index] = step if self.is_equality[index] else np.maximum(step, 0)
                unclipped -= np.outer(multipliers[:, index], matrix[index])
            if len(matrix) == 1 or (np.abs(unclipped.clip(0, 1) - previous) < 1e-13).all():
                break
        result[:, is_free] = unclipped.clip(0, 1)
        return result


def _solve_step(points: Floats, normal: Floats, limits: Floats) -> Floats:
    """Return, per point, the t at which `clip(point - t * normal, 0, 1) @ normal` is its limit.

    That function of t is piecewise linear and decreasing, with two knots per column.
    """
    points, normal = points[:, normal != 0], normal[normal != 0]
    ends = np.sort([points / normal, (points - 1) / normal], axis=0)
    knots = np.hstack(list(ends))
    order = knots.argsort(axis=1)
    knots = np.take_along_axis(knots, order, axis=1)
    slopes = np.concatenate([normal**2, -(normal**2)])[order].cumsum(axis=1)[:, :-1]
    widths = np.diff(knots)
    decreases = np.maximum(slopes * widths, 1e-300)
    excesses = normal.clip(0).sum() - limits[:, None] - (decreases.cumsum(axis=1) - decreases)
    return knots[:, 0] + np.sum(widths * (excesses.clip(0, decreases) / decreases), axis=1)


def _parse_comparisons(source: str, names: Sequence[str]) -> list[tuple[Floats, type]]:
    """Return each comparison in `source` as its coefficients, then its constant, and operator."""

    def evaluate_node(node: ast.expr) -> Floats:
        match node:
            case ast.Constant(int() | float() as value):
                return np.append(np.zeros(len(names)), float(value))
            case ast.Name(name) if name in names:
                return 1.0 * (np.arange(len(names) + 1) == names.index(name))
            case ast.Name(name):
                raise ValueError(
                    f"The constraint {format_quoted(source)} names {format_quoted(name)}, which is "
                    f"no column that the model uses. {format_suggestion(name, names)} "
                    "Bound a response by a dict, as in constraints={'cost': (None, 40)}."
                )
            case ast.UnaryOp(ast.USub() | ast.UAdd() as operator, operand):
                return evaluate_node(operand) * (-1 if isinstance(operator, ast.USub) else 1)
            case ast.BinOp(left, operator, right):
                first, second = evaluate_node(left), evaluate_node(right)
                match operator:
                    case ast.Add():
                        return first + second
                    case ast.Sub():
                        return first - second
                    case ast.Mult() if not first[:-1].any():
                        return first[-1] * second
                    case ast.Mult() if not second[:-1].any():
                        return first * second[-1]
                    case ast.Div() if second[-1] and not second[:-1].any():
                        return first / second[-1]
        raise ValueError(
            f"The constraint {format_quoted(source)} must be linear, {_USAGE}. For any other "
            "constraint, give the allowed runs as candidates."
        )

    try:
        tree = parse_python(source, names)
    except ValueError:
        tree = None
    if not isinstance(tree, ast.Compare) or any(type(each) not in _SIGNS for each in tree.ops):
        raise ValueError(
            f"Could not read the constraint {format_quoted(source)}. Compare two sides, {_USAGE}, "
            "with backticks around a name that has spaces or symbols."
        )
    with np.errstate(all="ignore"):
        sides = list(map(evaluate_node, [tree.left, *tree.comparators]))
        rows = np.array([left - right for left, right in pairwise(sides)])
    if not (np.isfinite(rows).all() and rows[:, :-1].any(axis=1).all()):
        raise ValueError(
            f"The constraint {format_quoted(source)} must be finite and depend on a column."
        )
    return [(_SIGNS[type(op)] * row, type(op)) for op, row in zip(tree.ops, rows, strict=True)]
