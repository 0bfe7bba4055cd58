"""Estimates the variation of f that a fit has counted as noise.

One bandwidth per input cannot fit both a large low-frequency effect and a small high-frequency one,
so the likelihood treats the latter as noise. Unlike noise, it correlates the residuals of rows that
are close in one or two inputs. Their covariance within the cells of a grid estimates its variance,
as in a one-way analysis of variance.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.stats import rankdata

from gpwidget._types import Floats, Ints
from gpwidget.fitting.state import RoundResult
from gpwidget.model.log_priors import LogPrior

_MAX_ROWS = 20_000
_MAX_INPUTS = 40
_ROWS_PER_CELL = 16
# Standard errors added to sqrt(2 log(grid count)), the approximate maximum score under the null.
_MARGIN = 2.0


def estimate_detail_fraction(mode: RoundResult) -> float:
    """Return the fraction of a learned noise variance that is variation of f; otherwise 0."""
    likelihood, evaluation = mode.fit.objective.likelihood, mode.fit.evaluation
    if not isinstance(likelihood.structure.noise, LogPrior):
        return 0.0
    sample = np.random.default_rng(0).permutation(len(evaluation.residuals))[:_MAX_ROWS]
    sds = np.sqrt(evaluation.residual_variances[sample])
    noise = likelihood.structure.compute_noise_variance(evaluation.point, likelihood.basis)[sample]
    inputs = likelihood.structure.components[0].features.used_inputs[:_MAX_INPUTS]
    values = likelihood.observations.values[np.ix_(sample, inputs)]
    shared = estimate_structured_variance(values, evaluation.residuals[sample] / sds)
    return float(min(shared / np.mean(np.sqrt(noise) / sds) ** 2, 1))


def estimate_structured_variance(values: Floats, residuals: Floats) -> float:
    """Return the residual variance due to significant effects of one or two columns.

    The strongest are removed first, so that correlated columns do not count an effect twice.
    """
    side = int((len(values) / _ROWS_PER_CELL) ** 0.5) + 1
    bins = (rankdata(values.T, "min", axis=1).astype(np.intp) - 1) * side // len(values)
    residuals, total = residuals - residuals.mean(), 0.0
    pairs = list(combinations_with_replacement(bins, 2))
    threshold = np.sqrt(2 * np.log(len(pairs) + 1)) + _MARGIN
    scores = np.array(
        [_compute_within_cell_covariance(a * side + b, residuals)[1] for a, b in pairs]
    )
    for index in np.argsort(-scores)[: np.sum(scores > threshold)]:
        cells = pairs[index][0] * side + pairs[index][1]
        covariance, score = _compute_within_cell_covariance(cells, residuals)
        if score > threshold:
            damping = max(residuals.var() / covariance - 1, 0)
            effects = np.bincount(cells, residuals)[cells] / (np.bincount(cells)[cells] + damping)
            residuals, total = residuals - effects, total + covariance
    return total


def _compute_within_cell_covariance(cells: Ints, residuals: Floats) -> tuple[float, float]:
    """Return the mean product of two `residuals` that share a cell, and its z-score. Rows have
    equal weights, and may have unequal variances."""
    counts, squares = np.bincount(cells), residuals**2
    weights, sums = (counts > 1) / np.maximum(counts - 1, 1), np.bincount(cells, squares)
    products = float(weights @ (np.bincount(cells, residuals) ** 2 - sums))
    variance = 2 * weights**2 @ np.maximum(sums**2 - np.bincount(cells, squares**2), 0)
    return products / max(counts[counts > 1].sum(), 1), products / np.sqrt(variance + 1e-300)
