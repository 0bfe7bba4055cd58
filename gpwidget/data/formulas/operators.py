"""R's operators and element-wise functions, for operands that are series, arrays or scalars.

A logical counts as 0 or 1 in arithmetic, and a missing operand gives a missing result unless the
other operands determine it. Unlike in R, integers above 2^53 stay exact in +, -, // and %.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from gpwidget.data.columns import NUMBER_TYPES
from gpwidget.data.frames import has_large_magnitude

_EXACT_OPERATORS = (operator.add, operator.sub, operator.floordiv, operator.mod)


def infer_type(values: Any) -> str:
    """Return pandas' inferred type of the non-missing values; "boolean" if untyped, as R's NA."""
    series = values if isinstance(values, pd.Series) else pd.Series(np.ravel(values))
    inferred_type = types.infer_dtype(series.dropna() if series.dtype == object else series)
    return "boolean" if inferred_type == "empty" else inferred_type


def is_numeric(values: Any) -> bool:
    """Return True if `values` holds numbers or logicals."""
    return infer_type(values) in (*NUMBER_TYPES, "boolean")


def to_float(values: Any) -> Any:
    """Convert a series or array of numbers or logicals to float64; return other values as is."""
    if not isinstance(values, pd.Series | np.ndarray) or not is_numeric(values):
        return values
    if isinstance(values, np.ndarray):
        return np.where(pd.isna(values), np.nan, values).astype(float)
    return pd.Series(values.to_numpy(dtype=float, na_value=np.nan), values.index, name=values.name)


def apply_arithmetic(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply an arithmetic operator in float64, or exactly if large integers require it."""
    if not _has_series(operands):
        return function(*operands)
    floats = [to_float(operand) for operand in operands]
    if function in _EXACT_OPERATORS and _has_large_integers(operands):
        return _apply_exactly(function, operands, function(*floats))
    if not all(map(is_numeric, operands)) and any(np.all(pd.isna(each)) for each in operands):
        # An all-missing column has no type that text or dates could be combined with.
        return pd.Series(None, _get_index(operands), dtype=object)
    return function(*floats)


def apply_comparison(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Compare element-wise. The result is missing where either operand is."""
    if not _has_series((left, right)):
        return function(left, right)
    index = _get_index((left, right))
    is_present = ~(np.asarray(pd.isna(left)) | np.asarray(pd.isna(right)))
    result = np.zeros(len(index), dtype=bool)
    if is_present.any():
        operands = [each[is_present] if np.ndim(each) else each for each in (left, right)]
        if all(map(is_numeric, operands)) and not _has_large_integers(operands):
            operands = [to_float(operand) for operand in operands]
        result[is_present] = function(*operands)
    return pd.Series(pd.arrays.BooleanArray(result, ~is_present), index)


def apply_logical(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply &, | or ~ in three-valued logic. A number is true unless it is 0."""
    if not _has_series(operands):
        return function(*operands)
    index = _get_index(operands)
    return function(*(_to_logical(_broadcast_to_index(each, index)) for each in operands))


def select_by_condition(test: Any, yes: Any, no: Any) -> Any:
    """Implement R's ifelse, which is missing where `test` or the selected branch is missing."""
    if not _has_series((test, yes, no)):
        return np.where(test, yes, no)
    index = _get_index((test, yes, no))
    condition = _to_logical(_broadcast_to_index(test, index))
    branches = [_broadcast_to_index(branch, index) for branch in (yes, no)]
    if {*map(infer_type, branches)} == {"boolean"}:
        branches = [_to_logical(branch) for branch in branches]
    elif all(map(is_numeric, branches)) and not any(map(_is_large_integer, branches)):
        branches = [to_float(branch) for branch in branches]
    elif branches[0].dtype.kind not in "mM" or branches[0].dtype != branches[1].dtype:
        branches = [branch.astype(object) for branch in branches]
    selected = branches[0].where(condition.to_numpy(dtype=bool, na_value=False), branches[1].array)
    return selected.mask(condition.isna().to_numpy())


def compute_maximum(*operands: Any) -> Any:
    """Return the element-wise maximum of `operands`, like R's pmax."""
    return reduce(np.maximum, map(to_float, operands))


def compute_minimum(*operands: Any) -> Any:
    """Return the element-wise minimum of `operands`, like R's pmin."""
    return reduce(np.minimum, map(to_float, operands))


def _has_series(operands: Any) -> bool:
    return any(isinstance(operand, pd.Series) for operand in operands)


def _get_index(operands: Any) -> pd.Index:
    return next(operand.index for operand in operands if isinstance(operand, pd.Series))


def _broadcast_to_index(values: Any, index: pd.Index) -> pd.Series:
    return pd.Series(values.array if isinstance(values, pd.Series) else values, index)


def _to_logical(values: pd.Series) -> pd.Series:
    if not is_numeric(values):
        raise TypeError(f"a condition must be logical or numeric, not {infer_type(values)}")
    numbers = to_float(values).to_numpy()
    return pd.Series(pd.arrays.BooleanArray(numbers != 0, np.isnan(numbers)), values.index)


def _is_large_integer(values: Any) -> bool:
    return infer_type(values) == "integer" and has_large_magnitude(to_float(values))


def _has_large_integers(operands: Any) -> bool:
    """Return True if all operands are integers and float64 would round one of them."""
    are_integers = all(infer_type(operand) == "integer" for operand in operands)
    return are_integers and any(map(_is_large_integer, operands))


def _apply_exactly(function: Callable[..., Any], operands: Any, estimate: pd.Series) -> pd.Series:
    """Recompute the finite values of `estimate` with Python's unbounded integers."""
    is_finite = np.isfinite(estimate.to_numpy())
    result = estimate.to_numpy(dtype=object, copy=True)
    columns = (_broadcast_to_index(each, estimate.index)[is_finite].tolist() for each in operands)
    result[is_finite] = np.array(list(map(function, *columns)), dtype=object)
    return pd.Series(result, estimate.index, dtype=object)
