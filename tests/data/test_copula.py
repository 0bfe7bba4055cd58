"""The imputation model, compared with the conditionals of a multivariate normal."""

import numpy as np
import pytest
from scipy.special import ndtr

from gpwidget.data.missing.copula import Copula
from gpwidget.data.schema import Schema

CORRELATION = np.array([[1, 0.8, -0.4], [0.8, 1, -0.1], [-0.4, -0.1, 1]])


def fit_copula(values, **schema):
    return Copula.from_values(values, Schema(tuple(map(str, range(values.shape[1]))), **schema))


@pytest.fixture(scope="module", name="normal_sample")
def draw_normal_sample():
    return np.random.default_rng(0).multivariate_normal(np.zeros(3), CORRELATION, 4000)


@pytest.mark.parametrize(
    ("margin", "inverse", "tolerance"), [(abs, abs, 0.07), (np.exp, np.log, 0.2)]
)
def test_imputations_match_normal_conditional(normal_sample, margin, inverse, tolerance):
    is_missing = np.random.default_rng(1).random(normal_sample.shape) < 0.3
    copula = fit_copula(np.where(is_missing, np.nan, margin(9 + normal_sample)))
    draws = inverse(copula.draw_imputations(margin(np.array([[10, np.nan, np.nan]])))) - 9
    slopes = CORRELATION[0, 1:]
    np.testing.assert_allclose(draws.mean(axis=0), slopes, atol=tolerance)
    expected = CORRELATION[1:, 1:] - np.outer(slopes, slopes)
    np.testing.assert_allclose(np.cov(draws.T, ddof=0), expected, atol=tolerance)


def test_imputation_variance_is_small_for_collinear_input(normal_sample):
    values = np.c_[normal_sample[:200], normal_sample[:200, 0] + 0.02 * normal_sample[200:400, 0]]
    assert fit_copula(values).draw_imputations(np.array([[0, 0, 0, np.nan]])).std() < 0.08


def test_binary_imputations_match_conditional_probability(normal_sample):
    copula = fit_copula(np.c_[normal_sample[:, 0], normal_sample[:, 1] > 0])
    observed = np.array([-1, 0, 0.5, 1])
    draws = copula.draw_imputations(np.c_[observed, np.full(4, np.nan)])
    assert set(draws.ravel()) == {0, 1}
    np.testing.assert_allclose(draws.mean(axis=0), ndtr(observed * 0.8 / 0.6), atol=0.05)


def test_imputation_conditions_on_factor_level(normal_sample):
    level = np.arange(4000) % 3
    copula = fit_copula(
        np.c_[level, normal_sample[:, 0] + 2 * (level == 1)], levels={0: ("a", "b", "c")}
    )
    draws = copula.draw_imputations(np.c_[[0, 1, 2], np.full(3, np.nan)])
    np.testing.assert_allclose(draws.mean(axis=0), [0, 2, 0], atol=0.2)


def test_imputation_is_accurate_with_more_inputs_than_rows():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 2)) @ rng.normal(size=(2, 100))
    is_missing = rng.random(values.shape) < 0.1
    incomplete = np.where(is_missing, np.nan, values)
    errors = (
        fit_copula(incomplete[:80]).draw_imputations(incomplete[80:]).mean(axis=0)
        - values[80:][is_missing[80:]]
    )
    assert errors.std() < 0.3 * values.std()


@pytest.mark.parametrize("missing_fraction", [0, 0.2])
def test_imputation_follows_dependence_that_is_not_monotone(missing_fraction):
    rng = np.random.default_rng(0)
    a, other = rng.uniform(-1, 1, (2, 300))
    values = np.c_[a, a**2, other]
    values[rng.random(values.shape) < missing_fraction] = np.nan
    grid, copula = np.linspace(-0.9, 0.9, 7), fit_copula(values)
    draws = copula.draw_imputations(np.c_[grid, np.nan * grid, 0 * grid])
    np.testing.assert_allclose(draws.mean(axis=0), grid**2, atol=0.08)
    assert copula.draw_imputations(np.array([[np.nan, np.nan, 0]])).std(axis=0).min() > 0.2
