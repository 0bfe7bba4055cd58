"""The E step for the robust likelihood: Gaussian pseudo-data from leave-one-out residuals."""

from dataclasses import replace

import numpy as np

from gpwidget._types import Bools, Floats
from gpwidget.families.residuals import (
    MIN_OUTLIER_SCALE,
    OUTLIER_MARGIN,
    Residuals,
    find_clustered_outliers,
    find_gross_outliers,
    find_isolated_maxima,
    fit_noise,
)
from gpwidget.families.student import PseudoData
from gpwidget.fitting import config
from gpwidget.fitting.state import ModelState, RoundResult
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.inference.problem import Problem

# The probability that recording errors are mistaken for the response of some rows to an input.
_RESPONDER_SIGNIFICANCE = 0.05


def add_extra_noise(problem: Problem, variance: float | None = None) -> Problem:
    """Return `problem` with `variance` added to the known noise variances. The default is large,
    since f would otherwise overfit if `noise_sd` is understated."""
    if problem.table.noise_sd is None or not _can_be_robust(problem):
        return problem
    y = problem.table.y
    variance = variance or float(np.var(y - problem.offsets) * np.exp(config.DENSE_LOG_NOISE))
    return replace(problem, pseudo=PseudoData(y, np.zeros(len(y), bool), None, variance))


def update_outliers(result: RoundResult, state: ModelState, is_first_pass: bool) -> ModelState:
    """Return `state` with updated pseudo-data. If `is_first_pass`, all suspect rows are masked,
    since gross outliers may have distorted the fit; later rounds restore the inliers."""
    if not _can_be_robust(problem := state.problem):
        return state
    if isinstance(problem, LatentProblem):
        return _replace_pseudo_data(state, _impute_outlying_counts(result, problem))
    residuals = result.residuals
    is_forced, extra_variance = problem.model.robust is True, 0.0
    if problem.table.noise_sd is not None:
        inflation = problem.observations.inflation[problem.groups.group]
        known = replace(
            residuals, noise=replace(problem, pseudo=None).known_noise_sd ** 2 * inflation
        )
        extra_variance = known.estimate_extra_variance(residuals.find_suspects())
        residuals = replace(known, noise=known.noise + extra_variance)
    y, is_inlier = problem.table.y, state.is_inlier
    residuals = replace(residuals, scored=residuals.select_scored(problem.is_exact))
    is_explained = _find_explained_rows(result, residuals) | ~problem.is_exact
    pseudo = PseudoData(y, np.zeros(len(y), bool), None, extra_variance)
    if is_first_pass and not problem.outlying.any():
        suspects = find_gross_outliers(residuals, config.MAX_OUTLIER_FRACTION) & ~is_explained
        if suspects.any():
            return _replace_pseudo_data(state, _mask_outliers(problem, pseudo, suspects))
    # Recording errors are independent, so a cluster of deviating rows indicates a feature of f.
    if (candidates := problem.outlying | residuals.find_suspects(OUTLIER_MARGIN)).any():
        is_inlier = is_inlier | find_clustered_outliers(residuals, _locate_rows(result), candidates)
        is_inlier = is_inlier | _find_responding_rows(problem, residuals, candidates)
    # A linear() term asks for the slope of the mean, which moderate tails are part of.
    is_classical = not is_forced and any(term.kind == "linear" for term in problem.table.terms)
    is_explained |= is_classical & (np.abs(residuals.scores) < MIN_OUTLIER_SCALE)
    fit = fit_noise(
        residuals,
        is_inlier | is_explained & residuals.find_suspects(),
        config.MAX_OUTLIER_FRACTION,
        is_forced,
        # Unmodelled heteroscedasticity inflates kurtosis, so estimate it before the tails.
        allows_student=not (is_first_pass or problem.has_sites),
    )
    if not fit.is_normal:
        responses = fit.build_responses(y - problem.offsets, result.state.structure.transform)
        pseudo = PseudoData(responses + problem.offsets, fit.outlying, fit.tails, extra_variance)
    return _replace_pseudo_data(replace(state, is_inlier=is_inlier), pseudo)


def _impute_outlying_counts(result: RoundResult, problem: LatentProblem) -> PseudoData:
    """Return the counts, with each recording error replaced by its leave-one-out mean. Such an
    error inflates the dispersion, so it is detected by its ratio to that mean instead."""
    y, f = problem.table.y, result.predict_left_out(slice(None))[0]
    means = problem.events[1] * np.exp(np.minimum(f.mean + result.state.structure.centre, 100))
    # Extra zeros would separate the positive counts from all others.
    outlying, log_ratios = y > 0, np.log1p(y) - np.log1p(means)
    outlying[y > 0] = find_isolated_maxima(log_ratios[y > 0])
    outlying &= ~_find_singleton_levels(problem)
    return PseudoData(np.where(outlying, means.round(), y), outlying)


def _can_be_robust(problem: Problem) -> bool:
    """Return True given MIN_ROBUST_ROW_COUNT rows. Under half of numeric responses may tie."""
    if not problem.is_robust:
        return False
    y = problem.table.y[problem.groups.counted]
    is_tied = problem.has_noise and np.mean(y == np.median(y)) >= 1 / 2
    return len(y) >= config.MIN_ROBUST_ROW_COUNT and not is_tied


def _find_explained_rows(result: RoundResult, residuals: Residuals) -> Bools:
    """Mask rows whose residual is due to rounding, a missing input or a singleton level."""
    problem, transform = result.state.problem, result.state.structure.transform
    fitted = (
        transform.apply_inverse(residuals.fit) if transform else residuals.fit + problem.offsets
    )
    is_explained = np.abs(problem.table.y - fitted) < 2 * problem.resolution
    inflation = result.state.rows.inflation[problem.groups.group]
    missing_sd = np.sqrt(residuals.noise * np.maximum(1 - 1 / inflation, 0))
    is_explained |= np.abs(residuals.errors) < config.MAX_MISSING_INPUT_SDS * missing_sd
    return is_explained | _find_singleton_levels(problem)


def _find_singleton_levels(problem: Problem) -> Bools:
    """Mask each row that is the only one of its level, in a factor whose levels mostly repeat."""
    is_singleton = np.zeros(len(problem.y), bool)
    for input in problem.table.schema.levels.keys() - problem.table.schema.ids:
        codes = problem.table.values[:, input].astype(np.intp)
        counts = np.bincount(codes, problem.groups.counted)
        is_singleton |= (counts[codes] == 1) & (np.median(counts[codes]) > 2)
    return is_singleton


def _find_responding_rows(problem: Problem, residuals: Residuals, candidates: Bools) -> Bools:
    """Mask the `candidates` if their errors have one sign and, beyond chance, they all have the
    same value of a factor or a binary input."""
    table, rows = problem.table, residuals.select_scored(candidates)
    if len(rows) < 2 or np.ptp(np.sign(residuals.errors[rows])):
        return np.zeros(len(candidates), bool)
    values = table.values[:, table.is_categorical & table.varying]
    matches = values == values[rows[0]]
    p_values = matches.mean(axis=0)[matches[rows].all(axis=0)] ** (len(rows) - 1)
    return candidates & (p_values * matches.shape[1] < _RESPONDER_SIGNIFICANCE).any()


def _mask_outliers(problem: Problem, pseudo: PseudoData, outlying: Bools) -> PseudoData:
    typical = np.median(pseudo.y - problem.offsets) + problem.offsets
    return replace(pseudo, y=np.where(outlying, typical, pseudo.y), outlying=outlying)


def _replace_pseudo_data(state: ModelState, pseudo: PseudoData) -> ModelState:
    """Return `state` with `pseudo`. If the change is negligible, return `state` to end rounds."""
    problem = state.problem
    before, after = (tails and tails.degrees_of_freedom for tails in (problem.tails, pseudo.tails))
    has_same_extra = np.isclose(
        problem.extra_variance, pseudo.extra_variance, len(pseudo.y) ** -0.5, 0
    )
    # An imputed count has full weight, and its first value includes the other outliers.
    has_same_counts = problem.has_noise or np.allclose(problem.y, pseudo.y, 0.5, 1)
    has_same_rows = np.array_equal(problem.outlying, pseudo.outlying)
    if has_same_rows and before == after and has_same_extra and has_same_counts:
        return state
    is_needed = pseudo.outlying.any() or pseudo.tails or pseudo.extra_variance
    return replace(state, problem=replace(problem, pseudo=pseudo if is_needed else None))


def _locate_rows(result: RoundResult) -> Floats:
    """Return each row's features, scaled so that distance approximates the change in f."""
    parts = result.fit.objective.likelihood.build_covariance(result.fit.point).parts
    coordinates = np.hstack([part.features * part.variance**0.5 for part in parts])
    return np.c_[coordinates, np.zeros(len(coordinates))][result.state.problem.groups.group]
