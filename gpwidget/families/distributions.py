"""Predictive distributions: one interface, the normal, and mixtures over the posterior's draws."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from gpwidget._types import Floats

_ROOT_TWO_PI = np.sqrt(2 * np.pi)
_MAX_STEPS = 64
# Halley's method converges cubically, so a step of this many sds leaves an error of about 1e-8.
_HALLEY_TOLERANCE = 3e-3
# The (component, row) entries per batch of the quantile solver, sized for the CPU cache.
_QUANTILE_BATCH_ENTRIES = 1 << 16


class Distribution(ABC):
    """An array of scalar distributions. Arguments broadcast against it."""

    # Whether the support consists of integers.
    is_discrete = False

    if TYPE_CHECKING:

        @property
        def mean(self) -> Floats: ...

        @property
        def variance(self) -> Floats: ...

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(self.variance)

    @abstractmethod
    def compute_cdf(self, y: Floats) -> Floats: ...

    @abstractmethod
    def compute_log_density(self, y: Floats) -> Floats: ...

    def compute_quantile(self, probability: float | Floats) -> Floats:
        """Bisect over integers within Cantelli's bounds. Continuous subclasses override this."""
        odds = np.sqrt(probability / (1 - probability))
        low = np.maximum(np.floor(self.mean - self.sd / odds), 0) - 1
        high = np.ceil(self.mean + self.sd * odds)
        for _ in range(_MAX_STEPS):
            middle = np.floor((low + high) / 2)
            if not (middle > low).any():
                break
            is_above = self.compute_cdf(middle) >= probability
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        return high

    def draw_sample(self, generator: np.random.Generator) -> Floats:
        """Return one independent draw from each distribution."""
        return self.compute_quantile(generator.uniform(1e-300, 1, self.mean.shape))

    def compute_band(self, level: float) -> tuple[Floats, Floats, Floats]:
        """Return the mean and the limits of the central interval of probability `level`."""
        return (
            self.mean,
            self.compute_quantile((1 - level) / 2),
            self.compute_quantile((1 + level) / 2),
        )

    def compute_clipped_mean(self, bound: float) -> Floats:
        """Return the mean of the variable clipped to ±`bound`."""
        raise NotImplementedError

    def approximate_near(self, probability: float | Floats) -> "Distribution":
        """Return a distribution that agrees near the `probability` quantile and has a cheap cdf."""
        return self

    def compute_mixture_quantile(self, weights: Floats, probability: float | Floats) -> Floats:
        """Return the quantile of the mixture along the first axis."""
        return Mixed((weights,), (self,)).solve_quantile(probability)

    @property
    def atom(self) -> float:
        """The location of a continuous variable's point mass, or NaN if it has none."""
        return np.nan


@dataclass(frozen=True)
class Normal(Distribution):
    location: Floats
    squared_scale: Floats
    # The part of the variance that is independent of the data, and therefore exactly normal.
    prior_variance: float | Floats = 0.0

    @property
    def mean(self) -> Floats:
        return self.location

    @property
    def variance(self) -> Floats:
        return self.squared_scale

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(np.maximum(self.variance, 1e-300))

    def evaluate_score(self, score: float | Floats) -> Floats:
        """Return the value `score` sds above the mean."""
        return self.mean + score * self.sd

    def compute_cdf(self, y: Floats) -> Floats:
        return ndtr(self._compute_score(y))

    def compute_log_density(self, y: Floats) -> Floats:
        return -0.5 * self._compute_score(y) ** 2 - self._log_normaliser

    def compute_quantile(self, probability: float | Floats) -> Floats:
        return self.evaluate_score(ndtri(probability))

    def compute_clipped_mean(self, bound: float) -> Floats:
        low, high = (np.clip(self._compute_score(end), -40, 40) for end in (-bound, bound))
        density_difference = (np.exp(-0.5 * low**2) - np.exp(-0.5 * high**2)) / _ROOT_TWO_PI
        inside = self.mean * (ndtr(high) - ndtr(low)) + self.sd * density_difference
        return inside + bound * (ndtr(-high) - ndtr(low))

    @property
    def scale_mixture(self) -> tuple[Floats, Floats]:
        """The variances and weights of the scale mixture's components, along a new first axis."""
        return self.variance[None], np.ones(1)

    def compute_mixture_quantile(self, weights: Floats, probability: float | Floats) -> Floats:
        variances, scale_weights = self.scale_mixture
        means, weights, max_variances = np.broadcast_arrays(self.mean, weights, variances[-1])
        variances = np.broadcast_to(variances, (len(variances), *max_variances.shape))
        result = np.empty(means.shape[1])
        probability = np.broadcast_to(probability, result.shape)
        batch_size = 1 + _QUANTILE_BATCH_ENTRIES // (len(variances) * len(means))
        # Initialise from the quantile of a single moment-matched component.
        centre = np.sum(weights * means, axis=0)
        pooled = np.einsum("dr,sdr->sr", weights, variances)
        pooled += np.sum(weights * (means - centre) ** 2, axis=0)
        start = centre + ndtri(probability) * np.exp(scale_weights @ np.log(pooled + 1e-300) / 2)
        if len(variances) > 1:
            pooled_draw = centre[None], pooled[:, None], np.ones((1, len(centre)))
            start = _solve_normal_mixture(*pooled_draw, scale_weights, probability, start)
        for first in range(0, len(result), batch_size):
            rows = slice(first, first + batch_size)
            draws = means[:, rows], variances[..., rows], weights[:, rows]
            result[rows] = _solve_normal_mixture(
                *draws, scale_weights, probability[rows], start[rows]
            )
        return result

    @property
    def hermite(self) -> Floats:
        """The coefficients in orthonormal Hermite polynomials of the z-score, from degree 1."""
        return self.sd[None]

    def add_variance(self, variance: Floats) -> "Normal":
        """Return the distribution with independent normal noise of `variance` added."""
        return Normal(self.mean, self.variance + variance)

    @cached_property
    def _log_normaliser(self) -> Floats:
        return np.log(self.sd * _ROOT_TWO_PI)

    def _compute_score(self, y: float | Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((y - self.mean) / self.sd, -1e150, 1e150)


def _solve_normal_mixture(
    means: Floats,
    variances: Floats,
    weights: Floats,
    scale_weights: Floats,
    probability: Floats,
    start: Floats,
) -> Floats:
    """Return each row's quantile, by Halley's method bracketed by the component quantiles.

    `means` and `weights` are shaped (draw, row), and `variances` (scale, draw, row).
    """
    sds = np.sqrt(np.maximum(variances, 1e-300))
    quantiles = means + ndtri(probability) * np.array([sds.min(axis=0), sds.max(axis=0)])
    low, high = quantiles.min(axis=(0, 1)), quantiles.max(axis=(0, 1))
    result, tolerance = np.clip(start, low, high), _HALLEY_TOLERANCE * sds.min(axis=(0, 1))
    rows, inverse_sds = np.arange(len(result)), 1 / sds

    def average_terms(terms: Floats) -> Floats:
        by_draw = scale_weights @ terms.reshape(len(terms), -1)
        return np.sum(weights * by_draw.reshape(weights.shape), axis=0)

    for _ in range(_MAX_STEPS):
        current = result[rows]
        with np.errstate(all="ignore"):
            scores = np.clip((current - means) * inverse_sds, -30, 30)
            densities = np.exp(-0.5 * scores**2) * inverse_sds
            excess, density = average_terms(ndtr(scores)) - probability, average_terms(densities)
            newton = _ROOT_TWO_PI * excess / density
            curvature = average_terms(densities * scores * inverse_sds) / (2 * density)
            # Clip Halley's correction: between distant components it would shrink the step to 0.
            proposal = current - newton / np.clip(1 + newton * curvature, 0.5, 2)
        low, high = np.where(excess < 0, current, low), np.where(excess < 0, high, current)
        is_converged = np.abs(newton) < tolerance
        is_accepted = is_converged | ((low < proposal) & (proposal < high))
        is_closed = ~(high - low > 4 * np.spacing(np.abs(current)))
        result[rows] = np.where(is_closed, high, np.where(is_accepted, proposal, (low + high) / 2))
        is_active = ~(is_closed | is_converged)
        if not is_active.any():
            break
        arrays = rows, means, inverse_sds, weights, probability, low, high, tolerance
        rows, means, inverse_sds, weights, probability, low, high, tolerance = (
            array.compress(is_active, axis=-1) for array in arrays
        )
    return result


@dataclass(frozen=True)
class Mixed(Distribution):
    """A mixture along the first axis of `parts`, which usually indexes draws. `weights` broadcast
    against their part, and sum to 1 for each row."""

    weights: tuple[Floats, ...]
    parts: tuple[Distribution, ...]

    @property
    def is_discrete(self) -> bool:  # type: ignore[override]
        return self.parts[0].is_discrete

    @cached_property
    def mean(self) -> Floats:
        return self._average_parts([part.mean for part in self.parts])

    @cached_property
    def variance(self) -> Floats:
        return self._average_parts(
            [part.variance + (part.mean - self.mean) ** 2 for part in self.parts]
        )

    def compute_cdf(self, y: Floats) -> Floats:
        return self._average_parts([part.compute_cdf(y) for part in self.parts])

    def compute_log_density(self, y: Floats) -> Floats:
        pairs = zip(self.weights, self.parts, strict=True)
        return np.logaddexp.reduce(
            [logsumexp(part.compute_log_density(y), 0, w) for w, part in pairs]
        )

    def compute_quantile(self, probability: float | Floats) -> Floats:
        if self.is_discrete:
            return super().compute_quantile(probability)
        parts = tuple(part.approximate_near(probability) for part in self.parts)
        if len(parts) == 1:
            return parts[0].compute_mixture_quantile(self.weights[0], probability)
        return Mixed(self.weights, parts).solve_quantile(probability)

    def draw_sample(self, generator: np.random.Generator) -> Floats:
        samples = [part.draw_sample(generator) for part in self.parts]
        weights = [np.broadcast_to(w, v.shape) for w, v in zip(self.weights, samples, strict=True)]
        is_passed = np.concatenate(weights).cumsum(axis=0)[:-1] < generator.random(
            samples[0].shape[1:]
        )
        return np.take_along_axis(np.concatenate(samples), is_passed.sum(axis=0)[None], axis=0)[0]

    def compute_clipped_mean(self, bound: float) -> Floats:
        means = [part.compute_clipped_mean(bound) for part in self.parts]
        return np.clip(self._average_parts(means), -bound, bound)

    def solve_quantile(self, probability: float | Floats) -> Floats:
        """Return a quantile by Newton's method, bracketed by the component quantiles."""
        quantiles = [part.compute_quantile(probability) for part in self.parts]
        current = self._average_parts(quantiles)
        low = np.vstack(quantiles).min(axis=0)
        high = np.vstack(quantiles).max(axis=0)
        # The iteration cannot converge to a point mass, so evaluate the cdf on both sides of it.
        atoms = np.unique([part.atom for part in self.parts if np.isfinite(part.atom)])
        probes = [*atoms, *np.nextafter(atoms, -np.inf)]
        is_converged, tail = np.zeros(len(current), bool), np.minimum(probability, 1 - probability)
        for _ in range(_MAX_STEPS):
            excess = self.compute_cdf(current) - probability
            with np.errstate(over="ignore"):
                density = self._average_parts(
                    [np.exp(part.compute_log_density(current)) for part in self.parts]
                )
            newton = current - excess / np.maximum(density, 1e-300)
            low, high = np.where(excess < 0, current, low), np.where(excess < 0, high, current)
            inside = (low <= newton) & (newton <= high)
            proposal = np.where(inside, newton, (low + high) / 2)
            for probe in probes:
                is_untried = (low <= probe) & (probe < high) & (current != probe) & ~inside
                proposal = np.where(is_untried & ((low < probe) | (excess > 0)), probe, proposal)
            is_closed = high - low <= 4 * np.spacing(np.abs(current))
            current = np.where(is_converged, current, np.where(is_closed, high, proposal))
            # Newton's method converges quadratically, so the final step squares this tolerance.
            is_converged |= is_closed | (inside & (np.abs(excess) < 1e-5 * tail))
            if is_converged.all():
                break
        return current

    def _average_parts(self, values: list[Floats]) -> Floats:
        pairs = zip(self.weights, values, strict=True)
        sums = [w[:, 0] @ v if w.shape[1:] == (1,) else np.sum(w * v, axis=0) for w, v in pairs]
        return sum(sums[1:], sums[0])
