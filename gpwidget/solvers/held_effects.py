"""An approximate likelihood with additive effects, whose weights are solved for on all rows.

Neighbour sets are too small to estimate hundreds of weights, and the weights' rank would exceed the
inducing point count. The approximation therefore covers only the other parts of f, and the weights
are integrated out by Chib's identity (1995), p(y) = p(y | w) p(w) / p(w | y), at one draw w. The
last factor is fixed at the reference covariance: the value is exact there, and the gradient is
unbiased, as in stochastic EM.
"""

import threading
from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.covariance import Covariance, Directions
from gpwidget.model.observations import Observations
from gpwidget.solvers.fitc import solve_weight_space
from gpwidget.solvers.interface import Conditional, Derivatives, GaussianSolver, stack_regressors


@dataclass(frozen=True)
class _FixedDraw:
    """`base_solver` fits y minus the drawn effects. `precisions` and `scores` describe the
    likelihood of the weights in its eigenbasis."""

    base_solver: GaussianSolver
    precisions: Floats
    scores: Floats
    log_likelihood_ratio: float  # log p(y | w = 0) - log p(y | w)

    def compute_terms(self, variance: float) -> tuple[float, float, float, float]:
        """Return the weights' terms of (value, gradient, fit, information) at their `variance`."""
        shrinkage = 1 / (1 + variance * self.precisions)
        squares, information = (self.scores * shrinkage) ** 2, self.precisions * shrinkage
        value = 0.5 * (variance * self.scores**2 @ shrinkage + np.log(shrinkage).sum())
        fit = 0.5 * squares.sum()
        return (
            value + self.log_likelihood_ratio,
            fit - 0.5 * information.sum(),
            fit,
            float(0.5 * squares @ information),
        )


class HeldEffects:
    """Wraps `solver` for a covariance with a linear last part, which `base_reference` excludes."""

    def __init__(
        self,
        solver: type[GaussianSolver],
        observations: Observations,
        reference: Covariance,
        base_reference: Covariance,
    ) -> None:
        self._solver = solver(observations, base_reference)
        self.label = self._solver.label
        self._observations, self._base_reference = observations, base_reference
        self._effect_count = reference.parts[-1].features.shape[1]
        # Computed lazily on the first derivative; prediction does not need it.
        self._draw: _FixedDraw | Covariance = reference
        self._lock = threading.Lock()

    def estimate_seconds(self, row_count: int, feature_count: int) -> float:
        return self._solver.estimate_seconds(row_count, feature_count - self._effect_count)

    def compute_log_likelihood(self, covariance: Covariance) -> float:
        """Return the log likelihood by Woodbury's identity, valid for any weight variances."""
        effects, y = covariance.parts[-1], self._observations.y
        columns = stack_regressors(effects.features, y[:, None])
        columns[:, :-1] *= effects.variance**0.5
        try:
            gram, half_log_determinant = self._solver.compute_gram(
                _drop_additive_part(covariance), columns
            )
            deviance = gram[-1, -1] + len(y) * np.log(2 * np.pi)
            return (
                solve_weight_space(gram[:-1, :-1], gram[-1, :-1].copy(), deviance)[2]
                - half_log_determinant
            )
        except np.linalg.LinAlgError:
            return -np.inf

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions
    ) -> Derivatives | None:
        draw = self._get_draw()
        base_directions = replace(directions, distances=directions.distances[:-1])
        if not (
            draw
            and (
                result := draw.base_solver.compute_derivatives(
                    _drop_additive_part(covariance), base_directions
                )
            )
        ):
            return None
        value, slope, fit, curvature = draw.compute_terms(covariance.parts[-1].variance)
        index = len(result.gradient) - directions.noise.shape[1]
        information = np.insert(np.insert(result.information, index, 0, 0), index, 0, 1)
        information[index, index] = curvature
        return replace(
            result,
            value=result.value + value,
            gradient=np.insert(result.gradient, index, slope),
            fit=np.insert(result.fit, index, fit),
            information=information,
        )

    def condition_on_data(self, covariance: Covariance) -> Conditional:
        return self._solver.condition_on_data(covariance)

    def _get_draw(self) -> _FixedDraw | None:
        with self._lock:
            if isinstance(self._draw, Covariance):
                try:
                    self._draw = self._draw_weights(self._draw)
                except np.linalg.LinAlgError:
                    return None
            return self._draw

    def _draw_weights(self, reference: Covariance) -> _FixedDraw:
        effects, rows = reference.parts[-1], self._observations
        gram = self._solver.compute_gram(
            _drop_additive_part(reference), stack_regressors(effects.features, rows.y[:, None])
        )[0]
        precisions, axes = np.linalg.eigh(gram[:-1, :-1])
        precisions, scores = np.maximum(precisions, 0), gram[-1, :-1] @ axes
        variances = 1 / (precisions + 1 / effects.variance)
        normals = np.random.default_rng(0).standard_normal(len(axes)) @ axes
        draw = variances * scores + np.sqrt(variances) * normals
        residual_rows = replace(rows, y=rows.y - effects.features @ (axes @ draw))
        residual_rows.shared.update(rows.shared)
        log_likelihood_ratio = float(0.5 * precisions @ draw**2 - scores @ draw)
        return _FixedDraw(
            type(self._solver)(residual_rows, self._base_reference),
            precisions,
            scores,
            log_likelihood_ratio,
        )


def _drop_additive_part(covariance: Covariance) -> Covariance:
    return replace(covariance, parts=covariance.parts[:-1])
