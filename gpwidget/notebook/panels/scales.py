"""Conversion between input values and chart positions, and rounding of positions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpwidget._types import Floats
from gpwidget.data.columns import read_column, to_datetimes
from gpwidget.data.schema import Schema

_DAY_MS = 86_400_000
# Lengths in days, in descending order.
TIME_UNITS = {"d": 1.0, "h": 1 / 24, "min": 1 / 1440, "s": 1 / 86_400, "ms": 1 / _DAY_MS}
_STEPS_ACROSS = 1000


@dataclass(frozen=True)
class Scale:
    """Maps values to positions. Times are in days, and datetimes in the local time of `zone`.

    A column of integers or whole days has that `quantum`, counted from `origin`. Curves are
    evaluated only at its multiples, since the data do not constrain f between them.
    """

    kind: str = "number"  # or factor, datetime, duration, time of day
    zone: str = ""
    quantum: float = 0.0
    origin: float = 0.0
    # For longitudes on both sides of the meridian `wrap_at`: those below `cut` get 360 added.
    wrap_at: float | None = None
    cut: float = -np.inf

    @classmethod
    def from_column(cls, schema: Schema, input: int, values: Floats) -> "Scale":
        """Return the scale for the sorted, distinct `values` of `input`."""
        if input in schema.levels:
            return cls("factor", quantum=1.0)
        if input in schema.datetimes:
            local, utc = cls("datetime", schema.datetimes[input]), cls("datetime", "UTC")
            # Daylight saving time shifts dates that are regular in UTC off any local grid.
            is_utc = (
                utc.fit_quantum(values).quantum
                > local.fit_quantum(local.to_positions(values)).quantum
            )
            return utc if is_utc else local
        steps = np.diff(values)
        if input in dict(schema.spheres) and steps.max(initial=0) > 180:
            cut = values[steps.argmax()] + steps.max() / 2
            return cls(wrap_at=180.0 if values[0] < 0 else 360.0, cut=float(cut))
        return cls(schema.durations.get(input, "number"))

    @property
    def is_time(self) -> bool:
        return self.kind not in ("number", "factor")

    def fit_quantum(self, positions: Floats) -> "Scale":
        """Return a copy with the largest quantum that fits all `positions`."""
        if not self.is_time:
            return replace(self, quantum=float(np.all(positions % 1 == 0)))
        ticks = np.round(positions % 1 * _DAY_MS).astype(np.int64)
        quantum = np.gcd.reduce(ticks - ticks[0], initial=_DAY_MS)
        return replace(self, quantum=quantum / _DAY_MS, origin=ticks[0] % quantum / _DAY_MS)

    def to_positions(self, values: Floats) -> Floats:
        if not self.zone:
            return np.where(values < self.cut, values + 360, values)
        return _to_days(to_datetimes(values, self.zone).tz_localize(None))

    def to_values(self, positions: Floats) -> Floats:
        """Invert `to_positions`. An ambiguous local time maps to its first occurrence."""
        if not self.zone:
            return np.where(positions > (self.wrap_at or np.inf), positions - 360, positions)
        clock, first = to_datetimes(positions, "").round("ms"), np.ones(len(positions), bool)
        return _to_days(clock.tz_localize(self.zone, ambiguous=first, nonexistent="shift_forward"))

    def get_step(self, width: float) -> float:
        """Return a round step of at most `width` / _STEPS_ACROSS, but at least `quantum`."""
        max_step = width / _STEPS_ACROSS
        fine = (
            select_time_unit(max_step)[1] if self.is_time else 10.0 ** np.floor(np.log10(max_step))
        )
        return max(float(fine), self.quantum)

    def get_precision(self, step: float) -> float:
        """Return the largest unit in which every multiple of `step` is exact."""
        if not self.is_time:
            return step
        common = np.gcd(round(step * _DAY_MS), round(self.origin * _DAY_MS))
        return next(unit for unit in TIME_UNITS.values() if common % round(unit * _DAY_MS) == 0)

    def round_positions(
        self, positions: Floats, step: float, within: tuple[float, float]
    ) -> Floats:
        """Round to multiples of `step` inside `within`, skipping nonexistent local times."""
        low, high = (np.array(within) - self.origin) / step
        steps = np.round((positions - self.origin) / step)
        steps = np.clip(steps, np.ceil(low - 1e-4), np.floor(high + 1e-4))
        return self.to_positions(self.to_values(self.origin + steps * step))


def select_time_unit(days: float) -> tuple[str, float]:
    """Return the name and length of the longest unit that does not exceed `days`."""
    units = list(TIME_UNITS.items())
    return next((unit for unit in units if unit[1] <= days), units[-1])


def format_duration(days: float) -> str:
    name, unit = select_time_unit(abs(days))
    return f"{days / unit:.5g} {name}"


def _to_days(stamps: pd.DatetimeIndex) -> Floats:
    return read_column(pd.Series(stamps)).values
