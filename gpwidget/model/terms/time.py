"""Candidate terms of a time series: seasons, a local trend and level shifts.

Each is a block of the additive effects, so the Gibbs sweep decides whether it is included.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpwidget._types import Floats, Ints
from gpwidget.data.schema import Schema
from gpwidget.model.products import YEAR, Harmonics, Indicators, Product, Ramps
from gpwidget.model.terms import scalings
from gpwidget.model.terms.seasons import build_polynomial_basis, compute_residuals, find_periods

MIN_TIME_COUNT = 20
# Times are evenly spaced if this fraction of the steps is within _MAX_STEP_RATIO of the shortest,
# which allows for months of 28 to 31 days.
_MIN_EVEN_FRACTION, _MAX_STEP_RATIO = 0.7, 1.12
# A calendar cycle is a candidate if the data span this many of them.
_MIN_CYCLES = 1.5
# The harmonics of a season, and those that may drift or differ between series.
_MAX_HARMONICS, _MAX_VARYING_HARMONICS = 24, 6
_DRIFT_KNOTS, _TREND_KNOTS = 8, 24
# A change in slope decays with this time constant, as a fraction of the range of the times.
_TREND_DURATION = 0.1
# The prior sd of a season's drift, or of one series' departure from it, relative to the season's.
_DEPARTURE_GAIN = 0.25
_TREND_GAIN = 0.2
# A shift is a candidate if the medians of this many times on either side differ by this many sds.
_SHIFT_WINDOW, _MIN_SHIFT_SCORE, _MAX_SHIFT_COUNT = 5, 4.0, 3
# Blocks are dropped, last first, to keep within these limits on columns and on rows times columns.
_MAX_COLUMNS, _MAX_ENTRIES = 320, 25e6


@dataclass(frozen=True)
class TimeAxis:
    input: int
    is_series: bool  # False for a single numeric input with irregular spacing
    factor: int | None  # the index of the factor that identifies each series


def find_time_axis(values: Floats, inputs: Ints, schema: Schema) -> TimeAxis | None:
    """Return a datetime, an evenly spaced input or the only numeric one among `inputs`, or None."""
    numbers = [int(j) for j in inputs if j not in schema.levels]
    for j in sorted(numbers, key=lambda j: j not in schema.datetimes)[:_MAX_COLUMNS]:
        distinct, codes = np.unique(values[:, j], return_inverse=True)
        if len(distinct) < MIN_TIME_COUNT or j in schema.wrapping:
            continue
        steps = np.diff(distinct)
        even_count = np.sum(steps < _MAX_STEP_RATIO * steps.min())
        # Rounded measurements are evenly spaced too, but no factor accounts for their ties.
        has_ties = len(distinct) < _MIN_EVEN_FRACTION * len(values)
        factor = _find_series_factor(values, codes, schema) if has_ties else None
        is_even = even_count > _MIN_EVEN_FRACTION * len(values if factor is None else distinct)
        if (is_series := bool(j in schema.datetimes or is_even)) or len(numbers) == 1:
            return TimeAxis(j, is_series, factor if factor in inputs else None)
    return None


def _find_series_factor(values: Floats, time_codes: Ints, schema: Schema) -> int | None:
    """Return a factor that has each level once at most times, and never twice."""
    for j, levels in schema.levels.items():
        cell_count = (time_codes.max() + 1) * len(levels)
        if _MIN_EVEN_FRACTION * cell_count < len(values) <= cell_count:
            cells = time_codes * len(levels) + values[:, j]
            if len(np.unique(cells)) == len(values):
                return j
    return None


def build_time_terms(values: Floats, y: Floats, inputs: Ints, schema: Schema) -> list[Product]:
    """Return the candidate terms for the rows `values`. The estimate `y` of f only proposes the
    periods that the calendar does not give, and the times of level shifts."""
    if (axis := find_time_axis(values, inputs, schema)) is None:
        return []
    time, times = axis.input, values[:, axis.input]
    step, span = float(np.median(np.diff(np.unique(times)))), float(np.ptp(times))
    max_columns = min(_MAX_COLUMNS, max(_MAX_ENTRIES / len(values), 32))

    def build_harmonics(period: float, zone: str | None = None) -> Harmonics:
        count = min(period / step / 2 + 0.1, _MAX_HARMONICS, max_columns / 6)
        return Harmonics(period, max(int(count), 1), zone)

    cycles = []
    if time in schema.datetimes:
        # Whole days in UTC keep their weekday, whichever zone they are displayed in.
        zone = schema.datetimes[time] if np.ptp(times % 1) > 1e-6 else ""
        periods = (p for p in (1.0, 7.0, YEAR) if 1.9 * step < p < (span + step) / _MIN_CYCLES)
        cycles = [build_harmonics(period, zone) for period in periods]
    others = scalings.build_columns(values, schema, np.setdiff1d(inputs, time))(values)
    basis = build_polynomial_basis(times, 2)
    if others.shape[1] < min(len(values) // 2, max_columns):
        basis = np.c_[basis, others]
    known = [cycle.period for cycle in cycles]
    residuals = compute_residuals(np.hstack([basis, *(cycle(times) for cycle in cycles)]), y)
    has_calendar = axis.is_series and time not in schema.datetimes
    cycles += map(build_harmonics, find_periods(times, residuals, known, has_calendar))
    if not (cycles or axis.is_series):
        return []
    residuals = compute_residuals(np.hstack([basis, *(cycle(times) for cycle in cycles)]), y)

    labels = "season", "second season", "third season", "fourth season", "fifth season"
    terms = [
        Product((time,), (cycle,), 1, name) for cycle, name in zip(cycles, labels, strict=False)
    ]
    # Half of each shift is complete at the midpoint between its two rows.
    terms += [
        Product(
            (time,),
            (Ramps(np.array([middle - step / 50 * np.log(2)]), step / 50),),
            1,
            "level shift",
        )
        for middle in _find_shifts(times, residuals)
    ]
    knots = times.min() + span * np.linspace(0, 1.25, _TREND_KNOTS)
    terms.append(Product((time,), (Ramps(knots, _TREND_DURATION * span),), _TREND_GAIN, "trend"))
    for cycle, label in zip(cycles, labels, strict=False):
        cycle = replace(cycle, count=min(cycle.count, _MAX_VARYING_HARMONICS))
        if axis.factor is not None:
            level_count = len(schema.levels[axis.factor])
            levels = Indicators(np.append(np.full(level_count, 1 / level_count), 0))
            terms.append(Product((time, axis.factor), (cycle, levels), _DEPARTURE_GAIN, label))
        spacing = max(cycle.period, span / _DRIFT_KNOTS)
        drift = Ramps(np.arange(times.max(), times.min(), -spacing) - spacing / 4, spacing / 2)
        terms.append(Product((time, time), (cycle, drift), _DEPARTURE_GAIN, label))
    kept = []
    for term in terms:
        if len(term.frequencies) <= max_columns:
            kept.append(term)
            max_columns -= len(term.frequencies)
    return kept


def _find_shifts(times: Floats, residuals: Floats) -> Floats:
    """Return the times between two rows at which the level of `residuals` changes abruptly."""
    distinct, codes = np.unique(times, return_inverse=True)
    levels = np.bincount(codes, residuals) / np.bincount(codes)
    padded = np.pad(levels, _SHIFT_WINDOW - 1, "reflect")
    medians = np.median(sliding_window_view(padded, _SHIFT_WINDOW), axis=1)
    changes = medians[_SHIFT_WINDOW:] - medians[:-_SHIFT_WINDOW]
    sd = 1.48 * np.median(np.abs(changes - np.median(changes)))
    sizes = np.minimum(np.abs(changes), np.sign(changes) * np.diff(levels))
    largest = np.argsort(-sizes)[:_MAX_SHIFT_COUNT]
    largest = largest[sizes[largest] > _MIN_SHIFT_SCORE * sd + 1e-9]
    return (distinct[largest] + distinct[largest + 1]) / 2
