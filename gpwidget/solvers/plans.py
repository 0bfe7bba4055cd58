"""Selects how many rows each prediction is conditioned on, within a budget of operations.

The posterior variance of f at a held-out row is the expected squared error there, so plans are
compared by that variance at a few probe rows, without using the response.
"""

from dataclasses import replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.covariance import Covariance
from gpwidget.runtime.tasks import parallel_map
from gpwidget.solvers.fitc import MAX_INDUCING_POINTS, choose_inducing_points
from gpwidget.solvers.local_experts import MAX_CACHE_BYTES, LocalExperts, Partition, Plan

# One dense factorisation of all rows is always used up to ALWAYS_DENSE_ROWS rows, and never above
# MAX_DENSE_ROWS.
ALWAYS_DENSE_ROWS = 4096
MAX_DENSE_ROWS = 8_000
# The operation limit for factorising all cells, unless cells would fall below _MIN_CELL_ROWS.
_MAX_OPERATIONS = MAX_DENSE_ROWS**3 / 3
_MIN_CELL_ROWS = 1280
# The minimum ratio of a cell's conditioning rows to the rows inside it.
_OVERLAP = 3
_LOW_RANK_OVERLAP = 2
# A plan of _MAX_OPERATIONS is tried only if doubling a cell's rows reduces the variance by this
# fraction. Smaller reductions do not show in held-out errors: no kernel suits the whole space.
_MIN_IMPROVEMENT = 0.1
_PROBE_LEAF_COUNT = 4
_MAX_PROBE_ROWS = 2 * MAX_INDUCING_POINTS


def build_local_experts(covariance: Covariance, y: Floats) -> LocalExperts:
    partition = Partition(covariance, y)
    return LocalExperts(
        partition, Plan(0, len(y)) if len(y) <= ALWAYS_DENSE_ROWS else choose_plan(partition)
    )


def estimate_conditioning_memory(rows: int) -> float:
    """Return the peak bytes of the factors of `build_local_experts`."""
    largest = 8.0 * _find_largest_dense_plan(rows).rows ** 2
    return largest if rows <= MAX_DENSE_ROWS else MAX_CACHE_BYTES + 2 * largest


def choose_plan(partition: Partition) -> Plan:
    row_count, probes = len(partition.y), _Probes(partition)
    if len(choose_inducing_points(partition.covariance)) < MAX_INDUCING_POINTS // 2:
        return Plan(0, row_count, low_rank=True)
    small = _build_dense_plan(row_count, _MIN_CELL_ROWS // 2)
    large = _build_dense_plan(row_count, _MIN_CELL_ROWS)
    coarse, fine = probes.estimate_variance(small), probes.estimate_variance(large)
    relative_cost = min(row_count / MAX_DENSE_ROWS, 1) ** 3
    if fine > (1 - _MIN_IMPROVEMENT * relative_cost) * coarse:
        return large
    best = _find_largest_dense_plan(row_count)
    if best.depth == 0:
        return best
    # Assume that the variance reduction halves with each doubling of the row count.
    doublings = np.log2(best.rows / large.rows)
    min_variance = fine * (fine / coarse) ** (2 * (1 - 0.5**doublings))
    previous = np.inf
    for depth in range(0, large.depth, 2):
        plan = Plan(depth, min(row_count, _LOW_RANK_OVERLAP * row_count >> depth), low_rank=True)
        if plan.rows < 2 * best.rows:
            break
        variance = probes.estimate_variance(plan)
        if variance < min_variance:
            best, min_variance = plan, variance
        if variance > previous:
            break
        previous = variance
    return best


def _build_dense_plan(row_count: int, rows: int) -> Plan:
    return Plan(max(int(np.ceil(np.log2(_OVERLAP * row_count / rows))), 0), rows)


def _find_largest_dense_plan(row_count: int) -> Plan:
    if row_count <= MAX_DENSE_ROWS:
        return Plan(0, row_count)
    smallest = _build_dense_plan(row_count, _MIN_CELL_ROWS)
    for depth in range(3, smallest.depth):
        rows = round((3 * _MAX_OPERATIONS / 2**depth) ** (1 / 3))
        if rows >= _OVERLAP * row_count / 2**depth:
            return Plan(depth, rows)
    return replace(
        smallest,
        rows=max(smallest.rows, round((3 * _MAX_OPERATIONS / 2**smallest.depth) ** (1 / 3))),
    )


class _Probes:
    """Held-out rows from a few random leaves of the tree."""

    def __init__(self, partition: Partition) -> None:
        self.partition, leaves = partition, 1 << partition.tree.depth
        self.leaves = (
            leaves + np.random.default_rng(0).choice(leaves, _PROBE_LEAF_COUNT, False)
        ).tolist()

    def estimate_variance(self, plan: Plan) -> float:
        """Return the geometric mean of the leaves' variances of f, robust to sparse regions."""
        variances = parallel_map(lambda leaf: self._estimate_leaf_variance(leaf, plan), self.leaves)
        return float(np.exp(np.log(np.add(variances, 1e-300)).mean()))

    def _estimate_leaf_variance(self, leaf: int, plan: Plan) -> float:
        partition, tree = self.partition, self.partition.tree
        held_out = tree.order[tree.get_slice(leaf)][::4]
        rows = partition.find_cell_neighbours(leaf >> max(tree.depth - plan.depth, 0), plan.rows)
        rows = rows[~np.isin(rows, held_out)]
        # For smooth f, a subsample with proportionally less noise is as informative as all rows.
        sample = np.random.default_rng(0).choice(rows, min(len(rows), _MAX_PROBE_ROWS), False)
        data = partition.covariance.select_rows(sample)
        conditioned = plan.condition_gp(
            replace(data, noise=data.noise * len(sample) / len(rows)), partition.y[sample]
        )
        return float(
            conditioned.predict_moments(partition.covariance.select_rows(held_out).features)[
                1
            ].mean()
        )
