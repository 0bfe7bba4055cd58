"""The pointwise log likelihood of posterior draws, with f integrated out."""

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Normal
from gpwidget.posterior.loo import compute_log_probability, get_censoring, get_observed
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior
from gpwidget.runtime.workers import Workers

# Limits for thinning: the draw count, factorisation operations, and entries (draws × rows).
_MAX_DRAWS, _MAX_OPERATIONS, _MAX_ENTRIES = 2000, 1e11, 2e7
_MIN_DRAWS = 100


def select_draw_indices(posterior: Posterior) -> Ints:
    """Return evenly spaced indices into each chain: all of them, if the budgets allow."""
    chain_count, draw_count = posterior.result.draws.candidates.shape
    operations = len(posterior.result.problem.observations) ** 3
    budget = min(_MAX_DRAWS, _MAX_OPERATIONS / operations, _MAX_ENTRIES / len(posterior.table.y))
    count = min(draw_count, int(np.ceil(max(budget, _MIN_DRAWS) / chain_count)))
    return np.linspace(0, draw_count - 1, count).round().astype(np.intp)


def compute_log_likelihood(posterior: Posterior, draw_indices: Ints) -> Floats:
    """Return log p(y_i | the other rows, hyperparameters), shaped (chain, draw, row).

    With f integrated out the rows are dependent, and this conditional density is the term by
    which importance sampling leaves row i out.
    """
    y, trials = get_observed(posterior, slice(None))

    def evaluate_draw(index: tuple[int, int]) -> Floats:
        gp = posterior.build_gp(*index)
        mean, variance, noise = np.array(gp.compute_loo_moments())[:, None]
        predictive = Mixture([gp]).build_distribution(
            Normal(mean, variance), noise, "prediction", trials
        )
        return compute_log_probability(predictive, y, get_censoring(posterior, slice(None)))

    chain_count = len(posterior.result.draws.candidates)
    indices = [(chain, int(draw)) for chain in range(chain_count) for draw in draw_indices]
    with Workers(posterior.n_jobs).open_pool() as workers:
        results = workers.map(evaluate_draw, indices, posterior.likelihoods[0].cost)
    return np.reshape(results, (chain_count, len(draw_indices), len(y)))
