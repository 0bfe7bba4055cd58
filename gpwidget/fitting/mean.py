"""Shifts the responses so that predictions average to the mean of y.

They miss it if the noise is not normal after the transform, or is skewed and its variance varies.
Adding a multiple of each row's noise variance tilts the posterior along the sum of f over the rows,
which moves f most where it is least certain. Targeted learning makes the same update. Beside a
point mass at 0, which a shift would move, the responses are multiplied by a factor instead.
"""

from dataclasses import replace

import numpy as np

from gpwidget.families.distributions import Normal
from gpwidget.families.gaussian import Gaussian
from gpwidget.families.student import PseudoData
from gpwidget.fitting.rounds import take_newton_steps
from gpwidget.fitting.state import RoundResult
from gpwidget.model.transforms import PowerTransform
from gpwidget.runtime.workers import Workers

# In typical noise sds: the trial shift of the secant step, and the largest shift.
_TRIAL_SHIFT, _MAX_SHIFT = 0.1, 0.5


def match_mean(mode: RoundResult, workers: Workers) -> RoundResult:
    """Return `mode`, with responses that make the leave-one-out mean error negligible."""
    problem, structure = mode.state.problem, mode.state.structure
    if structure.transform and structure.transform.limits == (0, np.inf):
        return _scale_responses(mode, structure.transform, workers)
    is_student = problem.tails and problem.tails.degrees_of_freedom < np.inf
    if problem.has_sites or is_student or not (structure.transform or structure.log_variance_basis):
        return mode
    error, standard_error = _compute_mean_error(mode)
    if not abs(error) > standard_error:
        return mode
    noise, transform = mode.residuals.noise, structure.transform
    pseudo = problem.pseudo or PseudoData(problem.y, problem.outlying)

    def shift_responses(shift: float) -> RoundResult:
        y = problem.apply_transform(transform).y + shift * noise / np.sqrt(noise.mean())
        shifted = replace(pseudo, y=transform.apply_inverse(y) if transform else y)
        state = replace(mode.state, problem=replace(problem, pseudo=shifted))
        return take_newton_steps(state, 0, workers, lambda state, fit: None)

    slope = (error - _compute_mean_error(shift_responses(_TRIAL_SHIFT))[0]) / _TRIAL_SHIFT
    return shift_responses(error / slope) if abs(error) < _MAX_SHIFT * slope else mode


def _scale_responses(mode: RoundResult, transform: PowerTransform, workers: Workers) -> RoundResult:
    """Scale the responses and the transform alike, so that the mode is unchanged."""
    problem = mode.state.problem
    mean = np.average(problem.table.y, weights=problem.weights * ~problem.outlying)
    factor = mean / (mean - _compute_mean_error(mode)[0])
    lengths = {name: factor * getattr(transform, name) for name in ("shift", "unit", "knee")}
    pseudo = replace(
        problem.pseudo or PseudoData(problem.y, problem.outlying), y=factor * problem.y
    )
    structure = replace(mode.state.structure, transform=replace(transform, **lengths))
    state = replace(mode.state, problem=replace(problem, pseudo=pseudo), structure=structure)
    return take_newton_steps(state, 0, workers, lambda state, fit: None)


def _compute_mean_error(result: RoundResult) -> tuple[float, float]:
    """Return the inliers' mean leave-one-out error in y's units, and its standard error."""
    problem, residuals = result.state.problem, result.residuals
    # The latent variance of a row at a point mass includes that of its site.
    variance, is_exact = residuals.latent_variance, problem.is_exact
    variance = np.where(is_exact, variance, np.median(variance[is_exact]))
    f = Normal(residuals.fit + problem.offsets, variance)
    assert isinstance(problem.family, Gaussian)
    family = replace(problem.family, transform=result.state.structure.transform)
    means = family.predict_expectation(f, residuals.noise).mean
    rows = residuals.select_scored(~problem.outlying)
    terms = (problem.table.y - means)[rows] * problem.weights[rows] / problem.weights[rows].mean()
    return float(terms.mean()), float(terms.std() / len(rows) ** 0.5)
