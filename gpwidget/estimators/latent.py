"""The base classes of the estimators for labels, counts and densities."""

from dataclasses import replace
from typing import Any, Self

from gpwidget.data.formulas.left_side import INVERTIBLE
from gpwidget.data.schema import Rows
from gpwidget.data.table import Table
from gpwidget.estimators.base import GPModel
from gpwidget.estimators.reports import Reports
from gpwidget.families import FAMILIES
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.inference.problem import Problem, SamplerSettings
from gpwidget.model.settings import ModelSettings, check_choice


class LatentModel(GPModel):
    """A model whose response is a count, or a label, with a rate that depends on latent f."""

    _family: str  # the family's key in FAMILIES

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sample the posterior.

        A KeyboardInterrupt keeps the draws so far on the model, and is then raised again.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side, and for a density.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.

        Returns
        -------
        self
        """
        return self._fit_data(X, y, False, sample_weight=sample_weight)

    def start(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Run `fit` in a background thread; see `wait` and `stop`.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side, and for a density.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.

        Returns
        -------
        self
        """
        return self._fit_data(X, y, True, sample_weight=sample_weight)

    def add_data(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the posterior with new rows, starting from the current fit.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,), optional
            The response. Omit it if `X` holds the formula's left side, and for a density.
        sample_weight : array-like of shape (n_rows,), optional
            The factor on each row's log likelihood.

        Returns
        -------
        self
        """
        return self._add_rows(X, y, sample_weight=sample_weight)

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        if copy._family != self._family:
            copy._family = self._family
        return copy

    def _fit_data(self, X: Any, y: Any, background: bool, **options: Any) -> Self:
        return self._start_fit(self._read_rows(X, y, **options), background)

    def _read_rows(self, X: Any, y: Any, **options: Any) -> Table:
        table = self._read_table(X, y, response=FAMILIES[self._family].response, **options)
        if (target := table.schema.target).transform in INVERTIBLE:
            raise ValueError(f"This family has its own link: write {target.original} on the left.")
        return table

    def _build_settings(self) -> tuple[ModelSettings, SamplerSettings]:
        model, sampling = super()._build_settings()
        return replace(model, noise_sd=0.0), sampling

    def _encode_rows(self, X: Any) -> Rows:
        return self._fitted.table.schema.encode_rows(X)


class OutcomeModel(Reports, LatentModel):
    """The base class for labels and counts, whose mean response is a function of f."""

    dispersion: str | bool

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Set each constructor parameter from `arguments`, the constructor's local variables."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def _build_problem(self, table: Table) -> Problem:
        check_choice("dispersion", self.dispersion, ("auto", False))
        # In a contingency table, overdispersion is confounded with the highest interaction.
        is_dispersed = bool(self.dispersion) and not table.is_contingency_table
        return LatentProblem(table, *self._build_settings(), self._family, is_dispersed)
