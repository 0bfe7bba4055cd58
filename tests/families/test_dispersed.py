"""The dispersed families' sites and distributions, against sums over a fine grid."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from gpwidget.families.binomial import Binomial
from gpwidget.families.counts import Poisson
from gpwidget.families.distributions import Normal

Z = np.linspace(-9, 9, 1201)
MASS = stats.norm.pdf(Z) / stats.norm.pdf(Z).sum()


def compute_negative_binomial_mass(y, size, f, noise):
    return stats.nbinom.pmf(y, 1 / noise, 1 / (1 + noise * size * np.exp(f)))


def compute_logit_normal_mass(y, size, f, noise):
    return stats.binom.pmf(y, size, expit(f[:, None] + noise**0.5 * Z)) @ MASS


@pytest.mark.parametrize(("y", "size"), [(0, 1), (3, 5), (40, 40), (120, 300)])
@pytest.mark.parametrize(
    ("family", "likelihood"),
    [(Poisson(True), compute_negative_binomial_mass), (Binomial(True), compute_logit_normal_mass)],
)
def test_dispersed_tilted_moments_and_evidence_match_quadrature(family, likelihood, y, size):
    f, ys, differences = 0.3 + 0.8 * Z, np.array([float(y)]), []
    for noise in (1e-3, 0.2, 3.0):
        actual = family.compute_tilted(
            ys, np.array([float(size)]), np.array([0.3]), np.array([0.64]), noise
        )
        masses = MASS * likelihood(y, size, f, noise)
        mean = np.average(f, weights=masses)
        variance = np.average((f - mean) ** 2, weights=masses)
        skewness = np.average((f - mean) ** 3, weights=masses) / variance**1.5
        assert (*actual.mean, *actual.variance) == pytest.approx((mean, variance), abs=1e-5)
        assert actual.skewness[0] == pytest.approx(skewness, abs=1e-3)
        assert actual.precision[0] == pytest.approx(1 / variance - 1 / 0.64, rel=1e-3)
        differences.append(
            actual.log_mass + family.compute_log_normaliser(ys, noise) - np.log(masses.sum())
        )
    assert np.ptp(differences) < 1e-5


@pytest.mark.parametrize(("variance", "noise"), [(0.01, 0.5), (0.3, 1e-9), (0.1, 0.1)])
def test_new_count_has_rate_that_is_product_of_two_gammas(variance, noise):
    counts, f = np.arange(60.0), Normal(np.full((1, 60), 2.0), np.full((1, 60), variance))
    rate = Poisson(True).predict_expectation(f, noise)
    shape, mean = rate.shape[0, 0], rate.mean[0, 0]
    rates = stats.gamma.ppf((np.arange(4000) + 0.5) / 4000, shape, scale=mean / shape)
    probabilities = compute_negative_binomial_mass(counts[:, None], 1, np.log(rates), noise).mean(
        axis=1
    )
    new = Poisson(True).predict_response(f, np.full((1, 60), noise))
    np.testing.assert_allclose(new.compute_cdf(counts)[0], probabilities.cumsum(), atol=3e-3)
    np.testing.assert_allclose(np.exp(new.compute_log_density(counts))[0], probabilities, atol=1e-3)
    np.testing.assert_allclose(new.variance, mean + mean**2 * ((1 + 1 / shape) * (1 + noise) - 1))


def test_counts_without_scatter_are_poisson():
    y = np.array([0, 7, 1e8])
    arguments = y, np.ones(3), np.log(y + 1), np.full(3, 0.5)
    nearly = Poisson(True).compute_tilted(*arguments, 1e-14).log_mass + Poisson(
        True
    ).compute_log_normaliser(y, 1e-14)
    np.testing.assert_allclose(nearly, Poisson().compute_tilted(*arguments).log_mass, atol=1e-4)


@pytest.mark.parametrize("trials", [1, 2, 30, 400])
@pytest.mark.parametrize(("mean", "variance"), [(0.4, 1e-4), (-3, 0.3), (1, 4)])
def test_dispersed_binomial_matches_quadrature(trials, mean, variance):
    counts = np.arange(trials + 1.0)
    probabilities = stats.binom.pmf(counts[:, None], trials, expit(mean + variance**0.5 * Z)) @ MASS
    f = Normal(np.full((1, len(counts)), mean), np.full((1, len(counts)), variance / 2))
    new = Binomial(True).predict_response(f, f.variance, np.full(len(counts), float(trials)))
    np.testing.assert_allclose(np.exp(new.compute_log_density(counts))[0], probabilities, atol=1e-6)
    np.testing.assert_allclose(new.compute_cdf(counts)[0], probabilities.cumsum(), atol=1e-4)
    np.testing.assert_allclose(new.mean, probabilities @ counts, rtol=1e-5)
    np.testing.assert_allclose(
        new.variance, probabilities @ (counts - probabilities @ counts) ** 2, rtol=1e-4
    )
    assert (new.compute_quantile(0.9) == probabilities.cumsum().searchsorted(0.9)).all()
