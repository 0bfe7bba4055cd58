"""Selection of the inputs that the joint GP includes at the mode."""

from dataclasses import replace

import numpy as np

from gpwidget.fitting import config
from gpwidget.fitting.state import ModelState, RoundResult
from gpwidget.inference.mcmc.proposals import Proposals


def restore_inputs(result: RoundResult) -> ModelState:
    """Re-include excluded inputs at a small a², so that a larger stage can select them."""
    state, evaluation = result.state, result.fit.evaluation
    if state.structure.components[0].bandwidths.is_coupled:
        return update_subset(result)
    point, selectable = state.point.copy(), state.structure.layout.selectable
    scores = evaluation.gradient / np.sqrt(evaluation.information.diagonal() + 1e-100)
    excluded = np.flatnonzero(selectable & np.isinf(point))
    count = max(config.DENSE_INPUT_COUNT - np.isfinite(point[selectable]).sum(), 0)
    restored = excluded[np.argsort(-scores[result.indices][excluded])[:count]]
    proposals = Proposals.from_fit(result.fit, state.structure, result.indices, np.isfinite(point))
    point[restored] = proposals.birth_locations[restored] - 1
    return replace(state, point=point)


def update_subset(result: RoundResult) -> ModelState:
    """Add and delete the joint GP's inputs by comparing `inclusion` with INCLUSION_BOUNDS."""
    state, inclusion = result.state, result.inclusion
    selectable, (low, high) = state.structure.layout.selectable, config.INCLUSION_BOUNDS
    if not selectable.any():
        return state
    point = state.point.copy()
    for index in np.flatnonzero(np.isinf(point) & (inclusion > high)):
        draws = result.pilot_points[:, index]
        point[index] = np.median(draws[np.isfinite(draws)])
    min_count = (
        1 if state.structure.components[0].bandwidths.is_coupled else config.MIN_JOINT_INPUT_COUNT
    )
    unlikely = np.flatnonzero(selectable & np.isfinite(point))
    unlikely = unlikely[np.argsort(inclusion[unlikely])][:-min_count]
    point[unlikely[inclusion[unlikely] < low]] = -np.inf
    certain = np.flatnonzero(selectable & (inclusion > config.CERTAIN_INCLUSION))
    return replace(state, point=point, certain_indices=tuple(certain))
