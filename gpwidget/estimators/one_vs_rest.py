"""One-versus-rest fits for more than two labels."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from gpwidget.estimators.latent import OutcomeModel
from gpwidget.estimators.model_group import ModelGroup
from gpwidget.estimators.reports import compute_left_out_predictions
from gpwidget.posterior.estimands.labels import compute_loo_probabilities, fit_power
from gpwidget.posterior.loo import compute_loo
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports.labels import summarise_labels
from gpwidget.reports.rendering import Summary


class OneVsRest(ModelGroup, OutcomeModel):
    """A one-versus-rest model. It holds the last label's fit, and `_others` the remaining fits."""

    _member_noun = "label"
    _label: int | None = None  # the label code, set only in a single label's submodel

    @property
    def estimators_(self) -> list[Self]:
        """With more than two labels, the model of each of `classes_` against the rest."""
        if len(self._posteriors) == 1:
            raise AttributeError("Only a model of more than two labels has estimators_.")
        last = self._make_submodel(-1)
        last._live = self._live
        models = [*self._others, last]
        return [models[code] for code in np.argsort(self._fitted.table.schema.target.classes)]

    def add_data(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the posterior with new rows, starting from the current fit.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.

        Returns
        -------
        self
        """
        if not self._others:
            return super().add_data(X, y, sample_weight)
        return self._start_jobs(
            lambda model: model._add_rows(X, y, sample_weight=sample_weight, background=True)
        )

    def summary(self) -> Summary:
        """Summarise the fit on one screen.

        Returns
        -------
        Summary
            It prints as text, and displays as HTML in a notebook.
        """
        posteriors = self._posteriors
        return (
            super().summary() if len(posteriors) == 1 else summarise_labels(posteriors, self._call)
        )

    def importance(self) -> pd.DataFrame:
        """Estimate each input's fraction of the variance of the log odds.

        With more than two labels, the fractions are averaged over the labels.

        Returns
        -------
        DataFrame of shape (n_inputs, 6)
            `main` and `total`, each with `_lower` and `_upper`, as for `GPRegressor`.
        """
        if len(self._posteriors) == 1:
            return super().importance()
        return sum(model.importance() for model in self.estimators_) / len(self.estimators_)

    def loo(self, groups: Any = None) -> pd.DataFrame:
        """Predict each training row from the others.

        Parameters
        ----------
        groups : str or array-like of shape (n_rows,), optional
            An input's name, or a label for each row. Each group is predicted from the others.

        Returns
        -------
        DataFrame of shape (n_rows, 5)
            `observed`, `fit`, `sd`, `residual` and `log_density`. With more than two labels, `fit`
            is the probability of the observed label.
        """
        if len(self._posteriors) == 1:
            return super().loo(groups)
        results = [
            compute_left_out_predictions(posterior, groups) for posterior in self._posteriors
        ]
        table = self._fitted.table
        codes, probabilities = compute_loo_probabilities(results, self._power)
        fit = probabilities[codes, np.arange(len(codes))]
        columns = {"observed": np.array(table.schema.target.classes)[codes], "fit": fit}
        columns |= {"sd": np.sqrt(fit * (1 - fit)), "residual": 1 - fit, "log_density": np.log(fit)}
        return pd.DataFrame(columns, table.index)

    @property
    def _power(self) -> float:
        """The exponent applied to the labels' probabilities before they are normalised."""
        posteriors = self._posteriors
        return 1.0 if len(posteriors) == 1 else fit_power(list(map(compute_loo, posteriors)))

    @property
    def _member_names(self) -> list[str]:
        table = self._progress.table
        return list(map(str, table.schema.target.classes)) if table else []

    @property
    def _posteriors(self) -> list[Posterior]:
        """One posterior per label code, or only this model's if it is binary or ordinal."""
        last = self._fitted
        classes = last.table.schema.target.classes
        if last.table.schema.target.against_rest is None or self._label is not None:
            return [last]
        posteriors = super()._posteriors
        if len(posteriors) != len(classes) or not all(
            np.array_equal(other.table.values, last.table.values, equal_nan=True)
            for other in posteriors
        ):
            raise NotFittedError("Not all labels have draws yet. Call wait(), or extend().")
        return posteriors

    def _fit_data(self, X: Any, y: Any, background: bool, **options: Any) -> Self:
        table = self._read_rows(X, y, **options)
        if table.schema.target.kind == "ordinal":
            return self._start_fits([table], background)
        count = len(table.schema.target.classes)
        codes = [self._label] if count == 2 or self._label is not None else [*range(count - 1), -1]
        return self._start_fits([table.to_one_vs_rest(code) for code in codes], background)

    def _make_submodel(self, index: int) -> Self:
        model = super()._make_submodel(index)
        model._label = index
        return model
