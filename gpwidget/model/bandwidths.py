"""A bandwidth prior in the form that the sampler uses: densities on log a²."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.geometry import Pairs
from gpwidget.model.kernels import Stationary
from gpwidget.model.log_priors import BY_SIZE, BY_WEIGHT, LogPrior


@dataclass(frozen=True)
class Bandwidths:
    """log a_j² is the sum of a `shared` coordinate and block j's `per_block` one, if present."""

    shared: LogPrior | None = None
    per_block: LogPrior | None = None
    selects: bool = False
    excluded_scale: float = 0.0
    concentration: tuple[float, ...] = ()  # the Dirichlet concentration of each block's weight
    affinity: float = 0.0  # b0 in the prior factor exp(-b0 / v), with v the kernel affinity

    @property
    def is_coupled(self) -> bool:
        """Whether included inputs share a scale or Dirichlet weights, so no a_j can be near 0."""
        return bool(self.per_block and (self.shared or self.concentration))

    def list_priors(self, block_count: int) -> list[LogPrior]:
        return [
            *([self.shared] if self.shared else []),
            *([self.per_block] * block_count if self.per_block else []),
        ]

    def compute_precisions(self, coordinates: Floats) -> Floats:
        """Return a² along the last axis: per block, shared, or 1 if there is no bandwidth."""
        if self.per_block is None:
            return np.exp(coordinates) if self.shared else np.ones((*coordinates.shape[:-1], 1))
        if self.shared:
            coordinates = coordinates[..., :1] + coordinates[..., 1:]
        precisions = np.exp(coordinates)
        if self.excluded_scale:
            precisions[coordinates == -np.inf] = self.excluded_scale**2
        return precisions

    def compute_overall_t(self, coordinates: Floats) -> Floats:
        """Return the harmonic mean of t = 1 / a² over the included inputs, or NaN if none is."""
        precisions = self.compute_precisions(coordinates)
        included = np.isfinite(coordinates[..., -precisions.shape[-1] :])
        with np.errstate(invalid="ignore"):
            return included.sum(axis=-1) / (precisions * included).sum(axis=-1)

    def draw_weighted_samples(self, block_count: int, count: int) -> tuple[Floats, Floats]:
        """Return importance samples of the prior without its affinity factor, and log weights."""
        if self.per_block is None:
            assert self.shared
            grid, log_mass = self.shared.compute_grid(count)
            return grid[:, None], log_mass
        rng = np.random.default_rng(0)
        sizes, log_weights = np.full(count, block_count), np.full(count, -np.log(count))
        if self.selects:
            # The affinity factor favours small subsets, so those are oversampled.
            size_weights = 1 / np.arange(1, block_count + 2)
            sizes = rng.choice(block_count + 1, count, p=size_weights / size_weights.sum())
            log_weights -= np.log(size_weights[sizes] / size_weights.mean())
        included = rng.random((count, block_count)).argsort(axis=1) < sizes[:, None]
        block_coordinates = self.per_block.draw_samples(rng, (count, block_count))
        if self.per_block.rescaling == BY_WEIGHT:
            weights = rng.gamma(self.concentration, size=block_coordinates.shape) * included
            block_coordinates *= weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        block_coordinates[~included] = -np.inf
        if self.shared is None:
            return block_coordinates, log_weights
        shared = self.shared.draw_samples(rng, (count,))
        if self.shared.rescaling == BY_SIZE:
            shared /= np.maximum(sizes, 1)
        return np.c_[shared, block_coordinates], log_weights

    def compute_log_affinity_factors(
        self, kernel: Stationary, pairs: Pairs, draws: Floats
    ) -> Floats:
        if not self.affinity:
            return np.zeros(len(draws))
        pairs = pairs.thin_pairs(256)
        affinities = (
            kernel.compute_correlations(self.compute_precisions(draws) @ pairs.squared_distances)
            @ pairs.weights
        )
        return -self.affinity / np.maximum(affinities, 1e-300)

    def compute_log_normaliser(self, kernel: Stationary, pairs: Pairs) -> float:
        """Return the log normalising constant, which depends on the kernel and the scaling."""
        if self.per_block is not None and not self.affinity:
            return 0.0
        draws, log_weights = _draw_normaliser_samples(self, len(pairs.squared_distances))
        factors = self.compute_log_affinity_factors(kernel, pairs, draws)
        return float(np.logaddexp.reduce(log_weights + factors))


@lru_cache(maxsize=2)
def _draw_normaliser_samples(bandwidths: Bandwidths, block_count: int) -> tuple[Floats, Floats]:
    """Return importance samples and log weights, cached so that all scalings share them."""
    is_narrow = bandwidths.per_block and not bandwidths.selects
    return bandwidths.draw_weighted_samples(block_count, 128 if is_narrow else 512)
