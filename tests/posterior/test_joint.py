"""Draws by paths, and covariances by tiles, against the dense algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kurtosis

import gpwidget as gw
from gpwidget.model.covariance import Part
from gpwidget.model.kernels import STATIONARY
from gpwidget.posterior import joint
from tests.estimators.waves import generate_wave

X, Y = generate_wave(30)
SMOOTH = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
# Rows beside the data, among them and beyond them.
NEW = np.vstack([X[:2] + 0.003, generate_wave(4, seed=1)[0], [[1.3, 0.5], [1.4, 0.5]]])
COUNT = 1500
CASES = {
    "default": ({}, Y),
    "skewed": ({}, np.exp(Y)),
    "trend": ({"mean": "linear", "kernel": "matern32"}, Y),
    "rough": ({"kernel": "matern12", "noise_sd": 0}, SMOOTH),
    "exact Matérn": ({"kernel": "matern52", "noise_sd": 0}, SMOOTH),
    "exact and smooth": ({"kernel": "se", "noise_sd": 0}, SMOOTH),
    "no input": ({"prior": "adaptive"}, np.cos(np.arange(30) ** 2)),
}


def fit_model(X, y, **settings):
    return gw.GPRegressor(draws=10, chains=2, random_state=0, **settings).fit(X, y)


def compute_standardised_errors(samples, mean, covariance):
    centred = samples - mean[:, None]
    pairs = centred[:, None] * centred - covariance[:, :, None]
    terms = np.vstack([centred, pairs[np.triu_indices(len(mean))]])
    return terms.mean(axis=1) / terms.std(axis=1) * np.sqrt(samples.shape[1])


@pytest.mark.parametrize("case", CASES)
def test_path_moments_match_predict(case, monkeypatch):
    settings, y = CASES[case]
    model = fit_model(X, y, **settings)
    mean, covariance = model.predict(NEW, return_cov=True, kind="confidence")
    monkeypatch.setattr(joint, "MAX_MATRIX_ROWS", 0)
    samples = model.sample_y(NEW, COUNT, random_state=0, kind="confidence")
    assert np.abs(compute_standardised_errors(samples, mean, covariance)).max() < 4.5


def test_prior_paths_have_the_blended_kernels_variogram():
    features = np.asfortranarray([[0.0], [0.01], [0.1], [1.0]])
    part = Part(STATIONARY["se"].with_roughness(0.3), 2.0, features)
    paths = joint._draw_prior_paths(part, features, COUNT, np.random.default_rng(0))
    distances = features[1:, 0]
    expected = 4 * (1 - 0.7 * np.exp(-(distances**2) / 2) - 0.3 * np.exp(-distances))
    assert_allclose(np.var(paths[1:] - paths[0], axis=1), expected, rtol=4.5 * (2 / COUNT) ** 0.5)


def test_paths_are_normal_where_posterior_variance_is_small(monkeypatch):
    gp = fit_model(X, SMOOTH, kernel="matern52", noise_sd=0)._fitted.mixture.gps[0]
    monkeypatch.setattr(joint, "MAX_MATRIX_ROWS", 0)
    samples = joint.JointPredictor(gp, NEW).draw_latent(gp, COUNT, np.random.default_rng(0))
    assert (
        gp.predict_moments(NEW)[1].min() < 1e-5 * gp.covariance.parts[0].variance * gp.variance_unit
    )
    assert np.abs(kurtosis(samples, axis=1)).max() < 5 * np.sqrt(24 / COUNT)


def test_tiled_covariance_matches_dense_algebra(monkeypatch):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["p", "q"] * 15, "y": Y})
    model = fit_model(frame, None, formula="y ~ gp(a, kind) + linear(b)", prior="adaptive")
    mixture, values = model._fitted.mixture, model._fitted.table.values[:11] + np.r_[0.1, 0, 0.1]
    means, covariances = zip(*(gp.predict_joint(values) for gp in mixture.gps), strict=True)
    expected = np.mean(covariances, axis=0) + np.cov(np.transpose(means), bias=True)
    monkeypatch.setattr(joint, "_TILE", 4)
    assert_allclose(
        mixture.predict_covariance(values, "confidence")[1], expected, rtol=1e-7, atol=1e-10
    )
