"""The log likelihood with its gradient and average information, for Newton steps."""

from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.inference.distance_derivatives import (
    IndexedDistanceDerivatives,
    subtract_column_means,
)
from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.inference.power import PowerProfile
from gpwidget.model.covariance import Covariance, Directions, Part
from gpwidget.model.kernels import ROUGH, STATIONARY
from gpwidget.model.log_priors import LogPrior
from gpwidget.model.structure import Structure
from gpwidget.model.transforms import POWER_PRIOR
from gpwidget.solvers.exact import Exact
from gpwidget.solvers.interface import Derivatives
from gpwidget.solvers.latent.interval_sites import IntervalSites

# The finite difference step for a shape parameter of the features, and for the response's power.
DIFFERENCE_STEP = 1e-5


@dataclass(frozen=True)
class Evaluation(Derivatives):
    """The derivatives at `point`, with respect to the parameters rather than their logs."""

    point: Floats


class Objective:
    """The log likelihood to maximise. Its points extend those of `likelihood` by each shape
    parameter with a prior, and by the power if `power_profile` is given (exact solver only)."""

    def __init__(
        self, likelihood: LogLikelihood, power_profile: PowerProfile | None = None
    ) -> None:
        self.likelihood = likelihood
        self.layout = likelihood.layout
        self.power_profile = power_profile
        components = likelihood.structure.components
        self.shapes = [
            (index, block, prior)
            for index, component in enumerate(components)
            for block, prior in component.features.get_shape_priors().items()
        ]
        self.priors: list[LogPrior] = [*self.layout.priors, *(s[2] for s in self.shapes)]
        initial = [components[index].features.shapes[block] for index, block, _ in self.shapes]
        if power_profile:
            self.priors.append(POWER_PRIOR)
            initial.append(power_profile.transform.power)
        self.size = len(self.priors)
        self.start = np.append(likelihood.candidate.reference_point, initial)
        self.is_log_scale: Bools = np.arange(self.size) < self.layout.noise_weights.start

    def build_structure(self, point: Floats) -> Structure:
        """Return the likelihood's structure with the shapes and the power of `point`."""
        structure = self.likelihood.structure
        components = list(structure.components)
        for (index, block, _), value in zip(self.shapes, point[self.layout.size :], strict=False):
            shapes = components[index].features.shapes.copy()
            shapes[block] = value
            features = components[index].features.with_shapes(shapes)
            components[index] = replace(components[index], features=features)
        structure = replace(structure, components=tuple(components))
        return (
            self.power_profile.apply_power(structure, point[-1])
            if self.power_profile
            else structure
        )

    @np.errstate(all="ignore")
    def compute_value(self, point: Floats) -> float:
        """Return the log likelihood at `point`, without derivatives."""
        likelihood = self.likelihood
        covariance = self.likelihood.build_covariance(point, self._compute_features(point))
        if self.power_profile is None:
            value = likelihood.solver.compute_log_likelihood(covariance)
            scatter = likelihood.observations.scatter
        else:
            assert isinstance(likelihood.solver, Exact | IntervalSites)
            response = self.power_profile.differentiate_response(point[-1], DIFFERENCE_STEP)
            value = (
                likelihood.solver.compute_log_likelihood(covariance, response.y)
                + response.log_jacobian
            )
            scatter = response.scatter
        return likelihood.add_scatter_term(value, point, scatter)

    @np.errstate(all="ignore")
    def compute_derivatives(self, point: Floats) -> Evaluation | None:
        """Return the value and derivatives at `point`, or None if the log likelihood is -inf."""
        likelihood, features = self.likelihood, self._compute_features(point)
        covariance, directions, mapping = self._build_directions(point, features)
        scatter, log_jacobian = likelihood.observations.scatter, 0.0
        if self.power_profile:
            assert isinstance(likelihood.solver, Exact | IntervalSites)
            response = self.power_profile.differentiate_response(point[-1], DIFFERENCE_STEP)
            scatter, log_jacobian = response.scatter, response.log_jacobian
            directions = replace(directions, response=response.y_slope)
            result = likelihood.solver.compute_derivatives(covariance, directions, response.y)
        else:
            result = likelihood.solver.compute_derivatives(covariance, directions)
        if result is None:
            return None
        value = likelihood.add_scatter_term(result.value + log_jacobian, point, scatter)
        gradient, fit, information = mapping.map_derivatives(result, self.size)
        precision = 1 / likelihood.structure.compute_noise_variance(point, likelihood.basis)
        noise = slice(self.layout.noise.start, self.layout.noise_weights.stop)
        log_noise_slopes = self._compute_log_noise_slopes(point)
        if likelihood.replicated:
            misfit, degrees_of_freedom = scatter * precision, likelihood.observations.count - 1
            gradient[noise] += 0.5 * (misfit - degrees_of_freedom) @ log_noise_slopes
            fit[noise] += 0.5 * misfit @ log_noise_slopes
            information[noise, noise] += 0.5 * (log_noise_slopes.T * misfit) @ log_noise_slopes
        if self.power_profile:
            misfit_slopes = 0.5 * response.scatter_slope * precision
            gradient[-1] += response.log_jacobian_slope - misfit_slopes.sum()
            information[-1, -1] += response.slope_scatter @ precision
            information[-1, noise] -= 0.5 * misfit_slopes @ log_noise_slopes
            information[noise, -1] = information[-1, noise]
        if not np.isfinite([value, gradient.sum(), information.sum()]).all():
            return None
        residuals = result.residuals, result.residual_variances
        return Evaluation(value, gradient, fit, information, *residuals, point)

    def _compute_log_noise_slopes(self, point: Floats) -> Floats:
        basis = self.likelihood.basis
        return np.hstack([np.exp(-point[None, self.layout.noise]).repeat(len(basis), 0), basis])

    def _compute_features(self, point: Floats) -> list[Floats]:
        features = list(self.likelihood.features)
        components = self.build_structure(point).components if self.shapes else ()
        for index, _, _ in self.shapes:
            features[index] = self.likelihood.observations.compute_expected_features(
                components[index].features
            )
        return features

    def _build_directions(
        self, point: Floats, features: list[Floats]
    ) -> tuple[Covariance, Directions, "_Mapping"]:
        """Return the solver's arguments, and the mapping from its results to the coordinates.

        A derivative along a kernel matrix is not a distance derivative. It is computed as the
        variance derivative of an extra part with a variance of 0.
        """
        layout, structure, mapping = self.layout, self.likelihood.structure, _Mapping()
        covariance = self.likelihood.build_covariance(point, features)
        shifted_features = self._compute_features(point + DIFFERENCE_STEP)
        parts, distances = [], []

        def add_part(
            part: Part, derivatives: IndexedDistanceDerivatives, variance_index: int = -1
        ) -> int:
            parts.append(part)
            distances.append(derivatives.build_derivatives(point))
            mapping.coordinates += [*derivatives.coordinates, variance_index]
            return len(mapping.coordinates) - 1

        for index, component in enumerate(structure.components):
            part, bandwidths = covariance.parts[index], layout.bandwidths[index]
            derivatives = IndexedDistanceDerivatives.from_bandwidths(
                component, bandwidths, point, features[index]
            )
            no_derivatives = IndexedDistanceDerivatives.create_empty(len(features[index]))
            for coordinate, (shape_index, block, _) in enumerate(self.shapes, layout.size):
                if shape_index != index:
                    continue
                tangents = (shifted_features[index] - features[index]) / DIFFERENCE_STEP
                span = slice(*[*component.features.starts, None][block : block + 2])
                if component.kernel in STATIONARY:
                    scales = component.compute_scales(point[bandwidths], features[index])
                    left = subtract_column_means(features[index]) * (2 * scales**2)
                    derivatives = derivatives.append_derivative(
                        coordinate, left[:, span], tangents[:, span]
                    )
                    continue
                # The central difference is exact for a kernel that is quadratic in the features.
                forward, backward = (
                    _step_features(part, span, s * tangents[:, span]) for s in (1, -1)
                )
                rows = (
                    add_part(forward, no_derivatives, coordinate),
                    add_part(backward, no_derivatives),
                )
                mapping.combinations.append((*rows, 1, part.variance / 2))
            variance = layout.variances[index]
            row = add_part(
                part, derivatives, variance.start if variance.stop > variance.start else -1
            )
            if component.roughness:
                rough = add_part(
                    Part(ROUGH, 0.0, part.features), no_derivatives, layout.roughness.start
                )
                fraction = part.kernel.roughness
                if isinstance(component.variance, LogPrior):
                    mapping.combinations.append((row, rough, fraction, 1 / (1 - fraction)))
                else:
                    mapping.combinations.append((rough, row, 1, part.variance * (1 - fraction)))
        mapping.coordinates += range(layout.noise.start, layout.noise_weights.stop)
        mapping.coordinates += [self.size - 1] * bool(self.power_profile)
        noise = covariance.noise[:, None] * self._compute_log_noise_slopes(point)
        return replace(covariance, parts=tuple(parts)), Directions(tuple(distances), noise), mapping


class _Mapping:
    """Maps a solver's directional derivatives to the coordinates of a point."""

    def __init__(self) -> None:
        self.coordinates: list[int] = []  # for each direction, its coordinate or -1
        # (i, j, weight, factor): direction i becomes factor * (direction i - weight * direction j).
        self.combinations: list[tuple[int, int, float, float]] = []

    def map_derivatives(self, result: Derivatives, size: int) -> tuple[Floats, Floats, Floats]:
        """Return the gradient, `fit` and information per coordinate. Overwrites `result`."""
        for first, second, weight, factor in self.combinations:
            for rows in (result.gradient, result.fit, result.information, result.information.T):
                rows[first] = factor * (rows[first] - weight * rows[second])
        order: Ints = np.argsort(self.coordinates)[-size:]
        return result.gradient[order], result.fit[order], result.information[order[:, None], order]


def _step_features(part: Part, columns: slice, step: Floats) -> Part:
    features = part.features.copy(order="F")
    features[:, columns] += step
    return Part(part.kernel, 0.0, features)
