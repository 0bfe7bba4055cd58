"""Advances several chains in short slices, between which a fit can report progress or stop."""

from collections.abc import Iterator
from functools import partial

from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.inference.mcmc.draws import Draws
from gpwidget.inference.mcmc.transition import Chain, Transition, is_compiled
from gpwidget.runtime.workers import Workers

# Nominal seconds per slice, over all chains.
SLICE_COST = 0.2


def advance_in_slices(
    transition: Transition,
    likelihood: LogLikelihood,
    chains: tuple[Chain, ...],
    count: int,
    workers: Workers,
) -> Iterator[tuple[tuple[Chain, ...], Draws]]:
    """Advance every chain by `count` draws. Yield the chains and draws after each batch."""
    cost = transition.estimate_cost(likelihood)
    slice_length = max(1, int(SLICE_COST / (cost * len(chains))))
    for start in range(0, count, slice_length):
        workers.check_stopped()
        length = min(slice_length, count - start)
        takes_gil = transition.is_exact and (transition.regression or not is_compiled(likelihood))
        task_cost = likelihood.cost if takes_gil else length * cost
        task = partial(transition.advance_chain, count=length)
        results = workers.dispatch_tasks(task, likelihood, chains, task_cost)
        workers.evaluations += sum(result.evaluations for result in results)
        chains = tuple(result.chain for result in results)
        yield chains, Draws.concatenate_parts([result.draws for result in results], 0)


def advance_chains(
    transition: Transition,
    likelihood: LogLikelihood,
    chains: tuple[Chain, ...],
    count: int,
    workers: Workers,
) -> tuple[tuple[Chain, ...], Draws]:
    slices = list(advance_in_slices(transition, likelihood, chains, count, workers))
    return slices[-1][0], Draws.concatenate_parts([draws for _, draws in slices], 1)
