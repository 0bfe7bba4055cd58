"""The search for the posterior mode: the best of a few starts, on growing samples of the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import entr, ndtr

from gpwidget.fitting import config
from gpwidget.fitting.likelihood_parameters import update_likelihood_parameters
from gpwidget.fitting.missing import update_missing_noise
from gpwidget.fitting.noise import update_log_variance_basis
from gpwidget.fitting.outliers import add_extra_noise, update_outliers
from gpwidget.fitting.rounds import (
    ReportStep,
    ZeroLikelihoodError,
    take_newton_steps,
    update_additive_effects,
)
from gpwidget.fitting.spec import ModelSpec
from gpwidget.fitting.starts import build_starts
from gpwidget.fitting.state import ModelState, RoundResult
from gpwidget.fitting.subset import restore_inputs, update_subset
from gpwidget.inference.log_likelihood import Candidate
from gpwidget.inference.problem import Problem
from gpwidget.model.additive_effects import compute_log_size_prior
from gpwidget.model.structure import compute_log_subset_prior
from gpwidget.runtime.workers import Workers


class ModeSearch:
    def __init__(self, problem: Problem, workers: Workers, report: ReportStep) -> None:
        self._problem, self._workers, self._report = problem, workers, report

    def find_mode(self, specs: Sequence[ModelSpec]) -> RoundResult:
        first, *later = _list_stage_sizes(self._problem)
        problem, solver = self._select_stage(first)
        result = self._compare_starts(specs, add_extra_noise(problem), solver)
        # Detect outliers with the best start, then compare again: outliers distort every start.
        if (problem := update_outliers(result, result.state, True).problem).outlying.any():
            result = self._compare_starts(specs, problem, solver)
        for row_count in later:
            result = self._evaluate_stage(result.state, row_count)
            if row_count < later[-1]:
                result = self._run_round(_update_state(result, True))
        return self._run_until_converged(result)

    def resume_search(self, state: ModelState) -> RoundResult:
        """Find the mode from a `state` that was fitted to other rows."""
        return self._run_until_converged(
            self._evaluate_stage(state, len(self._problem.observations))
        )

    def _evaluate_stage(self, state: ModelState, row_count: int) -> RoundResult:
        """Evaluate `state` on `row_count` rows without changing its parameters."""
        problem, solver = self._select_stage(row_count)
        if extra_variance := state.problem.extra_variance:
            problem = add_extra_noise(problem, extra_variance)
        guide = Candidate(state.structure, solver, state.point) if solver == "vecchia" else None
        state = replace(state, problem=problem, solver=solver, guide=guide, cached_rows=None)
        state = replace(state, sites=None, is_inlier=False)
        result = take_newton_steps(state, 0, self._workers, self._report)
        if (state := update_missing_noise(result, result.state)) is not result.state:
            result = take_newton_steps(state, 0, self._workers, self._report)
        return replace(result, is_screening=True)

    def _run_until_converged(self, result: RoundResult) -> RoundResult:
        """Run rounds on all rows until the gain is small and the state needs no further update."""
        is_exact = result.state.solver == "exact"
        round_count = config.MAX_ROUND_COUNT if is_exact else config.MAX_APPROXIMATE_ROUND_COUNT
        for round_index in range(round_count):
            state = _update_state(result, round_index == 0)
            # Heteroscedastic noise needs a second round: the first fits f with constant noise.
            min_round_count = 2 if state.structure.log_variance_basis else 1
            has_converged = (
                round_index >= min_round_count and result.fit.improvement < config.ROUND_TOLERANCE
            )
            if has_converged and not _should_run_round(result.state, state):
                break
            result = self._run_round(_round_power(result, update_log_variance_basis(result, state)))
        if result.state.sites:
            # Recompute the sites and the gradient, which are stale after the last Newton steps.
            result = take_newton_steps(result.state, 0, self._workers, self._report)
        return result

    def _select_stage(self, row_count: int) -> tuple[Problem, str]:
        problem, total = self._problem, len(self._problem.observations)
        if row_count == total:
            return problem, problem.select_solver()
        is_selected = np.random.default_rng(0).permutation(total) < row_count
        indices = np.flatnonzero(is_selected[problem.groups.group] & problem.groups.counted)
        return problem.select_rows(indices), problem.select_solver(row_count)

    def _compare_starts(
        self, specs: Sequence[ModelSpec], problem: Problem, solver: str
    ) -> RoundResult:
        """Return the start with the highest log evidence. All starts use the missing-input noise
        that the first one estimates, so that their evidences are comparable."""
        results: list[RoundResult] = []
        for spec in specs:
            for build_start in build_starts(spec, solver, self._workers):
                try:
                    if results:
                        results.append(self._run_start(build_start(results[0].state.problem)))
                    else:
                        results.append(self._run_first_start(build_start(problem)))
                except ZeroLikelihoodError:
                    continue
        if not results:
            raise ZeroLikelihoodError
        return max(results, key=lambda result: _estimate_log_evidence(result, len(specs) > 1))

    def _run_start(self, state: ModelState) -> RoundResult:
        result = take_newton_steps(state, config.MAX_NEWTON_STEPS, self._workers, self._report)
        return self._run_round(update_subset(result)) if state.structure.selects else result

    def _run_first_start(self, state: ModelState) -> RoundResult:
        result = self._run_round(state)
        for round_index in range(config.MAX_ROUND_COUNT):
            state = update_missing_noise(result, update_subset(result))
            if round_index and state.problem is result.state.problem:
                break
            result = self._run_round(state)
        return result

    def _run_round(self, state: ModelState) -> RoundResult:
        state = replace(state, structure=state.problem.standardise_structure(state.structure))
        state = update_additive_effects(state, self._workers)
        return take_newton_steps(state, config.MAX_NEWTON_STEPS, self._workers, self._report)


def _update_state(result: RoundResult, is_first_pass: bool) -> ModelState:
    state = restore_inputs(result) if result.is_screening else update_subset(result)
    state = update_outliers(result, state, is_first_pass)
    return update_likelihood_parameters(result, update_missing_noise(result, state))


def _should_run_round(before: ModelState, after: ModelState) -> bool:
    """Return True if the data changed or an input was added; the sampler handles deletions."""
    is_added = np.isinf(before.point) & np.isfinite(after.point)
    return after.problem is not before.problem or bool(is_added.any())


def _round_power(result: RoundResult, state: ModelState) -> ModelState:
    """Set the power to 1 if it is within IDENTITY_POWER_SDS posterior sds of 1. The transform is
    then dropped, unless it is needed to keep predictions non-negative or within limits."""
    transform = state.structure.transform
    if not (state.tunes_power and transform) or state.problem.table.schema.target.is_time:
        return state
    if abs(transform.power - 1) > config.IDENTITY_POWER_SDS * state.power_sd:
        return state
    residuals, zero = result.residuals, transform(np.zeros(1))
    negative = ndtr((zero - residuals.fit) / np.sqrt(residuals.latent_variance + residuals.noise))
    weights = result.state.problem.weights
    is_amount = negative @ weights > max(1, config.MAX_NEGATIVE_FRACTION * weights.sum())
    transform = replace(transform, power=1.0) if is_amount or transform.has_limits else None
    return replace(
        state, structure=replace(state.structure, transform=transform), tunes_power=False
    )


def _list_stage_sizes(problem: Problem) -> list[int]:
    """Return each stage's row count, skipping stages with over about half of all rows."""
    total = len(problem.observations)
    size, sizes = config.FIRST_STAGE_ROW_COUNT, []
    max_size = min((total + size // 2 - 1) // 2, config.MAX_SAMPLE_ROW_COUNT)
    while size <= max_size and problem.may_add_terms:
        sizes.append(size)
        size *= config.STAGE_GROWTH
    return [*sizes, total]


def _estimate_log_evidence(result: RoundResult, is_normalised: bool) -> float:
    """Return the log evidence, with the bandwidth prior's normaliser if `is_normalised`."""
    state, total = result.state, result.fit.log_evidence
    joint, selectable = state.structure.components[0], state.structure.layout.selectable
    total += compute_log_subset_prior(selectable.sum())[np.isfinite(state.point[selectable]).sum()]
    total += np.sum(entr(result.inclusion) + entr(1 - result.inclusion))
    if state.additive:
        included = state.additive.effects.is_included(state.additive.states[:, 1:])
        sizes, frequencies = included.sum(axis=1), included.mean(axis=0)
        count = len(frequencies)
        log_priors = compute_log_size_prior(count) + compute_log_subset_prior(count)
        total += np.mean(log_priors[sizes] - config.EFFECT_OCCAM_PENALTY * sizes)
        total += np.sum(entr(frequencies) + entr(1 - frequencies))
    if is_normalised:
        total -= joint.bandwidths.compute_log_normaliser(
            joint.affinity_kernel, state.rows.get_pairs(joint)
        )
        total -= config.SHARED_BANDWIDTH_PENALTY * (not joint.selects)
    return float(total)
