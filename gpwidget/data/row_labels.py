"""A pandas index in a form that is serializable without pandas classes."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpwidget.data.columns import get_zone_name

_PERIOD_DTYPE_PREFIX = "period["


@dataclass(frozen=True)
class RowLabels:
    """The values, name, time zone and encoding of each level of an index."""

    levels: tuple[Any, ...]  # arrays, or tuples for labels of mixed or other types
    names: tuple[Any, ...] = (None,)
    zones: tuple[str, ...] = ("",)
    forms: tuple[str, ...] = ()  # per level: "", a period dtype, or an interval's closed side

    @classmethod
    def from_index(cls, index: pd.Index) -> "RowLabels":
        packed = (_pack_level(index.get_level_values(level)) for level in range(index.nlevels))
        levels, zones, forms = zip(*packed, strict=True)
        labels = cls(levels, tuple(map(_to_portable_label, index.names)), zones, forms)
        vars(labels)["index"] = index.copy(deep=True)
        return labels

    @cached_property
    def index(self) -> pd.Index:
        forms = self.forms or ("",) * len(self.levels)
        levels = list(map(_unpack_level, self.levels, self.zones, forms))
        if len(levels) == 1:
            return levels[0].set_names(list(self.names))
        return pd.MultiIndex.from_arrays(levels, names=self.names)


def _pack_level(level: pd.Index) -> tuple[Any, str, str]:
    if isinstance(level, pd.CategoricalIndex):
        return _pack_level(pd.Index(level.tolist(), tupleize_cols=False))
    if isinstance(level, pd.PeriodIndex):
        return level.asi8.copy(), "", str(level.dtype)
    if isinstance(level, pd.IntervalIndex):
        (left, zone, _), (right, *_) = _pack_level(level.left), _pack_level(level.right)
        return np.stack([left, right]), zone, level.closed
    if isinstance(level, pd.DatetimeIndex) and level.tz:
        return level.tz_convert(None).to_numpy(copy=True), get_zone_name(level.tz), ""
    array = level.to_numpy(copy=True)
    if array.dtype != object:
        return array, "", ""
    if level.inferred_type == "string" and not level.hasnans:
        return array.astype(str), "", ""
    return tuple(map(_to_portable_label, array)), "", ""


def _unpack_level(values: Any, zone: str, form: str) -> pd.Index:
    if form.startswith(_PERIOD_DTYPE_PREFIX):
        return pd.PeriodIndex.from_ordinals(values, freq=pd.PeriodDtype(form).freq)
    if form:
        return pd.IntervalIndex.from_arrays(*(_unpack_level(end, zone, "") for end in values), form)
    if zone:
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    return pd.Index(list(values) if isinstance(values, tuple) else values, tupleize_cols=False)


def _to_portable_label(label: Any) -> Any:
    """Convert an instance of a user-defined class to text, so that loading needs no user code."""
    if isinstance(label, tuple):
        return tuple(map(_to_portable_label, label))
    package = type(label).__module__.partition(".")[0]
    is_portable = package in sys.stdlib_module_names or package in ("numpy", "pandas")
    return label if is_portable else str(label)
