"""The mean response over a grid of two inputs, with the others held fixed."""

from collections.abc import Mapping, Sequence

import numpy as np

from gpwidget._types import Floats
from gpwidget.posterior.influence.effects import (
    build_default_grid,
    check_grid_size,
    compute_typical_row,
)
from gpwidget.posterior.posterior import Posterior

_POINTS_PER_AXIS = 31


def build_surface_rows(
    posterior: Posterior,
    inputs: Sequence[int],
    grids: Sequence[Floats | None],
    at: Mapping[int, float],
) -> Floats:
    """Return a row for each pair of values of `inputs`, with the second changing fastest."""
    axes = [
        _build_default_axis(posterior, input) if grid is None else grid
        for input, grid in zip(inputs, grids, strict=True)
    ]
    count = len(axes[0]) * len(axes[1])
    check_grid_size(count)
    rows = np.tile(compute_typical_row(posterior), (count, 1))
    rows[:, list(at)] = list(at.values())
    rows[:, list(inputs)] = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(count, 2)
    return rows


def _build_default_axis(posterior: Posterior, input: int) -> Floats:
    grid = build_default_grid(posterior, input)
    if input in posterior.table.schema.levels or len(grid) <= _POINTS_PER_AXIS:
        return grid
    return np.linspace(grid[0], grid[-1], _POINTS_PER_AXIS)
