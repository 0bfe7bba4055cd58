"""Describes the quantities that are estimated before sampling, and are fixed in all draws."""

from collections.abc import Iterator

import numpy as np

from gpwidget.data.messages import format_quoted
from gpwidget.inference.interval_problems import OrdinalProblem
from gpwidget.inference.latent_problems import LatentProblem
from gpwidget.model.additive_effects import get_additive_effects
from gpwidget.model.features import Periodic
from gpwidget.model.terms.groups import get_group_designs
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports.rendering import Facts


def describe_fixed_quantities(posteriors: list[Posterior]) -> Facts:
    """Return the summary's "Held fixed" line, which lists the quantities of all `posteriors`."""
    items: dict[str, None] = {}
    for posterior in posteriors:
        items |= dict.fromkeys([*_list_fixed_in_f(posterior), *_list_fixed_in_response(posterior)])
    if not items:
        return ()
    return (("Held fixed", f"Intervals omit the uncertainty in {'; '.join(items)}."),)


def _list_fixed_in_f(posterior: Posterior) -> Iterator[str]:
    structure, choices = posterior.structure, posterior.choices
    if "warp" in choices:
        yield "the warps"
    if (
        posterior.result.problem.model.scaling == "auto"
        and choices.get("scaling", "each") != "each"
    ):
        yield "the scaling"
    if (mean := dict(structure.choices).get("mean", "constant")) != "constant":
        yield f"whether there is a {mean.replace(' + ', ' and a ')}"
    for part in structure.components:
        if isinstance(part.features, Periodic) and not part.features.cycles_known:
            yield f"the period of {format_quoted(part.label)}"
    if any(design.shapes.any() for design in get_group_designs(structure).values()):
        yield "the correlation of the groups' slopes and intercepts"


def _list_fixed_in_response(posterior: Posterior) -> Iterator[str]:
    problem = posterior.result.problem
    if (
        len(posterior.transforms) == 1
        and "transform" in posterior.choices
        and problem.may_tune_power
    ):
        yield "the transform"
    if missing_values := posterior.table.missing_values:
        yield "the imputation model for missing values" + ", and the noise that they add" * (
            missing_values.inflation is not None
        )
    if posterior.structure.log_variance_basis:
        yield "the pattern of the noise variance"
    if problem.outlying.any():
        yield "which rows are outliers"
    if problem.tails and problem.tails.degrees_of_freedom < np.inf:
        yield "the degrees of freedom, and each row's weight"
    if problem.extra_variance:
        yield "the noise beyond the error bars"
    if isinstance(problem, OrdinalProblem) and len(problem.family.cut_points) > 2:
        yield "the relative spacing of the cut points"
    if isinstance(problem, LatentProblem) and problem.zero_inflation:
        yield "the fraction of extra zeros, except in the mean"
    is_sampled_exactly = posterior.result.method in ("corrected", "plain")
    holds_sites = get_additive_effects(posterior.structure) and not is_sampled_exactly
    if problem.has_sites and (holds_sites or posterior.result.candidates[0].solver != "exact"):
        yield "the normal approximation to each row's likelihood"
