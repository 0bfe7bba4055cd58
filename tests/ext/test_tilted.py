"""The compiled moments of a Gaussian times a count's likelihood, against adaptive sums."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, log_expit, logsumexp

from gpwidget._ext import tilted
from gpwidget.families.binomial import Binomial
from gpwidget.families.counts import Poisson
from gpwidget.families.family import Tilted


def compute_tilted_moments(likelihood, *numbers):
    return Tilted(*np.ravel(likelihood.compute_tilted(*np.array(numbers, float)[:, None])))


def check_against_a_fine_sum(result, log_likelihood, mean, variance):
    sd = np.sqrt(result.variance)
    f = result.mean + sd * np.linspace(-30, 30, 20_001)
    logs = log_likelihood(f) + stats.norm.logpdf(f, mean, np.sqrt(variance))
    weights = np.exp(logs - logsumexp(logs))
    z = (f - weights @ f) / sd
    assert result.log_mass == pytest.approx(logsumexp(logs) + np.log(f[1] - f[0]), abs=1e-4)
    assert result.mean == pytest.approx(weights @ f, abs=1e-3 * sd)
    assert weights @ z**2 == pytest.approx(1, abs=1e-3)
    assert (result.skewness, result.kurtosis) == pytest.approx(
        (weights @ z**3, weights @ z**4 - 3), abs=0.02
    )
    assert 1 / (1 / variance + result.precision) == pytest.approx(result.variance, rel=2e-3)
    assert mean + variance * result.slope == pytest.approx(result.mean, abs=2e-3 * sd)


means, variances = st.floats(-30, 30), st.floats(-8, 7).map(np.exp)


@given(st.sampled_from([(0, 1), (1, 1), (3, 7), (0, 500), (999, 1000)]), means, variances)
def test_binomial_tilted_moments_match_quadrature(count, mean, variance):
    y, size = count
    result = compute_tilted_moments(Binomial(), y, size, mean, variance)
    check_against_a_fine_sum(
        result, lambda f: y * log_expit(f) + (size - y) * log_expit(-f), mean, variance
    )


@given(st.sampled_from([0, 1, 2.5, 40, 10**6]), st.sampled_from([1e-3, 1, 50]), means, variances)
def test_poisson_tilted_moments_match_quadrature(y, size, mean, variance):
    def compute_log_likelihood(f):
        expected = size * np.exp(np.minimum(f, 300))
        return y * (f + np.log(size / (y or 1)) + 1) - expected

    check_against_a_fine_sum(
        compute_tilted_moments(Poisson(), y, size, mean, variance),
        compute_log_likelihood,
        mean,
        variance,
    )


def test_zero_variance_gives_likelihood_derivatives():
    result, p = compute_tilted_moments(Binomial(), 2, 5, 0.7, 0), expit(0.7)
    assert (result.slope, result.precision) == pytest.approx((2 - 5 * p, 5 * p * (1 - p)))
    result = compute_tilted_moments(Poisson(), 3, 2, -0.4, 0)
    assert (result.slope, result.precision) == pytest.approx(
        (3 - 2 * np.exp(-0.4), 2 * np.exp(-0.4))
    )


def test_shapes_are_checked():
    two = np.ones(2)
    with pytest.raises(ValueError, match="length of y"):
        tilted.tilt(0, two, two, two, np.ones(3), np.empty((2, 7)))
    with pytest.raises(ValueError, match="7 columns"):
        tilted.tilt(0, two, two, two, two, np.empty((2, 6)))
    with pytest.raises(ValueError, match="must have the shape"):
        tilted.column_squares(np.eye(3, order="F"), two)
