"""The standard deviation of each group effect."""

from typing import NamedTuple

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.terms.groups import get_group_designs
from gpwidget.posterior.named import compute_response_units
from gpwidget.posterior.posterior import Posterior


class GroupSd(NamedTuple):
    """Draws for one group effect. `input` is None for the intercept."""

    id: int
    input: int | None
    sd: Floats
    correlation: Floats | None  # of a slope with the intercept


def compute_group_sds(posterior: Posterior) -> list[GroupSd]:
    """Return the sds in f's units, or per unit of a slope's input.

    Intercepts are at the slopes' centres.
    """
    structure, points = posterior.structure, posterior.result.draws.points
    designs, units = get_group_designs(structure), compute_response_units(posterior.result)
    sds = {index: np.sqrt(structure.compute_variance(points, index)) * units for index in designs}
    result, intercept_sd = [], np.ones(())
    for index, design in designs.items():
        id, *input = design.inputs.tolist()
        if input:
            correlation = (
                -design.shapes[0] * sds[index] / intercept_sd if design.shapes[0] else None
            )
            result.append(GroupSd(id, input[0], sds[index] / design.sd, correlation))
        else:
            label = structure.components[index].label
            term_components = [i for i in designs if structure.components[i].label == label]
            from_slopes = sum((designs[i].shapes[0] * sds[i]) ** 2 for i in term_components)
            intercept_sd = np.sqrt(sds[index] ** 2 + from_slopes)
            result.append(GroupSd(id, None, intercept_sd, None))
    return result
