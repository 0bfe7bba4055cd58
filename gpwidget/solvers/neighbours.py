"""Orders rows into compact blocks, and gives each block its neighbours among the earlier rows."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from gpwidget._types import Floats, Ints
from gpwidget.runtime.tasks import parallel_map, split_range
from gpwidget.solvers.space import (
    Tree,
    compute_excess_distances,
    compute_squared_distances,
    find_smallest,
)

# The ratio of row counts between consecutive levels of the coarse-to-fine ordering.
_LEVEL_RATIO = 16
# The number of candidate rows searched per neighbour.
_CANDIDATE_RATIO = 16


@dataclass(frozen=True)
class Blocks:
    """Block b is `rows[edges[b]:edges[b + 1]]`: neighbours, then `target_counts[b]` rows.

    Blocks are in spatial order, for cache locality, and not in the order of conditioning.
    """

    rows: Ints
    edges: Ints
    target_counts: Ints


def find_blocks(points: Floats, size: int, neighbours: int) -> Blocks:
    """Return blocks of about `size` rows, in a coarse-to-fine (multiresolution) order."""
    generator = np.random.default_rng(0)
    shuffled = generator.permutation(len(points))
    counts = [len(points)]
    while counts[0] > 4 * size:
        counts.insert(0, max(counts[0] // _LEVEL_RATIO, 2 * size))
    blocks = [(shuffled[: counts[0]], counts[0])]
    for previous_count, count in pairwise(counts):
        tree = Tree(points[shuffled[:count]], -(-(count - previous_count) // size))
        blocks += [
            (shuffled[rows], target_count)
            for rows, target_count in _build_level(tree, previous_count, neighbours, generator)
        ]
    row_lists, target_counts = zip(*blocks, strict=True)
    return Blocks(
        np.concatenate(row_lists), np.cumsum([0, *map(len, row_lists)]), np.array(target_counts)
    )


def _build_level(
    tree: Tree, previous_count: int, neighbours: int, generator: np.random.Generator
) -> list[tuple[Ints, int]]:
    """Return one block per leaf, whose targets are its rows of index `previous_count` or more."""
    leaves = len(tree.centres)
    leaf_ranks = generator.permutation(leaves)
    row_ranks = np.where(
        tree.order < previous_count, -1, np.repeat(leaf_ranks, np.diff(tree.edges))
    )
    searched_count = min(leaves, 1 + _CANDIDATE_RATIO * neighbours * leaves // len(row_ranks))
    centres = KDTree(tree.centres)

    def build_block(leaf: int, nearby_leaves: Ints) -> tuple[Ints, int]:
        start, stop = tree.edges[leaf : leaf + 2]
        targets = start + np.flatnonzero(row_ranks[start:stop] >= 0)
        earlier = tree.get_indices(nearby_leaves)
        earlier = earlier[row_ranks[earlier] < leaf_ranks[leaf]]
        if len(targets) and len(earlier) > neighbours:
            squares = compute_squared_distances(
                tree.points[targets], tree.points.take(earlier, axis=0)
            )
            earlier = earlier[find_smallest(compute_excess_distances(squares), neighbours)]
        return tree.order[np.concatenate([earlier, targets])], len(targets)

    def build_batch(leaf_slice: slice) -> list[tuple[Ints, int]]:
        nearby_leaves = centres.query(tree.centres[leaf_slice], searched_count)[1].reshape(
            -1, searched_count
        )
        return list(map(build_block, range(leaves)[leaf_slice], nearby_leaves))

    results = (
        block for blocks in parallel_map(build_batch, split_range(leaves, 256)) for block in blocks
    )
    return [(rows, target_count) for rows, target_count in results if target_count]
