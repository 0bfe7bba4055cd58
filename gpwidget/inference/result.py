"""The result of a fit, and sampling from a fixed transition until the chains converge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpwidget._types import Ints
from gpwidget.inference.diagnostics import MIN_ESS, Diagnostics, compute_ess_and_rhat, has_converged
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.inference.mcmc.adaptation import AdaptationResult
from gpwidget.inference.mcmc.chains import advance_chains, advance_in_slices
from gpwidget.inference.mcmc.draws import Draws
from gpwidget.inference.mcmc.transition import Chain, Transition
from gpwidget.inference.problem import Problem
from gpwidget.model.structure import Structure
from gpwidget.runtime.workers import Workers

# With draws="auto", sampling stops after this many draws per chain.
DRAW_BUDGET = 16_000
# Sampling also stops after TIME_BUDGET nominal seconds of evaluations, within EVALUATION_BUDGETS.
TIME_BUDGET, EVALUATION_BUDGETS = 60, (3_000, 500_000)
# Draws over all chains before convergence is first checked: few fits converge with fewer.
INITIAL_DRAW_COUNT = 600
# After a failed convergence check, the chains are lengthened by a fraction within these bounds.
GROWTH_BOUNDS = 0.3, 1.0
_WARM_UP = "warm-up"


@dataclass(frozen=True)
class FitResult:
    """A fit's draws. `sampler` and `chains` are a cache; extending without them repeats warm-up."""

    problem: Problem
    candidates: tuple[Candidate, ...]
    draws: Draws
    evaluations: int
    method: str = _WARM_UP
    surrogate_error: float = float("nan")
    rows_searched: int | None = None  # the row count when starts were compared, if rows were added
    representatives: Ints | None = None  # flat indices of the draws used to predict; set on saving
    sampler: Transition | None = None
    chains: tuple[Chain, ...] = ()

    @property
    def provisional(self) -> bool:
        """Whether the draws come from the search or from warm-up, and are only for display."""
        return self.method == _WARM_UP

    @property
    def structure(self) -> Structure:
        """The first candidate's structure. All candidates have the same layout."""
        return self.candidates[0].structure

    @cached_property
    def diagnostics(self) -> Diagnostics:
        ess, rhat = 0.0, np.inf
        if not self.provisional:
            ess, rhat = compute_ess_and_rhat(self.draws, self.structure.layout.selectable)
        converged = has_converged(ess, rhat) and self.method != "unverified"
        return Diagnostics(
            ess,
            rhat,
            converged,
            self.evaluations,
            self.surrogate_error,
            self.method,
            len(self.draws),
        )

    def build_likelihoods(self) -> list[LogLikelihood]:
        return [
            LogLikelihood(candidate, self.problem.build_observations(candidate.structure))
            for candidate in self.candidates
        ]


Report = Callable[[str, FitResult], None]


def initialise_result(
    problem: Problem, likelihood: LogLikelihood, adaptation: AdaptationResult, workers: Workers
) -> FitResult:
    """Return a result without draws, whose chains have made the requested warm-up draws."""
    transition, chains, warmup = adaptation.transition, adaptation.chains, problem.sampling.warmup
    if warmup and not isinstance(warmup, str):
        chains = advance_chains(transition, likelihood, chains, warmup, workers)[0]
    shape = len(chains), 0
    draws = Draws(
        np.empty(shape, np.intp), np.empty((*shape, likelihood.layout.size)), np.empty(shape)
    )
    fit_result = FitResult(
        problem, (likelihood.candidate,), draws, workers.evaluations, transition.method
    )
    return replace(
        fit_result,
        surrogate_error=adaptation.approximation_error,
        sampler=transition,
        chains=chains,
    )


def add_draws(
    fit_result: FitResult, likelihood: LogLikelihood, count: int, workers: Workers, report: Report
) -> FitResult:
    """Return `fit_result` with `count` more draws per chain."""
    assert fit_result.sampler
    for chains, draws in advance_in_slices(
        fit_result.sampler, likelihood, fit_result.chains, count, workers
    ):
        draws = Draws.concatenate_parts([fit_result.draws, draws], 1)
        fit_result = replace(
            fit_result,
            draws=draws,
            chains=chains,
            evaluations=workers.evaluations,
            representatives=None,
        )
        report("sampling", fit_result)
    return fit_result


def sample_until_converged(
    fit_result: FitResult, likelihood: LogLikelihood, workers: Workers, report: Report
) -> FitResult:
    """Double the draws, then continue until the chains converge or a budget is exhausted."""
    max_evaluations = workers.evaluations + np.clip(
        TIME_BUDGET / likelihood.cost, *EVALUATION_BUDGETS
    )
    max_length = len(fit_result.draws) + DRAW_BUDGET
    count = max(len(fit_result.draws), -(-INITIAL_DRAW_COUNT // len(fit_result.chains)))
    while True:
        fit_result = add_draws(
            fit_result, likelihood, min(count, max_length - len(fit_result.draws)), workers, report
        )
        is_exhausted = workers.evaluations >= max_evaluations or len(fit_result.draws) >= max_length
        if has_converged(fit_result.diagnostics.ess, fit_result.diagnostics.rhat) or is_exhausted:
            return fit_result
        shortfall = MIN_ESS / max(fit_result.diagnostics.ess, 1) - 1
        count = int(len(fit_result.draws) * np.clip(shortfall, *GROWTH_BOUNDS)) + 1
