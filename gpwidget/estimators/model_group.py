"""Fits that start and stop together: one per label, or one per response."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from gpwidget.data.table import Table
from gpwidget.estimators.base import GPModel
from gpwidget.estimators.progress import Progress
from gpwidget.inference.diagnostics import Diagnostics
from gpwidget.posterior.posterior import Posterior
from gpwidget.runtime.memory import check_available_memory
from gpwidget.solvers import SOLVERS


class ModelGroup(GPModel):
    """An estimator that holds its last fit itself, and any remaining fits in `_others`."""

    _member_noun: str  # what each fit models, for messages
    _others: tuple[Self, ...] = ()

    @property
    def inclusion_(self) -> pd.Series:
        """Each input's posterior inclusion probability, maximised over `estimators_` if any."""
        largest = np.max([posterior.inclusion for posterior in self._posteriors], axis=0)
        return pd.Series(largest, self._fitted.table.schema.names, name="inclusion")

    @property
    def diagnostics_(self) -> Diagnostics:
        """The convergence diagnostics and sampling method, of the worst of `estimators_` if any."""
        results = (posterior.diagnostics for posterior in self._posteriors)
        return min(results, key=lambda diagnostics: (diagnostics.converged, diagnostics.ess))

    def wait(self) -> Self:
        """Block until the background fit ends, and raise its error if it failed.

        Returns
        -------
        self
        """
        return self._wait_for_models(GPModel.wait)

    def stop(self) -> Self:
        """Stop the background fit and keep its draws.

        Returns
        -------
        self
        """
        return self._apply_to_models(GPModel.stop)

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
        if not self._others:
            return super().extend(draws, background)
        return self._start_jobs(lambda model: GPModel.extend(model, draws, True), background)

    def save(self, path: Any) -> None:
        """Pickle the model atomically, for `gpwidget.load`.

        Parameters
        ----------
        path : str or path-like
        """
        if self._others:
            if any(model._progress.running for model in self._models):
                raise NotFittedError(
                    f"The {self._member_noun}s are still being fitted. Call wait() or stop()."
                )
            self._posteriors  # noqa: B018 (raises unless all fits have draws)
        super().save(path)

    @property
    def _models(self) -> list[Self]:
        """The model that holds each fit. `self` is the last."""
        return [*self._others, self]

    @property
    def _posteriors(self) -> list[Posterior]:
        return [model._fitted for model in self._models]

    def _start_fits(self, tables: Sequence[Table], background: bool) -> Self:
        """Fit one model to each of `tables`. All are validated before any fit is replaced."""
        if len(tables) == 1 and not self._others:
            return self._start_fit(tables[0], background)
        others = tuple(self._make_submodel(index) for index in range(len(tables) - 1))
        models = [*others, self]
        problems = [
            model._build_problem(table) for model, table in zip(models, tables, strict=True)
        ]
        *plans, last = [self._prepare_fit(problem, background=True) for problem in problems]
        required_bytes = sum(
            SOLVERS[problem.select_solver()].estimate_memory(*problem.observations.values.shape)
            for problem in problems
        )
        nouns = f"{self._member_noun}s"
        check_available_memory(
            required_bytes, f"Fitting {len(tables)} {nouns}", f"fewer rows or {nouns}"
        )
        for model in self._others:
            model.stop()
        checkpoint = self._create_checkpoint()
        # Start from an empty state, so that no old fit is ever held beside the new ones.
        plans.append(replace(last, start_state=lambda _: last.start_state(Progress())))
        for model, plan in zip(others, plans, strict=False):
            model._live.start_job(plan)
        self._others = others
        self._live.checkpoint = self._live.start_job(plans[-1]), checkpoint
        return self if background else self.wait()

    def _start_jobs(self, start_job: Callable[[Self], Any], background: bool = False) -> Self:
        """Call `start_job`, which continues a fit in the background, on each of `_models`."""
        self._wait_for_models(lambda model: model._live.wait_until_idle(self.progress))
        checkpoint = self._create_checkpoint()
        try:
            self._apply_to_models(start_job)
        except Exception:
            self.stop()
            for model, state in checkpoint:
                model._live.restore_state(state)
            raise
        self._live.checkpoint = self._live.job, checkpoint
        return self if background else self.wait()

    def _wait_for_models(self, wait: Callable[[Self], Any]) -> Self:
        """Call `wait` on each of `_models`. If a job failed, restore the states before all."""
        job, checkpoint = self._live.checkpoint or (None, [])
        try:
            return self._apply_to_models(wait)
        except BaseException as error:
            if self._others:
                self.stop()
            has_failed = any(model._progress.status == "failed" for model in self._models)
            if has_failed and checkpoint and job is self._live.job:
                self._others = tuple(model for model, _ in checkpoint[:-1])
                for model, state in checkpoint:
                    model._live.restore_state(Progress(previous=state).mark_failed(str(error)))
            raise
        finally:
            self._live.checkpoint = None

    def _create_checkpoint(self) -> list[tuple[Self, Progress]]:
        return [(model, model._progress.saved_state) for model in self._models]

    def _make_submodel(self, index: int) -> Self:
        return clone(self)

    def _apply_to_models(self, action: Callable[[Self], Any]) -> Self:
        for model in self._models:
            action(model)
        return self
