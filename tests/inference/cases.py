"""Small tables, and log likelihoods on them at points in general position."""

import numpy as np
import pandas as pd

from gpwidget.data.read import read_table
from gpwidget.inference.additive import append_component, insert_coordinates
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.inference.problem import Problem, SamplerSettings
from gpwidget.model.settings import ModelSettings
from gpwidget.model.terms import TERMS


def generate_frame(distinct_count=30, replicate_count=0, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.random((distinct_count, 3)) * [1, 20, 5], columns=["a", "b", "c"])
    data["level"] = rng.choice(list("uvw"), distinct_count)
    data = data.iloc[np.r_[:distinct_count, rng.integers(distinct_count, size=replicate_count)]]
    noise = rng.normal(size=len(data))
    return data.assign(y=40 + np.sin(4 * data.a) + 0.3 * noise, sd=rng.uniform(0.1, 1, len(data)))


def build_problem(formula, data, known=None, **settings):
    """`known` names the column of each row's noise sd."""
    table = read_table(data, None, formula=formula, noise_sd=known, kinds=TERMS, keep_missing=True)
    return Problem(table, ModelSettings(**settings), SamplerSettings())


def draw_point(structure, seed=1):
    point = np.random.default_rng(seed).uniform(-1.5, 1, structure.layout.size)
    return np.where(structure.layout.is_fixed, 0, point)


def build_target(formula, data, kernel="matern52", known=None, **settings):
    """A problem, its exact likelihood without additive effects, and a point."""
    problem = build_problem(formula, data, known, kernel=kernel, **settings)
    structure = problem.build_structures()[0]
    point = draw_point(structure)
    return problem, LogLikelihood(Candidate(structure, "exact", point), problem.observations), point


def build_objective(likelihood, power_profile=None):
    """The likelihood's objective, and its start with the shapes and the power displaced."""
    objective = Objective(likelihood, power_profile)
    point, size = objective.start.copy(), likelihood.layout.size
    point[size:] += np.linspace(0.3, -0.8, objective.size - size)
    return objective, point


def append_effects(base, effects, coordinates):
    """The candidate `base` with additive `effects` at these `coordinates`."""
    point = insert_coordinates(base.structure, base.reference_point, coordinates)
    return Candidate(append_component(base.structure, effects), base.solver, point)
