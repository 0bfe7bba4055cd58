"""Conversion of any supported table to a float matrix or a pandas frame with string names."""

import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api import types
from scipy.sparse import issparse
from sklearn.utils import check_array

from gpwidget._types import Floats
from gpwidget.data.messages import format_list

_INTEGER_TYPES = ("integer", "integer-na")
MAX_COLUMNS = 100_000
MAX_EXACT_INTEGER = 2**53  # float64 represents every integer exactly only up to this value


def normalize_name(name: object) -> str:
    """Return `name` in Unicode NFC, without surrounding whitespace, BOM or NUL characters."""
    return unicodedata.normalize("NFC", str(name)).strip().strip("\ufeff\0")


def has_large_magnitude(values: Any) -> bool:
    """Return True if float64 cannot distinguish consecutive integers at one of `values`."""
    return bool(np.any(np.abs(values) >= MAX_EXACT_INTEGER))


def check_column_count(column_count: int) -> None:
    """Reject a table with more than MAX_COLUMNS columns."""
    if column_count > MAX_COLUMNS:
        raise ValueError(
            f"The data have {column_count:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Is the table transposed?"
        )


def is_frame(data: Any) -> bool:
    """Return True if `data` has named columns."""
    return (
        (isinstance(data, pd.DataFrame | Mapping) and not issparse(data))
        or nw.dependencies.is_into_dataframe(data)
        or nw.dependencies.is_polars_lazyframe(data)
        or (isinstance(data, np.ndarray) and data.dtype.names is not None)
    )


def to_matrix(data: Any) -> Floats | pd.DataFrame:
    """Convert `data` to floats, or to a frame if it holds text or dates. May share memory."""
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    if isinstance(data, list | tuple) and np.asarray(data[:1]).dtype.kind in "US":
        data = np.array(data, dtype=object)  # otherwise NumPy converts numbers to strings
    array = check_array(data, dtype=None, ensure_all_finite=False, input_name="X")
    check_column_count(array.shape[1])
    if array.dtype.kind in "fiub":
        return array.astype(float, copy=False)
    return pd.DataFrame(array, columns=[f"x{j}" for j in range(array.shape[1])])


def as_frame(data: Any, required_columns: Collection[str] | None = None) -> pd.DataFrame:
    """Convert `data` to a frame with normalized names; may keep only `required_columns`."""
    if isinstance(data, Mapping):
        columns = {name: _convert_column(column) for name, column in data.items()}
        data = pd.DataFrame(columns if any(map(np.ndim, columns.values())) else [columns])
    elif isinstance(data, np.ndarray):
        data = pd.DataFrame(data)
    elif not isinstance(data, pd.DataFrame):
        data = _convert_narwhals_frame(nw.from_native(data), required_columns)
    check_column_count(data.shape[1])
    original_names = data.columns.tolist()
    names = [normalize_name(name) for name in original_names]
    if names != original_names:
        data = data.set_axis(names, axis=1)
    if not data.columns.is_unique:
        repeated = set(data.columns[data.columns.duplicated()])
        if (
            duplicates := repeated
            if required_columns is None
            else repeated.intersection(required_columns)
        ):
            raise ValueError(f"More than one column is named {format_list(sorted(duplicates))}.")
    return data


def to_series(data: Any, name: str) -> pd.Series:
    """Convert a column of any supported library to a pandas series called `name`."""
    if isinstance(data, pd.Series):
        return convert_arrow_series(data).rename(name)
    return pd.Series(_convert_column(data), name=name)


def convert_arrow_series(series: pd.Series) -> pd.Series:
    """Convert an Arrow-backed `series` to a native dtype, such as a dictionary to a categorical."""
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    converted = series.array.__arrow_array__().to_pandas()
    if series.dtype.kind in "iu" and has_large_magnitude(converted):
        converted = pd.Series(
            series.tolist(), dtype="Int64" if series.dtype.kind == "i" else "UInt64"
        )
    return converted.set_axis(series.index).rename(series.name)


def _convert_column(column: Any) -> Any:
    """Convert a column that pandas would read with a loss of level order or integer precision."""
    if (pyarrow := nw.dependencies.get_pyarrow()) and isinstance(column, pyarrow.Array):
        column = pyarrow.chunked_array([column])
    if nw.dependencies.is_into_series(column) and not isinstance(column, pd.Series):
        return _convert_narwhals_column(nw.from_native(column, series_only=True))
    if isinstance(column, list | tuple) and types.infer_dtype(column) in _INTEGER_TYPES:
        cells = np.array(column, dtype=object)
        if has_large_magnitude(cells[~pd.isna(cells)]):
            return cells
    return column


def _convert_narwhals_frame(frame: Any, required_columns: Collection[str] | None) -> pd.DataFrame:
    """Convert column by column, since polars' own conversion needs pyarrow."""
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    check_column_count(frame.shape[1])
    return pd.DataFrame(
        {
            column.name: _convert_narwhals_column(column)
            for column in frame.iter_columns()
            if required_columns is None or normalize_name(column.name) in required_columns
        }
    )


def _convert_narwhals_column(column: Any) -> Any:
    dtype = column.dtype
    if dtype.is_numeric():
        exceeds_64_bits = dtype in (nw.Decimal, nw.Int128, nw.UInt128)
        values = (column.cast(nw.Float64) if exceeds_64_bits else column).to_numpy()
        if dtype.is_float() or values.dtype.kind != "f" or not has_large_magnitude(values):
            return values
        if not exceeds_64_bits:
            return pd.array(column.to_list(), str(dtype))
        cells = column.to_list()
        if any(cell != int(cell) for cell in cells if cell is not None):
            return values
        return np.array([None if cell is None else int(cell) for cell in cells], dtype=object)
    if dtype == nw.Enum:
        return pd.Categorical(column.to_list(), categories=dtype.categories, ordered=True)
    if dtype == nw.Categorical and column.implementation.is_pyarrow():
        return column.to_native().to_pandas().array  # keeps an ordered dictionary's order
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    if dtype == nw.Datetime and dtype.time_zone:
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(dtype.time_zone)
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return column.to_numpy()
    return np.fromiter(column.to_list(), dtype=object, count=len(column))
