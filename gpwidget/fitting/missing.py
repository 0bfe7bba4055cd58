"""Estimates the additional noise variance of rows with missing inputs."""

from dataclasses import replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.families.intervals import Intervals
from gpwidget.fitting import config
from gpwidget.fitting.state import ModelState, RoundResult
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.model.structure import scale_features
from gpwidget.solvers.dense import Dense


def update_missing_noise(result: RoundResult, state: ModelState) -> ModelState:
    """Add the variance of f over each row's imputations to its noise or overdispersion, and correct
    the bias of f's mean there, which a missingness indicator would count twice."""
    problem, rows = state.problem, result.state.rows
    missing_values = problem.table.missing_values
    if missing_values is None or (
        isinstance(problem, LatentProblem) and not problem.family.dispersed
    ):
        return state
    if not len(rows.incomplete):
        return state
    structure, point = result.state.structure, result.state.point
    row_noise = np.where(rows.count > 0, rows.count, 1) / (rows.weight * rows.inflation)
    if isinstance(rows, Intervals):
        row_noise *= rows.repeats
    noise = (
        structure.compute_noise_variance(point, result.fit.objective.likelihood.basis) * row_noise
    )
    noise = noise + structure.compute_jitter(point)
    bias, misfit = np.zeros((2, len(rows)))
    bias[rows.incomplete], misfit[rows.incomplete] = _measure_misfit(result)
    inflation, group = 1 + misfit / noise, problem.groups.group
    change = np.sum(np.log(inflation / rows.inflation) ** 2) / 4
    change += np.sum((bias - rows.bias) ** 2 / (noise + misfit)) / 2
    if missing_values.inflation is not None and change < 1:
        return state
    table = replace(
        problem.table,
        missing_values=replace(missing_values, inflation=inflation[group], bias=bias[group]),
    )
    return replace(state, problem=replace(problem, table=table))


def _measure_misfit(result: RoundResult) -> tuple[Floats, Floats]:
    """Return the mean and mean square of f(imputation) - f(features) for each incomplete row."""
    likelihood, rows, sites = result.fit.objective.likelihood, result.state.rows, result.state.sites
    structure, point = result.fit.objective.build_structure(result.fit.point), result.fit.point
    features = [rows.get_features(component.features) for component in structure.components]
    covariance, y = likelihood.build_covariance(point, features), rows.y
    if sites:
        covariance, y = replace(covariance, noise=sites.noise), sites.y
    elif rows.missing_values and rows.missing_values.inflation is None:
        # Before `inflation` is estimated, add y's variance, 1, to each incomplete row's noise.
        covariance = replace(
            covariance, noise=covariance.noise + rows.missing_values.mask.any(axis=1)
        )
    sample = np.random.default_rng(0).permutation(len(rows))[: config.MISSING_PILOT_ROW_COUNT]
    gp = Dense(covariance.select_rows(sample), y[sample])
    scales = structure.compute_scales(point, features)

    def predict(columns: list[Floats]) -> Floats:
        return gp.predict_mean(list(map(scale_features, columns, scales)))

    moments = rows.average_over_imputations(
        lambda values: predict(structure.compute_features(values))[:, None] ** [1, 2]
    )
    fitted = predict([columns[rows.incomplete] for columns in features])
    squares = moments[:, 1] - 2 * moments[:, 0] * fitted + fitted**2
    return moments[:, 0] - fitted, np.maximum(squares, 0)
