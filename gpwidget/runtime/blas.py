"""Limits BLAS to one thread, so that results do not depend on the core count."""

import threading
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from gpwidget.runtime.forks import create_fork_safe_lock

Limits = dict[LibController, int]


class _ActiveLimit(int):
    """A thread count of 1, read while `_BlasLimit` is active. Restoring it sets `previous`."""

    previous: int


class _BlasLimit:
    """A reentrant context that limits BLAS to one thread.

    Threads started inside it must call `limit_this_thread`. Per-thread limits are restored on each
    exit; process-wide limits are reference-counted and restored on the last exit.
    """

    def __init__(self) -> None:
        self._lock = create_fork_safe_lock()
        self._active_count = 0
        self._previous_shared_limits: Limits = {}
        self._thread = threading.local()
        self._wrap_openblas_controller()

    def __enter__(self) -> None:
        with self._lock:
            if self._active_count == 0:
                shared = {
                    library: 1
                    for library in _get_blas_libraries()
                    if not _has_per_thread_limit(library)
                }
                self._previous_shared_limits = _replace_shared_limits(shared)
            self._active_count += 1
        vars(self._thread).setdefault("previous_limits", []).append(limit_this_thread())

    def __exit__(self, *error: object) -> None:
        _replace_limits(self._thread.previous_limits.pop())
        with self._lock:
            self._active_count -= 1
            if self._active_count == 0:
                previous, self._previous_shared_limits = self._previous_shared_limits, {}
                _replace_shared_limits(previous)

    def _wrap_openblas_controller(self) -> None:
        """Make other `threadpool_limits` blocks safe to overlap with a background fit.

        Such a block restores the thread count that it read on entry. If it starts during a fit and
        ends after it, the fit's limit of 1 would persist. So a count read during a fit stores the
        pre-fit count, and a count set during a fit is deferred until the fit ends. Outside a fit
        the wrappers have no effect.
        """
        get_count = OpenBLASController.get_num_threads
        set_count = OpenBLASController.set_num_threads

        def find_limited(library: LibController) -> LibController | None:
            return next(
                (x for x in self._previous_shared_limits if x.filepath == library.filepath), None
            )

        def get_num_threads(library: LibController) -> int:
            with self._lock:
                count = get_count(library)
                if limited := find_limited(library):
                    count = _ActiveLimit(count)
                    count.previous = self._previous_shared_limits[limited]
                return count

        def set_num_threads(library: LibController, num_threads: int) -> None:
            count = num_threads.previous if isinstance(num_threads, _ActiveLimit) else num_threads
            with self._lock:
                if limited := find_limited(library):
                    self._previous_shared_limits[limited] = count
                else:
                    set_count(library, count)

        OpenBLASController.get_num_threads = get_num_threads
        OpenBLASController.set_num_threads = set_num_threads


def limit_this_thread() -> Limits:
    """Set the per-thread BLAS limits to 1, and return their previous values."""
    return _replace_limits(
        {library: 1 for library in _get_blas_libraries() if _has_per_thread_limit(library)}
    )


def _replace_limits(limits: Limits) -> Limits:
    previous = {library: library.num_threads for library in limits}
    for library, limit in limits.items():
        library.set_num_threads(limit)
    return previous


def _replace_shared_limits(limits: Limits) -> Limits:
    # threadpoolctl accepts limits only from the first thread to set one, so reset that owner.
    OpenBLASController.clear_controlling_thread(force=True)
    previous = _replace_limits(limits)
    OpenBLASController.clear_controlling_thread()
    return previous


def _has_per_thread_limit(library: LibController) -> bool:
    api = library.internal_api
    return api == "mkl" or (api == "openblas" and library.threading_layer == "openmp")


@cache
def _get_blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


single_threaded_blas = _BlasLimit()
