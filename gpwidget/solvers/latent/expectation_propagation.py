"""Counts and labels: Laplace's approximation, corrected by expectation propagation.

Both replace each row's likelihood by a Gaussian pseudo-observation, a site. Laplace's sites match
the likelihood's curvature at the mode, which is inaccurate for a one-sided likelihood, such as that
of a confident label or an empty cell. Expectation propagation updates each site until the posterior
has the mean and variance of its tilted distribution.

The repeats of a weighted row have equal sites, whose product is the row's. The site of an interval
is that of f plus the noise, so its variance includes the noise variance.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gpwidget._types import Floats
from gpwidget.families.family import Counts, LatentObservations, Tilted
from gpwidget.families.intervals import Intervals
from gpwidget.model.covariance import Covariance, Directions
from gpwidget.solvers.dense import Dense
from gpwidget.solvers.exact import Exact, workspace
from gpwidget.solvers.interface import Conditional, Derivatives, Inversion
from gpwidget.solvers.latent.cavities import Inversions, solve_dense

# The limit on `_Sweep.mismatch` in nats; the log likelihood's error is up to 10 times as large.
_LIKELIHOOD_TOLERANCE = 4e-3
# Mismatch limits for prediction, whose sites are updated once more after the limit is met. Models
# saved in formats 1 and 2 have no initial sites, and keep their original total tolerance.
_PREDICTION_TOLERANCE_PER_ROW, _TOTAL_PREDICTION_TOLERANCE = 1e-5, 1e-4
_DIVERGENCE_THRESHOLD = 1.0
_MAX_SWEEPS = 40
_DAMPING = 0.9
_HISTORY_LENGTH = 4
_DIFFERENCE_STEP = 0.01
# A lower site precision would cause cancellation in the cavity variance.
_MIN_PRECISION = 1e-6
# A larger fraction would also change the sites of labels with a probability below 0.9.
_MIN_LOSS_FRACTION = 2 / 3
# In nats. The loss of a count far below the mean is exponential in f, and no guide to its site.
_MAX_ROW_LOSS = 5.0
# Near f = 0 the loss is linear in a site's peak, so the floor would diverge without this offset.
_MIN_SQUARED_PEAK = 4.0


@dataclass(frozen=True)
class Sites:
    """Pseudo-observations `y` of f, with noise variance 1 / `precision`."""

    precision: Floats
    y: Floats

    @classmethod
    def from_tilted(cls, tilted: Tilted, repeats: Floats) -> "Sites":
        precision = np.maximum(tilted.precision, _MIN_PRECISION)
        return cls(repeats * precision, tilted.mean + tilted.slope / precision)

    @classmethod
    def from_counts(cls, counts: LatentObservations, noise: Floats) -> "Sites":
        """Return initial sites, each fitted to one count independently."""
        tilted = counts.compute_tilted(counts.estimate_latent(), np.ones(len(counts)), noise)
        return cls.from_tilted(tilted, counts.repeats)

    def with_noise(self, rows: LatentObservations, old_noise: Floats, noise: Floats) -> "Sites":
        """Return the sites after the noise variance changes from `old_noise` to `noise`."""
        if not isinstance(rows, Intervals):
            return self
        return Sites(1 / (np.maximum(self.noise - old_noise, 0) + noise), self.y)

    def with_precision_floor(self, rows: LatentObservations, noise: Floats) -> "Sites":
        """Return sites that lose _MIN_LOSS_FRACTION of what the likelihood does if f shrinks to 0.

        The site of a confidently predicted label is nearly flat, and so would let a sampler shrink
        or delete the effects that separate the labels.
        """
        zeros = np.zeros(len(rows))
        at_peak, at_zero = (rows.compute_tilted(f, zeros, noise).log_mass for f in (self.y, zeros))
        losses = _MIN_LOSS_FRACTION * rows.repeats * np.minimum(at_peak - at_zero, _MAX_ROW_LOSS)
        floor = 2 * losses / (self.y**2 + _MIN_SQUARED_PEAK)
        return Sites(np.fmax(self.precision, floor), self.y)

    def update_cavities(
        self, mean: Floats, variance: Floats, fraction: Floats
    ) -> tuple[Floats, Floats]:
        """Return the cavities' `mean` and `variance` given a `fraction` of each site."""
        gain = variance * self.precision * fraction
        return mean + (self.y - mean) * gain / (1 + gain), variance / (1 + gain)

    def compute_repeat_cavities(
        self, weights: Floats, precision: Floats, repeats: Floats
    ) -> tuple[Floats, Floats]:
        """Return f's moments at each row without one of its `repeats`, from an `Inversion`."""
        variance = np.maximum(1 / precision - self.noise, 1e-14 / precision)
        fraction = np.maximum(1 - 1 / repeats, 0)
        return self.update_cavities(self.y - weights / precision, variance, fraction)

    def compute_log_normaliser(self, mean: Floats, variance: Floats, repeats: Floats) -> float:
        """Return the sum of the sites' log normalisers at the cavities, without the log masses."""
        precision = self.precision / repeats
        ratio = 1 + variance * precision
        deviances = np.log(ratio) + (self.y - mean) ** 2 * precision / ratio
        return float(repeats @ deviances + np.log(2 * np.pi / self.precision).sum()) / 2

    def interpolate_towards(self, other: "Sites", weight: float) -> "Sites":
        old, new = (1 - weight) * self.precision, weight * other.precision
        return Sites(old + new, (old * self.y + new * other.y) / (old + new))

    @property
    def noise(self) -> Floats:
        return 1 / self.precision

    def condition_gp(self, covariance: Covariance, buffer: Floats | None = None) -> Dense:
        return Dense(replace(covariance, noise=self.noise), self.y, buffer)


@dataclass(frozen=True)
class _Sweep:
    """The result of one factorisation: the log likelihood, moment errors and updated sites."""

    value: float
    moment_errors: Floats
    sites: Sites

    @property
    def mismatch(self) -> float:
        return float(self.moment_errors @ self.moment_errors) / 2


class ExpectationPropagation:
    """Fits sites and passes them to the exact solver.

    Every evaluation starts from `start`, by default the sites of `reference`, so it does not depend
    on earlier calls.
    """

    label = "Laplace with expectation propagation"

    def __init__(
        self, counts: LatentObservations, reference: Covariance, start: Sites | None = None
    ) -> None:
        self.counts, self._reference = counts, reference
        self._start = start or compute_laplace_sites(counts, reference)
        self._prediction_tolerance = _PREDICTION_TOLERANCE_PER_ROW * len(counts)
        if start is None:
            self._prediction_tolerance = _TOTAL_PREDICTION_TOLERANCE
            invert = self._inversions(reference)
            self._start = self._propagate_sites(reference, invert, _LIKELIHOOD_TOLERANCE).sites
        self.gaussian = Exact(counts, replace(reference, noise=self._start.noise))

    @cached_property
    def _inversions(self) -> Inversions:
        return Inversions(self._reference, self._start.precision)

    def estimate_seconds(self, row_count: int, feature_count: int) -> float:
        return 3e-4 + 9 * self.gaussian.estimate_seconds(row_count, feature_count)

    def compute_sites(self, covariance: Covariance) -> Sites:
        """Return the Gaussian pseudo-observations of f that approximate the counts.

        Their `noise` includes all of a row's variance about f, and replaces `covariance.noise`.
        """
        invert = partial(solve_dense, covariance)
        return self._propagate_sites(covariance, invert, self._prediction_tolerance).sites

    def compute_log_likelihood(self, covariance: Covariance) -> float:
        invert = self._inversions(covariance)
        return self._propagate_sites(covariance, invert, _LIKELIHOOD_TOLERANCE).value

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions
    ) -> Derivatives | None:
        """Return the derivatives at fixed sites, valid since converged sites are stationary."""
        invert = self._inversions(covariance)
        sweep = self._propagate_sites(covariance, invert, _LIKELIHOOD_TOLERANCE)
        if sweep.value == -np.inf:
            return None
        noisy = replace(covariance, noise=sweep.sites.noise)
        result = self.gaussian.compute_derivatives(noisy, directions, sweep.sites.y)
        if result and self.counts.is_dispersed:
            precision = 1 / result.residual_variances
            cavities = sweep.sites.compute_repeat_cavities(
                result.residuals * precision, precision, self.counts.repeats
            )
            differentiate_dispersion(result, self.counts, cavities, covariance.noise)
        elif result:
            differentiate_repeats(result, self.counts, sweep.sites, directions)
        return result and replace(result, value=sweep.value)

    def condition_on_data(self, covariance: Covariance) -> Conditional:
        sites = self.compute_sites(covariance)
        return self.gaussian.condition_on_data(replace(covariance, noise=sites.noise), sites.y)

    def _propagate_sites(
        self, covariance: Covariance, invert: Inversion, tolerance: float
    ) -> _Sweep:
        start = self._start.with_noise(self.counts, self._reference.noise, covariance.noise)
        return propagate_sites(self.counts, covariance.noise, start, invert, tolerance)


def propagate_sites(
    counts: LatentObservations, noise: Floats, start: Sites, invert: Inversion, tolerance: float
) -> _Sweep:
    """Run damped parallel site updates, with Anderson acceleration."""
    sites, best = start, None
    history: list[tuple[Floats, Floats]] = []
    for _ in range(_MAX_SWEEPS):
        try:
            sweep = run_sweep(counts, invert, sites, noise)
        except np.linalg.LinAlgError:
            break
        if best is None or sweep.mismatch < best.mismatch:
            best = sweep
        if not sweep.mismatch >= tolerance:
            break
        has_overshot = sweep.mismatch > 4 * best.mismatch
        sites = sites.interpolate_towards(sweep.sites, 0.5 if has_overshot else _DAMPING)
        state = np.concatenate([np.log(sites.precision), sites.y])
        history = (
            [] if has_overshot else [*history, (state, sweep.moment_errors)][-_HISTORY_LENGTH:]
        )
        if len(history) > 1:
            sites = _extrapolate_sites(history)
    if best is None or not best.mismatch < max(_DIVERGENCE_THRESHOLD, 10 * tolerance):
        return _Sweep(-np.inf, np.empty(0), start)
    return replace(best, value=best.value + counts.compute_log_normaliser(noise))


def run_sweep(counts: LatentObservations, invert: Inversion, sites: Sites, noise: Floats) -> _Sweep:
    (value, weights, precision), repeats = invert(sites.noise, sites.y), counts.repeats
    cavities = sites.compute_repeat_cavities(weights, precision, repeats)
    tilted = counts.compute_tilted(*cavities, noise)
    value += float(repeats @ tilted.log_mass) + sites.compute_log_normaliser(*cavities, repeats)
    mean, variance = sites.update_cavities(*cavities, 1 / repeats)
    moment_errors = [
        repeats * (tilted.mean - mean) / np.sqrt(variance),
        repeats * np.log(tilted.variance / variance) / np.sqrt(2),
    ]
    return _Sweep(float(value), np.concatenate(moment_errors), Sites.from_tilted(tilted, repeats))


def differentiate_dispersion(
    result: Derivatives, counts: LatentObservations, cavities: tuple[Floats, Floats], noise: Floats
) -> None:
    """Set the dispersion derivative, last in `result`, by differencing at fixed `cavities`."""
    below, current, above = (
        counts.compute_log_mass(cavities, noise * (1 + s * _DIFFERENCE_STEP)) for s in (-1, 0, 1)
    )
    step = _DIFFERENCE_STEP * noise[0] * counts.weight[0]
    result.gradient[-1] = (above - below) / (2 * step)
    # The sites' information omits the scatter among pooled rows.
    curvature = (2 * current - above - below) / step**2
    result.information[-1, -1] = max(result.information[-1, -1], curvature)


def differentiate_repeats(
    result: Derivatives, rows: LatentObservations, sites: Sites, directions: Directions
) -> None:
    """Add the noise derivative of -(repeats - 1) log(site variance) / 2 to `result.gradient`."""
    stop = len(result.gradient) - (directions.response is not None)
    slopes = (rows.repeats - 1) * sites.precision @ directions.noise / 2
    result.gradient[stop - len(slopes) : stop] -= slopes


def compute_laplace_sites(counts: LatentObservations, covariance: Covariance) -> Sites:
    """Return the sites of Laplace's approximation, found by Newton's method."""
    f = counts.estimate_latent()
    zero_variance = np.zeros(len(f))
    for _ in range(30):
        tilted = counts.compute_tilted(f, zero_variance, covariance.noise)
        sites = Sites.from_tilted(tilted, counts.repeats)
        weights = sites.condition_gp(covariance, workspace.get_matrix(0, len(f))).weights
        step = sites.y - weights / sites.precision - f
        if step**2 @ sites.precision < 0.1:
            break
        f = f + np.clip(step, -4, 4)
    return sites


def estimate_likelihood_error(counts: Counts, dense: Dense, noise: float | Floats = 0.0) -> float:
    """Estimate the exact log likelihood minus that of expectation propagation.

    This is the leading term of an expansion in the skewness and kurtosis that the sites cannot
    match, summed over pairs of correlated rows. `dense` is the GP conditioned on the sites.
    """
    tilted = counts.compute_tilted(*dense.compute_loo_moments(), noise)
    covariance = dense.predict_joint(dense.covariance.features)[1]
    sd = np.sqrt(np.maximum(covariance.diagonal(), tilted.variance))
    correlation = np.clip(covariance / np.outer(sd, sd), -1, 1)
    np.fill_diagonal(correlation, 0)
    cubes = correlation * correlation * correlation
    third = tilted.skewness @ cubes @ tilted.skewness
    return float(third / 12 + tilted.kurtosis @ (cubes * correlation) @ tilted.kurtosis / 48)


def _extrapolate_sites(history: list[tuple[Floats, Floats]]) -> Sites:
    """Anderson acceleration: combine recent updates to minimise their moment errors."""
    states, moment_errors = map(np.array, zip(*history, strict=True))
    changes, last = moment_errors[:-1] - moment_errors[-1], moment_errors[-1]
    gram = changes @ changes.T + 0.01 * (last @ last) * np.eye(len(changes))
    jump = np.linalg.solve(gram, -changes @ last) @ (states[:-1] - states[-1])
    n = len(jump) // 2
    return Sites(np.exp(states[-1, :n] + np.clip(jump[:n], -2, 2)), states[-1, n:] + jump[n:])
