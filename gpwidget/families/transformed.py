"""Distributions of increasing functions of a normal variable, by Gauss-Hermite quadrature."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import Protocol

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander
from scipy.special import factorial, ndtr, ndtri

from gpwidget._types import Floats
from gpwidget.families.distributions import Distribution, Normal

NODE_COUNT = 12
# The node count for integrands with a kink, such as clipping, whose quadrature converges slowly.
NONSMOOTH_NODE_COUNT = 64
_BISECTION_STEPS = 24


class Transform(Protocol):
    """An increasing map from y to the scale on which it is normal."""

    def __call__(self, y: Floats) -> Floats: ...

    def apply_inverse(self, z: Floats) -> Floats: ...

    def compute_log_jacobian(self, y: Floats) -> Floats: ...


@dataclass(frozen=True)
class Logarithm:
    """log(y + `shift`) / `unit`, where `unit` is the natural log of the base."""

    unit: float = 1.0
    shift: float = 0.0

    @np.errstate(divide="ignore")
    def __call__(self, y: Floats) -> Floats:
        return np.log(np.maximum(y + self.shift, 0)) / self.unit

    def apply_inverse(self, z: Floats) -> Floats:
        return np.exp(np.minimum(z * self.unit, 300)) - self.shift

    def compute_log_jacobian(self, y: Floats) -> Floats:
        return -np.log(np.maximum(y + self.shift, 1e-300) * self.unit)


@dataclass(frozen=True)
class SquareRoot:
    """The transform sqrt(y), whose inverse maps negative values to 0."""

    def __call__(self, y: Floats) -> Floats:
        return np.where(y < 0, -np.inf, np.sqrt(np.abs(y)))

    def apply_inverse(self, z: Floats) -> Floats:
        return np.maximum(z, 0) ** 2

    def compute_log_jacobian(self, y: Floats) -> Floats:
        return -0.5 * np.log(4 * np.maximum(y, 1e-300))


@cache
def build_quadrature(count: int) -> tuple[Floats, Floats]:
    """Return Gauss-Hermite nodes and weights for an expectation over the standard normal."""
    nodes, weights = hermegauss(count)
    return nodes, weights / weights.sum()


def _compute_expectation(function: Callable[[float], Floats], nodes: int) -> Floats:
    """Return the standard normal expectation of `function`, in memory independent of `nodes`."""
    return reduce(np.add, (w * function(z) for z, w in zip(*build_quadrature(nodes), strict=True)))


@dataclass(frozen=True)
class FunctionOfNormal(Distribution):
    normal: Normal
    transform: Transform
    nodes: int

    @abstractmethod
    def map_latent(self, z: Floats) -> Floats:
        """Return the variable's value where the normal variable equals `z`."""

    @cached_property
    def mean(self) -> Floats:
        return _compute_expectation(
            lambda z: self.map_latent(self.normal.evaluate_score(z)), self.nodes
        )

    @cached_property
    def variance(self) -> Floats:
        return _compute_expectation(
            lambda z: (self.map_latent(self.normal.evaluate_score(z)) - self.mean) ** 2, self.nodes
        )

    def compute_quantile(self, probability: float | Floats) -> Floats:
        return self.map_latent(self.normal.compute_quantile(probability))

    def compute_clipped_mean(self, bound: float) -> Floats:
        def compute_clipping_error(score: float) -> Floats:
            value = self.map_latent(self.normal.evaluate_score(score))
            return np.clip(value, -bound, bound) - value

        return self.mean + _compute_expectation(compute_clipping_error, NONSMOOTH_NODE_COUNT)

    @property
    def hermite(self) -> Floats:
        """See `Normal.hermite`."""
        nodes, weights = build_quadrature(self.nodes)
        norms = np.sqrt(factorial(np.arange(self.nodes)))
        polynomials = (hermevander(nodes, self.nodes - 1) / norms).T[1:]
        return polynomials * weights @ self.map_latent(self.normal.evaluate_score(nodes[:, None]))


class Transformed(FunctionOfNormal):
    """The distribution of y, where `transform`(y) is normal."""

    def map_latent(self, z: Floats) -> Floats:
        return self.transform.apply_inverse(z)

    def compute_cdf(self, y: Floats) -> Floats:
        return self.normal.compute_cdf(self.transform(y))

    def compute_log_density(self, y: Floats) -> Floats:
        z = self.transform(y)
        inside = self.normal.compute_log_density(z) + self.transform.compute_log_jacobian(y)
        return np.where(np.isinf(z), -np.inf, inside)

    def compute_mixture_quantile(self, weights: Floats, probability: float | Floats) -> Floats:
        return self.map_latent(self.normal.compute_mixture_quantile(weights, probability))

    @cached_property
    def atom(self) -> float:
        return float(self.map_latent(np.array([-np.inf]))[0])


@dataclass(frozen=True)
class Clipped(Transformed):
    """A `Transformed` with a point mass at each finite limit, whose log is the log density."""

    limits: tuple[float, float]

    def compute_cdf(self, y: Floats) -> Floats:
        return np.where(y >= self.limits[1], 1, super().compute_cdf(y) * (y >= self.limits[0]))

    def compute_log_density(self, y: Floats) -> Floats:
        (lower, upper), cdf = self.limits, super().compute_cdf(y)
        inside = np.where((lower < y) & (y < upper), super().compute_log_density(y), -np.inf)
        mass = np.where(y == lower, np.maximum(cdf, 1e-300), np.maximum(1 - cdf, 1e-16))
        return np.where((y == lower) | (y == upper), np.log(mass), inside)


@dataclass(frozen=True)
class Expected(FunctionOfNormal):
    """The mean of y given f, where `transform`(y) is f plus noise of variance `noise`.

    The inverse transform of f itself would be the median.
    """

    noise: Floats

    def map_latent(self, z: Floats) -> Floats:
        return Transformed(Normal(z, self.noise), self.transform, self.nodes).mean

    @cached_property
    def mean(self) -> Floats:
        return Transformed(self.normal.add_variance(self.noise), self.transform, self.nodes).mean

    def compute_cdf(self, y: Floats) -> Floats:
        score, step = np.zeros(np.broadcast_shapes(np.shape(y), self.normal.mean.shape)), 8.0
        while (step := step / 2) > 1e-9:
            score += np.where(self.map_latent(self.normal.evaluate_score(score)) <= y, step, -step)
        return ndtr(score)

    def compute_log_density(self, y: Floats) -> Floats:
        return self.approximate_near(
            np.clip(self.compute_cdf(y), 1e-12, 1 - 1e-12)
        ).compute_log_density(y)

    def approximate_near(self, probability: float | Floats) -> Transformed:
        """Return a secant approximation near `probability`; the noise roughly only shifts f."""
        score = ndtri(probability)
        inward = np.where(score > 0, -0.5, 0.5)
        outer, inner = (
            self.transform(self.map_latent(self.normal.evaluate_score(s)))
            for s in (score, score + inward)
        )
        outer, inner = np.maximum(outer, -1e100), np.maximum(inner, -1e100)
        sd = (inner - outer) / inward
        return Transformed(Normal(outer - score * sd, sd**2), self.transform, self.nodes)

    def average_over_offsets(self, offsets: Floats) -> Normal:
        """See `Family.average_over_offsets`. `offsets` are grouped into bins of equal count."""
        bins = np.array_split(np.sort(offsets, axis=1), min(offsets.shape[1], 16), axis=1)
        weights = np.array([part.shape[1] for part in bins]) / offsets.shape[1]
        shifts = np.array([part.mean(axis=1) for part in bins])[..., None]
        bin_variances = np.array([part.var(axis=1) for part in bins])[..., None]
        with_bin_variance = replace(self, noise=self.noise + bin_variances)
        ends = []
        for f in (self.normal.evaluate_score(-1), self.normal.evaluate_score(1)):
            expected = np.tensordot(weights, with_bin_variance.map_latent(f + shifts), 1)
            low, high = f + offsets.min(axis=1)[:, None], f + offsets.max(axis=1)[:, None]
            for _ in range(_BISECTION_STEPS):
                is_below = self.map_latent(middle := (low + high) / 2) < expected
                low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
            ends.append((low + high) / 2)
        return Normal((ends[0] + ends[1]) / 2, (ends[1] - ends[0]) ** 2 / 4)
