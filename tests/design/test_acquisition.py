"""The acquisition functions against quadrature, joint draws and the predictive covariance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

import gpwidget as gw
from gpwidget.design.acquisition import (
    _MIN_REFERENCE_WEIGHT,
    ExpectedImprovement,
    VarianceReduction,
    compute_log_improvement,
)
from gpwidget.design.moments import LatentMoments
from gpwidget.posterior.mixture import Mixture
from gpwidget.solvers.dense import Dense
from tests.estimators.waves import generate_wave

NEW, PENDING = generate_wave(6, seed=1)[0], generate_wave(2, seed=2)[0]


def fit_mixture(**settings):
    model = gw.GPRegressor("adaptive", draws=30, chains=2, random_state=0, **settings)
    return model.fit(*generate_wave(9))._fitted.mixture


@pytest.mark.parametrize("z", [-1e6, -2e4, -5e3, -40, -3, 0, 0.5, 9])
def test_log_improvement_is_accurate_in_lower_tail(z):
    scale = max(-z, 1)
    area = quad(lambda t: t * np.exp(z * t / scale - (t / scale) ** 2 / 2), 0, 60)[0]
    expected = np.log(area / scale**2) + norm.logpdf(z)
    assert_allclose(compute_log_improvement(np.array([float(z)])), expected, rtol=1e-14, atol=1e-6)


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("pending", [0, 2])
def test_expected_improvement_matches_sampling_given_pending_runs(sign, pending, monkeypatch):
    monkeypatch.setattr("gpwidget.design.acquisition._FANTASY_COUNT", 4000)
    mixture, (X, y), rng = (
        fit_mixture(noise_sd=0).thin_draws(8),
        generate_wave(9),
        np.random.default_rng(0),
    )
    incumbents = X[[np.argsort(y)[4]]]
    paths = sign * mixture.draw_samples(
        np.vstack([NEW, PENDING[:pending]]), 40_000, rng, "confidence"
    )
    gains = np.maximum(paths[:6] - paths[6:].max(axis=0, initial=sign * np.median(y)), 0)
    actual = np.exp(ExpectedImprovement(mixture, sign, incumbents, PENDING[:pending], rng)(NEW))
    errors = gains.std(axis=1) * np.sqrt(1 / 40_000 + 1 / 16_000)
    assert (np.abs(actual - gains.mean(axis=1)) < 4 * errors + 1e-4).all()
    assert actual.max() > 1e-3  # ten times the absolute tolerance


@pytest.mark.parametrize("pending", [0, 2])
def test_variance_reduction_matches_predictive_covariance(pending, monkeypatch):
    monkeypatch.setattr(
        LatentMoments, "compute_loo_ratios", lambda _: np.full(20, 1 - _MIN_REFERENCE_WEIGHT)
    )
    mixture, reference = fit_mixture(), generate_wave(20, seed=3)[0]

    def compute_variance_change(runs):
        covariance = mixture.predict_covariance(np.vstack([reference, runs]), "prediction")[1]
        cross = covariance[:20, 20:]
        return -np.trace(cross @ np.linalg.solve(covariance[20:, 20:], cross.T)) / 20

    before = PENDING[:pending]
    expected = [
        compute_variance_change(before) - compute_variance_change(np.vstack([before, row]))
        for row in NEW
    ]
    assert_allclose(np.exp(VarianceReduction(mixture, reference, before)(NEW)), expected, rtol=1e-6)


def test_loo_ratios_match_jackknife_variance_over_expectation():
    mixture = fit_mixture(kernel="matern52")
    gp = mixture.gps[0]
    dense, queries = gp.conditional, gp.scale_queries(gp.structure.compute_features(NEW))
    changes, expected = [], []
    for row in range(9):
        kept = np.delete(np.arange(9), row)
        mean, variance = Dense(dense.covariance.select_rows(kept), dense.y[kept]).predict_moments(
            queries
        )
        changes.append((mean - dense.predict_mean(queries)) ** 2)
        expected.append(variance - dense.predict_moments(queries)[1])
    actual = LatentMoments(Mixture([gp]), NEW).compute_loo_ratios()
    assert_allclose(actual, np.sum(changes, axis=0) / np.sum(expected, axis=0), rtol=1e-5)


def test_batched_moments_match_per_draw_moments(monkeypatch):
    X = np.random.default_rng(0).random((30, 2))
    y = np.exp(2 * X[:, 0] + np.sin(3 * X[:, 1]) + np.random.default_rng(1).normal(0, 0.1, 30))
    mixture = gw.GPRegressor(draws=10, chains=2, random_state=0).fit(X, y)._fitted.mixture
    assert len(mixture.structure.components) == 2
    batched = LatentMoments(mixture, PENDING)(NEW)
    monkeypatch.setattr("gpwidget.design.moments._MAX_BATCHED_ENTRIES", 0)
    for actual, expected in zip(batched, LatentMoments(mixture, PENDING)(NEW), strict=True):
        assert_allclose(actual, expected, rtol=1e-7, atol=1e-11)
