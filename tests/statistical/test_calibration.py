"""Simulation-based calibration: a truth drawn from the prior ranks uniformly among the draws.

100 runs detect a bias of about 0.6 posterior sds. GPWIDGET_CALIBRATION_RUNS=500 detects 0.3.
"""

import os

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from gpwidget import GPRegressor
from tests.statistical import oracles

RUNS = int(os.environ.get("GPWIDGET_CALIBRATION_RUNS", 100))
KERNEL = "matern52"
X = oracles.generate_unit_cube(15, 2, seed=0)


def build_prior_rule(name):
    if name != "knn":
        precisions, _, log_weights = oracles.build_per_input_rule(name, KERNEL, X)
        return precisions, softmax(log_weights)
    log_t = np.linspace(-8, 14, 4000)
    return np.exp(-log_t)[:, None] * [1, 1], softmax(oracles.build_knn_prior()(KERNEL, X, log_t))


def build_covariances(precisions, amplitude, noise):
    signal = 1 + amplitude[:, None, None] * oracles.build_correlation_matrices(
        KERNEL, X, precisions
    )
    return signal * (1 + 1e-11 * np.eye(len(X))) + noise[:, None, None] * np.eye(len(X))


def simulate_ranks(name, rule, rng):
    """Of each a_j, the amplitude, the noise and the likelihood; ties are broken at random."""
    noise = oracles.NOISE.ppf(rng.uniform(oracles.NOISE.cdf(oracles.MIN_NOISE), 1, 1))
    truth = rng.choice(rule[0], 1, p=rule[1]), oracles.AMPLITUDE.ppf(rng.random(1)), noise
    y = np.linalg.cholesky(build_covariances(*truth)[0]) @ rng.normal(size=len(X))
    model = GPRegressor(name, kernel=KERNEL, draws=100, random_state=rng, **oracles.PLAIN_MODEL)
    model.fit(X, y)
    variances = (model.posterior_[key].ravel() ** 2 for key in ("amplitude", "noise_sd"))
    draws = oracles.get_precisions(model).reshape(-1, X.shape[1]), *variances
    true, drawn = (
        np.column_stack(
            [*values, oracles.compute_normal_log_density(y, build_covariances(*values))]
        )
        for values in (truth, draws)
    )
    return (drawn < true).mean(axis=0) + rng.random(true.size) * (drawn == true).mean(axis=0)


@pytest.mark.parametrize("name", ["knn", "adaptive"])
def test_truth_ranks_uniformly(name, seed, monkeypatch):
    # Priors that are scaled by y are not those that y was drawn from.
    monkeypatch.setattr("gpwidget.inference.problem.compute_standardisation", lambda *_: (0.0, 1.0))
    rule, rng = build_prior_rule(name), np.random.default_rng(seed)
    found = np.array([simulate_ranks(name, rule, rng) for _ in range(RUNS)])
    for u in (found, np.abs(2 * found - 1)):
        assert stats.ks_1samp(u, stats.uniform.cdf).pvalue.min() > 2e-5
