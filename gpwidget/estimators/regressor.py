"""Gaussian-process regression."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from gpwidget._types import Floats
from gpwidget.design.planning import recode_levels
from gpwidget.design.request import read_request
from gpwidget.design.suggest import MAX_RUNS, Planner
from gpwidget.estimators.base import make_generator
from gpwidget.estimators.multi_output import MultiOutput, stack_responses
from gpwidget.estimators.predictions import Predictions
from gpwidget.inference.problem import check_count
from gpwidget.model.priors import BandwidthPrior
from gpwidget.model.settings import is_number
from gpwidget.posterior.incomplete import with_imputation
from gpwidget.posterior.units import get_mixture_in_units
from gpwidget.runtime.workers import Workers


class _HiddenParameter:
    """A parameter readable only by `get_params`, as scikit-learn would mistake it for a method."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, model: object, value: Any) -> None:
        vars(model)[self._name] = value

    def __get__(self, model: object, owner: type | None = None) -> Any:
        raise AttributeError(f"Read this parameter as get_params()[{self._name!r}].")


class GPRegressor(RegressorMixin, MultiOutput):
    """Fully Bayesian Gaussian-process regression. The defaults need no tuning or scaling.

    Each column of a 2-D `y`, or of `cbind(a, b)` in a formula, gets an independent model: see
    `estimators_`. Predicted arrays then have a further axis of responses, which is the last except
    in `sample_y`, and reports take `response=`.

    Parameters
    ----------
    prior : "auto", a name, or an object from `gpwidget.priors`
        The prior on the bandwidths: "adaptive", "knn", "rescaled-gamma", "truncated-gamma",
        "gig", "anisotropic", "subset" or "unified".
    kernel : "auto", "se", "matern52", "matern32" or "matern12"
        The joint GP's kernel. "auto" is the sum of "se" and "matern12".
    noise_sd : "auto", "constant", a number, or (low, high)
        In y's units. "auto" lets it vary with the inputs and the mean; 0 interpolates.
    amplitude : "auto" or a number in y's units
    mean : "auto", "constant", "linear" or a number
        "auto" is a constant, plus a trend, seasons and level shifts in a time series.
    scaling : "auto", "each", "common" or False
        Whether the numeric inputs are scaled separately, by one common factor, or not at all.
    warp : "auto" or False
        "auto" warps skewed inputs towards a uniform distribution.
    additive : "auto" or False
        "auto" gives each input a linear and smooth additive effect, beside the joint GP.
    transform : "auto" or False
        "auto" learns a Box-Cox power of a non-negative y. All results stay in y's units.
    missing : "keep" or "drop"
        "keep" fits and predicts rows with a missing input, by averaging over imputations. With
        "drop" a formula omits them, and without a formula they raise a ValueError.
    robust : "auto", True or False
        "auto" masks outliers, gives the noise heavy tails, or adds noise to known error bars,
        if the residuals require it. True always uses Student's t.
    clip : None or a bound M
        `predict` then gives the posterior mean of f truncated at ±M.
    solver : "auto", "exact", "vecchia" or "lowrank"
        "auto" is exact up to 2,000 distinct rows, and an approximation beyond that.
    sampler : "auto", or "plain" for an exact likelihood at every step
    draws : "auto" (until the diagnostics pass) or a number per chain
    chains : int
    warmup : "auto", or a number of draws per chain to discard after the sampler is tuned
    formula : None or str
        With a formula, `fit` takes the table alone.
    n_jobs : None (all cores, or one inside a joblib worker) or int
        It never changes the result.
    progress : bool
        Show a bar on long fits.
    random_state : None, int or a NumPy generator
    """

    transform = _HiddenParameter()

    def __init__(
        self,
        prior: str | BandwidthPrior = "auto",
        *,
        kernel: str = "auto",
        noise_sd: str | float | tuple[float, float] = "auto",
        amplitude: str | float = "auto",
        mean: str | float = "auto",
        scaling: str | bool = "auto",
        warp: str | bool = "auto",
        additive: str | bool = "auto",
        transform: str | bool = "auto",
        missing: str = "keep",
        robust: str | bool = "auto",
        clip: float | None = None,
        solver: str = "auto",
        sampler: str = "auto",
        draws: str | int = "auto",
        chains: int = 4,
        warmup: str | int = "auto",
        formula: str | None = None,
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.kernel = kernel
        self.noise_sd = noise_sd
        self.amplitude = amplitude
        self.mean = mean
        self.scaling = scaling
        self.warp = warp
        self.additive = additive
        self.transform = transform
        self.missing = missing
        self.robust = robust
        self.clip = clip
        self.solver = solver
        self.sampler = sampler
        self.draws = draws
        self.chains = chains
        self.warmup = warmup
        self.formula = formula
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters.

        Parameters
        ----------
        deep : bool, default True
            Ignored, since there are no nested estimators.

        Returns
        -------
        dict
        """
        return {name: vars(self)[name] for name in self._get_param_names()}

    def fit(
        self,
        X: Any,
        y: Any = None,
        noise_sd: Any = None,
        sample_weight: Any = None,
        censoring: Any = None,
    ) -> Self:
        """Sample the posterior.

        On KeyboardInterrupt, the completed draws are stored and the exception is re-raised.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,) or (n_rows, n_responses), optional
            The response. Omit it if `X` holds the formula's left side.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The known noise sd of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.
        censoring : array-like of shape (n_rows,), optional
            -1 where the response is at most `y`, 0 where it is `y`, and 1 where it is at least `y`.

        Returns
        -------
        self
        """
        return self._fit_data(
            X, False, y=y, noise_sd=noise_sd, sample_weight=sample_weight, censoring=censoring
        )

    def start(
        self,
        X: Any,
        y: Any = None,
        noise_sd: Any = None,
        sample_weight: Any = None,
        censoring: Any = None,
    ) -> Self:
        """Run `fit` in a background thread; see `wait` and `stop`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,) or (n_rows, n_responses), optional
            The response. Omit it if `X` holds the formula's left side.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The known noise sd of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.
        censoring : array-like of shape (n_rows,), optional
            -1 where the response is at most `y`, 0 where it is `y`, and 1 where it is at least `y`.

        Returns
        -------
        self
        """
        return self._fit_data(
            X, True, y=y, noise_sd=noise_sd, sample_weight=sample_weight, censoring=censoring
        )

    def add_data(
        self,
        X: Any,
        y: Any = None,
        noise_sd: Any = None,
        sample_weight: Any = None,
        censoring: Any = None,
    ) -> Self:
        """Update the posterior with new rows, starting from the current fit.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,) or (n_rows, n_responses), optional
            The response. Omit it if `X` holds the formula's left side.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The known noise sd of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.
        censoring : array-like of shape (n_rows,), optional
            -1 where the response is at most `y`, 0 where it is `y`, and 1 where it is at least `y`.

        Returns
        -------
        self
        """
        return self._add_responses(
            X, y=y, noise_sd=noise_sd, sample_weight=sample_weight, censoring=censoring
        )

    @stack_responses()
    def predict(
        self,
        X: Any,
        return_std: bool = False,
        return_cov: bool = False,
        kind: str = "prediction",
        noise_sd: Any = None,
        units: str = "formula",
    ) -> Any:
        """Predict the posterior mean of the response.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        return_std : bool, default False
            Whether to return the standard deviations too.
        return_cov : bool, default False
            Whether to return the covariance too. It cannot be combined with `return_std`.
        kind : {"prediction", "confidence"}, default "prediction"
            "prediction" describes a new observation, and "confidence" its mean.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The noise of the new rows, which overrides the model's.
        units : {"formula", "response"}, default "formula"
            "response" inverts a log or sqrt on the formula's left side.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        std : ndarray of shape (n_rows,)
            Only with `return_std`.
        cov : ndarray of shape (n_rows, n_rows)
            Only with `return_cov`.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        predictions = self._build_predictions(X, kind, noise_sd, units)
        if not (return_std or return_cov):
            return (
                predictions.compute_mean() if self.clip is None else self._compute_clipped_mean(X)
            )
        mean, uncertainty = (
            predictions.compute_mean_and_covariance()
            if return_cov
            else predictions.compute_mean_and_sd()
        )
        return mean if self.clip is None else self._compute_clipped_mean(X), uncertainty

    @stack_responses()
    def predict_interval(
        self,
        X: Any,
        kind: str = "prediction",
        level: float = 0.95,
        noise_sd: Any = None,
        units: str = "formula",
    ) -> pd.DataFrame:
        """Compute pointwise intervals for a new observation or for its mean.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        kind : {"prediction", "confidence"}, default "prediction"
            "prediction" describes a new observation, and "confidence" its mean.
        level : float, default 0.95
            The probability of each equal-tailed interval.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The noise of the new rows, which overrides the model's.
        units : {"formula", "response"}, default "formula"
            "response" inverts a log or sqrt on the formula's left side.

        Returns
        -------
        DataFrame of shape (n_rows, 3)
            `fit`, `lower` and `upper`. The bounds are quantiles, and may be asymmetric.
        """
        band = self._build_predictions(X, kind, noise_sd, units).compute_interval(level)
        if self.clip is None:
            return band
        band = band.clip(-self.clip, self.clip) if kind == "confidence" else band
        return band.assign(fit=self._compute_clipped_mean(X))

    @stack_responses()
    def predict_cdf(self, X: Any, y: Any, noise_sd: Any = None, units: str = "formula") -> Floats:
        """Compute the predictive probability that each row's response is at most `y`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : scalar or array-like of shape (n_rows,)
            The upper bound.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The noise of the new rows, which overrides the model's.
        units : {"formula", "response"}, default "formula"
            "response" takes `y` before a log or sqrt on the formula's left side.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        """
        return Predictions(self._fitted, X, noise_sd=noise_sd, units=units).compute_cdf(y)

    @stack_responses()
    def log_density(
        self, X: Any, y: Any = None, noise_sd: Any = None, censoring: Any = None
    ) -> Floats:
        """Compute each row's log predictive density or, if it is censored, its log probability.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,) or (n_rows, n_responses), optional
            The response. Omit it if `X` holds the formula's left side.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The noise of the new rows, which overrides the model's.
        censoring : array-like of shape (n_rows,), optional
            -1 where the response is at most `y`, 0 where it is `y`, and 1 where it is at least `y`.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        """
        return Predictions(self._fitted, X, noise_sd=noise_sd).compute_log_density(y, censoring)

    @stack_responses(axis=1)
    def sample_y(
        self,
        X: Any,
        n_samples: int = 1,
        random_state: Any = None,
        kind: str = "prediction",
        noise_sd: Any = None,
    ) -> Floats:
        """Draw responses, or their means, jointly at the rows of `X`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        n_samples : int, default 1
        random_state : int, Generator or RandomState, optional
        kind : {"prediction", "confidence"}, default "prediction"
            "prediction" describes a new observation, and "confidence" its mean.
        noise_sd : scalar or array-like of shape (n_rows,), optional
            The noise of the new rows, which overrides the model's.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
        """
        return Predictions(self._fitted, X, kind, noise_sd).draw_samples(n_samples, random_state)

    @stack_responses()
    def gradient(self, X: Any, return_std: bool = False) -> Any:
        """Compute the gradient of the mean response with respect to the inputs.

        It is per day for a datetime, per unit of log(x) for an input log(x), and 0 for a factor.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        return_std : bool, default False
            Whether to return the standard deviations too.

        Returns
        -------
        mean : ndarray of shape (n_rows, n_inputs)
        std : ndarray of shape (n_rows, n_inputs)
            Only with `return_std`.
        """
        rows = self._fitted.table.schema.encode_rows(X)
        result = with_imputation(self._fitted.mixture, rows.values).predict_gradient(
            rows.values, return_std
        )
        return (
            tuple(map(rows.expand_results, result))
            if isinstance(result, tuple)
            else rows.expand_results(result)
        )

    def suggest(
        self,
        n: int = 1,
        goal: str | Mapping[Any, str] = "explore",
        *,
        response: str | int | None = None,
        constraints: Any = None,
        bounds: Any = None,
        candidates: Any = None,
        pending: Any = None,
        random_state: Any = None,
    ) -> Any:
        """Propose the inputs of the next experimental runs.

        A run whose response is missing counts as failed. It is never repeated, and runs that are
        likely to fail are avoided.

        Parameters
        ----------
        n : int, default 1
            The number of runs.
        goal : {"explore", "min", "max"} or dict, default "explore"
            "explore" reduces the prediction error; the others optimise the response. A dict such
            as ``{"strength": "max", "cost": "min"}`` extends the Pareto front.
        response : str or int, optional
            The name or position of the response that `goal` refers to, if there are several.
        constraints : dict or list, optional
            Limits on mean responses, as in ``{"cost": (None, 40)}``, or a list of such dicts and
            of linear constraints on the columns, as in ``["a + b <= 1.3", "x + y + z == 1"]``.
        bounds : dict, optional
            By column, a pair (low, high), or one or several allowed values. Other columns keep
            their range in the training data.
        candidates : table of shape (n_candidates, n_inputs), optional
            The rows to choose from. It cannot be combined with `bounds`.
        pending : table of shape (n_pending, n_inputs), optional
            Runs that have started and have no result yet.
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        DataFrame or ndarray of shape (n, n_inputs)
            In the form of the table that was given to `fit`.
        """
        check_count("n", n, 1, MAX_RUNS)
        request = read_request(goal, response, constraints, self._find_response)
        if bounds is not None and candidates is not None:
            raise ValueError("Give bounds or candidates, not both.")
        generator = make_generator(random_state)
        with Workers(self.n_jobs).open_pool():
            planner = Planner(self._posteriors, request, pending, generator)
            if candidates is None:
                runs, values = planner.search_bounds(bounds, n)
            else:
                runs, values = planner.select_candidates(candidates, n)
        for model, posterior in zip(self._models, self._posteriors, strict=True):
            schemas = planner.schema, posterior.table.schema
            model._live.publish_suggestions(recode_levels(values, *schemas))
        return runs

    @stack_responses()
    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, censoring: Any = None
    ) -> float:
        """Compute R², or for a censored response the concordance, over the predictable rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,) or (n_rows, n_responses), optional
            The response. Omit it if `X` holds the formula's left side.
        sample_weight : array-like of shape (n_rows,), optional
        censoring : array-like of shape (n_rows,), optional
            -1 where the response is at most `y`, 0 where it is `y`, and 1 where it is at least `y`.

        Returns
        -------
        float
        """
        predictions = Predictions(self._fitted, X)
        fit = predictions.compute_mean() if self.clip is None else self._compute_clipped_mean(X)
        return predictions.compute_score(fit, y, sample_weight, censoring)

    def _fit_data(self, X: Any, background: bool, **arguments: Any) -> Self:
        if self.clip is not None and not (is_number(self.clip) and self.clip > 0):
            raise ValueError(f"clip must be None or a number above 0; got {self.clip!r}.")
        return self._fit_responses(X, background, **arguments)

    def _build_predictions(self, X: Any, kind: str, noise_sd: Any, units: str) -> Predictions:
        predictions = Predictions(self._fitted, X, kind, noise_sd, units)
        if (
            self.clip is not None
            and get_mixture_in_units(self._fitted, units) is not self._fitted.mixture
        ):
            raise ValueError('units="response" cannot be combined with clip.')
        return predictions

    def _compute_clipped_mean(self, X: Any) -> Floats:
        bound = float(self.clip or np.inf)
        return Predictions(self._fitted, X, "confidence").compute_columns(
            lambda f, _: [f.compute_clipped_mean(bound)]
        )[0]
