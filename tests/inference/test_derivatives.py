"""The gradient of `Objective` against finite differences of its value."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpwidget.inference.additive import append_component
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.inference.power import PowerProfile
from gpwidget.model.additive_effects import AdditiveEffects
from gpwidget.model.assembly import build_basis
from gpwidget.model.noise import NoiseCurves
from gpwidget.model.transforms import PowerTransform
from tests.inference.cases import build_objective, build_problem, draw_point, generate_frame
from tests.statistical.dense_model import compute_dense_log_likelihood

FORMULAS = ["y ~ a + b + level", "y ~ gp(a, b) + linear(level) + periodic(c)"]
PATTERN = NoiseCurves((0,), (np.array([0.0, 1]),), (np.array([-1.0, 2]),))


def build_model(formula, row_count, replicate_count, has_effects=False, **settings):
    """A problem, and a structure with roughness, shapes and a log variance basis."""
    data = generate_frame(row_count, replicate_count)
    problem = build_problem(formula, data.assign(y=np.exp(data.y - 40)), **settings)
    structure = replace(problem.build_structures()[0], log_variance_basis=PATTERN)
    assert structure.components[0].roughness
    if has_effects:
        effects = AdditiveEffects.from_basis(
            build_basis(problem.table, problem.observations, np.arange(2))
        )
        sds = np.sqrt(effects.compute_variances(np.array([0, 0, -1, 2, -2, 0.0])))
        structure = append_component(structure, effects.freeze_variances(sds))
    return problem, structure


def assert_gradient_matches_differences(objective, point, step=1e-5):
    result = objective.compute_derivatives(point)
    assert result.value == pytest.approx(objective.compute_value(point), abs=1e-7)
    expected = [
        (objective.compute_value(point + change) - objective.compute_value(point - change))
        / (2 * step)
        for change in step * np.eye(len(point))
    ]
    gradient = result.gradient * np.where(objective.is_log_scale, np.exp(point), 1)
    assert_allclose(gradient, expected, rtol=2e-3, atol=1e-3)
    assert_allclose(result.information, result.information.T, atol=1e-8)


@pytest.mark.parametrize("replicate_count", [0, 40])
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("solver", ["exact", "vecchia", "lowrank"])
def test_gradient_matches_finite_differences_for_each_solver(solver, formula, replicate_count):
    problem, structure = build_model(formula, 120, replicate_count)
    candidate = Candidate(structure, solver, draw_point(structure))
    objective, point = build_objective(LogLikelihood(candidate, problem.observations))
    assert bool(objective.shapes) == ("periodic" in formula)
    assert_gradient_matches_differences(objective, point)


@pytest.mark.parametrize("replicate_count", [0, 40])
@pytest.mark.parametrize("has_effects", [False, True])
def test_gradient_matches_finite_differences_with_power(has_effects, replicate_count):
    problem, structure = build_model(FORMULAS[0], 40, replicate_count, has_effects)
    transform = PowerTransform.from_responses(problem.table.y, 1.0)
    structure = problem.standardise_structure(replace(structure, transform=transform))
    candidate = Candidate(structure, "exact", draw_point(structure))
    likelihood = LogLikelihood(candidate, problem.build_observations(structure))
    assert_gradient_matches_differences(
        *build_objective(likelihood, PowerProfile(problem, transform))
    )


@pytest.mark.parametrize("replicate_count", [0, 40])
@pytest.mark.parametrize("power", [0.0, 0.4, 1.3])
def test_value_with_power_is_log_density_of_untransformed_response(power, replicate_count):
    problem, structure = build_model(FORMULAS[0], 40, replicate_count)
    y, point = problem.table.y, draw_point(structure)
    likelihood = LogLikelihood(Candidate(structure, "exact", point), problem.observations)
    objective = build_objective(
        likelihood, PowerProfile(problem, PowerTransform.from_responses(y, 1.0))
    )[0]
    transform = PowerTransform.from_responses(y, power)
    structure = problem.standardise_structure(replace(structure, transform=transform))
    transformed = LogLikelihood(
        Candidate(structure, "exact", point), problem.build_observations(structure)
    )
    slopes = (transform(y + 1e-6) - transform(y - 1e-6)) / (2e-6 * structure.scale)
    expected = compute_dense_log_likelihood(transformed, point) + np.log(slopes).sum()
    value = objective.compute_value(np.append(objective.start[:-1], power))
    assert value == pytest.approx(expected, abs=1e-4)


def test_roughness_gradient_matches_finite_differences_with_fixed_amplitude():
    problem, structure = build_model(FORMULAS[0], 40, 0, amplitude=2)
    candidate = Candidate(structure, "exact", draw_point(structure))
    assert_gradient_matches_differences(
        *build_objective(LogLikelihood(candidate, problem.observations))
    )
