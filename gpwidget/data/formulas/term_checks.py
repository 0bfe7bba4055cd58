"""Validation of the values of a formula's computed terms."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpwidget.data.formulas.expressions import Expression
from gpwidget.data.formulas.operators import is_numeric, to_float
from gpwidget.data.formulas.recipe import Recipe
from gpwidget.data.frames import has_large_magnitude
from gpwidget.data.messages import format_list, format_quoted
from gpwidget.data.sentinels import describe_sentinels


def describe_source_sentinels(recipe: Recipe, frame: pd.DataFrame) -> Iterator[str]:
    """Yield notes on sentinel values in columns that are used only in computed terms."""
    terms = [*recipe.computed.values(), *filter(None, [recipe.response])]
    sources = {name: None for term in terms if term.code for name in term.columns}
    names = [n for n in sources if n not in recipe.inputs and frame[n].dtype.kind in "iuf"]
    return describe_sentinels(frame[names].to_numpy(dtype=float, na_value=np.nan), names)


def describe_rounded_ids(
    recipe: Recipe, frame: pd.DataFrame, inputs: pd.DataFrame
) -> Iterator[str]:
    """Yield a note for each float column above 2^53 that defines groups or factor levels."""
    for column in recipe.columns:
        if frame[column].dtype.kind != "f" or not has_large_magnitude(to_float(frame[column])):
            continue
        names = recipe.find_dependent_inputs(column)
        if any(name in recipe.ids or inputs[name].dtype == "category" for name in names):
            yield (
                f"Column {format_quoted(column)} holds floats above 2^53, so distinct ids may have "
                f"been rounded to the same value. Read it as text, with dtype={{{column!r}: str}}."
            )


def check_domain(expression: Expression, frame: pd.DataFrame, result: pd.Series) -> None:
    """Reject domain errors such as log(0), since dropping those rows would bias the fit."""
    if not expression.code or result.dtype.kind != "f":
        return
    sources = frame[list(expression.columns)]
    values = result.to_numpy(dtype=float, na_value=np.nan)
    is_invalid = ~np.isfinite(values) & ~expression.has_missing_source(frame)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise ValueError(
            f"{expression.label} is {values[row]} in row {row + 1:,}, where "
            f"{format_list(sources.columns)} is {format_list(sources.iloc[row])} "
            f"({is_invalid.sum():,} such in all). Remove those rows, or use a transform that suits "
            "them, such as log1p for zeros."
        )


def check_row_independence(
    expression: Expression, frame: pd.DataFrame, result: pd.Series, variables: Mapping[str, Any]
) -> None:
    """Reject a term such as x - x.mean(), whose value in a row depends on the other rows."""
    for rows in (slice(0, 1), slice(-1, None), slice(len(frame) // 2, len(frame) // 2 + 3)):
        try:
            subset_result = expression.evaluate_rows(frame.iloc[rows], variables)
        except ValueError:
            subset_result = None
        if subset_result is None or not has_equal_values(subset_result, result.iloc[rows]):
            raise ValueError(
                f"{expression.label} depends on the other rows, so it would mean something else "
                "at prediction. Use center() or scale(), or compute it as a column of the data."
            )


def has_equal_values(first: pd.Series, second: pd.Series) -> bool:
    if len(first) != len(second):
        return False
    if is_numeric(first) and is_numeric(second):
        return np.allclose(to_float(first), to_float(second), rtol=1e-9, atol=0, equal_nan=True)
    if not np.array_equal(first.isna(), second.isna()):
        return False
    return all(
        a == b or str(a) == str(b) for a, b in zip(first.dropna(), second.dropna(), strict=True)
    )
