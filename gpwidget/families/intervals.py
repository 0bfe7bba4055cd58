"""Observations of f plus normal noise that are known only to lie in an interval."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from gpwidget._types import Bools, Floats, Ints
from gpwidget.families.family import LatentObservations, Tilted

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
# Beyond this many sds a truncated normal's variance is below 1e-5, and is lost to cancellation.
_MAX_SCORE = 300.0


@dataclass(frozen=True)
class Intervals(LatentObservations):
    """f + noise lies between `y` - `below` and `y` + `above`, which may be infinite or equal.

    The noise variance of one of a row's `repeats` is `repeats` times the covariance's.
    """

    below: Floats
    above: Floats

    def select_rows(self, rows: Ints) -> Self:
        return replace(super().select_rows(rows), below=self.below[rows], above=self.above[rows])

    @property
    def is_exact(self) -> Bools:
        return self.below + self.above == 0

    def compute_tilted(self, mean: Floats, variance: Floats, noise: float | Floats = 0.0) -> Tilted:
        """Return the tilted moments in closed form, without the skewness and kurtosis."""
        noise = noise * self.repeats
        sd, rows = np.sqrt(variance + noise), np.flatnonzero(~self.is_exact)
        score = (self.y - mean) / sd
        log_mass, shrinkage = -(score**2) / 2 - np.log(sd) - _LOG_ROOT_TWO_PI, np.ones(len(sd))
        log_mass[rows], score[rows], shrinkage[rows] = compute_truncated_moments(
            score[rows] - self.below[rows] / sd[rows], score[rows] + self.above[rows] / sd[rows]
        )
        site_variance, slope = noise + variance * (1 - shrinkage), score / sd
        moments = mean + variance * slope, variance * site_variance / sd**2
        zeros = np.zeros(len(sd))
        return Tilted(log_mass, *moments, slope, shrinkage / site_variance, zeros, zeros)


def compute_log_normal_mass(lower: Floats, upper: Floats) -> Floats:
    """Return log(Φ(`upper`) - Φ(`lower`)), which is accurate in both tails."""
    near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    return near + np.log(np.maximum(-np.expm1(far - near), 1e-300))


def compute_truncated_moments(lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the log mass, mean and 1 - variance of a standard normal between the two limits."""
    log_mass, limits = compute_log_normal_mass(lower, upper), np.clip([lower, upper], -1e100, 1e100)
    hazards = np.exp(np.minimum(-(limits**2) / 2 - _LOG_ROOT_TWO_PI - log_mass, 100))
    mean = hazards[0] - hazards[1]
    shrinkage = np.clip(mean**2 + limits[1] * hazards[1] - limits[0] * hazards[0], 0, 1)
    nearest = np.clip(0, lower, upper)
    is_distant = np.abs(nearest) > _MAX_SCORE
    return log_mass, np.where(is_distant, nearest, mean), np.where(is_distant, 1, shrinkage)
