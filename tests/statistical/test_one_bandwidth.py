"""Draws of t and of the noise against quadrature, and against the prior without a likelihood."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from gpwidget import GPRegressor, priors
from tests.statistical import oracles

# For two inputs: each prior, and its log density of log t as the papers write it.
PRIORS = {
    "knn": (priors.KNN(), oracles.build_knn_prior()),
    "capped knn": (priors.KNN(a0=0.5, b0=2, t_max=1), oracles.build_knn_prior(0.5, 2, 1)),
    "rescaled-gamma": (
        priors.RescaledGamma(dimension=3, a0=2, b0=0.5),
        oracles.build_scale_power_prior(stats.gamma(2, scale=2), 3),
    ),
    "truncated-gamma": (
        priors.TruncatedGamma(b1=1.5, b2=0.5, c=0.8),
        oracles.build_scale_power_prior(stats.gamma(1.5, scale=2), 2, lower=0.8),
    ),
    "gig": (
        priors.GIG(p=-0.5, a=0.25, b=4),
        oracles.build_scale_power_prior(stats.geninvgauss(-0.5, 1, scale=4), 2),
    ),
}
# By number of rows: the kernel, and grids of log t and of the log noise variance.
CASES = {
    12: ("se", np.linspace(-8, 10, 73), np.arange(np.log(oracles.MIN_NOISE), 4, 0.1)),
    60: ("matern32", np.linspace(-6, 6, 31), np.arange(-14, 1, 0.05)),
    400: ("matern52", np.linspace(-4, 3, 15), np.arange(-4.5, -1, 0.02)),
}


@cache
def build_problem(rows):
    kernel, *axes = CASES[rows]
    X = oracles.generate_unit_cube(rows, 2, seed=rows)
    y = 7 + 3 * np.sin(4 * X[:, 0] + X[:, 1]) + 0.6 * np.random.default_rng(0).normal(size=rows)
    return kernel, X, y, oracles.Grid(kernel, X, y, *axes)


def get_sampler_settings(sampler):
    return {"sampler": sampler, **({"chains": 2, "draws": 1500} if sampler == "plain" else {})}


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize(("rows", "sampler"), [*((n, "auto") for n in CASES), (12, "plain")])
def test_t_and_noise_match_quadrature(rows, sampler, name, seed):
    kernel, X, y, grid = build_problem(rows)
    prior, log_density = PRIORS[name]
    settings = {**oracles.PLAIN_MODEL, **get_sampler_settings(sampler)}
    model = GPRegressor(prior, kernel=kernel, random_state=seed, **settings).fit(X, y)
    for what, cdf in zip(("t", "noise_sd"), grid.build_cdfs(log_density), strict=True):
        oracles.assert_uniform(model, what, cdf(model.posterior_[what]))


@pytest.mark.parametrize("sampler", ["auto", "plain"])
@pytest.mark.parametrize("name", PRIORS)
def test_without_likelihood_t_and_amplitude_follow_their_priors(name, sampler, seed):
    kernel, X, y, _ = build_problem(12)
    prior, log_density = PRIORS[name]
    settings = {**oracles.PLAIN_MODEL, **get_sampler_settings(sampler), "noise_sd": 1e6}
    model = GPRegressor(prior, kernel=kernel, random_state=seed, **settings).fit(X, y)
    log_t = np.linspace(-8, 14, 2000)
    cdf = oracles.build_cdf(log_t, softmax(log_density(kernel, X, log_t)))
    oracles.assert_uniform(model, "t", cdf(model.posterior_["t"]))
    variance = model.posterior_["amplitude"] ** 2 / y.var()
    oracles.assert_uniform(model, "amplitude", oracles.AMPLITUDE.cdf(variance))


@pytest.mark.parametrize("rows", [12, 60])
def test_knn_model_and_clipped_estimator_match_quadrature(rows, seed):
    X, new = oracles.generate_unit_cube(rows, 2, seed=1), oracles.generate_unit_cube(5, 2, seed=2)
    y = np.sin(4 * X[:, 0]) + 0.1 * np.random.default_rng(0).normal(size=rows)
    settings = {"kernel": "se", "noise_sd": 0.1, "amplitude": 1, "mean": 0, "scaling": False}
    model = GPRegressor(priors.KNN(t_max=1), clip=0.6, random_state=seed, **settings).fit(X, y)

    log_t = np.linspace(-7, 0, 300)
    joint = oracles.build_correlation_matrices(
        "se", np.vstack([X, new]), np.exp(-log_t)[:, None] * [1, 1]
    )
    K, cross = joint[:, :rows, :rows] + 0.01 * np.eye(rows), joint[:, :rows, rows:]
    mass = softmax(
        oracles.compute_normal_log_density(y, K) + oracles.build_knn_prior(t_max=1)("se", X, log_t)
    )
    oracles.assert_uniform(model, "t", oracles.build_cdf(log_t, mass)(model.posterior_["t"]))

    smoother = np.linalg.solve(K, cross)
    means, sds = y @ smoother, np.sqrt(1 - (smoother * cross).sum(axis=1))
    scores = stats.norm.ppf((np.arange(400) + 0.5) / 400)[:, None, None]
    clipped = np.clip(means + sds * scores, -0.6, 0.6).mean(axis=0)
    expected = mass @ clipped
    spread = np.sqrt(mass @ (clipped - expected) ** 2)
    errors = oracles.STANDARD_ERRORS / model.diagnostics_.ess**0.5 + oracles.get_allowed_bias(model)
    assert (np.abs(model.predict(new) - expected) < errors * spread + 1e-3).all()
    band = model.predict_interval(new, kind="confidence")
    assert np.abs(band.to_numpy()).max() == 0.6


def test_bounded_noise_keeps_its_prior_between_bounds(seed):
    _, X, y, _ = build_problem(12)
    model = GPRegressor("knn", kernel="se", noise_sd=(1e3, 1e4), amplitude=1, mean=0)
    sd = model.set_params(random_state=seed).fit(X, y).posterior_["noise_sd"]
    assert 1e3 <= sd.min() < sd.max() <= 1e4
    # So much noise explains everything: the likelihood is sd^-n, and the prior sd^0.6 in log sd.
    oracles.assert_uniform(model, "noise_sd", stats.truncpareto(12 - 0.6, 10).cdf(sd / 1e3))


@pytest.mark.parametrize("inputs", [100, 1000, 16_384])
@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        ("truncated-gamma", stats.expon(0.01)),
        ("gig", stats.geninvgauss(1, 0.1**0.5, scale=0.1**0.5)),
    ],
    ids=["truncated-gamma", "gig"],
)
def test_priors_on_high_power_of_scale_are_recovered(name, distribution, inputs, seed):
    X, y = oracles.generate_unit_cube(12, inputs, seed=0), build_problem(12)[2]
    settings = {**oracles.PLAIN_MODEL, "noise_sd": 1e6, "scaling": "common"}
    model = GPRegressor(name, kernel="se", random_state=seed, **settings).fit(X, y)
    oracles.assert_uniform(model, "t", distribution.cdf(model.posterior_["t"] ** (-inputs / 2)))


def test_prior_in_conflict_with_data_needs_few_evaluations(seed):
    X = oracles.generate_unit_cube(300, 2, seed=0)
    y = np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1]) + 0.1 * np.random.default_rng(0).normal(size=300)
    fixed = {"kernel": "se", "noise_sd": 0.1, "amplitude": 1, "mean": 0, "scaling": False}
    model = GPRegressor(priors.RescaledGamma(dimension=6), random_state=seed, **fixed).fit(X, y)
    assert model.diagnostics_.evaluations < 200

    log_t = np.linspace(-3.5, -1, 251)
    K = oracles.build_correlation_matrices(
        "se", X, np.exp(-log_t)[:, None] * np.ones(2)
    ) + 0.01 * np.eye(300)
    log_prior = oracles.build_scale_power_prior(stats.gamma(2), 6)("se", X, log_t)
    cdf = oracles.build_cdf(log_t, softmax(oracles.compute_normal_log_density(y, K) + log_prior))
    oracles.assert_uniform(model, "t", cdf(model.posterior_["t"]))
