"""Pareto fronts, and the region that they do not dominate. Every column is maximised."""

import numpy as np

from gpwidget._types import Floats, Ints


def find_pareto_front(gains: Floats) -> Ints:
    """Return the indices of the distinct non-dominated rows, by decreasing first column."""
    remaining, front = np.lexsort(-gains.T[::-1]), []
    while len(remaining):
        front.append(remaining[0])
        remaining = remaining[(gains[remaining] > gains[remaining[0]]).any(axis=1)]
    return np.array(front, np.intp)


def partition_nondominated_region(front: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Return the lower and upper corners, shaped (box, column), of disjoint boxes that cover the
    points above `reference` that no row of `front` dominates."""
    lower, upper = reference[None], np.full((1, len(reference)), np.inf)
    for point in front:
        is_split = (lower < point).all(axis=1)
        boxes = [(lower[~is_split], upper[~is_split])]
        lower, upper = lower[is_split], upper[is_split]
        for column, level in enumerate(point):
            is_above = upper[:, column] > level
            boxes.append((lower[is_above], upper[is_above]))
            boxes[-1][0][:, column] = level
            upper[is_above, column] = level
        lower, upper = map(np.vstack, zip(*boxes, strict=True))
    return lower, upper
