"""The shortcuts of a conditioned GP against its whole matrices."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpwidget.model.covariance import Covariance, Part
from gpwidget.model.kernels import KERNELS
from gpwidget.solvers.dense import Dense
from gpwidget.solvers.fitc import FITC


def generate_features(rows, joint, seed):
    rng = np.random.default_rng(seed)
    grouped = np.c_[rng.normal(size=rows), rng.integers(3, size=rows)]
    parts = rng.normal(size=(rows, joint)), rng.normal(size=(rows, 4)), grouped
    return [np.asfortranarray(part) for part in parts]


def build_conditional(kind, joint):
    kernels = (KERNELS[name] for name in ("matern52", "linear", "grouped"))
    parts = tuple(map(Part, kernels, (1.5, 0.4, 0.7), generate_features(40, joint, 0)))
    return kind(Covariance(parts, 2.0, np.full(40, 0.1)), np.random.default_rng(1).normal(size=40))


@pytest.mark.parametrize("joint", [0, 2])
@pytest.mark.parametrize("component", [None, 0, 1])
def test_means_and_sums_match_dense_algebra(joint, component):
    dense, queries = build_conditional(Dense, joint), generate_features(600, joint, 2)
    weights = np.random.default_rng(3).normal(size=(4, 600))
    weights[0, 300:] = weights[1, :520] = weights[2, 100:550] = weights[:, 256:512] = 0
    mean, covariance = dense.predict_joint(queries, component)
    assert_allclose(dense.predict_mean(queries, component), mean, atol=1e-10)
    expected = np.diag(weights @ covariance @ weights.T)
    assert_allclose(dense.compute_sum_variances(queries, weights, component), expected, rtol=1e-8)


@pytest.mark.parametrize("component", [None, 1])
def test_moments_without_joint_gp(component):
    whole, queries = build_conditional(Dense, 0), generate_features(50, 0, 2)[:2]
    dense = Dense(replace(whole.covariance, parts=whole.covariance.parts[:2]), whole.y)
    mean, covariance = dense.predict_joint(queries, component)
    assert_allclose(
        dense.predict_moments(queries, component), [mean, covariance.diagonal()], rtol=1e-8
    )


@pytest.mark.parametrize("kind", [Dense, FITC])
def test_solving_agrees_with_whitening(kind):
    dense = build_conditional(kind, 2)
    cross = dense.covariance.compute_cross_covariance(
        dense.covariance.features, generate_features(5, 2, 2)
    )
    white = dense.whiten_columns(cross.copy(order="F"))
    assert_allclose(cross.T @ dense.solve_columns(cross), white.T @ white, rtol=1e-6)
