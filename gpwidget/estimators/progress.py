"""The states of a fit, and the transitions between them."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from gpwidget.data.table import Table
from gpwidget.inference.problem import Problem
from gpwidget.inference.result import FitResult


@dataclass(frozen=True)
class Progress:
    """An estimator's mutable state, as an immutable value. Each method returns the next state.

    `start_fit` and `start_extension` set `status` to "sampling". The other transitions require that
    status: `record_report` keeps it, and the `mark_` methods replace it.
    """

    status: Literal["idle", "sampling", "done", "stopped", "failed"] = "idle"
    phase: str = ""  # search, warmup or sampling
    message: str = ""
    evaluations: int = 0
    background: bool = False
    result: FitResult | None = None
    table: Table | None = None
    requested_draws: int | None = None  # per chain; None samples until convergence
    pending: Problem | None = None  # the latest problem, until `result` belongs to it
    previous: "Progress | None" = None  # while sampling, the state to restore on failure
    extending: bool = False

    @classmethod
    def from_result(cls, result: FitResult | None, done: bool = False) -> Self:
        """Return the state of an estimator that holds `result` and has no running job."""
        if result is None:
            return cls()
        status: Literal["done", "stopped"] = "done" if done else "stopped"
        return cls(
            status, "sampling", "", result.evaluations, result=result, table=result.problem.table
        )

    @property
    def running(self) -> bool:
        return self.status == "sampling"

    @property
    def problem(self) -> Problem | None:
        """The problem that `extend` and `add_data` continue."""
        return self.pending or (self.result.problem if self.result else None)

    @property
    def saved_state(self) -> "Progress":
        """The state to save: during a refit, that of the previous fit."""
        return (
            self.previous if self.previous and self.previous.result and not self.extending else self
        )

    def start_fit(self, problem: Problem, background: bool) -> "Progress":
        draws = problem.sampling.draws
        return Progress(
            "sampling",
            "search",
            background=background,
            table=problem.table,
            requested_draws=None if isinstance(draws, str) else draws,
            pending=problem,
            previous=replace(self.saved_state, previous=None),
        )

    def start_extension(self, draws: int | None, background: bool) -> "Progress":
        assert self.result
        return replace(
            Progress.from_result(self.result),
            status="sampling",
            background=background,
            requested_draws=draws and len(self.result.draws) + draws,
            previous=self,
            extending=True,
        )

    def record_report(self, phase: str, result: FitResult, evaluations: int) -> "Progress":
        return replace(self, phase=phase, result=result, evaluations=evaluations, pending=None)

    def mark_done(self, result: FitResult, message: str) -> "Progress":
        return self._finish_job(result, status="done", message=message, pending=None)

    def mark_stopped(self) -> "Progress":
        """Return the stopped state. Without a new result, restore `previous.result`."""
        assert self.previous
        return self._finish_job(self.result or self.previous.result, status="stopped")

    def mark_failed(self, message: str) -> "Progress":
        assert self.previous
        previous = self.previous
        return self._finish_job(
            previous.result, status="failed", message=message, pending=previous.pending
        )

    def _finish_job(self, result: FitResult | None, **changes: Any) -> "Progress":
        table = result.problem.table if result else self.table
        return replace(self, result=result, table=table, previous=None, extending=False, **changes)
