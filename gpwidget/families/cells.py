"""Binning of points into cells, so that the cost of a density does not grow with their number.

Poisson counts in cells of known g0 mass, with a free level, give the shape of f the same posterior
as the multinomial likelihood of the logistic Gaussian process.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from gpwidget._types import Floats, Ints
from gpwidget.families.reference import Reference, compute_normal_mass, compute_truncated_quantile

# The maximum cell count, keyed by the number of inputs.
MAX_CELLS = {1: 160, 2: 360, 3: 500, 4: 600, 5: 600}
# A cell inherits this fraction of its parent's mass, so that empty cells beside dense ones split.
_INHERITED_FRACTION = 0.15
_PILOT_ROWS = 600
_SMOOTHED_ROWS = 10_000
_BANDWIDTH_GRID = (0.015, 0.03, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 6.0)
# The minimum fraction of splits per axis, in case its pilot bandwidth is overestimated.
_MIN_SPLIT_FRACTION = 0.08


@dataclass(frozen=True)
class Cells:
    """Axis-aligned boxes in the normal scores of `reference` (g0) that partition its support.

    f is evaluated after `reference.compress_gaps` and clipping to `box`, so the density is
    proportional to g0 beyond the data.
    """

    reference: Reference
    low: Floats  # each cell's lower edges, shaped (cell, input)
    high: Floats
    counts: Floats
    box: Floats  # shaped (2, input): the lower and upper limits of `clip_values`
    lengths: Floats  # the pilot estimate's bandwidth per input, in sds

    @classmethod
    def from_points(
        cls, values: Floats, steps: Floats, low: Floats, high: Floats, compress: bool = True
    ) -> "Cells":
        """Bin `values`; the inputs' rounding `steps` are lower bounds on the cell widths.

        With `compress`, empty intervals between distant clusters are compressed.
        """
        n, inputs = values.shape
        pilot = np.random.default_rng(0).permutation(n)[:_PILOT_ROWS]
        reference = Reference.fit_independent(values, low, high, compress)
        if inputs > 1:
            # Sort inputs by bandwidth, so that cells align with the input of smallest bandwidth.
            scores = reference.to_scores(values[pilot])
            order = np.argsort(_estimate_bandwidths(scores, reference.limits) / scores.std(axis=0))
            reference = reference.fit_correlations(values, order)
        scores = reference.to_scores(values)
        bandwidths = _estimate_bandwidths(scores[pilot], reference.limits)
        root = _compute_extent(scores, reference.limits)
        cell_count = min(MAX_CELLS[inputs], 32 + int(n * inputs**0.5))
        median = np.median(values[pilot], axis=0)
        stepped_scores = reference.to_scores(median + np.diag(steps))
        score_steps = stepped_scores - reference.to_scores(median[None])
        min_widths = np.minimum(score_steps.diagonal(), (root[1] - root[0]) / 8)
        edges, counts = _split_cells(scores, root, bandwidths, min_widths, cell_count)
        edges = np.where(edges == root, reference.limits, edges)
        first, last = np.quantile(reference.compress_gaps(values), [0.025, 0.975], axis=0)
        centres = reference.from_scores(
            compute_truncated_quantile(edges[:, 0], edges[:, 1], np.array(0.5))
        )
        centres = reference.compress_gaps(centres)
        box = np.array([centres.min(axis=0), centres.max(axis=0)])
        box = np.array([np.minimum(box[0], first), np.maximum(box[1], last)])
        # Extreme outliers would compress all other cells into a small part of the input range.
        box = np.clip(box, 2 * first - last, 2 * last - first)
        return cls(
            reference, edges[:, 0], edges[:, 1], counts, box, bandwidths / scores[pilot].std(axis=0)
        )

    @cached_property
    def masses(self) -> Floats:
        """The probability of each cell under g0."""
        total_mass = compute_normal_mass(*self.reference.limits)
        return (compute_normal_mass(self.low, self.high) / total_mass).prod(axis=1)

    @cached_property
    def centres(self) -> Floats:
        return self.clip_values(self.map_from_unit_cube(np.arange(len(self.counts)), np.array(0.5)))

    def clip_values(self, values: Floats) -> Floats:
        return np.clip(self.reference.compress_gaps(values), *self.box)

    def find_cells(self, values: Floats) -> Ints:
        """Return the cell index of each point."""
        scores = self.reference.to_scores(values)[:, None]
        return ((self.low <= scores) & (scores <= self.high)).all(axis=2).argmax(axis=1)

    def map_from_unit_cube(self, cell: Ints, fractions: Floats) -> Floats:
        """Map `fractions` into each `cell`; uniform fractions give draws from g0 within it."""
        return self.reference.from_scores(
            compute_truncated_quantile(self.low[cell], self.high[cell], fractions)
        )

    def build_quadrature(self, total: int, grid: bool) -> tuple[Floats, Ints, Floats]:
        """Return about `total` points, their cells, and weights that integrate against g0.

        Cells with higher counts get more points: a regular `grid`, or else shifted Sobol' points.
        """
        cells, inputs = self.low.shape
        fractions = 0.6 * self.counts / self.counts.sum() + 0.4 / cells
        if grid:
            sides = np.ceil((fractions * total) ** (1 / inputs)).astype(int)
            unit = [(np.indices([s] * inputs).reshape(inputs, -1).T + 0.5) / s for s in sides]
        else:
            sizes = 2 ** np.maximum(np.round(np.log2(fractions * total)), 2).astype(int)
            sobol = qmc.Sobol(inputs, scramble=False).random(sizes.max())
            shifts = np.random.default_rng(0).random((cells, inputs))
            unit = [(sobol[:size] + shift) % 1 for size, shift in zip(sizes, shifts, strict=True)]
        sizes = np.array(list(map(len, unit)))
        cell = np.repeat(np.arange(cells), sizes)
        return self.map_from_unit_cube(cell, np.vstack(unit)), cell, (self.masses / sizes)[cell]


def _compute_extent(scores: Floats, limits: Floats) -> Floats:
    """Return the range of `scores` with padding, clipped to tail quantiles of the base density."""
    n = len(scores)
    margin = np.ptp(scores, axis=0) * (0.1 + 1 / np.sqrt(n))
    extent = np.array([scores.min(axis=0) - margin, scores.max(axis=0) + margin])
    tail = min(0.01 / n, 1e-4)
    return np.clip(
        extent, *compute_truncated_quantile(limits[0], limits[1], np.array([[tail], [1 - tail]]))
    )


def _estimate_bandwidths(scores: Floats, limits: Floats) -> Floats:
    """Return, per axis, the leave-one-out optimal bandwidth of a pilot kernel estimate.

    The kernel shrinks each point toward 0 as it widens, so that the widest gives g0 itself.
    """
    fractions = compute_normal_mass(limits[0], scores) / compute_normal_mass(*limits)
    normal = ndtri(np.clip(fractions, 1e-4, 1 - 1e-4)).T.astype(np.float32)
    probes = normal[:, : _PILOT_ROWS // 2, None]

    def compute_log_kernel(axis: int, length: float) -> Floats:
        shrinkage = (1 + length**2) ** -0.5
        distances = (probes[axis] - shrinkage * normal[axis]) / (length * shrinkage)
        return -0.5 * distances * distances - log(length * shrinkage)

    lengths = [1.0] * len(normal)
    total = sum(map(compute_log_kernel, range(len(normal)), lengths), np.zeros(1, np.float32))
    np.fill_diagonal(total, -np.inf)
    for axis in 2 * list(range(len(normal))):
        total -= compute_log_kernel(axis, lengths[axis])
        kernels = (
            np.exp(np.maximum(total + compute_log_kernel(axis, length), -40))
            for length in _BANDWIDTH_GRID
        )
        lengths[axis] = _BANDWIDTH_GRID[np.argmax([np.log(t.sum(axis=1)).sum() for t in kernels])]
        total += compute_log_kernel(axis, lengths[axis])
    return np.array(lengths) * scores.std(axis=0)


class _Box(NamedTuple):
    """A heap entry, ordered by mass times squared width. `rows` index the data."""

    priority: float
    serial: int
    edges: Floats
    rows: Ints
    pilot_rows: Ints
    mass: float


def _split_cells(
    scores: Floats, root: Floats, bandwidths: Floats, min_widths: Floats, cell_count: int
) -> tuple[Floats, Floats]:
    """Bisect the cell of highest priority along its widest axis, up to `cell_count` cells.

    Mass is estimated from a smoothed copy of the points. Splitting on the raw counts would leak
    their sampling noise into the cell centres, where f could fit it.
    """
    generator, serial = np.random.default_rng(0), count()
    pilots = generator.choice(scores, _SMOOTHED_ROWS)
    pilots += np.minimum(2 * bandwidths, scores.std(axis=0)) * generator.normal(size=pilots.shape)
    columns, pilot_columns = np.ascontiguousarray(scores.T), np.ascontiguousarray(pilots.T)
    boxes = [_Box(-1, next(serial), root, np.arange(len(scores)), np.arange(len(pilots)), 0)]

    def compute_squared_widths(edges: Floats) -> Floats:
        widths = edges[1] - edges[0]
        return (widths > min_widths) * (widths / bandwidths) ** 2

    def split_box(box: _Box, axis: int) -> Iterator[_Box]:
        median = box.edges[:, axis].mean()
        above, pilots_above = columns[axis][box.rows] >= median, pilot_columns[axis][box.pilot_rows]
        for side, upper in enumerate((True, False)):
            edges = box.edges.copy()
            edges[side, axis] = median
            pilot_rows = box.pilot_rows[(pilots_above >= median) == upper]
            mass = (1 - 2 * _INHERITED_FRACTION) * len(pilot_rows) + _INHERITED_FRACTION * box.mass
            priority = -mass * compute_squared_widths(edges).max()
            yield _Box(priority, next(serial), edges, box.rows[above == upper], pilot_rows, mass)

    required_splits = np.full(len(bandwidths), int(np.ceil(_MIN_SPLIT_FRACTION * cell_count)))
    while len(boxes) + required_splits.sum() < cell_count and boxes[0].priority < 0:
        box = heapq.heappop(boxes)
        axis = int(compute_squared_widths(box.edges).argmax())
        required_splits[axis] = max(required_splits[axis] - 1, 0)
        for half in split_box(box, axis):
            heapq.heappush(boxes, half)
    for axis in np.repeat(np.arange(len(required_splits)), required_splits).tolist():
        if compute_squared_widths(boxes[index := generator.integers(len(boxes))].edges)[axis]:
            boxes[index : index + 1] = split_box(boxes[index], axis)
    return np.array([box.edges for box in boxes]), np.array([len(b.rows) for b in boxes], float)
