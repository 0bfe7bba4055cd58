"""Entry points that fit a model, refit it with more rows, or extend it with more draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpwidget.fitting import config
from gpwidget.fitting.detail import estimate_detail_fraction
from gpwidget.fitting.mean import match_mean
from gpwidget.fitting.mode import ModeSearch
from gpwidget.fitting.provisional import ProvisionalReporter
from gpwidget.fitting.rounds import take_newton_steps
from gpwidget.fitting.spec import ModelSpec
from gpwidget.fitting.state import AdditiveState, ModelState, RoundResult
from gpwidget.inference.additive import remove_effects
from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.inference.mcmc.adaptation import adapt_transition
from gpwidget.inference.problem import Problem
from gpwidget.inference.result import (
    FitResult,
    Report,
    add_draws,
    initialise_result,
    sample_until_converged,
)
from gpwidget.model.additive_effects import get_additive_effects
from gpwidget.runtime.workers import Workers


def fit_model(
    problem: Problem,
    specs: Sequence[ModelSpec],
    workers: Workers,
    report: Report,
    previous: FitResult | None = None,
) -> FitResult:
    """Fit the model, and call `report` with the phase and each intermediate result. If given, the
    mode of a `previous` result on nearly the same rows starts the search."""
    reporter = ProvisionalReporter(problem, workers, report)
    search = ModeSearch(
        replace(problem, pseudo=None) if problem.pseudo else problem, workers, reporter
    )
    start = previous and _resume_from(previous, problem, specs)
    with reporter.redraw_between_steps():
        mode = search.resume_search(start) if start else search.find_mode(specs)
        mode = match_mean(mode, workers)
        reporter.report_round("warmup", mode)
        likelihood = _build_likelihood(mode)
        fit_result = _warm_up(mode, likelihood, [problem.sampling.seed], workers)
    if previous and start:
        fit_result = replace(
            fit_result, rows_searched=previous.rows_searched or len(previous.problem.table.y)
        )
    draws = problem.sampling.draws
    return _sample_posterior(
        fit_result, likelihood, None if isinstance(draws, str) else draws, workers, report
    )


def extend_fit(
    fit_result: FitResult, draws: int | None, workers: Workers, report: Report
) -> FitResult:
    """Add `draws` per chain. None doubles them, then continues until the chains converge."""
    likelihood = fit_result.build_likelihoods()[0]
    if fit_result.sampler is None:
        mode = take_newton_steps(_restore_state(fit_result), 0, workers, lambda state, fit: None)
        # Reusing the original seed would duplicate the existing draws.
        adapted = _warm_up(
            mode, likelihood, [fit_result.problem.sampling.seed, len(fit_result.draws)], workers
        )
        fit_result = replace(fit_result, sampler=adapted.sampler, chains=adapted.chains)
        # The combined draws are approximate if either the old or the new sampler is approximate.
        if adapted.sampler and not adapted.sampler.is_exact:
            fit_result = replace(
                fit_result, method=adapted.method, surrogate_error=adapted.surrogate_error
            )
    return _sample_posterior(fit_result, likelihood, draws, workers, report)


def _sample_posterior(
    fit_result: FitResult,
    likelihood: LogLikelihood,
    draws: int | None,
    workers: Workers,
    report: Report,
) -> FitResult:
    if draws is None:
        return sample_until_converged(fit_result, likelihood, workers, report)
    return add_draws(fit_result, likelihood, draws, workers, report)


def _warm_up(
    mode: RoundResult, likelihood: LogLikelihood, entropy: list[int], workers: Workers
) -> FitResult:
    problem, seed = mode.state.problem, np.random.SeedSequence(entropy)
    inclusion = np.where(mode.inclusion > config.CERTAIN_INCLUSION, 1, mode.inclusion)
    arguments = mode.proposals, inclusion, mode.state.sites, problem, seed
    return initialise_result(
        problem, likelihood, adapt_transition(likelihood, *arguments, workers), workers
    )


def _build_likelihood(mode: RoundResult) -> LogLikelihood:
    """Return the likelihood with the extrapolation ranges and the detail fraction at the mode."""
    state = mode.state
    structure = state.structure
    if state.solver != "exact" and not state.problem.has_sites:
        structure = replace(structure, detail=estimate_detail_fraction(mode))
    if additive := state.additive:
        columns = state.rows.get_features(additive.effects.features)
        evaluation = mode.fit.evaluation
        precisions = 1 / evaluation.residual_variances
        weights = additive.column_sds**2 * ((evaluation.residuals * precisions) @ columns)
        signals = weights**2 * (precisions @ columns**2)
        power = structure.transform.power if structure.transform else 1.0
        effects = additive.effects.with_extrapolation_ranges(signals, state.rows, power)
        state.rows.share_features(additive.effects.features, effects.features)
        additive = replace(additive, effects=effects)
    return LogLikelihood(
        replace(state, structure=structure, additive=additive).build_candidate(), state.rows
    )


def _restore_state(fit_result: FitResult) -> ModelState:
    """Return the search state at the mode of the first candidate of `fit_result`."""
    base, additive = remove_effects(fit_result.candidates[0]), None
    if effects := get_additive_effects(fit_result.structure):
        coordinates = fit_result.draws.points[..., fit_result.structure.layout.bandwidths[-1]]
        additive = AdditiveState.from_coordinates(
            effects, coordinates[0, -config.PILOT_SWEEP_COUNT :]
        )
    return ModelState(
        fit_result.problem,
        base.solver,
        base.structure,
        base.reference_point,
        additive,
        guide=base.guide,
    )


def _resume_from(
    previous: FitResult, problem: Problem, specs: Sequence[ModelSpec]
) -> ModelState | None:
    """Return the mode of `previous` as a state of `problem`, or None if the parameters differ or
    the row count has grown by more than MAX_RESUMED_GROWTH."""
    searched_count = previous.rows_searched or len(previous.problem.table.y)
    if previous.provisional or len(problem.table.y) > config.MAX_RESUMED_GROWTH * searched_count:
        return None
    state = _restore_state(previous)
    point, old = state.point[: state.structure.layout.noise_weights.start], state.structure
    old_count = len(state.additive.effects.initial_coordinates) if state.additive else 0
    for spec in specs:
        structure, effects = spec.structure, spec.effects
        sizes = structure.layout.size, len(effects.initial_coordinates) if effects else 0
        if structure.choices != old.choices or sizes != (len(point), old_count):
            continue
        if structure.transform:
            power = old.transform.power if old.transform else 1.0
            structure = replace(structure, transform=replace(structure.transform, power=power))
        additive = None
        if effects and state.additive:
            additive = AdditiveState.from_coordinates(effects, state.additive.states[:, 1:])
        structure = problem.standardise_structure(structure)
        return replace(
            state,
            structure=structure,
            point=point,
            additive=additive,
            tunes_power=bool(structure.transform) and problem.may_tune_power,
        )
    return None
