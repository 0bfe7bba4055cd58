"""Estimates of cut points and of zero inflation, which maximise the leave-one-out probability.

At fixed cavities its gradient is that of expectation propagation's log likelihood.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Normal
from gpwidget.families.intervals import compute_log_normal_mass
from gpwidget.families.zero_inflated import ZeroInflatedPoisson
from gpwidget.fitting import config
from gpwidget.fitting.state import ModelState, RoundResult
from gpwidget.inference.interval_problems import OrdinalProblem
from gpwidget.inference.latent_problems import LatentProblem

_LOG_ODDS_BOUNDS, _LOG_DISPERSION_BOUNDS = (-9.0, 5.0), (-9.0, 4.0)


def update_likelihood_parameters(result: RoundResult, state: ModelState) -> ModelState:
    """Return `state` with new estimates, or `state` itself if their gain is negligible."""
    problem = state.problem
    if isinstance(problem, OrdinalProblem):
        return _update_cut_points(result, state, problem)
    if isinstance(problem, LatentProblem) and problem.may_inflate_zeros and not problem.y.all():
        return _update_zero_inflation(result, state, problem)
    return state


def _update_cut_points(
    result: RoundResult, state: ModelState, problem: OrdinalProblem
) -> ModelState:
    rows, weights, f, noise = _predict_rows(result)
    ranks, sd = problem.y[rows].astype(np.intp), np.sqrt(f.variance + noise)

    def compute_loss(steps: Floats) -> tuple[float, Floats]:
        """`steps` holds the first cut point, and then the logs of their differences."""
        increments = np.r_[steps[0], np.exp(steps[1:])]
        edges = np.r_[-np.inf, np.cumsum(increments), np.inf]
        lower, upper = (edges[[ranks, ranks + 1]] - f.mean) / sd
        log_mass, gradient = compute_log_normal_mass(lower, upper), np.zeros(len(edges))
        for sign, scores, indices in ((1, lower, ranks), (-1, upper, ranks + 1)):
            hazards = np.exp(-(scores**2) / 2 - log_mass) / (sd * np.sqrt(2 * np.pi))
            gradient += sign * np.bincount(indices, weights * hazards, len(edges))
        gradient = np.cumsum(gradient[-2:0:-1])[::-1] * np.r_[1, increments[1:]]
        return -float(weights @ log_mass), gradient

    cut_points = problem.family.cut_points
    start = np.r_[cut_points[0], np.log(np.diff(cut_points))]
    best = minimize(compute_loss, start, jac=True, bounds=np.add.outer(start, [-2, 2]))
    if compute_loss(start)[0] - best.fun < config.NEWTON_TOLERANCE:
        return state
    cut_points = tuple(np.cumsum(np.r_[best.x[0], np.exp(best.x[1:])]).tolist())
    return replace(state, problem=replace(problem, cut_points=cut_points))


def _update_zero_inflation(
    result: RoundResult, state: ModelState, problem: LatentProblem
) -> ModelState:
    rows, weights, f, noise = _predict_rows(result)
    y, size = (column[rows] for column in problem.events)
    noise_index, current = state.structure.layout.noise.start, problem.zero_inflation
    mean, inflation = f.mean + state.structure.centre, noise / np.exp(state.point[noise_index])

    def compute_loss(probability: float, log_dispersion: float) -> float:
        family, noise = ZeroInflatedPoisson(probability=probability), np.exp(log_dispersion)
        tilted = family.compute_tilted(y, size, mean, f.variance, noise * inflation)
        return -float(weights @ tilted.log_mass)

    options = {"eps": 1e-4, "gtol": 0.05}
    start, bounds = state.point[[noise_index]].clip(-3), [_LOG_DISPERSION_BOUNDS]
    old = minimize(lambda x: compute_loss(current, *x), start, bounds=bounds, options=options)
    best = minimize(
        lambda x: compute_loss(expit(x[0]), x[1]),
        np.r_[logit(current or np.average(y == 0, weights=weights) / 2), start],
        bounds=[_LOG_ODDS_BOUNDS, *bounds],
        options=options,
    )
    if old.fun - best.fun < (config.NEWTON_TOLERANCE if current else config.ZERO_INFLATION_PENALTY):
        return state
    problem, point = replace(problem, zero_inflation=float(expit(best.x[0]))), state.point.copy()
    point[noise_index] = best.x[1]
    # Zero inflation changes which rows are pooled, so the sites and the features are stale.
    solver = problem.select_solver()
    return replace(state, problem=problem, point=point, solver=solver, sites=None, cached_rows=None)


def _predict_rows(result: RoundResult) -> tuple[Ints, Floats, Normal, Floats]:
    """Return a sample of the table's rows, with their weights, cavities and noise variances."""
    problem = result.state.problem
    keys = np.c_[problem.groups.group, problem.y, problem.offsets, problem.left_out_weights]
    _, rows, indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    sample = np.random.default_rng(0).permutation(len(rows))[: config.MAX_LIKELIHOOD_ROW_COUNT]
    rows, weights = (
        rows[sample],
        np.bincount(indices.ravel(), problem.weights)[sample].astype(float),
    )
    return rows, weights, *result.predict_left_out(rows)
