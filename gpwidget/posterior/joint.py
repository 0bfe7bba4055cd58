"""Draws and covariances of one conditional GP at many rows, without factorising their matrix."""

from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, chdtri

from gpwidget._types import Floats
from gpwidget.families.distributions import Normal
from gpwidget.model.covariance import JITTER, Part
from gpwidget.model.kernels import ROUGH, Grouped, Stationary
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.runtime.tasks import parallel_map, split_range
from gpwidget.solvers.dense import Dense, compute_pivoted_cholesky, split_query_batches

MAX_MATRIX_ROWS = 10_000
_FREQUENCY_COUNT = 384
# Frequencies are drawn at tail probabilities u**_TAIL_EXPONENT for uniform u, and reweighted. This
# oversamples high frequencies, which dominate the posterior variance near the data.
_TAIL_EXPONENT = 5
_TILE = 256
_SERIES_TOLERANCE = 1e-7  # the variance fraction at which Mehler's series is truncated


def check_matrix_size(rows: int) -> None:
    if rows > MAX_MATRIX_ROWS:
        raise ValueError(
            f"This joint result takes at most {MAX_MATRIX_ROWS:,} rows, not {rows:,}, since it "
            "needs a matrix of rows by rows. Use return_std or predict_interval, or fewer rows."
        )


class JointPredictor:
    """Joint predictions at `values`, whose features are computed once for all draws."""

    def __init__(self, gp: ConditionalGP, values: Floats) -> None:
        self.values, self.features = values, gp.structure.compute_features(values)
        self._joint_features = gp.compute_joint_features(values)

    def compute_moments(self, gp: ConditionalGP) -> Normal:
        return Normal(*gp.predict_moments(self.values, None, self.features))

    def draw_latent(self, gp: ConditionalGP, count: int, generator: np.random.Generator) -> Floats:
        """Draw f, shaped (row, count), by pathwise sampling or a Cholesky factor if cheaper."""
        rows, queries = len(self.values), gp.scale_joint_queries(self._joint_features)
        if isinstance(dense := gp.conditional, Dense):
            training_count, width = len(dense.y), queries[0].shape[1]
            path_cost = count * (
                4e-4 + (rows + training_count) * _FREQUENCY_COUNT * (2e-9 + 5e-11 * width)
            )
            if rows > MAX_MATRIX_ROWS or path_cost < rows**2 * (
                1e-8 + 2e-11 * (rows + training_count)
            ):
                mean = gp.predict_mean(self.values, None, self.features)[:, None]
                return mean + np.sqrt(gp.variance_unit) * _draw_posterior_paths(
                    dense, queries, count, generator
                )
        check_matrix_size(rows)
        mean, covariance = gp.predict_joint(self.values)
        root, pivots = compute_pivoted_cholesky(covariance)
        normals = generator.standard_normal((len(pivots), count))
        return mean[:, None] + root[:, : len(pivots)] @ normals

    def add_covariance(self, gp: ConditionalGP, coefficients: Floats, total: Floats) -> None:
        """Add to the lower triangle of `total` the covariance of functions of f at `values`, given
        their `coefficients` in the orthonormal Hermite polynomials, by degree from 1.

        By Mehler's formula it is a series in f's correlation. The caller sets the diagonal.
        """
        tails = np.cumsum(coefficients[::-1] ** 2, axis=0)[::-1]
        degree = max(int((tails > _SERIES_TOLERANCE * tails[0]).any(axis=1).sum()), 1)
        queries = gp.scale_joint_queries(self._joint_features)
        dense = gp.conditional.get_joint_conditional(queries)
        blocks = split_range(len(self.values), _TILE)
        prior, training = dense.covariance, dense.pad_features(queries)
        parts = [[np.asfortranarray(query[rows]) for query in queries] for rows in blocks]
        whitened = parallel_map(
            lambda part: dense.whiten_columns(prior.compute_cross_covariance(training, part)), parts
        )
        prior_variance = prior.compute_diagonal(queries)
        variance = prior_variance - np.concatenate([np.vecdot(w.T, w.T) for w in whitened])
        # Divide the degree-k coefficients by sd**k, to obtain a power series in the covariance.
        unit = np.maximum(variance, 1e-14 * prior_variance + 1e-20) ** -0.5
        terms = coefficients[:degree] * unit ** np.arange(1, degree + 1)[:, None]

        def add_row_of_tiles(i: int) -> None:
            for j, columns in enumerate(blocks[: i + 1]):
                latent = prior.compute_cross_covariance(parts[j], parts[i]).T
                latent -= whitened[i].T @ whitened[j]
                series = np.outer(terms[-1, blocks[i]], terms[-1, columns]) * latent
                for term in terms[-2::-1]:
                    series += np.outer(term[blocks[i]], term[columns])
                    series *= latent
                total[blocks[i], columns] += series

        parallel_map(add_row_of_tiles, range(len(blocks)))


def _draw_posterior_paths(
    dense: Dense, queries: list[Floats], count: int, generator: np.random.Generator
) -> Floats:
    """Draw by Matheron's rule: a prior path minus its prediction from its own noisy values."""
    prior, training, training_count = dense.covariance, dense.pad_features(queries), len(dense.y)
    paths = np.sqrt(prior.offset) * generator.standard_normal((1, count))
    for part, old, new in zip(prior.parts, training, queries, strict=True):
        paths = paths + _draw_prior_paths(part, np.vstack([old, new]), count, generator)
    noise = prior.noise + JITTER * prior.compute_diagonal(prior.features)
    weights = dense.solve_columns(generator.normal(paths[:training_count], np.sqrt(noise)[:, None]))
    result = paths[training_count:]
    for rows in split_query_batches(len(result), training_count):
        batch = [np.asfortranarray(query[rows]) for query in queries]
        result[rows] -= prior.compute_cross_covariance(training, batch).T @ weights
    return result


def _draw_prior_paths(
    part: Part, features: Floats, count: int, generator: np.random.Generator
) -> Floats:
    """Draw prior paths, each with independent random Fourier features for an exact covariance."""
    sd, (rows, width) = np.sqrt(part.variance), features.shape
    if isinstance(part.kernel, Grouped):
        group = np.unique(features[:, -1], return_inverse=True)[1]
        effects = generator.normal(0, sd, (width - 1, group.max() + 1, count))
        return np.einsum("rf,frc->rc", features[:, :-1], effects[:, group])
    if not isinstance(part.kernel, Stationary):
        return features @ generator.normal(0, sd, (width, count))
    if width == 0:
        return np.tile(generator.normal(0, sd, count), (rows, 1))
    if roughness := part.kernel.roughness:
        # A convex combination of kernels is the covariance of a sum of independent paths.
        smooth = Part(replace(part.kernel, roughness=0.0), (1 - roughness) * sd**2, features)
        rough = Part(ROUGH, roughness * sd**2, features)
        return np.add(
            *(_draw_prior_paths(term, features, count, generator) for term in (smooth, rough))
        )
    with_ones, paths = np.c_[features - features[0], np.ones(rows)], np.empty((rows, count))
    for path in paths.T:
        u = (
            np.arange(_FREQUENCY_COUNT) + generator.uniform(1e-3, 1, _FREQUENCY_COUNT)
        ) / _FREQUENCY_COUNT
        directions = generator.standard_normal((width, _FREQUENCY_COUNT))
        norms = _compute_frequency_norms(part.kernel, width, u**_TAIL_EXPONENT) / np.linalg.norm(
            directions, axis=0
        )
        cycles = np.vstack([directions * norms / (2 * np.pi), generator.random(_FREQUENCY_COUNT)])
        amplitudes = generator.rayleigh(
            sd * np.sqrt(_TAIL_EXPONENT * u ** (_TAIL_EXPONENT - 1) / _FREQUENCY_COUNT)
        )
        for batch in split_range(rows, _TILE // 2):
            # Phases are reduced to [-1/2, 1/2], so the faster float32 cosine loses little
            # precision.
            phases = with_ones[batch] @ cycles
            phases -= np.rint(phases)
            angles = phases.astype(np.float32)
            angles *= np.float32(2 * np.pi)
            phases[:] = np.cos(angles, out=angles)
            path[batch] = phases @ amplitudes
    return paths


def _compute_frequency_norms(kernel: Stationary, dimensions: int, tails: Floats) -> Floats:
    """Return the frequency norms with upper tail probabilities `tails` in the kernel's spectrum."""
    if np.isinf(kernel.smoothness):
        return np.sqrt(chdtri(dimensions, tails))
    fractions = betaincinv(kernel.smoothness, dimensions / 2, tails)
    return np.sqrt(2 * kernel.smoothness * (1 / fractions - 1))
