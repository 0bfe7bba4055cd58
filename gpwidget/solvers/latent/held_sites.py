"""Labels and counts through Gaussian sites that are fixed at a reference covariance.

Expectation propagation (EP) runs once. The sites then define a Gaussian problem with known noise,
whose likelihood has EP's value and gradient at the reference. Newton steps use it at every size.
With many rows the sites are nearly independent of the parameters, so it is also the sampled
likelihood.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.families.family import LatentObservations
from gpwidget.model.covariance import Covariance, Directions
from gpwidget.model.observations import Observations
from gpwidget.solvers.fitc import FITC
from gpwidget.solvers.groups.elimination import GroupedFITC, has_groups
from gpwidget.solvers.groups.solver import select_grouped_inducing_points
from gpwidget.solvers.inducing_points import MAX_RANK, InducingPoints, select_inducing_points
from gpwidget.solvers.interface import Conditional, Derivatives, Inversion, Solver
from gpwidget.solvers.latent.cavities import solve_dense
from gpwidget.solvers.latent.expectation_propagation import (
    Sites,
    differentiate_dispersion,
    propagate_sites,
)

# The limit on the moment mismatch, in nats per row.
_TOLERANCE = 2e-5


@dataclass(frozen=True)
class GaussianProblem:
    sites: Sites
    cavities: tuple[Floats, Floats]
    solver: Solver
    correction: float  # the sum of the sites' log normalisers


class HeldSites:
    """`build_solver` builds the Gaussian solver for the sites. Cavities are computed from the dense
    covariance matrix if `is_exact`, and otherwise through inducing points."""

    label = f"expectation propagation near the mode, through at most {MAX_RANK} rows"

    def __init__(
        self,
        counts: LatentObservations,
        reference: Covariance,
        build_solver: Callable[[Observations, Covariance], Solver],
        is_exact: bool = False,
        initial_sites: Sites | None = None,
    ) -> None:
        self.counts, self._reference, self._build_solver = counts, reference, build_solver
        self._is_exact, self._initial_sites = is_exact, initial_sites
        self._problem: GaussianProblem | None = None
        self._lock = threading.Lock()

    def estimate_seconds(self, row_count: int, feature_count: int) -> float:
        return (
            InducingPoints.estimate_seconds(row_count, feature_count)
            + 1e-6 * row_count * self.counts.is_dispersed
        )

    def compute_log_likelihood(self, covariance: Covariance) -> float:
        value = self.problem.solver.compute_log_likelihood(self._with_site_noise(covariance))
        return value + self._compute_correction(covariance)

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions
    ) -> Derivatives | None:
        result = self.problem.solver.compute_derivatives(
            self._with_site_noise(covariance), directions
        )
        if result and self.counts.is_dispersed:
            differentiate_dispersion(result, self.counts, self.problem.cavities, covariance.noise)
        return result and replace(result, value=result.value + self._compute_correction(covariance))

    def condition_on_data(self, covariance: Covariance) -> Conditional:
        return self.problem.solver.condition_on_data(self._with_site_noise(covariance))

    def compute_sites(self, covariance: Covariance) -> Sites:
        return self.problem.sites

    @property
    def problem(self) -> GaussianProblem:
        with self._lock:
            noise = self._reference.noise
            self._problem = self._problem or self._build_problem(self.counts, noise, self._start)
            return self._problem

    @cached_property
    def _start(self) -> Sites:
        return self._initial_sites or Sites.from_counts(self.counts, self._reference.noise)

    def _with_site_noise(self, covariance: Covariance) -> Covariance:
        return replace(covariance, noise=self.problem.sites.noise)

    def _compute_correction(self, covariance: Covariance) -> float:
        if not self.counts.is_dispersed:
            return self.problem.correction
        log_mass = self.counts.compute_log_mass(self.problem.cavities, covariance.noise)
        return self.problem.correction + log_mass

    def _build_problem(
        self, counts: LatentObservations, noise: Floats, start: Sites
    ) -> GaussianProblem:
        invert = self._inversion
        sweep = propagate_sites(counts, noise, start, invert, _TOLERANCE * len(counts))
        sites = sweep.sites
        cavities = sites.compute_repeat_cavities(*invert(sites.noise, sites.y)[1:], counts.repeats)
        correction = sites.compute_log_normaliser(*cavities, counts.repeats)
        if not counts.is_dispersed:
            correction += counts.compute_log_mass(cavities, noise)
        rows = Observations(counts.values, sites.y, sites.precision, counts.count, counts.scatter)
        solver = self._build_solver(rows, replace(self._reference, noise=sites.noise))
        has_converged = sweep.value > -np.inf
        return GaussianProblem(sites, cavities, solver, correction if has_converged else -np.inf)

    @cached_property
    def _inversion(self) -> Inversion:
        reference = replace(self._reference, noise=self._start.noise)
        if self._is_exact:
            return partial(solve_dense, reference)
        if has_groups(reference):
            inducing = select_grouped_inducing_points(reference, MAX_RANK)
            return partial(_invert_low_rank, GroupedFITC, reference, inducing)
        return partial(
            _invert_low_rank, FITC, reference, select_inducing_points(reference, MAX_RANK)
        )


def _invert_low_rank(
    fitc: type[FITC], covariance: Covariance, inducing: Ints, noise: Floats, y: Floats
) -> tuple[float, Floats, Floats]:
    model = fitc(replace(covariance, noise=noise), y, inducing)
    mean, variance = model.compute_loo_moments()
    return model.log_likelihood, (y - mean) / (variance + noise), 1 / (variance + noise)
