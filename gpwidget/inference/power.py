"""The pooled, standardised response as a function of the power of its transform."""

from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.inference.problem import Problem
from gpwidget.model.structure import Structure
from gpwidget.model.transforms import PowerTransform


@dataclass(frozen=True)
class TransformedResponse:
    """The transformed response per distinct row, with its slopes with respect to the power."""

    y: Floats
    y_slope: Floats
    scatter: Floats
    scatter_slope: Floats
    slope_scatter: Floats  # the sum of squares of the replicates' slopes about their mean
    log_jacobian: float
    log_jacobian_slope: float


class PowerProfile:
    def __init__(self, problem: Problem, transform: PowerTransform) -> None:
        groups, self.transform = problem.groups, transform
        self._y, self._group = problem.y[groups.counted], groups.group[groups.counted]
        self._row_weights, self._scale_factor = (
            problem.weights[groups.counted],
            problem.scale_factor,
        )
        self._weights = self._row_weights * (~problem.outlying[groups.counted] + 1e-10)
        # The probability of a censored row has no Jacobian.
        self._density_weights = self._weights * problem.is_exact[groups.counted]
        self._weight_sums = np.bincount(self._group, self._weights)
        self._inflation, self._bias = problem.observations.inflation, problem.observations.bias

    def apply_power(self, structure: Structure, power: float) -> Structure:
        transform = replace(self.transform, power=float(power))
        centre, scale = self._compute_moments(transform(self._y))
        return replace(structure, transform=transform, centre=centre, scale=scale)

    def differentiate_response(self, power: float, step: float) -> TransformedResponse:
        (z, log_jacobian), (moved, moved_log_jacobian) = map(
            self._standardise_response, (power, power + step)
        )
        y, deviations = self._pool_replicates(z)
        y_slope, slope_deviations = self._pool_replicates((moved - z) / step)
        return TransformedResponse(
            y - self._bias,
            y_slope,
            self._sum_products(deviations, deviations),
            2 * self._sum_products(deviations, slope_deviations),
            self._sum_products(slope_deviations, slope_deviations),
            log_jacobian,
            (moved_log_jacobian - log_jacobian) / step,
        )

    def _standardise_response(self, power: float) -> tuple[Floats, float]:
        transform = replace(self.transform, power=power)
        z = transform(self._y)
        centre, scale = self._compute_moments(z)
        log_slopes = transform.compute_log_jacobian(self._y) - np.log(scale)
        return (z - centre) / scale, float(log_slopes @ self._density_weights)

    def _compute_moments(self, z: Floats) -> tuple[float, float]:
        centre = float(np.average(z, weights=self._row_weights))
        variance = np.average((z - centre) ** 2, weights=self._row_weights)
        return centre, self._scale_factor * float(variance**0.5)

    def _pool_replicates(self, z: Floats) -> tuple[Floats, Floats]:
        means = np.bincount(self._group, self._weights * z) / self._weight_sums
        return means, z - means[self._group]

    def _sum_products(self, left: Floats, right: Floats) -> Floats:
        return np.bincount(self._group, self._weights * left * right) / self._inflation
