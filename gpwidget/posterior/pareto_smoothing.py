"""Pareto smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024)."""

import numpy as np
from scipy.special import boxcox, softmax

from gpwidget._types import Floats

_MIN_TAIL_SIZE = 5
# The shape is shrunk towards 0.5 with the weight of this many draws.
_PRIOR_SAMPLE_SIZE = 10


def compute_smoothed_ratios(log_ratios: Floats) -> tuple[Floats, Floats]:
    """Return smoothed importance ratios, shaped (draw, column), and each column's Pareto shape.

    The largest ratios are replaced by quantiles of a generalised Pareto distribution. The shape is
    inf, and the ratios are unchanged, if there are too few draws to fit one.
    """
    ratios, draw_count = np.exp(log_ratios - log_ratios.max(axis=0)), len(log_ratios)
    tail_size = int(min(draw_count / 5, 3 * np.sqrt(draw_count)))
    if tail_size < _MIN_TAIL_SIZE:
        return ratios, np.full(ratios.shape[1], np.inf)
    order = np.argsort(ratios, axis=0)[-tail_size - 1 :]
    largest = np.take_along_axis(ratios, order, axis=0)
    shapes, scales = _fit_generalized_pareto(np.maximum(largest[1:] - largest[0], 1e-100))
    survival = 1 - (np.arange(tail_size)[:, None] + 0.5) / tail_size
    quantiles = largest[0] + scales * boxcox(1 / survival, shapes)
    np.put_along_axis(ratios, order[1:], np.minimum(quantiles, 1), axis=0)
    return ratios, shapes


def _fit_generalized_pareto(excesses: Floats) -> tuple[Floats, Floats]:
    """Return the shape and scale of each ascending column, as in Zhang and Stephens (2009)."""
    size = len(excesses)
    grid_size = 30 + int(np.sqrt(size))
    steps = 1 - np.sqrt(grid_size / (np.arange(grid_size)[:, None] + 0.5))
    grid = 1 / excesses[-1] + steps / (3 * excesses[int(size / 4 + 0.5) - 1])
    grid[grid == 0] = 1e-100
    shapes = np.array([np.log1p(-theta * excesses).mean(axis=0) for theta in grid])
    theta = np.sum(grid * softmax(size * (np.log(-grid / shapes) - shapes - 1), axis=0), axis=0)
    shapes = np.log1p(-theta * excesses).mean(axis=0)
    return (size * shapes + _PRIOR_SAMPLE_SIZE / 2) / (size + _PRIOR_SAMPLE_SIZE), -shapes / theta
