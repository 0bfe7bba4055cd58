"""The response's predicted and observed distribution, in subgroups of each input.

It is a survival curve for a time, and a probability per value for ranks and zero-inflated counts.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data.schema import Schema
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.notebook.encoding import Payload, truncate_distinct
from gpwidget.notebook.panels.axes import MAX_DISPLAYED_ROWS, Axis
from gpwidget.notebook.panels.charts import ChartBuilder
from gpwidget.notebook.panels.check import describe_proportions
from gpwidget.notebook.panels.scales import Scale
from gpwidget.posterior.incomplete import with_imputation
from gpwidget.posterior.row_samples import get_row_weights

_MAX_SUBGROUPS = 4
_TIME_POINTS, _OBSERVED_TIME_STRIDE = 25, 3
_COUNT_QUANTILES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.96)


def build_distributions(charts: ChartBuilder) -> Payload | None:
    """Return the panel's payload, or None for other models or without rows."""
    posterior, table = charts.posterior, charts.data.table
    target, problem = table.schema.target, posterior.result.problem
    is_inflated = isinstance(problem, LatentProblem) and bool(problem.zero_inflation)
    if not (charts.data.has_rows and (target.is_time or target.kind == "ordinal" or is_inflated)):
        return None
    rows, weights = charts.data.sample_rows(MAX_DISPLAYED_ROWS), get_row_weights(posterior)
    rows = rows[weights[rows] > 0]
    y, weights, values = table.y[rows], weights[rows], table.given[rows]
    bounds, axis = _build_response_axis(table.schema, y)
    distribution = with_imputation(posterior.mixture, values).predict_distribution(
        values, "prediction", offsets=problem.offsets[rows]
    )
    cdfs = np.array([distribution.compute_cdf(np.full(len(y), bound)) for bound in bounds])

    def describe_subgroup(label: str, mask: Bools) -> Payload:
        cdf = np.average(cdfs[:, mask], axis=1, weights=weights[mask])
        if table.censoring is not None:
            grid, mean, positions = bounds, 1 - cdf, bounds[1::_OBSERVED_TIME_STRIDE]
            is_event = table.censoring[rows[mask]] == 0
            observed = _estimate_survival(y[mask], is_event, weights[mask], positions)
        else:
            grid, mean = np.arange(len(bounds) + 1.0), np.diff(cdf, prepend=0, append=1)
            counts = np.bincount(bounds.searchsorted(y[mask]), weights[mask], len(grid))
            observed = grid, counts.astype(float), np.full(len(grid), counts.sum())
        proportions = describe_proportions(*observed, axis.name, "observed")
        return {"label": label, "grid": grid, "mean": mean, "bands": [], "proportions": proportions}

    return {
        "title": "Survival" if target.is_time else f"Distribution of {axis.name}",
        "quantity": f"P({axis.name} > t)" if target.is_time else "probability",
        "observedLabel": "Kaplan-Meier" if target.is_time else "observed",
        "axis": axis.payload,
        "subgroups": {
            id: [describe_subgroup(*each) for each in _split_rows(charts, id, rows)]
            for id in filter(str.isdecimal, charts.axis_ids)
        },
    }


def _build_response_axis(schema: Schema, y: Floats) -> tuple[Floats, Axis]:
    """Return the values at which to evaluate the CDF, and the chart's horizontal axis."""
    name, classes = truncate_distinct([schema.response], 30)[0], schema.target.classes
    if schema.target.is_time:
        span = 0.0, float(y.max())
        return np.linspace(*span, _TIME_POINTS), Axis("y", name, y[:0], span, span)
    if classes:
        bounds, levels = np.arange(len(classes) - 1.0), truncate_distinct([*map(str, classes)], 30)
    else:
        bounds = np.union1d([0, 1], np.floor(np.quantile(y, _COUNT_QUANTILES)))
        levels = [
            f"{high:.0f}" if high == low + 1 else f"{low + 1:.0f}–{high:.0f}"
            for low, high in pairwise([-1, *bounds])
        ] + [f"{bounds[-1] + 1:.0f}+"]
    codes = 0.0, len(levels) - 1.0
    return bounds, Axis("y", name, y[:0], codes, codes, (), Scale("factor"), tuple(levels))


def _split_rows(charts: ChartBuilder, id: str, rows: Ints) -> Iterator[tuple[str, Bools]]:
    """Yield labels and masks of `rows`: the most frequent values of axis `id`, or its tertiles."""
    axis, name = charts.get_axis(id), charts.data.names[int(id)]
    column = charts.data.table.given[rows, int(id)]
    is_known = ~np.isnan(column)
    positions = np.where(is_known, axis.scale.to_positions(np.nan_to_num(column)), np.nan)
    values, counts = np.unique(positions[is_known], return_counts=True)
    if axis.levels or len(values) <= _MAX_SUBGROUPS:
        for value in np.sort(values[np.argsort(-counts, kind="stable")[:_MAX_SUBGROUPS]]):
            yield f"{name} = {axis.format_rounded(value)}", positions == value
        return
    tertiles = np.nanquantile(positions, [1 / 3, 2 / 3], method="lower").searchsorted(positions)
    for tertile in np.unique(tertiles[is_known]):
        mask = is_known & (tertiles == tertile)
        low, high = map(axis.format_rounded, (positions[mask].min(), positions[mask].max()))
        yield f"{name} {low} to {high}" if low != high else f"{name} = {low}", mask


def _estimate_survival(
    times: Floats, is_event: Bools, weights: Floats, grid: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the `grid` times that have rows at risk, the weight of those rows, and Peto's
    effective sample size. Their ratio is the Kaplan-Meier estimate."""
    distinct, indices = np.unique(times, return_inverse=True)
    at_risk = np.bincount(indices, weights)[::-1].cumsum()[::-1]
    survival = np.cumprod(np.r_[1, 1 - np.bincount(indices, weights * is_event) / at_risk])
    grid = grid[grid < distinct[-1]]
    passed = distinct.searchsorted(grid, "right")
    return grid, at_risk[passed], at_risk[passed] / survival[passed]
