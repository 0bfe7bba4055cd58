"""Matplotlib rendering of a snapshot, for `plot()` and for the PNG fallback."""

import io
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateFormatter
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.markers import TICKDOWN, TICKUP
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter
from PIL import Image

from gpwidget._types import Floats
from gpwidget.estimators.progress import Progress
from gpwidget.notebook.encoding import Payload, truncate_distinct, truncate_text
from gpwidget.notebook.fonts import find_fonts, replace_characters, thin_tick_labels
from gpwidget.notebook.panels.scales import select_time_unit
from gpwidget.notebook.snapshot import SnapshotBuilder, get_label_posteriors

BLUE, ORANGE, GREEN, PINK = "#336cd3", "#e07f18", "#0d9771", "#ca649e"
INK, GREY = "#14181f", "#6b6f75"
BAND_OPACITY = {"prediction": 0.15, "confidence": 0.32}
MAX_INPUTS = 12
NORMAL_95 = 1.96
# Disables TeX parsing of column names and levels.
TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": 9}


class DashboardFigure(Figure):
    """A figure that displays in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100, facecolor="white")
        return buffer.getvalue()


def render_palette_png(snapshot: Payload) -> bytes:
    """Render `snapshot` as a palette PNG, replacing missing glyphs to avoid font warnings."""
    figure = draw_figure(replace_characters(snapshot, find_fonts(snapshot)[1]))
    buffer = io.BytesIO()
    image = Image.open(io.BytesIO(figure._repr_png_())).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(buffer, format="png")
    return buffer.getvalue()


def plot(model: Any) -> Figure:
    """Return the four main panels of the fitted `model` as a figure."""
    posterior, labels = model._fitted, get_label_posteriors(model)
    progress = Progress("done", result=posterior.result, table=posterior.table)
    return draw_figure(SnapshotBuilder().build_final(progress, posterior, model._suggested, labels))


def draw_figure(snapshot: Payload) -> DashboardFigure:
    has_lower_row = bool(snapshot.get("inputs") or snapshot.get("check"))
    inches = 7.2 if has_lower_row else 4.4
    figure = DashboardFigure(figsize=(11, inches))
    FigureCanvasAgg(figure)  # caches one renderer for all text measurements
    # Fixed margins: matplotlib's layout engines would double the drawing time.
    grid = figure.add_gridspec(
        1 + has_lower_row, 2, width_ratios=(5, 7), left=0.04, right=0.98, wspace=0.2, hspace=0.34
    )
    grid.update(top=1 - 1.2 / inches, bottom=0.55 / inches)
    header = snapshot["header"]
    statistics = [f"{item['label']} {item['value']}" for item in header["statistics"]]
    facts = " · ".join([*header["facts"], *filter(None, [header["verdict"]]), *statistics])
    title = truncate_text(header["title"], 90)
    figure.text(0.04, 1 - 0.32 / inches, title, **{**TEXT, "fontsize": 13}, weight="bold")
    lines = textwrap.wrap(" · ".join([facts, *_list_remarks(snapshot)]), 165, max_lines=3)
    figure.text(0.04, 1 - 0.42 / inches, "\n".join(lines), **TEXT, color=GREY, va="top")

    _draw_parameters(figure, grid[0, 0], snapshot["parameters"])
    by_id = {axis["id"]: axis for axis in snapshot["axes"] or []}
    axis, second_axis = by_id.get(snapshot["defaultAxis"]), by_id.get(snapshot.get("secondAxis"))
    if axis and second_axis:
        _draw_map(figure, grid[0, 1], snapshot, axis, second_axis)
    elif axis:
        _draw_prediction(figure, grid[0, 1], snapshot, axis)
    if snapshot.get("inputs"):
        _draw_inputs(figure, grid[1, 0], snapshot["inputs"])
    if axis and snapshot.get("check"):
        _draw_check(figure, grid[1, 1], snapshot, axis)
    families = find_fonts(snapshot)[0]
    for text in figure.findobj(Text):
        text.set_fontfamily(families)
    for axes in figure.axes:
        thin_tick_labels(axes)
    return figure


def _list_remarks(snapshot: Payload) -> Iterator[str]:
    """Yield the remarks in `snapshot` that go in the figure's subtitle, having no chart."""
    if any("Student's t" in note for note in snapshot["header"]["notes"]):
        yield "Student's t noise"
    for parameter in snapshot["parameters"]:
        if parameter["key"].startswith("group"):
            yield f"{parameter['label']}, {parameter['subtitle']}: {parameter['interval'][1]:.3g}"
    parts = [*snapshot["parameters"], snapshot.get("check", {})]
    yield from (part["remark"] for part in parts if "remark" in part)


def _add_axes(figure: Figure, cell: SubplotSpec, title: str = "") -> Axes:
    axes = figure.add_subplot(cell)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#b9bbbf")
    axes.tick_params(labelsize=8, color="#b9bbbf", labelcolor=GREY, length=3)
    axes.locator_params(nbins=5)
    axes.set_title(title, loc="left", **TEXT, weight="bold")
    return axes


def _remove_y_axis(axes: Axes) -> None:
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _add_legend(axes: Axes, right: float = 1) -> None:
    spacing: dict[str, Any] = {
        "borderpad": 0,
        "handlelength": 1.4,
        "columnspacing": 1,
        "handletextpad": 0.4,
    }
    axes.legend(
        frameon=False, fontsize=8, ncols=4, loc="lower right", bbox_to_anchor=(right, 1), **spacing
    )


def _set_log_ticks(axes: Axes, low: float, high: float) -> None:
    """Set ticks on an axis of log10 values. Matplotlib's log scale has none within a decade."""
    if high - low < 0.8:
        ticks = np.asarray(MaxNLocator(4).tick_values(10**low, 10**high))
    else:
        powers = 10.0 ** np.arange(np.floor(low), high, np.ceil((high - low) / 4))
        ticks = np.outer(powers, (1, 3) if high - low < 1.8 else 1).ravel()
    ticks = ticks[(ticks >= 10**low) & (ticks <= 10**high)]
    axes.set_xticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])


def _draw_parameters(figure: Figure, cell: SubplotSpec, parameters: list[Payload]) -> None:
    varying = [parameter for parameter in parameters if parameter.get("histogram")]
    if not varying:
        return
    grid = cell.subgridspec(len(varying), 2, width_ratios=(4, 3), hspace=0.65, wspace=0.1)
    for row, parameter in enumerate(varying):
        title = f"Posterior of {parameter['label']}"
        if parameter.get("interval"):
            title += ": {1:.3g} ({0:.3g} to {2:.3g})".format(*parameter["interval"])
        axes = _add_axes(figure, grid[row, 0], title)
        histogram = parameter["histogram"]
        mass, prior = histogram["mass"], histogram.get("prior")
        low, high = np.log10(histogram["domain"])
        edges = np.linspace(low, high, len(mass) + 1)
        axes.stairs(mass, edges, fill=True, color=BLUE, alpha=0.85)
        if prior is not None and prior.max() > 0:
            centres = (edges[1:] + edges[:-1]) / 2
            axes.plot(centres, prior, "--", color=ORANGE, label="prior")
            _add_legend(axes, right=1.85)
        _set_log_ticks(axes, low, high)
        axes.set_xlim(low, high)
        _remove_y_axis(axes)

        axes = _add_axes(figure, grid[row, 1])
        axes.set_prop_cycle(color=[BLUE, GREEN, PINK, GREY])
        for trace in parameter["traces"]:
            draws = np.linspace(0, parameter["draws"], len(trace))
            axes.plot(draws, np.log10(trace), linewidth=0.5, alpha=0.7)
        axes.set_ylim(low, high)
        axes.locator_params(axis="x", nbins=3)
        _remove_y_axis(axes)


def _configure_x_axis(axes: Axes, axis: Payload, ticks: int = 6) -> np.ndarray:
    """Set the x label, ticks and limits from `axis`, and return the rows' x positions."""
    axes.set_xlabel(truncate_text(axis["name"], 60), **TEXT)
    values = axis["values"]
    if levels := axis.get("levels"):
        characters = int(axes.bbox.width / 6.4)
        codes = range(0, len(levels), -(-4 * len(levels) // characters))
        names = truncate_distinct(levels, max(characters // len(codes) - 1, 3))[:: codes.step]
        axes.set_xticks(codes, names, **{**TEXT, "fontsize": 8})
        axes.set_xlim(-0.5, len(levels) - 0.5)
        return values + np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
    if axis["kind"] in ("duration", "time of day"):
        _set_duration_ticks(axes, axis, ticks)
    elif axis["kind"] == "datetime":
        # Matplotlib's date numbers are also days since 1970.
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=1, maxticks=ticks))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.locator_params(axis="x", nbins=ticks - 1)
    if limit := axis["wrap_at"]:
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x - 360 * (x > limit):g}"))
    axes.set_xlim(axis["domain"])
    return values


def _set_duration_ticks(axes: Axes, axis: Payload, ticks: int) -> None:
    name, unit = select_time_unit(np.ptp(axis["domain"]) / 3)
    steps = [1, 2, 3, 6, 10] if name == "h" else [1, 2, 5, 10]
    locator = MaxNLocator(ticks - 1, steps=steps, integer=True)
    axes.set_xticks(unit * np.array(locator.tick_values(*np.divide(axis["domain"], unit))))
    if axis["kind"] == "duration":
        axes.xaxis.set_major_formatter(FuncFormatter(lambda days, _: f"{days / unit:g} {name}"))
    else:
        axes.xaxis.set_major_formatter(DateFormatter("%H:%M" if unit > 1e-4 else "%H:%M:%S"))


def _draw_prediction(figure: Figure, cell: SubplotSpec, snapshot: Payload, axis: Payload) -> None:
    curve = snapshot["curves"][axis["id"]]
    if components := curve.get("components"):
        grid = cell.subgridspec(len(components), 2, width_ratios=(5, 2), hspace=1.1, wspace=0.2)
        cell = grid[:, 0]
        for row, component in enumerate(components):
            axes = _add_axes(figure, grid[row, 1], truncate_text(component["label"], 20))
            _configure_x_axis(
                axes, {**axis, "name": "", "domain": component["grid"][[0, -1]]}, ticks=3
            )
            axes.locator_params(axis="y", nbins=2)
            _draw_curve(axes, component, axis)

    axes = _add_axes(
        figure,
        cell,
        ""
        if components or "suggested" in snapshot
        else snapshot["response"].get("title", "Prediction"),
    )
    name = ", ".join(filter(None, [truncate_text(axis["name"], 40), curve.get("subject")]))
    positions = _configure_x_axis(axes, {**axis, "name": name})
    _draw_curve(axes, curve, axis)
    for empty_range in axis.get("empty_ranges") or []:
        axes.axvspan(*empty_range, facecolor="none", edgecolor="#0002", hatch="///", linewidth=0)
    if proportions := curve.get("proportions"):
        _draw_proportions(axes, proportions)
    adjusted = curve.get("adjusted")
    if (ys := snapshot["rows"]["y"] if adjusted is None else adjusted) is not None:
        label = "rows" if adjusted is None else "adjusted rows"
        outlying = [outlier["row"] for outlier in snapshot.get("check", {}).get("outliers", [])]
        _draw_rows(axes, positions, ys, outlying, label)
        _draw_censored(axes, positions, ys, snapshot["rows"]["censoring"])
    if (runs := snapshot.get("suggested", {}).get(axis["id"])) is not None:
        transform = axes.get_xaxis_transform()
        axes.vlines(
            runs, 0, 1, PINK, "dashed", label="suggested", transform=transform, clip_on=False
        )
        _draw_run_numbers(axes, runs, np.full(len(runs), axes.get_ylim()[1]))
    axes.set_ylabel(truncate_text(snapshot["response"]["label"], 36), **TEXT)
    _add_legend(axes)


def _draw_run_numbers(axes: Axes, xs: Floats, ys: Floats) -> None:
    """Label the suggested runs from 1. Runs that coincide on the chart share a label."""
    pixels = axes.transData.transform(np.c_[xs, ys])
    firsts = (np.linalg.norm(pixels[:, None] - pixels, axis=2) < 14).argmax(axis=1)
    for first in np.unique(firsts):
        text = ",".join(map(str, np.flatnonzero(firsts == first) + 1))
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.annotate(
            text, (xs[first], ys[first]), (5, -10), textcoords="offset points", bbox=box, **TEXT
        )


def _draw_rows(axes: Axes, xs: Floats, ys: Floats, outlying: list[int], label: str) -> None:
    """Scatter the rows, clipping the `outlying` ones to the y range of the others."""
    others = np.delete(np.c_[xs, ys], outlying, axis=0)
    axes.scatter(others[:, 0], others[:, 1], 8, INK, alpha=0.4, linewidths=0, label=label)
    low, high = axes.set_ylim(axes.get_ylim())
    for marker, side in (("v", -1), ("o", 0), ("^", 1)):
        rows = [row for row in outlying if int(ys[row] > high) - int(ys[row] < low) == side]
        axes.scatter(xs[rows], ys[rows].clip(low, high), 16, ORANGE, marker=marker, clip_on=False)


def _draw_censored(axes: Axes, xs: Floats, ys: Floats, censoring: Floats | None) -> None:
    """Draw a tick from each censored row, in the direction of its unknown value."""
    for sign, marker, label in ((1, TICKUP, "at least"), (-1, TICKDOWN, "at most")):
        if np.any(rows := censoring == sign):
            axes.plot(xs[rows], ys[rows], linestyle="", marker=marker, color=PINK, label=label)


def _draw_map(
    figure: Figure, cell: SubplotSpec, snapshot: Payload, x_axis: Payload, y_axis: Payload
) -> None:
    surface = snapshot["surfaces"][0]
    axes = _add_axes(figure, cell.subgridspec(1, 2, width_ratios=(8, 1))[0])
    _configure_x_axis(axes, x_axis)
    axes.set_xlabel(
        truncate_text(f"{x_axis['name']}. {surface['caption']}".rstrip(". "), 100), **TEXT
    )
    columns, rows = (grid["grid"] for grid in surface["grids"])
    heat = axes.pcolormesh(columns, rows, surface["values"].reshape(len(rows), -1), rasterized=True)
    bar = figure.colorbar(heat, axes.inset_axes((1.02, 0, 0.04, 1)))
    bar.set_label(truncate_text(surface["label"], 36), **TEXT)
    bar.ax.tick_params(labelsize=8)
    axes.set(xlim=columns[[0, -1]], ylim=rows[[0, -1]], box_aspect=1 / surface["aspect"])
    style: dict[str, Any] = {"edgecolors": INK, "linewidths": 0.3, "clip_on": False}
    axes.scatter(x_axis["values"], y_axis["values"], 6, "white", label="rows", **style)
    if runs := snapshot.get("suggested"):
        xs, ys = runs[x_axis["id"]], runs[y_axis["id"]]
        axes.scatter(xs, ys, 36, PINK, marker="D", label="suggested", **style)
        _draw_run_numbers(axes, xs, ys)
    axes.set_ylabel(truncate_text(y_axis["name"], 36), **TEXT)
    _add_legend(axes)


def _draw_curve(axes: Axes, curve: Payload, axis: Payload) -> None:
    grid = curve["grid"]
    axes.use_sticky_edges = False
    if bars := curve.get("bars"):
        axes.stairs(
            bars["densities"], bars["edges"], fill=True, color=INK, alpha=0.12, label="rows"
        )
    for band in curve["bands"]:
        lower, upper = band["lower"], band["upper"]
        style = {"color": BLUE, "alpha": BAND_OPACITY[band["key"]], "label": band["label"]}
        if axis.get("levels"):
            axes.bar(grid, upper - lower, 0.6, lower, **style)
        elif curve["envelope"]:
            axes.fill(*_get_envelope_outline(grid, lower, upper), linewidth=0, **style)
        else:
            axes.fill_between(grid, lower, upper, linewidth=0, **style)
    if axis.get("levels"):
        axes.hlines(curve["mean"], grid - 0.3, grid + 0.3, color=BLUE, linewidth=2)
    elif curve["envelope"]:
        outline = _get_envelope_outline(grid, curve["mean"], curve["mean"])
        axes.fill(*outline, fill=False, color=BLUE, label="envelope")
    else:
        axes.plot(grid, curve["mean"], color=BLUE, linewidth=1.5)


def _get_envelope_outline(grid: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the polygon along an envelope's minima and back along its maxima."""
    return np.r_[grid[::2], grid[::-2]], np.r_[low[::2], high[::-2]]


def _draw_proportions(axes: Axes, proportions: Payload) -> None:
    axes.vlines(
        proportions["positions"], proportions["lower"], proportions["upper"], GREEN, linewidth=1
    )
    axes.plot(
        proportions["positions"],
        proportions["observed"],
        "o",
        color=GREEN,
        ms=4,
        label="observed share",
    )


def _draw_inputs(figure: Figure, cell: SubplotSpec, inputs: Payload) -> None:
    listed = inputs["listed"][:MAX_INPUTS]
    titles = {"lengthscale": "Length", "inclusion": "Inclusion", "share": "Share"}
    keys = [key for key in titles if key in inputs["help"]]
    grid = cell.subgridspec(1, len(keys) + 1, wspace=0.4)
    for column, key in enumerate(keys):
        axes = _add_axes(figure, grid[0, column + 1], titles[key])
        field = "relative" if key == "lengthscale" else key
        missing = (np.nan,) * 3
        values = [np.broadcast_to(missing if i.get(field) is None else i[field], 3) for i in listed]
        lower, centre, upper = np.log10(values).T if key == "lengthscale" else np.array(values).T
        rows = np.arange(len(listed))
        if key == "lengthscale":
            axes.plot(centre, rows, "o", color=BLUE, markersize=4)
            axes.set_xlabel("× range", **TEXT)
        else:
            axes.barh(rows, centre, 0.45, color=GREEN if key == "inclusion" else BLUE)
            axes.set(xlim=(0, 1), xticks=(0, 0.5, 1))
            axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=""))
            axes.set_xlabel("%", **TEXT)
        axes.hlines(rows, lower, upper, color=INK, linewidth=1)
        if key == "lengthscale":
            _set_log_ticks(axes, *axes.get_xlim())
        axes.set_ylim(max(len(listed), 4) - 0.5, -0.5)
        _remove_y_axis(axes)
        if column == 0:
            names = truncate_distinct([input["name"] for input in listed], 18)
            axes.set_yticks(rows, names, **{**TEXT, "fontsize": 8})


def _draw_check(figure: Figure, cell: SubplotSpec, snapshot: Payload, axis: Payload) -> None:
    check = snapshot["check"]
    observed = check.get("observed", snapshot["rows"]["y"])
    grid, limit = cell.subgridspec(1, 2, wspace=0.28), check["residualLimit"]
    colours = np.where(np.abs(check["residual"]) > NORMAL_95, ORANGE, BLUE)
    dots: dict[str, Any] = {"s": 8, "c": colours, "alpha": 0.7, "linewidths": 0}

    axes = _add_axes(figure, grid[0, 0], "Leave-one-out check")
    if proportions := check.get("calibration"):
        _draw_proportions(axes, proportions)
        start, x_axis, y_axis = 0, proportions["xLabel"], proportions["yLabel"]
    else:
        inside = np.r_[observed[np.abs(check["residual"]) <= limit], check["fit"]]
        margin = 0.04 * np.ptp(inside)
        observed = observed.clip(inside.min() - margin, inside.max() + margin)
        axes.scatter(check["fit"], observed, **dots)
        _draw_censored(axes, check["fit"], observed, snapshot["rows"]["censoring"])
        start, x_axis = observed[0], check["fitLabel"]
        y_axis = check.get("observedLabel", snapshot["response"]["label"])
    axes.axline((start, start), slope=1, color=GREY, linestyle=":", linewidth=1)
    axes.set_xlabel(x_axis, **TEXT)
    axes.set_ylabel(truncate_text(y_axis, 36), **TEXT)

    axes = _add_axes(figure, grid[0, 1])
    statistics = " · ".join(f"{item['label']} {item['value']}" for item in check["statistics"])
    axes.set_title(statistics, loc="right", **TEXT, color=GREY)
    axes.axhspan(-NORMAL_95, NORMAL_95, color=BLUE, alpha=0.08, linewidth=0)
    xs, ys = _configure_x_axis(axes, axis), check["residual"].clip(-1.05 * limit, 1.05 * limit)
    axes.scatter(xs, ys, **dots)
    for marker, rows in (("^", ys > limit), ("v", ys < -limit)):
        axes.scatter(xs[rows], ys[rows], 24, ORANGE, marker=marker)
    axes.set_ylabel(check["residualLabel"], **TEXT)
