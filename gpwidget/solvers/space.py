"""A metric embedding of the rows under a covariance, and a balanced tree in that space."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils.extmath import randomized_svd

from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance

# With more than MAX_AXES features, neighbour search uses that many principal components.
MAX_AXES = 32
_PCA_SAMPLE_SIZE = 1000
_SPLIT_SAMPLE_SIZE = 256


class Space:
    """Coordinates in which squared distance approximates the variance of a difference in f."""

    def __init__(self, covariance: Covariance) -> None:
        variances = np.array([part.variance for part in covariance.parts])
        self._weights = np.sqrt(variances / variances.max())
        self._widths = [features.shape[1] for features in covariance.features]
        stride = 1 + len(covariance.noise) // _PCA_SAMPLE_SIZE
        sample = self._concatenate_features(
            [features[::stride] for features in covariance.features]
        )
        self._centre = sample.mean(axis=0)
        self._axes = (
            _compute_principal_axes(sample - self._centre) if sample.shape[1] > MAX_AXES else None
        )

    def __call__(self, features: Sequence[Floats]) -> Floats:
        """Return row-major coordinates for `features`, which holds one array per part."""
        points = self._concatenate_features(features)
        points -= self._centre
        return np.ascontiguousarray(points if self._axes is None else points @ self._axes)

    def _concatenate_features(self, features: Sequence[Floats]) -> Floats:
        joined = np.zeros((len(features[0]), max(sum(self._widths), 1)))
        parts = np.split(joined, np.cumsum(self._widths), axis=1)
        for out, columns, weight in zip(parts, features, self._weights, strict=False):
            np.multiply(columns[:, : out.shape[1]], weight, out=out)
        return joined


def _compute_principal_axes(centred: Floats) -> Floats:
    """Return MAX_AXES principal axes by randomised SVD, which suffices for neighbour search."""
    return randomized_svd(centred, MAX_AXES, n_oversamples=0, n_iter=2, random_state=0)[2].T


class Tree:
    """Splits rows recursively along their principal axis, into leaves of equal size.

    Leaf k holds the rows `order[edges[k]:edges[k + 1]]`, and `points` is sorted into that order in
    place. The root is node 1, and node i has the children 2i, below its threshold, and 2i + 1.
    """

    def __init__(self, points: Floats, leaves: int) -> None:
        self.points, self.order = points, np.arange(len(points))
        self.edges = np.arange(leaves + 1) * len(points) // leaves
        self.depth = (leaves - 1).bit_length()
        self.normals = np.zeros((1 << self.depth, points.shape[1]))
        self.thresholds = np.zeros(1 << self.depth)
        self._split_node(1, 0, leaves)
        self.centres = np.add.reduceat(self.points, self.edges[:-1]) / np.diff(self.edges)[:, None]

    def get_indices(self, leaves: Ints) -> Ints:
        """Return the indices into `order` of the rows of `leaves`."""
        starts, sizes = self.edges[leaves], self.edges[leaves + 1] - self.edges[leaves]
        return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())

    def get_slice(self, node: int) -> slice:
        """Return the slice of `order` for `node`. The leaf count must be a power of 2."""
        shift = self.depth + 1 - node.bit_length()
        first = (node << shift) - (1 << self.depth)
        return slice(self.edges[first], self.edges[first + (1 << shift)])

    def find_nodes(self, points: Floats, depth: int) -> Ints:
        """Return the node at `depth` that contains each point."""
        nodes = np.ones(len(points), np.intp)
        for _ in range(depth):
            nodes = 2 * nodes + (np.vecdot(points, self.normals[nodes]) > self.thresholds[nodes])
        return nodes

    def compute_node_distances(self, node: int, points: Floats) -> Floats:
        """Return the approximate squared distance of each point from the region of `node`."""
        path = node >> np.arange(node.bit_length() - 1)
        violations = (points @ self.normals[path // 2].T - self.thresholds[path // 2]) * (
            1 - 2 * (path % 2)
        )
        np.maximum(violations, 0, out=violations)
        return np.vecdot(violations, violations)

    def _split_node(self, node: int, first: int, last: int) -> None:
        if last - first < 2:
            return
        middle = (first + last) // 2
        span = slice(self.edges[first], self.edges[last])
        points, lower = self.points[span], self.edges[middle] - span.start
        sample = points[:: 1 + len(points) // _SPLIT_SAMPLE_SIZE]
        sample = sample - sample.mean(axis=0)
        self.normals[node] = np.linalg.eigh(sample.T @ sample)[1][:, -1]
        projections = points @ self.normals[node]
        order = np.argpartition(projections, lower)
        self.thresholds[node] = (projections[order[:lower]].max() + projections[order[lower]]) / 2
        points[:], self.order[span] = points.take(order, axis=0), self.order[span][order]
        self._split_node(2 * node, first, middle)
        self._split_node(2 * node + 1, middle, last)


def compute_squared_distances(left: Floats, right: Floats) -> Floats:
    """Return squared distances shaped (left, right); centring on `left[0]` limits cancellation."""
    left, right = left - left[0], right - left[0]
    squares = (-2 * left) @ right.T
    squares += np.vecdot(right, right)
    squares += np.vecdot(left, left)[:, None]
    return squares


def compute_excess_distances(squares: Floats) -> Floats:
    """Return, per column, the minimum over rows of `squares` minus the row's minimum."""
    return (squares - squares.min(axis=1, keepdims=True)).min(axis=0)


def find_smallest(scores: Floats, count: int) -> Ints:
    """Return the indices of the `count` smallest `scores`, unsorted."""
    return np.argpartition(scores, count)[:count] if count < len(scores) else np.arange(len(scores))
