"""The leave-one-out panel: scores computed on all rows, and points for the displayed rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, ndtri

from gpwidget._types import Floats, Ints
from gpwidget.data.messages import format_count
from gpwidget.notebook.encoding import Payload
from gpwidget.notebook.panels.header import describe_statistic
from gpwidget.posterior.estimands.labels import compute_loo_probabilities, fit_power
from gpwidget.posterior.loo import compute_loo, get_censoring
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports import scores as scoring
from gpwidget.reports.rendering import format_number

LEVELS = (0.5, 0.8, 0.95)
WORST_ROW_COUNT, _MAX_NAMED_OUTLIERS = 30, 8
_MIN_RESIDUAL_LIMIT, _MAX_RESIDUAL_LIMIT = 3, 6
_FALSE_POSITIVE_RATE = 0.05  # probability of flagging any outlier under a correct model


def find_worst_rows(posterior: Posterior) -> Ints:
    """Return the indices of the excluded outliers, then of the most extreme residuals."""
    loo = compute_loo(posterior)
    tails = np.where(posterior.result.problem.outlying, 1, np.abs(loo.probability - 0.5))
    return np.lexsort((-np.abs(loo.residual / loo.sd), -tails))[:WORST_ROW_COUNT]


def list_scores(scores: list[scoring.Score]) -> list[Payload]:
    return [describe_statistic(score.label, score.text, score.help) for score in scores]


def build_check(posterior: Posterior, row_indices: Ints, is_normal: bool) -> Payload:
    """Return the panel's payload, with quantile residuals unless `is_normal` and uncensored."""
    loo, is_normal = compute_loo(posterior), is_normal and posterior.table.censoring is None
    coverage = [
        {
            "level": level,
            "observed": loo.compute_coverage(level),
            "help": f"The share of rows inside their {level:.0%} prediction interval. Less than "
            f"{level:.0%} means that the model is overconfident; more, underconfident.",
        }
        for level in LEVELS
    ]
    problem = posterior.result.problem
    sds, scores = (
        loo.residual[row_indices] / loo.sd[row_indices],
        to_normal_scores(loo.probability[row_indices]),
    )
    # A discrete or censored value's score is randomised, so it must also be improbable itself.
    is_randomised = (get_censoring(posterior, row_indices) != 0) | (not problem.has_noise)
    max_log_probability = np.log(_FALSE_POSITIVE_RATE / 2 / len(loo.fit))
    is_probable = is_randomised & (loo.log_density[row_indices] > max_log_probability)
    outlier_scores = np.select([problem.outlying[row_indices], is_probable], [np.inf, 0], scores)
    return {
        "statistics": list_scores(scoring.compute_scores(posterior)),
        "caption": " ".join(_list_exclusions(posterior)),
        "fitLabel": "predicted from other rows",
        "residualLabel": "residual / sd" if is_normal else "quantile residual",
        "fit": loo.fit[row_indices],
        "residual": sds if is_normal else scores,
        "residualLimit": get_residual_limit(sds if is_normal else scores),
        "outliers": find_outliers(outlier_scores, sds, len(loo.fit)),
        "coverage": coverage,
        "calibration": None
        if row_indices.size
        else compute_coverage_calibration(2 * np.abs(loo.probability[loo.counted] - 0.5)),
    }


def _list_exclusions(posterior: Posterior) -> Iterator[str]:
    loo, outlying = compute_loo(posterior), posterior.result.problem.outlying
    if copies := int((~loo.counted).sum()):
        yield f"Scores leave out {format_count(copies, 'copied row')}, which loo() lists too."
    if outlying.any():
        rmse = format_number(replace(loo, counted=loo.counted & ~outlying).rmse)
        yield f"Without the {format_count(int(outlying.sum()), 'row')} set aside, RMSE is {rmse}."


def get_residual_limit(residuals: Floats) -> float:
    """Return the residual chart's half range. Larger `residuals` are drawn at its edge."""
    sizes = np.abs(residuals)
    return float(sizes[sizes <= _MAX_RESIDUAL_LIMIT].max(initial=_MIN_RESIDUAL_LIMIT))


def describe_label_scope(posteriors: list[Posterior]) -> Payload:
    """Return a multiclass model's scores from its one-vs-rest `posteriors`, if there are any."""
    if not posteriors:
        return {"remark": "Scores, status and charts are for one label against the rest."}
    results = list(map(compute_loo, posteriors))
    codes, probabilities = compute_loo_probabilities(results, fit_power(results))
    logs = np.log(probabilities[codes, np.arange(len(codes))])
    accuracy = np.mean(probabilities.argmax(axis=0) == codes)
    scores = scoring.build_label_scores(
        -logs.mean(), accuracy, np.bincount(codes) / len(codes), logs
    )
    remark = f"Scores and status are for all {len(posteriors)} labels, the charts for one."
    return {"statistics": list_scores(scores), "remark": remark}


def to_normal_scores(probabilities: Floats) -> Floats:
    return ndtri(np.clip(probabilities, 1e-15, 1 - 1e-15))


def find_outliers(scores: Floats, sds: Floats, total: int) -> list[Payload]:
    """Return the rows whose `scores` exceed the Bonferroni bound for `total` rows, worst first."""
    extreme_rows = np.flatnonzero(np.abs(scores) > -ndtri(_FALSE_POSITIVE_RATE / 2 / total))
    return [
        {"row": row, "sds": sds[row]}
        for row in extreme_rows[np.argsort(-np.abs(sds[extreme_rows]))][:_MAX_NAMED_OUTLIERS]
    ]


def describe_proportions(
    positions: Floats, successes: np.ndarray, totals: np.ndarray, x_label: str, y_label: str
) -> Payload:
    """Return `successes / totals` at `positions`, with Clopper-Pearson 95% intervals."""
    return {
        "xLabel": x_label,
        "yLabel": y_label,
        "positions": positions,
        "observed": successes / totals,
        "lower": np.where(successes > 0, betaincinv(successes, totals - successes + 1, 0.025), 0),
        "upper": np.where(
            successes < totals, betaincinv(successes + 1, totals - successes, 0.975), 1
        ),
        "totals": totals.astype(int).tolist(),
        "unit": "rows",
    }


def compute_binned_proportions(
    positions: Floats,
    labels: Floats,
    bins: Ints,
    x_label: str,
    y_label: str,
    trials: Floats | None = None,
) -> Payload:
    """Return the mean of `labels` in each non-empty bin, at the mean of its `positions`."""
    bin = np.unique(bins, return_inverse=True)[1]
    weights = np.ones(len(bins)) if trials is None else trials
    totals, sums, successes = (np.bincount(bin, weights * each) for each in (1, positions, labels))
    result = describe_proportions(
        sums / totals, successes.round(), totals.astype(np.intp), x_label, y_label
    )
    return result if trials is None else {**result, "unit": "trials"}


def compute_coverage_calibration(minimum_levels: Floats) -> Payload:
    """Return coverage by level, from the `minimum_levels` of intervals that contain each row."""
    levels = np.arange(1, 10) / 10
    successes, totals = (
        (minimum_levels <= levels[:, None]).sum(axis=1),
        np.full(len(levels), len(minimum_levels)),
    )
    return describe_proportions(
        levels, successes, totals, "level of the interval", "share of rows inside"
    )
