"""The widget's lifecycle and request handling."""

import copy
import gc
import json
import threading
import weakref
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpwidget as gw
from gpwidget.notebook.publisher import Publisher
from gpwidget.notebook.requests import handle_request
from gpwidget.notebook.snapshot import SnapshotBuilder, get_fit_state
from tests.notebook.examples import make_garden

DATA = make_garden(80)
LOT, LIGHT, WATER, SOIL = "0123"


def create_model(draws=30, **settings):
    return gw.GPRegressor(formula="growth ~ .", draws=draws, random_state=0, **settings)


@pytest.fixture(scope="module")
def model():
    return create_model().fit(DATA)


@pytest.fixture(scope="module")
def board(model):
    board = model.widget()
    yield board
    board.close()


def request_chart(board, **fields):
    return handle_request(board._snapshots.charts, {"type": "chart", **fields})


def read_snapshot(board):
    board._publisher.flush()
    return json.loads(board.snapshot)


def test_closed_dashboards_leak_no_thread_or_model():
    data = gw.datasets.swiss_roll(15, 0)
    threads, models = set(threading.enumerate()), []
    boards = []
    for index in range(50):
        model = gw.GPRegressor(prior="knn", kernel="se", draws=5, chains=1)
        if index % 2:
            model.start(data.X, data.y)
        boards.append(model.widget())
        if index % 2 == 0:
            model.fit(data.X, data.y)
        boards[-1].close()
        model.wait()._live.job._thread.join()
        models.append(weakref.ref(model))
    del model
    gc.collect()
    assert set(threading.enumerate()) <= threads
    assert [model() for model in models] == [None] * 50

    boards = [weakref.ref(board) for board in boards]
    gc.collect()
    assert [board() for board in boards] == [None] * 50


def test_dashboard_does_not_change_draws_and_is_not_copied(model):
    watched = create_model()
    board = watched.widget()
    assert read_snapshot(board)["status"] == "idle"
    watched.fit(DATA)
    assert read_snapshot(board)["status"] == "done"
    assert copy.deepcopy(watched)._listeners == []
    board.close()
    np.testing.assert_array_equal(watched.posterior_["t"], model.posterior_["t"])


def test_refit_replaces_snapshot_and_failed_refit_keeps_it(model, monkeypatch):
    model = copy.deepcopy(model)
    board = model.widget()
    model.fit(DATA[["water", "growth"]][:30])
    assert [axis["name"] for axis in read_snapshot(board)["axes"]] == ["water"]

    def raise_memory_error(*_, **__):
        raise MemoryError("Out of memory.")

    monkeypatch.setattr("gpwidget.estimators.base.fit_model", raise_memory_error)
    with pytest.raises(MemoryError):
        model.fit(DATA)
    snapshot = read_snapshot(board)
    board.close()
    assert snapshot["status"] == "failed"
    assert snapshot["header"]["message"].startswith("Out of memory.")
    assert snapshot["rows"]["total"] == 30


def test_chart_error_does_not_abort_fit(monkeypatch, caplog):
    monkeypatch.setattr(
        "gpwidget.notebook.panels.charts.ChartBuilder.build_curve", lambda *_: 1 / 0
    )
    model = create_model()
    board = model.widget()
    model.fit(DATA)
    snapshot = read_snapshot(board)
    board.close()
    assert snapshot["status"] == "done"
    assert "division by zero" in snapshot["header"]["message"]
    assert "ZeroDivisionError" in caplog.text


def test_every_phase_has_curve_and_only_final_snapshot_has_check():
    model, states = create_model(), []
    model._listeners.append(lambda: states.append(get_fit_state(model)))
    model.fit(DATA)
    assert "rows" in SnapshotBuilder().build_live(*states[0])
    latest = {progress.phase: (progress, posterior) for progress, posterior in states[1:-1]}
    assert set(latest) == {"search", "warmup", "sampling"}
    for progress, posterior in latest.values():
        snapshot = SnapshotBuilder().build_live(progress, posterior)
        assert list(snapshot["curves"]) == [WATER]
        assert snapshot["parameters"][0]["histogram"]["mass"].sum() > 0.9
        assert "check" not in snapshot
        stopped = SnapshotBuilder().build_final(replace(progress, status="stopped"), posterior)
        assert stopped["header"]["verdict"].startswith("Stopped")
        assert "check" in stopped


def test_interrupt_during_flush_is_suppressed(board, monkeypatch):
    flush = Mock(side_effect=KeyboardInterrupt)
    monkeypatch.setattr(board._publisher, "flush", flush)
    board._finish_cell(None)
    flush.assert_called_once()


def test_publisher_coalesces_requests_and_serves_last():
    state, served = [0], []
    publisher = Publisher(lambda: served.append(state[0]), lambda: 0.1)
    for state[0] in range(1000):
        publisher.schedule_run()
    publisher.flush()
    publisher.close()
    assert served[-1] == 999
    assert len(served) < 100


def test_slice_and_heat_map_equal_predictions(model, board):
    rows = DATA[:1].assign(lot=50, light=3, soil="loam")
    at = {LOT: 50, LIGHT: 3, SOIL: 1}
    curve = request_chart(board, axis=WATER, at=at)["curve"]
    along = rows.iloc[[0] * len(curve["grid"])].assign(water=curve["grid"])
    np.testing.assert_allclose(curve["bands"][0]["upper"], model.predict_interval(along).upper)
    assert curve["remote"][-1]
    assert not curve["remote"].all()

    surface = request_chart(board, axis=WATER, second=SOIL, layer="mean", at=at)["surface"]
    water = surface["grids"][0]["grid"]
    on_clay = rows.iloc[[0] * len(water)].assign(water=water, soil="clay")
    np.testing.assert_allclose(surface["values"][: len(water)], model.predict(on_clay))


def to_bands(answer):
    return [[estimate["value"], *estimate["bounds"]] for estimate in answer["estimates"]]


def test_row_explanation_equals_explain(model, board):
    answer = request_chart(board, type="explain", row=5)
    expected = model.explain(DATA[5:6]).droplevel("row")
    names = [estimate["label"].split(" = ")[0] for estimate in answer["estimates"]]
    np.testing.assert_allclose(to_bands(answer), expected.loc[names].iloc[:, 1:].astype(float))
    assert np.all(np.diff(expected.contribution[names].abs()) <= 0)
    assert "soil = sand" in [estimate["label"] for estimate in answer["estimates"]]
    assert f"this row's, {model.predict(DATA[5:6])[0]:.3g}" in answer["caption"]


def test_subgroup_contrasts_equal_contrast():
    data = DATA.assign(lot=np.where(DATA.lot > 50, 7, 2))
    model = create_model(draws=10).fit(data)
    board = model.widget()
    values = read_snapshot(board)["discreteValues"]
    answer = request_chart(board, type="contrast", axis=SOIL, first=2, second=0, by=LOT)
    board.close()
    assert values == {SOIL: ["clay", "loam", "sand"], LOT: ["2", "7"]}
    labels = [estimate["label"] for estimate in answer["estimates"]]
    assert labels == ["all rows", "lot = 2", "lot = 7", "their difference"]
    expected = [model.contrast("soil", "sand", "clay", by=by) for by in (None, {"lot": (2, 7)})]
    np.testing.assert_allclose(to_bands(answer), np.vstack(expected)[:, :3])


def test_curve_is_updated_between_reports(monkeypatch):
    monkeypatch.setattr("gpwidget.notebook.live.RateLimiter.run_if_due", lambda _, task: task())
    model, means, has_changed = create_model(), set(), threading.Event()
    board = model.widget()

    def record_curve(_):
        for curve in board._last_snapshot.get("curves", {}).values():
            means.add(curve["mean"].tobytes())
        if len(means) > 2:
            has_changed.set()

    board.observe(record_curve, "snapshot")
    results = []
    model._listeners.append(lambda: model._progress.result and results.append(has_changed.wait(60)))
    model.fit(DATA)
    board.close()
    assert results[0]


def test_slice_far_from_correlated_inputs_is_marked_remote():
    generator = np.random.default_rng(0)
    X = generator.random((80, 1)) + generator.normal(0, 0.02, (80, 2))
    model = gw.GPRegressor(prior="knn", draws=20, random_state=0).fit(X, np.sin(5 * X[:, 0]))
    board = model.widget()
    curve = request_chart(board, axis="0", at={"1": 0.2})["curve"]
    board.close()
    offset = np.abs(curve["grid"] - 0.2)
    assert curve["remote"][offset > 0.3].all()
    assert not curve["remote"][offset < 0.03].any()
    assert np.abs(X[curve["near"] > 0, 1] - 0.2).max() < 0.15


@pytest.mark.parametrize(
    "fields",
    [
        {"axis": "4"},
        {"axis": "-1"},
        {"axis": "01"},
        {"axis": "pc1"},
        {"axis": "__import__('os')"},
        {"axis": WATER, "at": {LIGHT: float("nan")}},
        {"axis": WATER, "at": {LIGHT: "1 + 1"}},
        {"axis": WATER, "at": [1]},
        {"axis": WATER, "second": WATER, "layer": "mean"},
        {"axis": WATER, "second": LIGHT, "layer": "other"},
        {"axis": WATER, "window": [3, 3]},
        {"axis": WATER, "window": [3, "9"]},
        {"axis": SOIL, "window": [0, 2]},
        {"type": "search", "text": 3},
        {"type": "explain", "row": 80},
        {"type": "explain", "row": True},
        {"type": "contrast", "axis": WATER, "first": 1, "second": 0},
        {"type": "contrast", "axis": [SOIL], "first": 1, "second": 0},
        {"type": "contrast", "axis": SOIL, "first": 3, "second": 0},
        {"type": "contrast", "axis": SOIL, "first": 1, "second": 0, "by": SOIL},
    ],
)
def test_invalid_request_returns_error(board, fields, caplog):
    assert set(request_chart(board, **fields)) == {"error"}
    assert not caplog.records


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from([*"0123", "mean", "sd", "x"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*"0123", "type"]), inner),
    max_leaves=3,
)
MESSAGES = st.fixed_dictionaries(
    {"type": st.sampled_from(["chart", "search", "stop", "other"]), "view": st.just("v")},
    optional=dict.fromkeys(("axis", "second", "layer", "at", "text", "window"), JSON),
)


@given(MESSAGES | JSON)
def test_arbitrary_message_does_not_change_model(model, board, message):
    replies, progress = [], model._progress
    board.send = replies.append
    board._handle_message(board, message, [])
    assert model._progress is progress
    assert not any("could not be drawn" in reply["answer"] for reply in replies)
