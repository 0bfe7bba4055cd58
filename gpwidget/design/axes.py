"""The values that one column may take in a new run, as a map from the unit interval."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Floats, Ints
from gpwidget.data.columns import MISSING_LEVEL, read_column, read_factor, to_datetimes
from gpwidget.data.messages import format_list, format_quoted
from gpwidget.data.table import Table


class Axis(ABC):
    @property
    @abstractmethod
    def size(self) -> float:
        """The number of values; inf if the axis is continuous."""

    @abstractmethod
    def to_numbers(self, unit: Floats) -> Floats:
        """Return the encoded values, as in `Table.values`."""

    @abstractmethod
    def to_column(self, unit: Floats) -> Any:
        """Return the values in the user's dtype."""

    @abstractmethod
    def to_unit(self, numbers: Floats) -> Floats:
        """Invert `to_numbers`; return NaN for a value that is not on the axis."""

    @property
    def linear_bounds(self) -> tuple[float, float] | None:
        """The first and last number if `to_numbers` is linear, and otherwise None."""
        return None

    def _to_indices(self, unit: Floats) -> Floats:
        return np.minimum(np.floor(unit * self.size), self.size - 1)


@dataclass(frozen=True)
class Range(Axis):
    low: float
    high: float
    is_integer: bool
    is_logarithmic: bool
    from_days: Callable[[Floats], Any] | None  # for datetimes and durations

    @property
    def size(self) -> float:
        return self.high - self.low + 1 if self.is_integer or self.low == self.high else np.inf

    @property
    def linear_bounds(self) -> tuple[float, float] | None:
        return None if self.is_logarithmic or np.isfinite(self.size) else (self.low, self.high)

    def to_numbers(self, unit: Floats) -> Floats:
        if np.isfinite(self.size):
            return self.low + self._to_indices(unit)
        if self.is_logarithmic:
            return np.clip(self.low ** (1 - unit) * self.high**unit, self.low, self.high)
        return np.clip(self.low * (1 - unit) + self.high * unit, self.low, self.high)

    def to_column(self, unit: Floats) -> Any:
        numbers = self.to_numbers(unit)
        if self.from_days:
            return self.from_days(numbers)
        return numbers.astype(np.int64) if self.is_integer else numbers

    def to_unit(self, numbers: Floats) -> Floats:
        numbers = np.where((self.low <= numbers) & (numbers <= self.high), numbers, np.nan)
        if np.isfinite(self.size):
            return (numbers - self.low + 0.5) / self.size
        if self.is_logarithmic:
            return np.log(numbers / self.low) / np.log(self.high / self.low)
        return (numbers - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Arc(Axis):
    """A range that wraps around a cycle, such as across the date line. Values lie in [`origin`,
    `origin` + `period`)."""

    unwrapped: Range
    origin: float
    period: float

    @classmethod
    def from_bounds(cls, axis: Range, start: float, end: float, period: float) -> "Arc":
        """Return the arc from `start` to `end`, with `origin` inferred from the range of `axis`."""
        origin = -period / 2 if min(axis.low, end) < 0 else float(axis.is_integer and axis.low > 0)
        return cls(replace(axis, low=start, high=end + period), origin, period)

    @property
    def size(self) -> float:
        return self.unwrapped.size

    def to_numbers(self, unit: Floats) -> Floats:
        return self.origin + (self.unwrapped.to_numbers(unit) - self.origin) % self.period

    def to_column(self, unit: Floats) -> Any:
        return self.to_numbers(unit).astype(np.int64 if self.unwrapped.is_integer else float)

    def to_unit(self, numbers: Floats) -> Floats:
        return self.unwrapped.to_unit(
            self.unwrapped.low + (numbers - self.unwrapped.low) % self.period
        )


@dataclass(frozen=True)
class Choices(Axis):
    values: pd.Index
    codes: Floats

    @property
    def size(self) -> float:
        return len(self.values)

    def to_numbers(self, unit: Floats) -> Floats:
        return self.codes[self._select_indices(unit)]

    def to_column(self, unit: Floats) -> Any:
        return self.values[self._select_indices(unit)]

    def to_unit(self, numbers: Floats) -> Floats:
        indices = pd.Index(self.codes).get_indexer(numbers)
        return np.where(indices < 0, np.nan, (indices + 0.5) / self.size)

    def _select_indices(self, unit: Floats) -> Ints:
        return self._to_indices(unit).astype(np.intp)


def build_axis(table: Table, name: str, bound: Any) -> Axis:
    """Return the axis of column `name`. `bound` is None for the observed range, a (low, high) pair,
    or a collection of allowed values."""
    schema = table.schema
    inputs = schema.recipe.find_dependent_inputs(name) if schema.recipe else [name]
    position = schema.positions.get(name)
    originals = table.originals[name].index if name in table.originals else None
    if position in schema.levels:
        codes = np.unique(table.values[:, position])
        labels = schema.decode_input(position, codes[~np.isnan(codes)])
        return _build_level_axis(
            name, labels, originals, bound, partial(schema.encode_input, position)
        )

    if position is not None:
        observed, zone = table.values[:, position], schema.datetimes.get(position)
        duration = schema.durations.get(position, "")
    elif originals is not None:
        column = read_column(pd.Series(originals, name=name))
        if column.has_levels or all(schema.positions[input] in schema.levels for input in inputs):
            labels = np.array(read_factor(pd.Series(originals)).labels)
            return _build_level_axis(name, labels, originals, bound, lambda new: np.zeros(len(new)))
        observed, zone = column.values, column.zone if column.kind == "datetime" else None
        duration = column.duration
    elif bound is None:
        raise ValueError(
            f"The model has not kept the range of {format_quoted(name)}. Give its bounds."
        )
    else:
        observed, zone, duration = np.empty(0), None, ""

    from_days: Callable[[Floats], Any] | None = None
    if zone is not None:
        from_days = partial(to_datetimes, zone=zone)
    elif duration:
        from_days = (
            partial(pd.to_timedelta, unit="D") if duration == "duration" else _to_times_of_day
        )
    observed = observed[~np.isnan(observed)]
    is_integer = bool(
        len(observed) and (observed == np.round(observed)).all() and np.abs(observed).max() < 2**53
    )
    axis = Range(
        observed.min(initial=np.inf), observed.max(initial=-np.inf), is_integer, False, from_days
    )
    periods = schema.periods | {longitude: 360.0 for longitude, _ in schema.spheres}
    period = periods[position] if position in periods and not from_days else 0
    if bound is None and axis.high - axis.low < period:
        # The shortest arc that covers the rows excludes the widest spacing between them.
        sorted_values = np.append(np.unique(observed), axis.low + period)
        if (spacings := np.diff(sorted_values)).max() > spacings[-1]:
            return Arc.from_bounds(
                axis, sorted_values[spacings.argmax() + 1], sorted_values[spacings.argmax()], period
            )
    if bound is not None:
        numbers = _read_bound(name, bound, zone)
        if len(numbers) != 2 or isinstance(bound, set | frozenset):
            numbers = np.unique(numbers)
            is_integer = is_integer and bool((numbers == np.round(numbers)).all())
            values = numbers.astype(np.int64) if is_integer else numbers
            return Choices(pd.Index(from_days(numbers) if from_days else values), numbers)
        if _is_float_column(table, name) and _as_series(name, bound).dtype.kind == "f":
            axis = replace(axis, is_integer=False)
        if 0 < numbers[0] - numbers[1] < period:
            arc = Arc.from_bounds(axis, numbers[0], numbers[1], period)
            return replace(
                arc, unwrapped=_with_bounds(name, axis, arc.unwrapped.low, arc.unwrapped.high)
            )
        axis = _with_bounds(name, axis, *numbers)
    is_logged = all(re.fullmatch(r"(\w+\.)?log(2|10)?\(`?[^()]+`?\)", input) for input in inputs)
    return replace(axis, is_logarithmic=is_logged and position is None and axis.low > 0)


def _is_float_column(table: Table, name: str) -> bool:
    """Return True if the column `name`, which held only whole numbers, had a float dtype."""
    if name in table.originals:
        return bool(table.originals[name].index.dtype.kind == "f")
    return table.schema.positions.get(name) in table.schema.integral_floats


def _build_level_axis(
    name: str,
    labels: Any,
    originals: pd.Index | None,
    bound: Any,
    encode: Callable[[Any], Floats],
) -> Choices:
    labels = [label for label in labels if label != MISSING_LEVEL] or list(labels)
    if bound is not None:
        requested = read_factor(_as_series(name, bound)).labels
        if unknown := [label for label in requested if label not in labels]:
            raise ValueError(
                f"The bounds name {format_list(unknown)}, which is no level of "
                f"{format_quoted(name)}. Its levels are {format_list(labels, 12)}."
            )
        labels = [label for label in labels if label in requested]
    original_values = {}
    if originals is not None:
        column = read_factor(pd.Series(originals))
        original_values = dict(zip(column.map_to_levels(tuple(labels))[0], originals, strict=True))
    values = pd.Index([original_values.get(index, label) for index, label in enumerate(labels)])
    return Choices(values, encode(labels))


def _to_times_of_day(days: Floats) -> Any:
    return to_datetimes(days, "").time


def _as_series(name: str, bound: Any) -> pd.Series:
    series = pd.Series(list(bound) if pd.api.types.is_list_like(bound) else [bound], name=name)
    if series.empty or series.isna().any():
        raise ValueError(
            f"The bounds of {format_quoted(name)} are empty or lack a value: {bound!r}."
        )
    return series


def _read_bound(name: str, bound: Any, zone: str | None) -> Floats:
    series = _as_series(name, bound)
    column = read_column(series)
    is_datetime = column.kind == "datetime"
    if (
        column.has_levels
        or is_datetime != (zone is not None)
        or not np.isfinite(column.values).all()
    ):
        kind = "finite numbers" if zone is None else "datetimes"
        raise ValueError(f"The bounds of {format_quoted(name)} must be {kind}; got {bound!r}.")
    if zone and not column.zone:
        return read_column(pd.Series(to_datetimes(column.values, "").tz_localize(zone))).values
    return column.values


def _with_bounds(name: str, axis: Range, low: float, high: float) -> Range:
    if low >= high:
        problem = "reversed. Write (low, high)" if low > high else "empty. Give one value to fix it"
        raise ValueError(f"The bounds of {format_quoted(name)} are {problem}.")
    if axis.is_integer and np.ceil(low) > np.floor(high):
        raise ValueError(
            f"{format_quoted(name)} has held only whole numbers, and there is none from {low:g} to "
            f"{high:g}. To allow others, list them, as in np.linspace({low:g}, {high:g}, 11)."
        )
    if axis.is_integer:
        low, high = np.ceil(low), np.floor(high)
    return replace(axis, low=low, high=high)
