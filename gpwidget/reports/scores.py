"""Leave-one-out scores, for the summary and the dashboard."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, xlogy

from gpwidget._types import Floats, Ints
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.density import get_density_estimate
from gpwidget.posterior.loo import LeaveOneOut, compute_loo
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import get_row_weights
from gpwidget.reports.rendering import format_number

_MAX_SCORED_ROWS = 2000


@dataclass(frozen=True)
class Score:
    label: str
    text: str
    help: str
    without_inputs: str = ""


def compute_scores(posterior: Posterior) -> list[Score]:
    return _BY_RESPONSE[posterior.result.problem.family.response](posterior)


def format_scores(scores: list[Score]) -> str:
    return ", ".join(
        f"{score.label if score.label.isupper() else score.label.lower()} {score.text}"
        + f" ({score.without_inputs} without inputs)" * bool(score.without_inputs)
        for score in scores
    )


def compute_dispersion(loo: LeaveOneOut) -> float:
    """Return the mean squared standardised residual, which is about 1 for a calibrated model."""
    return loo.average_rows((loo.residual / np.maximum(loo.sd, 1e-150)) ** 2)


def compute_concordance(y: Floats, fit: Floats, weights: Floats, censoring: Floats) -> float:
    """Return Harrell's index: the fraction of pairs of known order that `fit` orders correctly."""
    rows = np.random.default_rng(0).permutation(len(y))[:_MAX_SCORED_ROWS]
    y, fit, weights, censoring = (column[rows] for column in (y, fit, weights, censoring))
    is_lower = (y[:, None] < y) | ((y[:, None] == y) & (censoring[:, None] < censoring))
    left, right = weights * (censoring <= 0), weights * (censoring >= 0)
    total, margin = left @ is_lower @ right, left @ (is_lower * np.sign(fit - fit[:, None])) @ right
    return float(1 + margin / total) / 2 if total else float("nan")


@dataclass(frozen=True)
class DensityScores:
    """Leave-one-out scores of a density estimate, with one entry per scored row."""

    log_density: Floats
    reference: Floats  # the log density under g0 alone
    mass_above: Floats  # the mass where the density is higher; uniform if calibrated

    @classmethod
    def from_rows(cls, posterior: Posterior, rows: Ints) -> "DensityScores":
        estimate = get_density_estimate(posterior)
        points = estimate.problem.points[0][rows]
        log_density = estimate.compute_loo_log_density(points)
        reference = estimate.cells.reference.compute_log_density(points)
        return cls(log_density, reference, estimate.compute_mass_above(log_density))


@cache_per_posterior
def compute_density_scores(posterior: Posterior) -> DensityScores:
    rows = np.random.default_rng(0).permutation(len(posterior.table.y))[:_MAX_SCORED_ROWS]
    return DensityScores.from_rows(posterior, rows)


def _score_numbers(posterior: Posterior) -> list[Score]:
    loo = compute_loo(posterior)
    if (censoring := posterior.table.censoring) is not None:
        concordance = compute_concordance(
            loo.observed, loo.fit, loo.weights * loo.counted, censoring
        )
        help = "The fraction of pairs of rows, of known order, whose predictions have that order."
        return [Score("Concordance", f"{concordance:.3f}", help), _score_log_density(loo)]
    text = f"{loo.r_squared:.{5 if loo.r_squared > 0.999 else 3}f}".replace("nan", "–")
    help = "The part of the response's variance that these predictions explain."
    return [
        _build_rmse_score(loo),
        Score("R²", text, help),
        _score_log_density(loo),
    ]


def _score_counts(posterior: Posterior) -> list[Score]:
    loo = compute_loo(posterior)
    help = (
        "The mean squared error in units of the predicted variance. Well above 1, the counts vary "
        "more than the model allows, and the intervals are too narrow."
    )
    dispersion_score = Score("Dispersion", f"{compute_dispersion(loo):.2f}", help)
    return [_build_rmse_score(loo), dispersion_score, _score_log_density(loo)]


def _score_ranks(posterior: Posterior) -> list[Score]:
    loo = compute_loo(posterior)
    return [_build_rmse_score(loo), _score_log_density(loo)]


def _score_labels(posterior: Posterior) -> list[Score]:
    """Return the scores of a binary response, weighting each row by its `trials`."""
    loo, trials = compute_loo(posterior), posterior.table.trials
    y, fit = loo.observed, np.clip(loo.fit, 1e-15, 1 - 1e-15)
    losses = -loo.log_density if trials is None else -xlogy(y, fit) - xlogy(1 - y, 1 - fit)
    weights, mean_log = get_row_weights(posterior), np.array(loo.average_rows(loo.log_density))
    accuracy = np.average(np.where(fit > 0.5, y, 1 - y), weights=weights)
    frequencies = np.average([y, 1 - y], axis=1, weights=weights)
    return build_label_scores(np.average(losses, weights=weights), accuracy, frequencies, mean_log)


def build_label_scores(
    loss: float, accuracy: float, frequencies: Floats, log_density: Floats
) -> list[Score]:
    """Return the scores of labels, with baselines from their relative `frequencies`."""
    baseline_loss, baseline_accuracy = f"{entr(frequencies).sum():.3f}", f"{frequencies.max():.1%}"
    loss_help = (
        "Minus the mean log probability of a label, predicted from the other rows. "
        f"Lower is better; without inputs it is {baseline_loss}."
    )
    accuracy_help = (
        "The fraction of correctly predicted labels. Always predicting the most frequent label "
        f"scores {baseline_accuracy}."
    )
    return [
        Score("Log loss", f"{loss:.3f}", loss_help, baseline_loss),
        Score("Accuracy", f"{accuracy:.1%}", accuracy_help, baseline_accuracy),
        _build_log_density_score(log_density),
    ]


def _score_density(posterior: Posterior) -> list[Score]:
    scores = compute_density_scores(posterior)
    help = "The same for the reference density g0, without the Gaussian process."
    return [
        _build_log_density_score(scores.log_density),
        Score("Reference", f"{scores.reference.mean():.3f}", help),
    ]


def _build_rmse_score(loo: LeaveOneOut) -> Score:
    help = (
        "The typical error, in the response's units, when a row is predicted from all the others. "
        "It measures interpolation, not forecasts."
    )
    return Score("RMSE", format_number(loo.rmse), help)


def _score_log_density(loo: LeaveOneOut) -> Score:
    return _build_log_density_score(np.array(loo.average_rows(loo.log_density)))


def _build_log_density_score(by_row: Floats) -> Score:
    help = (
        "The mean log predictive density of a row. It rewards calibrated intervals and small "
        "errors; between models of the same response, higher is better."
    )
    return Score("Log density", f"{by_row.mean():.3f}", help)


_BY_RESPONSE: dict[str, Callable[[Posterior], list[Score]]] = {
    "number": _score_numbers,
    "count": _score_counts,
    "binary": _score_labels,
    "ordinal": _score_ranks,
    "none": _score_density,
}
