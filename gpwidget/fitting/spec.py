"""The candidate model specifications for a problem's settings."""

from dataclasses import dataclass, replace

from gpwidget.inference.problem import Problem
from gpwidget.model import assembly
from gpwidget.model.additive_effects import AdditiveEffects
from gpwidget.model.structure import Structure
from gpwidget.model.terms.interactions import build_interactions


@dataclass(frozen=True)
class ModelSpec:
    structure: Structure  # without the additive effects
    effects: AdditiveEffects | None


def build_model_specs(problem: Problem) -> list[ModelSpec]:
    """Return one spec, plus shared-bandwidth specs under several scalings for wide data."""
    transform, specs = problem.initial_transform, []
    has_time_terms = problem.model.mean == "auto" and problem.may_add_terms
    for structure in problem.build_structures():
        structure, effects = replace(structure, transform=transform), None
        if problem.is_additive:
            effects = assembly.build_additive_effects(
                problem.table, problem.observations, structure, has_time_terms
            )
        if effects:
            structure = assembly.with_joint_amplitude_prior(structure)
        specs.append(ModelSpec(_add_interactions(problem, structure), effects))
    return specs


def _add_interactions(problem: Problem, structure: Structure) -> Structure:
    if problem.model.prior != "auto" or not problem.may_add_terms:
        return structure
    return replace(
        structure, components=(*structure.components, *build_interactions(problem.table))
    )
