"""Parallel execution, counting and cancellation of evaluations."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

import joblib
from joblib.parallel import get_active_backend

from gpwidget.runtime.blas import limit_this_thread, single_threaded_blas
from gpwidget.runtime.cluster import Cluster, is_nested
from gpwidget.runtime.tasks import set_task_runner, split_range

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S")

# Below these task durations, GIL contention or serialization costs more than parallelism saves.
_MIN_THREAD_TASK_SECONDS = 4e-4
_MIN_CLUSTER_TASK_SECONDS = 2e-3


class Stopped(Exception):
    """Raised inside a job after a stop request."""


@cache
def _get_cpu_count() -> int:
    return int(joblib.cpu_count())


def _get_default_n_jobs() -> int:
    """Return n_jobs from `joblib.parallel_config`; by default 1 in a nested loop, else -1."""
    backend, configured = get_active_backend()
    return min(configured or (1 if is_nested(backend) else -1), _get_cpu_count())


class Workers:
    """A thread pool whose results do not depend on `n_jobs`.

    Tasks must be pure, and each uses one BLAS thread. Construct it in the caller's thread, whose
    `joblib.parallel_config` may set n_jobs or select a cluster.
    """

    def __init__(self, n_jobs: int | None = None, evaluations: int = 0) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
        n_jobs = n_jobs or _get_default_n_jobs()
        self.threads = n_jobs if n_jobs > 0 else max(1, _get_cpu_count() + 1 + n_jobs)
        self.max_concurrent_tasks = self.threads  # threads beyond this count run subtasks
        self.evaluations = evaluations
        self.on_evaluation: Callable[[], None] | None = None  # called in the evaluating thread
        self.cluster = Cluster.get_active()
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None
        self._thread_state = threading.local()

    @contextmanager
    def open_pool(self) -> Iterator["Workers"]:
        self._pool = ThreadPoolExecutor(self.threads, "gpwidget", limit_this_thread)
        with single_threaded_blas, self._pool:
            try:
                with set_task_runner(self._run_subtasks):
                    yield self
            except BaseException:
                self.stopping.set()
                self._pool.shutdown(wait=False, cancel_futures=True)
                raise

    def check_stopped(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    def count_evaluations(self, evaluate: Callable[P, R]) -> Callable[P, R]:
        """Wrap `evaluate` to increment `evaluations`, and to raise Stopped after a stop request."""

        def evaluate_and_count(*args: P.args, **kwargs: P.kwargs) -> R:
            self.check_stopped()
            result = evaluate(*args, **kwargs)
            with self._lock:
                self.evaluations += 1
            if callback := self.on_evaluation:
                callback()
            return result

        return evaluate_and_count

    def map(self, task: Callable[[T], R], items: Iterable[T], cost: float) -> list[R]:
        """Return `task(item)` for each item. `cost` is a task's nominal seconds without the GIL."""
        items = list(items)
        is_in_task = getattr(self._thread_state, "task", False)
        if self._pool is None or is_in_task or min(self.max_concurrent_tasks, len(items)) < 2:
            return [task(item) for item in items]
        if cost < _MIN_THREAD_TASK_SECONDS:
            return [task(item) for item in items]

        def run_task(item: T) -> R:
            self._thread_state.task = True
            with set_task_runner(self._run_subtasks):
                return task(item)

        batches = split_range(
            len(items),
            self.max_concurrent_tasks if self.max_concurrent_tasks < self.threads else len(items),
        )
        return [result for batch in batches for result in self._pool.map(run_task, items[batch])]

    def dispatch_tasks(
        self, task: Callable[[S, T], R], shared: S, items: Iterable[T], cost: float
    ) -> list[R]:
        """Map `task(shared, item)` on the cluster, if any. All arguments must be picklable."""
        if self.cluster:
            self.check_stopped()
            return self.cluster.map(task, shared, list(items))
        return self.map(partial(task, shared), items, cost)

    def evaluate_tasks(
        self, task: Callable[[S, T], R], shared: S, items: Iterable[T], cost: float
    ) -> list[R]:
        """Like `dispatch_tasks`, but count each task as one evaluation."""
        if not self.cluster or cost < _MIN_CLUSTER_TASK_SECONDS:
            return self.map(self.count_evaluations(partial(task, shared)), items, cost)
        results = self.dispatch_tasks(task, shared, items, cost)
        with self._lock:
            self.evaluations += len(results)
        return results

    def _run_subtasks(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Run `task` on `items` in this thread; idle pool threads consume the same queue."""
        results: list[Any] = [None] * len(items)
        pending = deque(range(len(items)))

        def process_pending() -> None:
            try:
                with set_task_runner(self._run_subtasks):
                    while True:
                        self.check_stopped()
                        try:
                            index = pending.popleft()
                        except IndexError:
                            return
                        results[index] = task(items[index])
            finally:
                pending.clear()

        assert self._pool
        futures = []
        with suppress(RuntimeError):  # the pool is shut down once a job is stopped
            for _ in range(min(self.threads, len(items)) - 1):
                futures.append(self._pool.submit(process_pending))
        process_pending()
        for future in futures:
            if not future.cancel():
                future.result()
        return results
