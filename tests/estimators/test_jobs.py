"""Fits that run in the background, are stopped, interrupted or extended, or overlap."""

import gc
import pickle
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

import gpwidget
from gpwidget import GPRegressor
from gpwidget.runtime.workers import Workers
from tests.estimators.waves import NEW, assert_same_draws, generate_wave

X, Y = generate_wave(30)
TIMEOUT = 60  # seconds, after which a wait counts as a hang


def build_model(**settings):
    return GPRegressor(**{"kernel": "matern52", "draws": 40, "random_state": 0, **settings})


@pytest.fixture(scope="module")
def undisturbed():
    return build_model().fit(X, Y)


def join_fit_threads():
    for thread in threading.enumerate():
        if thread.name.startswith("gpwidget"):
            thread.join(TIMEOUT)
    return not any(thread.name.startswith("gpwidget") for thread in threading.enumerate())


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@contextmanager
def run_at_checkpoint(number, action):
    """Call `action` in the fit's own thread, just before that checkpoint."""
    check, calls = Workers.check_stopped, count()

    def check_with_hook(workers):
        if next(calls) == number:
            action()
        check(workers)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Workers, "check_stopped", check_with_hook)
        yield calls


@pytest.fixture(scope="module")
def checkpoints():
    with run_at_checkpoint(None, None) as calls:
        build_model().fit(X, Y)
    return next(calls)


def run_when_sampling(model, action):
    def on_progress():
        if model._progress.phase == "sampling" and model._progress.result:
            model._listeners.remove(on_progress)
            action()

    model._listeners.append(on_progress)


def send_interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_start_returns_before_work_is_done(undisturbed):
    model, go = build_model(), threading.Event()
    with run_at_checkpoint(0, lambda: go.wait(TIMEOUT)):
        assert model.start(X, Y) is model
        with pytest.raises(NotFittedError, match=r"wait\(\)"):
            model.predict(NEW)
        go.set()
        assert_same_draws(model.wait(), undisturbed)


def test_wait_stop_and_extend_without_job():
    with pytest.raises(NotFittedError):
        build_model().wait().stop().extend()


@pytest.mark.parametrize("sampler", ["auto", "plain"])
def test_extending_continues_same_chains_even_after_pickle(sampler):
    model = build_model(sampler=sampler, chains=2, draws=25).fit(X, Y)
    model = pickle.loads(pickle.dumps(model)).extend(5).extend(10, background=True).wait()
    assert_same_draws(model, build_model(sampler=sampler, chains=2).fit(X, Y))


def test_stop_keeps_draws_so_far(undisturbed):
    model, sampling = build_model(draws=1_000_000), threading.Event()
    run_when_sampling(model, sampling.set)
    model.start(X, Y)
    assert sampling.wait(TIMEOUT)
    kept = model.stop().posterior_["t"].shape[1]
    assert join_fit_threads()
    assert model.posterior_["t"].shape[1] == kept < 1_000_000
    assert model.extend(40).posterior_["t"].shape[1] == kept + 40
    assert_same_draws(model, undisturbed, 40)


def test_interrupt_keeps_draws_and_is_raised_again(undisturbed):
    model = build_model(draws=1_000_000)
    run_when_sampling(model, send_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert model._progress.status == "stopped"
    assert join_fit_threads()
    assert_same_draws(model.extend(40), undisturbed, 40)


@pytest.mark.parametrize(
    "step", ["threading.Thread.start", "gpwidget.estimators.controller.FitController.wait_for_job"]
)
def test_interrupt_as_fit_is_launched_leaves_nothing_running(step, monkeypatch):
    model = build_model(draws=1_000_000)
    with monkeypatch.context() as patch:
        patch.setattr(step, lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, Y)
    status = model._progress.status
    model.stop()
    assert status == "stopped"


def test_refit_that_fails_or_is_stopped_before_any_result_leaves_earlier_fit(undisturbed):
    def raise_memory_error():
        raise MemoryError("no room")

    model = pickle.loads(pickle.dumps(undisturbed))
    with run_at_checkpoint(10, raise_memory_error), pytest.raises(MemoryError, match="no room"):
        model.fit(X[:, :1], -Y)
    with run_at_checkpoint(0, model.stop):
        model.fit(X[:, :1], -Y)
    assert_array_equal(model.predict(NEW), undisturbed.predict(NEW))


@pytest.mark.parametrize("seed", range(12))
def test_fit_disturbed_at_random_moment_ends_with_same_draws(seed, undisturbed, checkpoints):
    moment = np.random.default_rng(seed).integers(checkpoints)
    disturbance = ["stop", "pickle", "refit", "interrupt"][seed % 4]
    model, reached = build_model(), threading.Event()

    def wait_for_release():
        reached.set()
        if disturbance == "interrupt":
            send_interrupt()
        model._live.job.workers.stopping.wait(TIMEOUT)

    with threadpool_limits(2, "blas"), run_at_checkpoint(moment, wait_for_release):
        before = get_blas_thread_counts()
        if disturbance == "interrupt":
            with pytest.raises(KeyboardInterrupt):
                model.fit(X, Y)
        else:
            model.start(X, -Y if disturbance == "refit" else Y)
            assert reached.wait(TIMEOUT)
        survivor = pickle.loads(pickle.dumps(model)) if disturbance == "pickle" else model
        model.fit(X, Y) if disturbance == "refit" else model.stop()
        assert join_fit_threads()
        assert get_blas_thread_counts() == before
    if survivor.__sklearn_is_fitted__():
        assert np.isfinite(survivor.predict(NEW, return_std=True)).all()
        survivor.extend(40)
    else:
        survivor.fit(X, Y)
    assert_same_draws(survivor, undisturbed, 40)


def test_concurrent_fits_and_predictions_are_independent_and_restore_blas(undisturbed):
    sizes = [30, 20, 260, 30]
    expected = [build_model().fit(*generate_wave(rows)) for rows in sizes]
    shared, during = pickle.loads(pickle.dumps(undisturbed)), set()

    def fit_and_predict(rows):
        model = build_model(n_jobs=2)
        run_when_sampling(model, lambda: during.update(get_blas_thread_counts()))
        return (
            model.fit(*generate_wave(rows)),
            model.predict(NEW, return_std=True),
            shared.predict(NEW),
        )

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(len(sizes)) as pool:
        before = get_blas_thread_counts()
        pickle.loads(pickle.dumps(undisturbed)).predict(NEW)  # the main thread limits BLAS too
        results = list(pool.map(fit_and_predict, sizes))
        assert join_fit_threads()
        assert (during, get_blas_thread_counts()) == ({1}, before)
    for (model, prediction, common), alone in zip(results, expected, strict=True):
        assert_same_draws(model, alone)
        # Tiny predictions run on the process's BLAS threads, whose number can change the rounding.
        assert_allclose(prediction, alone.predict(NEW, return_std=True), rtol=1e-11)
        assert_allclose(common, undisturbed.predict(NEW), rtol=1e-11)


def test_two_hundred_fits_do_not_grow_memory():
    model = build_model(prior="knn", noise_sd=0.2, amplitude=1, chains=1, draws=2)

    def fit(times):
        for index in range(times):
            (clone(model) if index % 2 else model).fit(X[:8], Y[:8]).predict(NEW)
        assert join_fit_threads()
        gc.collect()

    def take_package_snapshot():
        actual = tracemalloc.Filter(True, str(Path(gpwidget.__file__).parent / "*"))
        return tracemalloc.take_snapshot().filter_traces([actual])

    fit(10)
    resident = psutil.Process().memory_info().rss
    fit(150)
    assert psutil.Process().memory_info().rss - resident < 10e6
    # Tracing is slow, but sees even a few small objects.
    tracemalloc.start()
    try:
        fit(10)
        held = take_package_snapshot()
        fit(30)
        changes = take_package_snapshot().compare_to(held, "lineno")
    finally:
        tracemalloc.stop()
    assert sum(change.size_diff for change in changes) < 30 * 150, "\n".join(map(str, changes[:5]))


@pytest.mark.parametrize("sampler", ["auto", "plain"])
def test_sampling_stops_at_its_budget_when_chains_never_mix(sampler, monkeypatch):
    monkeypatch.setattr("gpwidget.inference.result.compute_ess_and_rhat", lambda *_: (5.0, 2.0))
    monkeypatch.setattr("gpwidget.inference.result.EVALUATION_BUDGETS", (10_000, 10_000))
    monkeypatch.setattr("gpwidget.inference.result.DRAW_BUDGET", 1000)
    with pytest.warns(ConvergenceWarning):
        model = build_model(draws="auto", sampler=sampler).fit(X, Y)
    assert not model.diagnostics_.converged
    if sampler == "plain":
        assert 10_000 < model.diagnostics_.evaluations < 22_500
    else:
        assert model.posterior_["t"].shape[1] == 1000
