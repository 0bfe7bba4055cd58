"""Every implementation of the log likelihood against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gpwidget import priors
from gpwidget._ext.likelihood import DenseLikelihood
from gpwidget.inference.additive import append_component, build_regression, insert_coordinates
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.model.additive_effects import MISSING_INDICATOR, AdditiveEffects
from gpwidget.model.assembly import build_basis
from gpwidget.model.covariance import JITTER
from gpwidget.model.kernels import KERNELS, STATIONARY
from gpwidget.model.noise import NoiseCurves
from gpwidget.solvers.held_effects import HeldEffects
from tests.inference.cases import append_effects, build_target, draw_point, generate_frame
from tests.statistical.dense_model import compute_dense_log_likelihood, draw_additive_prior

FORMULAS = [
    "y ~ a + b + level",
    "y ~ gp(a, level) + linear(b, c) + periodic(b, period=7) + gp(c)",
    "y ~ a + periodic(c)",
    "y ~ a + cyclic(b, 20)",
    "y ~ a + sphere(b, c)",
    "y ~ a + (1 + b | level)",
]
PRIORS = ["auto", "adaptive", "knn", "subset", "unified", priors.Subset(c=0.3)]
NOISE_SETTINGS = {
    "learned": {},
    "patterned": {},
    "fixed": {"noise_sd": 0.3},
    "fixed with amplitude": {"noise_sd": 0.3, "amplitude": 2},
    "known": {"known": "sd"},
}


def compute_dense_value(candidate, rows):
    return compute_dense_log_likelihood(LogLikelihood(candidate, rows), candidate.reference_point)


def assert_solvers_match(candidate, rows, solver_names, expected):
    """On these few rows, Vecchia's approximation conditions each row on all earlier ones."""
    for name in solver_names:
        likelihood = LogLikelihood(replace(candidate, solver=name), rows)
        assert likelihood.compute_value(candidate.reference_point) == pytest.approx(
            expected, abs=1e-5
        ), name


def assert_objectives_match(candidate, rows, solver_names, expected):
    for name in solver_names:
        objective = Objective(LogLikelihood(replace(candidate, solver=name), rows))
        values = (
            objective.compute_value(objective.start),
            objective.compute_derivatives(objective.start).value,
        )
        assert values == pytest.approx([expected] * 2, abs=1e-5), name


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("formula", FORMULAS)
@settings(max_examples=8, phases=[Phase.generate])
@given(
    prior=st.sampled_from(PRIORS),
    kernel=st.sampled_from(["auto", *STATIONARY]),
    row_count=st.sampled_from([12, 24, 70]),
    replicate_count=st.sampled_from([0, 20]),
    noise=st.sampled_from(list(NOISE_SETTINGS)),
    seed=st.integers(0, 100),
)
def test_implementations_agree_for_every_term(
    formula, has_missing, prior, kernel, row_count, replicate_count, noise, seed
):
    data, rng = generate_frame(row_count, replicate_count), np.random.default_rng(seed)
    data.loc[has_missing & (data.index % 4 == 0), "a"] = np.nan
    problem, likelihood, _ = build_target(
        formula, data, kernel, prior=prior, **NOISE_SETTINGS[noise]
    )
    structure, rows = likelihood.structure, likelihood.observations
    if noise == "patterned":
        pattern = NoiseCurves((0,), (np.array([0.0, 1]),), (np.array([-1.0, 2]),))
        structure = replace(structure, log_variance_basis=pattern)
    point = draw_point(structure, seed)
    point[structure.layout.selectable & (rng.random(len(point)) < 0.4)] = -np.inf
    base = Candidate(structure, "exact", point)
    solver_names = ["exact"] + ["vecchia"] * ("|" not in formula)
    expected = compute_dense_value(base, rows)
    assert_solvers_match(base, rows, solver_names, expected)
    assert_objectives_match(base, rows, solver_names, expected)
    kernel_codes = [KERNELS[component.kernel].code for component in structure.components]
    compiled = DenseLikelihood(LogLikelihood(base, rows), kernel_codes, JITTER)
    assert compiled(point) == pytest.approx(expected, abs=1e-5)

    inputs = structure.components[0].features.used_inputs
    inputs = np.setdiff1d(inputs, np.ravel(problem.table.schema.spheres))
    effects = AdditiveEffects.from_basis(build_basis(problem.table, rows, inputs))
    assert np.sum(effects.features.kinds == MISSING_INDICATOR) == has_missing
    draws = draw_additive_prior(effects.hyperprior, len(inputs), 3, rng)
    draws[0, 2:] = rng.uniform(-1, 2, 2 * len(inputs))
    candidate = append_effects(base, effects, draws[0])
    expected = compute_dense_value(candidate, rows)
    assert_solvers_match(candidate, rows, solver_names, expected)
    compiled.set_basis(
        rows.get_features(effects.features) * np.sqrt(effects.compute_variances(draws[0]))
    )
    assert compiled(point) == pytest.approx(expected, abs=1e-5)

    frozen = append_component(
        structure, effects.freeze_variances(np.sqrt(effects.compute_variances(draws[0])))
    )
    frozen_candidate = Candidate(frozen, "exact", insert_coordinates(structure, point, np.zeros(1)))
    assert_objectives_match(frozen_candidate, rows, solver_names, expected)
    assert isinstance(LogLikelihood(replace(candidate, solver="vecchia"), rows).solver, HeldEffects)

    # A model with a fixed amplitude has no additive effects.
    for name in solver_names * (noise != "fixed with amplitude"):
        regression = build_regression(replace(base, solver=name), effects, rows, None, point)
        log_scales = rng.normal(0, 0.5, 3) * bool(regression.row_count)
        values = regression.build_sampler(rng).compute_log_likelihoods(np.c_[log_scales, draws])
        for index, log_scale in enumerate(log_scales):
            scaled = replace(base, reference_point=point + log_scale * regression.scale_direction)
            values[index] -= compute_dense_value(
                append_effects(scaled, effects, draws[index]), rows
            )
        assert np.ptp(values) < 1e-5, name


@pytest.mark.parametrize("log_noise", [-1, -27])
@pytest.mark.parametrize("included", [[0, 1], [3], []])
def test_value_matches_dense_algebra_when_excluding_inputs_ties_rows(included, log_noise):
    data = generate_frame(150).assign(a=lambda d: d.a.round(1), b=lambda d: d.b // 5)
    if log_noise < -1:
        data["y"] = (0 in included) * data.a + (3 in included) * (data.level == "u")
    _, likelihood, point = build_target("y ~ a + b + c + level", data, "matern12")
    point[np.setdiff1d(range(4), included)], point[-1] = -np.inf, log_noise
    expected = compute_dense_log_likelihood(likelihood, point)
    assert likelihood.compute_value(point) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("log_variance", [800.0, np.nan])
def test_value_is_negative_infinity_for_non_finite_variance(log_variance):
    _, likelihood, point = build_target(FORMULAS[0], generate_frame())
    point[likelihood.layout.variances[0]] = log_variance
    assert likelihood.compute_value(point) == -np.inf
