"""Held sites for intervals, which are refitted for each noise variance and each transform of y.

A site that is held while those change acts as an observed value. That overstates the information
on them several times under heavy censoring, and the search would stop far from the mode.
"""

from dataclasses import replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.covariance import Covariance, Directions
from gpwidget.solvers.interface import Conditional, Derivatives
from gpwidget.solvers.latent.expectation_propagation import Sites, differentiate_repeats, run_sweep
from gpwidget.solvers.latent.held_sites import GaussianProblem, HeldSites

# The finite difference step for the curvature in the log noise variance.
_LOG_STEP = 0.2
# The lower bound on the fraction of the sites' information on the noise that the intervals have.
_MIN_INFORMATION_FRACTION = 0.03


class IntervalSites(HeldSites):
    """A `y` replaces that of the rows."""

    _information_fraction = 0.0  # measured with the first derivatives, at the reference

    def compute_log_likelihood(self, covariance: Covariance, y: Floats | None = None) -> float:
        problem = self._refit_sites(covariance.noise, y)
        noisy = replace(covariance, noise=problem.sites.noise)
        return problem.solver.compute_log_likelihood(noisy) + problem.correction

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions, y: Floats | None = None
    ) -> Derivatives | None:
        problem = self._refit_sites(covariance.noise, y)
        noisy = replace(covariance, noise=problem.sites.noise)
        if (result := problem.solver.compute_derivatives(noisy, directions)) is None:
            return None
        differentiate_repeats(result, self.counts, problem.sites, directions)
        if noise_count := directions.noise.shape[1]:
            first = -noise_count - (directions.response is not None)
            if not self._information_fraction:
                level = covariance.noise[0] / directions.noise[0, 0]
                fraction = self._measure_curvature() / (result.information[first, first] * level**2)
                self._information_fraction = float(
                    np.fmin(np.fmax(fraction, _MIN_INFORMATION_FRACTION), 1)
                )
            result.information[first:] *= self._information_fraction**0.5
            result.information[:, first:] *= self._information_fraction**0.5
        return replace(result, value=result.value + problem.correction)

    def condition_on_data(self, covariance: Covariance) -> Conditional:
        problem = self._refit_sites(covariance.noise)
        return problem.solver.condition_on_data(replace(covariance, noise=problem.sites.noise))

    def compute_sites(self, covariance: Covariance) -> Sites:
        return self._refit_sites(covariance.noise).sites

    def _refit_sites(self, noise: Floats, y: Floats | None = None) -> GaussianProblem:
        rows = self.counts if y is None else self.counts.with_response(y=y)
        is_same_y = np.allclose(rows.y, self.counts.y, 0, 1e-12)
        if is_same_y and np.array_equal(noise, self._reference.noise):
            return self.problem
        mean, variance = self.problem.cavities
        tilted = rows.compute_tilted(mean + (rows.y - self.counts.y), variance, noise)
        return self._build_problem(rows, noise, Sites.from_tilted(tilted, rows.repeats))

    def _measure_curvature(self) -> float:
        """Return minus the second derivative of the log likelihood in the log noise variance."""
        rows, values = self.counts, []
        for step in (-_LOG_STEP, 0, _LOG_STEP):
            noise = self._reference.noise * np.exp(step)
            # The value is stationary in the sites, so one update makes it exact to second order.
            sites = Sites.from_tilted(
                rows.compute_tilted(*self.problem.cavities, noise), rows.repeats
            )
            values.append(run_sweep(rows, self._inversion, sites, noise).value)
        return (2 * values[1] - values[0] - values[2]) / _LOG_STEP**2
