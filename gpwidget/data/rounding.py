"""Dequantization: tied values are jittered within their rounding intervals."""

import numpy as np

from gpwidget._types import Floats
from gpwidget.data.replicates import sort_rows

# A value that occurs at least _MIN_HEAP_COUNT times is heaped. Heaped values determine the
# rounding step if they make up more than _MIN_HEAPED_FRACTION of the rows.
_MIN_HEAP_COUNT = 3
_MIN_HEAPED_FRACTION = 0.2


def resolve_ties(values: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return `values` with ties jittered within [`low`, `high`], and each column's rounding step.

    The step is 0 for a column with few ties. Every column must vary.
    """
    order = sort_rows(values)[0]
    values = values[order]
    generator, steps = np.random.default_rng(0), np.zeros(values.shape[1])
    for j, column in enumerate(values.T):
        distinct, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        tied = np.flatnonzero(counts[inverse] > 1)
        if len(tied) == 0:
            continue
        step, widths = _estimate_interval_widths(distinct, counts)
        steps[j] = step if len(tied) > _MIN_HEAPED_FRACTION * len(column) else 0
        start = np.maximum(distinct - widths / 2, low[j])
        end = np.minimum(distinct + widths / 2, high[j])
        intervals = inverse[tied]
        slopes = _estimate_density_slopes(distinct, counts, start, end)
        fractions = _sample_linear_density(slopes[intervals], generator)
        column[tied] = start[intervals] + (end - start)[intervals] * fractions
    return values[np.argsort(order)], steps


def _estimate_interval_widths(distinct: Floats, counts: np.ndarray) -> tuple[float, Floats]:
    """Return the typical step and each value's interval width, which may grow with magnitude."""
    differences = np.diff(distinct)
    heaps = counts >= _MIN_HEAP_COUNT
    heaped = heaps.sum() >= 3 and counts[heaps].sum() > _MIN_HEAPED_FRACTION * counts.sum()
    spacings = np.diff(distinct[heaps]) if heaped else differences
    step = float(np.quantile(spacings, 0.4, method="lower"))
    nearest = np.minimum(np.append(differences, np.inf), np.append(np.inf, differences))
    return step, np.where(heaps, np.maximum(nearest, step), step)


def _estimate_density_slopes(
    distinct: Floats, counts: np.ndarray, start: Floats, end: Floats
) -> Floats:
    """Return the relative change of the density across each interval, by interpolation.

    Uniform jitter would give a large sample a piecewise constant density.
    """
    densities = counts / (end - start)
    below, above = (np.interp(edge, distinct, densities) for edge in (start, end))
    return np.clip((above - below) / densities, -2, 2)


def _sample_linear_density(slopes: Floats, generator: np.random.Generator) -> Floats:
    """Sample u in [0, 1] from the density 1 + slope * (u - 1/2), by inverting its CDF."""
    probability, density_at_zero = 1 - generator.random(len(slopes)), 1 - slopes / 2
    return (
        2 * probability / (density_at_zero + np.sqrt(density_at_zero**2 + 2 * slopes * probability))
    )
