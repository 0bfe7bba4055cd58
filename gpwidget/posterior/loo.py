"""Leave-one-out predictions in closed form, averaged over the posterior without that row."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data.table import Table
from gpwidget.families.distributions import Distribution, Mixed, Normal
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.incomplete import with_imputation
from gpwidget.posterior.pareto_smoothing import compute_smoothed_ratios
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import is_unordered

_MAX_ENTRIES = 2_000_000
# A row is unreliable if its importance ratios have a Pareto shape above _MAX_PARETO_SHAPE and an
# ESS below _MIN_EFFECTIVE_FRACTION of the draws. The shape is scale-invariant, so on its own it
# would also flag nearly equal ratios.
_MAX_PARETO_SHAPE = 0.7
_MIN_EFFECTIVE_FRACTION = 1 / 3
# Limits on the number of fits in `refit_unreliable_rows`, and on their total row count.
_MAX_REFITS = 5
_MAX_REFIT_ROWS = 2000


@dataclass(frozen=True)
class LeaveOneOut:
    """Leave-one-out predictions, one entry per row of the table.

    The scores count duplicate rows once. Binomial successes are given as fractions of the trials.
    For a censored row, `log_density` is the log probability of lying beyond `observed`.
    """

    observed: Floats
    fit: Floats
    sd: Floats  # the predictive sd, including the noise
    log_density: Floats
    probability: Floats  # the CDF at the observed value; uniform under a calibrated model
    counted: Bools
    weights: Floats
    unreliable: tuple[int, ...] = ()  # rows whose importance ratios are unreliable, worst first

    @property
    def residual(self) -> Floats:
        return self.observed - self.fit

    def average_rows(self, values: Floats | Bools) -> float:
        """Return the weighted mean of `values` over the `counted` rows."""
        return float(np.average(values[self.counted], weights=self.weights[self.counted]))

    @property
    def rmse(self) -> float:
        return self.average_rows(self.residual**2) ** 0.5

    @property
    def r_squared(self) -> float:
        """NaN for a constant response."""
        variance = self.average_rows((self.observed - self.average_rows(self.observed)) ** 2)
        return 1 - self.rmse**2 / variance if np.ptp(self.observed[self.counted]) else float("nan")

    def compute_coverage(self, level: float = 0.95) -> float:
        """Return the fraction of rows inside their central interval at `level`."""
        return self.average_rows(np.abs(self.probability - 0.5) <= level / 2)


@cache_per_posterior
def compute_loo(posterior: Posterior) -> LeaveOneOut:
    """Reweight each draw by the Pareto smoothed ratio 1 / p(y_i | the other rows)."""
    rows, copies = _find_distinct_rows(posterior)
    y, trials = get_observed(posterior, rows)
    # Thin the draws to bound the size of the (draw, row) arrays.
    mixture = posterior.mixture.thin_draws(max(_MAX_ENTRIES // len(y), 2))
    seconds = 1e-11 * len(mixture.gps[0].covariance.noise) ** 3
    moments = mixture.map_draws(lambda gp: gp.compute_loo_moments(rows), seconds)
    means, variances, noise = np.array(moments).transpose(1, 0, 2)
    given_all = mixture.build_distribution(Normal(means, variances), noise, "prediction", trials)
    problem, censoring = posterior.result.problem, get_censoring(posterior, rows)
    log_likelihoods = [compute_log_probability(part, y, censoring) for part in given_all.parts]
    log_ratios = -np.maximum(np.vstack(log_likelihoods), -1e300) * problem.left_out_weights[rows]
    # A masked outlier does not influence the posterior, so its log ratios are 0.
    ratios, shapes = compute_smoothed_ratios(log_ratios * ~problem.outlying[rows])
    weights = ratios * np.vstack(given_all.weights)
    boundaries = np.cumsum([len(part_weights) for part_weights in given_all.weights])[:-1]
    left_out = Mixed(tuple(np.split(weights / weights.sum(axis=0), boundaries)), given_all.parts)
    result = score_predictions(posterior, left_out, rows, copies)
    fractions = (ratios.mean(axis=0) ** 2 / np.mean(ratios**2, axis=0))[copies]
    # Fewer draws need a lower limit (Vehtari et al., 2024).
    max_shape = min(1 - 1 / np.log10(max(len(ratios), 2)), _MAX_PARETO_SHAPE)
    failed = (shapes[copies] > max_shape) & (fractions < _MIN_EFFECTIVE_FRACTION)
    unreliable = sorted(np.flatnonzero(failed & result.counted).tolist(), key=fractions.__getitem__)
    return replace(result, unreliable=tuple(unreliable))


def refit_unreliable_rows(
    posterior: Posterior, fit_table: Callable[[Table], Posterior]
) -> LeaveOneOut:
    """Return `compute_loo` with the most `unreliable` rows predicted by refits without them."""
    result, table, groups = compute_loo(posterior), posterior.table, posterior.result.problem.groups
    columns = {
        name: getattr(result, name).copy() for name in ("fit", "sd", "log_density", "probability")
    }
    unreliable = list(result.unreliable)
    for row in result.unreliable[: min(_MAX_REFITS, _MAX_REFIT_ROWS // len(table.y))]:
        removed = (groups.group == groups.group[row]) & (table.y == table.y[row])
        if groups.counted[removed].all():
            removed = np.arange(len(table.y)) == row
        # `fit_table` raises ValueError if too few rows remain; the row then stays unreliable.
        with suppress(ValueError):
            refit = fit_table(_remove_rows(posterior, removed))
            indices = np.array([row])
            scores = score_predictions(
                posterior, _predict_rows(refit, table, indices), indices, slice(None)
            )
            for name, column in columns.items():
                column[removed] = getattr(scores, name)
            unreliable.remove(row)
    return replace(result, unreliable=tuple(unreliable), **columns)


def _remove_rows(posterior: Posterior, is_removed: Bools) -> Table:
    """Return the table without the `left_out_weights` of the rows in the mask `is_removed`."""
    problem, table = posterior.result.problem, posterior.table
    weights = problem.weights - problem.left_out_weights * is_removed
    table = table if table.weights is None else replace(table, weights=weights)
    return table.select_rows(np.flatnonzero(weights))


def _predict_rows(refit: Posterior, table: Table, indices: Ints) -> Mixed:
    """Return the predictive distribution of the rows at `indices`, which `refit` excluded."""
    values = table.given[indices]
    for input, levels in table.schema.levels.items():
        if is_unordered(refit, input):
            is_new = ~np.isin(values[:, input], refit.table.values[:, input])
            values[is_new & ~np.isnan(values[:, input]), input] = len(levels)
    return with_imputation(refit.mixture, values).predict_distribution(
        values,
        "prediction",
        None if table.noise_sd is None else table.noise_sd[indices],
        0.0
        if table.offset is None
        else table.offset[indices] - refit.result.problem.typical_offset,
        1.0 if table.trials is None else table.trials[indices],
    )


def get_observed(posterior: Posterior, rows: Ints | slice) -> tuple[Floats, Floats | float]:
    """Return the responses of `rows`, as counts for a discrete family, and their trials."""
    table = posterior.table
    if table.trials is None:
        return table.y[rows], 1.0
    return np.round(table.y * table.trials)[rows], table.trials[rows]


def get_censoring(posterior: Posterior, rows: Ints | slice) -> Floats | float:
    censoring = posterior.table.censoring
    return 0.0 if censoring is None else censoring[rows]


def compute_log_probability(
    distribution: Distribution, y: Floats, censoring: Floats | float
) -> Floats:
    """Return the log density at `y` or, where `censoring` is -1 or 1, the log tail probability."""
    log_density = distribution.compute_log_density(y)
    if not np.any(censoring):
        return log_density
    cdf = distribution.compute_cdf(y)
    tail = np.where(censoring < 0, np.maximum(cdf, 1e-300), np.maximum(1 - cdf, 1e-16))
    return np.where(censoring == 0, log_density, np.log(tail))


def score_predictions(
    posterior: Posterior, left_out: Mixed, rows: Ints | slice, copies: Ints | slice
) -> LeaveOneOut:
    """Score the predictions `left_out` of `rows`. `copies` maps each table row to one of them."""
    problem, (y, trials) = posterior.result.problem, get_observed(posterior, rows)
    # The probability integral transform is randomised over a CDF jump or a censored tail.
    # The seed is large to avoid correlation with data simulated from a small seed.
    censoring = get_censoring(posterior, rows)
    below = np.where(censoring < 0, 0, left_out.compute_cdf(np.nextafter(y, -np.inf)))[copies]
    above = np.where(censoring > 0, 1, left_out.compute_cdf(y))[copies]
    jitter = np.random.default_rng(0x5EED_C0DE).random(len(below))
    probability = below + jitter * (above - below)
    columns = np.array(
        [
            left_out.mean / trials,
            left_out.sd / trials,
            compute_log_probability(left_out, y, censoring),
        ]
    )
    fit, sd, log_density = columns[:, copies]
    weighting = problem.groups.counted, problem.weights
    return LeaveOneOut(posterior.table.y, fit, sd, log_density, probability, *weighting)


def _find_distinct_rows(posterior: Posterior) -> tuple[Ints | slice, Ints | slice]:
    """Return the distinct rows of a discrete response, and each table row's index among them."""
    problem = posterior.result.problem
    if not isinstance(problem, LatentProblem):
        return slice(None), slice(None)
    keys = np.c_[
        problem.groups.group, posterior.table.y, problem.events[1], problem.left_out_weights
    ]
    _, rows, copies = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return rows, copies.ravel()
