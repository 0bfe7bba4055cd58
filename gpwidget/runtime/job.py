"""A background thread that any other thread can wait for or stop."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gpwidget.runtime.forks import register_child_callback
from gpwidget.runtime.workers import Stopped, Workers

# Seconds that `stop` waits. An evaluation cannot be interrupted, so its thread may run longer.
_STOP_TIMEOUT = 1.5

_running_jobs: set["Job"] = set()
_orphaned_jobs: list["Job"] = []  # jobs running in the parent when this process was forked


class Job:
    """Runs `work` and sets `result`, `error` or, if stopped, neither. `on_end` may run twice."""

    def __init__(
        self, work: Callable[["Job"], Any], workers: Workers, on_end: Callable[["Job"], None]
    ) -> None:
        # The parent's threads may have held interpreter locks, such as the import lock.
        if _orphaned_jobs:
            raise RuntimeError(
                "This process was forked while a fit was running, so a fit here could hang. Call "
                'wait() or stop() before forking, or start processes with the "spawn" method.'
            )
        self.workers, self._on_end = workers, on_end
        self.result: Any = None
        self.error: Exception | None = None
        self._finished = threading.Event()
        self._thread = threading.Thread(
            target=self._run_work, args=(work,), name="gpwidget", daemon=True
        )

    @property
    def is_orphan(self) -> bool:
        return self in _orphaned_jobs

    def start(self) -> None:
        _running_jobs.add(self)
        try:
            self._thread.start()
        except RuntimeError as error:  # the system's thread limit is reached
            self.error = error
            self._mark_finished()

    def wait(self, on_poll: Callable[[], None]) -> None:
        # Poll so that KeyboardInterrupt is delivered; in Thread.join it would kill the worker.
        while not self._finished.wait(0.1):
            on_poll()

    def stop(self) -> None:
        self.workers.stopping.set()
        if threading.current_thread() is not self._thread and not self._finished.wait(
            _STOP_TIMEOUT
        ):
            self._mark_finished()

    def _run_work(self, work: Callable[["Job"], Any]) -> None:
        try:
            with suppress(Stopped), self.workers.open_pool():
                self.result = work(self)
        except Exception as error:
            self.error = error
        finally:
            self._mark_finished()

    def _mark_finished(self) -> None:
        self._on_end(self)
        _running_jobs.discard(self)
        self._finished.set()


def _finish_orphaned_jobs() -> None:
    for job in list(_running_jobs):
        _orphaned_jobs.append(job)
        job._finished, job.workers.stopping = threading.Event(), threading.Event()
        job._mark_finished()


register_child_callback(_finish_orphaned_jobs)
