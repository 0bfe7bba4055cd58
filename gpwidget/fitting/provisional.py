"""Draws from the approximate likelihood at each Newton step, for the dashboard to show."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from gpwidget.fitting import config
from gpwidget.fitting.state import ModelState, RoundResult
from gpwidget.inference.additive import insert_coordinates
from gpwidget.inference.laplace import LaplaceFit
from gpwidget.inference.mcmc.draws import Draws
from gpwidget.inference.mcmc.proposals import Proposals
from gpwidget.inference.problem import Problem
from gpwidget.inference.result import FitResult, Report
from gpwidget.runtime.workers import Workers


class ProvisionalReporter:
    """Publishes provisional draws at most once per REPORT_INTERVAL, without affecting the fit."""

    def __init__(self, problem: Problem, workers: Workers, report: Report) -> None:
        self._problem, self._workers, self._report = problem, workers, report
        self._latest: tuple[str, ModelState, Proposals] | None = None
        self._step_time = self._publish_time = -math.inf
        self._lock = threading.Lock()

    def __call__(self, state: ModelState, fit: LaplaceFit) -> None:
        if time.monotonic() - self._step_time >= config.REPORT_INTERVAL:
            self.report_round("search", RoundResult.from_fit(state, fit))

    def report_round(self, phase: str, result: RoundResult) -> None:
        state = result.state
        proposals = Proposals.from_fit(
            result.fit, state.structure, result.indices, np.isfinite(state.point)
        )
        self._latest = phase, state, proposals
        self._publish_draws(*self._latest)
        self._step_time = self._publish_time

    @contextmanager
    def redraw_between_steps(self) -> Iterator[None]:
        """Publish new draws from the latest approximation while a slow step is in progress."""

        def redraw_if_due() -> None:
            with self._lock:
                if self._latest and time.monotonic() - self._publish_time >= config.REDRAW_INTERVAL:
                    self._publish_draws(*self._latest)

        self._workers.on_evaluation = redraw_if_due
        try:
            yield
        finally:
            self._workers.on_evaluation = None

    def _publish_draws(self, phase: str, state: ModelState, proposals: Proposals) -> None:
        """Report draws near `state`, with the full problem if that used a sample."""
        count, seed = config.PROVISIONAL_DRAW_COUNT, self._workers.evaluations
        points = state.draw_points(proposals, count, config.PROVISIONAL_STEP_COUNT, seed)
        if state.additive:
            coordinates = np.resize(
                state.additive.states[:, 1:], (count, state.additive.states.shape[1] - 1)
            )
            points = insert_coordinates(state.structure, points, coordinates)
        candidate = replace(state.build_candidate(), solver=self._problem.select_solver())
        draws = Draws(np.zeros((1, count), np.intp), points[None], np.zeros((1, count)))
        is_complete = len(state.rows) >= len(self._problem.observations)
        problem = state.problem if is_complete else self._problem
        candidate = candidate if is_complete else replace(candidate, sites=None)
        self._report(phase, FitResult(problem, (candidate,), draws, self._workers.evaluations))
        self._publish_time = time.monotonic()
