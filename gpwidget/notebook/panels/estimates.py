"""Estimates computed on request: a row's Shapley values, and contrasts by subgroup."""

import warnings
from dataclasses import replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.data.messages import DataWarning
from gpwidget.estimators.arguments import find_independent_input
from gpwidget.notebook.encoding import Payload, truncate_text
from gpwidget.notebook.panels.charts import ChartBuilder
from gpwidget.posterior.estimands.contrasts import SCALES, Contrast, estimate_contrast
from gpwidget.posterior.influence.shapley import compute_shapley_values
from gpwidget.reports.rendering import format_number

MAX_DISCRETE_VALUES = 12
_MAX_CONTRIBUTIONS = 8
_LINK_NAMES = {"binary": "log odds", "count": "log count", "ordinal": "the latent f"}


def explain_row(charts: ChartBuilder, index: int) -> Payload:
    """Return the largest Shapley values of the displayed row at `index`, and the others' sum."""
    data, problem = charts.data, charts.posterior.result.problem
    result = compute_shapley_values(
        charts.posterior, data.table.given[data.row_indices[[index]]], 0.95
    )
    bands = result.bands[0]
    order = [j for j in np.argsort(-np.abs(bands[:, 0]), kind="stable") if bands[j].any()]
    estimates = []
    for input in order[:_MAX_CONTRIBUTIONS]:
        axis = data.get_axis(str(input))
        value = axis.format_rounded(axis.values[index])
        estimates.append(_describe_estimate(f"{data.names[input]} = {value}", bands[input]))
    if others := order[_MAX_CONTRIBUTIONS:]:
        estimates.append({"label": f"{len(others):,} more", "value": bands[others, 0].sum()})
    start, end = (
        format_number(result.baseline + change).replace("-", "−")
        for change in (0, bands[:, 0].sum())
    )
    scale = "" if problem.has_noise else f" in {_LINK_NAMES[data.table.schema.target.kind]}"
    offset = "" if data.table.offset is None else ", at the typical offset"
    caption = (
        f"Each input's part of the change{scale} from the mean prediction, {start}, to this "
        f"row's, {end}{offset}: Shapley values."
    )
    return {"estimates": estimates, "caption": caption}


def list_discrete_values(charts: ChartBuilder) -> dict[str, Floats]:
    """Return, by axis id, the values of each input that has 2 to MAX_DISCRETE_VALUES."""
    if not (charts.is_final and charts.has_shares and charts.data.has_rows):
        return {}
    table = charts.data.table
    columns = {
        id: np.unique(table.values[table.mask_observed(int(id)), int(id)])
        for id in filter(str.isdecimal, charts.axis_ids)
    }
    return {id: each for id, each in columns.items() if 2 <= len(each) <= MAX_DISCRETE_VALUES}


def format_values(charts: ChartBuilder, id: str, values: Floats) -> list[str]:
    axis = charts.get_axis(id)
    return [axis.format_position(position) for position in axis.scale.to_positions(values)]


def compare_values(charts: ChartBuilder, id: str, values: Floats, by: str | None) -> Payload:
    """Return the contrast between two `values` of axis `id`, overall and per value of `by`."""
    posterior = charts.posterior
    input = find_independent_input(posterior.table.schema, int(id))
    contrasts, labels = [Contrast(input, values, SCALES["difference"], {})], ["all rows"]
    if by is not None:
        subgroups = list_discrete_values(charts)[by]
        names, is_pair = format_values(charts, by, subgroups), len(subgroups) == 2
        contrasts += [
            replace(contrasts[0], by=int(by), subgroups=subgroups, has_difference=is_pair)
        ]
        labels += [f"{charts.data.names[int(by)]} = {name}" for name in names]
        labels += ["their difference"] * is_pair
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        bands = np.hstack(
            [estimate_contrast(posterior, each).compute_band(0.95) for each in contrasts]
        )
    first, second = format_values(charts, id, values)
    sentences = [
        f"The mean {charts.data.response['label']} if the rows had {charts.data.names[input]} = "
        f"{first}, minus that with {second}. Unlike the curves, it is not shrunk towards 0. "
        "It is causal only if no confounder is missing.",
        *dict.fromkeys(truncate_text(str(warning.message), 600) for warning in caught or ()),
    ]
    estimates = [_describe_estimate(*pair) for pair in zip(labels, bands.T, strict=True)]
    return {"estimates": estimates, "caption": " ".join(sentences)}


def _describe_estimate(label: str, band: Floats) -> Payload:
    return {"label": label, "value": band[0], "bounds": band[1:].tolist()}
