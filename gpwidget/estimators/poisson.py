"""Gaussian-process regression for counts."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import pandas as pd
from sklearn.base import RegressorMixin

from gpwidget._types import Floats
from gpwidget.data.table import Table
from gpwidget.estimators.latent import OutcomeModel
from gpwidget.estimators.predictions import Predictions
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.model.priors import BandwidthPrior
from gpwidget.model.settings import check_choice


class GPPoissonRegressor(RegressorMixin, OutcomeModel):
    """Gaussian-process regression for counts, with f as the log of their mean.

    `fit` takes an `exposure` that multiplies each row's mean. In a formula, write
    `offset(log(exposure))` instead.

    Parameters
    ----------
    dispersion : "auto" or False
        "auto" fits a negative binomial with a learned overdispersion, and False a Poisson.
    zero_inflation : "auto" or False
        "auto" adds a constant probability of an extra zero to the negative binomial, if the data
        support one.
    robust : "auto" or False
        "auto" sets aside counts that are isolated far above their expected value.

    Notes
    -----
    The other parameters are those of `GPRegressor`; `amplitude` is on the log scale.
    """

    _family = "poisson"
    zero_inflation: str | bool
    robust: str | bool
    # With scikit-learn's metadata routing enabled, `exposure` is routed without a set_*_request.
    __metadata_request__fit: ClassVar = {"exposure": True}
    __metadata_request__predict: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}

    def __init__(
        self,
        prior: str | BandwidthPrior = "auto",
        *,
        kernel: str = "auto",
        amplitude: str | float = "auto",
        scaling: str | bool = "auto",
        warp: str | bool = "auto",
        dispersion: str | bool = "auto",
        zero_inflation: str | bool = "auto",
        robust: str | bool = "auto",
        additive: str | bool = "auto",
        missing: str = "keep",
        sampler: str = "auto",
        draws: str | int = "auto",
        chains: int = 4,
        warmup: str | int = "auto",
        formula: str | None = None,
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(  # type: ignore[override]
        self, X: Any, y: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> Self:
        """Sample the posterior.

        A KeyboardInterrupt keeps the draws so far on the model, and is then raised again.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.

        Returns
        -------
        self
        """
        return self._fit_data(X, y, False, exposure=exposure, sample_weight=sample_weight)

    def start(  # type: ignore[override]
        self, X: Any, y: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> Self:
        """Run `fit` in a background thread; see `wait` and `stop`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.

        Returns
        -------
        self
        """
        return self._fit_data(X, y, True, exposure=exposure, sample_weight=sample_weight)

    def add_data(  # type: ignore[override]
        self, X: Any, y: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> Self:
        """Update the posterior with new rows, starting from the current fit.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean. Required for new rows if the fit had one.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.

        Returns
        -------
        self
        """
        return self._add_rows(X, y, exposure=exposure, sample_weight=sample_weight)

    def predict(
        self, X: Any, return_std: bool = False, kind: str = "prediction", exposure: Any = None
    ) -> Any:
        """Predict the expected count.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        return_std : bool, default False
            Whether to return the standard deviations too.
        kind : {"prediction", "confidence"}, default "prediction"
            "prediction" describes a new observation, and "confidence" its mean.
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean. Required for new rows if the fit had one.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        std : ndarray of shape (n_rows,)
            Only with `return_std`.
        """
        predictions = Predictions(self._fitted, X, kind, exposure=exposure)
        return predictions.compute_mean_and_sd() if return_std else predictions.compute_mean()

    def predict_interval(
        self, X: Any, kind: str = "prediction", level: float = 0.95, exposure: Any = None
    ) -> pd.DataFrame:
        """Compute pointwise intervals for a new count or for its mean.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        kind : {"prediction", "confidence"}, default "prediction"
            "prediction" describes a new observation, and "confidence" its mean.
        level : float, default 0.95
            The probability of each equal-tailed interval.
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean. Required for new rows if the fit had one.

        Returns
        -------
        DataFrame of shape (n_rows, 3)
            `fit`, `lower` and `upper`.
        """
        return Predictions(self._fitted, X, kind, exposure=exposure).compute_interval(level)

    def predict_cdf(self, X: Any, y: Any, exposure: Any = None) -> Floats:
        """Compute the predictive probability that each row's response is at most `y`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : scalar or array-like of shape (n_rows,)
            The upper bound on the count.
        exposure : scalar or array-like of shape (n_rows,), optional
            Required if the fit had one.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        """
        return Predictions(self._fitted, X, exposure=exposure).compute_cdf(y)

    def log_density(self, X: Any, y: Any = None, exposure: Any = None) -> Floats:
        """Compute the log predictive probability of each row's count.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean. Required for new rows if the fit had one.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        """
        return Predictions(self._fitted, X, exposure=exposure).compute_log_density(y)

    def sample_y(
        self,
        X: Any,
        n_samples: int = 1,
        random_state: Any = None,
        kind: str = "prediction",
        exposure: Any = None,
    ) -> Floats:
        """Draw counts, or their means, jointly at the rows of `X`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        n_samples : int, default 1
        random_state : int, Generator or RandomState, optional
        kind : {"prediction", "confidence"}, default "prediction"
            "prediction" describes a new observation, and "confidence" its mean.
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean. Required for new rows if the fit had one.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
        """
        return Predictions(self._fitted, X, kind, exposure=exposure).draw_samples(
            n_samples, random_state
        )

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, exposure: Any = None
    ) -> float:
        """Compute R² over the rows that can be predicted.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.
        sample_weight : array-like of shape (n_rows,), optional
        exposure : scalar or array-like of shape (n_rows,), optional
            Multiplies each row's mean. Required for new rows if the fit had one.

        Returns
        -------
        float
        """
        predictions = Predictions(self._fitted, X, exposure=exposure)
        return predictions.compute_score(predictions.compute_mean(), y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _build_problem(self, table: Table) -> LatentProblem:
        check_choice("zero_inflation", self.zero_inflation, ("auto", False))
        check_choice("robust", self.robust, ("auto", False))
        problem = super()._build_problem(table)
        assert isinstance(problem, LatentProblem)
        is_allowed = bool(self.zero_inflation and self.dispersion) and self._family == "poisson"
        return replace(problem, may_inflate_zeros=is_allowed)
