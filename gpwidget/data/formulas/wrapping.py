"""Inputs on a circle or a sphere: cyclic(hour, 24) and sphere(lon, lat)."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpwidget.data import checks, misread
from gpwidget.data.columns import DAY, read_column
from gpwidget.data.messages import format_quoted

USAGE = {"cyclic": "cyclic(x, period)", "sphere": "sphere(lon, lat)"}
# pandas.Timedelta reads these spellings of a month as minutes or milliseconds.
_MONTH_LIKE_PERIOD = re.compile(r"P?[\d.\s]*(m|M|MS)")


@dataclass(frozen=True)
class WrappedInput:
    """A cyclic() input with its `period`, or the longitude and latitude of a sphere()."""

    label: str
    inputs: tuple[str, ...]
    period: Any = None


def parse_arguments(kind: str, call: ast.Call) -> tuple[ast.expr, ast.expr]:
    """Return the two arguments of `call` in order, whether positional or keyword."""
    names = ("x", "period") if kind == "cyclic" else ("lon", "lat")
    arguments = dict(zip(names, call.args, strict=False))
    arguments |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    if len(call.args) + len(call.keywords) != 2 or arguments.keys() != set(names):
        raise ValueError(f"Could not read {ast.unparse(call)}. Write {USAGE[kind]}.")
    return arguments[names[0]], arguments[names[1]]


def resolve_wrapped_inputs(
    wraps: Collection[WrappedInput], unwrapped_inputs: Collection[str], inputs: pd.DataFrame
) -> tuple[dict[int, float], tuple[tuple[int, int], ...]]:
    """Validate `wraps`, and return `Schema.periods` and `Schema.spheres`."""
    periods, spheres, used_inputs = {}, [], set(unwrapped_inputs)
    for wrap in wraps:
        for name in wrap.inputs:
            if name in used_inputs:
                raise ValueError(
                    f"{format_quoted(name)} is in {wrap.label} and is used in another way too. For "
                    f"that other use write I({name}), which is an input of its own."
                )
            used_inputs.add(name)
        first, *second = map(inputs.columns.get_loc, wrap.inputs)
        if second:
            _check_coordinates(wrap.label, inputs.iloc[:, first], inputs.iloc[:, second[0]])
            spheres.append((first, second[0]))
        else:
            periods[first] = read_period(wrap.label, inputs.iloc[:, first], wrap.period)
    return periods, tuple(spheres)


def check_has_order(label: str, series: pd.Series) -> None:
    """Reject an unordered or incomplete factor, whose levels cannot be mapped to a circle."""
    column = read_column(series)
    if column.has_levels and (column.kind != "ordered" or np.isnan(column.values).any()):
        misread.check_series(series)
        raise ValueError(
            f"{label} needs numbers or datetimes, but {column.name!r} is a factor"
            + (" with missing values." if column.kind == "ordered" else ".")
        )


def read_period(label: str, series: pd.Series, period: Any) -> float:
    """Return `period` in the units of `series`, which are days for a datetime."""
    check_has_order(label, series)
    if isinstance(period, str) and _MONTH_LIKE_PERIOD.fullmatch(period.strip()):
        raise ValueError(
            f"The period {period!r} in {label} is ambiguous. Write minutes as in '1min', and "
            "months as a number of days (30.44 for one month)."
        )
    try:
        is_number = isinstance(period, int | float | np.integer | np.floating)
        if is_number and 0 < period < np.inf:
            return float(period)
        has_unit = not is_number and any(map(str.isalpha, str(period)))
        if has_unit and series.dtype.kind not in "iuf" and pd.Timedelta(period) / DAY > 0:
            return float(pd.Timedelta(period) / DAY)
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"The period in {label} must be a positive number in the input's units. For a datetime "
        "that is days (365.25 for a year), or a fixed span such as '7D' or '12h'."
    )


def _check_coordinates(label: str, longitude: pd.Series, latitude: pd.Series) -> None:
    for series, limit in ((latitude, 90), (longitude, 360)):
        column = misread.check_series(series)
        if column.kind != "number":
            raise ValueError(f"{label} needs degrees as numbers, which {column.name!r} is not.")
        checks.check_degrees(column.values, column.name, limit)
