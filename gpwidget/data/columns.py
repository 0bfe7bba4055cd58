"""Conversion of a column to floats: numbers, days since 1970, or factor codes."""

import datetime
import numbers
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from gpwidget._types import Bools, Floats
from gpwidget.data.frames import convert_arrow_series, has_large_magnitude, normalize_name
from gpwidget.data.messages import format_quoted

MISSING_LEVEL = "(missing)"
DAY = pd.Timedelta(days=1)
NUMBER_TYPES = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_ZONE_SUFFIX = re.compile(r" ?(?:UTC|GMT|Z)$| ([+-][\d:]+)$")
_ZONE_FILE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(.+)'\)")
# Full-width ASCII and the typographic minus. NFKC normalization would also turn 10² into 102.
_TO_ASCII = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_MISSING_MARKERS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "<NA>", "#N/A")

Kind = Literal["number", "datetime", "text", "factor", "ordered"]


@dataclass(frozen=True)
class Column:
    """A column as floats, NaN where missing. Kind "text" is a factor inferred from strings."""

    name: str
    kind: Kind
    values: Floats
    labels: tuple[str, ...] = ()
    zone: str = ""  # a datetime's time zone
    duration: str = ""  # "duration" or "time of day", for a number that counts days

    @property
    def has_levels(self) -> bool:
        return self.kind not in ("number", "datetime")

    def select_rows(self, rows: Bools) -> "Column":
        return replace(self, values=self.values[rows])

    def map_to_levels(self, levels: tuple[str, ...]) -> tuple[Floats, list[str]]:
        """Return codes into `levels`, and the labels absent from it, coded as `len(levels)`."""
        labels = (*self.labels, MISSING_LEVEL)
        source_codes = np.nan_to_num(self.values, nan=len(self.labels)).astype(np.intp)
        level_codes = {level: code for code, level in enumerate(levels)}
        codes = np.array([level_codes.get(label, len(levels)) for label in labels], dtype=float)
        present = np.flatnonzero(np.bincount(source_codes))
        return codes[source_codes], [
            labels[code] for code in present if labels[code] not in level_codes
        ]


def read_column(series: pd.Series) -> Column:
    """Convert `series` to a Column according to its dtype or inferred type."""
    series = to_native_dtype(series)
    name, dtype = str(series.name), series.dtype
    if isinstance(dtype, pd.CategoricalDtype) or types.is_bool_dtype(dtype):
        return read_factor(series)
    if types.is_complex_dtype(dtype):
        raise ValueError(f"Complex data not supported, in column {name!r}.")
    inferred_type = "floating" if types.is_numeric_dtype(dtype) else types.infer_dtype(series)
    if inferred_type in NUMBER_TYPES:
        return Column(name, "number", series.to_numpy(dtype=float, na_value=np.nan))
    if series.isna().all():
        return Column(name, "number", np.full(len(series), np.nan))
    if inferred_type == "period":
        return _read_datetimes(pd.Series(pd.PeriodIndex(series).to_timestamp(), name=name))
    if inferred_type in ("datetime64", "datetime", "date"):
        return _read_datetimes(series)
    if inferred_type in ("timedelta64", "timedelta", "time"):
        durations = series.map(str, na_action="ignore") if inferred_type == "time" else series
        days = (pd.to_timedelta(durations) / DAY).to_numpy(float)
        return Column(
            name, "number", days, duration="time of day" if inferred_type == "time" else "duration"
        )
    if inferred_type.startswith("mixed"):
        _check_cells(series)
    factor = read_factor(series)
    if inferred_type == "boolean":
        return factor
    if factor.labels and all(map(_ISO_DATE.fullmatch, factor.labels)):
        return _read_iso_dates(factor)
    return replace(factor, kind="text")


def to_native_dtype(series: pd.Series) -> pd.Series:
    """Return `series` with the dtype that pandas would infer from normalised text.

    pandas reads a numeric column as text if it contains a padded blank cell (as in a file separated
    by ", "), a typographic minus sign or full-width digits.
    """
    series = convert_arrow_series(series)
    if series.dtype.kind != "O" or types.infer_dtype(series) != "string":
        return series
    codes, unique_values = series.factorize()
    cells = unique_values.str.strip().str.translate(_TO_ASCII)
    if (cells == unique_values).all():
        return series
    present = cells[~cells.isin(_MISSING_MARKERS)]
    if len(present) and present.str.lower().isin(["true", "false"]).all():
        return series.astype(object).str.strip().str.lower().map({"true": True, "false": False})
    values = pd.to_numeric(cells.to_numpy(dtype=object), errors="coerce").astype(float)
    if np.isnan(values[~cells.isin(_MISSING_MARKERS)]).any():
        return series.mask(series.isin(unique_values[cells == ""]))
    if has_large_magnitude(values) and present.str.fullmatch(r"[-+]?\d+").all():
        values = values.astype(object)
        values[~cells.isin(_MISSING_MARKERS)] = np.array(list(map(int, present)), dtype=object)
    return pd.Series(np.append(values, np.nan)[codes], series.index, name=series.name)


def read_factor(series: pd.Series) -> Column:
    """Convert `series` to factor codes and labels, regardless of its dtype."""
    series = convert_arrow_series(series)
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    if is_categorical:
        codes, uniques = series.cat.codes.to_numpy(), series.cat.categories
    else:
        codes, uniques = series.factorize()
    labels = [_format_label(value) for value in uniques.tolist()]
    distinct = [label for label in dict.fromkeys(labels) if label]
    if not is_categorical:
        distinct.sort(key=Decimal if types.is_any_real_numeric_dtype(uniques) else None)
    label_codes = {label: code for code, label in enumerate(distinct)}
    code_map = np.array([*(label_codes.get(label, np.nan) for label in labels), np.nan])
    kind: Kind = "ordered" if is_categorical and series.cat.ordered else "factor"
    return Column(str(series.name), kind, code_map[codes], tuple(distinct))


def to_datetimes(days: Floats, zone: str) -> pd.DatetimeIndex:
    """Convert `days` since 1970 to datetimes in `zone`, rounded to microseconds."""
    timestamps = pd.DatetimeIndex(np.round(np.asarray(days) * 86_400e6).astype("datetime64[us]"))
    return timestamps.tz_localize("UTC").tz_convert(zone) if zone else timestamps


def get_zone_name(zone: datetime.tzinfo) -> str:
    """Return the pandas name of a zoneinfo, pytz, dateutil or fixed-offset `zone`."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    if file := _ZONE_FILE.fullmatch(str(zone)):
        return "UTC" if file[1].startswith("/") else file[1]
    return getattr(zone, "key", None) or getattr(zone, "zone", "UTC")


def _format_label(value: object) -> str:
    # One missing value turns a column of integers into floats; 4.0 is still the level "4".
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return normalize_name(value.decode() if isinstance(value, bytes) else value)


def _check_cells(series: pd.Series) -> None:
    for cell in series.dropna():
        if not isinstance(cell, str | numbers.Real | np.bool_ | datetime.date):
            raise TypeError(
                f"Column {series.name!r} holds a {type(cell).__name__}; each cell of this "
                "argument must be a string, a number or a date."
            )


def _read_datetimes(series: pd.Series) -> Column:
    if series.dtype == object:
        zones = {str(getattr(cell, "tzinfo", None)): cell for cell in series.dropna()}
        if len(zones) > 1 and "None" in zones:
            raise _make_mixed_zone_error(series.name, zones["None"])
        # pandas 2 defaults to nanoseconds, which cover only the years 1677 to 2262.
        tzinfo = getattr(next(iter(zones.values())), "tzinfo", None) if len(zones) == 1 else "UTC"
        series = series.astype(pd.DatetimeTZDtype("us", tzinfo) if tzinfo else "datetime64[us]")
    timestamps = pd.DatetimeIndex(series)
    zone = "" if timestamps.tz is None else get_zone_name(timestamps.tz)
    naive = timestamps.tz_convert(None) if zone else timestamps
    days = (naive.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return Column(str(series.name), "datetime", days, zone=zone)


def _read_iso_dates(text: Column) -> Column:
    """Parse the labels of `text` as ISO 8601, the only unambiguous date format."""
    timestamps = [_parse_iso_date(text.name, label) for label in text.labels]
    has_zone = [timestamp.tzinfo is not None for timestamp in timestamps]
    if any(has_zone) and not all(has_zone):
        raise _make_mixed_zone_error(text.name, text.labels[has_zone.index(False)])
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if any(has_zone) else None)
    day = datetime.timedelta(days=1)
    days = np.array([*((timestamp - epoch) / day for timestamp in timestamps), np.nan])
    codes = np.nan_to_num(text.values, nan=-1).astype(np.intp)
    return Column(text.name, "datetime", days[codes], zone="UTC" if any(has_zone) else "")


def _parse_iso_date(name: str, label: str) -> datetime.datetime:
    try:
        return datetime.datetime.fromisoformat(_ZONE_SUFFIX.sub(lambda m: m[1] or "Z", label))
    except ValueError:
        cause = "is not a valid date."
        if label[-1].isalpha() and not _ZONE_SUFFIX.search(label):
            cause = (
                f"ends in {format_quoted(label.split()[-1])}. For AM and PM, use "
                "pandas.to_datetime. For a time zone, remove the ambiguous abbreviation and use "
                "dt.tz_localize."
            )
        raise ValueError(
            f"Column {format_quoted(name)} holds {format_quoted(label)}, which {cause}"
        ) from None


def _make_mixed_zone_error(name: object, naive: object) -> ValueError:
    return ValueError(
        f"Column {format_quoted(name)} mixes times that have a time zone with times that have "
        f"none, such as {format_quoted(naive)}. Give all of them a time zone, or none."
    )
