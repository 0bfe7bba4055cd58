"""Fitting from a formula in one call, as R's lm() does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpwidget.estimators.classifier import GPClassifier
from gpwidget.estimators.latent import LatentModel
from gpwidget.estimators.poisson import GPPoissonRegressor
from gpwidget.estimators.regressor import GPRegressor
from gpwidget.families import FAMILIES
from gpwidget.model.settings import check_choice

# The estimator class for each value of `Family.response`.
ESTIMATORS: dict[str, Callable[..., Any]] = {
    "number": GPRegressor,
    "binary": GPClassifier,
    "count": GPPoissonRegressor,
}
_NOISE_SETTINGS = ("auto", "constant")


def gp(formula: str, data: Any, family: str = "gaussian", **parameters: Any) -> Any:
    """Fit a model from a formula, as R's lm() does.

    After a KeyboardInterrupt, `gp.interrupted` holds the model with its draws so far.

    Parameters
    ----------
    formula : str
        For example "log(y) ~ a + b", "y ~ ." or "Surv(time, event) ~ .".
    data : pandas or polars DataFrame of shape (n_rows, n_columns)
    family : {"gaussian", "binomial", "poisson", "ordinal"}, default "gaussian"
    **parameters
        Those of the family's estimator. `noise_sd` may also be the known noise per row, as a
        column's name or a vector. `weights`, in either form, multiply the rows' log likelihoods.

    Returns
    -------
    GPRegressor, GPClassifier or GPPoissonRegressor
        The fitted estimator.
    """
    model, options = build_estimator(formula, family, parameters)
    try:
        return model.fit(data, **options)
    except KeyboardInterrupt as interrupt:
        vars(gp)["interrupted"] = model
        interrupt.add_note(
            "The model is kept, with its draws so far, as gpwidget.gp.interrupted. "
            "Call its extend() to continue."
        )
        raise


def build_estimator(
    formula: str, family: str, parameters: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return the family's unfitted estimator, and the `parameters` that belong to its `fit`."""
    names = tuple(name for name, candidate in FAMILIES.items() if candidate.response in ESTIMATORS)
    check_choice("family", family, (*names, "ordinal"))
    if "exposure" in parameters:
        raise TypeError("In a formula, write the exposure as a term: + offset(log(exposure)).")
    if not isinstance(formula, str):
        raise TypeError(
            f"The formula comes first, as in gp('y ~ x', data); got {type(formula).__name__}."
        )
    if "sample_weight" in parameters:
        raise TypeError("gp() takes sample_weight as weights=, a column's name or a vector.")
    settings = dict(parameters)
    options = (
        {"noise_sd": settings.pop("noise_sd")} if _is_per_row(settings.get("noise_sd")) else {}
    )
    if "weights" in settings:
        options["sample_weight"] = settings.pop("weights")
    if family == "ordinal":
        family, settings["ordinal"] = "binomial", True
    model = ESTIMATORS[FAMILIES[family].response](formula=formula, **settings)
    if isinstance(model, LatentModel) and model._family != family:
        model._family = family
    return model, options


def _is_per_row(noise_sd: Any) -> bool:
    """Return True if `noise_sd` is a column name or a vector, and False if it is a setting."""
    if isinstance(noise_sd, str):
        return noise_sd not in _NOISE_SETTINGS
    if isinstance(noise_sd, tuple | list):
        return len(noise_sd) != 2
    return np.ndim(noise_sd) > 0
