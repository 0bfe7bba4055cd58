"""More than two labels, against the true probabilities and scikit-learn's one-vs-rest."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier

import gpwidget as gw

QUICK = {"prior": "adaptive", "kernel": "se", "warp": False, "draws": 30, "random_state": 0}
LABELS = ["oak", "pine", "ash"]  # the category order is not the sorted one


def generate_forest(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=["wet", "high", "idle"])
    probabilities = softmax([4 * data.wet, 4 * data.high, np.ones(n)], axis=0)
    codes = (probabilities.cumsum(axis=0) < rng.random(n)).sum(axis=0)
    truth = pd.DataFrame(probabilities.T, columns=LABELS)
    return data.assign(tree=pd.Categorical.from_codes(codes, LABELS)), truth


DATA, NEW = generate_forest(150)[0], generate_forest(400, 1)[0]


@pytest.fixture(scope="module")
def model():
    return gw.gp("tree ~ .", DATA, family="binomial", **QUICK)


def test_probabilities_are_near_truth_and_their_bands_cover_it(model):
    truth, probabilities = generate_forest(400, 1)[1], model.predict_proba(NEW)
    assert model.classes_.tolist() == sorted(LABELS)
    assert np.abs(probabilities - truth[model.classes_]).mean(axis=None) < 0.08
    for index, label in enumerate(model.classes_):
        band = model.predict_interval(NEW, label=label)
        np.testing.assert_allclose(band.fit, probabilities[:, index])
        assert truth[label].between(band.lower, band.upper).mean() > 0.75
    assert model.predict_interval(NEW).equals(model.predict_interval(NEW, label="ash"))
    assert model.score(NEW) == np.mean(model.predict(NEW) == NEW.tree)
    assert -model.log_density(NEW).mean() == pytest.approx(
        log_loss(NEW.tree.astype(str), probabilities)
    )


def test_probabilities_are_power_of_scikit_learn_one_vs_rest(model):
    inputs = ["wet", "high", "idle"]
    reference = OneVsRestClassifier(gw.GPClassifier(**QUICK)).fit(
        DATA[inputs], DATA.tree.astype(str)
    )
    powered = reference.predict_proba(NEW[inputs]) ** model._power
    np.testing.assert_allclose(
        model.predict_proba(NEW), powered / powered.sum(axis=1, keepdims=True), atol=1e-4
    )
    for actual, other in zip(model.estimators_, reference.estimators_, strict=True):
        pd.testing.assert_frame_equal(actual.effect("wet"), other.effect("wet"))
        np.testing.assert_array_equal(actual.predict(NEW), other.predict(NEW[inputs]))


def test_separable_labels_are_predicted_with_confidence():
    rng, codes = np.random.default_rng(0), np.arange(390) % 3
    X = rng.normal(size=(390, 2)) + 7 * np.eye(3, 2)[codes]
    model = gw.GPClassifier(**QUICK).fit(X[:90], codes[:90])
    scaled = np.transpose([each.predict_proba(X[90:])[:, 1] for each in model.estimators_])
    scaled /= scaled.sum(axis=1, keepdims=True)
    actual = model.predict_proba(X[90:])
    assert log_loss(codes[90:], actual) < 0.5 * log_loss(codes[90:], scaled)
    drawn = model.sample_y(X[90:], 200, 0) == codes[90:, None]
    assert drawn.mean() == pytest.approx(actual[np.arange(300), codes[90:]].mean(), abs=0.01)


def test_reports_cover_all_labels(model):
    # The largest of three inclusions needs more draws than the other figures.
    inclusion = copy.deepcopy(model).extend(70).inclusion_
    assert inclusion["idle"] < 0.67 < inclusion[["wet", "high"]].min()
    assert model.importance().total.idxmin() == "idle"
    loo = model.loo()
    assert (loo.observed == DATA.tree).all()
    assert loo.log_density.mean() == pytest.approx(model.log_density(NEW).mean(), abs=0.15)
    text = str(model.summary())
    assert f"log loss {-loo.log_density.mean():.3f}" in text
    assert all(label in text for label in LABELS)
    assert "'oak' against the other 2" in str(model.estimators_[1].summary())
    assert model.plot().axes


def test_sampling_and_prediction_accept_missing_rows(model):
    rows = NEW[:3].assign(wet=[0.1, np.nan, -0.4])
    draws, probabilities = model.sample_y(rows, 4000, 0), model.predict_proba(rows)
    fractions = (draws[:, None] == np.arange(3)[:, None]).mean(axis=2)
    np.testing.assert_allclose(fractions[[0, 2]], probabilities[[0, 2]], atol=0.04)
    assert np.isnan(draws[1]).all() == np.isnan(probabilities[1]).all()


def test_all_labels_share_one_lifecycle(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = gw.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert {e.posterior_["t"].shape for e in loaded.extend(5).estimators_} == {(4, 35)}
    with pytest.raises(ValueError, match="but its labels are"):
        loaded.add_data(NEW[:1].assign(tree="elm"))
    assert {len(e.loo()) for e in loaded.add_data(NEW[:5]).estimators_} == {155}

    loaded.set_params(draws=100_000).start(DATA[:60])
    with pytest.raises(NotFittedError):
        loaded.save(tmp_path / "model")
    loaded.stop()
    assert not any(each._progress.running for each in loaded._others)
    loaded.set_params(draws=10).fit(DATA[DATA.tree != "oak"])
    assert loaded.predict_proba(NEW).shape == (400, 2)
    assert not hasattr(loaded, "estimators_")


def test_label_with_one_row_is_unlikely_and_too_many_are_rejected():
    x = np.linspace(0, 1, 41)[:, None]
    model = gw.GPClassifier(**QUICK).fit(x, np.r_[[0] * 20, 2, [1] * 20])
    assert model.predict([[0.1], [0.9]]).tolist() == [0, 1]
    assert model.predict_proba(x)[:, 2].mean() < 0.1
    with pytest.raises(ValueError, match="2 to 100 labels"):
        gw.GPClassifier().fit(np.arange(101.0)[:, None], np.arange(101))
