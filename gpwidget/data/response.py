"""The response: numbers, counts or labels, and the transform on a formula's left side."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from gpwidget._types import Floats
from gpwidget.data import checks, misread
from gpwidget.data.columns import read_factor
from gpwidget.data.frames import as_frame, is_frame, normalize_name, to_series
from gpwidget.data.messages import format_list, format_quoted

ResponseKind = Literal["number", "count", "binary", "ordinal", "none"]
MAX_CLASSES = 100


@dataclass(frozen=True)
class Response:
    """Metadata of the response variable."""

    label: str = "y"
    kind: ResponseKind = "number"
    classes: tuple[Any, ...] = ()  # the user's labels for y = 0, 1, ...
    transform: str = ""  # "log", "log2", "log10", "log1p", "sqrt", "other", or "" for none
    original: str = ""  # the source code of the transform's argument
    against_rest: int | None = None  # one-vs-rest: index of the class encoded as 1
    is_time: bool = False  # whether it is the time of Surv()

    @property
    def positive(self) -> Any:
        """The label for which y is 1."""
        return self.classes[1 if self.against_rest is None else self.against_rest]

    def fit_classes(self, y: Any) -> "Response":
        """Return a copy with `classes` taken from `y`, if `kind` is "binary"."""
        if self.kind != "binary":
            return self
        present = as_response_series(y).dropna()
        if present.dtype.kind == "f":
            checks.find_complete_rows(
                present.to_numpy()[:, None], [self.label], allow_missing=False
            )
            if (present % 1 != 0).any():
                raise ValueError(
                    f"Unknown label type: continuous. {format_quoted(self.label)} must hold labels."
                )
        classes = pd.Categorical(present).remove_unused_categories().categories.tolist()
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise ValueError(
                f"Classification takes 2 to {MAX_CLASSES} labels, but {format_quoted(self.label)} "
                f"holds {len(classes):,} class{'' if len(classes) == 1 else 'es'}: "
                f"{format_list(classes)}."
            )
        return replace(self, classes=tuple(classes))

    def encode_values(self, y: Any, *, allow_missing: bool) -> Floats:
        """Return `y` as a new float vector."""
        series = as_response_series(y).rename(self.label)
        values = self._encode_labels(series) if self.classes else self._encode_numbers(series)
        checks.find_complete_rows(values[:, None], [self.label], allow_missing=allow_missing)
        if self.is_time and (is_invalid := values <= 0).any():
            raise ValueError(
                f"Surv() needs positive times, but {format_quoted(self.label)} is "
                f"{values[is_invalid][0]:g} in row {is_invalid.argmax() + 1:,}. Give such rows "
                "half of the smallest measurable time, or leave them out."
            )
        if self.kind == "count" and (values < 0).any():
            raise ValueError(
                f"Counts cannot be negative, but {format_quoted(self.label)} holds "
                f"{np.nanmin(values):g}."
            )
        return values

    def _encode_labels(self, series: pd.Series) -> Floats:
        codes = np.arange(len(self.classes), dtype=float)
        codes = codes if self.against_rest is None else 1.0 * (codes == codes[self.against_rest])
        values = np.select([series.isin([label]) for label in self.classes], list(codes), np.nan)
        if len(unknown := series[np.isnan(values)].dropna()):
            raise ValueError(
                f"{format_quoted(self.label)} holds {format_list(unknown.unique())}, but its "
                f"labels are {format_list(self.classes)}."
            )
        return values

    def _encode_numbers(self, series: pd.Series) -> Floats:
        column = misread.check_series(series)
        if column.kind == "number":
            return column.values.copy()
        if set(column.labels) <= {"False", "True"} and column.kind == "factor":
            return series.to_numpy(dtype=float, na_value=np.nan, copy=True)
        labels = read_factor(series).labels
        raise ValueError(
            f"The response {format_quoted(self.label)} must hold numbers, but holds "
            f"{format_list(labels, 3)}. "
            + (
                "For labels use family='binomial', or GPClassifier."
                + " Otherwise convert it to numbers first." * (len(labels) > 2)
            )
        )


def as_response_series(y: Any) -> pd.Series:
    """Convert the vector `y` to a series, named "y" unless it has a name."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y must hold values, not a name. Try gp({y + ' ~ .'!r}, data).")
    if nw.dependencies.is_into_series(y):
        name = getattr(y, "name", None)  # a pyarrow column has no name
        series = to_series(y, normalize_name(name) if isinstance(name, str) and name else "y")
        is_text = pd.api.types.infer_dtype(series) == "string"
        return series.mask(series.str.strip() == "") if is_text else series  # blank means missing
    if is_frame(y):
        frame = as_frame(y)
        column_or_1d(frame, warn=True)
        return frame.iloc[:, 0]
    if isinstance(y, np.ma.MaskedArray):
        y = np.ma.filled(y.astype(float), np.nan)
    if isinstance(y, pd.Categorical):
        return pd.Series(y, name="y")
    return pd.Series(column_or_1d(y, warn=True), name="y")


def split_columns(values: Any) -> dict[str, pd.Series]:
    """Return the columns of a table or matrix by name, or {} if `values` is not two-dimensional."""
    if not is_frame(values):
        matrix = np.asanyarray(values)
        if matrix.ndim != 2:
            return {}
        values = pd.DataFrame(matrix).add_prefix("y")
    return dict(as_frame(values).items())
