"""Detection of sentinel values, such as -999, that encode a missing value."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpwidget._types import Floats
from gpwidget.data.messages import format_count, format_list

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_MAGNITUDES = (
    # Surveys encode "refused" and "don't know" as 97, 98, 99, 77, 88 and longer equivalents.
    *(nines - step for nines in _NINES for step in (0, 1, 2)),
    *(nines * digit / 9 for nines in _NINES for digit in (7, 8)),
    *(round(nines + fraction, 3) for nines in _NINES for fraction in (0.25, 0.9, 0.99, 0.999)),
    *(32_767, 32_768, 65_535, 2**31 - 1, 2**31, 1e20, 1e30, 1e36, 9.96921e36),
)
_SENTINELS = np.array([-9, *_MAGNITUDES, *np.negative(_MAGNITUDES)])
# The minimum distance from a sentinel to the other values, in multiples of their range extended to
# 0. It is lower for a repeated value, since a heavy tail rarely produces the same extreme twice.
_MIN_DISTANCE_IF_REPEATED, _MIN_DISTANCE_IF_UNIQUE = 1, 4


def describe_sentinels(values: Floats, names: Sequence[str]) -> Iterator[str]:
    """Yield a note for each set of outlying sentinel values in the columns of `values`."""
    if not values.size:
        return
    extremes = np.fmin.reduce(values), np.fmax.reduce(values)
    counts_by_sentinels: dict[tuple[float, ...], dict[str, int]] = {}
    for index in np.flatnonzero(_is_sentinel(np.array(extremes)).any(axis=0)).tolist():
        column = values[:, index]
        if sentinels := _find_outlying_sentinels(column[np.isfinite(column)]):
            cell_count = int(np.isin(column, sentinels).sum())
            counts_by_sentinels.setdefault(sentinels, {})[names[index]] = cell_count
    for sentinels, counts in counts_by_sentinels.items():
        formatted = ", ".join(
            f"{value:.7g}" if value % 1 else f"{value:.12g}" for value in sentinels
        )
        yield (
            f"Found {formatted} in {format_list(counts)} "
            f"({format_count(sum(counts.values()), 'cell')}), far from the other values, and used "
            "it as a number. If it marks a missing value, read the file with "
            f"na_values=[{formatted}] (polars: null_values=), or replace it with NaN."
        )


def _is_sentinel(values: Floats) -> np.ndarray:
    # Compare in float32, since a stored float32 -99.9 differs from the float64 value.
    with np.errstate(over="ignore"):
        return np.isin(values.astype(np.float32), _SENTINELS.astype(np.float32))


def _find_outlying_sentinels(column: Floats) -> tuple[float, ...]:
    distinct, counts = np.unique(column, return_counts=True)
    is_sentinel = _is_sentinel(distinct)
    others = distinct[~is_sentinel]
    if len(others) < 2:
        return ()
    value_range = np.ptp(np.append(others, 0))
    distances = np.maximum(others[0] - distinct, distinct - others[-1]) / value_range
    is_outlying = distances > np.where(
        counts > 1, _MIN_DISTANCE_IF_REPEATED, _MIN_DISTANCE_IF_UNIQUE
    )
    # A negative sentinel in an otherwise non-negative column needs no minimum distance.
    is_outlying |= (others[0] >= 0) & (distinct < 0) & ((counts > 1) | (distinct < -9))
    return tuple(distinct[is_sentinel & is_outlying].tolist())
