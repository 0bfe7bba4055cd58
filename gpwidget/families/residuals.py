"""Estimates the noise's tails from leave-one-out residuals, without a factorisation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree
from scipy.special import bdtrc, gammaincc, logsumexp, ndtri
from scipy.stats import skew
from scipy.stats import t as student_t

from gpwidget._types import Bools, Floats, Ints
from gpwidget.families.student import (
    OUTLIER_DEGREES_OF_FREEDOM,
    Tails,
    build_scale_mixture,
    compute_fisher_information,
)
from gpwidget.families.transformed import Transform

DEGREES_OF_FREEDOM_GRID = (12.0, 6.0, 4.0, 3.0, 2.0)
_MAX_ROWS = 3000
_EM_STEPS = 12
# The thresholds for a suspect and for an outlier, in sds beyond the expected maximum residual.
_SUSPECT_MARGIN, OUTLIER_MARGIN = 0.5, 1.5
# The minimum scale of outliers, relative to that of the other residuals.
MIN_OUTLIER_SCALE = 10.0
# An outlier in a skewed tail needs a residual over this many times the next smaller residual.
_MIN_SEPARATION_RATIO = 3.0
# The floor on the robust sd of the scores, so that a row within about two sds is never an outlier.
_MIN_SCORE_SD = 0.5
_NEIGHBOUR_COUNT = 8
# An outlier is clustered only if a neighbour's residual exceeds this fraction of the outlier's.
_MIN_NEIGHBOUR_RATIO = 0.2
# The false positive rate of the test in `find_clustered_outliers`.
_SIGNIFICANCE_LEVEL = 0.01
# Log prior odds of any outlier, of noise beyond the known sd, and of Student's t. The last decrease
# by _STUDENT_ROW_PENALTY per row, since Student's t is less efficient on near-normal noise.
_OUTLIER_LOG_ODDS, _EXTRA_NOISE_LOG_ODDS, _STUDENT_LOG_ODDS = -2.0, -3.0, -3.0
_STUDENT_ROW_PENALTY = 0.02
# The (min, max) error, in latent sds, that is attributed to kernel misspecification. It grows as
# the noise shrinks: the peak of a noise-free function can have a residual of tens of sds.
_LATENT_SD_BOUNDS = (8.0, 50.0)
# For `find_isolated_maxima`. A spacing of this many tail scales has a probability of about 1 in
# 5,000 under Pareto's law, and with the smallest scale it is a ratio of 5 between two counts.
_MIN_ISOLATED_SPACING, _MIN_TAIL_SCALE, _SPACING_COUNT, _MAX_ISOLATED_COUNT = 11.0, 0.15, 20, 100


@dataclass(frozen=True)
class Residuals:
    """Leave-one-out results per table row, on the fitted scale of `y` minus any offset.

    `fit` is the predicted mean; `latent_variance` and `noise` are the variances of f and the noise.
    """

    y: Floats
    fit: Floats
    latent_variance: Floats
    noise: Floats
    scored: Ints  # row indices without duplicate rows, independent of the table's order

    @cached_property
    def errors(self) -> Floats:
        return self.y - self.fit

    @cached_property
    def scores(self) -> Floats:
        return self.errors / np.sqrt(self.latent_variance + self.noise)

    def subtract_median(self) -> "Residuals":
        """Return a copy with the median error added to `fit`, which outliers bias in all rows."""
        return replace(self, fit=self.fit + np.median(self.errors[self.scored]))

    def find_suspects(self, margin: float = _SUSPECT_MARGIN) -> Bools:
        """Mask rows `margin` sds beyond the expected maximum of len(`scored`) normal residuals."""
        threshold = self._compute_threshold(margin) * max(
            self._estimate_sd(self.scores), _MIN_SCORE_SD
        )
        return np.abs(self.scores) > threshold

    def find_gross_errors(self) -> Bools:
        """Mask the outlying residuals whose magnitude also exceeds the sd of y."""
        y_sd = self._estimate_sd(self.y - np.median(self.y[self.scored]))
        return np.abs(self.errors) > max(
            self._compute_threshold(OUTLIER_MARGIN) * self._estimate_sd(self.errors), y_sd
        )

    def _compute_threshold(self, margin: float) -> float:
        return float(np.sqrt(2 * np.log(len(self.scored))) + margin)

    def _estimate_sd(self, deviations: Floats) -> float:
        return float(np.median(np.abs(deviations[self.scored])) / ndtri(0.75))

    def select_scored(self, rows: Bools) -> Ints:
        return self.scored[rows[self.scored]]

    def compute_log_likelihood(self, rows: Ints, extra: float = 0.0) -> float:
        """Return the log likelihood of `rows` under normal noise with `extra` variance added."""
        variance = (self.latent_variance + self.noise + extra)[rows]
        deviances = np.log(2 * np.pi * variance) + self.errors[rows] ** 2 / variance
        return -0.5 * float(np.sum(deviances))

    def estimate_extra_variance(self, outlying: Bools) -> float:
        """Return the noise variance beyond the known sd, or 0 unless the evidence is strong."""
        rows = self.select_scored(~outlying)
        max_log_variance = np.log(np.mean(self.errors[rows] ** 2) + 1e-300)
        best = minimize_scalar(
            lambda log: -self.compute_log_likelihood(rows, np.exp(log)),
            bounds=(max_log_variance - 12, max_log_variance + 1),
        )
        is_supported = -best.fun + _EXTRA_NOISE_LOG_ODDS > self.compute_log_likelihood(rows)
        return float(np.exp(best.x)) * bool(is_supported)

    def is_skewed(self, outlying: Bools) -> bool:
        """Return True if the inliers are skewed in the direction of the `outlying` residuals."""
        core, tail = (self.scores[self.select_scored(side)] for side in (~outlying, outlying))
        skewness_score = skew(core) * np.sqrt(len(core) / 6) if np.ptp(core) else 0.0
        sign_score = np.sign(tail).sum() / np.sqrt(max(len(tail), 1))
        return bool(
            skewness_score * np.sign(sign_score) > 2 and (skewness_score + sign_score) ** 2 / 2 > 9
        )

    def find_separated(self, outlying: Bools) -> Bools:
        """Mask the `outlying` rows that _MIN_SEPARATION_RATIO separates from smaller residuals."""
        sizes = np.abs(self.scores)
        sorted_sizes = np.append(sizes[~outlying].max(), np.sort(sizes[outlying]))
        return outlying & (
            sizes
            >= sorted_sizes[1:][sorted_sizes[1:] > _MIN_SEPARATION_RATIO * sorted_sizes[:-1]].min(
                initial=np.inf
            )
        )


@dataclass(frozen=True)
class NoiseFit:
    """A mixture of Student's t and outliers, fitted to `residuals`. `factor` scales all their
    variances, and `log_posterior` is the log likelihood plus the log prior odds."""

    residuals: Residuals
    degrees_of_freedom: float
    factor: float
    outlying: Bools
    log_posterior: float

    @classmethod
    def select_best(
        cls, residuals: Residuals, suspects: Bools, grid: tuple[float, ...]
    ) -> "NoiseFit":
        """Return the best fit over the degrees of freedom in `grid`; outliers must be `suspects`.

        The search stops at the first decrease of `log_posterior`.
        """
        fits: list[NoiseFit] = []
        for degrees_of_freedom in grid:
            fits.append(cls.fit_mixture(residuals, suspects, degrees_of_freedom))
            if len(fits) > 1 and fits[-1].log_posterior < fits[-2].log_posterior:
                break
        penalty = _STUDENT_ROW_PENALTY * len(residuals.scored) - _STUDENT_LOG_ODDS
        return max(
            fits, key=lambda fit: fit.log_posterior - penalty * (fit.degrees_of_freedom < np.inf)
        )

    @classmethod
    def fit_mixture(
        cls, residuals: Residuals, suspects: Bools, degrees_of_freedom: float
    ) -> "NoiseFit":
        """Fit by EM, on all `suspects` and on a weighted sample of the other rows."""
        others, suspect_rows = residuals.select_scored(~suspects), residuals.select_scored(suspects)
        sample = others[:: 1 + len(others) // _MAX_ROWS]
        rows, total = np.append(sample, suspect_rows), len(residuals.scored)
        counts = np.append(
            np.full(len(sample), len(others) / len(sample)), np.ones(len(suspect_rows))
        )
        variances, weights = _compute_component_variances(residuals, degrees_of_freedom, rows)
        squares = residuals.errors[rows] ** 2 / variances
        log_normalisers = np.log(weights)[:, None] - 0.5 * np.log(2 * np.pi * variances)
        outlier_log_density = np.full(len(residuals.y), -np.inf)
        outlier_log_density[suspects] = _compute_outlier_log_density(
            residuals.errors[suspects], estimate_outlier_scale(residuals, suspects)
        )

        factor = float(np.mean(residuals.scores[sample] ** 2)) + 1e-100
        fraction = len(suspect_rows) / total
        for _ in range(_EM_STEPS):
            terms = (
                log_normalisers - 0.5 * (squares / factor + np.log(factor)) + np.log1p(-fraction)
            )
            terms = np.vstack([terms, outlier_log_density[rows] + np.log(fraction + 1e-300)])
            max_terms = terms.max(axis=0)
            probabilities = np.exp(terms - max_terms)
            masses = probabilities.sum(axis=0)
            probabilities *= counts / masses
            previous_factor, fraction = factor, probabilities[-1].sum() / total
            factor = float(np.sum(probabilities[:-1] * squares) / probabilities[:-1].sum()) + 1e-100
            if abs(np.log(factor / previous_factor)) < 0.005:
                break
        log_likelihood = float(counts @ (max_terms + np.log(masses)))
        fit = cls(
            residuals, degrees_of_freedom, factor, np.zeros(len(suspects), bool), log_likelihood
        )
        outlying = suspects.copy()
        ordinary = logsumexp(fit._compute_terms(suspects)[0], axis=0) + np.log1p(-fraction)
        outlying[suspects] = outlier_log_density[suspects] + np.log(fraction + 1e-300) > ordinary
        return replace(
            fit,
            outlying=outlying,
            log_posterior=log_likelihood + _OUTLIER_LOG_ODDS * bool(outlying.any()),
        )

    @property
    def is_normal(self) -> bool:
        return self.degrees_of_freedom == np.inf and not self.outlying.any()

    def compute_pseudo_errors(self) -> Floats:
        """Return each row's score function times its normal variance, or 0 for an outlier."""
        terms, variances = self._compute_terms(slice(None))
        residuals, probabilities = self.residuals, np.exp(terms - terms.max(axis=0))
        precision = np.sum(probabilities / variances, axis=0) / probabilities.sum(axis=0)
        errors = residuals.errors * precision * (residuals.latent_variance + residuals.noise)
        return np.where(self.outlying, 0, errors)

    def build_responses(self, y: Floats, transform: Transform | None) -> Floats:
        """Return the pseudo-data for the untransformed responses `y`."""
        is_inlier, responses = ~self.outlying, self.residuals.fit + self.compute_pseudo_errors()
        responses = transform.apply_inverse(responses) if transform else responses
        if self.degrees_of_freedom == np.inf:
            responses[is_inlier] = y[is_inlier]
        elif transform:
            # Correct the retransformation bias, by rescaling to the mean of y.
            rows = self.residuals.select_scored(is_inlier)
            slopes = np.exp(
                transform.compute_log_jacobian(transform.apply_inverse(self.residuals.fit[rows]))
            )
            responses *= (y[rows] @ slopes) / (responses[rows] @ slopes)
        return np.clip(responses, y[is_inlier].min(), y[is_inlier].max())

    @property
    def tails(self) -> Tails:
        residuals, rows = self.residuals, self.residuals.select_scored(~self.outlying)
        observed, pseudo = (
            np.mean(errors[rows] ** 2 / (residuals.latent_variance + residuals.noise)[rows])
            for errors in (residuals.errors, self.compute_pseudo_errors())
        )
        sd = np.sqrt(np.mean(residuals.noise[rows]))
        fraction = 1 - len(rows) / len(residuals.scored)
        variance = float(max(observed / (pseudo + 1e-300), 1))
        return Tails(
            self.degrees_of_freedom,
            variance,
            fraction,
            float(estimate_outlier_scale(residuals, self.outlying) / sd),
        )

    def _compute_terms(self, rows: Bools | slice) -> tuple[Floats, Floats]:
        """Return the weighted log densities and variances of `rows` for each normal component."""
        variances, weights = _compute_component_variances(
            self.residuals, self.degrees_of_freedom, rows
        )
        scaled = self.factor * variances
        deviances = self.residuals.errors[rows] ** 2 / scaled + np.log(2 * np.pi * scaled)
        return np.log(weights)[:, None] - 0.5 * deviances, variances


def find_gross_outliers(residuals: Residuals, max_fraction: float) -> Bools:
    """Return a mask of all suspect rows if `find_gross_errors` flags any row."""
    residuals = residuals.subtract_median()
    gross, sizes = residuals.find_gross_errors(), np.abs(residuals.errors)
    is_large = sizes > np.quantile(sizes, 1 - max_fraction)
    return (residuals.find_suspects() | gross) & is_large & gross.any()


def find_isolated_maxima(values: Floats) -> Bools:
    """Mask the largest `values` above a spacing that an exponential tail cannot explain.

    In such a tail, the k-th spacing from the top times k is exponential (Rényi, 1953), and the next
    _SPACING_COUNT spacings estimate its mean.
    """
    descending = np.sort(values)[::-1][: 1 + len(values) // 2]
    spacings = -np.diff(descending)
    scaled = spacings * np.arange(1, len(descending))
    max_count = min(1 + len(values) // 20, len(values) // 8, _MAX_ISOLATED_COUNT)
    for rank in range(max_count, 0, -1):
        scale = max(scaled[rank : rank + _SPACING_COUNT].mean(), _MIN_TAIL_SCALE)
        if spacings[rank - 1] > _MIN_ISOLATED_SPACING * scale:
            return values > descending[rank]
    return np.zeros(len(values), bool)


def fit_noise(
    residuals: Residuals,
    is_inlier: Bools | bool,
    max_fraction: float,
    is_forced: bool,
    allows_student: bool,
) -> NoiseFit:
    """Select the noise distribution for `residuals`, excluding errors that uncertainty in f or
    skewness explains. `is_forced` rules out normal noise."""
    is_extreme = residuals.find_suspects()
    sizes, y_sd = np.abs(residuals.errors), residuals.y[~is_extreme].std()
    typical = np.median((residuals.latent_variance / residuals.noise)[residuals.scored])
    sds = np.clip(_LATENT_SD_BOUNDS[0] * np.sqrt(typical), *_LATENT_SD_BOUNDS)
    suspects = (
        residuals.find_suspects(OUTLIER_MARGIN)
        & np.logical_not(is_inlier)
        & (sizes > sds * np.sqrt(residuals.latent_variance))
    )
    suspects &= (residuals.noise > residuals.latent_variance) | (sizes > y_sd / 2)
    suspects &= suspects.mean() <= max_fraction
    if is_forced:
        return NoiseFit.select_best(residuals, suspects, DEGREES_OF_FREEDOM_GRID)
    # Downweighting one tail would estimate the mode instead of the mean.
    if residuals.is_skewed(is_extreme):
        return NoiseFit.fit_mixture(
            residuals, suspects & residuals.find_separated(is_extreme), np.inf
        )
    grid = DEGREES_OF_FREEDOM_GRID if allows_student and not np.any(is_inlier) else ()
    return NoiseFit.select_best(residuals, suspects, (np.inf, *grid))


def estimate_outlier_scale(residuals: Residuals, outlying: Bools) -> float:
    """Return the scale of the `outlying` errors, which is at least the sd of y."""
    others, errors = residuals.select_scored(~outlying), residuals.errors
    typical = np.median(np.abs(errors[outlying])) if outlying.any() else 0
    min_scale = MIN_OUTLIER_SCALE * np.sqrt(np.mean(errors[others] ** 2))
    return float(max(typical, min_scale, residuals.y[others].std(), 1e-100))


def find_clustered_outliers(residuals: Residuals, positions: Floats, is_excluded: Bools) -> Bools:
    """Mask the `is_excluded` rows whose neighbours also have significantly large residuals, by
    Fisher's combination of their ranks, or by the binomial count of excluded ones."""
    result, total = np.zeros(len(is_excluded), bool), len(is_excluded)
    if not is_excluded.any():
        return result
    # Break ties at random, so that duplicate positions get different neighbours.
    rows = residuals.scored
    jitter = np.zeros((total, 2))
    jitter[rows] = np.random.default_rng(0).random((len(rows), 2)) * 1e-6 * (np.ptp(positions) or 1)
    positions = np.hstack([positions, jitter])
    counts = np.arange(1, _NEIGHBOUR_COUNT + 1)[: len(rows) - 1]
    neighbours = rows[KDTree(positions[rows]).query(positions[is_excluded], counts + 1, eps=0.5)[1]]
    sizes = np.abs(residuals.scores)
    ranks = len(rows) - np.searchsorted(np.sort(sizes[rows]), sizes[neighbours])
    # Excluded rows share one rank, so that all outliers are equally likely as neighbours.
    ranks = np.maximum(ranks, max(is_excluded[rows].sum(), 2)) - 1
    p_values = gammaincc(counts, -np.log(ranks / len(rows)).cumsum(axis=1))
    excluded_counts = is_excluded[neighbours].cumsum(axis=1)
    binomial = bdtrc(excluded_counts - 1, counts, is_excluded[rows].mean())
    p_values = np.minimum(p_values, len(counts) * binomial)
    comparable = (
        np.maximum.accumulate(sizes[neighbours], axis=1)
        > _MIN_NEIGHBOUR_RATIO * sizes[is_excluded, None]
    )
    result[is_excluded] = (
        comparable & (p_values < _SIGNIFICANCE_LEVEL / is_excluded[rows].sum())
    ).any(axis=1)
    return result


def _compute_component_variances(
    residuals: Residuals, degrees_of_freedom: float, rows: Ints | Bools | slice
) -> tuple[Floats, Floats]:
    multiples, weights = build_scale_mixture(degrees_of_freedom)
    noise = compute_fisher_information(degrees_of_freedom) * residuals.noise[rows]
    return residuals.latent_variance[rows] + multiples[:, None] * noise, weights


def _compute_outlier_log_density(errors: Floats, scale: float) -> Floats:
    return student_t.logpdf(errors, OUTLIER_DEGREES_OF_FREEDOM, scale=scale)
