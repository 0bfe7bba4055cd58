"""scikit-learn's cross-validation with labels in a formula, and with an exposure."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import KFold, cross_val_score

import gpwidget as gw
from gpwidget.data.messages import DataWarning

SETTINGS = {"kernel": "se", "draws": 10, "chains": 1, "random_state": 0, "progress": False}
RNG = np.random.default_rng(0)
SORTED_LABELS = pd.DataFrame(
    {"x": RNG.normal(np.repeat([0, 8, 16], 12)), "species": np.repeat(["a", "b", "c"], 12)}
)
COUNTS = pd.DataFrame({"x": RNG.random(40), "exposure": RNG.uniform(1, 30, 40)})
COUNTS["events"] = RNG.poisson(COUNTS.exposure * np.exp(COUNTS.x))


def test_formula_classifier_is_stratified_when_given_y():
    model = gw.GPClassifier(formula="species ~ x", **SETTINGS)
    scores = cross_val_score(model, SORTED_LABELS, SORTED_LABELS.species, cv=3, error_score="raise")
    assert scores.min() > 0.9


def test_unstratified_folds_warn_and_name_argument_to_pass():
    model = gw.GPClassifier(formula="species ~ x", **SETTINGS)
    with pytest.warns(DataWarning, match=r"cross_val_score\(model, data, data\['species'\]\)"):
        scores = cross_val_score(model, SORTED_LABELS, cv=3, error_score="raise")
    assert scores.tolist() == [0, 0, 0]


@pytest.mark.parametrize("dtype", [str, "category"])
def test_score_counts_unseen_label_as_misclassified(dtype):
    X, y = SORTED_LABELS[["x"]], SORTED_LABELS.species.astype(dtype)
    model = gw.GPClassifier(**SETTINGS).fit(X[:24], y[:24])
    with pytest.warns(DataWarning, match="holds 'c'"):
        assert model.score(X, y) == pytest.approx(np.mean(model.predict(X) == y))


def test_routed_exposure_scores_like_offset():
    options = {"cv": KFold(2), "error_score": "raise"}
    with_offset = gw.GPPoissonRegressor(formula="events ~ x + offset(log(exposure))", **SETTINGS)
    expected = cross_val_score(with_offset, COUNTS, **options)
    model, params = gw.GPPoissonRegressor(**SETTINGS), {"exposure": COUNTS.exposure}
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(model, COUNTS[["x"]], COUNTS.events, params=params, **options)
    np.testing.assert_allclose(scores, expected, atol=0.02)


def test_unrouted_exposure_error_names_both_remedies():
    model, params = gw.GPPoissonRegressor(**SETTINGS), {"exposure": COUNTS.exposure}
    with pytest.raises(ValueError, match=r"offset\(log\(exposure\)\).*enable_metadata_routing"):
        cross_val_score(model, COUNTS[["x"]], COUNTS.events, params=params, error_score="raise")
