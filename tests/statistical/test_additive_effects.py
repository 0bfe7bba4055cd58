"""The default model's posterior: calibrated, and equal to that of the exact sampler."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gpwidget import GPRegressor
from gpwidget.fitting.fit import fit_model
from gpwidget.fitting.spec import build_model_specs
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.inference.problem import SamplerSettings
from gpwidget.model.additive_effects import compute_log_size_prior
from gpwidget.runtime.workers import Workers
from tests.inference.cases import append_effects, build_problem
from tests.statistical import oracles
from tests.statistical.dense_model import (
    build_dense_covariance,
    compute_dense_log_likelihood,
    draw_additive_prior,
)

RUN_COUNT = int(os.environ.get("GPWIDGET_CALIBRATION_RUNS", 60))


def generate_table(row_count, seed=0):
    """Two inputs that interact, a weak line, a weak factor and an irrelevant input."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (row_count, 4)), columns=list("abcd"))
    X["g"] = rng.choice(list("pqr"), row_count)
    f = 2 * X.a * X.b + X.a + 0.4 * X.c + 0.3 * (X.g == "p")
    return X, (f + 0.4 * rng.normal(size=row_count)).to_numpy()


def test_default_sampler_agrees_with_plain_sampler(seed):
    default, exact = (
        GPRegressor(transform=False, sampler=name, draws=400, random_state=seed).fit(
            *generate_table(80)
        )
        for name in ("auto", "plain")
    )
    assert (default.diagnostics_.method, exact.diagnostics_.method) == ("verified", "plain")
    assert np.abs(default.inclusion_ - exact.inclusion_).max() < 0.15
    new = generate_table(200, seed=1)[0]
    (mean, sd), (exact_mean, exact_sd) = (m.predict(new, return_std=True) for m in (default, exact))
    assert np.sqrt(np.mean(((mean - exact_mean) / exact_sd) ** 2)) < 0.15
    assert np.mean(sd / exact_sd) == pytest.approx(1, abs=0.1)
    oracles.assert_same_posterior(default, exact)


def draw_prior_candidate(spec, X, rng):
    """By rejection, for the size prior and the affinity factor exp(-b0 / v)."""
    structure, effects, layout = spec.structure, spec.effects, spec.structure.layout
    while True:
        coordinates = draw_additive_prior(effects.hyperprior, X.shape[1], 1, rng)[0]
        is_additive = effects.is_included(coordinates)
        is_joint = is_additive & (rng.random(X.shape[1]) < rng.random())
        point = np.array([density.draw_samples(rng, ()) for density in layout.priors])
        point[layout.bandwidths[0]][~is_joint] = -np.inf
        matrices = oracles.build_correlation_matrices(
            "matern12", X, structure.compute_precisions(point)[None]
        )
        cost = structure.components[0].bandwidths.affinity / oracles.compute_affinities(matrices)[0]
        log_size_prior = compute_log_size_prior(X.shape[1])
        if rng.exponential() > cost + log_size_prior[0] - log_size_prior[is_additive.sum()]:
            return append_effects(Candidate(structure, "exact", point), effects, coordinates)


def test_truth_from_prior_ranks_uniformly_among_draws(seed, monkeypatch):
    """Simulation-based calibration of the mode search, the approximation and the sampler."""
    # Priors that are scaled by y are not those that y was drawn from.
    monkeypatch.setattr("gpwidget.inference.problem.compute_standardisation", lambda *_: (0.0, 1.0))
    X, rng = oracles.generate_unit_cube(40, 3, seed=0), np.random.default_rng(seed)
    data = pd.DataFrame(X, columns=list("abc")).assign(y=X.sum(axis=1))
    settings = {"noise_sd": "constant", "mean": "constant", "warp": False, "transform": False}
    template = build_problem("y ~ .", data, robust=False, **settings)
    (spec,), ranks = build_model_specs(template), []
    for index in range(RUN_COUNT):
        truth = draw_prior_candidate(spec, X, rng)
        covariance = build_dense_covariance(
            LogLikelihood(truth, template.observations), truth.reference_point
        )
        y = (np.linalg.cholesky(covariance) @ rng.normal(size=len(X)))[template.groups.group]
        sampling = SamplerSettings(draws=100, chains=2, seed=index)
        problem = replace(template, table=replace(template.table, y=y), sampling=sampling)
        with Workers(1).open_pool() as workers:
            run = fit_model(problem, [spec], workers, lambda phase, run: None)
        target, layout = LogLikelihood(truth, problem.observations), truth.structure.layout
        points = np.vstack([truth.reference_point, *run.draws.points[:, ::5]])
        additive = points[:, layout.bandwidths[-1]]
        values = np.c_[
            points[:, np.r_[0, layout.variances[0], layout.roughness, layout.noise]],
            additive[:, :3],
            spec.effects.is_included(additive).sum(axis=1),
            [compute_dense_log_likelihood(target, point) for point in points],
        ]
        below, ties = (values < values[0]).sum(axis=0), (values == values[0]).sum(axis=0)
        ranks.append((below + rng.random(len(ties)) * ties) / len(values))
    for quantiles in (np.array(ranks), np.abs(2 * np.array(ranks) - 1)):
        p_values = stats.ks_1samp(quantiles, stats.uniform.cdf).pvalue
        assert p_values.min() > 2e-5, p_values
