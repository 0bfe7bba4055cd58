"""Gaussian-process classification."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import ClassifierMixin

from gpwidget._types import Bools, Floats
from gpwidget.data.checks import check_lengths
from gpwidget.data.messages import format_list, format_quoted, warn_about_data
from gpwidget.data.response import as_response_series
from gpwidget.data.table import Table
from gpwidget.estimators.base import make_generator
from gpwidget.estimators.one_vs_rest import OneVsRest
from gpwidget.estimators.predictions import Predictions
from gpwidget.estimators.reports import check_level
from gpwidget.inference.interval_problems import OrdinalProblem
from gpwidget.inference.problem import Problem
from gpwidget.model.priors import BandwidthPrior
from gpwidget.model.settings import check_choice
from gpwidget.posterior.estimands.labels import normalise_log_probabilities
from gpwidget.posterior.mixture import KINDS


class GPClassifier(ClassifierMixin, OneVsRest):
    """Gaussian-process classification, with f as the log odds of the last label.

    The last label is the last in sorted order, or in a categorical response's order.
    `cbind(successes, failures)` on a formula's left side counts the labels 1 and 0 in each row.

    With more than two labels, each is fitted against the rest: see `estimators_`. Their
    probabilities are raised to a learned power and normalised. Effects and the dashboard are those
    of the last label.

    Parameters
    ----------
    dispersion : "auto" or False
        Whether the counts of `cbind` may vary more than binomial counts do.
    ordinal : bool
        Whether more than two labels are ordered. If True, they share one f with learned cut
        points, and effects and intervals describe the expected rank, from 0.

    Notes
    -----
    The other parameters are those of `GPRegressor`; `amplitude` is in log odds.
    """

    _family = "binomial"
    ordinal: bool

    def __init__(
        self,
        prior: str | BandwidthPrior = "auto",
        *,
        kernel: str = "auto",
        amplitude: str | float = "auto",
        scaling: str | bool = "auto",
        warp: str | bool = "auto",
        dispersion: str | bool = "auto",
        ordinal: bool = False,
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

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted, as scikit-learn's scorers assume."""
        classes = self._fitted.table.schema.target.classes
        return np.array([False, True]) if self._is_binary_submodel else np.sort(classes)

    def predict_proba(self, X: Any) -> Floats:
        """Compute the posterior probability of each label.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        probabilities = np.exp(self._compute_log_probabilities(X))
        if not self._is_binary_submodel:
            probabilities = probabilities[np.argsort(self._fitted.table.schema.target.classes)]
        return probabilities.T

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable label.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows,)
            None for a row that cannot be predicted.
        """
        probabilities = self.predict_proba(X)
        labels, missing = self.classes_[probabilities.argmax(axis=1)], np.isnan(probabilities[:, 0])
        return np.where(missing, np.array(None), labels) if missing.any() else labels

    def predict_interval(
        self, X: Any, level: float = 0.95, trials: Any = None, label: Any = None
    ) -> pd.DataFrame:
        """Compute pointwise intervals for a label's probability, or for its count in `trials`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        level : float, default 0.95
            The probability of each equal-tailed interval.
        trials : int or array-like of shape (n_rows,), optional
            The number of trials in which the last label is counted. Requires two labels.
        label : scalar, optional
            By default the last label or, if `ordinal`, the expected rank. Another one requires
            more than two labels.

        Returns
        -------
        DataFrame of shape (n_rows, 3)
            `fit`, `lower` and `upper`.
        """
        posteriors, classes = self._posteriors, self._fitted.table.schema.target.classes
        self._check_trials(trials)
        if self._is_ordinal and label is not None:
            return self._compute_rank_interval(X, level, label)
        if len(posteriors) == 1 and label in (None, self._fitted.table.schema.target.positive):
            kind = "confidence" if trials is None else "prediction"
            return Predictions(posteriors[0], X, kind, trials=trials).compute_interval(level)
        if label is not None and (len(posteriors) == 1 or label not in classes):
            known = classes if len(posteriors) > 1 else [self._fitted.table.schema.target.positive]
            raise ValueError(f"label may be {format_list(known)}; got {format_quoted(label)}.")
        code = -1 if label is None else classes.index(label)
        band = Predictions(posteriors[code], X, "confidence").compute_interval(level)
        fit = np.exp(self._compute_log_probabilities(X)[code])
        # Shift the bounds by the change that normalisation makes to the estimate's log odds.
        scaled, unscaled, lower, upper = logit(
            np.clip([fit, *band.to_numpy().T], 1e-300, 1 - 1e-16)
        )
        return band.assign(
            fit=fit, lower=expit(lower + scaled - unscaled), upper=expit(upper + scaled - unscaled)
        )

    def predict_cdf(self, X: Any, y: Any, trials: Any = None) -> Floats:
        """Compute the predictive probability that each row's response is at most `y`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : scalar or array-like of shape (n_rows,)
            A label, in sorted or categorical order. With `trials`, a count of the last label.
        trials : int or array-like of shape (n_rows,), optional
            By default 1 or, with `cbind` in the formula, the trials that `X` holds.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        """
        self._check_trials(trials)
        schema = self._fitted.table.schema
        trials = schema.encode_trials(X) if trials is None else trials
        if trials is not None or self._is_binary_submodel:
            return Predictions(self._fitted, X, trials=trials).compute_cdf(y)
        cumulative = np.exp(self._compute_log_probabilities(X)).cumsum(axis=0).clip(max=1)
        labels = y if np.ndim(y) else [y] * cumulative.shape[1]
        codes = replace(schema.target, against_rest=None).encode_values(labels, allow_missing=False)
        check_lengths(cumulative.shape[1], len(codes), "y")
        return cumulative[codes.astype(np.intp), np.arange(len(codes))]

    def log_density(self, X: Any, y: Any = None) -> Floats:
        """Compute the log predictive probability of each row's response.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN for a row that cannot be predicted.
        """
        schema = self._fitted.table.schema
        if len(self._posteriors) == 1:
            return Predictions(self._fitted, X, trials=schema.encode_trials(X)).compute_log_density(
                y
            )
        return self._select_observed(self._compute_log_probabilities(X), X, y)

    def sample_y(
        self,
        X: Any,
        n_samples: int = 1,
        random_state: Any = None,
        kind: str = "prediction",
        trials: Any = None,
    ) -> Floats:
        """Draw the last label's count, or its probability, jointly at the rows of `X`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        n_samples : int, default 1
        random_state : int, Generator or RandomState, optional
        kind : {"prediction", "confidence"}, default "prediction"
            "prediction" draws counts, in one trial by default, and "confidence" probabilities
            or, if `ordinal`, expected ranks.
        trials : int or array-like of shape (n_rows,), optional
            The number of trials in which the last label is counted. Requires two labels.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
            With more than two labels, a prediction is the label's index in `classes_`.
        """
        posteriors, generator = self._posteriors, make_generator(random_state)
        self._check_trials(trials)
        if len(posteriors) == 1:
            predictions = Predictions(posteriors[0], X, kind, trials=trials)
            samples = predictions.draw_samples(n_samples, generator)
            if not (self._is_ordinal and kind == "prediction"):
                return samples
            indices = np.argsort(np.argsort(self._fitted.table.schema.target.classes))
            return np.interp(samples, np.arange(len(indices)), indices)
        check_choice("kind", kind, KINDS)
        probabilities = np.array(
            [Predictions(p, X, "confidence").draw_samples(n_samples, generator) for p in posteriors]
        )
        # Multiply the draws by p ** (power - 1), the factor applied to their mean p.
        probabilities *= np.exp((self._power - 1) * self._compute_raw_log_probabilities(X))[
            ..., None
        ]
        probabilities /= probabilities.sum(axis=0)
        if kind == "confidence":
            return probabilities[-1]
        cumulative = probabilities[np.argsort(self._fitted.table.schema.target.classes)].cumsum(
            axis=0
        )
        indices = (cumulative[:-1] < generator.random(cumulative.shape[1:])).sum(axis=0)
        return np.where(np.isnan(cumulative[0]), np.nan, indices)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the accuracy over the rows that can be predicted.

        A row whose label was not in the training data counts as misclassified.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        logs = self._compute_log_probabilities(X)
        trials = self._fitted.table.schema.encode_trials(X)
        is_predicted = np.where(
            np.isnan(logs), np.nan, logs.argmax(axis=0) == np.arange(len(logs))[:, None]
        )
        labels, is_unseen = self._replace_unseen_labels(X, y)
        is_correct = self._select_observed(is_predicted, X, labels) * ~is_unseen
        weights = np.ones(len(is_correct)) if sample_weight is None else np.asarray(sample_weight)
        weights, known = weights * (1 if trials is None else trials), ~np.isnan(is_correct)
        return float(np.average(is_correct[known], weights=weights[known]))

    def _read_rows(self, X: Any, y: Any, **options: Any) -> Table:
        check_choice("ordinal", self.ordinal, (False, True))
        table = super()._read_rows(X, y, **options)
        if not self.ordinal or len(table.schema.target.classes) == 2:
            return table
        target = replace(table.schema.target, kind="ordinal")
        return replace(table, schema=replace(table.schema, target=target))

    def _build_problem(self, table: Table) -> Problem:
        if table.schema.target.kind == "ordinal":
            return OrdinalProblem(table, *self._build_settings())
        return super()._build_problem(table)

    @property
    def _is_ordinal(self) -> bool:
        return self._fitted.table.schema.target.kind == "ordinal"

    def _compute_rank_interval(self, X: Any, level: float, label: Any) -> pd.DataFrame:
        check_level(level)
        if label not in (classes := self._fitted.table.schema.target.classes):
            raise ValueError(f"label may be {format_list(classes)}; got {format_quoted(label)}.")
        predictions, rank = Predictions(self._fitted, X, "confidence"), classes.index(label)
        lower, upper = predictions.compute_columns(
            lambda means, _: means.parts[0].compute_label_band(rank, level)  # type: ignore[attr-defined]
        )
        fit = np.exp(self._compute_log_probabilities(X)[rank])
        return pd.DataFrame({"fit": fit, "lower": lower, "upper": upper}, predictions.rows.index)

    @property
    def _is_binary_submodel(self) -> bool:
        return self._label is not None and len(self._fitted.table.schema.target.classes) > 2

    def _compute_log_probabilities(self, X: Any) -> Floats:
        """Return the log probabilities, shaped (label, row), in the order of the label codes."""
        return normalise_log_probabilities(self._power * self._compute_raw_log_probabilities(X))

    def _compute_raw_log_probabilities(self, X: Any) -> Floats:
        posteriors = self._posteriors
        codes = np.array([[0.0], [1.0]] if len(posteriors) == 1 else [[1.0]])
        if self._is_ordinal:
            codes = np.arange(len(self._fitted.table.schema.target.classes), dtype=float)[:, None]
        return np.vstack(
            [
                Predictions(p, X).compute_columns(lambda y, _: [*map(y.compute_log_density, codes)])
                for p in posteriors
            ]
        )

    def _select_observed(self, by_label: Floats, X: Any, y: Any) -> Floats:
        """Return each row's entry of `by_label` for its observed label, or the mean over trials."""
        fractions = [posterior.table.schema.encode_response(X, y) for posterior in self._posteriors]
        check_lengths(by_label.shape[1], len(fractions[0]), "y")
        if self._is_ordinal:
            fractions = [np.maximum(1 - abs(fractions[0] - k), 0) for k in range(len(by_label))]
        return np.sum(
            by_label * ([1 - fractions[0], *fractions] if len(fractions) == 1 else fractions),
            axis=0,
        )

    def _replace_unseen_labels(self, X: Any, y: Any) -> tuple[Any, Bools]:
        """Return the labels with unseen ones replaced by `classes[0]`, and a mask of those rows."""
        schema = self._fitted.table.schema
        if schema.has_trials:
            return y, np.array(False)
        recipe, classes = schema.recipe, schema.target.classes
        has_column = y is None and recipe is not None and recipe.response is not None
        labels = as_response_series(recipe.evaluate_response(X) if recipe and has_column else y)
        is_unseen = (labels.notna() & ~labels.isin(classes)).to_numpy()
        if not is_unseen.any():
            return labels, is_unseen
        advice = (
            " scikit-learn stratifies folds only if it is given y, as in "
            f"cross_val_score(model, data, data[{schema.response!r}])."
        )
        warn_about_data(
            f"{format_quoted(schema.response)} holds {format_list(labels[is_unseen].unique())}, "
            f"but the training labels are {format_list(classes)}. Such rows count as misclassified."
            + advice
            * has_column
        )
        return labels.astype(object).mask(is_unseen, classes[0]), is_unseen

    def _check_trials(self, trials: Any) -> None:
        if trials is not None and self._is_ordinal:
            raise ValueError("trials are for two labels, but this model has ordered labels.")
        if trials is not None and len(self._posteriors) > 1:
            raise ValueError("trials are for two labels. Use one of estimators_.")
