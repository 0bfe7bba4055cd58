"""The prediction panel's charts: curves along one axis, and heat maps over two."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.notebook.encoding import Payload, truncate_text
from gpwidget.notebook.panels.axes import PRINCIPAL_COMPONENTS, Axis, DisplayData, Window
from gpwidget.notebook.panels.check import build_check, find_worst_rows
from gpwidget.notebook.panels.curves import (
    adjust_responses,
    build_component_curves,
    describe_curve,
)
from gpwidget.notebook.panels.grids import (
    MAX_POINTS,
    Grid,
    get_last_cycles,
    make_adaptive_grid,
    make_seasonal_grid,
    make_uniform_grid,
)
from gpwidget.notebook.panels.inputs import InputTable
from gpwidget.notebook.panels.scales import Scale
from gpwidget.notebook.panels.support import Support
from gpwidget.posterior.addends import list_periods
from gpwidget.posterior.influence.effects import compute_effect_curve
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports.summary import build_summary

BY_FIT = "by-fit"
MAX_AXES = 12
_WIDE_INPUT_COUNT = 30
_POINTS, _POINTS_PER_LENGTHSCALE = 61, 6
_SINGLE_INPUT_POINTS = 161, MAX_POINTS
_SURFACE_POINTS = 25
_PROBES = 8
_MAX_GROUPS = 200
_MAX_NOTES = 20
_NOTED_RESULTS = ("Censoring", "Extra zeros")
_MAX_NAMED_INPUTS = 4
# Column names of (east, north) coordinates. The first pair is in degrees.
_COORDINATE_NAMES = (("lon|long|lng|longitude", "lat|latitude"), ("x|easting", "y|northing"))
_MAX_ASPECT_RATIO = 8


@dataclass(frozen=True)
class ChartBuilder:
    """Builds charts with predictions from `mixture` and typical inputs from `posterior`.

    Unless `is_final`, averaged curves and components are skipped to save time.
    """

    has_shares: ClassVar[bool] = True
    has_additive_residuals: ClassVar[bool] = True

    data: DisplayData
    posterior: Posterior
    mixture: Mixture
    inputs: InputTable
    is_final: bool = False

    @staticmethod
    def find_worst_rows(posterior: Posterior) -> Ints:
        return find_worst_rows(posterior)

    @cached_property
    def is_wide(self) -> bool:
        """Whether more than _WIDE_INPUT_COUNT inputs share one lengthscale."""
        bandwidths = self.mixture.structure.components[0].bandwidths
        shared = not (bandwidths.per_block or bandwidths.selects)
        return shared and self._varying_count > _WIDE_INPUT_COUNT and self.data.has_rows

    @cached_property
    def map_ids(self) -> list[str]:
        """The axis ids of the map that a finished fit shows by default, or []."""
        if not self.is_final or self.is_wide:
            return []
        spheres, first = self.data.table.schema.spheres, self.inputs.ranking[0]
        pairs = [pair for pair in self._map_aspects if pair in spheres or first in pair]
        return [str(input) for input in pairs[0]] if pairs else []

    @cached_property
    def _map_aspects(self) -> dict[tuple[int, int], float]:
        """The physical aspect ratio (width / height) of each pair of (east, north) inputs."""
        table, aspects = self.data.table, {}
        numeric = [j for j in range(len(table.varying)) if j not in table.schema.levels]
        is_degrees = dict.fromkeys(table.schema.spheres, True)
        for patterns in _COORDINATE_NAMES:
            east, north = (
                [j for j in numeric if re.fullmatch(pattern, table.schema.names[j], re.I)]
                for pattern in patterns
            )
            if east and north:
                is_degrees.setdefault((east[0], north[0]), patterns == _COORDINATE_NAMES[0])
        for pair in filter(lambda pair: table.varying[list(pair)].all(), is_degrees):
            east_range, north_range = (
                self._get_surface_window(self.data.get_axis(str(j))) for j in pair
            )
            factor = np.cos(np.radians(np.mean(north_range))) if is_degrees[pair] else 1
            aspect = factor * np.ptp(east_range) / np.ptp(north_range)
            limited = float(np.clip(aspect, 1 / _MAX_ASPECT_RATIO, _MAX_ASPECT_RATIO))
            if limited == aspect or pair in table.schema.spheres:
                aspects[pair] = limited
        return aspects

    @cached_property
    def axis_ids(self) -> list[str]:
        """The ids of the selectable axes, most relevant first."""
        if self.is_wide:
            return [BY_FIT, *PRINCIPAL_COMPONENTS[: len(self.data.row_indices) - 1]]
        schema = self.data.table.schema
        ranking = dict.fromkeys([*map(int, self.map_ids), *self.inputs.ranking])
        inputs = [input for input in ranking if input not in schema.ids]
        # Group ids may identify people, so `data=False` omits them.
        groups = schema.ids if self.data.has_rows else []
        groups = [j for j in groups if len(schema.levels[j]) <= _MAX_GROUPS or not inputs]
        count = max(min(self._varying_count, MAX_AXES), 1)
        return [str(input) for input in (*inputs[:count], *groups)]

    def select_default_axis(self, current_id: str | None = None) -> str:
        """Return the initial axis id. During a fit, `current_id` stays unless another input's
        effect is twice as large."""
        ids = self.axis_ids[: max(self._varying_count, 1)]
        if self.is_final or self.is_wide:
            return ids[0]
        # Sobol indices are not available yet, so estimate effect sizes from slices.
        points = self._build_fixed_rows({}, len(ids) * _PROBES).reshape(len(ids), _PROBES, -1)
        for line, id in zip(points, ids, strict=True):
            fractions = np.linspace(0.02, 0.98, _PROBES)
            column = self.data.table.values[self.data.row_indices, int(id)]
            line[:, int(id)] = np.quantile(column, fractions, method="nearest")
        means = self.mixture.gps[-1].predict_mean(np.concatenate(points))
        effects = means.reshape(len(ids), -1).std(axis=1)
        return ids[np.argmax(effects * [2 if id == current_id else 1 for id in ids])]

    def has_axis(self, id: str) -> bool:
        is_position = id.isascii() and id.isdecimal() and len(id) < 10 and id == str(int(id))
        return int(id) < len(self.data.ranges) if is_position else id in self.axis_ids

    def get_axis(self, id: str) -> Axis:
        if id == BY_FIT:
            ranks = np.argsort(np.argsort(self._fitted)).astype(float) + 1
            ends = 1.0, float(len(ranks))
            domain = 0.0, ends[1] + 1
            return Axis(id, "rows, in order of fit", ranks, ends, domain, scale=Scale(quantum=1))
        axis = self.data.get_axis(id)
        if id in PRINCIPAL_COMPONENTS or int(id) in self.data.table.schema.ids:
            return axis
        typical = axis.scale.to_positions(self.data.get_typical_row(self.posterior)[[int(id)]])
        return replace(axis, typical=axis.round_position(typical[0]))

    def build_curve(
        self, id: str, at: Mapping[int, float] | None = None, window: Window | None = None
    ) -> Payload:
        """Return the curve along axis `id`, with other inputs fixed at `at` or else averaged."""
        axis = self.get_axis(id)
        window = window or axis.domain
        if id == BY_FIT:
            points = self.data.table.population[self.data.row_indices[np.argsort(self._fitted)]]
            caption = "The fit at each row. One column means little here, so none is on the axis."
            grid = Grid(np.sort(axis.values), 1)
            return {**self._predict_curve(points, grid), "caption": caption}
        if id in PRINCIPAL_COMPONENTS:
            centre, directions = self.data.principal
            grid = make_uniform_grid(axis, window, _POINTS)
            points = centre + grid.positions[:, None] * directions[PRINCIPAL_COMPONENTS.index(id)]
            caption = "A straight line through the mean of the inputs; the rows may lie far off it."
            return {**self._predict_curve(points, grid), "caption": caption}
        curve = self._build_input_curve(axis, at, window)
        schema, captions = self.data.table.schema, [curve.get("caption", "")]
        if schema.ids and int(id) not in schema.ids:
            groups = " and ".join(self.data.names[input] for input in schema.ids)
            curve["subject"] = f"for the average {groups}"
        if self.data.table.offset is not None:
            captions.append(f"Drawn at {self._describe_offset()}.")
            if curve.get("adjusted") is None and self.data.has_rows:
                curve["adjusted"] = self._responses
        return {**curve, "caption": " ".join(captions).strip()}

    def build_surface(
        self, x_axis: Axis, y_axis: Axis, layer: str, at: Mapping[int, float]
    ) -> Payload:
        """Return a heat map of f's `layer` (mean or sd), with the other inputs fixed at `at`."""
        captions = [self._describe_fixed_inputs(at, x_axis, y_axis)] * (self._varying_count > 2)
        grids = []
        if self.data.table.offset is not None:
            captions.append(f"Drawn at {self._describe_offset()}.")
        min_count = _SURFACE_POINTS * (2 if {x_axis.id, y_axis.id} == set(self.map_ids) else 1)
        for axis in (x_axis, y_axis):
            full_window = self._get_surface_window(axis)
            window = get_last_cycles(full_window, self._get_periods(axis).min(initial=np.inf))
            count = self._count_points(axis, window, min_count, 2 * _SURFACE_POINTS)
            grids.append(make_uniform_grid(axis, window, count))
            if window != full_window:
                captions.append(f"Only the last cycles of {axis.name} are shown.")
        columns, rows = (grid.positions for grid in grids)
        points = self._build_slice_points(x_axis, np.tile(columns, len(rows)), at)
        points[:, int(y_axis.id)] = np.repeat(y_axis.scale.to_values(rows), len(columns))
        label, pair = self.data.response["label"], (int(x_axis.id), int(y_axis.id))
        transposed = self._map_aspects.get((pair[1], pair[0]))
        return {
            "aspect": 1 / transposed if transposed else self._map_aspects.get(pair),
            "axes": [x_axis.id, y_axis.id],
            "layer": layer,
            "label": label if layer == "mean" else f"sd of {label}",
            "caption": " ".join(captions),
            "grids": [grid.payload for grid in grids],
            "values": self._predict_layer(points, layer),
        }

    def get_suggested_positions(self) -> Payload:
        runs = self.data.suggested
        axes = [axis for axis in map(self.get_axis, self.axis_ids) if axis.typical is not None]
        return {axis.id: axis.scale.to_positions(runs[:, int(axis.id)]) for axis in axes}

    def build_check(self) -> Payload:
        return build_check(self.posterior, self.data.row_indices, self.mixture.is_linear)

    def list_notes(self) -> list[str]:
        summary = build_summary(self.posterior, "")
        notes = [truncate_text(note, 600) for note in summary.notes[:_MAX_NOTES]]
        if notes and not self.data.has_rows:
            notes = ["The summary's notes are left out of this file, since they may quote rows."]
        return [
            truncate_text(f"{key}: {text}.", 600)
            for key, text in summary.results
            if key in _NOTED_RESULTS or "Student's t" in text or "expected rank" in text
        ] + notes

    def _describe_offset(self) -> str:
        return f"the typical offset, {self.posterior.result.problem.typical_offset:.4g}"

    def _get_surface_window(self, axis: Axis) -> Window:
        """Return the range of the data and the suggested runs on `axis`."""
        positions = np.r_[axis.span, axis.scale.to_positions(self.data.suggested[:, int(axis.id)])]
        return float(np.nanmin(positions)), float(np.nanmax(positions))

    def _predict_layer(self, points: Floats, layer: str) -> Floats:
        if layer == "mean":
            return self.mixture.predict_mean(points)
        return self.mixture.predict_distribution(points, "confidence").sd

    @cached_property
    def _typical(self) -> Floats:
        """The typical row, rounded to the sliders' steps."""
        row = self.data.get_typical_row(self.posterior).copy()
        for axis in map(self.get_axis, filter(str.isdecimal, self.axis_ids)):
            if axis.typical is not None:
                row[int(axis.id)] = axis.scale.to_values(np.array([axis.typical]))[0]
        return row

    @cached_property
    def _varying_count(self) -> int:
        return int(self.data.table.varying.sum())

    @cached_property
    def _fitted(self) -> Floats:
        """The population-level fit at each displayed row."""
        return self.mixture.predict_mean(self.data.table.population[self.data.row_indices])

    @property
    def _responses(self) -> Floats:
        """The displayed responses, adjusted to the typical offset."""
        return (self.data.table.y - self.posterior.result.problem.offsets)[self.data.row_indices]

    @cached_property
    def _support(self) -> Support:
        inputs = self.inputs.ranking[: min(self._varying_count, MAX_AXES)]
        return Support(self.data, inputs, self.inputs.inverse_lengthscales)

    def _build_fixed_rows(self, at: Mapping[int, float], count: int) -> Floats:
        points = np.tile(self._typical, (count, 1))
        for input, position in at.items():
            points[:, input] = self.data.get_axis(str(input)).scale.to_values(np.array([position]))
        return points

    def _build_slice_points(self, axis: Axis, positions: Floats, at: Mapping[int, float]) -> Floats:
        points = self._build_fixed_rows(at, len(positions))
        points[:, int(axis.id)] = axis.scale.to_values(positions)
        return points

    def _describe_fixed_inputs(self, at: Mapping[int, float], *free: Axis) -> str:
        if at:
            return "Other inputs held at the values below."
        typical = "typical values" if self.data.has_rows else "their means"
        ids = [id for id in self.axis_ids if id not in [axis.id for axis in free]]
        values = [
            f"{axis.name} = {axis.format_position(axis.typical)}"
            for axis in map(self.get_axis, ids)
            if axis.typical is not None
        ]
        is_listed = 0 < len(values) <= _MAX_NAMED_INPUTS
        return f"Other inputs held at {typical}{(': ' + ', '.join(values)) * is_listed}."

    def _predict_curve(self, points: Floats, grid: Grid) -> Payload:
        known_sd = self.data.table.noise_sd
        noise_sd = None if known_sd is None else np.sqrt(np.mean(known_sd**2, keepdims=True))
        f = self.mixture.predict_distribution(points, "confidence")
        observation = self.mixture.predict_distribution(points, "prediction", noise_sd)
        return describe_curve("mean", grid, f, observation)

    def _build_input_curve(
        self, axis: Axis, at: Mapping[int, float] | None, window: Window
    ) -> Payload:
        input = int(axis.id)
        is_overview = at is None and window == axis.domain and self.is_final and self.data.has_rows
        resolution = self.inputs.get_resolution(input) if is_overview else 1
        grid = self._make_grid(axis, window, resolution)
        if input in self.data.table.schema.ids:
            fixed = self._describe_fixed_inputs({}) * bool(self._varying_count)
            curve = self._build_averaged_curve(axis, grid)
            return {**curve, "isAveraged": False, "caption": f"Each group's mean. {fixed}".strip()}
        if self._varying_count <= 1:
            curve = self._build_slice(axis, grid, {})
        elif at is not None:
            return self._with_support(self._build_slice(axis, grid, at), axis, at)
        elif not self.is_final:
            # A slice is several times cheaper than an averaged curve.
            caption = "Other inputs held at typical values until the fit ends."
            return {**self._build_slice(axis, grid, {}), "caption": caption}
        elif not self.data.has_rows:
            # An averaged curve has knots at the rows' quantiles, which would disclose them.
            caption = self._describe_fixed_inputs({}, axis)
            return {**self._build_slice(axis, grid, {}), "caption": caption}
        else:
            curve = self._build_averaged_curve(axis, grid)
        if self.is_final:
            curve["components"] = build_component_curves(self.posterior, axis, window)
        return curve

    def _get_periods(self, axis: Axis) -> Floats:
        return np.array(list_periods(self.posterior, int(axis.id)))

    def _count_points(self, axis: Axis, window: Window, min_count: int, max_count: int) -> int:
        """Return a grid size proportional to `window` in lengthscales; fixed for `data=False`."""
        lengthscales = (window[1] - window[0]) * self.inputs.inverse_lengthscales[int(axis.id)]
        required_count = _POINTS_PER_LENGTHSCALE * lengthscales if self.data.has_rows else 0
        return int(np.clip(required_count, min_count, max_count))

    def _make_grid(self, axis: Axis, window: Window, resolution: float) -> Grid:
        limits = (_POINTS, 2 * _POINTS) if self._varying_count > 1 else _SINGLE_INPUT_POINTS
        points = round(resolution * self._count_points(axis, window, *limits))
        if not (periods := self._get_periods(axis)).size:
            return make_adaptive_grid(axis, window, points)

        def predict_mean(positions: Floats) -> Floats:
            return self.mixture.gps[0].predict_mean(self._build_slice_points(axis, positions, {}))

        return make_seasonal_grid(axis, window, points, periods, predict_mean)

    def _build_averaged_curve(self, axis: Axis, grid: Grid) -> Payload:
        effect = compute_effect_curve(
            self.posterior, int(axis.id), None, axis.scale.to_values(grid.positions)
        )
        curve = describe_curve("mean", grid, effect.f, effect.observation)
        if not grid.is_envelope and self.has_additive_residuals and self.data.has_rows:
            is_group = int(axis.id) in self.data.table.schema.ids
            rows = self.data.table.values[self.data.row_indices]
            fitted = self.mixture.predict_mean(rows) if is_group else self._fitted
            curve_means = np.interp(axis.values, grid.positions, effect.mean)
            curve["adjusted"] = adjust_responses(
                self.posterior, self._responses, fitted, curve_means
            )
        return {**curve, "caption": "Other inputs averaged out: the accumulated local effect."}

    def _build_slice(self, axis: Axis, grid: Grid, at: Mapping[int, float]) -> Payload:
        return self._predict_curve(self._build_slice_points(axis, grid.positions, at), grid)

    def _with_support(self, curve: Payload, axis: Axis, at: Mapping[int, float]) -> Payload:
        grid = curve["grid"]
        points = self._build_slice_points(axis, grid, at)
        outside = (grid < axis.span[0]) | (grid > axis.span[1])
        return {
            **curve,
            "remote": outside | self._support.is_remote(points),
            "near": self._support.find_nearest_rows(points[0], int(axis.id)),
            "caption": self._describe_fixed_inputs(at, axis),
        }
