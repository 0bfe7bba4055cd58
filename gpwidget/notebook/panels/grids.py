"""Evaluation grids along an axis, fine enough not to alias seasonal components."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpwidget._types import Floats
from gpwidget.notebook.encoding import Payload
from gpwidget.notebook.panels.axes import Axis, Window

MAX_POINTS = 600
_POINTS_PER_CYCLE = 12
_CYCLES_IN_DETAIL = 3
_MIN_BINS = 80
_MAX_PROBES_PER_BIN = 200


@dataclass(frozen=True)
class Grid:
    """Grid `positions`, rounded so that tick labels with `precision` represent them exactly.

    If `is_envelope`, they alternate between a local minimum and the adjacent maximum.
    """

    positions: Floats
    precision: float
    is_envelope: bool = False

    @property
    def payload(self) -> Payload:
        return {"grid": self.positions, "precision": self.precision, "envelope": self.is_envelope}


def make_uniform_grid(axis: Axis, window: Window, points: int) -> Grid:
    """Return every level of a factor, or about `points` evenly spaced positions."""
    if axis.levels:
        return Grid(np.arange(len(axis.levels), dtype=float), 1.0)
    return _round_grid(axis, window, np.linspace(*window, points))


def make_adaptive_grid(axis: Axis, window: Window, points: int) -> Grid:
    """Return about `points` positions in `window`, denser where the rows are."""
    if axis.levels or not axis.values.size:
        return make_uniform_grid(axis, window, points)
    fine = np.linspace(*window, 400)
    progress = 2 * np.linspace(0, 1, len(fine)) + np.mean(axis.values < fine[:, None], axis=1)
    positions = np.interp(np.linspace(progress[0], progress[-1], points), progress, fine)
    return _round_grid(axis, window, positions)


def make_seasonal_grid(
    axis: Axis,
    window: Window,
    points: int,
    periods: Floats,
    predict_mean: Callable[[Floats], Floats],
) -> Grid:
    """Return a grid that resolves every cycle or, above MAX_POINTS, the mean's envelope."""
    cycles = (window[1] - window[0]) / periods
    required_points = _POINTS_PER_CYCLE * cycles
    fast = required_points > MAX_POINTS
    if not fast.any():
        return make_uniform_grid(axis, window, max(points, int(required_points.max())))
    # Each bin spans one cycle of every fast season, and the bins resolve the slow seasons.
    bins = int(
        min(required_points[~fast].max(initial=_MIN_BINS), cycles[fast].min(), MAX_POINTS / 2)
    )
    longest, shortest = periods[fast].max(), periods.min()
    count = min(int(_POINTS_PER_CYCLE * longest / shortest), _MAX_PROBES_PER_BIN)
    starts = np.linspace(window[0], window[1] - longest, bins)
    probes = starts[:, None] + np.linspace(0, longest, count, endpoint=False)
    step = axis.get_step(window, _MIN_BINS * shortest)
    positions, indices = np.unique(
        axis.scale.round_positions(probes.ravel(), step, window), return_inverse=True
    )
    indices = indices.reshape(probes.shape)
    means = predict_mean(positions)[indices]
    extremes = np.take_along_axis(indices, np.c_[means.argmin(1), means.argmax(1)], axis=1)
    return Grid(positions[extremes.ravel()], axis.scale.get_precision(step), is_envelope=True)


def get_last_cycles(window: Window, period: float) -> Window:
    """Return the last _CYCLES_IN_DETAIL periods of `window`."""
    return max(window[0], window[1] - _CYCLES_IN_DETAIL * period), window[1]


def _round_grid(axis: Axis, window: Window, positions: Floats) -> Grid:
    step = axis.get_step(window)
    return Grid(
        np.unique(axis.scale.round_positions(positions, step, window)),
        axis.scale.get_precision(step),
    )
