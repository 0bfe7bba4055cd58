"""Priors' settings, the geometry that they read from the rows, and their normalisers."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.special import logsumexp

from gpwidget import priors
from gpwidget.model import geometry
from gpwidget.model.kernels import STATIONARY
from tests.statistical import oracles

X = oracles.generate_unit_cube(20, 3, seed=0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: priors.KNN(a0=1), "improper"),
        (lambda: priors.KNN(gamma1=0), "gamma1 must be above 0"),
        (lambda: priors.KNN(b0=-1), "b0 must be at least 0"),
        (lambda: priors.KNN(t_max=np.inf), "t_max must be a finite number"),
        (lambda: priors.KNN(t_max=1).build_bandwidths(100 * X, 3), "floor on t.*t_max=1"),
        (lambda: priors.RescaledGamma(dimension="2"), "dimension must be a finite number"),
        (lambda: priors.TruncatedGamma(c=0), "c must be above 0"),
        (lambda: priors.GIG(b=np.nan), "b must be a finite number"),
        (lambda: priors.Subset(b1=(1, 2)), "b1 must be a finite number"),
        (lambda: priors.Anisotropic(beta=(1, 0)), "beta must be above 0"),
        (lambda: priors.Unified(beta=(1, 2)).build_bandwidths(X, 3), "2 entries, but 3 inputs"),
    ],
)
def test_settings_that_define_no_prior_are_rejected(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("beta", [[1, 2, 3], np.arange(1, 4)])
def test_beta_may_be_any_sequence(beta):
    assert priors.Anisotropic(beta=beta) == priors.Anisotropic(beta=(1, 2, 3))


@pytest.mark.parametrize(
    ("rows", "tolerance"), [(2, 1e-12), (199, 1e-12), (200, 0.05), (900, 0.05)]
)
def test_knn_floor_matches_definition(rows, tolerance):
    features = oracles.generate_unit_cube(rows, 3, seed=1)
    upper = priors.KNN().build_bandwidths(features, 3).shared.upper
    assert np.exp(-upper) == pytest.approx(oracles.compute_knn_floor(features), rel=tolerance)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_intrinsic_dimension_of_manifold_in_forty_columns(dimension):
    rng = np.random.default_rng(0)
    features = np.sin(rng.random((800, dimension)) @ rng.normal(size=(dimension, 40)))
    assert geometry.estimate_intrinsic_dimension(features) == pytest.approx(dimension, rel=0.15)


@pytest.mark.parametrize("kernel", STATIONARY)
@pytest.mark.parametrize(
    ("rows", "precisions", "tolerance"),
    [(300, [30.0], 1e-4), (23, [9.0, 0, 2], 1e-12), (600, [9.0, 0, 2], 0.04)],
    ids=["binned", "all pairs", "sampled pairs"],
)
def test_affinity_is_mean_off_diagonal_entry(kernel, rows, precisions, tolerance):
    features, precisions = oracles.generate_unit_cube(rows, 3, seed=2), np.array(precisions)
    expected = oracles.compute_correlation(
        kernel, pdist(features * precisions**0.5, "sqeuclidean")
    ).mean()
    pairs = geometry.build_pairs(features, np.arange(len(precisions)))
    assert pairs.compute_affinity(STATIONARY[kernel], precisions) == pytest.approx(
        expected, rel=tolerance
    )


@pytest.mark.parametrize("kernel", ["se", "matern12"])
@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        (priors.KNN(), oracles.build_knn_prior()),
        (priors.KNN(0.5, 2, t_max=1), oracles.build_knn_prior(0.5, 2, 1)),
    ],
)
def test_knn_prior_normaliser_matches_quadrature(prior, log_density, kernel):
    log_t = np.linspace(-8, 16, 24_001)
    expected = logsumexp(log_density(kernel, X, log_t)) + np.log(1e-3)
    pairs = geometry.build_pairs(X, np.arange(1))
    actual = prior.build_bandwidths(X, 3).compute_log_normaliser(STATIONARY[kernel], pairs)
    assert actual == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("kernel", ["se", "matern12"])
def test_adaptive_prior_normaliser_matches_quadrature(kernel):
    log_weights = oracles.build_per_input_rule("adaptive", kernel, X, points=512)[2]
    weights = np.exp(log_weights) / 512 / 4
    pairs = geometry.build_pairs(X, np.arange(3))
    actual = (
        priors.Adaptive().build_bandwidths(X, 3).compute_log_normaliser(STATIONARY[kernel], pairs)
    )
    # It comes from 512 draws of a factor between 0 and 1 / e.
    error = np.sqrt((np.exp(-1) / weights.sum() - 1) / 512)
    assert actual == pytest.approx(np.log(weights.sum()), abs=oracles.STANDARD_ERRORS * error)
