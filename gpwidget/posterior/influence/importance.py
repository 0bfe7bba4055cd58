"""Each input's fraction of the variance of f over the rows, without and with its interactions.

Under a transform of y, f denotes the mean of y here.

With independent inputs these are Sobol's first-order and total indices. With dependent inputs f is
evaluated only near the data: the main effect is the accumulated local effect, and the input is
exchanged only among rows in which it has a similar conditional distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Normal
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.influence.ale_bins import ALEBins
from gpwidget.posterior.influence.slopes import compute_gradients
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import (
    is_unordered,
    replace_column,
    sample_row_indices,
    sample_rows,
)
from gpwidget.runtime.workers import Workers
from gpwidget.solvers.dense import compute_pivoted_cholesky

_LEVEL = 0.95
MAX_INPUTS = 100
_KERNEL_ENTRY_BUDGET = 2.4e7
# From this distinct row count, use fewer draws: the posterior is concentrated and each costs more.
_LARGE_ROW_COUNT = 900
_JOINT_SAMPLE_ROWS = 48
_REPLICATE_COUNT = 128
_LARGE_INPUT_COUNT = 20
_NEGLIGIBLE_INDEX = 0.002
_BLOCK_SIZE = 4
# A small sample is partitioned into blocks up to this many times, to lower the Monte Carlo error.
_MAX_REPEATS = 4


@dataclass(frozen=True)
class SobolIndices:
    """`main` and `total` are shaped (3, input): lower bound, estimate, upper bound.

    `linearised` is True if there were more than `MAX_INPUTS` inputs. Each index then comes from
    the input's gradient and variance, and is exact only for a linear f.
    """

    main: Floats
    total: Floats
    linearised: bool = False

    @classmethod
    def from_unnormalized(
        cls, main: Floats, total: Floats, linearised: bool = False
    ) -> "SobolIndices":
        """Divide by the sum of the main indices if it exceeds 1, as when effects cancel."""
        normalizer = max(main[1].sum(), 1)
        return cls(np.minimum(main / normalizer, 1), np.minimum(total / normalizer, 1), linearised)


@cache_per_posterior
def compute_sobol_indices(posterior: Posterior) -> SobolIndices:
    """Return the indices, with intervals over the hyperparameters, f and the row sample."""
    table, mixture = posterior.table, posterior.mixture
    inputs = np.flatnonzero(table.varying & (posterior.inclusion > 0))
    if len(inputs) > MAX_INPUTS and (posterior.inclusion >= 0.5).sum() > MAX_INPUTS:
        return _estimate_from_gradients(posterior)
    inputs = np.sort(inputs[np.argsort(-posterior.inclusion[inputs], kind="stable")[:MAX_INPUTS]])
    indices = np.zeros((2, 3, table.values.shape[1]))
    if len(inputs) == 0 or np.ptp(table.y) == 0:
        return SobolIndices(indices[0], indices[1])

    size = len(mixture.gps[0].covariance.noise)
    evaluation_budget = _KERNEL_ENTRY_BUDGET / ((_BLOCK_SIZE + 1) * len(inputs) * min(size, 1000))
    min_draws = 2 if size >= _LARGE_ROW_COUNT else 6
    count = int(np.clip(evaluation_budget / min_draws, 250, 2000))
    row_indices = sample_row_indices(posterior)[:count]
    repeats = min(count // len(row_indices), _MAX_REPEATS)
    subset = mixture.thin_draws(
        int(np.clip(evaluation_budget / (repeats * len(row_indices)), min_draws, 32))
    )
    sample = _Sample(posterior, subset, row_indices, inputs, repeats)
    for input, result in zip(inputs, sample.estimate_intervals(), strict=True):
        indices[:, :, input] = result
    return SobolIndices.from_unnormalized(indices[0], indices[1])


@dataclass(frozen=True)
class _ExchangeDesign:
    """The points at which f is evaluated for one input's indices, and their estimator.

    Within each block of rows, every row takes every row's value of the input. A two-way analysis
    of variance of that table separates the input's main effect from its interactions.
    """

    bins: ALEBins
    blocks: Ints  # row indices, shaped (block, member)

    @classmethod
    def from_rows(
        cls, posterior: Posterior, rows: Floats, input: int, scores: Floats
    ) -> "_ExchangeDesign":
        """Form blocks of rows with adjacent `scores`, which are shaped (repeat, row)."""
        size = min(_BLOCK_SIZE, len(rows))
        starts = np.minimum(np.arange(0, len(rows), size), len(rows) - size)
        blocks = np.argsort(scores)[:, starts[:, None] + np.arange(size)].reshape(-1, size)
        return cls(ALEBins.from_rows(posterior, rows, input), blocks)

    @property
    def points(self) -> Floats:
        rows, input = self.bins.rows, self.bins.input
        receivers, donors = (self.blocks[:, members].ravel() for members in self._pairs)
        exchanged = replace_column(rows[receivers], input, rows[donors, input])
        return np.vstack([self.bins.points, exchanged])

    @property
    def sources(self) -> Ints:
        """For each of `points`, the index of the row that supplies its other inputs."""
        rows = np.arange(len(self.bins.rows))
        return np.r_[rows, rows, self.blocks[:, self._pairs[0]].ravel()]

    @property
    def _pairs(self) -> tuple[Ints, ...]:
        return np.nonzero(1 - np.eye(self.blocks.shape[1]))

    def estimate_indices(
        self, at_rows: Floats, at_points: Floats, weights: Floats | None = None
    ) -> Floats:
        """Return the main and total index of each column of `at_rows`, shaped (2, column)."""
        weights = np.ones_like(at_rows) if weights is None else weights
        start, end, exchanged = np.split(at_points, [len(at_rows), 2 * len(at_rows)])
        accumulated = at_rows - self.bins.compute_offsets(
            start, end, self.bins.accumulate_changes(end - start, weights)
        )

        def compute_variance(values: Floats) -> Floats:
            return np.average((values - np.average(values, 0, weights)) ** 2, 0, weights)

        def average_blocks(values: Floats) -> Floats:
            return np.average(values, 0, weights[self.blocks[:, 0]])

        block_count, size = self.blocks.shape
        # Shaped (block, receiver, donor, function).
        table = np.repeat(at_rows[self.blocks][:, :, None], size, axis=2)
        receivers, donors = self._pairs
        table[:, receivers, donors] = exchanged.reshape(block_count, size * (size - 1), -1)
        table -= table.mean(axis=2, keepdims=True)
        interaction = average_blocks(table.var(axis=1, ddof=1).sum(axis=1)) / (size - 1)
        main = average_blocks(table.mean(axis=1).var(axis=1, ddof=1)) - interaction / size
        # Blocks of dependent inputs span only part of the main effect. The accumulated local
        # effect's variance over all rows, relative to that within blocks, corrects for this.
        within = average_blocks(accumulated[self.blocks].var(axis=1, ddof=1))
        total_variance = compute_variance(at_rows)
        epsilon = 1e-12 * total_variance + 1e-300
        main = compute_variance(accumulated) * ((main + epsilon) / (within + epsilon))
        parts = np.maximum([main, main + interaction], 0)
        # A constant f has a nonzero variance due to floating-point rounding.
        varies = np.ptp(at_rows, axis=0) > 1e-13 * np.abs(at_rows).max(axis=0)
        return np.divide(parts, total_variance, out=np.zeros_like(parts), where=varies)


class _Sample:
    """The rows and draws from which the indices are estimated."""

    def __init__(
        self, posterior: Posterior, mixture: Mixture, row_indices: Ints, inputs: Ints, repeats: int
    ) -> None:
        self.posterior, self.mixture, self.inputs = posterior, mixture, inputs
        self.repeats = repeats
        self.rows = sample_rows(posterior, len(row_indices))
        self.expected, self.residual_sds = _predict_ranks(posterior, row_indices, inputs)
        self.fitted = self._compute_means(self.rows, mixture.gps)
        self.used = np.array([gp.used_inputs for gp in mixture.gps])

    def estimate_intervals(self) -> list[Floats]:
        """Return per input the (lower, estimate, upper) of its main and total index: (2, 3)."""
        cost = 1e-8 * len(self.rows) * len(self.mixture.gps[0].covariance.noise)
        with Workers(self.posterior.n_jobs).open_pool() as workers:
            return workers.map(self._estimate_input, range(len(self.inputs)), cost)

    def _estimate_input(self, position: int) -> Floats:
        (active_draws,) = np.nonzero(self.used[:, self.inputs[position]])
        if (
            not len(active_draws)
            or (design := self._build_design(position, len(self.rows), self.repeats)) is None
        ):
            return np.zeros((2, 3))
        generator, means = np.random.default_rng(position), self.fitted[design.sources]
        means[:, active_draws] = self._compute_means(
            design.points, [self.mixture.gps[draw] for draw in active_draws]
        )
        by_gp = design.estimate_indices(self.fitted, means)
        estimate = by_gp @ self.mixture.weights

        gp_indices = np.cumsum(self.mixture.weights).searchsorted(
            (np.arange(_REPLICATE_COUNT) + 0.5) / _REPLICATE_COUNT
        )
        weights = generator.exponential(size=(len(self.rows), _REPLICATE_COUNT))
        draws = design.estimate_indices(self.fitted[:, gp_indices], means[:, gp_indices], weights)
        draws += (estimate - draws.mean(axis=1))[:, None]
        # The variance given the hyperparameters comes from the draw with the median total index.
        active_draws = np.flatnonzero(by_gp[1] > 1e-12)
        is_negligible = len(self.inputs) > _LARGE_INPUT_COUNT and estimate[1] < _NEGLIGIBLE_INDEX
        if len(active_draws) and not is_negligible:
            typical = active_draws[np.argsort(by_gp[1, active_draws])[len(active_draws) // 2]]
            deviations = self._sample_deviations(position, self.mixture.gps[typical], generator)
            draws += deviations * np.isin(gp_indices, active_draws)
        lower, upper = np.quantile(draws, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2], axis=1)
        return np.c_[np.clip(lower, 0, estimate), estimate, np.maximum(upper, estimate)]

    def _sample_deviations(
        self, position: int, gp: ConditionalGP, generator: np.random.Generator
    ) -> Floats:
        """Return the indices of posterior samples of f on fewer rows, minus their median."""
        design = self._build_design(position, _JOINT_SAMPLE_ROWS)
        if design is None:
            return np.zeros((2, _REPLICATE_COUNT))
        rows = design.bins.rows
        points = np.vstack([rows, design.points])
        mean, covariance = gp.predict_joint(points, rough=True)
        noise = generator.standard_normal((len(mean), _REPLICATE_COUNT))
        f = _invert_transform(
            gp, points, (mean[:, None] + compute_pivoted_cholesky(covariance)[0] @ noise).T
        ).T
        indices = design.estimate_indices(f[: len(rows)], f[len(rows) :])
        return indices - np.median(indices, axis=1, keepdims=True)

    def _build_design(self, position: int, count: int, repeats: int = 1) -> _ExchangeDesign | None:
        rows, input = self.rows[:count], self.inputs[position]
        if np.ptp(rows[:, input]) == 0:
            return None
        # Sample each rank given the other inputs, so that independent inputs get random blocks.
        noise = np.random.default_rng(0).standard_normal((repeats, len(rows)))
        scores = self.expected[:count, position] + self.residual_sds[position] * noise
        return _ExchangeDesign.from_rows(self.posterior, rows, input, scores)

    def _compute_means(self, points: Floats, gps: list[ConditionalGP]) -> Floats:
        features = self.mixture.structure.compute_features(points)
        return np.transpose(
            [_invert_transform(gp, points, gp.predict_mean(points, None, features)) for gp in gps]
        )


def _invert_transform(gp: ConditionalGP, points: Floats, f: Floats) -> Floats:
    if gp.structure.transform is None:
        return f
    return gp.family.predict_expectation(Normal(f, 0 * f), gp.compute_noise_variance(points)).mean


def _predict_ranks(posterior: Posterior, row_indices: Ints, inputs: Ints) -> tuple[Floats, Floats]:
    """Return each input's rank as predicted from the others' ranks, and the residual sds."""
    scores, y = sample_rows(posterior, len(row_indices))[:, inputs], posterior.table.y[row_indices]
    for position, input in enumerate(inputs):
        if is_unordered(posterior, input):
            level = np.unique(scores[:, position], return_inverse=True)[1]
            scores[:, position] = (np.bincount(level, y) / np.bincount(level))[level]
    ranks = rankdata(scores, axis=0) / len(scores)
    ranks -= ranks.mean(axis=0)
    precision = np.linalg.inv(ranks.T @ ranks + len(inputs) / 12 * np.eye(len(inputs)))
    expected = ranks @ (np.eye(len(inputs)) - precision / precision.diagonal())
    return expected, (ranks - expected).std(axis=0)


def _estimate_from_gradients(posterior: Posterior) -> SobolIndices:
    values, mixture = posterior.table.population, posterior.mixture
    rows = values[sample_row_indices(posterior)[:200]]
    variances = rows.var(axis=0)

    subset = mixture.thin_draws(8)
    with Workers(posterior.n_jobs).open_pool():
        gradients = compute_gradients(subset.gps, rows[:24])[:, 0]
    total_variances = np.array(
        [_invert_transform(gp, rows, gp.predict_mean(rows)).var() or np.inf for gp in subset.gps]
    )
    draws = np.stack([gradients.mean(axis=1) ** 2, np.mean(gradients**2, axis=1)], axis=1)
    draws *= variances / total_variances[:, None, None]
    estimate = np.average(draws, 0, subset.weights)
    main, total = np.stack([draws.min(axis=0), estimate, draws.max(axis=0)], axis=1)
    return SobolIndices.from_unnormalized(main, total, linearised=True)
