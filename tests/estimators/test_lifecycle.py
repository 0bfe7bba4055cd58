"""Any order of start, stop, extend, add_data, save and fork loses no rows, draws or file."""

import logging
import os
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from sklearn.exceptions import NotFittedError

import gpwidget as gw
from gpwidget.estimators.progress import Progress
from gpwidget.estimators.progress_bar import RemainingWorkEstimator
from tests.estimators.waves import NEW, assert_same_draws, generate_wave

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

TIMEOUT = 60  # seconds, after which a wait counts as a hang
MOMENTS = ["launch", "search", "sampling"]
WORKED, REFUSED = 0, 3


def build_small_model(**changes):
    cheap = {"kernel": "se", "noise_sd": 0.2, "amplitude": 1, "chains": 1, "draws": 3}
    return gw.GPRegressor("knn", **cheap | {"random_state": 0} | changes)


def get_responses(model):
    return set(model._fitted.table.y)


def count_draws(model):
    return model.posterior_["t"].shape[1]


def start_held(model, data, moment):
    """Start a fit that waits at this moment, until it is stopped or the returned event is set."""
    reached, released, earlier = threading.Event(), threading.Event(), model._live.job

    def wait_for_release():
        job, progress = model._live.job, model._progress
        actual = job is not earlier and threading.current_thread() is job._thread
        if actual and (progress.phase if progress.result else "launch") == moment:
            model._listeners.remove(wait_for_release)
            reached.set()
            while not (released.is_set() or job.workers.stopping.wait(0.002)):
                pass

    model._listeners.append(wait_for_release)
    model.start(*data)
    assert reached.wait(TIMEOUT)
    return released


def extend_in_a_fork(model):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    outcome = 1
    try:
        signal.alarm(TIMEOUT)
        model.wait().stop().extend(2).predict(NEW)
        outcome = WORKED
    except RuntimeError as error:
        outcome = REFUSED if "forked while a fit was running" in str(error) else 1
    finally:
        os._exit(outcome)


class Life(RuleBasedStateMachine):
    """Rows are known by their responses, which all differ."""

    def __init__(self):
        super().__init__()
        self.model, self.seeds = build_small_model(), count()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "model.pkl")
        self.asked = None  # the rows that extend and add_data must continue from
        self.whole = None  # the rows of the latest fit that has ended with a result
        self.held = None  # where the running fit waits, and the event that releases it

    def teardown(self):
        self.model.stop()
        self.folder.cleanup()

    def generate_rows(self, rows):
        return generate_wave(rows, next(self.seeds))

    def release_fit(self):
        if self.held:
            self.held[1].set()
            self.held, self.whole = None, self.asked

    @rule()
    def fit(self):
        X, y = self.generate_rows(8)
        self.model.fit(X, y)
        self.held, self.asked, self.whole = None, set(y), set(y)

    @rule(moment=st.sampled_from(MOMENTS))
    def start(self, moment):
        if self.held and self.held[0] != "launch" and not self.whole:
            self.whole = self.asked
        X, y = self.generate_rows(8)
        self.held, self.asked = (moment, start_held(self.model, (X, y), moment)), set(y)

    @rule()
    def stop(self):
        self.model.stop()
        if self.held and self.held[0] != "launch":
            self.whole = self.asked
        self.held = None

    @rule()
    def wait(self):
        self.release_fit()
        self.model.wait()

    @precondition(lambda self: self.asked)
    @rule(calls=st.lists(st.sampled_from(["extend", "add_data", "save"]), min_size=1, max_size=4))
    def resume_from_several_threads(self, calls):
        model, before = self.model, None
        if not self.held and self.whole == self.asked and model.diagnostics_.method != "warm-up":
            before = count_draws(model)
        new = [self.generate_rows(1) for _ in calls]

        def run_method(name, rows):
            if name == "extend":
                model.extend(2)
            elif name == "add_data":
                model.add_data(*rows)
            elif before:
                model.save(self.path)
                assert get_responses(gw.load(self.path)) >= self.whole

        with ThreadPoolExecutor(len(calls)) as pool:
            ends = pool.map(run_method, calls, new, timeout=TIMEOUT)
            self.release_fit()
            list(ends)
        model.wait()
        if set(calls) != {"save"}:
            added = {y[0] for name, (_, y) in zip(calls, new, strict=True) if name == "add_data"}
            self.whole = self.asked = self.asked | added
        if before and "add_data" not in calls:
            assert count_draws(model) == before + 2 * calls.count("extend")

    @precondition(lambda self: self.asked)
    @rule()
    def save(self):
        expected = self.whole or (self.asked if self.held and self.held[0] == "sampling" else None)
        self.path.write_text("an older file")
        try:
            self.model.save(self.path)
        except NotFittedError:
            assert self.path.read_text() == "an older file"
            assert not expected or (
                self.held and self.model._progress.saved_state.result.provisional
            )
        else:
            assert get_responses(gw.load(self.path)) == expected

    @precondition(lambda self: self.asked and sys.platform == "linux")
    @rule()
    def extend_in_child_process(self):
        for thread in threading.enumerate():
            if thread.name == "gpwidget" and thread is not self.model._live.job._thread:
                thread.join(TIMEOUT)
        assert extend_in_a_fork(self.model) == (REFUSED if self.held else WORKED)

    @invariant()
    def check_idle_model_uses_latest_result(self):
        assert self.model._progress.running == bool(self.held)
        if not self.held:
            assert self.model.__sklearn_is_fitted__() == bool(self.whole)
            assert not self.whole or get_responses(self.model) == self.whole


TestLifecycle = Life.TestCase
TestLifecycle.settings = settings(max_examples=50, stateful_step_count=12)


@pytest.mark.parametrize("moment", MOMENTS)
def test_save_during_refit_keeps_fit_before_it(moment, tmp_path):
    model = build_small_model().fit(*generate_wave(8))
    start_held(model, generate_wave(9, seed=1), moment)
    model.save(tmp_path / "model.pkl")
    model.stop()
    assert_same_draws(gw.load(tmp_path / "model.pkl"), build_small_model().fit(*generate_wave(8)))


@pytest.mark.parametrize("fitted_before", [False, True])
def test_extend_resumes_fit_stopped_before_any_result(fitted_before):
    model = build_small_model().fit(*generate_wave(8)) if fitted_before else build_small_model()
    start_held(model, generate_wave(9, seed=1), "launch")
    assert_same_draws(model.stop().extend(), build_small_model().fit(*generate_wave(9, seed=1)))


def test_four_threads_lose_no_rows_and_no_draws():
    model, (X, y) = build_small_model().fit(*generate_wave(8)), generate_wave(4, seed=1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.add_data, X[:, None], y[:, None]))
        list(pool.map(model.extend, [5] * 4))
    assert (get_responses(model), count_draws(model)) == ({*generate_wave(8)[1], *y}, 23)


def test_error_is_raised_by_originating_call(monkeypatch):
    model, failing, waiting = (
        build_small_model().fit(*generate_wave(8)),
        threading.Event(),
        threading.Event(),
    )

    def raise_memory_error(*_, **__):
        failing.set()
        waiting.wait(TIMEOUT)
        raise MemoryError

    monkeypatch.setattr("gpwidget.estimators.base.fit_model", raise_memory_error)
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(model.add_data, *generate_wave(1, seed=1))
        assert failing.wait(TIMEOUT)
        threading.Timer(0.05, waiting.set).start()
        model.extend(2)
    assert isinstance(adding.exception(), MemoryError)
    assert (get_responses(model), count_draws(model)) == (set(generate_wave(8)[1]), 5)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_child_forked_during_fit_refuses_and_one_forked_after_it_works():
    model = build_small_model()
    release = start_held(model, generate_wave(8), "sampling")
    during = extend_in_a_fork(model)
    release.set()
    assert (during, extend_in_a_fork(model.wait())) == (REFUSED, WORKED)


def test_listener_exception_is_logged_and_fit_continues(caplog):
    model = build_small_model()
    model._listeners.append(lambda: 1 / 0)
    with caplog.at_level(logging.ERROR):
        assert count_draws(model.fit(*generate_wave(8))) == 3
    assert "ZeroDivisionError" in caplog.text


def test_numpys_global_seed_holds_without_random_state(monkeypatch):
    def draw_samples(seed):
        monkeypatch.setattr(np.random.mtrand, "_rand", np.random.RandomState(seed))
        data = gw.datasets.swiss_roll(8)
        return build_small_model(random_state=None).fit(data.X, data.y).sample_y(data.X).tolist()

    assert draw_samples(0) == draw_samples(0) != draw_samples(1)


def test_fit_in_parallel_loop_takes_one_thread(monkeypatch):
    def count_threads(**changes):
        return build_small_model(**changes).fit(*generate_wave(8))._live.job.workers.threads

    monkeypatch.setattr("gpwidget.runtime.workers._get_cpu_count", lambda: 8)
    assert count_threads() == 8
    assert joblib.Parallel(2, "threading")([joblib.delayed(count_threads)()]) == [1]
    with joblib.parallel_config(n_jobs=1):
        assert (count_threads(), count_threads(n_jobs=3)) == (1, 3)


def test_progress_bar_names_stage_and_remaining_work(monkeypatch, capsys):
    model = build_small_model(chains=2, draws=20).fit(*generate_wave(8))
    ess, rest = model.diagnostics_.ess, Progress.from_result(model._fitted.result)
    assert RemainingWorkEstimator()(rest.start_extension(60, False)) == (
        "Step 3 of 3, sampling: 20 of 80 draws per chain",
        0.25,
    )
    assert RemainingWorkEstimator()(rest.start_extension(None, False)) == (
        f"Step 3 of 3, sampling: effective sample size {int(ess)} of 200",
        ess / 200,
    )
    assert RemainingWorkEstimator()(rest.start_fit(rest.problem, False)) == (
        "Step 1 of 3, choosing a model",
        None,
    )

    def wait_for_progress_bar(run, *_):
        for _ in range(10 * TIMEOUT):
            shown.append(capsys.readouterr().err)
            if "draws" in shown[-1] or threading.Event().wait(0.1):
                return run

    shown = []
    monkeypatch.setattr("gpwidget.estimators.progress_bar._SECONDS_BEFORE_BAR", 0.01)
    monkeypatch.setattr("gpwidget.estimators.base.extend_fit", wait_for_progress_bar)
    model.extend(60)
    assert "sampling: 20 of 80 draws per chain |" in shown[-1]
