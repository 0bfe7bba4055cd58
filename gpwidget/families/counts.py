"""Counts, with f as the log of their mean.

Dispersed counts are negative binomial, with the variance mean + noise * mean².
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
from scipy.special import (
    betainc,
    betaln,
    digamma,
    gammaincinv,
    gammaln,
    logsumexp,
    polygamma,
    xlogy,
)

from gpwidget._types import Floats
from gpwidget.data.response import ResponseKind
from gpwidget.data.table import Table
from gpwidget.families.distributions import Distribution, Mixed, Normal
from gpwidget.families.family import LOG, LOGIT, LatentFamily, Tilted, integrate_tilted
from gpwidget.families.transformed import NODE_COUNT, Logarithm, Transformed

MAX_COUNT = 1e12
_MAX_OFFSET_SPAN = 50


class Poisson(LatentFamily):
    response: ClassVar[ResponseKind] = "count"
    title, link = "Gaussian-process regression of counts", "logarithm"
    overdispersion = "as φ in the variance, mean + φ mean²"
    offset_is_size = pools_dispersed_rows = True

    def can_disperse(self, table: Table) -> bool:
        return True

    def validate_table(self, table: Table) -> None:
        if table.y.max() > MAX_COUNT:
            raise ValueError(
                f"Counts may be at most {MAX_COUNT:g}, not {table.y.max():g}. For such "
                "numbers, fit their logarithm with GPRegressor."
            )
        if table.offset is not None and (span := np.ptp(table.offset)) > _MAX_OFFSET_SPAN:
            raise ValueError(
                f"The offset spans {span:,.0f}, but it adds to the log of the mean. For an "
                "exposure, write offset(log(exposure))."
            )

    def compute_typical_offset(self, offsets: Floats) -> float:
        """Return the log of the mean exposure."""
        return float(logsumexp(offsets) - np.log(len(offsets)))

    def predict_response(
        self, f: Normal, noise: Floats, trials: float | Floats = 1.0
    ) -> Distribution:
        rate = build_rate(f)
        if not self.dispersed:
            return NegativeBinomial(rate.mean, rate.shape)
        # The rate is a product of two gamma variables. The narrower is integrated by quadrature.
        factors, weights = _compute_gamma_quadrature(np.maximum(rate.shape, 1 / noise))
        counts = NegativeBinomial(rate.mean * factors, np.minimum(rate.shape, 1 / noise))
        return Mixed((weights,), (counts,))

    def predict_expectation(self, f: Normal, noise: Floats) -> "Rate":
        return build_rate(f)

    def transform_draws(self, draws: Floats, get_marginals: Callable[[], Normal]) -> Floats:
        rate = build_rate(get_marginals())
        gammas = gammaincinv(rate.shape, np.minimum(rate.normal.compute_cdf(draws), 1 - 1e-15))
        return rate.log_mean + np.log(np.maximum(gammas / rate.shape, 1e-100))

    def average_over_offsets(self, f: Normal, noise: Floats, offsets: Floats) -> Normal:
        shift = logsumexp(offsets, axis=1, keepdims=True) - np.log(offsets.shape[1])
        return Normal(f.mean + shift, f.variance)

    def estimate_latent(self, y: Floats, size: Floats) -> Floats:
        return np.log((y + 0.5) / size)

    def compute_tilted(
        self, y: Floats, size: Floats, mean: Floats, variance: Floats, noise: float | Floats = 0.0
    ) -> Tilted:
        if not self.dispersed:
            return integrate_tilted(LOG, y, size, mean, variance)
        # As a function of f, the likelihood is that of y successes and 1 / noise failures.
        shift = np.log(size * noise)
        result = integrate_tilted(LOGIT, y, y + 1 / noise, mean + shift, variance)
        log_mass = result.log_mass + y - xlogy(y, y * noise)
        return result._replace(log_mass=log_mass, mean=result.mean - shift)

    def compute_log_normaliser(self, y: Floats, noise: float | Floats) -> Floats:
        """Return log Γ(y + shape) - log Γ(shape) - y log(shape), without cancellation."""
        shape = 1 / noise
        return (
            (y + shape - 0.5) * np.log1p(y * noise)
            - y
            + _compute_stirling_remainder(y + shape)
            - _compute_stirling_remainder(shape)
        )


def _compute_gamma_quadrature(shape: Floats) -> tuple[Floats, Floats]:
    """Return the three Gauss-Laguerre nodes and weights for a gamma variable of mean 1."""
    radius = np.sqrt(shape + 2)
    roots = 2 * radius * np.cos(np.add.outer([0, 2 * np.pi, 4 * np.pi], np.arccos(1 / radius)) / 3)
    first, second = roots + 2, (roots + 2) * roots - shape
    return 1 + first / shape, 1 / (1 + first**2 / shape + second**2 / (2 * shape * (shape + 1)))


def _compute_stirling_remainder(x: float | Floats) -> Floats:
    """Return log Γ(x) minus Stirling's approximation."""
    direct = gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return np.where(x > 1e3, 1 / (12 * x), direct)


class Rate(Transformed):
    """exp(f), with the moments of a gamma variable whose log has f's mean and variance.

    For small counts, the posterior of a log rate has a long left tail and a short right tail. A
    normal with the same variance would greatly overestimate the mean rate.
    """

    @cached_property
    def shape(self) -> Floats:
        variance = np.maximum(self.normal.variance, 1e-16)
        log_variances, products, _ = _build_gamma_table()
        return np.interp(np.log(variance), log_variances, products) / variance

    @cached_property
    def log_mean(self) -> Floats:
        log_variances, products, excesses = _build_gamma_table()
        variance = np.maximum(self.normal.variance - self.normal.prior_variance, 1e-16)
        product, excess = (
            np.interp(np.log(variance), log_variances, column) for column in (products, excesses)
        )
        return self.normal.mean + excess / (product / variance) + self.normal.prior_variance / 2

    @cached_property
    def mean(self) -> Floats:
        return self.map_latent(self.log_mean)

    @cached_property
    def variance(self) -> Floats:
        return self.mean**2 / self.shape


@dataclass(frozen=True)
class NegativeBinomial(Distribution):
    """A Poisson count whose rate is gamma distributed, with mean `rate` and the given `shape`."""

    is_discrete = True
    rate: Floats
    shape: Floats

    @property
    def mean(self) -> Floats:
        return self.rate

    @property
    def variance(self) -> Floats:
        return self.rate + self.rate**2 / self.shape

    def compute_cdf(self, y: Floats) -> Floats:
        count = np.floor(y) + 1
        above = betainc(np.maximum(count, 1), self.shape, self.rate / (self.shape + self.rate))
        return (1 - above) * (count > 0)

    def compute_log_density(self, y: Floats) -> Floats:
        shape, rate = self.shape, self.rate
        log_coefficient = -np.log(shape + y) - betaln(shape, y + 1)
        return log_coefficient - shape * np.log1p(rate / shape) + xlogy(y, rate / (shape + rate))

    def draw_sample(self, generator: np.random.Generator) -> Floats:
        rates = generator.gamma(self.shape, self.rate / self.shape)
        # NumPy rejects rates far above 1e15, where the Poisson noise is negligible anyway.
        return np.where(rates < 1e15, generator.poisson(np.minimum(rates, 1e15)), rates.round())


def build_rate(f: Normal) -> Rate:
    return Rate(f, Logarithm(), NODE_COUNT)


@cache
def _build_gamma_table() -> tuple[Floats, Floats, Floats]:
    """Return, over a grid of gamma shapes: the log of v = Var(log rate), shape * v, and shape *
    (log E(rate) - E(log rate))."""
    shapes = np.geomspace(1e5, 1e-4, 4000)
    variances = polygamma(1, shapes)
    return np.log(variances), shapes * variances, shapes * (np.log(shapes) - digamma(shapes))
