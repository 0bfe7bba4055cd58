"""The posterior mode for one subset of inputs, by average-information Newton steps."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, pi

import numpy as np
from scipy.linalg.lapack import dposv

from gpwidget._ext.prior import Prior
from gpwidget._types import Bools, Floats
from gpwidget.inference.derivatives import Evaluation, Objective
from gpwidget.runtime.workers import Workers

# Added to the diagonal of the precision, so that flat directions stay invertible.
MIN_CURVATURE = 0.02
# The initial and maximum trust radius, which bounds the change of each coordinate in one step.
INITIAL_RADIUS, MAX_RADIUS = 2.5, 4.0
# A step that achieves less than this fraction of its predicted gain shrinks the radius.
MIN_GAIN_FRACTION = 0.3
# The finite difference step for the derivatives of the log prior.
PRIOR_STEP = 1e-3


@dataclass(frozen=True)
class LaplaceFit:
    objective: Objective
    evaluation: Evaluation
    is_free: Bools
    precision: Floats  # the posterior precision of the coordinates in `is_free`
    log_evidence: float  # Laplace's approximation, given the subset
    improvement: float  # the log posterior's gain since the start, plus the next step's prediction

    @property
    def point(self) -> Floats:
        return self.evaluation.point


class LocalPrior:
    """The log prior of an objective's points given their subset, with its derivatives."""

    def __init__(self, objective: Objective) -> None:
        priors, likelihood = objective.priors, objective.likelihood
        self.lower, self.upper = np.array([(d.lower, d.upper) for d in priors]).T
        selectable = np.zeros(objective.size, bool)
        selectable[: likelihood.layout.size] = likelihood.layout.selectable
        # Remove the bounds, so that finite differences are defined at a bound.
        rows = np.array([prior.unbounded.row for prior in priors])
        self._prior = Prior(rows, selectable, np.zeros(len(rows)))
        self._likelihood, self._joint = likelihood, likelihood.structure.components[0]

    def clip_point(self, point: Floats) -> Floats:
        return np.where(np.isfinite(point), point.clip(self.lower, self.upper), -np.inf)

    def __call__(self, point: Floats, weights: Floats) -> float:
        return self._prior(
            point, weights
        ) - self._joint.bandwidths.affinity / self._compute_affinity(point)

    def compute_derivatives(self, point: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and a positive semidefinite approximation of the negative Hessian."""
        below, middle, above = (
            self._prior.compute_terms(point + side * PRIOR_STEP, weights) for side in (-1, 0, 1)
        )
        gradient = (above - below) / (2 * PRIOR_STEP)
        curvature = np.diag(np.maximum(2 * middle - above - below, 0) / PRIOR_STEP**2)
        if weight := self._joint.bandwidths.affinity:
            likelihood, affinity = self._likelihood, self._compute_affinity(point)
            pairs = likelihood.observations.get_pairs(self._joint)
            precisions = likelihood.structure.compute_precisions(point)
            slopes = precisions * pairs.compute_affinity_slopes(
                self._joint.affinity_kernel, precisions
            )
            where = likelihood.layout.bandwidths[0]
            gradient[where] += weight * slopes / affinity**2
            curvature[where, where] += weight * np.outer(slopes, slopes) / affinity**3
        return gradient, curvature

    def _compute_affinity(self, point: Floats) -> float:
        if not self._joint.bandwidths.affinity:
            return 1.0
        pairs = self._likelihood.observations.get_pairs(self._joint)
        precisions = self._likelihood.structure.compute_precisions(point)
        return max(pairs.compute_affinity(self._joint.affinity_kernel, precisions), 1e-100)


def maximise_posterior(
    objective: Objective,
    workers: Workers,
    tolerance: float,
    max_steps: int,
    report: Callable[[LaplaceFit], None] = lambda fit: None,
) -> LaplaceFit | None:
    """Maximise from `objective.start` until a step would gain less than `tolerance` nats. Return
    None if the likelihood is 0 at the start."""
    prior = LocalPrior(objective)
    evaluate = workers.count_evaluations(objective.compute_derivatives)
    if (current := evaluate(prior.clip_point(objective.start))) is None:
        return None
    is_free = np.isfinite(current.point) & (prior.lower < prior.upper)
    lower, upper = prior.lower[is_free], prior.upper[is_free]
    radius, improvement = INITIAL_RADIUS, 0.0
    for step_index in range(max_steps + 1):
        point = current.point
        weights = objective.likelihood.structure.estimate_weights(current.point)
        gradient, precision = _build_quadratic(
            current, prior, weights, objective.is_log_scale, is_free
        )
        is_movable = np.where(gradient < 0, point[is_free] > lower, point[is_free] < upper)
        step, gain = _solve_step(gradient, precision, is_movable, radius)
        log_posterior = current.value + prior(point, weights)
        log_volume = (len(step) * log(2 * pi) - np.linalg.slogdet(precision)[1]) / 2
        log_evidence = log_posterior + gain + log_volume
        fit = LaplaceFit(objective, current, is_free, precision, log_evidence, improvement + gain)
        report(fit)
        if gain < tolerance or step_index == max_steps:
            break
        trial = point.copy()
        trial[is_free] = (point[is_free] + step).clip(lower, upper)
        proposal = evaluate(trial)
        achieved = proposal.value + prior(trial, weights) - log_posterior if proposal else -np.inf
        if proposal and achieved > 0:
            current, improvement = proposal, improvement + achieved
        length = np.abs(step).max()
        is_accurate = achieved > MIN_GAIN_FRACTION * gain
        radius = min(MAX_RADIUS, max(radius, 2 * length)) if is_accurate else length / 2
    return fit


def _build_quadratic(
    evaluation: Evaluation, prior: LocalPrior, weights: Floats, logged: Bools, is_free: Bools
) -> tuple[Floats, Floats]:
    """Return the gradient and the precision of the log posterior in the `is_free` coordinates."""
    jacobian = np.exp(np.where(logged, evaluation.point, 0))
    slope = evaluation.gradient * jacobian
    gradient, precision = prior.compute_derivatives(evaluation.point, weights)
    precision += evaluation.information * jacobian * jacobian[:, None]
    # On a log scale, a decreasing likelihood is also concave.
    precision += np.diag(np.maximum(-slope, 0) * logged + MIN_CURVATURE)
    return (gradient + slope)[is_free], precision[is_free][:, is_free]


def _solve_step(
    gradient: Floats, precision: Floats, is_movable: Bools, radius: float
) -> tuple[Floats, float]:
    """Return the Newton step, damped until no entry exceeds `radius`, and its predicted gain."""
    step, damping = np.zeros(len(gradient)), 0.0
    matrix, identity = precision[is_movable][:, is_movable], np.eye(is_movable.sum())
    while is_movable.any():
        _, step[is_movable], status = dposv(matrix + damping * identity, gradient[is_movable])
        if not status and np.abs(step).max() <= radius:
            break
        damping = 2 * damping + MIN_CURVATURE
    return step, float(step @ (gradient - precision @ step / 2))
