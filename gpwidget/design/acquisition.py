"""Log acquisition functions for one more run, conditional on the pending runs."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import erfcx, ndtr

from gpwidget._types import Bools, Floats
from gpwidget.design.moments import LatentMoments
from gpwidget.design.pareto import find_pareto_front, partition_nondominated_region
from gpwidget.design.planning import PlanningModel
from gpwidget.families.intervals import compute_log_normal_mass
from gpwidget.posterior.mixture import Mixture

Acquisition = Callable[[Floats], Floats]

_FANTASY_COUNT = 16  # per draw
_MIN_REFERENCE_WEIGHT = 0.3  # a baseline weight, so regions with small errors are still explored
_REFERENCE_MARGIN = 0.1  # as a fraction of the front's range plus the response's sd
_TINY = 1e-300


class ExpectedImprovement:
    """The log expected improvement, averaged over the posterior and over f at the `pending` runs.

    The improvement is over the best posterior mean at `incumbents`. It is discounted where the sd
    of f is small relative to the noise (Huang, Allen, Notz and Zeng, 2006). `sign` is 1 to maximise
    and -1 to minimise. Only the pending runs `is_feasible` can improve on the incumbents.
    """

    def __init__(
        self,
        mixture: Mixture,
        sign: int,
        incumbents: Floats,
        pending: Floats,
        generator: np.random.Generator,
        is_feasible: Bools | slice = slice(None),
    ) -> None:
        self._sign, self._moments = sign, LatentMoments(mixture, pending)
        best = np.max(sign * self._moments(incumbents)[0], axis=1, keepdims=True)
        # Each draw's improvement is on its transformed scale; `slopes` convert it to y's units.
        slopes = self._moments.to_response_scale(sign * best)[1]
        self._log_weights = np.log(mixture.weights[:, None] * slopes)
        self._best, self._shifts = best, np.zeros((len(best), 1, 0))
        self._whitening = np.zeros((len(best), 0, 0))
        if len(pending):
            mean, _, covariance = self._moments(pending)
            self._whitening = _compute_whitening(covariance)
            half = generator.standard_normal((len(best), _FANTASY_COUNT // 2, len(pending)))
            self._shifts = np.hstack([half, -half])
            outcomes = sign * mean[:, None] + self._shifts @ self._whitening @ covariance
            self._best = np.maximum(best, outcomes[..., is_feasible].max(axis=2, initial=-np.inf))

    def __call__(self, values: Floats) -> Floats:
        mean, variance, cross = self._moments(values)
        whitened, noise = self._whitening @ cross, self._moments.compute_noise(values)
        variance = _reduce_variance(variance, whitened)
        gains = self._sign * mean[:, None] + self._shifts @ whitened - self._best[:, :, None]
        sd, total_sd = np.sqrt(variance), np.sqrt(variance + noise)
        # The log of sd (1 - noise sd / total sd), without the cancellation.
        log_scale = 3 * np.log(sd) - np.log(total_sd) - np.log(total_sd + np.sqrt(noise))
        terms = (
            compute_log_improvement(gains / sd[:, None]) + (log_scale + self._log_weights)[:, None]
        )
        return np.logaddexp.reduce(terms, axis=(0, 1)) - np.log(terms.shape[1])


class HypervolumeImprovement:
    """The log expected gain in the hypervolume of independent goals (Emmerich and others, 2006).

    The front is that of the posterior means at `incumbents`, which include any feasible pending
    runs. The reference point is each goal's limit or, without one, just below the front.
    """

    def __init__(self, goals: Sequence[PlanningModel], incumbents: Floats, pending: Floats) -> None:
        self._goals = goals
        self._moments = [_BelieverMoments(goal, pending) for goal in goals]
        gains = np.transpose([goal.predict_gains(incumbents) for goal in goals])
        front = gains[find_pareto_front(gains)]
        limits = np.array([np.min(goal.sign * goal.latent_limits) for goal in goals])
        sds = np.array([goal.mixture.structure.scale for goal in goals])
        below_front = front.min(axis=0) - _REFERENCE_MARGIN * (np.ptp(front, axis=0) + sds)
        corners = partition_nondominated_region(
            front, np.where(np.isfinite(limits), limits, below_front)
        )
        # Per goal: the distinct corner coordinates, and each box's two indices into them.
        self._levels = [np.unique(each, return_inverse=True) for each in np.array(corners).T]

    def __call__(self, values: Floats) -> Floats:
        log_volumes = np.zeros(())
        for goal, moments, (levels, indices) in zip(
            self._goals, self._moments, self._levels, strict=True
        ):
            mean, sd = (each[:, None] for each in moments(values))
            terms = compute_log_improvement((goal.sign * mean - levels[:, None]) / sd) + np.log(sd)
            improvements = np.logaddexp.reduce(terms + np.log(goal.mixture.weights)[:, None, None])
            # The expected length of a box's side below f is a difference of two improvements.
            log_volumes = log_volumes + _subtract_logs(*improvements[indices.reshape(-1, 2).T])
        return np.logaddexp.reduce(log_volumes)


class Feasibility:
    """The log probability that each model's f is within its limits (Gardner and others, 2014)."""

    def __init__(self, models: Sequence[PlanningModel], pending: Floats) -> None:
        self._terms = [(model, _BelieverMoments(model, pending)) for model in models]

    def __call__(self, values: Floats) -> Floats:
        total = np.zeros(len(values))
        for model, moments in self._terms:
            mean, sd = moments(values)
            low, high = ((model.latent_limits[..., None] - mean) / sd).clip(-1e100, 1e100)
            terms = compute_log_normal_mass(low, high)
            total += np.logaddexp.reduce(terms + np.log(model.mixture.weights)[:, None])
        return total


class _BelieverMoments:
    """The mean and sd of f per draw, if f equals its posterior mean at the `pending` runs."""

    def __init__(self, model: PlanningModel, pending: Floats) -> None:
        self._model, pending = model, model.encode_queries(pending)
        self._moments, weights = LatentMoments(model.mixture, pending), model.mixture.weights
        self._whitening = np.zeros((len(weights), 0, 0))
        self._shifts = np.zeros((len(weights), 0, 1))
        if len(pending):
            mean, _, covariance = self._moments(pending)
            self._whitening = _compute_whitening(covariance)
            self._shifts = self._whitening @ (weights @ mean - mean)[..., None]

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        mean, variance, cross = self._moments(self._model.encode_queries(values))
        whitened = self._whitening @ cross
        shift = np.sum(self._shifts * whitened, axis=1)
        return mean + shift, np.sqrt(_reduce_variance(variance, whitened))


class VarianceReduction:
    """The reduction in the variance of the mean response, summed over `reference` (Cohn, 1996).

    The covariance is that of the whole mixture, so it includes the variance between draws.
    Reference rows have more weight where the leave-one-out errors are large.
    """

    def __init__(self, mixture: Mixture, reference: Floats, pending: Floats) -> None:
        fixed_rows, self._count = np.vstack([reference, pending]), len(reference)
        self._moments, self._weights = LatentMoments(mixture, fixed_rows), mixture.weights
        means, self._slopes = self._moments.to_response_scale(
            mixture.predict_latent(fixed_rows).mean
        )
        self._deviations = means - self._weights @ means
        self._reference_weights = (
            _MIN_REFERENCE_WEIGHT + self._moments.compute_loo_ratios()[: self._count]
        )
        self._whitening, self._explained = np.zeros((0, 0)), np.zeros((self._count, 0))
        if len(pending):
            cross, _, noise = self._compute_covariances(pending)
            self._whitening = _compute_whitening(cross[self._count :] + np.diag(noise))
            self._explained = cross[: self._count] @ self._whitening.T

    def __call__(self, values: Floats) -> Floats:
        cross, variance, noise = self._compute_covariances(values)
        whitened = self._whitening @ cross[self._count :]
        residual_variance = np.maximum(variance - np.sum(whitened**2, axis=0), 1e-9 * variance)
        squares = (cross[: self._count] - self._explained @ whitened) ** 2
        mean_square = self._reference_weights @ squares / self._count
        return np.log(mean_square + _TINY) - np.log(residual_variance + noise + _TINY)

    def _compute_covariances(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Return, in y's units, the covariance with the fixed rows, the variance and the noise."""
        f, variance, cross = self._moments(values)
        (means, slopes), weights = self._moments.to_response_scale(f), self._weights
        deviations = means - weights @ means
        within = np.einsum("da,dar,dr->ar", self._slopes, cross, weights[:, None] * slopes)
        return (
            within + self._deviations.T * weights @ deviations,
            weights @ (slopes**2 * variance + deviations**2),
            weights @ (slopes**2 * self._moments.compute_noise(values)),
        )


def compute_log_improvement(z: Floats) -> Floats:
    """Return log E max(z + N(0, 1), 0), without underflow at low z (Ament and others, 2023)."""
    low = np.clip(z, -1e100, 0)
    ratio = 1 + low * np.sqrt(np.pi / 2) * erfcx(-low / np.sqrt(2))
    ratio = np.where(low < -1e4, 1 / (1 + low**2), ratio)
    result = np.log(ratio) - 0.5 * (low**2 + np.log(2 * np.pi))
    high = np.minimum(z[z > 0], 1e100)
    result[z > 0] = np.log(high * ndtr(high) + np.exp(-0.5 * high**2) / np.sqrt(2 * np.pi))
    return result


def _subtract_logs(larger: Floats, smaller: Floats) -> Floats:
    """Return log(exp(`larger`) - exp(`smaller`)), which stays finite where they round to equal."""
    return larger + np.log(np.maximum(-np.expm1(np.minimum(smaller - larger, 0)), 1e-16))


def _reduce_variance(variance: Floats, whitened: Floats) -> Floats:
    return np.maximum(variance - np.sum(whitened**2, axis=1), 1e-12 * variance + _TINY)


def _compute_whitening(covariance: Floats) -> Floats:
    """Return W with W C W' = I, except along directions in which C is numerically zero."""
    variances, directions = np.linalg.eigh(covariance)
    floor = np.maximum(1e-9 * variances[..., -1:], -10 * variances[..., :1])
    retained = np.where(variances > np.maximum(floor, _TINY), variances, np.inf)
    return np.swapaxes(directions, -1, -2) / np.sqrt(retained)[..., None]
