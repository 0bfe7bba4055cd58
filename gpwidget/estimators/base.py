"""The base estimator: running a fit, its results, the dashboard, and saving."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import cached_property, partial
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_random_state

from gpwidget.data.formulas.captured import (
    Captured,
    capture_formula_variables,
    collect_formula_variables,
)
from gpwidget.data.messages import find_calling_frame, format_count, format_list, warn_about_data
from gpwidget.data.read import read_table
from gpwidget.data.table import Table
from gpwidget.estimators.controller import FitController, JobPlan
from gpwidget.estimators.progress import Progress
from gpwidget.fitting.fit import extend_fit, fit_model
from gpwidget.fitting.spec import build_model_specs
from gpwidget.inference.diagnostics import Diagnostics
from gpwidget.inference.interval_problems import build_numeric_problem
from gpwidget.inference.problem import MAX_DRAWS, Problem, SamplerSettings, check_count
from gpwidget.inference.result import FitResult
from gpwidget.model.settings import ModelSettings, check_choice
from gpwidget.model.terms import TERMS
from gpwidget.posterior.posterior import Posterior
from gpwidget.runtime.job import Job
from gpwidget.runtime.workers import Workers
from gpwidget.storage import files, state


def make_generator(random_state: Any) -> np.random.Generator:
    """Return a generator from a scikit-learn `random_state` or a NumPy Generator."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31, size=4)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be None, a whole number of at least 0, or a NumPy generator; "
            f"got {random_state!r}."
        ) from None


class GPModel(BaseEstimator):
    _carried: Captured | None = None  # the formula's variables, captured for worker processes
    missing: str = "drop"  # the default for estimators without a `missing` parameter
    formula: str | None
    n_jobs: int | None
    progress: bool
    random_state: Any

    def wait(self) -> Self:
        """Block until the background fit ends, and raise its error if it failed.

        Returns
        -------
        self
        """
        self._live.wait_until_idle(self.progress)
        self._warn_about_fit(self._progress.message if self._progress.status == "done" else "")
        return self

    def stop(self) -> Self:
        """Stop the background fit and keep its draws.

        Returns
        -------
        self
        """
        self._live.stop_job()
        return self

    def extend(self, draws: int | None = None, background: bool = False) -> Self:
        """Add draws to each chain.

        Parameters
        ----------
        draws : int, optional
            The number to add per chain. By default the draws are doubled, and sampling continues
            until the chains converge or the budget is exhausted.
        background : bool, default False
            Whether to return immediately, as `start` does.

        Returns
        -------
        self
        """
        if draws is not None:
            check_count("draws", draws, 1, MAX_DRAWS)
        return self._start_next_job(partial(self._prepare_extension, draws, background), background)

    def widget(self) -> Any:
        """Create the dashboard, which updates live during a fit.

        Returns
        -------
        Dashboard
            A notebook widget. Its `close()` releases the model.
        """
        from gpwidget.notebook.widget import Dashboard

        return Dashboard(self)

    def plot(self) -> Any:
        """Draw the dashboard's panels as a static figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from gpwidget.notebook.figure import plot

        return plot(self)

    def to_html(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write the dashboard as one HTML file that works offline.

        Parameters
        ----------
        path : str or path-like
        data : bool, default True
            Whether to include the training rows.
        """
        from gpwidget.notebook.export import to_html

        to_html(self, path, data)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Pickle the model atomically, for `gpwidget.load`.

        During a refit, the previous fit is saved.

        Parameters
        ----------
        path : str or path-like
        """
        progress = self._progress
        result = progress.saved_state.result
        if progress.status != "idle" and (
            not result or (result.provisional and progress.saved_state.running)
        ):
            raise self._make_not_fitted_error(progress)
        files.save(self, path)

    @property
    def posterior_(self) -> Mapping[str, np.ndarray]:
        """The draws, shaped (chain, draw) or (chain, draw, input), in the user's units."""
        return self._fitted.arrays

    @property
    def inclusion_(self) -> pd.Series:
        """The posterior inclusion probability of each input."""
        posterior = self._fitted
        return pd.Series(posterior.inclusion, posterior.table.schema.names, name="inclusion")

    @property
    def diagnostics_(self) -> Diagnostics:
        """The fit's convergence diagnostics and sampling method."""
        return self._fitted.diagnostics

    @property
    def intrinsic_dimension_(self) -> float:
        """An estimate of the dimension of the set on which the inputs lie."""
        return self._fitted.intrinsic_dimension

    @property
    def n_features_in_(self) -> int:
        """The number of inputs."""
        return len(self._fitted.table.schema.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The input names, shaped (n_inputs,), if the model was fitted with column names."""
        schema = self._fitted.table.schema
        if not schema.named:
            raise AttributeError("The model was fitted without column names.")
        return np.array(schema.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "keep"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self._progress.result is not None

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        # Set `_carried` on the original too, since joblib makes later clones in another thread.
        if carried := capture_formula_variables(self.formula, self._carried):
            copy._carried = self._carried = carried
        return copy

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_live"}
        progress = self._progress.saved_state
        if progress.result:
            attributes.pop("_carried", None)
        content = {
            "attributes": attributes,
            "run": progress.result,
            "done": progress.status == "done",
        }
        return state.serialize_state(content)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        content = state.restore_state(saved)
        # Parameters absent from the saved state take their default values.
        parameters = signature(type(self)).parameters.values()
        self.__dict__.update({p.name: p.default for p in parameters if p.default is not p.empty})
        self.__dict__.update(content["attributes"])
        if result := content["run"]:
            self._live = FitController(Progress.from_result(result, content["done"]))

    @cached_property
    def _live(self) -> FitController:
        return self.__dict__.setdefault("_live", FitController())  # atomic under concurrent calls

    @property
    def _call(self) -> str:
        return " ".join(repr(self).split())

    @property
    def _progress(self) -> Progress:
        return self._live.progress if "_live" in vars(self) else Progress()

    @property
    def _listeners(self) -> list[Callable[[], None]]:
        return self._live.listeners

    @property
    def _suggested(self) -> np.ndarray | None:
        """The latest suggested rows, encoded as `Table.values`, until the next job starts."""
        return self._live.suggested

    @property
    def _posterior(self) -> Posterior | None:
        return self._live.get_posterior(self.n_jobs) if "_live" in vars(self) else None

    @property
    def _fitted(self) -> Posterior:
        posterior = self._posterior
        if posterior is None:
            raise self._make_not_fitted_error(self._progress)
        return posterior

    def _make_not_fitted_error(self, progress: Progress) -> NotFittedError:
        name = type(self).__name__
        if progress.running or progress.pending:
            method = "wait" if progress.running else "extend"
            return NotFittedError(f"This {name} has no draws yet. Call {method}() first.")
        return NotFittedError(f"This {name} is not fitted yet. Call fit first.")

    def _build_settings(self) -> tuple[ModelSettings, SamplerSettings]:
        """Validate the parameters and return the settings; absent ones keep their defaults."""
        parameters = {
            **self.get_params(deep=False),
            "seed": make_generator(self.random_state).integers(2**62),
        }
        model, sampling = (
            {
                field.name: parameters[field.name]
                for field in fields(kind)
                if field.name in parameters
            }
            for kind in (ModelSettings, SamplerSettings)
        )
        return ModelSettings(**model), SamplerSettings(**sampling)

    def _read_table(self, X: Any, y: Any, **options: Any) -> Table:
        check_choice("missing", self.missing, ("keep", "drop"))
        options["keep_missing"] = self.missing == "keep"
        context = collect_formula_variables(self.formula, self._carried)
        return read_table(X, y, formula=self.formula, context=context, kinds=TERMS, **options)

    def _build_problem(self, table: Table) -> Problem:
        return build_numeric_problem(table, *self._build_settings())

    def _start_fit(self, table: Table, background: bool) -> Self:
        plan = self._prepare_fit(self._build_problem(table), background)
        return self._run_job(partial(self._live.start_job, plan), background)

    def _add_rows(self, *rows: Any, background: bool = False, **options: Any) -> Self:
        def build_plan(progress: Progress) -> JobPlan:
            if progress.problem is None:
                raise self._make_not_fitted_error(progress)
            table = progress.problem.table.append_rows(*rows, **options)
            problem = replace(progress.problem, table=table, pseudo=None)
            previous = None if progress.pending else progress.result
            return self._prepare_fit(problem, background, previous)

        return self._start_next_job(build_plan, background)

    def _prepare_extension(
        self, draws: int | None, background: bool, progress: Progress
    ) -> JobPlan:
        """Return a job that adds draws, or that refits if the fit stopped before sampling."""
        problem, result = progress.problem, progress.result
        if problem is None:
            raise self._make_not_fitted_error(progress)
        if progress.pending or result is None or result.provisional:
            sampling = replace(problem.sampling, draws=draws or problem.sampling.draws)
            return self._prepare_fit(replace(problem, sampling=sampling), background)
        problem.check_draws(len(result.draws) + (draws or len(result.draws)), [result.structure])
        step = partial(Progress.start_extension, draws=draws, background=background)
        workers = Workers(self.n_jobs, result.evaluations)
        return JobPlan(step, partial(extend_fit, result, draws), workers)

    def _prepare_fit(
        self, problem: Problem, background: bool, previous: FitResult | None = None
    ) -> JobPlan:
        """Validate the input and return the fit's job, before any previous fit is replaced."""
        workers = Workers(self.n_jobs)
        workers.max_concurrent_tasks = problem.check_memory(workers.threads)
        specs = build_model_specs(problem)
        if not isinstance(problem.sampling.draws, str):
            problem.check_draws(problem.sampling.draws, [spec.structure for spec in specs])
        step = partial(Progress.start_fit, problem=problem, background=background)
        return JobPlan(step, partial(fit_model, problem, specs, previous=previous), workers)

    def _start_next_job(self, plan: Callable[[Progress], JobPlan], background: bool) -> Self:
        return self._run_job(partial(self._live.start_next_job, plan, self.progress), background)

    def _run_job(self, launch: Callable[[], Job | None], background: bool) -> Self:
        try:
            if (job := launch()) and not background:
                self._live.wait_for_job(job, self.progress)
                self._warn_about_fit(job.result[1] if job.result else "")
        except KeyboardInterrupt:
            # An interrupt may also arrive before the wait starts.
            self._live.stop_job()
            raise
        return self

    def _warn_about_fit(self, advice: str) -> None:
        """Warn of any outliers and, if there is `advice`, that the chains have not converged."""
        if (result := self._progress.result) and (outlying := result.problem.outlying).any():
            table = result.problem.table
            warn_about_data(
                f"Set aside {format_count(outlying.sum(), 'row')} as outlying: "
                f"{format_list(table.index[outlying])}. The mean of {table.schema.response} is "
                f"{table.y[~outlying].mean():.4g} without outliers, which predictions follow, and "
                f"{table.y.mean():.4g} with them. If they are real, pass robust=False."
            )
        if advice:
            warnings.warn(advice, ConvergenceWarning, find_calling_frame()[1])
