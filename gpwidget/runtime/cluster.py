"""Runs pure tasks through the joblib backend that the user chose, such as Dask's."""

import hashlib
import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cloudpickle
import joblib
from joblib.parallel import get_active_backend

from gpwidget.runtime.blas import single_threaded_blas

# A backend supports only one `Parallel` call at a time.
_backend_lock = threading.Lock()
# In a worker process: an LRU cache of unpickled shared objects, keyed by digest.
_payload_cache: dict[bytes, Any] = {}
_payload_cache_lock = threading.Lock()
_MAX_CACHED_PAYLOADS = 4


def is_nested(backend: Any) -> bool:
    """Return True if this thread runs a task of an outer joblib loop; `backend` is the active one.

    The Dask backend leaves `nesting_level` at 0 inside its tasks, so Dask is queried directly.
    """
    if backend.nesting_level:
        return True
    if _is_built_in(backend) or "distributed" not in sys.modules:
        return False
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return False
    return True


def _is_built_in(backend: Any) -> bool:
    return bool(type(backend).__module__ == joblib.parallel.LokyBackend.__module__)


class Cluster:
    """Runs tasks on a joblib backend, sending shared data only to workers that lack it.

    The data are serialised in the tasks, so a failed worker's tasks can be rerun on any other.
    """

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._serialized: tuple[Any, bytes, bytes] = None, b"", b""

    @classmethod
    def get_active(cls) -> "Cluster | None":
        """Return the cluster of this thread's `joblib.parallel_config`, or None.

        Return None for joblib's local backends, which are slower than threads, and inside a task of
        an outer loop, which already occupies the cluster.
        """
        backend = get_active_backend()[0]
        return None if _is_built_in(backend) or is_nested(backend) else cls(backend)

    @property
    def size(self) -> int:
        return max(int(self._backend.effective_n_jobs(-1)), 1)

    def map(self, task: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
        """Return `task(shared, item)` for each of `items`, in order."""
        with _backend_lock:
            if self._serialized[0] is not shared:
                payload = cloudpickle.dumps(shared)
                self._serialized = shared, hashlib.sha256(payload).digest(), payload
            _, digest, payload = self._serialized
            results = self._run_batch(partial(_run_task, task, digest, None), items)
            cache_misses = [index for index, result in enumerate(results) if not result]
            retried = self._run_batch(
                partial(_run_task, task, digest, payload), [items[i] for i in cache_misses]
            )
        for index, result in zip(cache_misses, retried, strict=True):
            results[index] = result
        return [result[0] for result in results]

    def _run_batch(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        if not items:
            return []
        # Bind each item with partial, since joblib would scatter an argument to a single worker.
        calls = [joblib.delayed(partial(task, item))() for item in items]
        return list(joblib.Parallel(-1, self._backend, batch_size=1)(calls))


def _run_task(
    task: Callable[[Any, Any], Any], digest: bytes, payload: bytes | None, item: Any
) -> tuple:
    """Return `(task(shared, item),)`, or `()` if `digest` is uncached and `payload` is None."""
    with single_threaded_blas:
        with _payload_cache_lock:
            if digest not in _payload_cache:
                if payload is None:
                    return ()
                _payload_cache[digest] = pickle.loads(payload)
            shared = _payload_cache[digest] = _payload_cache.pop(digest)
            for evicted in list(_payload_cache)[:-_MAX_CACHED_PAYLOADS]:
                del _payload_cache[evicted]
        return (task(shared, item),)
