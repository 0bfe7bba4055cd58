"""The pointwise log likelihood that `to_arviz` exports."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.stats import multivariate_normal

import gpwidget as gw

SETTINGS = {"kernel": "se", "chains": 2, "draws": 100, "random_state": 0, "progress": False}
RNG = np.random.default_rng(0)
X = RNG.random((40, 1))
F = np.sin(5 * X[:, 0])
RESPONSES = {
    gw.GPRegressor: RNG.normal(F, 0.3),
    gw.GPClassifier: RNG.logistic(2 * F) > 0,
    gw.GPPoissonRegressor: RNG.poisson(np.exp(1 + F)),
}


def compute_psis_loo(tree):
    """Return each row's log density by the array routine behind `az.loo`."""
    log_likelihood = tree["log_likelihood"]["y"].transpose("row", "chain", "draw")
    return array_stats.loo(log_likelihood.to_numpy())[0]


@pytest.mark.parametrize("estimator", RESPONSES)
def test_arviz_loo_matches_model_loo(estimator):
    model = estimator(**SETTINGS).fit(X, RESPONSES[estimator])
    np.testing.assert_allclose(
        compute_psis_loo(model.to_arviz()), model.loo().log_density, atol=0.1
    )


def test_log_likelihood_matches_dense_conditional_density():
    y = RESPONSES[gw.GPRegressor]
    plain = {"mean": 0.0, "amplitude": 1.0, "warp": False, "noise_sd": "constant", "robust": False}
    tree = gw.GPRegressor(**SETTINGS | plain | {"draws": 3}).fit(X, y).to_arviz()
    draw = tree["posterior"].isel(chain=1, draw=2)
    covariance = np.exp(-0.5 * ((X - X.T) / draw["lengthscale"].item()) ** 2)
    covariance += draw["noise_sd"].item() ** 2 * np.eye(len(y))
    expected = multivariate_normal.logpdf(y, cov=covariance)
    expected -= multivariate_normal.logpdf(y[1:], cov=covariance[1:, 1:])
    assert tree["log_likelihood"]["y"][1, 2, 0] == pytest.approx(expected, abs=1e-5)


def test_log_likelihood_is_thinned_to_budget_or_omitted(monkeypatch):
    model = gw.GPRegressor(**SETTINGS).fit(X, RESPONSES[gw.GPRegressor])
    assert "log_likelihood" not in model.to_arviz(log_likelihood=False)
    monkeypatch.setattr("gpwidget.posterior.pointwise._MAX_OPERATIONS", 1)
    tree = model.to_arviz()
    assert tree["log_likelihood"]["y"].shape == (2, 50, 40)
    assert compute_psis_loo(tree).sum() == pytest.approx(model.loo().log_density.sum(), abs=1)
