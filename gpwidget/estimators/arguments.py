"""Validates the arguments of the reports, and encodes them as the model's inputs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Floats
from gpwidget.data import checks
from gpwidget.data.messages import format_list, format_quoted
from gpwidget.data.schema import Schema
from gpwidget.data.table import Table
from gpwidget.posterior.estimands.contrasts import Contrast
from gpwidget.posterior.influence.effects import check_grid_size
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import unwrap_values

_MAX_SUBGROUPS = 50


def find_independent_input(schema: Schema, name: Any) -> int:
    """Return the index of input `name`, which must have no source column in common with another."""
    input = _find_as_modelled(schema, name)
    if schema.recipe and (tied := schema.recipe.find_overlapping_inputs(schema.names[input])):
        raise ValueError(
            f"{format_quoted(schema.names[input])} cannot change without {format_list(tied)}. Fit "
            "the column once, since the GP learns its curve and its interactions."
        )
    return input


def encode_over(schema: Schema, over: Any) -> Floats:
    if not isinstance(over, Mapping) and np.ndim(over) < 2 and not _is_records(over):
        raise TypeError("over must be a table of rows, as in over=data[data.treated == 1].")
    rows = schema.encode_rows(over).values
    if not len(rows):
        raise ValueError("over holds no row that can be predicted.")
    return rows


def _is_records(rows: Any) -> bool:
    return isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows)


def add_subgroups(posterior: Posterior, contrast: Contrast, by: Any) -> Contrast:
    """Return `contrast` split as the argument `by` of `Reports.contrast` specifies."""
    table, schema = posterior.table, posterior.table.schema
    is_pair = isinstance(by, Mapping) and [np.shape(pair) for pair in by.values()] == [(2,)]
    if not (is_pair or isinstance(by, str | int | np.integer)):
        raise TypeError(
            "by must name one input, or give one input two values, as in by={'exposed': (1, 0)}; "
            f"got {format_quoted(by)}."
        )
    input = _find_as_modelled(schema, next(iter(by)) if is_pair else by)
    name = format_quoted(schema.names[input])
    if input == contrast.input or input in contrast.at:
        raise ValueError(f"by cannot split {name}, which is contrasted or fixed by at.")
    if is_pair:
        subgroups = np.array(
            [encode_known_value(schema, input, value) for value in next(iter(by.values()))]
        )
        if subgroups[0] == subgroups[1]:
            raise ValueError(f"by needs two different values of {name}.")
    else:
        column = (table.given if contrast.over is None else contrast.over)[:, input]
        subgroups = np.unique(column[~np.isnan(column)])
        if not 0 < len(subgroups) <= _MAX_SUBGROUPS:
            raise ValueError(
                f"by takes an input of 1 to {_MAX_SUBGROUPS} values, but {name} has "
                f"{len(subgroups):,}. Bin it, or fix it with at."
            )
    return replace(contrast, by=input, subgroups=subgroups, has_difference=is_pair)


def restore_labels(table: Table, input: int, labels: Any) -> list[Any]:
    """Return a factor's text `labels` in the type that the training data had, such as bool."""
    originals = table.originals.get(table.schema.names[input])
    by_text = {str(value): value for value in originals.index} if originals else {}
    return [by_text.get(label, label) for label in labels]


def encode_known_value(schema: Schema, input: int, value: Any) -> float:
    if np.ndim(value):
        raise TypeError(f"A contrast is between two single values; got {value!r}.")
    code = float(_encode_values(schema, input, value)[0])
    if input in schema.levels and code >= len(schema.levels[input]):
        raise ValueError(
            f"{format_quoted(schema.names[input])} has no level {value!r}. Its levels are "
            f"{format_list(schema.levels[input])}."
        )
    return code


def _encode_values(schema: Schema, input: int, values: Any) -> Floats:
    codes = schema.encode_input(input, values)
    if not checks.is_all_usable(codes):
        raise ValueError(f"Values of {format_quoted(schema.names[input])} must be finite.")
    return codes


def encode_at(schema: Schema, at: Any) -> dict[int, float]:
    if not isinstance(at, Mapping | pd.Series) or any(np.ndim(value) for _, value in at.items()):
        raise TypeError("at must give one value for each input it names, as in at={'age': 28}.")
    fixed = {}
    for name, value in at.items():
        input = _find_as_modelled(schema, name)
        fixed[input] = float(_encode_values(schema, input, value)[0])
    return fixed


def _find_as_modelled(schema: Schema, name: Any) -> int:
    """Return the index of input `name`, rejecting `x` where the model's input is `log(x)`."""
    input = schema.find_input(name)
    if isinstance(name, str) and name != schema.names[input] and input not in schema.levels:
        raise ValueError(
            f"The model's input is {format_quoted(schema.names[input])}. Use that name, "
            "with a value on that scale."
        )
    return input


def encode_grid(posterior: Posterior, input: int, grid: Any) -> Floats | None:
    schema, column = posterior.table.schema, posterior.table.values[:, input]
    if grid is None:
        return None
    if isinstance(grid, int | np.integer) and input not in schema.levels:
        check_grid_size(int(grid))
        column = unwrap_values(posterior, input, column)
        return np.linspace(column.min(), column.max(), grid)
    if np.ndim(grid) != 1:
        raise ValueError(f"grid must be a list of values of {format_quoted(schema.names[input])}.")
    return _encode_values(schema, input, grid)
