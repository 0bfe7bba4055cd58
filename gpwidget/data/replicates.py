"""Grouping of rows with equal inputs: replicates are pooled and duplicates counted once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data.messages import format_list

_MIN_CONSTANT_GROUP_FRACTION = 0.9
_MAX_TIE_RATIO = 3.0
# With fewer distinct values, a response is discrete and its ties are expected.
_MIN_DISTINCT_RESPONSES = 10
NOISE_FLOOR = 1e-7
OUTLIER_WEIGHT = 1e-10
# Two values differ only by rounding if their difference is below _RELATIVE_TOLERANCE times (1 +
# their magnitude), and _SPACING_TOLERANCE times the sum of the 7 surrounding differences.
_RELATIVE_TOLERANCE, _SPACING_TOLERANCE = 1e-5, 1e-3


@dataclass(frozen=True)
class Groups:
    """The sufficient statistics of each distinct row of inputs, in lexicographic order."""

    first: Ints  # index of one table row per group
    group: Ints  # the group index of each table row
    counted: Bools  # per table row, False for a duplicate
    count: Floats  # the summed weights of the group's counted rows, excluding outliers
    weight: Floats  # sum of weight / noise_sd**2; the count when the noise is not known
    mean: Floats  # weighted mean of y
    scatter: Floats  # weighted sum of squares of y about `mean`


def group_rows(
    values: Floats,
    y: Floats,
    noise_sd: Floats | None = None,
    drop_copies: bool = True,
    pseudo_data: tuple[Floats, Bools] | None = None,
    row_weights: float | Floats = 1.0,
) -> Groups:
    """Pool the rows with equal inputs. The result does not depend on the order of the rows.

    `pseudo_data` holds pseudo-responses to pool instead of `y`, and a mask of the outlying rows.
    """
    order, starts = sort_rows(values)
    sorted_group = np.cumsum(starts) - 1
    precision = np.ones(len(y)) if noise_sd is None else apply_noise_floor(noise_sd, y) ** -2.0
    precision *= row_weights

    counted = np.ones(len(y), dtype=bool)
    if not starts.all():
        order = order[np.lexsort((precision[order], y[order], sorted_group))]
        if drop_copies:
            counted[order] = _mask_counted_rows(starts, y[order], precision[order])

    y, outlying = pseudo_data or (y, np.zeros(len(y), bool))
    precision[outlying] = OUTLIER_WEIGHT * precision.min()
    first = order[starts]
    group = np.empty(len(y), dtype=np.intp)
    group[order] = sorted_group
    weights = (precision * counted)[order]
    weight = np.bincount(sorted_group, weights)
    # Centering on a member keeps the mean exact and the scatter 0 where y is constant in a group.
    offset = y[order] - y[first][sorted_group]
    shift = np.bincount(sorted_group, weights * offset) / weight
    return Groups(
        first=first,
        group=group,
        counted=counted,
        count=np.bincount(sorted_group, ((counted & ~outlying) * row_weights)[order]).astype(float),
        weight=weight.astype(float),
        mean=y[first] + shift,
        scatter=np.bincount(sorted_group, weights * (offset - shift[sorted_group]) ** 2).astype(
            float
        ),
    )


def has_excess_weighted_ties(values: Floats, y: Floats, weights: Floats) -> bool:
    """Return True if `weights` independent repeats of each row would rarely give such equal `y`."""
    order, starts = sort_rows(np.c_[values, y])
    group = group_rows(values, y, drop_copies=False).group[order[starts]]
    run_lengths = np.maximum(np.add.reduceat(weights[order], np.flatnonzero(starts)), 1)
    return _has_excess_ties(group, y[order[starts]], run_lengths)


def apply_noise_floor(noise_sd: Floats, y: Floats) -> Floats:
    """Return `noise_sd` bounded below by NOISE_FLOOR times the scale of `y`."""
    return np.maximum(noise_sd, NOISE_FLOOR * (float(np.std(y)) or float(np.abs(y).max()) or 1.0))


def find_rounded_duplicates(columns: list[Floats]) -> Ints | None:
    """Return, per row, the index of the first row that equals it up to rounding.

    Return None if there are no more such matches than expected at random. Duplicates that were
    stored as float32 or text would otherwise imply a noise variance of zero.
    """
    source = np.arange(len(columns[0]))
    tied, group = source.copy(), np.zeros_like(source)
    for column in columns:
        distinct, codes = np.unique(column, return_inverse=True)
        padded = np.pad(distinct, 3, "edge")
        spacing_tolerance = _SPACING_TOLERANCE * (padded[7:] - padded[:-7])
        tolerance = np.minimum(spacing_tolerance, _RELATIVE_TOLERANCE * (1 + np.abs(distinct[1:])))
        is_new_value = np.append(0, np.diff(distinct) > tolerance)
        keys = group * len(distinct) + np.cumsum(is_new_value)[codes[tied]]
        _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        tied, group = tied[sizes[group] > 1], group[sizes[group] > 1]
        if not len(tied):
            return None
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    first_rows = tied[first][group]
    rounded = np.any([column[tied] != column[first_rows] for column in columns], axis=0)
    source[tied] = first_rows
    return source if rounded.sum() > 2 + 20 * _SPACING_TOLERANCE * len(source) else None


def sort_rows(values: Floats) -> tuple[Ints, Bools]:
    """Return the lexicographic row order, and a mask of the first of each run of equal rows.

    Only rows that still tie are sorted by the next column, so distinct rows cost one sort.
    """
    order = np.arange(len(values))
    starts = order == 0
    tied = order.copy()
    for column in values.T:
        keys = column[order[tied]]
        if not ((keys[1:] != keys[:-1]) & ~starts[tied[1:]]).any():
            continue
        tie_order = np.lexsort((keys, np.cumsum(starts[tied])))
        order[tied], keys = order[tied[tie_order]], keys[tie_order]
        starts[tied[1:]] |= keys[1:] != keys[:-1]
        tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
        if not len(tied):
            break
    return order, starts


def _mask_counted_rows(group_starts: Bools, y: Floats, precision: Floats) -> Bools:
    """Return a mask of the non-duplicate rows, given rows sorted by group and then by `y`."""
    run_starts = group_starts.copy()
    run_starts[1:] |= (y[1:] != y[:-1]) | (precision[1:] != precision[:-1])
    start_indices = np.flatnonzero(run_starts)
    run_lengths = np.diff(start_indices, append=len(y))
    run_lengths //= np.gcd.reduce(run_lengths)  # divide out any repetition of the whole table
    run_groups = np.cumsum(group_starts)[start_indices] - 1
    if run_lengths.max() > 1 and _has_excess_ties(run_groups, y[start_indices], run_lengths):
        return run_starts
    run = np.cumsum(run_starts) - 1
    return np.arange(len(y)) - start_indices[run] < run_lengths[run]


def _has_excess_ties(group: Ints, y: Floats, run_lengths: Ints | Floats) -> bool:
    """Return True if ties in `y` within groups far exceed the number expected at random.

    The arguments hold one entry per run of equal rows.
    """
    size = np.bincount(group, run_lengths)
    is_constant = np.bincount(group) == 1
    if is_constant[size > 1].mean() >= _MIN_CONSTANT_GROUP_FRACTION:
        return True
    distinct, inverse = np.unique(y, return_inverse=True)
    if len(distinct) == 1:
        return False

    pairs = size * (size - 1) / 2
    ties = np.bincount(group, run_lengths * (run_lengths - 1) / 2)
    mean = np.bincount(group, run_lengths * y) / size
    scatter = np.bincount(group, run_lengths * (y - mean[group]) ** 2)
    # Estimate the noise from unequal pairs only, which duplicates do not bias.
    rms_difference = np.sqrt(size * scatter / np.maximum(pairs - ties, 1))
    rms_difference[is_constant] = np.median(rms_difference[~is_constant])
    # Use the local spacing for values shared by several groups, since resolution can vary with
    # magnitude, as for the log of a count.
    resolution = np.where(np.bincount(inverse) > 1, np.gradient(distinct), np.diff(distinct).min())
    step = np.bincount(group, run_lengths * resolution[inverse]) / size
    rounding_probability = step / np.maximum(np.sqrt(2 * np.pi) * rms_difference, step)
    # A frequent value, such as an exact zero, produces ties regardless of the noise.
    frequency = np.bincount(inverse, run_lengths) / run_lengths.sum()
    frequency_probability = np.bincount(group, run_lengths * frequency[inverse]) / size
    expected = pairs @ np.maximum(rounding_probability, frequency_probability)
    return bool(ties.sum() > _MAX_TIE_RATIO * expected + 3 * np.sqrt(expected))


def describe_repeated_rows(values: Floats, y: Floats, names: Sequence[str]) -> str:
    """Return a note if rows with equal `y` are copies apart from some inputs, and otherwise "".

    A continuous response with independent noise has no ties, so such rows are probably duplicates.
    """
    order = np.argsort(y, kind="stable")
    is_tie = np.diff(y[order]) == 0
    if min(2 * is_tie.sum(), len(y) - is_tie.sum()) < max(len(y) / 10, _MIN_DISTINCT_RESPONSES):
        return ""
    earlier, later = order[:-1][is_tie], order[1:][is_tie]
    is_copied, is_changed = np.zeros((2, len(names)), bool)
    for index, column in enumerate(np.nan_to_num(values.T)):
        equal_fraction = np.mean(column[earlier] == column[later])
        is_changed[index] = equal_fraction < _MIN_CONSTANT_GROUP_FRACTION
        is_copied[index] = not is_changed[index] and len(np.unique(column)) >= (~is_tie).sum() / 2
    if not (is_copied.any() and is_changed.any()):
        return ""
    return (
        f"{is_tie.sum():,} rows repeat another row's response and inputs, except "
        f"{format_list(np.array(names)[is_changed].tolist())}. They count as independent "
        "measurements, so the noise is underestimated. If they are copies, keep one row of each."
    )
