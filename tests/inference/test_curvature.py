"""The approximation's curvature is rescaled to fit the errors of a check."""

import numpy as np
import pytest

from gpwidget.inference.approximation import Approximation

CURVATURE = np.array([[4.0, 1.0], [1.0, 2.0]])


def fit_scale(point_count):
    """Return the fit to exact values with 1.4 times the curvature, and their linear part."""
    deviations = np.random.default_rng(0).normal(size=(point_count, 2))
    linear = 3 + deviations @ [0.5, -0.2]
    errors = linear - 0.4 * np.einsum("ij,jk,ik->i", deviations, CURVATURE, deviations) / 2
    approximation = Approximation(None, None, None, CURVATURE, None, None, None, None)
    return *approximation.fit_curvature_scale(deviations, errors), linear


def test_curvature_scale_is_recovered():
    approximation, errors, linear = fit_scale(12)
    assert approximation.curvature == pytest.approx(1.4 * CURVATURE)
    assert errors == pytest.approx(linear)


def test_curvature_is_unchanged_with_too_few_points():
    assert fit_scale(6)[0].curvature is CURVATURE
