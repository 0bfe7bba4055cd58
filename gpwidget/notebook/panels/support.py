"""Distance from a slice through the inputs to the training rows."""

import numpy as np
from scipy.spatial import KDTree

from gpwidget._types import Bools, Floats, Ints
from gpwidget.notebook.panels.axes import DisplayData

_ROWS = 2000
_NEAREST_FRACTION = 0.15


class Support:
    """Measures distance over `inputs` in lengthscales, which downweights irrelevant inputs."""

    def __init__(self, data: DisplayData, inputs: Ints, inverse_lengthscales: Floats) -> None:
        self._data, self._inputs, self._weights = data, inputs, inverse_lengthscales
        rows = np.unique(self._scale_inputs(data.table.values[data.sample_rows(_ROWS)]), axis=0)
        self._tree = KDTree(rows)
        spacing = self._tree.query(rows, 2)[0][:, 1] if len(rows) > 1 else np.zeros(1)
        diameter = np.linalg.norm(np.ptp(rows, axis=0))
        self._max_distance = max(np.quantile(spacing, 0.99), 0.05 * diameter)

    def is_remote(self, points: Floats) -> Bools:
        """Return whether each point's distance to the nearest row exceeds `_max_distance`."""
        return self._tree.query(self._scale_inputs(points))[0] > self._max_distance

    def find_nearest_rows(self, point: Floats, free: int) -> Bools:
        """Return a mask of the displayed rows nearest to `point`, ignoring the input `free`."""
        rows = self._data.table.values[self._data.row_indices]
        rows[:, free] = point[free]
        distances = np.linalg.norm(
            self._scale_inputs(rows) - self._scale_inputs(point[None]), axis=1
        )
        return distances <= np.quantile(distances, _NEAREST_FRACTION)

    def _scale_inputs(self, values: Floats) -> Floats:
        columns = []
        for input in self._inputs:
            column = values[:, [input]]
            if input in self._data.unordered:
                column = (column == np.arange(len(self._data.table.schema.levels[input]))) / 2**0.5
            columns.append(column * self._weights[input])
        return np.hstack(columns)
