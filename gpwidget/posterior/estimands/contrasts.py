"""Contrasts of the mean response between two values of an input, by g-computation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from gpwidget._types import Floats
from gpwidget.data.formulas.grouping import POPULATION
from gpwidget.data.messages import format_list, format_quoted
from gpwidget.families.distributions import Mixed, Normal
from gpwidget.families.gaussian import Gaussian
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.estimands.adjustment import (
    Adjustment,
    adjust_gp,
    build_adjustment,
    build_indicator_basis,
    build_input_basis,
    find_nested_factors,
    is_function_of,
    warn_of_nesting,
)
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import (
    get_row_weights,
    impute_rows,
    is_unordered,
    resample_weights,
)

# Row limits summed over all subgroups, although each subgroup gets at least _MIN_SUBGROUP_ROWS.
_MAX_MEAN_ROWS = 2000
_MAX_VARIANCE_ROWS = 400
_MIN_SUBGROUP_ROWS = 100


@dataclass(frozen=True)
class Scale:
    """The contrast is `inverse(link(first) - link(second))`, for means between the `bounds`."""

    link: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    bounds: tuple[float, float]


SCALES = {
    "difference": Scale(np.asarray, np.ones_like, np.asarray, (-np.inf, np.inf)),
    "ratio": Scale(np.log, np.reciprocal, np.exp, (0, np.inf)),
    "odds": Scale(logit, lambda p: 1 / (p * (1 - p)), np.exp, (0, 1)),
}


@dataclass(frozen=True)
class Contrast:
    """The two encoded `values` of `input`, and the rows over which they are compared."""

    input: int
    values: Floats
    scale: Scale
    at: Mapping[int, float]
    over: Floats | None = None  # encoded rows; None for the training rows
    by: int | None = None  # the input whose `subgroups` split the rows
    subgroups: Floats = field(default_factory=lambda: np.zeros(1))
    has_difference: bool = False  # whether the first subgroup minus the second is reported too


@dataclass(frozen=True)
class _Arms:
    """A weighted sample of one subgroup's rows, at each of the contrast's two values."""

    points: Floats  # the rows at the first value, then at the second
    weights: Floats  # per row, with a sum of 1
    variance_weights: Floats  # `weights` resampled to fewer rows, and 0 for the others
    sampling_factor: float  # the sampling variance of the mean divided by the rows' variance


def estimate_contrast(posterior: Posterior, contrast: Contrast) -> Mixed:
    """Return the posterior of the link difference in each subgroup, then between subgroups."""
    table, input, scale = posterior.table, contrast.input, contrast.scale
    is_id = input in table.schema.ids
    if not (is_id or table.varying[input]):
        raise ValueError(
            f"{format_quoted(table.schema.names[input])} is constant in the training rows, so its "
            "effect cannot be estimated."
        )
    linked = {} if is_id else _find_linked_values(posterior, contrast)
    # A group id needs no adjustment, since the formula specifies the prior of its effects.
    adjustment = None if is_id else _build_contrast_adjustment(posterior, contrast, [*linked])
    samples = _sample_arms(posterior, contrast, {input: contrast.values, **linked})
    points, inverse = np.unique(np.vstack([s.points for s in samples]), axis=0, return_inverse=True)
    boundaries = np.cumsum([len(sample.points) for sample in samples])[:-1]
    point_indices = [indices.reshape(2, -1) for indices in np.split(inverse.ravel(), boundaries)]
    combinations = np.eye(len(samples))
    if contrast.has_difference:
        combinations = np.vstack([combinations, [1, -1]])

    def compute_moments(gp: ConditionalGP) -> tuple[Floats, Floats]:
        """Return the contrasts' means and variances for `gp`, by the delta method."""
        gp = adjust_gp(gp, adjustment) if adjustment else gp
        responses, slopes = compute_mean_response(gp, points)
        estimates, sampling_variances = np.empty((2, len(samples)))
        gradients = np.empty((len(samples), len(points)))
        for index, (sample, indices) in enumerate(zip(samples, point_indices, strict=True)):
            means = responses[indices] @ sample.weights
            if not ((scale.bounds[0] < means) & (means < scale.bounds[1])).all():
                raise ValueError(
                    f"A ratio needs positive means, but these are about {means[0]:.3g} and "
                    f'{means[1]:.3g}. Use scale="difference".'
                )
            estimates[index] = scale.link(means) @ [1, -1]
            derivatives = scale.derivative(means) * [1, -1]
            deviations = derivatives @ (responses[indices] - means[:, None])
            sampling_variances[index] = sample.sampling_factor * deviations**2 @ sample.weights
            # Rescale each arm's gradient on the variance sample to its sum on the full sample.
            terms = (slopes[indices] + 1e-300) * sample.variance_weights
            terms *= (derivatives * (slopes[indices] @ sample.weights))[:, None] / terms.sum(
                axis=1, keepdims=True
            )
            gradients[index] = np.bincount(indices.ravel(), terms.ravel(), len(points))
        used = gradients.any(axis=0)
        variances = combinations**2 @ sampling_variances
        if used.any():
            variances += gp.compute_sum_variances(
                points[used], combinations @ gradients[:, used], None
            )
        return combinations @ estimates, variances

    mixture = posterior.mixture
    row_count = len(mixture.gps[0].covariance.noise)
    moments = mixture.map_draws(compute_moments, 1e-8 * (len(points) + row_count) * row_count)
    return Mixed((mixture.weights[:, None],), (Normal(*np.swapaxes(moments, 0, 1)),))


def compute_mean_response(gp: ConditionalGP, points: Floats) -> tuple[Floats, Floats]:
    """Return the posterior mean of the response at each point, and its derivative in f."""
    if gp.family == Gaussian():
        return gp.predict_mean(points), np.ones(len(points))
    mean, variance = gp.predict_moments(points)
    group_variance = gp.compute_group_variances(points)[0]
    f = Normal(mean, variance + group_variance)
    step = 1e-3 * f.sd + 1e-9
    means, variances = np.array([f.mean - step, f.mean + step]), np.tile(f.variance, (2, 1))
    shifted = Normal(means, variances, group_variance)
    below, above = gp.family.predict_expectation(shifted, gp.compute_noise_variance(points)).mean
    return (below + above) / 2, (above - below) / (2 * step)


def _find_linked_values(posterior: Posterior, contrast: Contrast) -> dict[int, Floats]:
    """Return the inputs that cannot be held fixed, each with its value in the two arms.

    An input that the contrasted factor determines takes the values of the two levels. A factor
    that is nested in the contrasted input takes a new level.
    """
    table, input = posterior.table, contrast.input
    column, linked = table.values[:, input], {}
    free = set(np.flatnonzero(table.varying).tolist()) - {input, contrast.by, *contrast.at}
    if is_unordered(posterior, input) and np.isin(contrast.values, column).all():
        rows = table.values[(column == contrast.values[:, None]).argmax(axis=1)]
        linked = {j: rows[:, j] for j in sorted(free) if is_function_of(table.values[:, j], column)}
    nested = [j for j in find_nested_factors(posterior, input) if j in free and j not in linked]
    if nested:
        warn_of_nesting(posterior, input, nested)
    return linked | {j: np.full(2, float(len(table.schema.levels[j]))) for j in nested}


def _build_contrast_adjustment(
    posterior: Posterior, contrast: Contrast, linked: list[int]
) -> Adjustment:
    """Return the contrasted input crossed with each input in `at` and with the subgroups."""
    varying = posterior.table.varying
    fixed = {input: value for input, value in contrast.at.items() if varying[input]}
    blocks = [
        [build_input_basis(posterior, contrast.input, contrast.values)],
        [build_input_basis(posterior, input, np.array([value])) for input, value in fixed.items()],
    ]
    excluded = [contrast.input, *fixed, *linked]
    if contrast.by is not None and varying[contrast.by]:
        blocks.append([build_indicator_basis(posterior, contrast.by, contrast.subgroups)])
        # An input stays a confounder unless each of its values has an indicator.
        if np.isin(posterior.table.values[:, contrast.by], contrast.subgroups).all():
            excluded.append(contrast.by)
    return build_adjustment(posterior, blocks, excluded)


def _sample_arms(
    posterior: Posterior, contrast: Contrast, arm_values: Mapping[int, Floats]
) -> list[_Arms]:
    """Return a sample for each subgroup, with the inputs in `arm_values` set in its two arms."""
    table, by, samples = posterior.table, contrast.by, []
    if contrast.over is None:
        groups = posterior.result.problem.groups
        rows = table.given[groups.first]
        weights = np.bincount(groups.group, get_row_weights(posterior)).astype(float)
    else:
        rows, weights = contrast.over, np.ones(len(contrast.over))
    mean_size, variance_size = (
        max(size // len(contrast.subgroups), _MIN_SUBGROUP_ROWS)
        for size in (_MAX_MEAN_ROWS, _MAX_VARIANCE_ROWS)
    )
    for subgroup in contrast.subgroups:
        selected = weights if by is None else weights * (rows[:, by] == subgroup)
        if not (row_count := np.count_nonzero(selected)):
            assert by is not None
            raise ValueError(
                f"by finds no rows in which {format_quoted(table.schema.names[by])} is "
                f"{format_list(table.schema.decode_input(by, np.array([subgroup])))}. To set the "
                "input to that value in every row, use at."
            )
        selected = _thin_weights(selected, mean_size)
        sample, sample_weights = impute_rows(table, rows[selected > 0]), selected[selected > 0]
        sample[:, [id for id in table.schema.ids if id != by]] = POPULATION
        sample[:, list(contrast.at)] = list(contrast.at.values())
        points = np.tile(sample, (2, 1))
        for input, values in arm_values.items():
            points[:, input] = values.repeat(len(sample))
        variance_weights = _thin_weights(sample_weights, variance_size)
        sampling_factor = max(1 / mean_size - 1 / row_count, 0)
        samples.append(_Arms(points, sample_weights, variance_weights, sampling_factor))
    return samples


def _thin_weights(weights: Floats, size: int) -> Floats:
    """Return `weights` normalised, after resampling if more than `size` are above 0."""
    if np.count_nonzero(weights) > size:
        return resample_weights(weights, size) / size
    return weights / weights.sum()
