"""Convergence diagnostics: rank-normalised split R-hat and bulk effective sample size.

These are the statistics of Vehtari et al. (2021), as ArviZ gives them, for many series at once.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import ndtri

from gpwidget._types import Bools, Floats
from gpwidget.inference.mcmc.draws import Draws
from gpwidget.runtime.tasks import split_range

MIN_ESS = 200
MAX_RHAT = 1.05
_MIN_DRAWS = 8
_BATCH_ENTRIES = 30_000  # so that a batch fits in the CPU cache


@dataclass(frozen=True)
class Diagnostics:
    """The convergence diagnostics of a fit.

    Attributes
    ----------
    ess : float
        The smallest bulk effective sample size over every parameter, each inclusion indicator that
        varies, the subset's size and the log posterior.
    rhat : float
        The largest R-hat over the same series.
    converged : bool
    evaluations : int
        The number of exact likelihood evaluations.
    surrogate_error : float
        The sd, in nats, of the exact minus the approximate log likelihood at new draws.
    method : str
        "verified" if that error was small enough to sample the approximation; "corrected" if it was
        not, and the exact likelihood was sampled; "unverified" if that would have taken too long;
        "plain" if it was requested; "warm-up" if the fit stopped before sampling.
    draws : int
        The number of draws per chain.
    """

    ess: float
    rhat: float
    converged: bool
    evaluations: int
    surrogate_error: float
    method: str
    draws: int

    @property
    def advice(self) -> str:
        """The recommended action if the fit has not converged; otherwise empty."""
        if self.converged:
            return ""
        if self.method == "unverified":
            return (
                f"The sampler's approximation failed its check by {self.surrogate_error:.1f} nats, "
                'so intervals and inclusion probabilities are rough. Fit with sampler="plain", '
                "which is exact but far slower."
            )
        # R-hat is infinite if the chains differ in a quantity that is constant within each.
        rhat = f"{self.rhat:.2f}" if self.rhat < np.inf else "unbounded"
        return (
            f"The chains have not converged by draw {self.draws:,} (ESS {self.ess:.0f}, needs "
            f"{MIN_ESS}; R-hat {rhat}, needs {MAX_RHAT}), so intervals and inclusion "
            "probabilities are rough. Call model.extend() for more draws."
        )


def compute_ess_and_rhat(draws: Draws, selectable: Bools) -> tuple[float, float]:
    """Return the minimum ESS and the maximum R-hat over the non-constant series of `draws`."""
    points = np.moveaxis(draws.points, 2, 0)
    # A constant chain has no measurable autocorrelation, and would get the maximum ESS.
    is_stuck = (points == points[:, :, :1]).all(axis=(0, 2)).any() and not selectable.all()
    if len(draws) < _MIN_DRAWS or is_stuck:
        return 0.0, np.inf
    included = np.isfinite(points)
    summaries = [included[selectable].sum(axis=0), draws.candidates, draws.log_posterior]
    monitored = [] if draws.monitored is None else [np.moveaxis(draws.monitored, 2, 0)]
    series = _split_chains(np.concatenate([points, summaries, *monitored]))
    indicators = _split_chains(included)
    batch_size = 1 + _BATCH_ENTRIES // draws.candidates.size
    ess, rhat = [], []
    with np.errstate(all="ignore"):
        for batch in split_range(len(series), batch_size):
            scores, folded = _compute_normal_scores(np.maximum(series[batch], -1e6))
            ess.append(_compute_ess(scores))
            rhat += [_compute_rhat(scores), _compute_rhat(folded)]
        # Binary series need no ranking or folding, which would only shift and scale them.
        for batch in split_range(len(indicators), batch_size):
            scores = indicators[batch].astype(float)
            ess.append(_compute_ess(scores))
            rhat.append(_compute_rhat(scores))
    if not ess:
        return 0.0, np.inf
    # Folding can leave a constant, whose R-hat is undefined.
    return float(np.concatenate(ess).min()), float(np.nanmax(np.concatenate(rhat)))


def has_converged(ess: float, rhat: float) -> bool:
    return ess >= MIN_ESS and rhat <= MAX_RHAT


def _split_chains(series: np.ndarray) -> np.ndarray:
    """Return the non-constant series with each chain split into halves."""
    count, chains, length = series.shape
    if length % 2:
        series = np.delete(series, length // 2, axis=2)
    halves = np.ascontiguousarray(series).reshape(count, 2 * chains, length // 2)
    return halves[(halves != halves[:, :1, :1]).any(axis=(1, 2))]


def _compute_normal_scores(series: Floats) -> tuple[Floats, Floats]:
    """Return the normal scores of each series, and of its distances from its median."""
    flat = series.reshape(len(series), -1)
    count = flat.shape[1]
    offsets = count * np.arange(len(flat))[:, None]
    quantiles = _compute_normal_quantiles(count)

    def compute_scores(values: Floats) -> tuple[Floats, Floats]:
        order = (values.argsort() + offsets).ravel()
        ordered = values.ravel()[order]
        is_new = np.append(True, ordered[1:] != ordered[:-1])
        is_new[::count] = True
        starts = np.flatnonzero(is_new)
        ties = np.diff(starts, append=values.size)
        result = np.empty(values.size)
        result[order] = np.repeat(quantiles[2 * (starts % count) + ties - 1], ties)
        middle = ordered.reshape(values.shape)[:, count // 2 - 1 : count // 2 + 1]
        return result.reshape(series.shape), middle.mean(axis=1, keepdims=True)

    plain, medians = compute_scores(flat)
    return plain, compute_scores(np.abs(flat - medians))[0]


@lru_cache(maxsize=1)
def _compute_normal_quantiles(count: int) -> Floats:
    """Return Blom's normal scores for the ranks 1, 1.5, 2, ..., `count`."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


def _compute_variances(series: Floats) -> tuple[Floats, Floats]:
    """Return the within-chain variance, and its sum with the between-chain variance."""
    within = series.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / series.shape[2]) + series.mean(axis=2).var(axis=1, ddof=1)


def _compute_rhat(series: Floats) -> Floats:
    within, total = _compute_variances(series)
    return np.sqrt(total / within)


def _compute_ess(series: Floats) -> Floats:
    """Return the ESS by Geyer's (1992) initial monotone sequence estimator."""
    count, chains, length = series.shape
    padded = fft.next_fast_len(2 * length, real=True)
    spectra = fft.rfft(series - series.mean(axis=2, keepdims=True), padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariances = fft.irfft(power, padded)[:, : (length - 1) // 2 * 2] / length
    within, total = _compute_variances(series)
    correlations = 1 - (within[:, None] - covariances) / total[:, None]
    correlations[:, 0] = 1
    pairs = correlations[:, ::2] + correlations[:, 1::2]
    kept = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    series_indices, end = np.arange(count), kept.sum(axis=1)
    # One more even lag stabilises the estimate for antithetic chains.
    last = correlations[series_indices, 2 * end]
    last = np.where(pairs[series_indices, end] >= 0, last, np.maximum(last, 0))
    autocorrelation_time = (
        2 * np.minimum.accumulate(pairs[:, :-1], axis=1).sum(axis=1, where=kept) - 1 + last
    )
    return chains * length / np.maximum(autocorrelation_time, 1 / np.log10(chains * length))
