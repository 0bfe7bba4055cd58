"""One parametric family of densities on a log scale, which covers every prior in the package."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import inf, lgamma, log, pi

import numpy as np
from scipy.special import kve

from gpwidget._ext.prior import compute_log_densities
from gpwidget._types import Floats

BY_SIZE, BY_WEIGHT = 1, 2


@dataclass(frozen=True)
class LogPrior:
    """With z = power * (x - centre), on lower <= x <= upper, the log density of x is

        constant + shape z - rate e^z - inverse_rate e^-z - tail log(1 + e^z) - precision z² / 2.

    `rescaling` multiplies the power by the subset's size (BY_SIZE) or divides it by the input's
    Dirichlet weight (BY_WEIGHT). Equal bounds give a point mass. The order of the fields is the
    order that `_ext/prior.pyx` reads.
    """

    constant: float = 0.0
    shape: float = 0.0
    rate: float = 0.0
    inverse_rate: float = 0.0
    tail: float = 0.0
    precision: float = 0.0
    centre: float = 0.0
    power: float = 1.0
    lower: float = -inf
    upper: float = inf
    rescaling: int = 0

    @cached_property
    def row(self) -> Floats:
        return np.array([getattr(self, field.name) for field in fields(self)], dtype=float)

    @cached_property
    def unbounded(self) -> "LogPrior":
        return self.with_bounds()

    def __call__(self, x: Floats) -> Floats:
        return compute_log_densities(self.row, x)

    def with_bounds(self, lower: float = -inf, upper: float = inf) -> "LogPrior":
        """Return the density truncated to [`lower`, `upper`], without renormalising it."""
        return replace(self, lower=lower, upper=upper)

    def compute_grid(self, count: int) -> tuple[Floats, Floats]:
        """Return the midpoints and log masses of `count` equal cells that cover the density."""
        half_width = 25 / self.power
        upper = self.upper if self.upper < inf else max(self.centre, self.lower) + half_width
        lower = min(upper - 1.4 * half_width, self.centre - half_width)
        lower = self.lower if self.lower > -inf else lower
        step = (upper - lower) / count
        grid = lower + step * (np.arange(count) + 0.5)
        return grid, self(grid) + log(step)

    def draw_samples(self, generator: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        if self.lower == self.upper:
            return np.full(shape, self.lower)
        grid, log_mass = self.compute_grid(2048)
        cumulative = np.cumsum(np.exp(log_mass))
        return np.interp(generator.random(shape) * cumulative[-1], cumulative, grid)


def make_gamma(shape: float, rate: float, power: float = 1.0, rescaling: int = 0) -> LogPrior:
    """Return the prior of x under which exp(`power` * x) is Gamma(`shape`, `rate`)."""
    constant = shape * log(rate) - lgamma(shape) + log(power)
    return LogPrior(constant, shape, rate, power=power, rescaling=rescaling)


def make_inverse_gaussian(p: float, a: float, b: float, power: float) -> LogPrior:
    """Return the prior of x with density ∝ v^(p-1) exp(-(a v + b / v) / 2) on v = exp(power x)."""
    root = (a * b) ** 0.5
    constant = p / 2 * log(a / b) - log(2 * kve(p, root)) + root + log(power)
    return LogPrior(constant, p, a / 2, b / 2, power=power)


def make_beta_prime(left: float, right: float, centre: float = 0.0) -> LogPrior:
    """Return the prior of x under which exp(x - `centre`) is BetaPrime(`left`, `right`)."""
    constant = lgamma(left + right) - lgamma(left) - lgamma(right)
    return LogPrior(constant, left, tail=left + right, centre=centre)


def make_half_cauchy(scale: float = 1.0) -> LogPrior:
    """Return the prior of x under which exp(x / 2) is half-Cauchy with the given `scale`."""
    return make_beta_prime(0.5, 0.5, 2 * log(scale))


def make_normal(mean: float, sd: float) -> LogPrior:
    return LogPrior(-log(sd) - log(2 * pi) / 2, precision=sd**-2, centre=mean)


PINNED = LogPrior(lower=0.0, upper=0.0)

# Priors on variances of the standardised response. Only the joint GP's has a density that vanishes
# at 0. For a nearly polynomial f the likelihood increases with amplitude and lengthscale together
# until the jitter dominates the noise; exp(-(amplitude / 400)²) bounds that.
AMPLITUDE_PRIOR = replace(make_beta_prime(1.0, 0.5), rate=400.0**-2)
EXTRA_AMPLITUDE_PRIOR = replace(make_half_cauchy(), rate=AMPLITUDE_PRIOR.rate)
