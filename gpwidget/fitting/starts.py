"""Initial states for the mode search."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gpwidget._types import Bools, Floats
from gpwidget.fitting import config
from gpwidget.fitting.rounds import take_newton_steps
from gpwidget.fitting.spec import ModelSpec
from gpwidget.fitting.state import AdditiveState, ModelState
from gpwidget.fitting.subset import update_subset
from gpwidget.fitting.term_variances import estimate_term_variances
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.inference.problem import Problem
from gpwidget.model.observations import Observations
from gpwidget.model.priors import Adaptive
from gpwidget.model.structure import Structure
from gpwidget.runtime.workers import Workers


def build_starts(
    spec: ModelSpec, solver: str, workers: Workers
) -> list[Callable[[Problem], ModelState]]:
    """Return the builders of the starts: a dense one, whose joint GP explains all of y, and a
    sparse or preselected one if the model has additive effects or inputs to select from."""
    starts = [partial(_build_dense_start, spec, solver, workers)]
    bandwidths = spec.structure.components[0].bandwidths
    if bandwidths.is_coupled and bandwidths.selects:
        starts.append(partial(_build_selected_start, spec, solver, workers))
    elif spec.effects or spec.structure.layout.selectable.sum() > config.SPARSE_INPUT_COUNT:
        starts.insert(0, partial(_build_sparse_start, spec, solver))
    return list(starts)


def _build_sparse_start(spec: ModelSpec, solver: str, problem: Problem) -> ModelState:
    state = _build_state(spec, solver, problem)
    point, layout = _select_start_inputs(state, config.SPARSE_INPUT_COUNT), state.structure.layout
    point[layout.noise] += config.SPARSE_LOG_NOISE
    point[np.r_[layout.variances[0], layout.roughness]] += config.SPARSE_LOG_NOISE * bool(
        spec.effects
    )
    return replace(state, point=layout.clip_points(point))


def _build_dense_start(
    spec: ModelSpec,
    solver: str,
    workers: Workers,
    problem: Problem,
    is_included: Bools | None = None,
) -> ModelState:
    state = _build_state(spec, solver, problem)
    structure, layout, rows = state.structure, state.structure.layout, state.rows
    where = layout.bandwidths[0]
    where = (
        slice(where.start, where.start + 1) if structure.components[0].bandwidths.shared else where
    )
    point = _select_start_inputs(state, config.DENSE_INPUT_COUNT)
    if is_included is not None:
        point[layout.selectable] = np.where(is_included, state.point[layout.selectable], -np.inf)
    points = np.tile(point, (len(config.BANDWIDTH_OFFSETS), 1))
    points[:, where] += np.array(config.BANDWIDTH_OFFSETS)[:, None]
    points[:, layout.noise] += config.DENSE_LOG_NOISE
    points[0, layout.noise] += config.SPARSE_LOG_NOISE - config.DENSE_LOG_NOISE
    points = layout.clip_points(points)
    likelihood = LogLikelihood(Candidate(structure, solver, points[0]), rows)
    joint = structure.components[0]

    def compute_log_posterior(point: Floats) -> float:
        value = workers.count_evaluations(likelihood.compute_value)(point) + structure.prior(
            point, structure.estimate_weights(point)
        )
        if not joint.bandwidths.affinity:
            return value
        affinity = rows.get_pairs(joint).compute_affinity(
            joint.affinity_kernel, structure.compute_precisions(point)
        )
        return value - joint.bandwidths.affinity / max(affinity, 1e-100)

    return replace(state, point=max(points, key=compute_log_posterior))


def _build_selected_start(
    spec: ModelSpec, solver: str, workers: Workers, problem: Problem
) -> ModelState:
    """Return the dense start with only the inputs that the adaptive prior selects. Under a coupled
    prior, deleting one input at a time seldom raises the posterior."""
    relaxed = spec.structure.with_joint(bandwidths=Adaptive().build_bandwidths(np.empty(0), 0))
    state = _build_dense_start(replace(spec, structure=relaxed), solver, workers, problem)
    for _ in range(2):
        result = take_newton_steps(state, config.MAX_NEWTON_STEPS, workers, lambda state, fit: None)
        state = update_subset(result)
    log_precisions = result.state.point[relaxed.layout.selectable]
    is_included = log_precisions >= log_precisions.max() - config.MAX_LOG_PRECISION_RATIO
    return _build_dense_start(spec, solver, workers, problem, is_included)


def _build_state(spec: ModelSpec, solver: str, problem: Problem) -> ModelState:
    structure = problem.standardise_structure(spec.structure)
    effects = spec.effects
    additive = (
        AdditiveState.from_coordinates(effects, effects.initial_coordinates[None])
        if effects
        else None
    )
    tunes_power = bool(structure.transform) and problem.may_tune_power
    state = ModelState(problem, solver, structure, np.empty(0), additive, tunes_power)
    state = replace(state, cached_rows=problem.observations)
    point = _build_point(structure, state.rows)
    if (lengths := problem.initial_lengthscales) is not None and not structure.components[
        0
    ].bandwidths.shared:
        point[structure.layout.bandwidths[0]] += np.log(len(lengths) / lengths**2)
    return replace(state, point=point)


def _build_point(structure: Structure, rows: Observations) -> Floats:
    """Return an initial point with every input included and typical rows one bandwidth apart."""
    layout, point = structure.layout, np.zeros(structure.layout.size)
    for component, where in zip(structure.components, layout.bandwidths, strict=True):
        if where.start == where.stop:
            continue
        variances = np.add.reduceat(
            rows.get_features(component.features).var(axis=0), component.starts
        )
        variances[variances == 0] = 1
        shared = component.bandwidths.shared
        if shared and shared.power > config.MAX_PRIOR_POWER:
            grid, log_mass = shared.compute_grid(256)
            point[where.start] = grid[log_mass.argmax()]
        elif shared:
            point[where.start] = -np.log(2 * variances.sum())
        else:
            point[where] = -np.log(2 * variances * len(variances))
    if len(structure.components) > 1:
        for where, variance in zip(
            layout.variances, estimate_term_variances(structure, rows), strict=True
        ):
            point[where] = np.log(variance)
        point[layout.noise] = np.log(estimate_term_variances(structure, rows)[0])
    point[layout.roughness] = point[layout.variances[0]].sum() + config.START_LOG_ROUGHNESS
    return point


def _select_start_inputs(state: ModelState, count: int) -> Floats:
    """Return `state.point` with all but the `count` highest-scoring selectable inputs excluded."""
    point, selectable = state.point.copy(), state.structure.layout.selectable
    if selectable.sum() > count:
        joint, y = state.structure.components[0], state.rows.estimate_latent()
        scores = _score_inputs(
            state.rows.get_features(joint.features)[:, joint.starts], y - y.mean()
        )
        ranked = np.flatnonzero(selectable)[np.argsort(-scores)]
        point[ranked] += np.log(len(ranked) / count) * ~state.structure.layout.is_fixed[ranked]
        point[ranked[count:]] = -np.inf
    return point


def _score_inputs(columns: Floats, y: Floats) -> Floats:
    """Return each column's score statistic for centred `y` on low-frequency cosines."""
    unit = (columns - columns.min(axis=0)) / np.maximum(np.ptp(columns, axis=0), 1e-300)
    scores = np.zeros(columns.shape[1])
    for frequency in range(1, config.SCREENING_FREQUENCY_COUNT + 1):
        wave = np.cos(np.pi * frequency * unit)
        wave -= wave.mean(axis=0)
        scores += (y @ wave) ** 2 / (y**2 @ wave**2 + 1e-300)
    return scores
