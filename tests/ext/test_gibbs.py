"""The Gibbs sweep over additive effects, against importance sampling from the prior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from gpwidget._ext.gibbs import compute_spectrum
from gpwidget.inference.additive import build_regression
from gpwidget.model.additive_effects import AdditiveEffects
from gpwidget.model.assembly import build_basis
from tests.inference.cases import build_target, generate_frame
from tests.statistical import oracles
from tests.statistical.dense_model import draw_additive_prior

BLOCK_COUNT = 4


@pytest.fixture(scope="module")
def regression():
    problem, target, _ = build_target("y ~ a + b + c + level", generate_frame(25))
    effects = AdditiveEffects.from_basis(
        build_basis(problem.table, target.observations, np.arange(BLOCK_COUNT))
    )
    point = np.array([0, -np.inf, -np.inf, -np.inf, -2, -1])
    return build_regression(target.candidate, effects, target.observations, None, point)


def summarize_states(states):
    """The log scale, both centres, inclusion, the subset's size and bounded block coordinates."""
    included = np.isfinite(states[:, 3::2])
    bounded = np.minimum(np.exp(states[:, 3:] / 8), 2)
    return np.c_[states[:, :3], included, included.sum(axis=1), bounded]


def test_spectrum_matches_matern_spectral_density():
    lags, t = np.linspace(0, 40, 40001), 0.3
    correlation = (1 + lags / (t / 2) ** 0.5) * np.exp(-lags / (t / 2) ** 0.5)
    frequencies = np.arange(4.0)
    density = np.trapezoid(correlation * np.cos(np.pi * frequencies[:, None] * lags), lags)
    # That process has a density that falls as the fourth power, and this one as the third.
    expected = (density / density[0]) ** 0.75
    assert compute_spectrum(frequencies, np.full(4, t)) == pytest.approx(expected, abs=0.0021)


@pytest.mark.parametrize(
    ("log_bayes_factor", "penalty", "required_index"), [(0, 0, None), (3, 5, None), (-1, 2.5, 2)]
)
def test_sweeps_match_importance_sampling(regression, log_bayes_factor, penalty, required_index):
    """`log_bayes_factor` only tunes the moves, so a wrong one must not change the posterior."""
    size_prior = -penalty * np.log1p(np.arange(len(regression.log_size_prior)) / 4)
    regression = replace(regression, log_bayes_factors=log_bayes_factor, log_size_prior=size_prior)
    rng, count = np.random.default_rng(1), 30_000
    sampler, is_required = regression.build_sampler(rng), np.arange(BLOCK_COUNT) == required_index
    draws = sampler.draw_states(np.zeros(3 + 2 * BLOCK_COUNT), 10_000, is_required)[200:]

    proposal = stats.t(5, draws[:, 0].mean(), 1.5 * draws[:, 0].std())
    log_scales = proposal.rvs(count, rng)
    states = np.c_[log_scales, draw_additive_prior(regression.hyperprior, BLOCK_COUNT, count, rng)]
    included = np.isfinite(states[:, 3::2])
    log_weights = sampler.compute_log_likelihoods(states) - proposal.logpdf(log_scales)
    log_weights -= penalty * np.log1p(included.sum(axis=1) / 4)
    for index in np.flatnonzero(regression.scale_direction):
        density = regression.structure.layout.priors[index]
        log_weights += density(regression.point[index] + log_scales)
    weights = softmax(np.where(included[:, is_required].all(axis=1), log_weights, -np.inf))
    expected = weights @ summarize_states(states)
    variances = weights**2 @ (summarize_states(states) - expected) ** 2
    for series, mean, variance in zip(summarize_states(draws).T, expected, variances, strict=True):
        if np.ptp(series):
            variance += series.var() / oracles.compute_ess(series[None])
        assert abs(series.mean() - mean) < oracles.STANDARD_ERRORS * variance**0.5 + 1e-3


def test_draw_states_rejects_state_of_wrong_length(regression):
    with pytest.raises(ValueError, match="state must have length 11, not 3"):
        regression.build_sampler(np.random.default_rng(0)).draw_states(np.zeros(3), 1)
