"""The log likelihood of one model, as a function of a point."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpwidget._types import Floats
from gpwidget.families.family import LatentObservations
from gpwidget.families.intervals import Intervals
from gpwidget.model.additive_effects import has_additive_effects
from gpwidget.model.covariance import Covariance
from gpwidget.model.log_priors import LogPrior
from gpwidget.model.observations import Observations
from gpwidget.model.structure import Structure
from gpwidget.solvers import SOLVERS
from gpwidget.solvers.groups.elimination import has_groups
from gpwidget.solvers.groups.solver import GroupedInducingPoints
from gpwidget.solvers.held_effects import HeldEffects
from gpwidget.solvers.interface import GaussianSolver, Solver
from gpwidget.solvers.latent.expectation_propagation import ExpectationPropagation, Sites
from gpwidget.solvers.latent.held_sites import HeldSites
from gpwidget.solvers.latent.interval_sites import IntervalSites


@dataclass(frozen=True)
class Candidate:
    """A structure, the name of its solver, and a typical point to which that solver adapts.

    If `guide` is set, the solver reuses that candidate's neighbour sets.
    For labels and counts, expectation propagation starts from the `sites`.
    A fit has one candidate; those saved in formats 1 and 2 may have several.
    """

    structure: Structure
    solver: str
    reference_point: Floats
    guide: "Candidate | None" = None
    sites: Sites | None = None


class LogLikelihood:
    """The log likelihood of `candidate`. For labels and counts, `holds_sites` fixes the expectation
    propagation sites at the reference point, as all but the exact solver do."""

    def __init__(
        self, candidate: Candidate, observations: Observations, holds_sites: bool = False
    ) -> None:
        self.candidate, self.observations = candidate, observations
        self.structure = structure = candidate.structure
        self.layout, self._holds_sites = structure.layout, holds_sites
        self.features = [observations.get_features(c.features) for c in structure.components]
        self.basis = structure.compute_noise_basis(observations.values)
        self.replicated = isinstance(structure.noise, LogPrior) and (observations.count != 1).any()
        self.solver = self._build_solver()

    @cached_property
    def cost(self) -> float:
        """Nominal seconds per call of `compute_value`."""
        return self.solver.estimate_seconds(
            len(self.observations), sum(f.shape[1] for f in self.features)
        )

    def build_covariance(self, point: Floats, features: list[Floats] | None = None) -> Covariance:
        noise = self.structure.compute_noise_variance(point, self.basis) / self.observations.weight
        return self.structure.build_covariance(point, features or self.features, noise)

    @np.errstate(all="ignore")  # an extreme proposal overflows, and has the value -inf
    def compute_value(self, point: Floats) -> float:
        value = self.solver.compute_log_likelihood(self.build_covariance(point))
        return self.add_scatter_term(value, point, self.observations.scatter)

    def add_scatter_term(self, value: float, point: Floats, scatter: Floats) -> float:
        """Return `value` plus the log likelihood of the replicates' `scatter` about their means."""
        if self.replicated:
            variance = self.structure.compute_noise_variance(point, self.basis)
            value -= 0.5 * float((self.observations.count - 1) @ np.log(variance))
            value -= 0.5 * float((scatter / variance).sum())
        return value if abs(value) < 1e100 else -np.inf

    def __reduce__(self) -> tuple[type, tuple]:
        return LogLikelihood, (self.candidate, self.observations)

    def _build_solver(self) -> Solver:
        rows, is_exact = self.observations, self.candidate.solver == "exact"
        reference = self.build_covariance(self.candidate.reference_point)
        if not isinstance(rows, LatentObservations):
            return self._build_gaussian_solver(rows, reference)
        sites = self.candidate.sites
        if is_exact and not self._holds_sites:
            return ExpectationPropagation(rows, reference, sites)
        solver = IntervalSites if isinstance(rows, Intervals) else HeldSites
        return solver(rows, reference, self._build_gaussian_solver, is_exact, sites)

    def _build_gaussian_solver(self, rows: Observations, reference: Covariance) -> Solver:
        name, guide = self.candidate.solver, self.candidate.guide
        solver: type[GaussianSolver] = SOLVERS[name]
        if name == "lowrank" and has_groups(reference):
            solver = GroupedInducingPoints
        is_additive = name != "exact" and has_additive_effects(self.structure)
        geometry = replace(reference, parts=reference.parts[:-1]) if is_additive else reference
        if guide and name == "vecchia":
            features = [
                self.observations.get_features(c.features) for c in guide.structure.components
            ]
            geometry = guide.structure.build_covariance(
                guide.reference_point, features, reference.noise
            )
        return (
            HeldEffects(solver, rows, reference, geometry)
            if is_additive
            else solver(rows, geometry)
        )
