"""Process-wide BLAS thread limits, and per-thread limits such as MKL's."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

import gpwidget as gw
from gpwidget.runtime import blas
from gpwidget.runtime.tasks import parallel_map
from gpwidget.runtime.workers import Workers


class FakeLibrary:
    def __init__(self, internal_api, threading_layer, state):
        self.internal_api, self.threading_layer, self._state = internal_api, threading_layer, state

    @property
    def num_threads(self):
        return getattr(self._state, "limit", 8)

    def set_num_threads(self, limit):
        self._state.limit = limit


@pytest.fixture
def get_limits(monkeypatch):
    libraries = [
        FakeLibrary("mkl", "intel", threading.local()),
        FakeLibrary("openblas", "openmp", threading.local()),
        FakeLibrary("openblas", "pthreads", SimpleNamespace()),
    ]
    monkeypatch.setattr(blas, "_get_blas_libraries", lambda: libraries)
    return lambda: [library.num_threads for library in libraries]


def test_every_worker_is_limited(get_limits):
    barrier = threading.Barrier(3, timeout=30)
    with Workers(3).open_pool():
        assert (
            parallel_map(lambda _: (barrier.wait(), get_limits())[1], range(3)) == [[1, 1, 1]] * 3
        )
    assert get_limits() == [8, 8, 8]


def test_first_thread_to_exit_restores_only_per_thread_limits(get_limits):
    barrier, observed = threading.Barrier(2, timeout=30), []

    def record_limits_after_other_exit():
        with blas.single_threaded_blas:
            barrier.wait()
            barrier.wait()
            observed.append(get_limits())

    other = threading.Thread(target=record_limits_after_other_exit)
    with blas.single_threaded_blas, blas.single_threaded_blas:
        other.start()
        barrier.wait()
    observed.append(get_limits())
    barrier.wait()
    other.join()
    assert [*observed, get_limits()] == [[8, 8, 1], [1, 1, 1], [8, 8, 8]]


@pytest.fixture
def get_thread_counts():
    """Sets the process-wide OpenBLAS libraries to 3 threads, and reads their counts."""
    controller = ThreadpoolController().select(internal_api="openblas")
    libraries = [each for each in controller.lib_controllers if each.threading_layer == "pthreads"]
    if not libraries:
        pytest.skip("No OpenBLAS with a process-wide thread count is loaded.")
    with threadpool_limits(3, "blas"):
        yield lambda: {library.num_threads for library in libraries}


def start_paused_fit():
    """Return a model whose background fit holds the BLAS limit until the event is set."""
    model = gw.GPRegressor(draws=5, chains=1, progress=False, random_state=0)
    started, resumed = threading.Event(), threading.Event()
    model._listeners.append(lambda: (started.set(), resumed.wait(60)))
    model.start(np.arange(8.0)[:, None], np.sin(np.arange(8.0)))
    assert started.wait(60)
    return model, resumed


@pytest.mark.parametrize("limit", [1, 2])
def test_thread_count_is_restored_after_limit_around_wait(get_thread_counts, limit):
    model, resumed = start_paused_fit()
    with threadpool_limits(limit):
        assert get_thread_counts() == {1}
        resumed.set()
        model.wait()
        assert get_thread_counts() == {limit}
    assert get_thread_counts() == {3}


def test_thread_count_is_restored_after_limit_around_start(get_thread_counts):
    with threadpool_limits(1):
        model, resumed = start_paused_fit()
    assert get_thread_counts() == {1}
    resumed.set()
    model.wait()
    assert get_thread_counts() == {3}
