"""Runs an estimator's jobs, updates its state under a lock, and notifies listeners."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpwidget._types import Floats
from gpwidget.estimators.progress import Progress
from gpwidget.estimators.progress_bar import show_progress_bar
from gpwidget.inference.result import FitResult, Report
from gpwidget.posterior.posterior import Posterior
from gpwidget.runtime.forks import create_fork_safe_lock
from gpwidget.runtime.job import Job
from gpwidget.runtime.workers import Workers

log = logging.getLogger(__name__)
# Held for each state update, and never while computing, waiting or calling a listener.
_state_lock = create_fork_safe_lock()


@dataclass(frozen=True)
class JobPlan:
    """A job that is ready to run. `start_state` maps the current `Progress` to the job's first."""

    start_state: Callable[[Progress], Progress]
    work: Callable[[Workers, Report], FitResult]
    workers: Workers


class FitController:
    """Runs one estimator's jobs. Only the latest updates `progress`; reading it needs no lock."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self.listeners: list[Callable[[], None]] = []
        self.job: Job | None = None
        self.suggested: Floats | None = None
        # For a `ModelGroup`: the latest job, and each model with its state before that job.
        self.checkpoint: tuple[Job | None, list[tuple[Any, Progress]]] | None = None
        self._posterior: Posterior | None = None

    def get_posterior(self, n_jobs: int | None) -> Posterior | None:
        result, cached = self.progress.result, self._posterior
        if result is None:
            return None
        if cached is None or cached.result is not result:
            cached = self._posterior = Posterior(result, n_jobs)
        return cached

    def start_job(self, plan: JobPlan, expected_state: Progress | None = None) -> Job | None:
        """Start `plan`, cancelling any running job. Return None if `expected_state` is stale."""
        job = Job(partial(self._run_plan, plan), plan.workers, self._finish_job)
        with _state_lock:
            if expected_state and expected_state is not self.progress:
                return None
            if self.job:
                self.job.workers.stopping.set()
            self.progress, self.job, self._posterior = plan.start_state(self.progress), job, None
            self.suggested = None
            job.start()
        return job

    def start_next_job(self, plan: Callable[[Progress], JobPlan], show_bar: bool) -> Job:
        """Wait until idle, then start `plan(progress)`. Concurrent calls are serialised."""
        while True:
            self.wait_until_idle(show_bar)
            state = self.progress
            if not state.running and (job := self.start_job(plan(state), expected_state=state)):
                return job

    def wait_until_idle(self, show_bar: bool) -> None:
        """Wait for the current job. Only a background job's error is raised here, once."""
        with _state_lock:
            job, background = self.job, self.progress.background
        if job:
            self.wait_for_job(job, show_bar, should_raise=background)

    def wait_for_job(self, job: Job, show_bar: bool, should_raise: bool = True) -> None:
        """Wait for `job`. An interrupt stops it, keeping its draws, and is re-raised."""
        try:
            with show_progress_bar(
                lambda: self.progress, show_bar and not self.listeners
            ) as refresh:
                job.wait(refresh)
        except BaseException:
            job.stop()
            raise
        if should_raise and (error := job.error):
            job.error = None
            raise error

    def stop_job(self) -> None:
        if self.job:
            self.job.stop()

    def restore_state(self, progress: Progress) -> None:
        """Replace the state, which requires that no job is running."""
        self.progress = progress
        self._notify_listeners()

    def publish_suggestions(self, suggested: Floats) -> None:
        self.suggested = suggested
        self._notify_listeners()

    def _run_plan(self, plan: JobPlan, job: Job) -> tuple[FitResult, str]:
        def report_progress(phase: str, result: FitResult) -> None:
            self._update_state(
                job, lambda state: state.record_report(phase, result, job.workers.evaluations)
            )

        self._notify_listeners()
        result = plan.work(job.workers, report_progress)
        return result, result.diagnostics.advice

    def _finish_job(self, job: Job) -> None:
        def build_final_state(state: Progress) -> Progress:
            state = replace(state, evaluations=job.workers.evaluations)
            if job.error:
                return state.mark_failed(str(job.error))
            return state.mark_done(*job.result) if job.result else state.mark_stopped()

        if job.is_orphan:
            self.listeners.clear()  # a forked child must not call its parent's listeners
        self._update_state(job, build_final_state)

    def _update_state(self, job: Job, step: Callable[[Progress], Progress]) -> None:
        with _state_lock:
            if job is not self.job or not self.progress.running:
                return
            self.progress = step(self.progress)
        self._notify_listeners()

    def _notify_listeners(self) -> None:
        for listener in list(self.listeners):
            try:
                listener()
            except Exception:
                log.exception("A progress listener raised an exception; the fit continues.")
