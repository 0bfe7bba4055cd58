"""Files of every format open, predict as they did, and go on, with or without their tuning."""

import copy
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpwidget as gw
from gpwidget.families.cells import Cells
from gpwidget.inference.mcmc import transition
from gpwidget.storage import records, tuning
from tests.estimators.saved import make
from tests.estimators.waves import NEW, assert_same_draws, generate_wave

# A fit with a fixed number of draws need not converge.


def copy_through_pickle(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", make.SAVED)
def test_saved_model_predicts_same_and_can_be_shown_extended_and_given_rows(name):
    model, expected = gw.load(make.SAVED[name]), np.loadtxt(make.SAVED[name].with_suffix(".txt"))
    assert_allclose(make.compute_predictions(model), expected, rtol=1e-6)
    assert_allclose(make.compute_predictions(copy_through_pickle(model)), expected, rtol=1e-6)
    assert str(model.summary())
    model.widget().close()
    assert model.get_params().keys() == type(model)().get_params().keys()

    old = model.posterior_["t"]
    if model.diagnostics_.method == "warm-up":
        old = np.empty((2, 0))
    new = model.extend(3).posterior_["t"]
    assert_array_equal(new[:, :-3], old)
    assert_array_equal(
        make.compute_predictions(copy_through_pickle(model)), make.compute_predictions(model)
    )

    # A fit that was stopped had asked for more draws than a test can wait for.
    if model.draws > make.DRAWS:
        model._listeners.append(lambda: model._progress.phase == "sampling" and model.stop())
    rows = len(model._fitted.table.y)
    added = make.generate_table(402)[-2:]
    later = copy_through_pickle(model.add_data(added, **make.get_noise_options(model, added)))
    assert len(later._fitted.table.y) == rows + 2
    assert np.isfinite(make.compute_predictions(later)).all()


def test_format_1_keeps_draws_from_which_it_predicted():
    run = gw.load(make.DIRECTORY / "format1" / "stopped.pkl")._fitted.result
    assert len(set(run.representatives)) == 100 < run.draws.candidates.size
    assert run.sampler is None
    assert not run.provisional


@pytest.fixture(scope="module")
def model():
    return gw.GPRegressor("adaptive", random_state=0, draws=150).fit(*generate_wave(60))


def test_later_choice_of_representative_draws_applies_only_to_new_draws(model, monkeypatch):
    saved, expected = pickle.dumps(model), model.predict(NEW)
    monkeypatch.setattr(
        "gpwidget.posterior.posterior.select_representatives", lambda *_: np.arange(2)
    )
    later = pickle.loads(saved)
    assert_array_equal(later.predict(NEW), expected)
    assert len(later.extend(1)._fitted.mixture.gps) == 2


def test_density_keeps_its_cells(monkeypatch):
    density = gw.load(make.DIRECTORY / "format1" / "density.pkl")
    saved, expected = pickle.dumps(density), make.compute_predictions(density)
    monkeypatch.delattr(Cells, "from_points")
    assert_array_equal(make.compute_predictions(pickle.loads(saved)), expected)


def test_format_1_density_ignores_empty_interval_compression(monkeypatch):
    monkeypatch.setattr("gpwidget.families.reference.find_gaps", lambda _: ((1.0, 2.0, 0.1),))
    path = make.SAVED["format1/density.pkl"]
    expected = np.loadtxt(path.with_suffix(".txt"))
    assert_allclose(make.compute_predictions(gw.load(path)), expected, rtol=1e-6)


def test_saved_model_with_tuning_extends_identically(model):
    original = copy.copy(model)
    original._live.progress = replace(original._progress, result=model._fitted.result)
    assert_same_draws(copy_through_pickle(model).extend(5), original.extend(5))


@pytest.mark.parametrize("change", ["class gone", "fields changed", "version raised"])
def test_unreadable_tuning_is_dropped_and_extend_warms_up_again(model, monkeypatch, change):
    saved = pickle.dumps(model)
    with monkeypatch.context() as patch:
        if change == "class gone":
            patch.delattr(transition, "Transition")
        elif change == "fields changed":
            patch.setattr(transition, "Chain", lambda position: None)
        else:
            patch.setattr(tuning, "VERSION", tuning.VERSION + 1)
        later = pickle.loads(saved)
    assert later._fitted.result.sampler is None
    assert repr(later.diagnostics_) == repr(model.diagnostics_)
    assert_array_equal(later.predict(NEW), model.predict(NEW))
    old, new = np.split(np.log(later.extend(150).posterior_["noise_sd"]), 2, axis=1)
    assert_array_equal(old, np.log(model.posterior_["noise_sd"]))
    assert not np.isin(new, old).any()
    assert abs(new.mean() - old.mean()) < 4 * old.std() * np.sqrt(2 / model.diagnostics_.ess)


def test_additive_model_warms_up_again_without_tuning(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((120, 8))
    model = gw.GPRegressor(random_state=0).fit(X, X @ np.linspace(0, 3, 8) + rng.normal(size=120))
    saved, old = pickle.dumps(model), model.posterior_["noise_sd"]
    monkeypatch.setattr(tuning, "VERSION", tuning.VERSION + 1)
    later = pickle.loads(saved)
    assert later._fitted.result.sampler is None
    kept, new = np.split(later.extend(old.shape[1]).posterior_["noise_sd"], 2, axis=1)
    assert later.diagnostics_.method == model.diagnostics_.method == "verified"
    assert_array_equal(kept, old)
    assert abs(new.mean() - old.mean()) < 4 * old.std() * np.sqrt(2 / model.diagnostics_.ess)


def test_record_is_one_row_and_its_class_may_be_renamed(monkeypatch):
    @dataclass(frozen=True)
    class Before:
        size: int

    @dataclass(frozen=True)
    class After:
        size: int
        colour: str = "grey"

    monkeypatch.setitem(records.RECORDS, "toy", Before)
    plain = records.encode_records([Before(np.int64(3))])
    assert plain == [{records.TAG: "toy", "size": 3}]
    monkeypatch.setitem(records.RECORDS, "toy", After)
    assert records.decode_records(plain) == [After(3)]
