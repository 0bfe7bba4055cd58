"""Error against n on log scales, with bars of one standard deviation as in the first paper."""

from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from benchmarks.suites.papers.experiment import Experiment


def draw_experiment(experiment: Experiment, rows: pd.DataFrame, path: Path) -> None:
    """Save the test error, and beside it the in-sample error where the paper shows that."""
    panels = {"in_sample": "in-sample RMSE"} if experiment.single_point else {}
    panels["test"] = "test RMSE"
    figure = Figure(figsize=(2 + 4.2 * len(panels), 3.6), layout="constrained")
    figure.suptitle(experiment.title)
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axis, (column, label) in zip(axes, panels.items(), strict=True):
        draw_curves(axis, rows, column)
        axis.set(xlabel="training rows", ylabel=label)
    if experiment.single_point:
        single_point_errors = rows.groupby("n")["single_point"].mean()
        axes[0].plot(single_point_errors, ":", color="black", label="single point")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def draw_curves(axis: Axes, rows: pd.DataFrame, column: str) -> None:
    # Hollow markers of different shapes keep curves that coincide visible.
    for marker, (label, curve) in zip(cycle("osd^v<"), rows.groupby("curve", sort=False)):
        errors = curve.groupby("n")[column].agg(["mean", "std"])
        style = {"marker": marker, "fillstyle": "none", "capsize": 2, "linewidth": 1.2}
        axis.errorbar(errors.index, errors["mean"], errors["std"], label=label, **style)
    axis.set(xscale="log", yscale="log")
    axis.set_xticks(rows["n"].unique())
    axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
    for scale in (axis.xaxis, axis.yaxis):
        scale.set_major_formatter(StrMethodFormatter("{x:,g}"))
        scale.set_minor_formatter(NullFormatter())
    axis.minorticks_off()
    axis.grid(alpha=0.25)
