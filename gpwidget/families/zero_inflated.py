"""Negative binomial counts, each of which is replaced by 0 with a constant probability.

f remains the log of the mean, which includes those zeros.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpwidget._types import Floats
from gpwidget.families.counts import Poisson, Rate
from gpwidget.families.distributions import Distribution, Normal
from gpwidget.families.family import Tilted

# The likelihood of a zero is not log-concave, and a site needs a positive precision. Its curvature
# is kept above this fraction of that of the negative binomial's share.
_MIN_CURVATURE_FRACTION = 0.1


@dataclass(frozen=True)
class ZeroInflatedPoisson(Poisson):
    """`probability` is that of an extra zero, estimated from `row_count` rows."""

    pools_dispersed_rows = False

    dispersed: bool = True
    probability: float = 0.0
    row_count: float = np.inf

    def predict_response(
        self, f: Normal, noise: Floats, trials: float | Floats = 1.0
    ) -> Distribution:
        f = self._add_level_variance(f)
        f = Normal(f.mean - np.log1p(-self.probability), f.variance, f.prior_variance)
        return ZeroInflated(super().predict_response(f, noise), self.probability)

    def predict_expectation(self, f: Normal, noise: Floats) -> Rate:
        return super().predict_expectation(self._add_level_variance(f), noise)

    def compute_tilted(
        self, y: Floats, size: Floats, mean: Floats, variance: Floats, noise: float | Floats = 0.0
    ) -> Tilted:
        """Return the tilted moments, with the skewness and kurtosis of the negative binomial."""
        count = super().compute_tilted(y, size / (1 - self.probability), mean, variance, noise)
        log_count = count.log_mass + self.compute_log_normaliser(y, noise)
        log_count += np.log1p(-self.probability)
        log_extra = np.log(max(self.probability, 1e-300))
        log_mass = np.where(y == 0, np.logaddexp(log_count, log_extra), log_count)
        responsibility = np.exp(log_count - log_mass)
        slope = responsibility * count.slope
        curvature = responsibility * count.precision / (1 + variance * count.precision)
        curvature = np.maximum(
            curvature - slope * (count.slope - slope), _MIN_CURVATURE_FRACTION * curvature
        )
        precision = np.where(
            y == 0, curvature / np.maximum(1 - variance * curvature, 1e-12), count.precision
        )
        moments = (
            np.where(y == 0, mean + variance * slope, count.mean),
            variance / (1 + variance * precision),
        )
        return Tilted(log_mass, *moments, slope, precision, count.skewness, count.kurtosis)

    def _add_level_variance(self, f: Normal) -> Normal:
        """Add the sampling variance of log(1 - `probability`), except to a draw of f."""
        variance = self.probability / (1 - self.probability) / self.row_count
        return Normal(f.mean, f.variance + variance * (f.variance > 0), f.prior_variance)


@dataclass(frozen=True)
class ZeroInflated(Distribution):
    """0 with the given `probability`, and otherwise a draw from `counts`."""

    is_discrete = True
    counts: Distribution
    probability: float

    @cached_property
    def mean(self) -> Floats:
        return (1 - self.probability) * self.counts.mean

    @cached_property
    def variance(self) -> Floats:
        counts, probability = self.counts, self.probability
        return (1 - probability) * (counts.variance + probability * counts.mean**2)

    def compute_cdf(self, y: Floats) -> Floats:
        return self.probability * (y >= 0) + (1 - self.probability) * self.counts.compute_cdf(y)

    def compute_log_density(self, y: Floats) -> Floats:
        log_count = self.counts.compute_log_density(y) + np.log1p(-self.probability)
        return np.where(y == 0, np.logaddexp(log_count, np.log(self.probability)), log_count)

    def draw_sample(self, generator: np.random.Generator) -> Floats:
        counts = self.counts.draw_sample(generator)
        return counts * (generator.random(counts.shape) >= self.probability)
