"""The compiled densities, which are those of logs, against scipy.stats."""

from math import log

import numpy as np
import pytest
from scipy import stats

from gpwidget._ext.prior import Prior
from gpwidget.model import log_priors


def compute_log_scale_density(distribution, power, x):
    """The log density of x, if exp(power x) follows the distribution."""
    return distribution.logpdf(np.exp(power * x)) + power * x + np.log(power)


FAMILIES = {
    "gamma": (log_priors.make_gamma(2.5, 0.7, 1.5), stats.gamma(2.5, scale=1 / 0.7), 1.5),
    "gig": (
        log_priors.make_inverse_gaussian(-1.5, 2, 0.5, 2),
        stats.geninvgauss(-1.5, 1, scale=0.5),
        2,
    ),
    "beta prime": (
        log_priors.make_beta_prime(0.6, 1.5, log(3)),
        stats.betaprime(0.6, 1.5, scale=3),
        1,
    ),
    "half-Cauchy": (log_priors.make_half_cauchy(0.4), stats.halfcauchy(scale=0.4), 0.5),
    "normal": (log_priors.make_normal(1, 2), stats.lognorm(2, scale=np.e), 1),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_densities_and_draws_match_scipy(name):
    ours, theirs, power = FAMILIES[name]
    x = np.linspace(-45, 45, 61)
    np.testing.assert_allclose(ours(x), compute_log_scale_density(theirs, power, x), rtol=1e-11)
    assert np.exp(ours.compute_grid(2000)[1]).sum() == pytest.approx(1, abs=1e-4)
    draws = ours.draw_samples(np.random.default_rng(0), (500,))
    assert stats.ks_1samp(np.exp(power * draws), theirs.cdf).pvalue > 1e-5


def test_bounds_are_closed_and_nan_is_outside():
    values = log_priors.make_normal(0, 1).with_bounds(-1, 2)(
        np.array([-1.001, -1, 2, 2.001, np.nan])
    )
    assert np.isfinite(values).tolist() == [False, True, True, False, False]


def build_joint_prior(densities, selectable, concentration):
    rows = np.array([each.row for each in densities])
    return Prior(rows, np.array(selectable), np.array(concentration, float))


def test_shared_scale_is_raised_to_subsets_size():
    shared = log_priors.make_gamma(2, 3, 0.5, log_priors.BY_SIZE)
    prior = build_joint_prior(
        [shared, *[log_priors.PINNED] * 3], [False, True, True, True], [0] * 4
    )
    expected = compute_log_scale_density(stats.gamma(2, scale=1 / 3), 2 * 0.5, 0.7)
    assert prior(np.array([0.7, 0, -np.inf, 0]), np.zeros(4)) == pytest.approx(expected)


def test_dirichlet_weights_are_shared_among_included_inputs():
    beta = np.array([0.5, 1, 3])
    prior = build_joint_prior(
        [log_priors.make_gamma(2, 3, 0.5, log_priors.BY_WEIGHT)] * 3, [True] * 3, beta
    )
    point, differences = np.array([0.4, -np.inf, -1.1]), []
    for gammas in np.random.default_rng(0).gamma(2, size=(5, 3)):
        theta = gammas[[0, 2]] / gammas[[0, 2]].sum()
        expected = compute_log_scale_density(
            stats.gamma(2, scale=1 / 3), 0.5 / theta, point[[0, 2]]
        ).sum()
        expected += compute_log_scale_density(stats.gamma(beta), 1, np.log(gammas)).sum()
        differences.append(prior(point, np.log(gammas)) - expected)
    # The gamma variables' constant is the same for every subset, and is left out.
    assert np.ptp(differences) < 1e-10
