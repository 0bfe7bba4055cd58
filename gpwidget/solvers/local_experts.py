"""Local prediction: each cell of a tree is conditioned on its rows and their neighbours."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance
from gpwidget.runtime.tasks import parallel_map, split_range
from gpwidget.solvers.dense import Conditioned, Dense, split_query_batches
from gpwidget.solvers.fitc import FITC, MAX_INDUCING_POINTS
from gpwidget.solvers.space import (
    Space,
    Tree,
    compute_excess_distances,
    compute_squared_distances,
    find_smallest,
)

# The size limit of the least-recently-used cache of Cholesky factors.
MAX_CACHE_BYTES = 600e6
_LEAF_SIZE = 64
# For joint prediction across cells: the conditioning rows, and the queries that select them.
_JOINT_ROWS = 2048
_JOINT_PROBES = 512
# Limits on the rows and floating-point operations of the leave-one-out calibration check.
_CHECKED_ROWS = 2048
_MAX_CHECK_OPERATIONS = 3e11
_COVERAGE_LEVEL = 0.95


@dataclass(frozen=True)
class Plan:
    """A prediction plan: each tree node at `depth` is a cell, conditioned on `rows` rows."""

    depth: int
    rows: int
    low_rank: bool = False

    @property
    def operations(self) -> float:
        """An upper bound on the floating-point operations for one cell."""
        return 2.0 * self.rows * MAX_INDUCING_POINTS**2 if self.low_rank else self.rows**3 / 3

    def condition_gp(self, covariance: Covariance, y: Floats) -> Conditioned:
        return FITC(covariance, y) if self.low_rank else Dense(covariance, y)


class Partition:
    """The training rows in a tree, under the metric of `covariance`."""

    def __init__(self, covariance: Covariance, y: Floats) -> None:
        self.covariance, self.y = covariance, y
        self.space = Space(covariance)
        leaves = 1 << max((len(y) // _LEAF_SIZE).bit_length() - 1, 0)
        self.tree = Tree(self.space(covariance.features), leaves)

    def get_cell_rows(self, node: int) -> Ints:
        """Return the rows in the cell of `node`, shuffled so that any suffix is a random sample."""
        return np.random.default_rng(node).permutation(self.tree.order[self.tree.get_slice(node)])

    def find_cell_neighbours(self, node: int, count: int) -> Ints:
        """Return `count` rows: the neighbours of the cell of `node`, followed by its rows."""
        tree, cell_slice = self.tree, self.tree.get_slice(node)
        indices = self._find_candidates(tree.compute_node_distances(node, tree.centres), count)
        indices = indices[(indices < cell_slice.start) | (indices >= cell_slice.stop)]
        distances = tree.compute_node_distances(node, tree.points.take(indices, axis=0))
        nearest = indices[
            find_smallest(distances, max(count - (cell_slice.stop - cell_slice.start), 0))
        ]
        return np.concatenate([tree.order[nearest], self.get_cell_rows(node)])

    def find_point_neighbours(self, points: Floats, count: int) -> Ints:
        """Return `count` rows, each among the nearest to one of `points`."""
        tree = self.tree
        indices = self._find_candidates(
            _compute_batched_excess(points, tree.centres), count, len(points)
        )
        return tree.order[
            indices[find_smallest(_compute_batched_excess(points, tree.points[indices]), count)]
        ]

    def _find_candidates(self, distances: Floats, count: int, extra_leaves: int = 0) -> Ints:
        leaves = 6 * count * len(distances) // len(self.y) + 1 + extra_leaves
        return self.tree.get_indices(find_smallest(distances, leaves))


def _compute_batched_excess(points: Floats, others: Floats) -> Floats:
    minimum = np.full(len(others), np.inf)
    for batch in split_range(len(points), 32):
        np.minimum(
            minimum,
            compute_excess_distances(compute_squared_distances(points[batch], others)),
            out=minimum,
        )
    return minimum


class LocalExperts:
    """Each query is assigned to a cell independently, and cells are factorised lazily."""

    def __init__(self, partition: Partition, plan: Plan) -> None:
        self.partition, self.plan = partition, plan
        self._lock = threading.Lock()
        self._cell_locks: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._cache: OrderedDict[int, Conditioned] = OrderedDict()
        self._weights: dict[int, tuple[Ints, Floats]] = {}
        self._loo_moments: dict[int, Floats] = {}
        self.is_local = plan.depth > 0
        if not self.is_local:
            self.get_cell(1)

    @property
    def label(self) -> str:
        rows = "all rows"
        if self.is_local:
            rows = f"the nearest {self.plan.rows:,} rows in each of {1 << self.plan.depth:,} cells"
        return rows + f", through at most {MAX_INDUCING_POINTS} of them" * self.plan.low_rank

    @cached_property
    def variance_inflation(self) -> float:
        """The smallest factor, within a standard error, that gives standardised leave-one-out
        residuals a mean square of at most 1 and nominal coverage of 95% intervals.

        The likelihood fits the variances for prediction from few neighbours. If the kernel is
        smoother than f, additional rows reduce the error less than the posterior variance implies.
        """
        cells = 1 << self.plan.depth
        count = min(cells, int(np.clip(_MAX_CHECK_OPERATIONS / self.plan.operations, 4, 32)))
        nodes = cells + np.random.default_rng(0).choice(cells, count, replace=False)

        def compute_squared_scores(node: int) -> Floats:
            rows = self.partition.get_cell_rows(node)[-_CHECKED_ROWS // count :]
            mean, variance = (
                self._get_cell_loo_moments(node)[:, -len(rows) :]
                if self.is_local
                else self.get_cell(node).compute_loo_moments(len(rows))
            )
            return (self.partition.y[rows] - mean) ** 2 / (
                variance + self.partition.covariance.noise[rows]
            )

        by_cell = parallel_map(compute_squared_scores, nodes.tolist())
        pooled = np.concatenate(by_cell)
        between_variance = (
            np.var([squares.mean() for squares in by_cell])
            * (1 - count / cells)
            / max(count - 1, 1)
        )
        mean_square = pooled.mean() - np.sqrt(max(between_variance, pooled.var() / len(pooled)))
        coverage_error = np.sqrt(_COVERAGE_LEVEL * (1 - _COVERAGE_LEVEL) / len(pooled))
        min_coverage = _COVERAGE_LEVEL - coverage_error
        return float(
            max(mean_square, np.quantile(pooled, min_coverage) / chdtri(1, 1 - _COVERAGE_LEVEL), 1)
        )

    def split_queries(self, queries: list[Floats]) -> Sequence[tuple[Ints | slice, Conditioned]]:
        if not self.is_local:
            return self.get_cell(1).split_queries(queries)
        nodes = self.partition.tree.find_nodes(self.partition.space(queries), self.plan.depth)
        order = np.argsort(nodes, kind="stable")
        cells, starts = np.unique(nodes[order], return_index=True)
        return [
            (rows[batch], _Cell(self, int(node)))
            for node, rows in zip(cells, np.split(order, starts[1:]), strict=False)
            for batch in split_query_batches(len(rows), self.plan.rows)
        ]

    def get_joint_conditional(self, queries: list[Floats]) -> Conditioned:
        points = self.partition.space(queries)
        cells = np.unique(self.partition.tree.find_nodes(points, self.plan.depth))
        if len(cells) == 1:
            return self.get_cell(int(cells[0]))
        rows = self.partition.find_point_neighbours(
            points[:: 1 + len(points) // _JOINT_PROBES], _JOINT_ROWS
        )
        return Dense(self.partition.covariance.select_rows(rows), self.partition.y[rows])

    def compute_loo_moments(self) -> tuple[Floats, Floats]:
        moments = np.empty((2, len(self.partition.y)))

        def fill_moments(node: int) -> None:
            moments[:, self.partition.get_cell_rows(node)] = self._get_cell_loo_moments(node)

        parallel_map(fill_moments, range(1 << self.plan.depth, 2 << self.plan.depth))
        return moments[0], moments[1]

    def _get_cell_loo_moments(self, node: int) -> Floats:
        """Return the moments at a cell's rows, which stay cached after its factor is evicted."""
        if node not in self._loo_moments:
            row_count = len(self.partition.get_cell_rows(node))
            self._loo_moments[node] = np.array(self.get_cell(node).compute_loo_moments(row_count))
        return self._loo_moments[node]

    def get_cell(self, node: int) -> Conditioned:
        with self._lock:
            cell_lock = self._cell_locks[node]
        with cell_lock:
            cell = self._cache.get(node)
            if cell is None:
                rows = self.partition.find_cell_neighbours(node, self.plan.rows)
                cell = self.plan.condition_gp(
                    self.partition.covariance.select_rows(rows), self.partition.y[rows]
                )
                self._weights[node] = rows[cell.support], cell.weights
            with self._lock:
                self._cache[node] = cell
                self._cache.move_to_end(node)
                while len(self._cache) > max(MAX_CACHE_BYTES / cell.byte_count, 2):
                    self._cache.popitem(last=False)
            return cell

    def get_weights(self, node: int) -> tuple[Ints, Floats]:
        """Return the rows and weights of a cell's mean, cached separately from its factor."""
        if node not in self._weights:
            self.get_cell(node)
        return self._weights[node]


class _Cell(Conditioned):
    """A lazy proxy for a cell's conditioned GP, whose mean needs no cached factor."""

    def __init__(self, experts: LocalExperts, node: int) -> None:
        self._experts, self._node = experts, node

    @property
    def covariance(self) -> Covariance:  # type: ignore[override]
        return self._experts.partition.covariance.select_rows(
            self._experts.get_weights(self._node)[0]
        )

    @property
    def y(self) -> Floats:  # type: ignore[override]
        return self._experts.partition.y[self._experts.get_weights(self._node)[0]]

    @property
    def weights(self) -> Floats:
        return self._experts.get_weights(self._node)[1]

    def whiten_columns(self, columns: Floats) -> Floats:
        return self._experts.get_cell(self._node).whiten_columns(columns)

    def compute_loo_moments(self, last: int | None = None) -> tuple[Floats, Floats]:
        return self._experts.get_cell(self._node).compute_loo_moments(last)
