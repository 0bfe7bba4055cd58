"""Validation and limits for both training and prediction data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Bools, Floats
from gpwidget.data.frames import is_frame
from gpwidget.data.messages import format_list, format_quoted

MAX_LEVELS = 1_000
MAX_TRIALS = 1e12
MAX_MAGNITUDE = 1e100  # sums of squares of larger values may overflow


def is_all_usable(values: Floats) -> bool:
    """Return True if no value is missing or reaches MAX_MAGNITUDE. Allocates no array."""
    return not values.size or bool(values.min() > -MAX_MAGNITUDE and values.max() < MAX_MAGNITUDE)


def find_complete_rows(values: Floats, names: Sequence[str], *, allow_missing: bool) -> Bools:
    """Return a mask of the rows without NaN. Raise for infinity, or NaN unless `allow_missing`."""
    if is_all_usable(values):
        return np.ones(len(values), dtype=bool)
    too_large = np.abs(values) >= MAX_MAGNITUDE
    if too_large.any():
        row, column = divmod(int(too_large.argmax()), values.shape[1])
        raise ValueError(
            f"Column {format_quoted(names[column])} contains infinity or a value too large (beyond "
            f"{MAX_MAGNITUDE:g}): {values[row, column]:g} in row {row + 1:,}."
        )
    missing = np.isnan(values)
    if not allow_missing:
        columns = [names[column] for column in np.flatnonzero(missing.any(axis=0)).tolist()]
        raise ValueError(
            f"Input contains NaN (missing values) in {format_list(columns)}, first in row "
            f"{missing.any(axis=1).argmax() + 1:,}. Drop or fill those rows; a formula, as in "
            "gp('y ~ .', data), leaves them out."
        )
    return missing.sum(axis=1) == 0


def check_response_range(response: Floats, name: str) -> None:
    """Reject a non-constant `response` whose variance would underflow."""
    if 0 < (value_range := np.ptp(response)) < 1 / MAX_MAGNITUDE:
        raise ValueError(
            f"The response {format_quoted(name)} varies by only {value_range:.3g}; the limit is "
            f"{1 / MAX_MAGNITUDE:g}. Give it in smaller units, or take its log."
        )


def check_degrees(values: Floats, name: str, limit: float) -> None:
    """Reject a longitude or latitude beyond ±`limit`."""
    if (outside := np.abs(values) > limit).any():
        raise ValueError(
            f"Column {format_quoted(name)} holds {values[outside][0]:g} in row "
            f"{outside.argmax() + 1:,}, beyond ±{limit} degrees. sphere(lon, lat) takes the "
            "longitude first, and degrees."
        )


def check_lengths(row_count: int, length: int, name: str) -> None:
    """Reject the vector `name` if its `length` differs from `row_count`."""
    if row_count != length:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {row_count} rows and {name} has {length}."
        )


def check_level_count(name: str, level_count: int) -> None:
    """Reject a factor with more than MAX_LEVELS levels."""
    if level_count > MAX_LEVELS:
        raise ValueError(
            f"Column {format_quoted(name)} has {level_count:,} levels; the limit is "
            f"{MAX_LEVELS:,}. If they are subjects or sites, write (1 | {name}) in a formula. "
            "Otherwise merge the rare levels, or leave the column out."
        )


def has_names(X: Any) -> bool:
    """Return True if the columns of `X` have names and not only integer labels."""
    if isinstance(X, pd.DataFrame):
        return X.columns.inferred_type in ("string", "mixed", "mixed-integer")
    return is_frame(X)


def check_same_names(actual: Sequence[str], expected: Sequence[str]) -> None:
    """Reject column names that differ from `expected`, with scikit-learn's message."""
    if tuple(actual) == tuple(expected):
        return
    message = ""
    for title, names in (
        ("unseen at fit time", set(actual) - set(expected)),
        ("seen at fit time, yet now missing", set(expected) - set(actual)),
    ):
        if names:
            lines = [*sorted(names)[:5], "..."][: len(names)]
            message += f"Feature names {title}:\n" + "".join(f"- {line}\n" for line in lines)
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (message or "Feature names must be in the same order as they were in fit.\n")
    )


def read_noise_sd(noise_sd: Any, rows: int, *, allow_missing: bool = False) -> Floats:
    """Return `noise_sd` as one standard deviation per row."""
    return read_nonnegative_values("noise_sd", noise_sd, rows, allow_missing=allow_missing)


def read_weights(weights: Any, rows: int) -> Floats:
    values = read_nonnegative_values("sample_weight", weights, rows, allow_missing=True)
    if (is_invalid := ~(values <= MAX_TRIALS)).any():
        raise ValueError(
            f"sample_weight must hold numbers from 0 to {MAX_TRIALS:g}, but holds "
            f"{values[is_invalid][0]:g} in row {is_invalid.argmax() + 1:,}."
        )
    if not values.any():
        raise ValueError("sample_weight is zero in every row, so there is nothing to fit.")
    return values


def read_trials(trials: Any, rows: int, name: str = "trials") -> Floats:
    values = read_nonnegative_values(name, trials, rows, allow_missing=True)
    # Allow rounding error, since counts are often computed as a proportion times a total.
    if (is_invalid := (np.abs(values - values.round()) > 1e-6) | (values > MAX_TRIALS)).any():
        raise ValueError(
            f"{name} must hold whole numbers up to {MAX_TRIALS:g}, but holds "
            f"{values[is_invalid][0]:g} in row {is_invalid.argmax() + 1:,}."
        )
    return values.round()


def read_nonnegative_values(
    name: str, amounts: Any, row_count: int, *, allow_missing: bool = False
) -> Floats:
    """Return `amounts` as `row_count` non-negative floats, broadcasting a scalar."""
    try:
        values = np.array(amounts, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, one per row: {error}") from None
    if values.ndim == 0:
        values = np.full(row_count, values)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must hold one number per row, not the shape {values.shape}.")
    check_lengths(row_count, len(values), name)
    find_complete_rows(values.reshape(-1, 1), [name], allow_missing=allow_missing)
    if (values < 0).any():
        raise ValueError(f"{name} cannot be negative, but holds {np.nanmin(values):g}.")
    return values.ravel()
