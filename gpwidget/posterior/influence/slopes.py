"""The derivatives of each draw's mean response along the inputs, in the user's units."""

from dataclasses import replace

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Normal
from gpwidget.families.transformed import NODE_COUNT, build_quadrature
from gpwidget.model.kernels import Kernel, Stationary
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.runtime.tasks import parallel_map, split_range
from gpwidget.solvers.dense import Conditioned

_BATCH_ENTRIES = 1 << 20
_RELATIVE_STEP = 1e-5


def is_differentiable(gp: ConditionalGP) -> bool:
    return all(np.isfinite(part.kernel.slope_variance) for part in gp.covariance.parts)


def compute_gradients(gps: list[ConditionalGP], values: Floats, variance: bool = False) -> Floats:
    """Return the gradient's posterior mean, and its `variance` if True: (draw, moment, row, input).

    The mean is that of all of f. The variance is that of its differentiable part, without the
    Matérn 1/2 term of a blended kernel, whose variance is infinite. A factor's derivative is 0.
    """
    structure, transformed = gps[0].structure, any(gp.structure.transform for gp in gps)
    features = structure.compute_features(values)
    moment_count = 2 + variance if transformed else 1
    feature_gradients = parallel_map(
        lambda gp: _compute_feature_gradients(gp, values, features, moment_count), gps
    )
    # Apply the chain rule to all draws at once, since the features' Jacobian is expensive.
    input_gradients = np.zeros((len(values), len(gps) * moment_count, values.shape[1]))
    for component, by_gp in zip(
        structure.components, zip(*feature_gradients, strict=True), strict=True
    ):
        input_gradients[..., component.features.inputs] += component.features.compute_input_slopes(
            values, np.concatenate(by_gp, axis=1)
        )
    by_draw = np.split(input_gradients.swapaxes(0, 1), len(gps))

    def compute_draw_moments(index: int) -> Floats:
        gp, (mean, *covariances) = gps[index], by_draw[index]
        f_moments = [mean, _compute_variances(gp, values, features)] if variance else [mean]
        if gp.structure.transform is None:
            return np.array(f_moments)
        return _invert_transform(gp, values, features, covariances, *f_moments)

    return np.array(parallel_map(compute_draw_moments, range(len(gps))))


def _compute_smooth_slopes(kernel: Kernel, train: Floats, query: Floats) -> tuple[Floats, Floats]:
    """Return `compute_slopes` for the term of `kernel` that has the weight 1 - `roughness`."""
    if not isinstance(kernel, Stationary):
        return kernel.compute_slopes(train, query)
    gains, origins = replace(kernel, roughness=0.0).compute_slopes(train, query)
    return (1 - kernel.roughness) * gains, origins


def _compute_feature_gradients(
    gp: ConditionalGP, values: Floats, features: list[Floats], moment_count: int
) -> list[Floats]:
    """Return an array per component, shaped (row, moment, feature).

    The moments are the first `moment_count` of: the mean of f's gradient, its covariance with f,
    and the covariance with f of the differentiable part's gradient.
    """
    results = [np.zeros((len(values), moment_count, len(scales))) for scales in gp.scales]

    def fill_rows(rows: Ints | slice, dense: Conditioned, queries: list[Floats]) -> None:
        prior, weights = dense.covariance, [gp.structure.scale * dense.weights[:, None]]
        if gp.structure.transform:
            weights.append(
                -gp.variance_unit
                * dense.solve_columns(prior.compute_cross_covariance(prior.features, queries))
            )
        for result, part, scales, query in zip(
            results, prior.parts, gp.scales, queries, strict=True
        ):
            gains, origins = part.kernel.compute_slopes(part.features, query)
            by_moment = [gains * weight for weight in weights]
            if gp.structure.transform and moment_count > 2:
                smooth_gains = _compute_smooth_slopes(part.kernel, part.features, query)[0]
                by_moment.append(smooth_gains * weights[1])
            for moment, coefficients in enumerate(by_moment):
                gradients = (
                    coefficients.T @ part.features - coefficients.sum(axis=0)[:, None] * origins
                )
                if moment:
                    gradients += gp.variance_unit * (query - origins)  # the prior's covariance
                padded = np.zeros((len(query), len(scales)))
                padded[:, scales > 0] = gradients * (part.variance * scales[scales > 0])
                result[rows, moment] = padded

    gp.map_partitions(fill_rows, values, features)
    return results


def _compute_variances(gp: ConditionalGP, values: Floats, features: list[Floats]) -> Floats:
    """Return the posterior variance of f's gradient, shaped (row, input)."""
    result, all_indices = np.empty(values.shape), np.arange(len(values))

    def fill_rows(rows: Ints | slice, dense: Conditioned, queries: list[Floats]) -> None:
        indices = all_indices[rows]
        width = values.shape[1] * (len(dense.y) + sum(map(len, gp.scales)))
        for batch in split_range(len(indices), 1 + _BATCH_ENTRIES // width):
            part = [np.asfortranarray(query[batch]) for query in queries]
            result[indices[batch]] = _compute_batch_variances(
                gp, dense, values[indices[batch]], part
            )

    gp.map_partitions(fill_rows, values, features)
    result[:, _list_unordered_factors(gp)] = 0
    return np.maximum(result, 0) * gp.variance_unit


def _compute_batch_variances(
    gp: ConditionalGP, dense: Conditioned, values: Floats, queries: list[Floats]
) -> Floats:
    result = np.zeros(values.shape)
    crosses = np.zeros((values.shape[1], len(values), len(dense.y)))
    for component, part, scales, query in zip(
        gp.structure.components, dense.covariance.parts, gp.scales, queries, strict=True
    ):
        features = component.features
        metric = part.variance * features.compute_metric(values, scales**2)
        result[:, features.inputs] += np.where(metric > 0, part.kernel.slope_variance, 0) * metric
        used = part.variance * np.diag(scales)[scales > 0]
        tangents = features.compute_input_slopes(
            values, np.broadcast_to(used, (len(values), *used.shape))
        )
        is_active = tangents.any(axis=(0, 1))
        tangents = tangents.transpose(2, 0, 1)[is_active]
        gains, origins = _compute_smooth_slopes(part.kernel, part.features, query)
        cross = tangents @ part.features.T - np.vecdot(tangents, origins)[..., None]
        crosses[features.inputs[is_active]] += cross * gains.T
    is_active = crosses.any(axis=(1, 2))
    whitened = dense.whiten_columns(crosses[is_active].reshape(-1, len(dense.y)).T).T
    result[:, is_active] -= np.vecdot(whitened, whitened).reshape(-1, len(values)).T
    return result


def _invert_transform(
    gp: ConditionalGP,
    values: Floats,
    features: list[Floats],
    covariances: list[Floats],
    mean: Floats,
    variance: Floats | None = None,
) -> Floats:
    """Convert the moments of f's gradient to those of the gradient of y's mean."""
    f = Normal(*gp.predict_moments(values, None, features))
    noise = gp.compute_noise_variance(values)
    noise_gradient, family = noise[:, None] * _differentiate_log_noise(gp, values), gp.family

    def differentiate_mean(
        location: Floats, noise_variance: Floats, shift: float, variance_shift: Floats | float
    ) -> Floats:
        up, down = (
            family.predict_expectation(
                Normal(location + s * shift, 0 * location), noise_variance + s * variance_shift
            ).mean
            for s in (1, -1)
        )
        return ((up - down) / (2 * (shift + variance_shift)))[..., None]

    step, total = _RELATIVE_STEP * gp.structure.scale, f.variance + noise
    through_mean = differentiate_mean(f.mean, total, step, 0) * mean
    variance_derivative = differentiate_mean(f.mean, total, 0, 1e-3 * total)
    expected, *smooth_expected = (
        through_mean + variance_derivative * (2 * covariance + noise_gradient)
        for covariance in covariances
    )
    if variance is None:
        return expected[None]
    # Conditional on f at a quadrature node its gradient is normal, so the chain rule applies.
    nodes, weights = build_quadrature(NODE_COUNT)
    location, regression_slope = f.evaluate_score(nodes[:, None]), covariances[1] / f.sd[:, None]
    derivative = differentiate_mean(location, noise, step, 0)
    given_f = derivative * (mean + nodes[:, None, None] * regression_slope)
    if gp.structure.log_variance_basis:
        given_f += differentiate_mean(location, noise, 0, 1e-3 * noise) * noise_gradient
    squares = (given_f - smooth_expected[0]) ** 2 + (derivative**2 + 1e-300) * np.maximum(
        variance - regression_slope**2, 0
    )
    return np.array([expected, np.tensordot(weights, squares, 1)])


def _differentiate_log_noise(gp: ConditionalGP, values: Floats) -> Floats:
    result, noise_basis = np.zeros(values.shape), gp.structure.log_variance_basis
    for input in (
        np.setdiff1d(noise_basis.inputs, _list_unordered_factors(gp)) if noise_basis else ()
    ):
        step = np.zeros(values.shape[1])
        step[input] = _RELATIVE_STEP * np.ptp(gp.likelihood.observations.values[:, input])
        ratio = gp.compute_noise_variance(values + step) / gp.compute_noise_variance(values - step)
        result[:, input] = np.log(ratio) / (2 * step[input])
    return result


def _list_unordered_factors(gp: ConditionalGP) -> list[int]:
    schema = gp.problem.table.schema
    return [input for input in schema.levels if input not in schema.ordered]
