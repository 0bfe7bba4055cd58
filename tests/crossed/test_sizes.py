"""A sane fit on both sides of each number of rows, inputs or levels at which the code changes path.

The sizes lie between the thresholds, of which the large ones are lowered.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import gpwidget as gw
from gpwidget.model import assembly
from tests.crossed.limits import INPUT_LIMITS, LEVEL_LIMITS, ROW_LIMITS, reduce_limits

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

OUTCOMES = [gw.GPClassifier, gw.GPPoissonRegressor]
QUICK = {"chains": 1, "draws": 8, "n_jobs": 1, "progress": False, "random_state": 0}


def list_cases(for_all, for_regressor, others=OUTCOMES):
    sizes = [(gw.GPRegressor, size) for size in for_regressor]
    return sizes + [(each, size) for each in (gw.GPRegressor, *others) for size in for_all]


def assert_sane(estimator, X, f, rows):
    """Fits the first rows, and must halve the squared error of a constant on the others."""
    rng = np.random.default_rng(0)
    if estimator is gw.GPRegressor:
        truth, y = f, rng.normal(f, 0.1)
    elif estimator is gw.GPClassifier:
        truth = expit(8 * f)
        y = rng.binomial(1, truth)
    else:
        truth = np.exp(2.5 + f)
        y = rng.poisson(truth)
    model = estimator(**QUICK).fit(X[:rows], y[:rows])
    band = model.predict_interval(X[rows:])
    assert np.mean((band.fit - truth[rows:]) ** 2) < np.mean((y[:rows].mean() - truth) ** 2) / 2
    assert np.isfinite(band).all(axis=None)
    assert np.isfinite(model.loo()).all(axis=None)
    assert np.isfinite(model.effect(0, grid=None if isinstance(X, pd.DataFrame) else 3).fit).all()
    assert model.importance().total.iloc[0] > 0
    assert model.inclusion_.iloc[0] > 0.5
    assert " nan" not in str(model.summary())


def check_row_count(estimator, rows):
    X = np.random.default_rng(rows).uniform(-1, 1, (rows + 30, 2))
    X[:rows, 0] = np.linspace(-1, 1, rows)
    f = np.sin(2 * X[:, 0])
    if estimator is gw.GPDensity:
        modes = np.random.default_rng(0).normal(np.arange(rows + 200) % 2 * 8)[:, None]
        scores = estimator(**QUICK).fit(modes[:rows]).score_samples(modes[rows:])
        assert scores.mean() > norm.logpdf(modes, 4, 4.12).mean() + (0.2 if rows > 20 else -0.3)
    else:
        X[::10, 1] = np.nan if rows % 2 else X[::10, 1]
        assert_sane(estimator, X, f, rows)


def check_input_count(estimator, inputs, rows=40):
    """Past the limit on bandwidths no input is singled out, so the inputs move together."""
    rng = np.random.default_rng(inputs)
    X = rng.uniform(-1, 1, (rows + 30, inputs))
    if inputs > assembly.MAX_BANDWIDTH_COUNT:
        X[:, 1:] = 0.1 * X[:, 1:] + 0.2 * X[:, :1]
    assert_sane(estimator, X, X[:, 0], rows)


def check_level_count(estimator, levels):
    rows = 5 * levels + 20
    codes = np.arange(rows + 30) % levels
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "idle": np.cos(np.arange(rows + 30))})
    assert_sane(estimator, X, codes % 2 - 0.5, rows)


@pytest.mark.parametrize(
    ("estimator", "rows"),
    list_cases([19, 40, 81, 220], [7, 9, 24, 50, 51, 111], [*OUTCOMES, gw.GPDensity]),
)
def test_fit_is_accurate_across_row_count_thresholds(estimator, rows, monkeypatch):
    reduce_limits(ROW_LIMITS, monkeypatch)
    check_row_count(estimator, rows)


@pytest.mark.parametrize(("estimator", "inputs"), list_cases([1, 34, 36], [13, 29, 30, 32]))
def test_fit_is_accurate_across_input_count_thresholds(estimator, inputs, monkeypatch):
    reduce_limits(INPUT_LIMITS, monkeypatch)
    check_input_count(estimator, inputs)


@pytest.mark.parametrize(("estimator", "levels"), list_cases([2, 11], [6, 21]))
def test_fit_is_accurate_across_level_count_thresholds(estimator, levels, monkeypatch):
    reduce_limits(LEVEL_LIMITS, monkeypatch)
    check_level_count(estimator, levels)
