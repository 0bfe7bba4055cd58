"""A bounded sample of the training rows, and the chart axes of their inputs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from gpwidget._types import Floats, Ints
from gpwidget.data.table import Table
from gpwidget.notebook.encoding import Payload, truncate_distinct, truncate_text
from gpwidget.notebook.panels.scales import Scale, format_duration
from gpwidget.posterior.influence.effects import compute_typical_row
from gpwidget.posterior.posterior import Posterior

MAX_DISPLAYED_ROWS = 600
PRINCIPAL_COMPONENTS = ("pc1", "pc2", "pc3")
_MAX_NARROW_TABLE_ROWS, _MAX_NARROW_TABLE_INPUTS = 1500, 4
_DOMAIN_PADDING = 0.05  # fraction of the data's range added at each end
_MIN_EMPTY_FRACTION = 0.12

Window = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """A direction in input space. `values` holds each displayed row's position, or NaN."""

    id: str
    name: str
    values: Floats
    span: Window  # the range of the data
    domain: Window  # the range of the chart
    empty_ranges: tuple[Window, ...] = ()
    scale: Scale = field(default_factory=Scale)
    levels: tuple[str, ...] | None = None
    typical: float | None = None
    bulk_width: float = np.inf  # 20 interquartile ranges; less than `span` for a skewed input

    @property
    def payload(self) -> Payload:
        step = self.get_step(self.domain)
        rounding = {"step": step, "precision": self.scale.get_precision(step)}
        omitted = dict.fromkeys(("scale", "bulk_width", "cut"))
        return {**vars(self), **vars(self.scale), **rounding, **omitted}

    def format_position(self, position: float) -> str:
        if self.levels:
            return self.levels[round(position)]
        if self.scale.kind == "duration":
            return format_duration(position)
        if self.scale.is_time:
            text = str(pd.Timestamp(round(position * 86_400), unit="s"))
            return text.removesuffix(" 00:00:00") if self.scale.kind == "datetime" else text[11:]
        return f"{self.scale.to_values(np.array(position)):.10g}"

    def format_rounded(self, position: float) -> str:
        """Format a row's `position` to the precision of the axis."""
        if np.isnan(position):
            return "missing"
        precision = self.scale.get_precision(self.get_step(self.domain))
        return self.format_position(precision * round(position / precision))

    def get_step(self, window: Window, detail: float = np.inf) -> float:
        """Return the rounding step for `window`, reduced to resolve features of width `detail`."""
        if self.levels:
            return 1.0
        width = window[1] - window[0] or self.domain[1] - self.domain[0]
        return self.scale.get_step(max(min(width, detail, self.bulk_width), width / 1000))

    def round_position(self, position: float) -> float:
        """Round `position` to the nearest slider step inside `span`."""
        step = self.get_step(self.domain)
        within = self.span if self.span[0] < self.span[1] else self.domain
        return float(self.scale.round_positions(np.array([position], float), step, within)[0])


class DisplayData:
    """A table's displayed rows and axes. An input's axis id is its column index as a string.

    `worst_rows` are displayed in addition to the sample. The axes extend to the `suggested` runs.
    """

    has_rows = True

    def __init__(
        self, table: Table, worst_rows: Ints | None = None, suggested: Floats | None = None
    ) -> None:
        self.table = table
        self.suggested = table.values[:0] if suggested is None else suggested.copy()
        table.schema.wrap_cyclic_inputs(self.suggested, table.values)
        is_narrow = worst_rows is not None and table.values.shape[1] <= _MAX_NARROW_TABLE_INPUTS
        self.row_indices = self.sample_rows(
            _MAX_NARROW_TABLE_ROWS if is_narrow else MAX_DISPLAYED_ROWS
        )
        if worst_rows is not None and self.has_rows:
            self.row_indices = np.union1d(self.row_indices, worst_rows)
        self._axes: dict[str, Axis] = {}

    def sample_rows(self, max_count: int) -> Ints:
        """Return a deterministic sample of at most `max_count` row indices."""
        total = len(self.table.y)
        return np.sort(np.random.default_rng(0).choice(total, min(max_count, total), replace=False))

    @cached_property
    def names(self) -> list[str]:
        return truncate_distinct(self.table.schema.names)

    def get_typical_row(self, posterior: Posterior) -> Floats:
        """Return the values at which inputs are fixed by default."""
        return compute_typical_row(posterior)

    @cached_property
    def payload(self) -> Payload | None:
        index, trials, censoring = self.table.index, self.table.trials, self.table.censoring
        labels = truncate_distinct(
            list(map(str, index[self.row_indices].to_flat_index().astype(str))), 32
        )
        for i in np.flatnonzero(index.duplicated(keep=False)[self.row_indices]):
            labels[i] += f" (position {self.row_indices[i]})"
        return {
            "labels": labels,
            "trials": None if trials is None else trials[self.row_indices],
            "censoring": None if censoring is None else censoring[self.row_indices],
            "y": None
            if self.table.schema.target.kind == "none"
            else self.table.y[self.row_indices],
            "total": len(self.table.y),
        }

    @cached_property
    def response(self) -> Payload:
        y, target = self.table.y[self.row_indices], self.table.schema.target
        if target.kind == "none":
            # A provisional y domain, which each density curve's `domain` replaces.
            max_density = 4 / (self.ranges.prod() or 1)
            return {"label": "density", "title": "Density", "domain": [0, max_density]}
        if self.table.trials is not None:
            return {"label": f"share of {truncate_text(target.label, 40)}", "domain": [0, 1]}
        if target.classes:
            classes = truncate_distinct([str(label) for label in target.classes], 20)
            name = truncate_text(target.label, 30)
            if target.kind == "ordinal":
                domain, outcome = [0, len(classes) - 1], {"name": name, "values": classes}
                return {"label": f"rank of {name}", "domain": domain, "outcome": outcome}
            positive = classes.pop(target.classes.index(target.positive))
            values = [classes[0] if len(classes) == 1 else f"not {positive}", positive]
            label = f"P({name} = {positive})"
            return {"label": label, "domain": [0, 1], "outcome": {"name": name, "values": values}}
        return {
            "label": truncate_text(target.label),
            "domain": [y.min(), y.max()] if y.size else None,
        }

    @cached_property
    def ranges(self) -> Floats:
        """The range of each input; 1 for an unordered factor."""
        ranges = np.ptp(self.table.values, axis=0)
        ranges[self.unordered] = 1
        return ranges

    @cached_property
    def unordered(self) -> list[int]:
        schema = self.table.schema
        return [input for input in schema.levels if input not in schema.ordered]

    @cached_property
    def principal(self) -> tuple[Floats, Floats]:
        """The mean of the displayed rows, and their principal directions as rows."""
        from sklearn.utils.extmath import randomized_svd

        values = self.table.values[self.row_indices]
        # Factor codes are not metric, so factors are fixed at their first level.
        values[:, list(self.table.schema.levels)] = 0
        centre = values.mean(axis=0)
        directions = randomized_svd(values - centre, len(PRINCIPAL_COMPONENTS), random_state=0)[2]
        return centre, directions

    def get_axis(self, id: str) -> Axis:
        if id not in self._axes:
            make = (
                self._build_principal_axis if id in PRINCIPAL_COMPONENTS else self._build_input_axis
            )
            self._axes[id] = make(id)
        return self._axes[id]

    def _build_principal_axis(self, id: str) -> Axis:
        number = PRINCIPAL_COMPONENTS.index(id)
        centre, directions = self.principal
        scores = (self.table.values[self.row_indices] - centre) @ directions[number]
        return Axis(
            id, f"principal component {number + 1}", scores, *_compute_extent(scores, scores[:0])
        )

    def _build_input_axis(self, id: str) -> Axis:
        input, schema = int(id), self.table.schema
        name, column = self.names[input], self.table.values[:, input]
        distinct = np.unique(column[self.table.mask_observed(input)])
        scale = Scale.from_column(schema, input, distinct)
        values = scale.to_positions(column[self.row_indices])
        values = np.where(self.table.mask_observed(input)[self.row_indices], values, np.nan)
        if input in schema.levels:
            levels = tuple(truncate_distinct(schema.levels[input], 30))
            codes = 0.0, len(levels) - 1.0
            return Axis(id, name, values, codes, codes, (), scale, levels)
        positions, runs = scale.to_positions(distinct), scale.to_positions(self.suggested[:, input])
        runs = runs[np.isfinite(runs)]
        positions, scale = self._fit_scale(positions, runs, scale)
        name += f" ({scale.zone})" if scale.zone else ""
        upper_limit = 1 - scale.get_step(1) if scale.kind == "time of day" else np.inf
        extent = _compute_extent(positions, runs, upper_limit, scale.quantum)
        return Axis(id, name, values, *extent, scale, bulk_width=_compute_bulk_width(values))

    def _fit_scale(self, positions: Floats, runs: Floats, scale: Scale) -> tuple[Floats, Scale]:
        """Return the positions that determine the axis extent, and `scale` with their quantum."""
        is_density = self.table.schema.target.kind == "none"  # the fit jitters rounded values
        return positions, scale if is_density else scale.fit_quantum(np.r_[positions, runs])


class RedactedData(DisplayData):
    """Display data for `data=False`: no rows, and axes derived only from input ranges."""

    has_rows = False
    payload = None

    def sample_rows(self, max_count: int) -> Ints:
        return np.empty(0, np.intp)

    def get_typical_row(self, posterior: Posterior) -> Floats:
        """Return the input means, since a median would disclose one row's value."""
        row, factors = self.table.values.mean(axis=0), list(self.table.schema.levels)
        row[factors] = compute_typical_row(posterior)[factors]
        for input, _ in self.table.schema.spheres:
            scale = self.get_axis(str(input)).scale
            row[input] = scale.to_values(scale.to_positions(self.table.values[:, input]).mean())
        return row

    def _fit_scale(self, positions: Floats, runs: Floats, scale: Scale) -> tuple[Floats, Scale]:
        ends = np.array([positions.min(), positions.max()])
        # Two endpoints identify the time resolution only if they are over 30 days apart.
        return ends, scale.fit_quantum(ends) if scale.is_time and np.ptp(ends) > 30 else scale


def _compute_bulk_width(values: Floats) -> float:
    values = values[~np.isnan(values)]
    interquartile_range = np.ptp(np.quantile(values, [0.25, 0.75])) if values.size else 0
    return 20 * float(interquartile_range) or np.inf


def _compute_extent(
    column: Floats, runs: Floats, ceiling: float = np.inf, quantum: float = 0
) -> tuple[Window, Window, tuple[Window, ...]]:
    """Return the data's span, the chart's domain, and the ranges of the domain without data."""
    distinct = np.unique(column)
    low, high = float(distinct[0]), float(distinct[-1])
    width = high - low or abs(low) or 1.0
    start, end = (
        low - _DOMAIN_PADDING * width,
        min(high + _DOMAIN_PADDING * width, max(ceiling, high)),
    )
    if low >= 0 and high > low:
        # Keep the domain of a non-negative input non-negative.
        start = max(start, 0.0)
    start, end = float(runs.min(initial=start)), float(runs.max(initial=end))
    steps = np.diff(distinct)
    # Compare with the median step, so that a coarse regular design has no empty ranges.
    wide = steps > max(_MIN_EMPTY_FRACTION * width, 3 * np.median(steps) if steps.size else 0)
    inner = zip(distinct[:-1][wide] + 0.01 * width, distinct[1:][wide] - 0.01 * width, strict=True)
    empty_ranges = [(start, low), *inner, (high, end)]
    # Drop ranges narrower than `quantum`, which contain no grid point.
    empty_ranges = [(float(a), float(b)) for a, b in empty_ranges if b - a > 0.999 * quantum]
    return (low, high), (start, end), tuple(empty_ranges)
