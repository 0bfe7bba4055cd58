"""Labels, or successes in trials, with f as the log odds.

With overdispersion, each row adds an independent normal term to f, whose variance is the noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import (
    betainc,
    betaln,
    expit,
    log_expit,
    logit,
    ndtr,
    polygamma,
    softmax,
    xlog1py,
    xlogy,
)

from gpwidget._types import Floats
from gpwidget.data.table import Table
from gpwidget.families.distributions import Distribution, Normal
from gpwidget.families.family import LOGIT, LatentFamily, Tilted, integrate_tilted
from gpwidget.families.transformed import NODE_COUNT, Expected, Transformed, build_quadrature


class Binomial(LatentFamily):
    response, title, link = "binary", "Gaussian-process classification", "log odds"
    overdispersion = "the variance of a row's own log odds"
    typical_variance = 4.0

    def can_disperse(self, table: Table) -> bool:
        return table.trials is not None and table.trials.max() > 1

    def predict_response(
        self, f: Normal, noise: Floats, trials: float | Floats = 1.0
    ) -> Distribution:
        return Successes(f.add_variance(noise) if self.dispersed else f, trials)

    def predict_expectation(self, f: Normal, noise: Floats) -> Distribution:
        if self.dispersed:
            return MeanProbability(f, Logit(), 2 * NODE_COUNT, noise)
        return Probability(f, Logit(), NODE_COUNT)

    def average_over_offsets(self, f: Normal, noise: Floats, offsets: Floats) -> Normal:
        mean = self.predict_expectation(f, noise)
        if isinstance(mean, Expected):
            return mean.average_over_offsets(offsets)
        log_odds = f.mean[..., None] + offsets[:, None]
        success, failure = expit(np.clip([log_odds, -log_odds], -300, 300))
        slope = (success * failure).mean(axis=-1) / (success.mean(axis=-1) * failure.mean(axis=-1))
        return Normal(np.log(success.mean(axis=-1) / failure.mean(axis=-1)), f.variance * slope**2)

    def estimate_latent(self, y: Floats, size: Floats) -> Floats:
        return logit((y + 0.5) / (size + 1))

    def compute_tilted(
        self, y: Floats, size: Floats, mean: Floats, variance: Floats, noise: float | Floats = 0.0
    ) -> Tilted:
        if not self.dispersed:
            return integrate_tilted(LOGIT, y, size, mean, variance)
        # Tilt f plus the row's independent term, then treat that term as extra site noise.
        total = integrate_tilted(LOGIT, y, size, mean, variance + noise)
        precision = total.precision / (1 + total.precision * noise)
        tilted_variance = np.maximum(variance / (1 + variance * precision), 1e-300)
        correlation = variance / (variance + noise) * np.sqrt(total.variance / tilted_variance)
        shape = total.skewness * correlation**3, total.kurtosis * correlation**4
        tilted_mean = mean + variance * total.slope
        return Tilted(total.log_mass, tilted_mean, tilted_variance, total.slope, precision, *shape)


class Logit:
    apply_inverse = staticmethod(expit)

    def __call__(self, y: Floats) -> Floats:
        return logit(np.clip(y, 0, 1 - 1e-16))

    def compute_log_jacobian(self, y: Floats) -> Floats:
        return -xlogy(1, y) - xlog1py(1, -y)


class Probability(Transformed):
    """Computes moments by adaptive quadrature, which is accurate for any variance of f."""

    @cached_property
    def mean(self) -> Floats:
        return np.exp(_compute_log_probability(self.normal, 1.0, 1.0))

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(np.exp(_compute_log_probability(self.normal, 2.0, 2.0)) - self.mean**2, 0)


class MeanProbability(Expected):
    """The success probability, averaged over a row's overdispersion term."""

    @cached_property
    def mean(self) -> Floats:
        return np.exp(_compute_log_probability(self.normal.add_variance(self.noise), 1.0, 1.0))


@dataclass(frozen=True)
class Successes(Distribution):
    """The number of successes in `trials` that share one normal `log_odds`."""

    is_discrete = True
    log_odds: Normal
    trials: float | Floats

    @cached_property
    def mean(self) -> Floats:
        return self.trials * self._probability.mean

    @cached_property
    def variance(self) -> Floats:
        independent_variance = self.mean * (1 - self._probability.mean)
        if self._is_bernoulli:
            return independent_variance
        return independent_variance + self.trials * (self.trials - 1) * self._probability.variance

    def compute_cdf(self, y: Floats) -> Floats:
        if self._is_bernoulli:
            inside = 1 - self.mean
        else:
            inside = self._compute_binomial_cdf(np.clip(np.floor(y), 0, self.trials - 1))
        return np.where(y >= self.trials, 1, inside * (y >= 0))

    def compute_log_density(self, y: Floats) -> Floats:
        log_coefficient = -np.log(self.trials + 1) - betaln(y + 1, self.trials - y + 1)
        return log_coefficient + _compute_log_probability(self.log_odds, y, self.trials)

    def draw_sample(self, generator: np.random.Generator) -> Floats:
        trials = np.asarray(self.trials, np.int64)
        return np.array(generator.binomial(trials, self._probability.draw_sample(generator)), float)

    @cached_property
    def _probability(self) -> Probability:
        return Probability(self.log_odds, Logit(), NODE_COUNT)

    @cached_property
    def _is_bernoulli(self) -> bool:
        return bool(np.all(self.trials == 1))

    def _compute_binomial_cdf(self, y: Floats) -> Floats:
        """Return the probability that `log_odds` is below the logit of Beta(y + 1, trials - y).

        The integral is over the narrower of the two variables, so that its integrand is smooth.
        """
        a, b, f = y + 1, self.trials - y, self.log_odds
        sd = np.sqrt(polygamma(1, a) + polygamma(1, b))
        grid = np.log(a / b) + np.multiply.outer(np.arange(-10, 10.1, 0.5), sd)
        masses = softmax(a * log_expit(grid) + b * log_expit(-grid), axis=0)
        pairs = zip(grid, masses, strict=True)
        result = np.asarray(sum(mass * ndtr((node - f.mean) / f.sd) for node, mass in pairs))
        is_narrow = f.sd < sd / 2
        a, b, mean, sd = (
            np.broadcast_to(x, is_narrow.shape)[is_narrow] for x in (a, b, f.mean, f.sd)
        )
        nodes, weights = build_quadrature(NODE_COUNT)
        result[is_narrow] = weights @ betainc(b, a, expit(-mean - nodes[:, None] * sd))
        return result


def _compute_log_probability(
    f: Normal, successes: float | Floats, trials: float | Floats
) -> Floats:
    """Return the log probability of one ordered sequence with `successes` in `trials`."""
    return np.minimum(integrate_tilted(LOGIT, successes, trials, f.mean, f.variance).log_mass, 0)
