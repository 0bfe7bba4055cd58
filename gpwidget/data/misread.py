"""Detection of incorrectly parsed files, with messages that name the likely cause."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpwidget.data.columns import Column, read_column
from gpwidget.data.messages import format_list, format_quoted

MAX_CODED_LEVELS = 20
_BLANK_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?|_duplicated_\d+|\.\.\.\d+|)")
_ROW_NUMBER_NAME = re.compile(r"index|level_0|row[ _.]?(names?|id|num|number|nr)?|id", re.I)
_NUMBER = re.compile(r"[(']?[-+−]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[-%$€£)]?")
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.\s]*\d,(\d{1,2}|\d{4,})([eE][-+]?\d+)?")
_MONTH = (
    r"(?:Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(t|tember)?"
    r"|Oct(ober)?|(Nov|Dec)(ember)?)\.?"
)
_YEAR = r"[12]\d{3}"
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}[-/]\d\d|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    rf"|[A-Za-z]{{3,9}}\.? \d{{1,2}},? \d{{4}}|\d\d?/{_YEAR}|{_MONTH}[-/ ,']*(\d\d|{_YEAR})"
    rf"|{_YEAR}[-/ :]?({_MONTH}|Q[1-4]|[MW]\d\d?)|Q[1-4][-/ ]?{_YEAR})([ T,]+\d\d?:\d\d.*)?",
    re.I,
)
_TIME = re.compile(r"\d{1,3}:[0-5]\d(:[0-5]\d)?(\.\d+)?( ?[AP]M)?", re.I)
# "S 12" may be an id, so a prefix counts as a unit only before a decimal or if it is a currency.
_UNIT_PREFIX = re.compile(
    r"([^\d\s.,]{1,4} |\w{1,2}\$)-?[\d,.]*\d[.,]\d+"
    r"|(USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR) ?-?[\d,.]+"
)
_TUPLE_NAME = re.compile(r"\(.+, .+\)")
_UNIT_SUFFIX = re.compile(r"[-+]?\d[\d.,]* ?(\D{1,8}\d?)")
_CATEGORICAL_HINT = "If the values are levels, make the column categorical."
_SEPARATORS = {";": "';'", "\t": r"'\t'", "|": "'|'", ",": "','"}


def check_layout(frame: pd.DataFrame) -> None:
    """Reject an empty table, one parsed with the wrong separator, or one with a totals row."""
    names = frame.columns.tolist()
    if frame.empty:
        raise ValueError(
            f"Found a table with {len(frame)} sample(s) and {len(names)} column(s), "
            "while a minimum of 1 is required."
        )
    for separator, literal in _SEPARATORS.items():
        if len(names) == 1 and separator in names[0] and _has_separator_in_rows(frame, separator):
            raise ValueError(
                f"The table has one column, {format_quoted(names[0])}: the file was read with the "
                f"wrong separator. Read it with sep={literal} (polars: separator={literal})"
                + (", and decimal=',' if it has decimal commas." if separator == ";" else ".")
            )
    _check_total_row(frame)


def diagnose_missing_column(frame: pd.DataFrame, column_name: str) -> str:
    """Return the likely reason why `frame` lacks `column_name`, or "" if none is evident."""
    names = frame.columns.tolist()
    if column_name in frame.index.names:
        return "It is the frame's index; make it a column with reset_index()."
    if all(map(_TUPLE_NAME.fullmatch, names)):
        return (
            f"The columns have several levels of names (a MultiIndex), such as {names[0]}. Keep "
            "one with data.droplevel(0, axis=1), or join them: data.columns.map('_'.join)."
        )
    for row, (label, *cells) in enumerate(frame.iloc[:20, :200].itertuples(name=None)):
        cells += label if isinstance(label, tuple) else [label]
        if any(column_name in map(str.strip, re.split("[;\t|,]", str(cell))) for cell in cells):
            return (
                f"That name is in row {row + 1} of the data, so a title row was probably read as "
                "the header. Skip the lines above the header (skiprows=, or polars' skip_rows=)."
            )
    if len(names) == 1 and column_name in names[0].split():
        return r"The table has one column; if spaces separate the values, read it with sep=r'\s+'."
    for separator, literal in _SEPARATORS.items():
        if any(separator in name and column_name in name for name in names):
            return f"The file was probably read with the wrong separator; try sep={literal}."
    if sum(bool(_NUMBER.fullmatch(name)) for name in names) > len(names) / 2:
        return (
            f"The columns are named {format_list(names, 3)}: if the file has no header, "
            "read it with header=None and give names=."
        )
    return ""


def check_series(series: pd.Series) -> Column:
    """Read `series`, rejecting numbers or dates stored as text, which would become a factor."""
    column = read_column(series)
    if column.kind == "text":
        _check_text(column)
    return column


def _check_text(column: Column) -> None:
    labels = column.labels[:: max(len(column.labels) // 2000, 1)]
    if example := _find_majority_match(_DATE, labels):
        raise ValueError(
            f"Column {format_quoted(column.name)} holds dates as text, such as "
            f"{format_quoted(example)}. Convert it with pandas.to_datetime(..., format=...), or "
            "polars' str.to_datetime. " + _CATEGORICAL_HINT
        )
    # Up to MAX_CODED_LEVELS repeated times or doses are valid factor levels.
    if len(labels) > MAX_CODED_LEVELS or is_identifier(column):
        if example := _find_majority_match(_TIME, labels):
            raise ValueError(
                f"Column {format_quoted(column.name)} holds times as text, such as "
                f"{format_quoted(example)}. Convert times of day with pandas.to_datetime(..., "
                "format='%H:%M').dt.time, and durations with pandas.to_timedelta. "
                f"{_CATEGORICAL_HINT}"
            )
        units = Counter(match[1] for match in map(_UNIT_SUFFIX.fullmatch, labels) if match)
        if max(units.values(), default=0) > len(labels) / 2 or _find_majority_match(
            _UNIT_PREFIX, labels
        ):
            raise make_non_numeric_error(column)
    numeric = [label for label in labels if _NUMBER.fullmatch(label)]
    if len(numeric) <= len(labels) / 2:
        return
    # Accept a small set of integer codes, such as "1", "2", "3+", as factor levels.
    words = [label for label in labels if label not in numeric] if len(labels) < 50 else []
    is_coded = all(map(str.isdigit, numeric)) and not any(map(_is_missing_marker, words))
    if not is_coded or len(labels) > min(MAX_CODED_LEVELS, len(column.values) / 2):
        raise make_non_numeric_error(column)


def _find_majority_match(pattern: re.Pattern[str], labels: tuple[str, ...]) -> str:
    """Return the first label that matches `pattern` if a majority match, else ""."""
    matching = list(filter(pattern.fullmatch, labels))
    return matching[0] if len(matching) > len(labels) / 2 else ""


def make_non_numeric_error(column: Column) -> ValueError:
    """Return an error that names a non-numeric value of `column` and suggests a fix."""
    parsed = pd.to_numeric(pd.Series(column.labels), errors="coerce")
    invalid = [column.labels[code] for code in np.flatnonzero(parsed.isna())]
    with_decimal_comma = [label for label in invalid if _DECIMAL_COMMA.fullmatch(label)]
    value = (with_decimal_comma or invalid or column.labels)[0]
    if with_decimal_comma:
        advice = "Read decimal commas with decimal=',' (polars: decimal_comma=True)."
    elif not invalid:
        advice = "Convert it with pandas.to_numeric, or polars' cast."
    elif _NUMBER.fullmatch(value) and value[-1] in ")-":
        advice = "Write negative numbers with a minus sign in front."
    elif _NUMBER.fullmatch(value):
        advice = "Remove the symbols, or read the file with the right thousands= and decimal=."
    elif _UNIT_SUFFIX.fullmatch(value) or _UNIT_PREFIX.fullmatch(value):
        advice = "Remove the unit from the cells."
    elif value == column.name:
        advice = "The header is repeated among the rows; remove it."
    else:
        advice = (
            f"If that marks a missing value, read the file with na_values=[{format_quoted(value)}] "
            "(polars: null_values=); if it is a unit or a note, remove its row."
        )
    row = int(np.argmax(column.values == column.labels.index(value))) + 1
    return ValueError(
        f"Column {format_quoted(column.name)} holds text where numbers are expected: "
        f"{format_quoted(value)} in row {row:,}. {advice} {_CATEGORICAL_HINT}"
    )


def describe_similar_levels(name: str, levels: tuple[str, ...]) -> str:
    """Return a note on `levels` that differ only in case or spacing, or "" if none do."""
    seen: dict[str, str] = {}
    for level in levels:
        key = "".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
        # Short codes, such as the genotypes AA and Aa, are case-sensitive.
        if seen.setdefault(key, level) != level and len(key) > 2:
            return (
                f"Column {format_quoted(name)} has the separate levels "
                f"{format_list([seen[key], level])}. If they are one level, spell them alike."
            )
    return ""


def is_identifier(column: Column) -> bool:
    """Return True if `column` is a factor with so few rows per level that it identifies rows."""
    if column.kind not in ("text", "factor"):
        return False
    present = column.values[~np.isnan(column.values)]
    level_count = len(np.unique(present))
    if level_count == len(column.values) >= 5:
        return True
    return column.kind == "text" and level_count > max(MAX_CODED_LEVELS, len(present) / 2)


def describe_likely_mistakes(frame: pd.DataFrame, y: object) -> Iterator[str]:
    """Yield notes on a row-number column in `frame`, `y` among its columns, or a permuted index."""
    name = frame.columns[0]
    if _BLANK_NAME.fullmatch(name) and get_exclusion_reason(frame, name, frame.dtypes.iloc[0]):
        yield (
            f"The input {format_quoted(name)} looks like a saved row number. If it is, drop it "
            "from X."
        )
    if not isinstance(y, pd.Series):
        return
    if y.name in frame.columns and y.equals(frame[y.name]):
        yield f"The response {format_quoted(y.name)} is also among the inputs. Drop it from X."
    if not y.index.equals(frame.index) and set(y.index) == set(frame.index):
        yield "X and y have the same row labels in different orders. Rows are paired by position."


def get_exclusion_reason(frame: pd.DataFrame, name: str, dtype: np.dtype) -> str:
    """Return the reason to exclude column `name` from a formula's `.`, or "" to include it."""
    is_unnamed = _BLANK_NAME.fullmatch(name)
    if is_unnamed and frame[name].isna().all():
        return "it has no name and no values"
    if dtype.kind in "iuf":
        if is_unnamed or _ROW_NUMBER_NAME.fullmatch(name):
            present = frame[name].dropna()
            if (present % 1 == 0).all() and (is_unnamed or present.is_unique):
                return "it looks like a saved row number"
        return ""
    column = check_series(frame[name])
    if is_identifier(column):
        return f"with {len(column.labels):,} different values, it looks like an identifier"
    return ""


def _is_missing_marker(label: str) -> bool:
    return label.lower().strip("#?-–—._*") in ("", "na", "n/a", "nan", "null", "none", "missing")


def _has_separator_in_rows(frame: pd.DataFrame, separator: str) -> bool:
    rows = frame.head(20).itertuples(name=None)
    return bool(np.mean([any(separator in str(cell) for cell in row) for row in rows]) > 0.5)


def _check_total_row(frame: pd.DataFrame) -> None:
    if len(frame) < 8:
        return
    block = frame.iloc[:, :50].select_dtypes("number", exclude=["complex", "timedelta"])
    numbers = block.to_numpy(dtype=float, na_value=np.nan)
    body, last = numbers[:-1], numbers[-1]
    with np.errstate(all="ignore"):
        is_sum = np.isclose(last, np.nansum(body, axis=0), rtol=1e-6, atol=0)
        is_sum &= np.abs(last) > 2 * np.fmax.reduce(np.abs(body), axis=0)
    if is_sum.sum() >= max(2, np.isfinite(last).sum() / 2):
        raise ValueError(
            f"The last row holds the totals of {format_list(block.columns[is_sum], 3)}, not an "
            "observation. Remove it, as in data[:-1]."
        )
