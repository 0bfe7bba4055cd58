"""The slopes of a formula's linear() terms."""

import numpy as np
from scipy.linalg import block_diag

from gpwidget._types import Floats
from gpwidget.families.distributions import Mixed, Normal
from gpwidget.posterior.addends import list_addends
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.estimands.adjustment import (
    adjust_gp,
    build_adjustment,
    build_input_basis,
    find_nested_factors,
)
from gpwidget.posterior.influence.effects import compute_typical_row
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import is_unordered, replace_column


@cache_per_posterior
def estimate_coefficients(posterior: Posterior) -> tuple[list[str], Mixed] | None:
    """Return the coefficients' names and posterior, or None without a linear() term.

    A numeric input has its slope per unit; a factor's level has its difference from the first.
    """
    labels = {term.label for term in posterior.table.terms if term.kind == "linear"}
    terms = [addend for addend in list_addends(posterior) if addend.label in labels]
    if not terms:
        return None
    inputs = list(dict.fromkeys(input for term in terms for input in sorted(term.inputs)))
    names, bases, point_blocks, weight_blocks, excluded = [], [], [], [], set(inputs)
    for input in inputs:
        input_names, grid, input_weights = _build_differences(posterior, input)
        names += input_names
        bases.append(build_input_basis(posterior, input, grid))
        rows = np.tile(compute_typical_row(posterior), (len(grid), 1))
        point_blocks.append(replace_column(rows, input, grid))
        weight_blocks.append(input_weights)
        excluded.update(find_nested_factors(posterior, input))
    adjustment = build_adjustment(posterior, [bases], excluded)
    points, weights = np.vstack(point_blocks), block_diag(*weight_blocks)

    def compute_moments(gp: ConditionalGP) -> tuple[Floats, Floats]:
        component = len(gp.structure.components)
        unit = gp.problem.compute_slope_unit(gp.structure, gp.point)
        gp = adjust_gp(gp, adjustment, replaced=[term.component for term in terms])
        mean = weights @ gp.predict_mean(points, component)
        return unit * mean, unit**2 * gp.compute_sum_variances(points, weights, component)

    mixture = posterior.mixture
    seconds = 1e-8 * len(mixture.gps[0].covariance.noise) ** 2
    means, variances = np.swapaxes(mixture.map_draws(compute_moments, seconds), 0, 1)
    return names, Mixed((mixture.weights[:, None],), (Normal(means, variances),))


def _build_differences(posterior: Posterior, input: int) -> tuple[list[str], Floats, Floats]:
    """Return the coefficients' names, a grid of `input`, and the matrix from f(grid) to them."""
    schema, column = posterior.table.schema, posterior.table.values[:, input]
    name = schema.names[input]
    if not is_unordered(posterior, input):
        return [name], np.array([column.min(), column.max()]), np.array([[-1, 1]]) / np.ptp(column)
    codes = np.unique(column)
    first, *others = schema.decode_input(input, codes)
    weights = np.c_[-np.ones(len(others)), np.eye(len(others))]
    return [f"{name}[{level} - {first}]" for level in others], codes, weights
