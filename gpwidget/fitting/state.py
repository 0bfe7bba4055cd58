"""The state that the mode search passes from one round to the next."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.families.distributions import Normal
from gpwidget.families.intervals import Intervals
from gpwidget.families.residuals import Residuals
from gpwidget.fitting import config
from gpwidget.inference.additive import append_component, insert_coordinates
from gpwidget.inference.approximation import find_required_parameters
from gpwidget.inference.derivatives import Evaluation
from gpwidget.inference.laplace import LaplaceFit
from gpwidget.inference.latent_problems import compute_row_cavities
from gpwidget.inference.log_likelihood import Candidate
from gpwidget.inference.mcmc.proposals import Proposals
from gpwidget.inference.problem import Problem
from gpwidget.model.additive_effects import AdditiveEffects
from gpwidget.model.observations import Observations
from gpwidget.model.structure import Structure
from gpwidget.solvers.latent.expectation_propagation import Sites


@dataclass(frozen=True)
class AdditiveState:
    effects: AdditiveEffects
    states: Floats  # Gibbs sampler states, shaped (sweep, coordinate)
    column_sds: Floats  # root mean square prior sd of each weight; fixed in Newton steps

    @classmethod
    def from_coordinates(cls, effects: AdditiveEffects, coordinates: Floats) -> "AdditiveState":
        """Build the state from draws of the coordinates of `effects`, shaped (draw, coordinate)."""
        states = np.c_[np.zeros(len(coordinates)), coordinates]
        return cls(effects, states, np.sqrt(effects.compute_variances(coordinates).mean(axis=0)))

    def scale_variances(self, log_factor: float) -> "AdditiveState":
        states = self.states.copy()
        states[:, 1::2] += log_factor
        return AdditiveState(self.effects, states, self.column_sds * np.exp(log_factor / 2))


@dataclass(frozen=True)
class ModelState:
    """`structure` and `point` exclude the additive effects. `problem` holds the stage's rows."""

    problem: Problem
    solver: str
    structure: Structure
    point: Floats
    additive: AdditiveState | None = None
    tunes_power: bool = False
    power_sd: float = 0.0  # the power's posterior sd when it was last tuned
    certain_indices: tuple[int, ...] = ()  # indices in `point` with inclusion > CERTAIN_INCLUSION
    is_inlier: Bools | bool = False  # per table row, True once it is ruled out as an outlier
    sites: Sites | None = None
    guide: Candidate | None = None
    # Observations of the same rows, whose cached features are reused.
    cached_rows: Observations | None = None

    @cached_property
    def rows(self) -> Observations:
        rows = self.problem.build_observations(self.structure)
        return rows if self.cached_rows is None else rows.with_caches(self.cached_rows)

    def build_candidate(self) -> Candidate:
        """Return a candidate that includes the additive effects, at their last Gibbs state."""
        structure, point = self.structure, self.point
        if self.additive:
            point = insert_coordinates(structure, point, self.additive.states[-1, 1:])
            structure = append_component(structure, self.additive.effects)
        return Candidate(structure, self.solver, point, self.guide, self.sites)

    def draw_points(
        self, proposals: Proposals, count: int, step_count: int, seed: int = 0
    ) -> Floats:
        """Return `count` Metropolis draws under the approximation, without Gibbs sweeps."""
        sampler = proposals.build_sampler(self.structure, self.rows, np.random.default_rng(seed))
        start = np.append(self.point, self.structure.estimate_weights(self.point))
        return sampler.draw_states(start, count, step_count)[0][:, : len(self.point)]


@dataclass(frozen=True)
class RoundResult:
    """A round's Laplace `fit`, and the `state` whose parameters are set to `fit.point`."""

    state: ModelState
    fit: LaplaceFit
    indices: Ints  # the index in `fit.point` of each coordinate of `state.point`
    is_screening: bool = False  # whether the state was fitted to fewer rows than `fit` has

    @classmethod
    def from_fit(cls, start: ModelState, fit: LaplaceFit) -> "RoundResult":
        structure, additive = fit.objective.build_structure(fit.point), start.additive
        indices = np.arange(structure.layout.size)
        if additive:
            factor_index = structure.layout.variances[-1].start
            additive = additive.scale_variances(fit.point[factor_index])
            structure = replace(structure, components=structure.components[:-1])
            indices = np.delete(indices, factor_index)
        state = replace(start, structure=structure, point=fit.point[indices], additive=additive)
        if fit.objective.power_profile:
            state = replace(state, power_sd=abs(np.linalg.inv(fit.precision)[-1, -1]) ** 0.5)
        return cls(replace(state, cached_rows=start.rows), fit, indices)

    @cached_property
    def proposals(self) -> Proposals:
        fit, structure = self.fit, self.state.structure
        arguments = fit.evaluation, structure.layout, self.indices, fit.objective.compute_value
        return Proposals.from_fit(
            fit,
            structure,
            self.indices,
            find_required_parameters(*arguments, bool(self.state.sites)),
        )

    @cached_property
    def pilot_points(self) -> Floats:
        return self.state.draw_points(
            self.proposals, 2 * config.PILOT_SWEEP_COUNT, self.proposals.step_count
        )

    @cached_property
    def inclusion(self) -> Floats:
        """The posterior inclusion probability of each coordinate of `state.point`."""
        if not self.state.structure.layout.selectable.any():
            return np.isfinite(self.state.point).astype(float)
        return np.isfinite(self.pilot_points).mean(axis=0)

    def predict_left_out(self, rows: Ints | slice) -> tuple[Normal, Floats]:
        """Return the cavities and the noise variances of the table's `rows`. It requires sites."""
        state, evaluation, sites = self.state, self.fit.evaluation, self.state.sites
        assert sites
        variance = np.maximum(evaluation.residual_variances - sites.noise, 1e-14)
        noise = float(state.structure.compute_noise_variance(state.point))
        cavity, group = Normal(sites.y - evaluation.residuals, variance), state.problem.groups.group
        f = compute_row_cavities(state.problem, cavity, lambda: sites, noise, rows)
        bias, inflation = state.rows.bias[group[rows]], state.rows.inflation[group[rows]]
        return Normal(f.mean + bias, f.variance), noise * inflation

    @cached_property
    def residuals(self) -> Residuals:
        """The leave-one-out residuals of a numeric response."""
        structure, rows, evaluation = self.state.structure, self.state.rows, self.fit.evaluation
        problem, scale = self.state.problem.apply_transform(structure.transform), structure.scale
        noise = structure.compute_noise_variance(
            self.state.point, self.fit.objective.likelihood.basis
        )
        if (sites := self.state.sites) and isinstance(rows, Intervals):
            return _compute_site_residuals(problem, structure, sites, rows, evaluation, noise)
        latent = np.maximum(evaluation.residual_variances - noise / rows.weight, 0)
        mean = structure.centre + scale * (rows.y + rows.bias - evaluation.residuals)
        mean, latent, noise = problem.compute_loo_moments(
            mean, scale**2 * latent, scale**2 * noise * rows.inflation
        )
        y, groups = problem.table.y - problem.offsets, problem.groups
        order = np.lexsort((y, groups.group))
        return Residuals(y, mean - problem.offsets, latent, noise, order[groups.counted[order]])


def _compute_site_residuals(
    problem: Problem,
    structure: Structure,
    sites: Sites,
    rows: Intervals,
    evaluation: Evaluation,
    noise: Floats,
) -> Residuals:
    """Return the residuals of the `sites`, whose variance beyond the noise counts as latent."""
    precision, group = 1 / evaluation.residual_variances, problem.groups.group
    mean, variance = sites.compute_repeat_cavities(
        evaluation.residuals * precision, precision, rows.repeats
    )
    latent = variance + rows.repeats * np.maximum(sites.noise - noise / rows.weight, 0)
    latent = np.where(problem.is_exact[problem.groups.first], variance, latent)
    y, mean = (
        structure.centre
        + structure.scale * np.array([sites.y + rows.bias, mean + rows.bias])[:, group]
    )
    y = np.where(problem.is_exact, problem.table.y - problem.offsets, y)
    latent, noise = structure.scale**2 * np.array([latent, noise * rows.inflation])[:, group]
    order = np.argsort(group)
    return Residuals(y, mean, latent, noise, order[problem.groups.counted[order]])
