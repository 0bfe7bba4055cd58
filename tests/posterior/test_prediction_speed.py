"""The query cache and the mixture's quantile solver."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpwidget as gw
from gpwidget.families.distributions import Mixed, Normal
from gpwidget.families.student import Tails
from gpwidget.posterior import query_cache
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.query_cache import QueryCache
from tests.estimators.waves import generate_wave


@pytest.fixture(scope="module")
def model():
    return gw.GPRegressor(draws=20, random_state=0, progress=False).fit(*generate_wave(40))


@pytest.mark.parametrize("first_value", [0.5, np.nan])
def test_second_interval_reuses_the_latent_moments(model, first_value, monkeypatch):
    X = generate_wave(20, seed=1)[0]
    X[0, 0] = first_value
    expected = model.predict_interval(X, level=0.5)
    monkeypatch.setattr(ConditionalGP, "predict_moments", Mock(side_effect=AssertionError))
    assert_array_equal(model.predict_interval(X.copy(), level=0.5), expected)


def test_rows_modified_in_place_are_predicted_again(model):
    X = generate_wave(20, seed=2)[0]
    expected = model.predict_interval(X).to_numpy()[::-1]
    X[:] = X[::-1].copy()
    assert_allclose(model.predict_interval(X), expected, atol=1e-9)


def test_concurrent_queries_get_matching_results(model):
    queries = [generate_wave(20, seed=seed)[0] for seed in range(3)] * 8
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict_interval, queries))
    assert_allclose(results, list(map(model.predict_interval, queries)), atol=1e-9)


def test_modifying_a_result_leaves_the_cache_intact():
    cache, values = QueryCache(), np.ones((3, 2))
    for _ in range(2):
        cache.get_or_compute("negated", values, np.negative)[:] = 0
    assert_array_equal(cache.get_or_compute("negated", values, np.negative), -values)


def test_oversized_result_is_not_cached(monkeypatch):
    monkeypatch.setattr(query_cache, "MAX_ENTRY_BYTES", 64)
    cache, compute = QueryCache(), Mock(side_effect=np.negative)
    for _ in range(2):
        cache.get_or_compute("negated", np.ones((3, 2)), compute)
    assert compute.call_count == 2


@pytest.mark.parametrize(
    "tails", [None, Tails(3.0), Tails(4.0, outlier_fraction=0.05, outlier_scale=30.0)]
)
@pytest.mark.parametrize("separation", [0.1, 3, 1000])
@pytest.mark.parametrize("probability", [1e-6, 0.025, 0.45, 0.975])
def test_mixture_quantile_inverts_the_cdf(tails, separation, probability):
    rng = np.random.default_rng(0)
    f = Normal(rng.normal(0, separation, (6, 700)), rng.lognormal(0, 2, (6, 700)))
    noise = rng.lognormal(0, 2, (6, 700))
    part = tails.add_noise(f, noise) if tails else f.add_variance(noise)
    mixture = Mixed((rng.dirichlet(np.ones(6))[:, None],), (part,))
    assert_allclose(
        mixture.compute_cdf(mixture.compute_quantile(probability)), probability, rtol=1e-6
    )


def test_quantile_of_point_masses_is_one_of_them():
    mixture = Mixed((np.full((3, 1), 1 / 3),), (Normal(np.c_[[1.0, 2, 7]], np.zeros((3, 1))),))
    assert_allclose([mixture.compute_quantile(p)[0] for p in (0.1, 0.5, 0.9)], [1, 2, 7])
