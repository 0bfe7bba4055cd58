"""Validation and encoding of the user's training data as a Table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Floats
from gpwidget.data import checks, misread
from gpwidget.data.censoring import read_censoring
from gpwidget.data.columns import MISSING_LEVEL, Column
from gpwidget.data.formulas import grouping
from gpwidget.data.formulas.calls import Syntax
from gpwidget.data.formulas.design import read_formula
from gpwidget.data.frames import as_frame, is_frame, to_matrix
from gpwidget.data.messages import format_quoted, warn_about_data
from gpwidget.data.missing.values import MissingValues
from gpwidget.data.replicates import describe_repeated_rows
from gpwidget.data.response import Response, ResponseKind, as_response_series
from gpwidget.data.row_labels import RowLabels
from gpwidget.data.schema import Schema
from gpwidget.data.sentinels import describe_sentinels
from gpwidget.data.table import (
    Table,
    Term,
    collect_failed_runs,
    collect_original_values,
    select_usable_rows,
)


def read_table(
    X: Any,
    y: Any = None,
    *,
    formula: str | None = None,
    noise_sd: Any = None,
    exposure: Any = None,
    sample_weight: Any = None,
    censoring: Any = None,
    context: Mapping[str, Any] | None = None,
    response: ResponseKind = "number",
    kinds: Mapping[str, Syntax] | None = None,
    keep_missing: bool = False,
    response_index: int | None = None,
) -> Table:
    """Validate and encode training data.

    With a formula, `X` is the whole table and `noise_sd` and `sample_weight` may name columns.
    The formula's other names are looked up in `context`, by default the calling code's variables,
    and its components in `kinds`.
    `response="binary"` codes labels as 0, 1, ... and keeps them in `schema.target.classes`;
    `response="none"` ignores `y`. `response_index` selects one response of a formula's cbind().
    """
    target = Response(kind=response)
    terms: tuple[Term, ...] = ()
    notes: tuple[str, ...] = ()
    recipe = None
    inputs: Floats | pd.DataFrame
    if formula is not None:
        weights_column = sample_weight if isinstance(sample_weight, str) else None
        design = read_formula(
            formula, X, y, noise_sd, context, target, kinds or {}, response_index, weights_column
        )
        inputs, y, noise_sd, target = design.inputs, design.y, design.noise_sd, design.target
        recipe, terms, notes = design.recipe, design.terms, design.notes
    elif is_frame(X):
        inputs = as_frame(X)
        misread.check_layout(inputs)
        notes = tuple(misread.describe_likely_mistakes(inputs, y))
    else:
        inputs = to_matrix(X)

    weights = Schema((), recipe=recipe).encode_weights(X, len(inputs), sample_weight)
    observed = np.zeros(len(inputs))
    if response != "none" and not (recipe and recipe.failures):
        y = as_response_series(y)
        if weights is not None and response == "binary":
            # A label that only rows of weight 0 have is not a class.
            checks.check_lengths(len(weights), len(y), "y")
            y = y.mask((weights == 0) & y.notna(), y.iloc[weights.argmax()])
        target = (target if recipe else replace(target, label=str(y.name))).fit_classes(y)
        observed = target.encode_values(y, allow_missing=recipe is not None)

    named = checks.has_names(X) or recipe is not None
    names = inputs.columns if named else (f"x{j}" for j in range(inputs.shape[1]))  # type: ignore[union-attr]
    schema = Schema(
        tuple(names), target=target, named=named, recipe=recipe, keeps_missing=keep_missing
    )
    if recipe:
        schema = replace(schema, periods=design.periods, spheres=design.spheres)
    values, non_numeric = _read_inputs(inputs, schema)
    offset, trials = schema.encode_offset(X, len(values), exposure), schema.encode_trials(X)
    observed = observed if trials is None else schema.encode_response(X)
    checks.check_lengths(len(values), len(observed), "y")
    observed, censoring = read_censoring(recipe, X, observed, censoring)
    keep, noise, dropped_row_notes = select_usable_rows(
        schema, X, values, observed, noise_sd, offset, weights
    )
    notes += (
        *describe_sentinels(values, schema.names),
        *describe_sentinels(observed[:, None], [target.label]),
    )
    checks.check_response_range(observed[keep], target.label)
    failed = values[is_failed := np.isnan(observed)]
    if not keep.all():
        values = values[keep]
    schema, level_notes = _encode_levels(
        schema, values, {j: c.select_rows(keep) for j, c in non_numeric.items()}
    )
    schema = replace(schema, integral_floats=_find_integral_floats(X, inputs, values))
    for index, levels in schema.levels.items():
        failed[:, index] = non_numeric[index].select_rows(is_failed).map_to_levels(levels)[0]
    for rows in (failed, values):
        schema.wrap_cyclic_inputs(rows, values)
    estimates_noise = response == "number" and noise is None
    for id_index in schema.ids:
        grouping.check_groups(
            schema.names[id_index], len(schema.levels[id_index]), len(values), estimates_noise
        )
    if estimates_noise and censoring is None:
        notes += (describe_repeated_rows(values, observed[keep], schema.names),)
    missing_values = MissingValues.impute_in_place(values, schema)
    notes = tuple(filter(None, notes + level_notes))
    for note in notes:
        warn_about_data(note)
    index = inputs.index if isinstance(inputs, pd.DataFrame) else pd.RangeIndex(len(keep))
    return (
        Table(
            schema=schema,
            values=values,
            missing_values=missing_values,
            y=observed[keep],
            noise_sd=None if noise is None else noise[keep],
            offset=None if offset is None else offset[keep],
            trials=None if trials is None else trials[keep],
            weights=None if weights is None else weights[keep],
            censoring=None if censoring is None else censoring[keep],
            failed=collect_failed_runs(schema, failed),
            terms=terms,
            notes=dropped_row_notes + notes,
            rows_given=len(keep),
            labels=RowLabels.from_index(index[keep]),
            originals=collect_original_values(schema, X, inputs, keep),
        )
        .merge_rounded_duplicates()
        .repeat_density_rows()
    )


def _read_inputs(inputs: Floats | pd.DataFrame, schema: Schema) -> tuple[Floats, dict[int, Column]]:
    """Return a new matrix of the numbers and datetimes, and the non-numeric columns by index."""
    if isinstance(inputs, np.ndarray):
        return np.array(inputs, order="C"), {}
    is_numeric = np.array([dtype.kind in "fiu" for dtype in inputs.dtypes])
    is_numeric[schema.ids] = False
    if is_numeric.all():
        return np.array(inputs.to_numpy(dtype=float, na_value=np.nan), order="C"), {}
    values = np.zeros(inputs.shape)
    values[:, is_numeric] = inputs.iloc[:, is_numeric].to_numpy(dtype=float, na_value=np.nan)
    non_numeric = {}
    for index in np.flatnonzero(~is_numeric).tolist():
        series = inputs.iloc[:, index].rename(schema.names[index])
        if index in schema.ids:
            non_numeric[index] = grouping.read_ids(series)
            continue
        column = non_numeric[index] = misread.check_series(series)
        if misread.is_identifier(column):
            raise ValueError(
                f"Column {format_quoted(column.name)} looks like row ids: it has "
                f"{len(column.labels):,} different values in {len(values):,} rows, so it says "
                "nothing about new rows. Leave it out, or make it the index."
            )
        if not column.has_levels:
            values[:, index] = column.values
    return values, non_numeric


def _find_integral_floats(X: Any, inputs: Floats | pd.DataFrame, values: Floats) -> tuple[int, ...]:
    """Return the indices of the float columns of `inputs` whose `values` are all whole numbers."""
    dtypes = inputs.dtypes if isinstance(inputs, pd.DataFrame) else [np.asarray(X).dtype]
    is_float = np.array([dtype.kind == "f" for dtype in dtypes])
    is_integral = ((values == np.round(values)) | np.isnan(values)).all(axis=0)
    return tuple(np.flatnonzero(is_float & is_integral).tolist())


def _encode_levels(
    schema: Schema, values: Floats, columns: dict[int, Column]
) -> tuple[Schema, tuple[str, ...]]:
    """Write factor codes into `values`. Return `schema` with levels and time zones, and notes."""
    levels, ordered, notes = {}, [], []
    for index, column in columns.items():
        if not column.has_levels:
            continue
        is_missing = np.isnan(column.values)
        if column.kind == "ordered" and not (
            is_missing.all() if schema.keeps_missing else is_missing.any()
        ):
            ordered.append(index)
            levels[index] = column.labels  # unused levels keep their rank
            values[:, index] = column.values
        else:
            levels[index] = tuple(dict.fromkeys(column.map_to_levels(())[1]))
            if index not in schema.ids:
                checks.check_level_count(column.name, len(levels[index]))
            notes.append(misread.describe_similar_levels(column.name, levels[index]))
            if column.kind == "ordered":
                notes.append(
                    f"{format_quoted(column.name)} is treated as unordered, since the level "
                    f"{MISSING_LEVEL} has no rank."
                )
            values[:, index] = column.map_to_levels(levels[index])[0]
    zones = {j: column.zone for j, column in columns.items() if column.kind == "datetime"}
    durations = {j: column.duration for j, column in columns.items() if column.duration}
    schema = replace(schema, datetimes=zones, durations=durations)
    return replace(schema, levels=levels, ordered=tuple(ordered)), tuple(notes)
