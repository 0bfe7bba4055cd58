"""Weighted samples of the training rows, over which the reports average."""

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.data.table import Table
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.posterior import Posterior

_MAX_SAMPLE_SIZE = 5_000
_GOLDEN_RATIO = (np.sqrt(5) - 1) / 2
# A periodic input is cut at its widest interval without data only if that exceeds the interval
# across the existing cut by this fraction of the period.
_MIN_ARC_REDUCTION = 0.1


def get_row_weights(posterior: Posterior) -> Floats:
    """Return each training row's weight times its trials, or 0 for a duplicate."""
    problem, trials = posterior.result.problem, posterior.table.trials
    return problem.groups.counted * problem.weights * (1.0 if trials is None else trials)


def resample_weights(weights: Floats, size: int) -> Ints:
    """Return each index's count in a seeded systematic resample of `size` by `weights`."""
    order = np.random.default_rng(0).permutation(len(weights))
    counts = np.empty(len(weights), np.intp)
    counts[order] = np.diff(np.rint(size * np.cumsum(weights[order]) / weights.sum()), prepend=0)
    return counts


@cache_per_posterior
def sample_row_indices(posterior: Posterior) -> Ints:
    """Return row indices sampled by `get_row_weights`, so that every prefix is stratified by y.

    The sample does not depend on the order of the table.
    """
    y, weights = posterior.table.y, get_row_weights(posterior)
    indices = np.lexsort((weights, posterior.result.problem.groups.group, y))
    # Whole-number weights are reproduced exactly, and others need a larger sample.
    size = int(min(np.inf if (weights % 1).any() else weights.sum(), _MAX_SAMPLE_SIZE))
    indices = indices.repeat(resample_weights(weights[indices], size))
    indices = np.random.default_rng(0).permutation(indices)
    indices = indices[np.argsort(y[indices], kind="stable")]
    return indices[np.argsort(np.argsort((0.5 + _GOLDEN_RATIO * np.arange(size)) % 1))]


def sample_rows(posterior: Posterior, count: int) -> Floats:
    """Return the values of the first `count` of `sample_row_indices`, imputed and unwrapped."""
    return unwrap_rows(
        posterior, posterior.table.sample_completed_rows(sample_row_indices(posterior)[:count])
    )


def impute_rows(table: Table, rows: Floats) -> Floats:
    """Return a copy of `rows` with a seeded random imputation for each NaN."""
    rows, missing = rows.copy(), np.isnan(rows)
    if missing.any():
        table.schema.wrap_cyclic_inputs(rows, table.values)
        draw_normals = np.random.default_rng(0).standard_normal
        rows[missing] = table.copula.draw_imputations(
            rows, lambda *shape: draw_normals((*shape, 1))
        )[0]
    return rows


def replace_column(rows: Floats, input: int, values: Floats | float) -> Floats:
    """Return a copy of `rows` in which column `input` holds `values`."""
    result = rows.copy()
    result[:, input] = values
    return result


def is_unordered(posterior: Posterior, input: int) -> bool:
    schema = posterior.table.schema
    return input in schema.levels and input not in schema.ordered


@cache_per_posterior
def find_branch_cuts(posterior: Posterior) -> dict[int, tuple[float, float]]:
    """Return the start and the period of one cycle for each longitude and cyclic input.

    The cycle starts in an interval without data, so that the data form one contiguous arc.
    """
    schema, cuts = posterior.table.schema, {}
    longitudes = {longitude: 360.0 for longitude, _ in schema.spheres}
    for input, period in (schema.periods | longitudes).items():
        values = np.unique(posterior.table.values[:, input])
        intervals = np.diff(values, append=values[0] + period)
        widest = intervals.argmax()
        if intervals[widest] < intervals[-1] + _MIN_ARC_REDUCTION * period:
            cuts[input] = values[0] - max(intervals[-1], 0) / 2, period
        else:
            # A longitude may not exceed 360.
            shift = period * (input in longitudes and values[widest] > 0)
            cuts[input] = values[widest] + intervals[widest] / 2 - shift, period
    return cuts


def unwrap_values(posterior: Posterior, input: int, values: Floats) -> Floats:
    """Return `values` of `input`, shifted by whole periods into its cycle if it is periodic."""
    if input not in (cuts := find_branch_cuts(posterior)):
        return values
    start, period = cuts[input]
    return values - period * np.floor((values - start) / period)


def unwrap_rows(posterior: Posterior, rows: Floats) -> Floats:
    """Return `rows` with `unwrap_values` applied to each column."""
    for input in find_branch_cuts(posterior):
        rows = replace_column(rows, input, unwrap_values(posterior, input, rows[:, input]))
    return rows
