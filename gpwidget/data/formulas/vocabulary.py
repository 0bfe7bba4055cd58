"""The built-in functions and constants of formulas."""

import math
from operator import getitem
from typing import Any

import numpy as np
import pandas as pd

from gpwidget.data.columns import read_factor
from gpwidget.data.formulas import operators

_NUMPY_NAMES = (
    *("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign"),
    *("sin", "cos", "tan", "tanh", "floor", "round", "pi"),
)


def _to_factor(values: Any) -> pd.Series:
    return pd.Series(values).astype("category")


def _combine_factors(*factors: Any) -> np.ndarray:
    """Return a label per row for its combination of levels, or None if any is missing."""
    columns = [read_factor(pd.Series(factor)) for factor in factors]
    # Escape ":" and backslashes, so that no two combinations of levels share a label.
    labels = [
        [label.replace("\\", "\\\\").replace(":", "\\:") for label in c.labels] for c in columns
    ]
    result = np.full(len(columns[0].values), None, dtype=object)
    codes = np.array([column.values for column in columns]).T
    is_complete = ~np.isnan(codes).any(axis=1)
    result[is_complete] = [
        ":".join(map(getitem, labels, row)) for row in codes[is_complete].astype(int).tolist()
    ]
    return result


def _compute_log(values: Any, base: float = math.e) -> Any:
    return np.log(values) / np.log(base)


def _scale_values(
    state: dict[str, Any], data: Any, center: Any = True, scale: Any = True, ddof: float = 1
) -> Any:
    """Implement R's scale. `center` and `scale` are numbers, True to estimate or False to skip."""
    values = np.asarray(data)
    if not state:
        observed = values[~pd.isna(values)]
        if isinstance(center, bool):
            center = observed.mean() if center else None
        if isinstance(scale, bool):
            offsets = observed if center is None else observed - center
            scale = np.sqrt(np.sum(offsets**2) / (len(observed) - ddof)) if scale else None
        state.update(center=center, scale=scale)
    if state["center"] is not None:
        values = values - state["center"]
    if state["scale"] is not None:
        values = values / state["scale"]
    return pd.Series(values, data.index) if isinstance(data, pd.Series) else values


def _center_values(state: dict[str, Any], data: Any) -> Any:
    return _scale_values(state, data, scale=False)


def _standardize_values(
    state: dict[str, Any], x: Any, center: Any = True, rescale: Any = True, ddof: float = 0
) -> Any:
    return _scale_values(state, x, center, rescale, ddof)


# Functions that store training statistics in their first argument, the `state` dict.
STATEFUL_FUNCTIONS: dict[str, Any] = {
    "scale": _scale_values,
    "center": _center_values,
    "standardize": _standardize_values,
}

BUILTIN_NAMES: dict[str, Any] = {
    **{name: getattr(np, name) for name in _NUMPY_NAMES},
    **STATEFUL_FUNCTIONS,
    "np": np,
    "I": lambda values: values,
    "C": _to_factor,
    "factor": _to_factor,
    "interaction": _combine_factors,
    "ifelse": operators.select_by_condition,
    "pmax": operators.compute_maximum,
    "pmin": operators.compute_minimum,
    "is_na": pd.isna,
    "log": _compute_log,
    "TRUE": True,
    "FALSE": False,
}
# Overrides of BUILTIN_NAMES for saved expressions without `r_semantics`, as used at fit time.
LEGACY_FUNCTIONS: dict[str, Any] = {"ifelse": np.where, "pmax": np.maximum, "pmin": np.minimum}
