"""Heavy-tailed noise: Student's t with a fraction of outliers, as a finite mixture of normals."""

from dataclasses import dataclass
from functools import cache, cached_property, reduce

import numpy as np
from scipy.special import gammainccinv, ndtr, softmax

from gpwidget._types import Bools, Floats
from gpwidget.families.distributions import Normal

OUTLIER_DEGREES_OF_FREEDOM = 2.0
_COMPONENT_COUNT = 12
_MAX_STEPS = 100


@cache
def build_scale_mixture(degrees_of_freedom: float) -> tuple[Floats, Floats]:
    """Return the variances and weights of normals whose mixture is a standard Student's t."""
    if degrees_of_freedom == np.inf:
        return np.ones(1), np.ones(1)
    half = degrees_of_freedom / 2
    low, high = np.log(half / gammainccinv(half, [3e-4, 1 - 1e-4]))
    log_variances = np.linspace(low, high, _COMPONENT_COUNT)
    return np.exp(log_variances), softmax(-half * (log_variances + np.exp(-log_variances)))


def compute_fisher_information(degrees_of_freedom: float) -> float:
    """Return the Fisher information for the location of a standard Student's t."""
    return 1 - 2 / (degrees_of_freedom + 3)


@dataclass(frozen=True)
class Tails:
    """The noise distribution: Student's t, plus an `outlier_fraction` of outliers.

    Scales are relative to the model's noise, the normal noise with equal Fisher information for f.
    """

    degrees_of_freedom: float = np.inf
    variance: float = 1.0  # the inliers' variance, as a multiple of the model's noise variance
    outlier_fraction: float = 0.0
    outlier_scale: float = 1.0

    @cached_property
    def mixture(self) -> tuple[Floats, Floats]:
        variances, weights = build_scale_mixture(self.degrees_of_freedom)
        variances = variances * compute_fisher_information(self.degrees_of_freedom)
        if not self.outlier_fraction:
            return variances, weights
        outlier_variances, outlier_weights = build_scale_mixture(OUTLIER_DEGREES_OF_FREEDOM)
        return (
            np.append(variances, 1 + self.outlier_scale**2 * outlier_variances),
            np.append(
                (1 - self.outlier_fraction) * weights, self.outlier_fraction * outlier_weights
            ),
        )

    def add_noise(self, f: Normal, noise: Floats) -> "HeavyTailed":
        return HeavyTailed(f.mean, f.variance + noise, noise=noise, tails=self)


@dataclass(frozen=True, kw_only=True)
class HeavyTailed(Normal):
    """A normal f plus heavy-tailed noise.

    Probabilities include outliers. Moments exclude them, since they would be infinite.
    `evaluate_score` uses the normal approximation of the fit.
    """

    noise: Floats
    tails: Tails

    @property
    def variance(self) -> Floats:
        return self.squared_scale + (self.tails.variance - 1) * self.noise

    def evaluate_score(self, score: float | Floats) -> Floats:
        return self.mean + score * np.sqrt(self.squared_scale)

    def compute_cdf(self, y: Floats) -> Floats:
        return reduce(np.add, (weight * part.compute_cdf(y) for weight, part in self._parts))

    def compute_log_density(self, y: Floats) -> Floats:
        terms = (np.log(weight) + part.compute_log_density(y) for weight, part in self._parts)
        return reduce(np.logaddexp, terms)

    def compute_quantile(self, probability: float | Floats) -> Floats:
        """Use Newton's method from the centre; the tail cdf is convex, so it cannot overshoot."""
        tail = np.minimum(probability, 1 - probability)
        distance = self.mean - self._parts[0][1].compute_quantile(tail)
        for _ in range(_MAX_STEPS):
            excess, density = -tail, np.full(1, 1e-300)
            for weight, part in self._parts:
                score = distance / part.sd
                excess = excess + weight * ndtr(-score)
                density = density + weight * np.exp(-0.5 * score**2) / part.sd
            distance = distance + np.sqrt(2 * np.pi) * excess / density
            if not (excess > 1e-4 * tail).any():
                break
        return self.mean + np.sign(probability - 0.5) * distance

    @property
    def scale_mixture(self) -> tuple[Floats, Floats]:
        variances, weights = self.tails.mixture
        latent_variance = np.maximum(self.squared_scale - self.noise, 0)
        noise = np.broadcast_to(self.noise, latent_variance.shape)
        return latent_variance + np.multiply.outer(variances, noise), weights

    @cached_property
    def _parts(self) -> list[tuple[float, Normal]]:
        pairs = zip(*self.scale_mixture, strict=True)
        return [(weight, Normal(self.mean, variance)) for variance, weight in pairs]


@dataclass(frozen=True)
class PseudoData:
    """Normal pseudo-responses with the Fisher information of y (Oh, Nychka and Lee, 2007).

    An `outlying` row holds its leave-one-out prediction, and has no weight.
    """

    y: Floats
    outlying: Bools
    tails: Tails | None = None
    extra_variance: float = 0.0  # the noise variance in excess of the known noise sd's square
