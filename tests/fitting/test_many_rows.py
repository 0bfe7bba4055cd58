"""Additive effects, and detail that passes for noise, beyond the exact solver's rows."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw
from gpwidget.fitting.detail import estimate_structured_variance
from gpwidget.model.additive_effects import get_additive_effects


def test_structured_variance_counts_detail_once_and_excludes_noise():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 5))
    X[:, 4] = X[:, 1] + rng.normal(0, 0.003, len(X))
    noise = rng.standard_t(5, len(X)) * (0.3 + X[:, 2])
    detail = 0.7 * np.sin(9 * (X[:, 0] + X[:, 1]))
    assert estimate_structured_variance(X, noise) == 0
    assert estimate_structured_variance(X, noise + detail) == pytest.approx(detail.var(), rel=0.2)


def test_bands_of_f_include_detail_that_fit_leaves_out():
    rng = np.random.default_rng(0)
    X = rng.random((2600, 5))
    f = np.abs(np.sin(4 * (X + np.roll(X, 1, axis=1)))) @ 0.4 ** np.arange(5)
    y = f + rng.normal(0, 0.01, len(f))
    model = gw.GPRegressor(progress=False, random_state=0).fit(X[:2100], y[:2100])
    mean, sd = model.predict(X[2100:], return_std=True, kind="confidence")
    assert model._fitted.structure.detail > 0
    assert np.mean(np.abs(mean - f[2100:]) < 1.96 * sd) > 0.88


def test_additive_effects_are_fitted_beyond_exact_row_limit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2400, 3)), columns=["a", "b", "idle"])
    codes = rng.integers(15, size=len(X))
    X["shop"] = pd.Categorical(codes)
    f = np.sin(6 * X.a) + 2 * X.a * X.b + rng.normal(size=15)[codes]
    y = f + rng.normal(0, 0.5, len(X))
    model = gw.GPRegressor(progress=False, random_state=0).fit(X[:2100], y[:2100])
    result = model._fitted.result
    assert get_additive_effects(result.structure)
    assert result.candidates[0].solver != "exact"
    assert model.diagnostics_.converged
    mean, sd = model.predict(X[2100:], return_std=True, kind="confidence")
    assert np.sqrt(np.mean((mean - f[2100:]) ** 2)) < 0.09
    assert np.mean(np.abs(mean - f[2100:]) < 1.96 * sd) > 0.85
    assert pickle.loads(pickle.dumps(model)).extend(10).diagnostics_.converged
