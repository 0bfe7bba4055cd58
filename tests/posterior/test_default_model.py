"""Slopes, lengthscales and descriptions under the blended kernel and additive effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpwidget as gw
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.influence.slopes import compute_gradients


def fit_model(X, y, **settings):
    return gw.GPRegressor(draws=100, random_state=0, progress=False, **settings).fit(X, y)


@pytest.fixture(scope="module")
def rough_gp():
    rng = np.random.default_rng(0)
    x = rng.random((30, 1))
    y = np.sin(6 * x[:, 0]) + rng.normal(0, 0.1, 30)
    gp = fit_model(x, y, additive=False, warp=False, noise_sd="constant")._fitted.mixture.gps[0]
    point = gp.point.copy()
    layout = gp.structure.layout
    point[layout.roughness] = point[layout.variances[0]]  # a roughness of 1/2
    return ConditionalGP(gp.problem, gp.likelihood, point)


def test_slope_mean_is_the_derivative_of_the_whole_mean(rough_gp):
    x = np.linspace(0.1, 0.9, 7)[:, None]
    expected = (rough_gp.predict_mean(x + 1e-6) - rough_gp.predict_mean(x - 1e-6)) / 2e-6
    assert_allclose(compute_gradients([rough_gp], x)[0, 0, :, 0], expected, rtol=1e-5)


def test_slope_variance_is_that_of_the_smooth_term(rough_gp):
    x, (part,) = np.linspace(0.1, 0.9, 7)[:, None], rough_gp.covariance.parts
    query, shifted = (
        rough_gp.scale_queries(rough_gp.structure.compute_features(x + s))[0] for s in (0, 1)
    )
    differences, variance = part.features - query.T, part.variance / 2
    cross = variance * differences * np.exp(-(differences**2) / 2)
    expected = variance - np.sum(cross * rough_gp.conditional.solve_columns(cross), axis=0)
    expected *= (shifted - query)[:, 0] ** 2 * rough_gp.variance_unit
    assert_allclose(
        compute_gradients([rough_gp], x, variance=True)[0, 1, :, 0], expected, rtol=1e-6
    )


def test_gradient_sd_is_finite_at_training_rows_under_a_transform():
    rng = np.random.default_rng(0)
    X = rng.random((60, 2))
    model = fit_model(X, np.exp(3 * np.abs(X[:, 0] - X[:, 1]) + rng.normal(0, 0.05, 60)))
    assert model._fitted.structure.transform
    mean, sd = model.gradient(X, return_std=True)
    assert np.all(np.isfinite(sd) & (sd > 0))
    assert_allclose(mean, model.gradient(X))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, c: np.sin(12 * a) + 2 * b,
        lambda a, b, c: np.sin(12 * a) * (2 * b - 1),
        lambda a, b, c: np.sin(12 * a) + 2 * b + (a - 0.5) * (c - 0.5),
        lambda a, b, c: np.sin(10 * a + 4 * c) + 2 * b,
    ],
    ids=["additive", "joint", "weak interaction", "joint beside a line"],
)
def test_oscillating_input_has_shorter_lengthscale_than_linear_one(function):
    rng = np.random.default_rng(0)
    X = rng.random((150, 3))
    model = fit_model(X, function(*X.T) + rng.normal(0, 0.05, 150))
    oscillating, linear = np.median(model.posterior_["lengthscale"][..., :2], axis=(0, 1))
    assert oscillating < linear / 3


@pytest.mark.parametrize("covariate", ["b", "the mean"])
def test_choices_name_the_noise_covariate(covariate):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((400, 4)), columns=list("abcd"))
    f = X.a + X.c + X.d - 1.5
    y = f + 0.1 * np.exp(3 * X.b - 1.5 if covariate == "b" else 1.5 * f) * rng.normal(size=400)
    assert fit_model(X, y)._fitted.choices["noise"] == f"varies with {covariate}"


def test_choices_report_the_median_roughness():
    rng = np.random.default_rng(0)
    X = rng.random((60, 2))
    posterior = fit_model(X, np.sin(6 * X[:, 0] * X[:, 1]) + rng.normal(0, 0.05, 60))._fitted
    roughness = np.median(posterior.structure.compute_roughness(posterior.result.draws.points))
    assert f"(roughness {roughness:.2f})" in posterior.choices["kernel"]
    assert posterior.choices["joint GP"] == "x0, x1"
