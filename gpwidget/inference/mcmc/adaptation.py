"""Warm-up: builds the transition, and checks its approximation against the exact likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.inference.additive import (
    BlockRegression,
    add_required_blocks,
    build_regression,
    find_additive_blocks,
    remove_effects,
)
from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.inference.mcmc.chains import advance_chains
from gpwidget.inference.mcmc.proposals import Proposals
from gpwidget.inference.mcmc.transition import Chain, Transition
from gpwidget.inference.problem import Problem
from gpwidget.model.additive_effects import get_additive_effects
from gpwidget.runtime.workers import Workers
from gpwidget.solvers.latent.expectation_propagation import Sites

# Draws per chain that are discarded before each check, and after the last.
BURN_IN_COUNT = 10
# Each check evaluates exact likelihoods for CHECK_COST nominal seconds, clipped to CHECK_COUNTS.
CHECK_COST, CHECK_COUNTS = 0.02, (6, 24)
# The tolerance on the sd of the approximation error, in nats per included parameter. It scales with
# the parameter count, since each marginal receives only a fraction of the error.
MAX_ERROR_PER_PARAMETER = 0.25
# The maximum correction in nats; larger ones would bias the approximation near the mode.
MAX_CORRECTION = 15.0
# After the last failed check the exact likelihood is sampled, if a draw takes at most
# MAX_EXACT_DRAW_COST nominal seconds. Otherwise the method is "unverified".
MAX_EXACT_DRAW_COST = 5e-3
# Each refinement can remove posterior mass, which later checks cannot detect. So the checks number
# from MIN_CHECK_COUNT, plus one for each CHEAP_DRAW_COST of an exact draw, to MAX_CHECK_COUNT.
MIN_CHECK_COUNT, MAX_CHECK_COUNT = 2, 8
# With a named prior and exact draws of at most this many nominal seconds, the approximation must
# meet a strict tolerance, and is skipped if the prior selects inputs or has a bandwidth for each.
CHEAP_DRAW_COST = 4e-4


@dataclass(frozen=True)
class AdaptationResult:
    transition: Transition
    chains: tuple[Chain, ...]
    approximation_error: float


def adapt_transition(
    likelihood: LogLikelihood,
    proposals: Proposals,
    inclusion: Floats,
    sites: Sites | None,
    problem: Problem,
    seed: np.random.SeedSequence,
    workers: Workers,
) -> AdaptationResult:
    """Return a transition and warmed-up chains, starting at the likelihood's reference point.
    `inclusion` is each coordinate's inclusion probability, and 1 if draws must include it."""
    base, additive_state = remove_effects(likelihood.candidate), np.empty(0)
    transition = Transition("verified", base.structure, proposals, sites=sites)
    if get_additive_effects(likelihood.structure):
        generator = np.random.default_rng(seed)
        regression, additive_state = _adapt_regression(
            likelihood, inclusion, sites, generator, workers
        )
        transition = replace(transition, regression=regression)
    state = np.append(base.reference_point, base.structure.estimate_weights(base.reference_point))
    starts = tuple(
        Chain(state, additive_state, dict(np.random.PCG64(child).state))
        for child in seed.spawn(problem.sampling.chains)
    )
    exact = replace(
        transition, method="plain" if problem.sampling.sampler == "plain" else "corrected"
    )
    exact_cost = exact.estimate_cost(likelihood)
    is_affordable = exact.method == "plain" or exact_cost <= MAX_EXACT_DRAW_COST
    is_named = problem.model.prior != "auto"
    is_strict = is_named and exact_cost <= CHEAP_DRAW_COST
    is_per_input = base.structure.selects or bool(base.structure.components[0].bandwidths.per_block)
    is_skipped = exact.method == "plain" or (is_strict and is_per_input)
    chains, error, failures = starts, float("nan"), []
    check_count = min(MIN_CHECK_COUNT + int(exact_cost / CHEAP_DRAW_COST), MAX_CHECK_COUNT)
    for check_index in range(0 if is_skipped else check_count):
        chains = advance_chains(transition, likelihood, chains, BURN_IN_COUNT, workers)[0]
        chains, draws = advance_chains(transition, likelihood, chains, BURN_IN_COUNT, workers)
        points = draws.points.reshape(-1, likelihood.layout.size)
        count = int(np.clip(CHECK_COST / likelihood.cost, *CHECK_COUNTS))
        points = points[np.linspace(0, len(points) - 1, count).astype(int)]
        errors, deviations = _measure_errors(transition, likelihood, points, workers)
        error, tolerance = float(errors.std(ddof=1)), MAX_ERROR_PER_PARAMETER
        tolerance *= 1 / 2 if is_strict else _count_parameters(likelihood, points)
        # A named prior has half the tolerance, except in late checks with no exact alternative.
        is_halved = is_named and (is_affordable or check_index < MAX_CHECK_COUNT // 2)
        if error <= (tolerance / 2 if is_halved and not is_strict else tolerance):
            return AdaptationResult(transition, chains, error)
        failures.append(AdaptationResult(replace(transition, method="unverified"), chains, error))
        transition = _refine_approximation(transition, likelihood, points, errors, deviations)
    if not is_affordable:
        return min(failures, key=lambda failure: failure.approximation_error)
    chains = advance_chains(exact, likelihood, starts, BURN_IN_COUNT, workers)[0]
    return AdaptationResult(exact, chains, error)


def _refine_approximation(
    transition: Transition,
    likelihood: LogLikelihood,
    points: Floats,
    errors: Floats,
    deviations: Floats,
) -> Transition:
    """Return `transition` corrected for `errors` at `points`, by ridge regression on `deviations`
    and the excluded additive effects. Residuals beyond 1 nat add curvature."""
    errors = np.clip(errors - errors.max(), -MAX_CORRECTION, 0)
    approximation, regression = transition.proposals.approximation, transition.regression
    features = deviations
    if regression:
        features = np.c_[features, np.isinf(points[:, likelihood.layout.bandwidths[-1]][:, 2::2])]
    else:
        approximation, errors = approximation.fit_curvature_scale(deviations, errors)
    centred, errors = features - features.mean(axis=0), errors - errors.mean()
    weighted = centred / (np.mean(features**2, axis=0) + 1e-6)
    ridge = (1 + np.count_nonzero(centred.any(axis=0))) * np.eye(len(errors))
    # Winsorising keeps one gross error from tilting the approximation near the mode.
    typical = np.clip(errors, *np.quantile(errors, [1 / 4, 3 / 4]))
    coefficients = (
        np.linalg.solve(weighted @ centred.T + ridge, typical - typical.mean()) @ weighted
    )
    residuals = errors - centred @ coefficients
    slopes, gains = np.split(coefficients, [deviations.shape[1]])
    excesses = np.maximum(np.median(residuals) - residuals - 1, 0)
    approximation = approximation.with_corrections(deviations, slopes, excesses)
    if regression:
        regression = replace(regression, deletion_costs=regression.deletion_costs - gains)
    proposals = replace(transition.proposals, approximation=approximation)
    return replace(transition, proposals=proposals, regression=regression)


def _adapt_regression(
    likelihood: LogLikelihood,
    inclusion: Floats,
    sites: Sites | None,
    generator: np.random.Generator,
    workers: Workers,
) -> tuple[BlockRegression, Floats]:
    """Return the regression at the mode without inputs of `inclusion` < 1/2, which is nearer to
    most draws, and a Gibbs state with the additive effects that the joint GP requires."""
    base, effects = remove_effects(likelihood.candidate), get_additive_effects(likelihood.structure)
    assert effects
    blocks = find_additive_blocks(base.structure, effects)
    is_included = np.isfinite(base.reference_point)
    is_required = np.isin(np.arange(len(effects.features.starts)), blocks[is_included])
    state = np.append(0, likelihood.candidate.reference_point[likelihood.layout.bandwidths[-1]])
    state = add_required_blocks(state, is_required)
    reference = np.where(inclusion < 1 / 2, -np.inf, base.reference_point)
    uncertain_blocks = blocks[np.isfinite(reference) & (inclusion < 1) & (blocks >= 0)]

    def build_regression_at(point: Floats) -> tuple[BlockRegression, Floats]:
        regression = workers.count_evaluations(build_regression)(
            base, effects, likelihood.observations, sites, point
        )
        states = regression.build_sampler(generator).draw_states(
            state, BURN_IN_COUNT // 2, is_required
        )
        return regression, regression.compute_log_bayes_factors(states[-2:], uncertain_blocks)

    regression, log_factors = build_regression_at(reference)
    if len(uncertain_blocks):
        # An additive effect can only be deleted while the joint GP lacks its input, so its Bayes
        # factor must be that without the input: the joint GP could absorb the effect.
        costs = np.zeros(len(is_required))
        costs[uncertain_blocks] = np.maximum(
            build_regression_at(np.where(inclusion < 1, -np.inf, reference))[1] - log_factors,
            0,
        )
        regression = replace(regression, deletion_costs=costs)
    return regression.tune_proposals(
        regression.build_sampler(generator).draw_states(state, BURN_IN_COUNT)
    ), state


def _measure_errors(
    transition: Transition, likelihood: LogLikelihood, points: Floats, workers: Workers
) -> tuple[Floats, Floats]:
    """Return the exact minus the approximate log likelihood at `points`, and their deviations."""
    exact = np.array(
        workers.evaluate_tasks(LogLikelihood.compute_value, likelihood, points, likelihood.cost)
    )
    approximate, deviations = transition.approximate_likelihood(likelihood, points)
    errors = exact - approximate
    # Undefined errors become large and unequal, so that they fail the check even if all are.
    lowest = errors[np.isfinite(errors)].min(initial=0)
    lowest -= len(likelihood.observations) * np.cumsum(~np.isfinite(errors))
    return np.where(np.isfinite(errors), errors, lowest), deviations


def _count_parameters(likelihood: LogLikelihood, points: Floats) -> float:
    """Return the mean number of included parameters; an additive effect counts as one."""
    counts = np.isfinite(points).mean(axis=0)
    if get_additive_effects(likelihood.structure):
        counts[likelihood.layout.bandwidths[-1]] /= 2
    return float(counts.sum())
