"""One round of the mode search: Gibbs sweeps for the additive effects, then Newton steps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpwidget.families.family import LatentObservations
from gpwidget.fitting import config
from gpwidget.fitting.state import AdditiveState, ModelState, RoundResult
from gpwidget.inference.additive import (
    add_required_blocks,
    append_component,
    build_regression,
    find_additive_blocks,
    insert_coordinates,
    sort_columns,
)
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.laplace import LaplaceFit, maximise_posterior
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.inference.power import PowerProfile
from gpwidget.runtime.workers import Workers
from gpwidget.solvers.latent.expectation_propagation import Sites
from gpwidget.solvers.latent.held_sites import HeldSites

ReportStep = Callable[[ModelState, LaplaceFit], None]


class ZeroLikelihoodError(ValueError):
    def __init__(self) -> None:
        super().__init__("The model gives these data no probability; check the fixed settings.")


def update_additive_effects(state: ModelState, workers: Workers) -> ModelState:
    """Sample the additive effects and the common variance scale, given the other parameters."""
    if state.additive is None:
        return state
    effects, point = state.additive.effects, state.point
    base = Candidate(state.structure, state.solver, point, state.guide)
    try:
        regression = workers.count_evaluations(build_regression)(
            base, effects, state.rows, _get_sites(state), point
        )
    except np.linalg.LinAlgError:
        return state
    blocks = find_additive_blocks(state.structure, effects)[list(state.certain_indices)]
    is_required = np.isin(np.arange(len(effects.features.starts)), blocks)
    start = add_required_blocks(np.append(0, state.additive.states[-1, 1:]), is_required)
    sampler = regression.tune_proposals(state.additive.states).build_sampler(
        np.random.default_rng(0)
    )
    states = sampler.draw_states(start, config.PILOT_SWEEP_COUNT, is_required)
    states = states[len(states) // 3 :]
    additive = AdditiveState.from_coordinates(effects, states[:, 1:])
    log_scale = states[:, 0].mean()
    information = np.empty(len(additive.column_sds))
    order = sort_columns(effects, state.rows.get_features(effects.features))[0]
    information[order] = regression.gram.diagonal()[regression.edges[1] : -1] / np.exp(log_scale)
    is_used = additive.column_sds**2 * information > config.MIN_COLUMN_SIGNAL
    additive = replace(additive, column_sds=additive.column_sds * is_used)
    point = point + log_scale * regression.scale_direction
    return replace(state, point=point, additive=additive, cached_rows=state.rows)


def take_newton_steps(
    state: ModelState, max_steps: int, workers: Workers, report: ReportStep
) -> RoundResult:
    """Take up to `max_steps` steps. Raise ZeroLikelihoodError if the likelihood is 0 at `state`."""
    structure, point, profile = state.structure, state.point, None
    if state.additive:
        point = insert_coordinates(structure, point, np.zeros(1))
        structure = append_component(
            structure, state.additive.effects.freeze_variances(state.additive.column_sds)
        )
    candidate = Candidate(structure, state.solver, point, state.guide, state.sites)
    likelihood = LogLikelihood(candidate, state.rows, holds_sites=True)
    if structure.transform and state.tunes_power and max_steps and state.solver == "exact":
        profile = PowerProfile(state.problem, structure.transform)
    bounds = config.NEWTON_TOLERANCE, config.MAX_NEWTON_TOLERANCE
    tolerance = float(np.clip(config.NEWTON_TOLERANCE_PER_ROW * len(state.rows), *bounds))
    objective = Objective(likelihood, profile)
    fit = maximise_posterior(
        objective, workers, tolerance, max_steps, lambda fit: report(state, fit)
    )
    if fit is None:
        raise ZeroLikelihoodError
    result = RoundResult.from_fit(state, fit)
    if isinstance(likelihood.solver, HeldSites):
        # An interval's site follows the fitted noise and the fitted power.
        rows, sites = (
            result.state.rows,
            likelihood.solver.compute_sites(likelihood.build_covariance(fit.point)),
        )
        sites = replace(sites, y=sites.y + (rows.y - state.rows.y))
        result = replace(result, state=replace(result.state, sites=sites, cached_rows=rows))
    return result


def _get_sites(state: ModelState) -> Sites | None:
    if state.sites or not isinstance(state.rows, LatentObservations):
        return state.sites
    return Sites.from_counts(
        state.rows, state.structure.compute_noise_variance(state.point) / state.rows.weight
    )
