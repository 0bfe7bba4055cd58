"""Leave-one-group-out predictions in closed form.

The variances and lengthscales keep their posterior given all rows.
"""

from dataclasses import replace

import numpy as np

from gpwidget._ext import linalg
from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Normal
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.loo import LeaveOneOut, get_observed, score_predictions
from gpwidget.posterior.posterior import Posterior
from gpwidget.solvers import MAX_EXACT_ROWS
from gpwidget.solvers.dense import Dense
from gpwidget.solvers.groups.prediction import GivenGroups
from gpwidget.solvers.plans import ALWAYS_DENSE_ROWS

_MAX_DRAWS = 32
_MAX_ENTRIES = 500_000


def predict_left_out_groups(posterior: Posterior, labels: Ints) -> LeaveOneOut:
    """Predict each group from the others. `labels` holds each row's group, numbered from 0."""
    mixture = posterior.mixture.thin_draws(int(np.clip(_MAX_ENTRIES // len(labels), 2, _MAX_DRAWS)))
    # A cell is a pair of a distinct row and a label, so pooled rows are split by group.
    pairs = np.c_[posterior.result.problem.groups.group, labels]
    cells, cell = np.unique(pairs, axis=0, return_inverse=True)

    table, values = posterior.table, posterior.table.values.copy()
    for id in table.schema.ids:
        if len(np.unique(np.c_[values[:, id], labels], axis=0)) == len(table.schema.levels[id]):
            values[:, id] = np.inf  # each of its groups is left out entirely, so it is a new level

    def compute_moments(gp: ConditionalGP) -> tuple[Floats, ...]:
        mean, variance = _predict_cells(gp, cells, cell.ravel())[:, cell.ravel()]
        structure, noise = gp.structure, gp.compute_loo_moments()[2]
        mean = structure.centre + structure.scale * mean + gp.problem.offsets
        return mean, variance * gp.variance_unit, gp.compute_group_variances(values)[1], noise

    means, variances, new_group_variances, noise = np.array(
        mixture.map_draws(compute_moments, 1e-3)
    ).transpose(1, 0, 2)
    trials = get_observed(posterior, slice(None))[1]
    predicted = mixture.build_distribution(
        Normal(means, variances, new_group_variances), noise, "prediction", trials
    )
    return score_predictions(posterior, predicted, slice(None), slice(None))


def _predict_cells(gp: ConditionalGP, cells: Ints, cell: Ints) -> Floats:
    """Return the mean and variance of f at each of the `cells`, in the solver's units."""
    if isinstance(gp.conditional, Dense) and len(cells) == len(gp.conditional.y):
        return _compute_block_loo_moments(gp.conditional, cells[:, 1])
    if isinstance(gp.conditional, GivenGroups) and len(cells) == len(gp.covariance.noise):
        grouping, labels = gp.conditional.model.grouping, cells[:, 1]
        pairs = np.unique(np.c_[grouping.ids, labels], axis=0)
        if len(pairs) == len(grouping.unique_ids) == labels.max() + 1:
            return gp.conditional.model.compute_group_out_moments()
    if isinstance(gp.problem, LatentProblem) or len(cells) > ALWAYS_DENSE_ROWS:
        raise ValueError(
            f"Beyond {ALWAYS_DENSE_ROWS:,} distinct rows, or {MAX_EXACT_ROWS:,} of labels or "
            "counts, loo(groups=) takes only the g of the model's (1 | g) that has the most "
            "groups. For labels and counts, rows with equal inputs must also lie in the same group."
        )
    problem, structure = gp.problem.apply_transform(gp.structure.transform), gp.structure
    rows, fitted = cells[:, 0], problem.groups.counted & ~problem.outlying
    weights = (
        (fitted + 1e-9) * problem.weights / problem.known_noise_sd**2
    )  # a cell may hold only duplicates
    totals = np.bincount(cell, weights)
    y = np.bincount(cell, weights * (problem.y - problem.offsets)) / totals
    y, noise = (y - structure.centre) / structure.scale, gp.covariance.noise
    if problem.has_sites:  # the pooled rows are identical, so each cell has a share of their site
        sites = gp.compute_sites()
        y, noise = sites.y[rows], sites.noise
    noise = noise[rows] * np.bincount(rows, totals)[rows] / totals
    covariance = replace(gp.covariance.select_rows(rows), noise=noise)
    return _compute_block_loo_moments(Dense(covariance, y), cells[:, 1])


def _compute_block_loo_moments(dense: Dense, labels: Ints) -> Floats:
    """Return each block's mean and variance given the others, from its block of the precision."""
    precision, moments = dense.factor.copy(order="F"), np.empty((2, len(labels)))
    linalg.invert(precision)
    order = np.argsort(labels, kind="stable")
    counts = np.unique(labels, return_counts=True)[1]
    sizes = np.repeat(counts, counts)
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)
        lower = np.tril(precision[rows[:, :, None], rows[:, None]])
        covariance = np.linalg.inv(lower + np.tril(lower, -1).mT)
        variance = np.einsum("gii->gi", covariance)
        moments[0, rows] = dense.y[rows] - np.vecdot(covariance, dense.weights[rows][:, None])
        moments[1, rows] = np.maximum(variance - dense.covariance.noise[rows], 0)
    return moments
