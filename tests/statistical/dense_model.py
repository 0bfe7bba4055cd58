"""The likelihood and the additive effects' prior, in dense NumPy algebra."""

import numpy as np
from scipy.spatial.distance import cdist

from gpwidget.model.additive_effects import AdditiveEffects
from tests.statistical.oracles import compute_correlation, compute_normal_log_density


def compute_column_variances(effects, coordinates):
    """The prior variance of each basis column's weight."""
    log_variances, log_precisions = coordinates[2:].reshape(-1, 2)[effects.column_effects].T
    t = np.exp(-np.maximum(log_precisions, -300))
    spectrum = np.maximum((1 + (np.pi * effects.frequencies) ** 2 * t / 2) ** -1.5 - 0.002, 0)
    return np.exp(log_variances) * np.where(effects.frequencies > 0, spectrum, 1)


def build_dense_covariance(target, point):
    """Of the distinct rows' mean responses. Only the features and the layout are the library's."""
    structure, layout, rows = target.structure, target.layout, target.observations
    total = np.full((len(rows), len(rows)), structure.offset)
    for index, component in enumerate(structure.components):
        features, coordinates = target.features[index], point[layout.bandwidths[index]]
        log_variance = point[layout.variances[index]]
        if isinstance(component, AdditiveEffects):
            features = features * np.sqrt(compute_column_variances(component, coordinates))
        else:
            features = features * component.compute_scales(coordinates, features)
        if component.kernel == "linear":
            matrix = features @ features.T
        elif component.kernel == "grouped":
            matrix = features[:, :-1] @ features[:, :-1].T * (features[:, -1:] == features[:, -1])
        else:
            squares = cdist(features, features, "sqeuclidean")
            matrix = compute_correlation(component.kernel, squares)
            if component.roughness:
                # The coordinate is a log variance or, if the total variance is fixed, log odds.
                ratio = np.exp(point[layout.roughness.start] - log_variance.sum())
                matrix += ratio * compute_correlation("matern12", squares)
                matrix /= 1 if len(log_variance) else 1 + ratio
        total += get_variance(component.variance, log_variance) * matrix
    total += 1e-11 * np.diag(total.diagonal())
    return total + np.diag(compute_noise_variances(target, point) / rows.weight)


def get_variance(fixed_value, coordinates):
    return np.exp(coordinates[0]) if len(coordinates) else fixed_value


def compute_noise_variances(target, point):
    level = get_variance(target.structure.noise, point[target.layout.noise])
    return level * np.exp(target.basis @ point[target.layout.noise_weights])


def compute_dense_log_likelihood(target, point):
    """With the replicates' scatter about their means, if the noise is learned."""
    rows = target.observations
    value = compute_normal_log_density(rows.y, build_dense_covariance(target, point))
    if len(point[target.layout.noise]):
        noise = compute_noise_variances(target, point)
        value -= np.sum((rows.count - 1) * np.log(noise) + rows.scatter / noise) / 2
    return value - len(rows) * np.log(2 * np.pi) / 2


def draw_additive_prior(hyperprior, block_count, count, rng):
    """Coordinates of additive effects, without the size prior."""
    means, sds, scales = hyperprior.T
    centres = rng.normal(means, sds, (count, 2))
    blocks = rng.logistic(centres[:, None], scales, (count, block_count, 2))
    blocks[rng.random((count, block_count)) > rng.random((count, 1))] = -np.inf
    return np.c_[centres, blocks.reshape(count, -1)]
