"""Derivatives of the distances between rows with respect to a component's coordinates."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.covariance import DistanceDerivatives
from gpwidget.model.structure import Component


class IndexedDistanceDerivatives(NamedTuple):
    """Distance derivatives with the coordinate and the column count of each."""

    coordinates: list[int]
    widths: list[int]
    left: Floats
    right: Floats

    @classmethod
    def create_empty(cls, row_count: int) -> "IndexedDistanceDerivatives":
        return cls([], [], no_columns := np.empty((row_count, 0)), no_columns)

    @classmethod
    def from_bandwidths(
        cls, component: Component, where: slice, point: Floats, features: Floats
    ) -> "IndexedDistanceDerivatives":
        """Return the derivatives for the component's coordinates, which are `point[where]`."""
        if where.start == where.stop:
            return cls.create_empty(len(features))
        columns = subtract_column_means(features)
        widths = component.compute_widths(features)
        first = where.start
        if component.bandwidths.shared:
            # The shared coordinate scales all included blocks, and multiplies their derivatives.
            shared_columns = columns * np.isfinite(point[where][-len(widths) :]).repeat(widths)
            block_columns = (
                columns * np.exp(point[first] / 2)
                if component.bandwidths.per_block
                else columns[:, :0]
            )
            widths = np.append(columns.shape[1], widths[: where.stop - first - 1])
            columns = np.hstack([shared_columns, block_columns])
        return cls(list(range(first, where.stop)), widths.tolist(), columns, columns)

    def append_derivative(
        self, coordinate: int, left: Floats, right: Floats
    ) -> "IndexedDistanceDerivatives":
        columns = np.hstack([self.left, left]), np.hstack([self.right, right])
        return IndexedDistanceDerivatives(
            [*self.coordinates, coordinate], [*self.widths, left.shape[1]], *columns
        )

    def build_derivatives(self, point: Floats) -> DistanceDerivatives:
        starts = np.array([0, *accumulate(self.widths)][:-1], np.intp)
        absent = tuple((point[self.coordinates] == -np.inf).nonzero()[0].tolist())
        return DistanceDerivatives(self.left, self.right, starts, absent)


def subtract_column_means(features: Floats) -> Floats:
    return features - features.sum(axis=0) / len(features)
