"""Rate-limited computations for the dashboard during a fit."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace

from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior

MAX_LIVE_ROWS = 500
_RECENT_DRAW_COUNT = 10
_INITIAL_COST = 0.01  # seconds

log = logging.getLogger(__name__)


class RateLimiter:
    """Limits a recurring task to `cpu_fraction` of one core."""

    def __init__(self, cpu_fraction: float) -> None:
        self._cpu_fraction = cpu_fraction
        self._next_run_time = 0.0
        self._last_cost = _INITIAL_COST

    def run_if_due(self, task: Callable[[], None]) -> None:
        """Run `task` if its delay has elapsed. An exception is logged and disables further runs."""
        started, cpu_start = time.monotonic(), time.thread_time()
        if started < self._next_run_time:
            return
        try:
            task()
        except Exception:
            log.exception("Part of the dashboard will not update until the fit ends.")
            self._next_run_time = math.inf
            return
        cost = time.thread_time() - cpu_start
        # Cap the delay, so that one slow run (an import, a cold cache) does not stall updates.
        self._next_run_time = started + min(cost, 2 * self._last_cost) / self._cpu_fraction
        self._last_cost = cost


class RunningMixture:
    """A mixture of recent draws. Each update factorises one draw and drops the oldest."""

    def __init__(self) -> None:
        self._gps: list[ConditionalGP] = []
        self._candidates: object = None
        self._targets: dict[int, LogLikelihood] = {}
        self._update_count = 0

    def add_recent_draw(self, posterior: Posterior) -> Mixture:
        run = posterior.result
        if run.candidates is not self._candidates:
            self._gps, self._candidates, self._targets = [], run.candidates, {}
        self._update_count += 1
        chain = self._update_count % len(run.draws.points)
        draw = -1 - self._update_count % min(len(run.draws), _RECENT_DRAW_COUNT)
        index = int(run.draws.candidates[chain, draw])
        if index not in self._targets:
            problem = run.problem.apply_transform(run.candidates[index].structure.transform)
            observations = problem.observations.sample_rows(MAX_LIVE_ROWS)
            candidate = run.candidates[index]
            if observations is not problem.observations:  # `sites` index the full table
                candidate = replace(candidate, sites=None)
            self._targets[index] = LogLikelihood(candidate, observations)
        target = self._targets[index]
        gp = ConditionalGP(run.problem, target, run.draws.points[chain, draw])
        max_count = 8 if len(target.observations) < 300 else 3
        self._gps = [*self._gps, gp][-max_count:]
        return Mixture(self._gps, n_jobs=1)
