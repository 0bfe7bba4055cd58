"""Several responses, compared with a separate fit of each."""

import inspect
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gpwidget as gw
from gpwidget.data.messages import DataWarning
from gpwidget.estimators import base

SETTINGS = {"draws": 20, "chains": 2, "random_state": 0}


def generate_runs(row_count, seed=0):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame(rng.random((row_count, 2)), columns=["a", "b"])
    noise = rng.normal(0, 0.1, (2, row_count))
    return runs.assign(strength=np.sin(5 * runs.a) + noise[0], cost=np.exp(2 * runs.b + noise[1]))


DATA, NEW = generate_runs(30), generate_runs(5, seed=1)
INPUTS, RESPONSES = ["a", "b"], ["strength", "cost"]


@pytest.fixture(scope="module")
def model():
    return gw.GPRegressor(**SETTINGS).fit(DATA[INPUTS], DATA[RESPONSES])


@pytest.fixture(scope="module")
def separate():
    return [gw.GPRegressor(**SETTINGS).fit(DATA[INPUTS], DATA[name]) for name in RESPONSES]


def test_predictions_equal_separate_fits(model, separate):
    X = NEW[INPUTS]
    mean, covariance = model.predict(X, return_cov=True)
    for index, (name, single) in enumerate(zip(RESPONSES, separate, strict=True)):
        assert_array_equal(model.predict(X)[:, index], single.predict(X))
        assert_array_equal(covariance[..., index], single.predict(X, return_cov=True)[1])
        assert_array_equal(model.gradient(X)[..., index], single.gradient(X))
        assert_array_equal(model.predict_cdf(X, 1.0)[:, index], single.predict_cdf(X, 1.0))
        assert_array_equal(
            model.log_density(X, NEW[RESPONSES[::-1]])[:, index], single.log_density(X, NEW[name])
        )
        pd.testing.assert_frame_equal(model.predict_interval(X)[name], single.predict_interval(X))
    assert mean.shape == (5, 2)
    scores = [single.score(X, NEW[name]) for name, single in zip(RESPONSES, separate, strict=True)]
    assert model.score(X, NEW[RESPONSES].to_numpy()) == pytest.approx(np.mean(scores))


def test_samples_are_independent_between_responses(model):
    samples = model.sample_y(NEW[INPUTS], 400, random_state=0)
    assert samples.shape == (5, 2, 400)
    assert abs(np.corrcoef(samples[0])[0, 1]) < 4 / np.sqrt(400)


def test_reports_select_response_by_name_or_position(model, separate):
    pd.testing.assert_frame_equal(model.effect("b", response="cost"), separate[1].effect("b"))
    pd.testing.assert_frame_equal(model.importance(response=0), separate[0].importance())
    assert [
        line.split()[1] for line in str(model.summary()).splitlines() if "Response:" in line
    ] == RESPONSES
    assert "strength" not in model.summary(response="cost")._repr_html_()
    assert "response" in inspect.signature(model.effect).parameters
    assert "response : str" in model.importance.__doc__
    for call in (model.importance, model.loo, lambda: model.effect("a", response="price")):
        with pytest.raises(ValueError, match="'strength', 'cost'"):
            call()
    with pytest.raises(ValueError, match="one of estimators_"):
        gw.compare(both=model, single=separate[1])
    with pytest.raises(AttributeError, match="estimators_"):
        model.posterior_  # noqa: B018


def test_dashboard_lists_responses(model):
    dashboard = model.widget()
    options = json.loads(dashboard.snapshot)["labels"]["options"]
    dashboard.close()
    assert [option.split()[0] for option in options] == RESPONSES


def test_saved_model_extends_and_adds_rows(model, tmp_path):
    model.save(tmp_path / "model.pkl")
    loaded = gw.load(tmp_path / "model.pkl")
    assert_allclose(loaded.predict(NEW[INPUTS]), model.predict(NEW[INPUTS]))
    assert {each.posterior_["t"].shape for each in loaded.extend(5).estimators_} == {(2, 25)}
    with pytest.raises(ValueError, match="'cost'"):
        loaded.add_data(NEW[INPUTS], NEW[RESPONSES].assign(cost=np.inf))
    with pytest.raises(ValueError, match="one column for each of the 2 responses"):
        loaded.add_data(NEW[INPUTS], NEW.cost)
    loaded.add_data(NEW[INPUTS], NEW[RESPONSES[::-1]])
    for name, each in zip(RESPONSES, loaded.estimators_, strict=True):
        assert_array_equal(each._fitted.table.y, np.r_[DATA[name], NEW[name]])
    assert loaded.fit(DATA[INPUTS], DATA.cost).predict(NEW[INPUTS]).shape == (5,)
    assert not hasattr(loaded, "estimators_")


def test_cbind_excludes_responses_from_dot_and_drops_rows_per_response():
    data = DATA.assign(cost=DATA.cost.mask(DATA.index == 3))
    with pytest.warns(DataWarning, match="Left out 1 of 30 rows"):
        model = gw.gp("cbind(strength, log(cost)) ~ .", data, **SETTINGS)
    assert [list(each.feature_names_in_) for each in model.estimators_] == [INPUTS, INPUTS]
    assert [len(each._fitted.table.y) for each in model.estimators_] == [30, 29]
    cost = model.predict(NEW, units="response")[:, 1]
    assert_allclose(cost, np.exp(2 * NEW.b), rtol=0.2)
    assert model.add_data(NEW).score(NEW) > 0.8


@pytest.mark.parametrize(
    ("formula", "y", "message"),
    [
        ("cbind(cost, cost) ~ a", None, "must differ"),
        ("cbind(cost, strength) ~ a + strength", None, "both sides"),
        ("cbind(cost, strength) ~ a", np.ones((30, 3)), "one column for each"),
        (None, np.ones((30, 101)), "limit is 100"),
        (None, {"cost": DATA.cost, "clay": ["red", "white"] * 15}, "'clay' must hold numbers"),
    ],
)
def test_fit_rejects_invalid_responses(model, formula, y, message):
    with pytest.raises(ValueError, match=message):
        clone(model).set_params(formula=formula).fit(DATA if formula else DATA[INPUTS], y)


@pytest.mark.parametrize("method", ["fit", "add_data"])
@pytest.mark.parametrize("failing_response", RESPONSES)
def test_failure_of_one_response_restores_every_fit(model, monkeypatch, method, failing_response):
    fit_model, copy = base.fit_model, pickle.loads(pickle.dumps(model))

    def fit_or_raise(problem, *args, **kwargs):
        if problem.table.schema.response == failing_response:
            raise MemoryError("out of memory")
        return fit_model(problem, *args, **kwargs)

    monkeypatch.setattr(base, "fit_model", fit_or_raise)
    with pytest.raises(MemoryError, match="out of memory"):
        getattr(copy, method)(NEW[INPUTS], NEW[RESPONSES])
    assert_array_equal(copy.predict(NEW[INPUTS]), model.predict(NEW[INPUTS]))
