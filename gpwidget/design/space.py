"""The search space: the runs within the bounds, mapped to points of the unit cube."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import qmc

from gpwidget._types import Bools, Floats
from gpwidget.data.frames import normalize_name
from gpwidget.data.messages import format_count, format_list, format_quoted, format_suggestion
from gpwidget.data.schema import Schema
from gpwidget.data.table import Table
from gpwidget.design.axes import Choices, Range, build_axis
from gpwidget.design.linear import TOLERANCE, LinearConstraints

MAX_COLUMNS = 2_000
_DISCRETE_TOLERANCE = 1e-12


def list_columns(schema: Schema) -> list[str]:
    """Return the names of the columns of a run."""
    return list(schema.recipe.columns if schema.recipe else schema.names)


class Space:
    """One axis per column of the user's data, from which a formula may compute the inputs.

    A point that violates `linear` stands for its projection onto those constraints.
    """

    def __init__(self, table: Table, bounds: Any, linear: LinearConstraints) -> None:
        self.schema, self.names, self._linear = table.schema, list_columns(table.schema), linear
        if len(self.names) > MAX_COLUMNS:
            raise ValueError(
                f"suggest searches at most {MAX_COLUMNS:,} columns, not {len(self.names):,}. "
                "Give it candidates to choose from."
            )
        by_name = self._normalise_bounds(bounds)
        self.axes = [build_axis(table, name, by_name.get(name)) for name in self.names]
        for index in linear.columns:
            if isinstance(axis := self.axes[index], Range):
                self.axes[index] = replace(axis, is_logarithmic=False)
        self._extremes = np.array([self._get_extremes(index) for index in linear.columns]).T
        self.sizes = np.array([axis.size for axis in self.axes], float)
        # Linear ranges are converted in one vectorised step, on every iteration of the search.
        ends = [axis.linear_bounds or (np.nan, np.nan) for axis in self.axes]
        self._low, self._high = np.transpose(ends)
        self._nonlinear_axes = np.flatnonzero(np.isnan(self._low))

    @property
    def size(self) -> float:
        return math.prod(self.sizes.tolist())

    def enumerate_points(self) -> Floats:
        """Return every point of a finite space."""
        indices = np.zeros((int(self.size), len(self.sizes)))
        is_varying = self.sizes > 1
        indices[:, is_varying] = list(np.ndindex(*self.sizes[is_varying].astype(int)))
        return (indices + 0.5) / self.sizes

    def draw_sobol(self, count: int, generator: np.random.Generator) -> Floats:
        return qmc.Sobol(len(self.axes), rng=generator).random(count)

    def to_values(self, points: Floats) -> Floats:
        """Return the model's inputs. They are not finite where a formula is undefined, or where
        the projection of a point violates the linear constraints."""
        recipe, (points, is_feasible) = self.schema.recipe, self._project_points(points)
        if recipe and recipe.computed:
            with np.errstate(all="ignore"):
                values = self.schema.encode_inputs(
                    recipe.evaluate_inputs(self._decode_points(points))
                )
        else:
            values = np.clip(self._low * (1 - points) + self._high * points, self._low, self._high)
            for index in self._nonlinear_axes:
                values[:, index] = self.axes[index].to_numbers(points[:, index])
        values[~is_feasible] = np.nan
        return values

    def to_frame(self, points: Floats) -> pd.DataFrame:
        return self._decode_points(self._project_points(points)[0])

    def locate_rows(self, values: Floats) -> tuple[Floats, Bools]:
        """Return `values` as points, with NaN where unknown, and a mask of those within bounds."""
        points, inside = np.full((len(values), len(self.axes)), np.nan), np.ones(len(values), bool)
        for index, (name, axis) in enumerate(zip(self.names, self.axes, strict=True)):
            if (position := self.schema.positions.get(name)) is not None:
                points[:, index] = axis.to_unit(values[:, position])
                inside &= ~np.isnan(points[:, index])
        return points, inside

    def compute_relevance(self, inclusion: Floats) -> Floats:
        """Return, per column, the highest `inclusion` among the inputs computed from it."""
        recipe, positions = self.schema.recipe, self.schema.positions
        if not (recipe and recipe.computed):
            return inclusion
        dependent_inputs = (
            [positions[input] for input in recipe.find_dependent_inputs(name)]
            for name in self.names
        )
        return np.array([inclusion[inputs].max() for inputs in dependent_inputs])

    def _decode_points(self, points: Floats) -> pd.DataFrame:
        columns = zip(self.names, self.axes, points.T, strict=True)
        return pd.DataFrame({name: axis.to_column(unit) for name, axis, unit in columns})

    def _project_points(self, points: Floats) -> tuple[Floats, Bools]:
        """Return `points` projected onto the linear constraints, and a mask of the feasible ones.

        Discrete columns are rounded in turn, and the columns that are still free compensate.
        """
        columns, points = self._linear.columns, points.copy()
        if not len(columns):
            return points, np.ones(len(points), bool)
        low, spans = self._extremes[0], np.ptp(self._extremes, axis=0)
        divisors, is_free = np.where(spans > 0, spans, 1), np.ones(len(columns), bool)
        numbers = np.transpose([self.axes[j].to_numbers(points[:, j]) for j in columns])
        unit = self._linear.project_points((numbers - low) / divisors, low, spans, is_free)
        for position in np.flatnonzero(np.isfinite(self.sizes[columns])):
            axis, number = self.axes[columns[position]], (low + spans * unit)[:, position]
            if isinstance(axis, Choices):
                number = axis.codes[np.abs(number[:, None] - axis.codes).argmin(axis=1)]
            else:
                number = number.round().clip(*self._extremes[:, position])
            points[:, columns[position]] = axis.to_unit(number)
            unit[:, position] = (number - low[position]) / divisors[position]
            is_free[position] = False
            unit = self._linear.project_points(unit, low, spans, is_free)
        points[:, columns[is_free]] = unit[:, is_free]
        numbers = np.transpose([self.axes[j].to_numbers(points[:, j]) for j in columns])
        return points, self._linear.mask_satisfied(numbers, spans, TOLERANCE)

    def _get_extremes(self, index: int) -> tuple[float, float]:
        """Return the lowest and highest number of a column that a linear constraint names."""
        match axis := self.axes[index]:
            case Range(from_days=None):
                return axis.low, axis.high
            case Choices() if np.array_equal(axis.values, axis.codes):
                return axis.codes.min(), axis.codes.max()
        raise ValueError(
            f"The constraints {format_list(self._linear.sources)} need plain numbers, but "
            f"{format_quoted(self.names[index])} holds levels, times or an arc of a cycle."
        )

    def _normalise_bounds(self, bounds: Any) -> dict[str, Any]:
        if bounds is None:
            return {}
        if isinstance(bounds, Mapping | pd.DataFrame):
            return {self._find_column(key): bounds[key] for key in bounds}
        if not pd.api.types.is_list_like(bounds):
            raise TypeError(f"bounds must be a dict by name or a list of pairs; got {bounds!r}.")
        bounds = list(bounds)
        if len(bounds) != len(self.names) or all(map(np.isscalar, bounds)):
            raise ValueError(
                f"As a list, bounds must hold one pair (low, high) for each of the "
                f"{format_count(len(self.names), 'column')}. To bound only some, give a dict by "
                "name."
            )
        return dict(zip(self.names, bounds, strict=True))

    def _find_column(self, key: Any) -> str:
        if normalize_name(key) in self.names:
            return normalize_name(key)
        if isinstance(key, int | np.integer) and 0 <= key < len(self.names):
            return self.names[key]
        raise ValueError(
            f"The bounds name {format_quoted(key)}, which is no column that the model uses. "
            + format_suggestion(key, self.names)
        )


def mask_matching_rows(
    values: Floats, others: Floats, tolerance: float = _DISCRETE_TOLERANCE
) -> Bools:
    """Return a mask of `values` within `tolerance` times each column's range of one of `others`."""
    others = others[~np.isnan(others).any(axis=1)]
    if not (len(values) and len(others)):
        return np.zeros(len(values), bool)
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    span = np.where(span > 0, span, np.abs(low) * _DISCRETE_TOLERANCE / tolerance + 1e-150)
    tree = KDTree((others - low) / span)
    distances, _ = tree.query((values - low) / span, p=np.inf, distance_upper_bound=tolerance)
    return np.isfinite(distances)
