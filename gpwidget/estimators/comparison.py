"""Models of the same rows, ranked by their leave-one-out log density (Vehtari et al. 2017)."""

from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Floats
from gpwidget.data.messages import format_quoted
from gpwidget.estimators.reports import Reports
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.units import TRANSFORMS


def compare(**models: Any) -> pd.DataFrame:
    """Rank models of the same rows by their leave-one-out log density.

    Densities are on y's original scale, so that `y ~ x` and `log(y) ~ x` can be compared.

    Parameters
    ----------
    **models : fitted estimators
        Two or more, by the names that index the result.

    Returns
    -------
    DataFrame of shape (n_models, 3)
        Best first: `log_density`, summed over the rows, its `difference` from the best, and the
        standard error `se` of that difference.
    """
    if len(models) < 2:
        raise ValueError("Give two or more models by name, as in compare(a=first, b=second).")
    for name, model in models.items():
        if not isinstance(model, Reports):
            raise TypeError(
                f"compare takes gpwidget's models of a response, but {format_quoted(name)} is a "
                f"{type(model).__name__}."
            )
    posteriors = {name: model._fitted for name, model in models.items()}
    # If all models have the same transformed response, its Jacobian cancels and is not needed.
    targets = [posterior.table.schema.target for posterior in posteriors.values()]
    as_fitted = all(t.transform == "other" and t.label == targets[0].label for t in targets)
    scored = {name: _score_model(name, model, as_fitted) for name, model in models.items()}
    first, *others = posteriors
    for name in others:
        reason = _describe_mismatch(
            posteriors[first], posteriors[name], scored[first][0], scored[name][0]
        )
        if reason:
            raise ValueError(
                f"{format_quoted(first)} and {format_quoted(name)} cannot be compared: {reason}"
            )

    counted = np.any([p.result.problem.groups.counted for p in posteriors.values()], axis=0)
    weights = posteriors[first].result.problem.weights[counted]
    pointwise = np.array([log_density[counted] for _, log_density in scored.values()])
    differences = pointwise - pointwise[(pointwise @ weights).argmax()]
    deviations = differences - np.average(differences, 1, weights, keepdims=True)
    columns = {
        "log_density": pointwise @ weights,
        "difference": differences @ weights,
        "se": np.sqrt(deviations**2 @ weights),
    }
    frame = pd.DataFrame(columns, pd.Index(list(models), name="model"))
    return frame.sort_values("log_density", ascending=False, kind="stable")


def _score_model(name: str, model: Reports, as_fitted: bool) -> tuple[np.ndarray, Floats]:
    """Return the response before the formula's transform, and the log densities on that scale."""
    posterior, log_density = model._fitted, model._compute_loo().log_density
    target, y = posterior.table.schema.target, posterior.table.y
    if posterior.table.trials is not None:
        return np.c_[y, posterior.table.trials], log_density
    if target.classes:
        return np.array(target.classes, object)[y.astype(np.intp)], log_density
    if as_fitted or not target.transform:
        return y, log_density
    if target.transform not in TRANSFORMS:
        raise ValueError(
            f"compare undoes {', '.join(TRANSFORMS)} on the left side, but {format_quoted(name)} "
            f"models {target.label}."
        )
    transform = TRANSFORMS[target.transform]
    if target.transform == "sqrt" and not y.all():
        raise ValueError(f"{format_quoted(name)} models {target.label}, which has no density at 0.")
    y = transform.apply_inverse(y)
    return y, log_density + transform.compute_log_jacobian(y) * posterior.result.problem.is_exact


def _describe_mismatch(
    first: Posterior, second: Posterior, y: np.ndarray, other_y: np.ndarray
) -> str:
    one, other = first.table, second.table
    if one.schema.target.kind != other.schema.target.kind:
        return (
            f"one models a {one.schema.target.kind} response and the other a "
            f"{other.schema.target.kind} one, and a probability is not a density."
        )
    if len(y) != len(other_y):
        return f"they were fitted to different rows, {len(y):,} and {len(other_y):,} of them."
    for name in ("weights", "censoring"):
        if not np.array_equal(getattr(one, name), getattr(other, name)):
            return f"they differ in their {name}."
    if not np.array_equal(first.result.problem.is_exact, second.result.problem.is_exact):
        return "only one has a point mass at y's minimum or maximum. transform=False removes it."
    if one.schema.target.classes:
        same = np.array_equal(y, other_y)
    else:
        same = np.allclose(y, other_y, rtol=1e-9, atol=1e-9 * np.ptp(y))
    return "" if same else "they were fitted to different rows or responses, or in another order."
