"""Interventional Shapley values of a prediction, by sampling permutations of the inputs.

A path starts at a training row and switches its inputs to the explained row's, one at a time in a
random order. An input's Shapley value is the mean change at its switch (Štrumbelj and Kononenko,
2014).
"""

from dataclasses import dataclass

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Mixed, Normal
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.estimands.contrasts import compute_mean_response
from gpwidget.posterior.incomplete import with_imputation
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import impute_rows, sample_row_indices

_MAX_INPUTS = 1000
# Evaluation budgets. The estimate divides its points among all draws; the interval evaluates the
# same points under each of _INTERVAL_DRAWS draws.
_ESTIMATE_POINTS = 16_384
_INTERVAL_POINTS = 768
_INTERVAL_DRAWS = 16


@dataclass(frozen=True)
class ShapleyValues:
    baseline: float  # the mean prediction over the training rows, at the typical offset
    bands: Floats  # shaped (row, input, 3): the contribution and its lower and upper bounds


def compute_shapley_values(posterior: Posterior, rows: Floats, level: float) -> ShapleyValues:
    """Return the Shapley values at the encoded `rows`, of y's mean if Gaussian and else of f."""
    table = posterior.table
    is_used = np.any([gp.used_inputs for gp in posterior.mixture.gps], axis=0)
    is_used[[input for term in table.terms if term.label for input in term.inputs]] = True
    inputs = np.flatnonzero(is_used)
    if len(inputs) > _MAX_INPUTS:
        raise ValueError(
            f"explain takes a model that uses at most {_MAX_INPUTS:,} inputs, not "
            f"{len(inputs):,}. Use gradient."
        )
    background = table.given[sample_row_indices(posterior)]
    distinct, counts = np.unique(sample_row_indices(posterior), return_counts=True)
    baseline = float(np.average(_predict_rows(posterior, table.given[distinct]), weights=counts))
    bands = np.zeros((*rows.shape, 3))
    for index, prediction in enumerate(_predict_rows(posterior, rows) if len(inputs) else ()):
        bands[index, inputs] = _explain_row(
            posterior, rows[index], background, inputs, prediction - baseline, level
        )
    return ShapleyValues(baseline, bands)


def _predict_rows(posterior: Posterior, rows: Floats) -> Floats:
    mixture = with_imputation(posterior.mixture, rows)
    if posterior.result.problem.has_noise:
        return mixture.predict_mean(rows)
    return mixture.map_batches(
        lambda batch: mixture.weights @ mixture.predict_latent_mean(rows[batch]), rows
    )


def _explain_row(
    posterior: Posterior, row: Floats, background: Floats, inputs: Ints, total: float, level: float
) -> Floats:
    """Return the bands of `inputs`, shaped (input, 3), with contributions that sum to `total`."""
    mixture = posterior.mixture.thin_draws(max(_ESTIMATE_POINTS // (2 * len(inputs)), 1))
    path_count = max(_ESTIMATE_POINTS // (len(inputs) + 1), 2 * len(mixture.gps))
    # A multiple of len(background) paths has no Monte Carlo error for an additive input.
    if path_count >= len(background) >= len(mixture.gps):
        path_count -= path_count % len(background)
    starts = impute_rows(posterior.table, np.resize(background, (path_count, len(row))))
    ends = impute_rows(posterior.table, np.tile(row, (path_count, 1)))
    ranks = np.random.default_rng(0).random((path_count, len(inputs))).argsort(axis=1)

    def compute_changes(gp: ConditionalGP, paths: Ints) -> tuple[Floats, Floats, Floats]:
        """Return each input's change, shaped (path, input), the points and the slopes there."""
        is_switched = np.zeros((len(paths), len(inputs) + 1, len(row)), bool)
        is_switched[..., inputs] = ranks[paths, None] < np.arange(len(inputs) + 1)[:, None]
        points = np.where(is_switched, ends[paths, None], starts[paths, None]).reshape(-1, len(row))
        if gp.problem.has_noise:
            means, slopes = compute_mean_response(gp, points)
        else:
            means, slopes = gp.predict_mean(points), np.ones(len(points))
        changes = np.diff(means.reshape(len(paths), -1), axis=1)
        return np.take_along_axis(changes, ranks[paths], axis=1), points, slopes

    def compute_moments(gp: ConditionalGP) -> tuple[Floats, Floats]:
        paths = np.arange(np.clip(_INTERVAL_POINTS // (len(inputs) + 1), 1, path_count))
        changes, points, slopes = compute_changes(gp, paths)
        steps = np.arange(len(inputs) + 1) - ranks[paths].T[..., None]
        signs = (1.0 * (steps == 1) - (steps == 0)).reshape(len(inputs), -1)
        return changes.mean(axis=0), gp.compute_sum_variances(
            points, signs * slopes / len(paths), None
        )

    batches = np.array_split(np.arange(path_count), len(mixture.gps))
    paths_by_gp = dict(zip(mixture.gps, batches, strict=True))
    seconds = 1e-8 * _INTERVAL_POINTS * len(mixture.gps[0].covariance.noise)
    changes = mixture.map_draws(lambda gp: compute_changes(gp, paths_by_gp[gp])[0], seconds)
    estimates = mixture.weights @ [batch.mean(axis=0) for batch in changes]
    errors = np.vstack(changes).var(axis=0) / path_count
    # Make the estimates sum to `total`, distributing the difference by Monte Carlo variance.
    estimates += (total - estimates.sum()) * (errors + 1e-300) / (errors + 1e-300).sum()

    subset = mixture.thin_draws(_INTERVAL_DRAWS)
    means, variances = np.swapaxes(subset.map_draws(compute_moments, seconds), 0, 1)
    centred = Normal(means - subset.weights @ means + estimates, variances + errors)
    return np.transpose(Mixed((subset.weights[:, None],), (centred,)).compute_band(level))
