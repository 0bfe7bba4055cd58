"""Accumulated local effects (Apley and Zhu): finite differences along one input, near the data.

The input's range is divided into steps at nodes. Each row gives the change in f across its step
with its other inputs fixed, and the curve is the cumulative sum of the mean changes. A factor's
steps are a minimum spanning tree of its levels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from gpwidget._types import Floats, Ints
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import is_unordered, replace_column

_STEP_COUNT = 12


@dataclass(frozen=True)
class ALEBins:
    """The steps along `input`. Step k goes from node `parents[k]` to node k + 1."""

    input: int
    rows: Floats
    nodes: Floats
    parents: Ints
    step: Ints  # the step index of each row

    @classmethod
    def from_rows(cls, posterior: Posterior, rows: Floats, input: int) -> "ALEBins":
        """Build the steps from `rows`, which must hold at least two values of `input`."""
        if is_unordered(posterior, input):
            return cls._from_levels(posterior, rows, input)
        column = rows[:, input]
        quantiles = np.quantile(column, np.linspace(0, 1, _STEP_COUNT + 1), method="inverted_cdf")
        nodes = np.unique(quantiles)
        below = np.searchsorted(nodes, column, side="left") - 1
        above = np.searchsorted(nodes, column, side="right") - 1
        # Rows on a node alternate between the two adjacent steps, so that no step is empty.
        step = np.clip(np.where(_count_earlier_ties(column) % 2, above, below), 0, len(nodes) - 2)
        return cls(input, rows, nodes, np.arange(len(nodes) - 1), step)

    @classmethod
    def _from_levels(cls, posterior: Posterior, rows: Floats, input: int) -> "ALEBins":
        levels, level = np.unique(rows[:, input], return_inverse=True)
        other_features = np.hstack(
            posterior.structure.compute_features(replace_column(rows, input, levels[0]))
        )
        membership = level == np.arange(len(levels))[:, None]
        sizes = membership.sum(axis=1)
        # The penalty makes a rare level, whose steps have a high variance, a leaf of the tree.
        penalties = np.sqrt(other_features.var(axis=0).sum() + 1e-9) / np.sqrt(sizes)
        distances = (
            squareform(pdist(membership @ other_features / sizes[:, None]))
            + penalties
            + penalties[:, None]
        )
        tree = minimum_spanning_tree(np.triu(distances, 1))
        order, predecessors = breadth_first_order(tree, sizes.argmax(), directed=False)
        node_by_level = np.argsort(order)
        parents, node = node_by_level[predecessors[order[1:]]], node_by_level[level]
        step, tie_counts = np.empty(len(rows), np.intp), _count_earlier_ties(rows[:, input])
        for current in range(len(levels)):
            adjacent_steps = np.r_[np.arange(current)[-1:], np.flatnonzero(parents == current)]
            step[node == current] = adjacent_steps[
                tie_counts[node == current] % len(adjacent_steps)
            ]
        return cls(input, rows, levels[order], parents, step)

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """The start node and the end node of each row's step."""
        return self.parents[self.step], self.step + 1

    @cached_property
    def step_fractions(self) -> Floats:
        """Each row's position within its step, from 0 to 1."""
        start, end = (self.nodes[node] for node in self.ends)
        return (self.rows[:, self.input] - start) / (end - start)

    @cached_property
    def points(self) -> Floats:
        """`rows` with `input` at each step's start node, followed by `rows` at the end node."""
        return np.vstack(
            [replace_column(self.rows, self.input, self.nodes[node]) for node in self.ends]
        )

    def accumulate_changes(self, changes: Floats, weights: Floats | float = 1.0) -> Floats:
        """Return the curve at the nodes from each row's change, with one column per function."""
        members = (self.step == np.arange(len(self.parents))[:, None]).astype(float)
        weights = np.broadcast_to(weights, changes.shape)
        mean_changes = members @ (weights * changes) / (members @ weights)
        curve = np.zeros((len(self.nodes), changes.shape[1]))
        for step, parent in enumerate(self.parents):
            curve[step + 1] = curve[parent] + mean_changes[step]
        return curve

    def compute_offsets(self, start: Floats, end: Floats, curve: Floats) -> Floats:
        """Return each row's f minus `curve`, interpolated from f at its `start` and `end`."""
        step_fractions = self.step_fractions[:, None]
        return (1 - step_fractions) * (start - curve[self.ends[0]]) + step_fractions * (
            end - curve[self.ends[1]]
        )


def _count_earlier_ties(column: Floats) -> Ints:
    """Return, for each entry of `column`, the number of earlier entries equal to it."""
    order = np.argsort(column, kind="stable")
    tie_counts = np.empty(len(column), np.intp)
    tie_counts[order] = np.arange(len(column)) - np.searchsorted(column[order], column[order])
    return tie_counts
