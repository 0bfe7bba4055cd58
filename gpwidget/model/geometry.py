"""Geometry of the inputs: neighbour distances, intrinsic dimension and kernel affinity."""

from dataclasses import dataclass, replace
from math import ceil, log

import numpy as np
from scipy.spatial.distance import cdist, pdist

from gpwidget._types import Floats, Ints
from gpwidget.model.kernels import Stationary

_MAX_BLOCK_ENTRIES = 1 << 22
_MAX_DIRECT_COLUMNS = 64
_MAX_EXHAUSTIVE_PAIRS = 1 << 23
_DISTANCE_BINS = 2048
# The (min, max) sampled pair count. With several bandwidths, every sampler move reads all pairs.
_SAMPLED_PAIRS = 256, 2048


def compute_neighbour_distances(features: Floats, count: int, probe_count: int) -> Floats:
    """Return sorted distances from `probe_count` random rows to their `count` nearest rows."""
    n = len(features)
    rows = np.random.default_rng(0).choice(n, min(probe_count, n), replace=False)
    features = np.ascontiguousarray(features)
    uses_candidates = features.shape[1] > _MAX_DIRECT_COLUMNS and n > 8 * count
    if uses_candidates:
        features = features - features.mean(axis=0)
        squares = np.vecdot(features, features)
    nearest = []
    for block in np.array_split(rows, min(len(rows), 1 + len(rows) * n // _MAX_BLOCK_ENTRIES)):
        if uses_candidates:
            # Distances from a matrix product suffer cancellation, so they only select candidates.
            ranks = np.argpartition(squares - 2 * features[block] @ features.T, 2 * count, axis=1)
            lists = zip(block, ranks[:, : 2 * count], strict=True)
            distances = np.vstack([cdist(features[[row]], features[near]) for row, near in lists])
        else:
            distances = cdist(features[block], features)
        nearest.append(np.partition(distances, count - 1, axis=1)[:, :count])
    return np.sort(np.concatenate(nearest), axis=1)


def compute_knn_radius(features: Floats, gamma2: float) -> float:
    """Return T of the kNN prior: the mean distance to the k-th neighbour among distinct rows."""
    n = len(features)
    k, probe_count = (
        (2, n) if n < 200 else (min(n, max(2, ceil(gamma2 * log(n) ** 2))), log(n) ** 3)
    )
    return float(compute_neighbour_distances(features, k, int(probe_count))[:, -1].mean())


def estimate_intrinsic_dimension(features: Floats) -> float:
    """Return the Levina-Bickel dimension estimate, averaging its inverse over sampled rows."""
    n, columns = features.shape
    if n < 4 or columns == 0:
        return float(min(columns, 1))
    k = int(np.clip(round(n**0.5 / 2), 3, 12))
    probe_count = int(np.clip(2e8 / (n * columns), 30, 300))
    distances = compute_neighbour_distances(features, k + 1, probe_count)[:, 1:]
    distances = distances[distances[:, 0] > 0]
    mean_log_ratio = np.log(distances[:, -1:] / distances[:, :-1]).mean() if len(distances) else 0.0
    return float(columns if mean_log_ratio * columns <= 1 else 1 / mean_log_ratio)


@dataclass(frozen=True)
class Pairs:
    """Weighted row pairs for estimating v(a), the mean off-diagonal kernel entry."""

    squared_distances: Floats  # at unit bandwidth, shaped (bandwidth, pair)
    weights: Floats

    def compute_affinity(self, kernel: Stationary, precisions: Floats) -> float:
        used = np.flatnonzero(precisions)
        return float(
            kernel.compute_correlations(precisions[used] @ self.squared_distances[used])
            @ self.weights
        )

    def compute_affinity_slopes(self, kernel: Stationary, precisions: Floats) -> Floats:
        return self.squared_distances @ (
            kernel.compute_correlations(precisions @ self.squared_distances, slope=True)
            * self.weights
        )

    def thin_pairs(self, count: int) -> "Pairs":
        stride = 1 + len(self.weights) // (count + 1)
        if len(self.squared_distances) == 1 or stride == 1:
            return self
        weights = self.weights[::stride]
        return Pairs(self.squared_distances[:, ::stride], weights / weights.sum())


def build_pairs(features: Floats, starts: Ints) -> Pairs:
    """Return weighted row pairs of `features`; `starts` holds each bandwidth's first column.

    With one bandwidth, all distances are binned finely, which is exact to about 1e-5. With several,
    or with very many rows, a fixed sample of pairs is used.
    """
    n, columns = features.shape
    total = n * (n - 1) // 2
    if total == 0 or columns == 0:
        return Pairs(np.zeros((len(starts), 1)), np.ones(1))
    is_isotropic = len(starts) == 1
    if is_isotropic and total <= _MAX_EXHAUSTIVE_PAIRS and total * columns <= 1 << 31:
        return _build_binned_pairs(pdist(np.ascontiguousarray(features), "sqeuclidean"))
    count = max(1 << 13, min(8 * n, 1 << 16)) * (16 if is_isotropic and columns <= 64 else 1)
    if total <= count:
        left, right = np.triu_indices(n, 1)
    else:
        rng = np.random.default_rng(0)
        left = rng.integers(n, size=count)
        right = (left + rng.integers(1, n, size=count)) % n
    squares = np.zeros((len(starts), len(left)))
    column_blocks = np.searchsorted(starts, np.arange(columns), side="right") - 1
    for column, block in zip(features.T, column_blocks, strict=True):
        squares[block] += (column.take(left) - column.take(right)) ** 2
    return (
        _build_binned_pairs(squares[0])
        if is_isotropic
        else _sample_stratified_pairs(squares, int(np.clip(n // 4, *_SAMPLED_PAIRS)))
    )


def _sample_stratified_pairs(squares: Floats, count: int) -> Pairs:
    """Return at most `count` weighted pairs. Close pairs are oversampled, since they dominate v at
    short bandwidths."""
    total = squares.shape[1]
    edges = np.arange(total + 1)
    if total > count:
        edges = np.unique(np.rint(total * np.linspace(0, 1, count + 1) ** 2).astype(np.intp))
    middles = np.argsort(squares.sum(axis=0), kind="stable")[(edges[:-1] + edges[1:]) // 2]
    return Pairs(np.ascontiguousarray(squares[:, middles]), np.diff(edges) / total)


def _build_binned_pairs(squares: Floats) -> Pairs:
    bins = (np.sqrt(np.sqrt(squares / (squares.max() or 1))) * (_DISTANCE_BINS - 1)).astype(np.intp)
    counts = np.bincount(bins)
    filled = counts > 0
    means = np.bincount(bins, squares)[filled] / counts[filled]
    return Pairs(means[None, :], counts[filled] / len(squares))


@dataclass(frozen=True)
class Sphere:
    """One cyclic input embedded in a circle, or a longitude and a latitude in a sphere.

    A kernel then uses the chordal distance between two points, which keeps it positive definite.
    """

    inputs: Ints
    period: float
    centre: Floats
    radius: float

    @classmethod
    def from_values(cls, values: Floats, inputs: tuple[int, ...], period: float) -> "Sphere":
        """Return a sphere scaled so that `values` span about 1, like a scaled numeric input."""
        unit = cls(np.array(inputs, np.intp), period, np.zeros(len(inputs) + 1), 1.0)
        points = unit(values)
        centre = points.mean(axis=0)
        max_distance = float(np.linalg.norm(points - centre, axis=1).max())
        return replace(unit, centre=centre, radius=0.5 / float(np.clip(max_distance, 1e-9, 1)))

    @property
    def width(self) -> int:
        return len(self.centre)

    def __call__(self, values: Floats) -> Floats:
        cos, sin = self._compute_cos_sin(values)
        points = [cos[0], sin[0]] if self.width == 2 else [cos[0] * cos[1], sin[0] * cos[1], sin[1]]
        return self.radius * (np.transpose(points) - self.centre)

    def compute_tangents(self, values: Floats) -> Floats:
        """Return the Jacobian of the features at `values`, shaped (row, feature, input)."""
        cos, sin = self._compute_cos_sin(values)
        tangents = [[-sin[0], cos[0]]]
        if self.width == 3:
            east = [-sin[0] * cos[1], cos[0] * cos[1], np.zeros(len(values))]
            tangents = [east, [-cos[0] * sin[1], -sin[0] * sin[1], cos[1]]]
        return np.transpose(tangents) * (2 * np.pi * self.radius / self.period)

    def compute_phases(self, values: Floats) -> Floats:
        """Return each input as a fraction of the period, shaped (row, input)."""
        return values[:, self.inputs] % self.period / self.period

    def _compute_cos_sin(self, values: Floats) -> tuple[Floats, Floats]:
        angles = 2 * np.pi * self.compute_phases(values).T
        return np.cos(angles), np.sin(angles)
