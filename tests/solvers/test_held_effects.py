"""Gram matrices and fixed additive effects, against dense formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from gpwidget.model.covariance import Covariance, Directions, DistanceDerivatives, Part
from gpwidget.model.kernels import KERNELS
from gpwidget.model.observations import Observations
from gpwidget.solvers import SOLVERS
from gpwidget.solvers.held_effects import HeldEffects

ROWS = 500
rng = np.random.default_rng(0)
X = np.asfortranarray(rng.random((ROWS, 1)))
BASIS = np.asfortranarray(rng.normal(size=(ROWS, 12)))
Y = np.sin(5 * X[:, 0]) + BASIS @ rng.normal(0, 0.3, 12) + rng.normal(0, 0.3, ROWS)
OBSERVATIONS = Observations(X, Y, np.ones(ROWS), np.ones(ROWS), np.zeros(ROWS))
JOINT = Covariance((Part(KERNELS["se"], 0.8, 3 * X),), 0.5, rng.uniform(0.05, 0.15, ROWS))


def with_effects(variance):
    return replace(JOINT, parts=(*JOINT.parts, Part(KERNELS["linear"], variance, BASIS)))


def build_matrix(variance):
    joint = 0.5 + 0.8 * np.exp(-0.5 * (3 * X - 3 * X.T) ** 2)
    return joint + variance * BASIS @ BASIS.T + np.diag(JOINT.noise)


@pytest.mark.parametrize("name", SOLVERS)
def test_gram_matrix_reproduces_solver_likelihood(name):
    solver, mix = SOLVERS[name](OBSERVATIONS, JOINT), np.array([1.0, -2.0, 0.5])
    gram, half_log_determinant = solver.compute_gram(JOINT, columns := np.c_[BASIS[:, :2], Y])
    value = -0.5 * (mix @ gram @ mix + ROWS * np.log(2 * np.pi)) - half_log_determinant
    mixed_solver = SOLVERS[name](replace(OBSERVATIONS, y=columns @ mix), JOINT)
    assert value == pytest.approx(mixed_solver.compute_log_likelihood(JOINT), rel=1e-7)


def test_held_effects_are_exact_at_reference_for_any_effect_variance():
    reference = with_effects(0.1)
    solver = HeldEffects(SOLVERS["lowrank"], OBSERVATIONS, reference, reference)

    def compute_exact_value(variance):
        return multivariate_normal(cov=build_matrix(variance)).logpdf(Y)

    none = DistanceDerivatives(np.empty((ROWS, 0)), np.empty((ROWS, 0)), np.empty(0, np.intp))
    actual = solver.compute_derivatives(
        with_effects(0.3), Directions((none, none), np.ones((ROWS, 1)))
    )
    assert solver.compute_log_likelihood(reference) == pytest.approx(
        compute_exact_value(0.1), abs=0.01
    )
    assert actual.value == pytest.approx(compute_exact_value(0.3), abs=0.01)
    assert actual.gradient[1] == pytest.approx(
        (compute_exact_value(0.301) - compute_exact_value(0.299)) / 0.002, rel=1e-3
    )
