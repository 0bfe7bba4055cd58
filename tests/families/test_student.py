"""Heavy-tailed noise against SciPy's t, and a whole fit against exact MCMC on the latent scales."""

import numpy as np
import pytest
from scipy import stats

import gpwidget as gw
from gpwidget.families.distributions import Normal
from gpwidget.families.student import Tails, compute_fisher_information


@pytest.mark.parametrize("freedom", [2.0, 4.0, 30.0])
def test_mixture_is_students_t(freedom):
    noise = np.full(1, 1 / compute_fisher_information(freedom))
    actual = Tails(freedom).add_noise(Normal(np.zeros(1), np.zeros(1)), noise)
    y, truth = stats.t(freedom).ppf([0.001, 0.025, 0.4, 0.9]), stats.t(freedom)
    np.testing.assert_allclose(actual.compute_cdf(y), truth.cdf(y), rtol=0.1, atol=1e-4)
    np.testing.assert_allclose(actual.compute_log_density(y), truth.logpdf(y), atol=0.02)


def test_quantiles_invert_distribution_with_outliers():
    noisy = Tails(5.0, 1.2, 0.04, 300.0).add_noise(
        Normal(np.arange(3.0), np.arange(3.0)), np.ones(3)
    )
    for probability in (1e-6, 0.02, 0.5, 0.975):
        np.testing.assert_allclose(
            noisy.compute_cdf(noisy.compute_quantile(probability)), probability, rtol=1e-6
        )


def draw_exact_posterior(model, x, y, new, steps, rng, chains=16):
    """Of f at `new`, under the model's priors and degrees of freedom. Each row's noise variance is
    a latent variable, drawn given f; the parameters move with f integrated out."""
    run = model._fitted.result
    structure, freedom = run.structure, run.problem.tails.degrees_of_freedom
    priors = [density.compute_grid(4096) for density in structure.layout.priors]
    features = structure.compute_features(np.r_[x, new])[0]
    squares, n = (features - features.T) ** 2, len(y)
    y = (y - structure.centre) / structure.scale

    def build_covariances(points):
        precisions = structure.compute_precisions(points)[..., None]
        variances = structure.compute_variance(points)
        f = structure.offset + variances[:, None, None] * np.exp(-precisions * squares)
        return f, compute_fisher_information(freedom) * structure.compute_noise_variance(points)[
            :, None
        ]

    def compute_log_posterior(points, scales):
        f, noise = build_covariances(points)
        total = f[:, :n, :n] + (noise * scales)[..., None] * np.eye(n)
        prior = sum(np.interp(p, *table) for p, table in zip(points.T, priors, strict=True))
        return prior - (np.linalg.slogdet(total)[1] + np.linalg.solve(total, y) @ y) / 2

    points = np.tile(run.candidates[0].reference_point, (chains, 1))
    scales = np.ones((chains, n))
    draws = []
    for _ in range(steps):
        trial = points + rng.normal(0, [0.4, 0.7, 0.3], points.shape)
        better = compute_log_posterior(trial, scales) - compute_log_posterior(
            points, scales
        ) > -rng.exponential(size=chains)
        points = np.where(better[:, None], trial, points)
        f, noise = build_covariances(points)
        root = np.linalg.cholesky(f + 1e-8 * np.eye(len(squares)))
        free = (root @ rng.standard_normal((chains, len(squares), 1)))[..., 0]
        misfit = y - free[:, :n] - rng.normal(0, np.sqrt(noise * scales))
        total = f[:, :n, :n] + (noise * scales)[..., None] * np.eye(n)
        drawn = free + (f[:, :, :n] @ np.linalg.solve(total, misfit[..., None]))[..., 0]
        scales = (freedom + (y - drawn[:, :n]) ** 2 / noise) / rng.chisquare(
            freedom + 1, scales.shape
        )
        draws.append(drawn[:, n:])
    return structure.centre + structure.scale * np.array(draws[steps // 5 :])


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_posterior_agrees_with_exact_mcmc(seed):
    rng = np.random.default_rng(seed)
    x, new = rng.random((60, 1)), np.linspace(0.05, 0.95, 7)[:, None]
    y = np.sin(6 * x[:, 0]) + 0.2 * rng.standard_t(3, 60)
    settings = {"kernel": "se", "noise_sd": "constant", "mean": "constant", "warp": False}
    model = gw.GPRegressor(gw.priors.Adaptive(b0=0), robust=True, random_state=0, **settings).fit(
        x, y
    )
    draws = draw_exact_posterior(model, x, y, new, 500, rng)
    mean, sd = model.predict(new, return_std=True, kind="confidence")
    exact_sd = draws.std(axis=(0, 1))
    error = draws.mean(axis=0).std(axis=0) / np.sqrt(draws.shape[1] - 1)
    assert (np.abs(mean - draws.mean(axis=(0, 1))) < 0.15 * exact_sd + 4 * error).all()
    # Pseudo-data give every row the average information, so single sds are rougher than their mean.
    assert np.mean(sd / exact_sd) == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(sd, exact_sd, rtol=0.35)
