"""Ordered labels: the rank is the number of cut points below f plus normal noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtri

from gpwidget._types import Floats
from gpwidget.families.distributions import Distribution, Normal
from gpwidget.families.family import Family
from gpwidget.families.intervals import compute_log_normal_mass
from gpwidget.families.transformed import NODE_COUNT, Expected
from gpwidget.runtime.tasks import split_range

# A label's probability is not monotone in f, so its quantiles are those of this many nodes.
_QUANTILE_NODE_COUNT = 1000


@dataclass(frozen=True)
class Ordinal(Family):
    response, title = "ordinal", "Gaussian-process ordinal regression"

    cut_points: tuple[float, ...]

    def predict_response(self, f: Normal, noise: Floats, trials: float | Floats = 1.0) -> "Ranks":
        return Ranks(f.add_variance(noise), self.cut_points)

    def predict_expectation(self, f: Normal, noise: Floats) -> "ExpectedRank":
        transform = _ScaledLogit(len(self.cut_points))
        return ExpectedRank(f, transform, NODE_COUNT, noise, self.cut_points)

    def average_over_offsets(self, f: Normal, noise: Floats, offsets: Floats) -> Normal:
        return self.predict_expectation(f, noise).average_over_offsets(offsets)


@dataclass(frozen=True)
class Ranks(Distribution):
    """The number of `cut_points` below the `normal` variable."""

    is_discrete = True
    normal: Normal
    cut_points: tuple[float, ...]

    @cached_property
    def mean(self) -> Floats:
        return self._sum_tails(np.ones(len(self.cut_points)))

    @cached_property
    def variance(self) -> Floats:
        squares = self._sum_tails(2.0 * np.arange(len(self.cut_points)) + 1)
        return np.maximum(squares - self.mean**2, 0)

    def compute_cdf(self, y: Floats) -> Floats:
        return self.normal.compute_cdf(self._get_upper_limits(y))

    def compute_log_density(self, y: Floats) -> Floats:
        limits = self._get_upper_limits(y - 1), self._get_upper_limits(y)
        return compute_log_normal_mass(*((z - self.normal.mean) / self.normal.sd for z in limits))

    def _get_upper_limits(self, ranks: Floats) -> Floats:
        edges = np.r_[-np.inf, self.cut_points, np.inf]
        return edges[np.clip(np.floor(ranks) + 1, 0, len(edges) - 1).astype(np.intp)]

    def _sum_tails(self, weights: Floats) -> Floats:
        reflected = Normal(-self.normal.mean, self.normal.variance)
        pairs = zip(weights, np.array(self.cut_points), strict=True)
        return np.asarray(sum(weight * reflected.compute_cdf(-cut) for weight, cut in pairs))


@dataclass(frozen=True)
class ExpectedRank(Expected):
    """The mean rank given f. `transform` only makes it nearly normal, for mixture quantiles."""

    cut_points: tuple[float, ...]

    def map_latent(self, z: Floats) -> Floats:
        return Ranks(Normal(z, self.noise), self.cut_points).mean

    @cached_property
    def mean(self) -> Floats:
        return Ranks(self.normal.add_variance(self.noise), self.cut_points).mean

    def compute_label_band(self, rank: int, level: float) -> Floats:
        """Return the limits of the probability of `rank`, over equally weighted draws."""
        nodes = np.arange(_QUANTILE_NODE_COUNT)
        draws, scores = nodes % len(self.noise), ndtri((nodes[:, None] + 0.5) / len(nodes))
        limits, f = np.empty((2, self.noise.shape[1])), self.normal
        for rows in split_range(limits.shape[1], _QUANTILE_NODE_COUNT):
            normal = Normal(
                f.mean[draws, rows] + scores * f.sd[draws, rows], self.noise[draws, rows]
            )
            logs = Ranks(normal, self.cut_points).compute_log_density(np.array(rank))
            limits[:, rows] = np.exp(np.quantile(logs, [(1 - level) / 2, (1 + level) / 2], axis=0))
        return limits


@dataclass(frozen=True)
class _ScaledLogit:
    max_rank: int

    def __call__(self, y: Floats) -> Floats:
        return logit(np.clip(y / self.max_rank, 1e-300, 1 - 1e-16))

    def apply_inverse(self, z: Floats) -> Floats:
        return self.max_rank * expit(z)

    def compute_log_jacobian(self, y: Floats) -> Floats:
        return -np.log(np.maximum(y * (1 - y / self.max_rank), 1e-300))
