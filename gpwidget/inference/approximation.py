"""A local approximation of the log likelihood, from one evaluation with derivatives.

Near 0, a positive parameter w acts as a variance component, whose log likelihood is smooth in
log(w + floor) all the way down to exclusion. With d the deviations of those logs from the
evaluation's, the approximation is

    slopes' d - d' curvature d / 2 - Σ tail_weight_j (exp(-d_j) - 1 + d_j - d_j² / 2) [d_j < 0].

The last term restores the exponential fall of a variance component's likelihood below its mode.
Above the mode that fall is only linear, so each positive d_j is replaced by d_j / √(1 + d_j / 3).

The joint GP's lengthscales and variance are weakly identified along a ridge. To linearise that
ridge, a weighted sum of all a², the level, has a separate, last deviation, and each w is a
parameter times a power of the level: each a² is relative to it, and each variance rises with it,
more steeply at low levels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpwidget._ext.metropolis import Surface
from gpwidget._types import Bools, Floats, Ints
from gpwidget.inference.derivatives import Evaluation
from gpwidget.model.structure import Layout

# A floor is at least this fraction of its parameter, so that exclusion has a finite deviation.
MIN_FLOOR_FRACTION = 0.01
# A parameter whose log has more information than this gets only the minimum floor.
MAX_INFORMATION_NEAR_ZERO = 8.0
# Over short distances r, the smooth kernel varies as r² or, beside additive effects, as r⁴, and the
# rough one as r.
SMOOTH_EXPONENT, ROUGH_EXPONENT = 1.5, 0.5
# Each a² is weighted in the level as if it had at least this correlation with the others.
MIN_LEVEL_CORRELATION = 0.1
# The maximum log likelihood loss from deleting a set of inputs, in nats, beyond that which the
# approximation predicts for each. Larger losses are improbable, and invalidate the approximation.
MAX_DELETION_COST = 4.0
# The curvature is rescaled only if that explains all but this fraction of the errors' variance.
# Otherwise the likelihood is not quadratic, and the rescaling would distort its tails.
MAX_UNEXPLAINED_FRACTION = 0.02


@dataclass(frozen=True)
class Approximation:
    floors: Floats  # 0 for a coordinate that is not a log
    centres: Floats
    slopes: Floats
    curvature: Floats
    tail_weights: Floats
    level_weights: Floats  # their product with the a² at the evaluation is 1
    exponents: Floats  # the exponent of the level in each w
    is_included: Bools  # whether each coordinate is finite at the evaluation

    @classmethod
    def from_evaluation(
        cls, evaluation: Evaluation, layout: Layout, indices: Ints, is_required: Bools
    ) -> "Approximation":
        """Return the approximation in the coordinates of `evaluation` at `indices`, which have this
        `layout`. The others are fixed. A coordinate that `is_required` is bounded away from 0."""
        point, gradient = evaluation.point[indices], evaluation.gradient[indices]
        information = _compute_information(evaluation, layout)[indices[:, None], indices]
        logged, diagonal = layout.is_log_scale, information.diagonal() + 1e-100
        values = np.exp(np.where(logged, point, 0))
        # For a variance component with equal eigenvalues, w + floor is `fit` over the information.
        spans = np.max([evaluation.fit[indices], gradient, diagonal**0.5 / 2], axis=0) / diagonal
        is_near_zero = (values**2 * diagonal < MAX_INFORMATION_NEAR_ZERO) & ~is_required
        floors = np.maximum((spans - values) * is_near_zero, MIN_FLOOR_FRACTION * values) * logged
        spans, exponents = values + floors, np.zeros(layout.size)
        if values[layout.bandwidths[0]].any():
            exponents[layout.bandwidths[0]] = -1.0 * ~layout.is_fixed[layout.bandwidths[0]]
            exponents[layout.variances[0]] = SMOOTH_EXPONENT
            exponents[layout.roughness] = ROUGH_EXPONENT
        # Each a² is weighted in the level by its information shared with a common change of all.
        level_direction = values * (exponents < 0)
        level_weights = np.maximum(
            information @ level_direction,
            MIN_LEVEL_CORRELATION
            * np.sqrt(diagonal * abs(level_direction @ information @ level_direction)),
        )
        level_weights = (level_weights + 1e-100) * (exponents < 0)
        level_weights /= level_weights @ values or 1

        def transform_derivatives(rows: Floats) -> Floats:
            """Convert `rows` along axis 0 from derivatives in the parameters to the deviations."""
            relative = rows - np.multiply.outer(level_weights, level_direction @ rows)
            return np.concatenate([(relative.T * spans).T, [-(exponents * values) @ rows]])

        slopes = transform_derivatives(gradient)
        curvature = transform_derivatives(transform_derivatives(information).T)
        centres, is_included = np.where(logged, np.log(spans), point), np.isfinite(point)
        tail_weights = np.clip(curvature.diagonal()[:-1], is_required / 4, 1) * logged
        quadratic = slopes, np.ascontiguousarray(curvature), tail_weights
        return cls(floors, centres, *quadratic, level_weights, exponents, is_included)

    def evaluate_points(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the log likelihood at `points` minus that at the evaluation, and deviations d."""
        return Surface(self)(np.ascontiguousarray(points))

    def fit_curvature_scale(
        self, deviations: Floats, errors: Floats
    ) -> tuple["Approximation", Floats]:
        """Return a copy with `curvature` rescaled to fit the `errors` at `deviations`, and the
        remaining errors. The average information misses the curvature of a misspecified model."""
        quadratic = -np.vecdot(deviations @ self.curvature, deviations) / 2
        columns = np.c_[quadratic, np.ones(len(errors)), deviations]
        coefficients, _, rank, _ = np.linalg.lstsq(columns, errors)
        unexplained = np.var(errors - columns @ coefficients)
        if rank > len(errors) / 2 or unexplained > MAX_UNEXPLAINED_FRACTION * errors.var():
            return self, errors
        change = np.clip(coefficients[0], -1 / 2, 1)
        return replace(self, curvature=self.curvature * (1 + change)), errors - change * quadratic

    def with_corrections(
        self, deviations: Floats, slopes: Floats, excesses: Floats
    ) -> "Approximation":
        """Return a copy with `slopes` added, and a rank-one curvature term per row of `deviations`
        that lowers the log likelihood there by the matching entry of `excesses`."""
        scales = np.mean(deviations**2, axis=0) + 1e-6
        squares = (deviations / scales @ deviations.T) ** 2 / 2
        weights = excesses / (squares.diagonal() + 1e-100)
        # Shrink the weights, since the terms of nearby draws overlap and would overcorrect.
        weights *= np.minimum(excesses / (squares @ weights + 1e-100), 1)
        curvature = self.curvature + (deviations.T * weights) @ deviations / np.outer(
            scales, scales
        )
        return replace(self, slopes=self.slopes + slopes, curvature=curvature)


def _compute_information(evaluation: Evaluation, layout: Layout) -> Floats:
    """Return the average information. It vanishes with the residuals, so if a learned noise is at
    its lower bound, add a lower bound on Fisher's information, which is of rank one."""
    mean_square = np.mean(evaluation.residuals**2 / evaluation.residual_variances)
    deficit = max(1 - 2 * mean_square, 0) * (layout.noise.stop - layout.noise.start)
    half_traces = evaluation.fit - evaluation.gradient
    bound = 2 * np.outer(half_traces, half_traces) / len(evaluation.residuals)
    return evaluation.information + deficit * bound


def find_required_parameters(
    evaluation: Evaluation,
    layout: Layout,
    indices: Ints,
    compute_value: Callable[[Floats], float],
    holds_sites: bool,
) -> Bools:
    """Return a mask of the included inputs and variances that must be bounded away from 0.

    Derivatives underestimate the log likelihood loss from deleting redundant or saturated
    parameters, so group tests with the exact `compute_value` find which can be deleted together.
    """
    point, is_required = evaluation.point[indices], np.zeros(layout.size, bool)
    is_optional = layout.selectable.copy()
    is_optional[np.r_[*layout.variances, layout.roughness, layout.noise]] = True
    included = np.flatnonzero(is_optional & np.isfinite(point))
    vanished = np.where(layout.selectable, -np.inf, point + 2 * np.log(MIN_FLOOR_FRACTION))
    approximation = Approximation.from_evaluation(evaluation, layout, indices, is_required)
    deleted = np.where(np.arange(layout.size) == included[:, None], vanished, point)
    values = approximation.evaluate_points(deleted)[0]
    ranked = included[np.argsort(-values)]
    # The prior odds of any one input fall with the number of inputs. Held sites understate the
    # cost of a deletion, and so get no allowance for that, and at most 1 nat for each parameter.
    max_cost = MAX_DELETION_COST + np.log(max(layout.selectable.sum(), 1)) * (not holds_sites)
    allowances = np.zeros(layout.size)
    allowances[included] = np.minimum(-values, 1 if holds_sites else MAX_DELETION_COST)
    # The log ratio of the leave-one-out variance to the noise variance, up to 1.
    noise = indices[layout.noise]
    traces = 2 * (evaluation.fit - evaluation.gradient)[noise] * np.exp(evaluation.point[noise])
    noise_shift = -np.log(np.clip(traces / len(evaluation.residuals), np.exp(-1), 1))

    def is_deletable(subset: Ints) -> bool:
        trial = evaluation.point.copy()
        trial[indices[subset]] = vanished[subset]
        min_value = evaluation.value - max_cost - allowances[subset].sum()
        shortfall = min_value - compute_value(trial)
        if 0 < shortfall < 2 * max_cost and noise_shift.any():
            # Retry with more noise, which can absorb the deleted parameters' variance.
            trial[noise] += noise_shift
            shortfall = min_value - compute_value(trial)
        return shortfall < 0

    def extend_subset(subset: Ints, candidates: Ints) -> Ints:
        """Return `subset` with each of the `candidates`, in turn, that keeps it deletable."""
        extended = np.append(subset, candidates)
        if not len(candidates) or is_deletable(extended):
            return extended
        if len(candidates) == 1:
            return subset
        first, second = np.array_split(candidates, 2)
        return extend_subset(extend_subset(subset, first), second)

    is_required[included] = True
    is_required[extend_subset(ranked[:0], ranked[: np.sum(values > -2 * max_cost)])] = False
    return is_required
