"""Heteroscedastic noise: its log variance is a sparse additive model in the inputs and f's mean."""

from dataclasses import replace

import numpy as np

from gpwidget._types import Floats
from gpwidget.fitting import config
from gpwidget.fitting.state import ModelState, RoundResult
from gpwidget.inference.additive import BlockRegression, sort_columns
from gpwidget.model.additive_effects import AdditiveEffects
from gpwidget.model.assembly import MAX_ADDITIVE_EFFECTS, build_basis
from gpwidget.model.noise import (
    NOISE_HYPERPRIOR,
    NOISE_SIZE_EXPONENT,
    NOISE_TAIL_FRACTION,
    AdditiveNoise,
)
from gpwidget.model.priors import Adaptive
from gpwidget.solvers.interface import stack_regressors


def update_log_variance_basis(result: RoundResult, state: ModelState) -> ModelState:
    """Estimate the log variance basis from the leave-one-out residuals of `result`. The terms of
    the median probability model are kept, and a weight of 1 on their sum ends `state.point`."""
    if (effects := _build_effects(result)) is None:
        return state
    rows, layout = result.state.rows, state.structure.layout
    basis = effects.features(rows.values)
    mean_weights, knots, knot_values = _fit_mean_covariate(result, effects, basis)
    order, widths, frequencies = sort_columns(effects, basis)
    covariate = np.interp(basis @ mean_weights, knots, knot_values)
    columns = stack_regressors(np.ones((len(rows), 1)), basis, covariate[:, None])
    del basis  # on many rows, each copy of the basis takes hundreds of megabytes
    current = result.fit.objective.likelihood.basis @ result.state.point[layout.noise_weights]
    response, weights = _compute_working_response(result, current, current)
    weighted = stack_regressors(columns, response[:, None])
    weighted *= np.sqrt(weights)[:, None]
    indices = np.r_[0, 1 + order, -2, -1]
    regression = BlockRegression(
        (weighted.T @ weighted)[np.ix_(indices, indices)],
        np.cumsum([0, 1, *widths, 1]),
        np.r_[0, frequencies, 0],
        NOISE_HYPERPRIOR,
        -NOISE_SIZE_EXPONENT * np.log1p(np.arange(len(widths) + 2) / 4),
        len(rows),
    )
    del weighted
    start = np.r_[0, NOISE_HYPERPRIOR[:, 0], np.full(2 * len(widths) + 2, -np.inf)]
    states = regression.build_sampler(np.random.default_rng(0)).draw_states(
        start, config.PILOT_SWEEP_COUNT
    )
    is_kept = effects.is_included(states[:, 1:]).mean(axis=0) > 1 / 2
    variances = (
        effects.compute_variances(states[:, 1:-2]).mean(axis=0) * is_kept[effects.column_effects]
    )
    variances = np.r_[1, variances, np.exp(states[:, -2]).mean() * is_kept[-1]]
    noise_basis, point = None, state.point[: layout.noise_weights.start].copy()
    if is_kept.any():
        coefficients = _fit_coefficients(result, columns, variances, current)
        has_mean = bool(is_kept[-1])
        matrix = np.c_[mean_weights, coefficients[1:-1]][:, 1 - has_mean :]
        is_needed, knot_count = matrix.any(axis=1), len(knots) * has_mean
        log_factors = columns[:, 1:] @ coefficients[1:]
        noise_basis = AdditiveNoise(
            effects.features.select_columns(is_needed),
            matrix[is_needed],
            knots[:knot_count],
            knot_values[:knot_count] * coefficients[-1],
            np.quantile(log_factors, [NOISE_TAIL_FRACTION, 1 - NOISE_TAIL_FRACTION]),
        )
        point[layout.noise] += coefficients[0]
        point = np.append(point, 1.0)
    return replace(
        state, structure=replace(state.structure, log_variance_basis=noise_basis), point=point
    )


def _fit_coefficients(
    result: RoundResult, columns: Floats, variances: Floats, current: Floats
) -> Floats:
    """Return the log variance's weights on `columns`, given their prior `variances`."""
    coefficients, used = np.zeros(len(variances)), np.flatnonzero(variances)
    log_factors, columns = current, columns[:, used]
    for _ in range(config.NOISE_SCORING_STEPS):
        response, weights = _compute_working_response(result, log_factors, current)
        weighted = columns.T * weights
        precision = weighted @ columns + np.diag(1 / variances[used])
        coefficients[used] = np.linalg.solve(precision, weighted @ response)
        log_factors = columns @ coefficients[used]
    return coefficients


def _build_effects(result: RoundResult) -> AdditiveEffects | None:
    """Return the candidate effects on the log noise variance, or None if it must be constant."""
    state, problem = result.state, result.state.problem
    is_learned = (
        problem.has_noise and problem.model.noise_sd == "auto" and problem.table.noise_sd is None
    )
    is_adaptive = dict(state.structure.choices)["prior"] in (Adaptive.name, "none")
    if not (
        is_learned and is_adaptive and problem.groups.count.sum() >= config.MIN_PATTERN_ROW_COUNT
    ):
        return None
    inputs = np.setdiff1d(
        np.flatnonzero(problem.table.varying), np.ravel(problem.table.schema.spheres)
    )
    effects = state.additive.effects if state.additive else None
    if (
        effects
        and not effects.features.time_terms
        and np.isin(inputs, effects.features.inputs).all()
    ):
        return effects
    if not 0 < len(inputs) <= MAX_ADDITIVE_EFFECTS:
        return None
    return AdditiveEffects.from_basis(build_basis(problem.table, state.rows, inputs))


def _fit_mean_covariate(
    result: RoundResult, effects: AdditiveEffects, basis: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return weights on `basis` that approximate f's mean, and the knots and values of a
    standardised monotone function of that approximation, which averages its rank and value."""
    state = result.state
    included = state.build_candidate().structure.is_included(
        state.build_candidate().reference_point, state.rows.values.shape[1]
    )
    sds = included[effects.features.inputs[effects.features.blocks]] / (1 + effects.frequencies**2)
    means = (state.sites or state.rows).y - result.fit.evaluation.residuals
    precision = basis.T @ basis * np.outer(sds, sds) + np.eye(len(sds))
    weights = sds * np.linalg.solve(precision, sds * (means @ basis))
    fitted, ranks = basis @ weights, np.linspace(0, 1, config.MIN_PATTERN_ROW_COUNT)
    knots = np.quantile(fitted, ranks)
    knot_values = ranks + (knots - knots[0]) / (np.ptp(knots) or 1)
    covariate = np.interp(fitted, knots, knot_values)
    return weights, knots, (knot_values - covariate.mean()) / (covariate.std() or 1)


def _compute_working_response(
    result: RoundResult, log_factors: Floats, current: Floats
) -> tuple[Floats, Floats]:
    """Return Fisher scoring's working response and weights per distinct row, at `log_factors` on
    the noise variance. `result.residuals` were computed with the `current` log factors."""
    residuals, problem = result.residuals, result.state.problem
    rows = residuals.select_scored(~problem.outlying)
    degrees = config.NOISE_SCORE_DEGREES_OF_FREEDOM
    group = problem.groups.group[rows]
    noise = residuals.noise[rows] * np.exp(log_factors - current)[group]
    variance = noise + residuals.latent_variance[rows]
    squares, fraction = residuals.errors[rows] ** 2 / variance, noise / variance
    # A large residual where f's variance dominates suggests that f is locally rough, rather than
    # noisy. The score, which has one factor of `fraction`, therefore gets another.
    row_weights = fraction**2 * problem.weights[rows]
    scores = row_weights * ((degrees + 1) * squares / (degrees + squares) - 1) / 2
    information = row_weights * degrees / (2 * (degrees + 3))
    weights = np.bincount(group, information, len(current)).astype(float) + 1e-12
    return log_factors + np.bincount(group, scores, len(current)) / weights, weights
