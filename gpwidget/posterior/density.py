"""The posterior of a density: its mean, credible bands, marginals and samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp
from scipy.stats import qmc

from gpwidget._types import Floats, Ints
from gpwidget.families.counts import build_rate
from gpwidget.families.distributions import Distribution, Mixed, Normal
from gpwidget.inference.latent_problems import DensityProblem
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior

# The number of quadrature nodes, keyed by the number of inputs.
_NODE_COUNTS = {1: 2048, 2: 6000, 3: 12_000, 4: 16_000, 5: 16_000}
_SLICE_POINT_COUNTS = {2: 64, 3: 256, 4: 512, 5: 512}  # quadrature points over the other inputs
_BATCH_SIZE = 1 << 15
_ENVELOPE_FACTOR = 1.5
_NODES_PER_BIN = 16
_MARGIN_DRAWS = 3


@dataclass(frozen=True)
class _Nodes:
    """Quadrature nodes and `weights` for g0, with each draw's log mean rate at them."""

    values: Floats
    cells: Ints
    weights: Floats
    log_rates: Floats

    @cached_property
    def log_totals(self) -> Floats:
        return logsumexp(self.log_rates, axis=1, b=self.weights, keepdims=True)

    @cached_property
    def ratios(self) -> Floats:
        """The ratio of the mean density to g0 at each node."""
        return np.exp(self.log_rates - self.log_totals).mean(axis=0)


class DensityEstimate:
    """The average over draws of the mean of g0 exp(f), each normalised on the same nodes.

    `node_fraction` scales the number of nodes; below 1 it is faster and less accurate.
    """

    def __init__(self, mixture: Mixture, node_fraction: float = 1.0) -> None:
        problem = mixture.gps[0].problem
        assert isinstance(problem, DensityProblem)
        self.mixture, self.problem, self.cells = mixture, problem, problem.cells
        self._input_count = self.cells.low.shape[1]
        self._node_count = int(node_fraction * _NODE_COUNTS[self._input_count])

    def compute_log_density(self, values: Floats) -> Floats:
        return self.cells.reference.compute_log_density(values) + self._compute_log_ratio(values)

    def compute_log_posterior(self, values: Floats) -> tuple[Floats, Distribution]:
        """Return the log of the mean density, and the posterior of the log density."""
        f = self._predict_latent(values)
        reference = self.cells.reference.compute_log_density(values)
        means = f.mean - self._nodes.log_totals + np.maximum(reference, -1e4)
        logs = Mixed(
            (self.mixture.weights[:, None],),
            (Normal(means, self._remove_level_variance(f.variance)),),
        )
        return self._average_draws(f) + reference, logs

    def compute_marginal(self, input: int, grid: Floats) -> tuple[Floats, Distribution]:
        """Return `compute_log_posterior` for the marginal density of `input`.

        It is g0's margin times the mean ratio to g0. All of `grid` uses the same Sobol' points, so
        the quadrature error is smooth.
        """
        if self._input_count == 1:
            return self.compute_log_posterior(grid[:, None])
        count = 2 ** round(
            np.log2(
                self._node_count
                / _NODE_COUNTS[self._input_count]
                * _SLICE_POINT_COUNTS[self._input_count]
            )
        )
        uniforms = qmc.Sobol(self._input_count - 1, scramble=False).random(count) + 0.5 / count
        log_reference, values = self.cells.reference.condition_on_input(input, grid, uniforms)
        values = values.reshape(-1, self._input_count)
        cumulative = np.cumsum(
            np.exp(self._compute_log_ratio(values)).reshape(len(grid), -1) + 1e-30, axis=1
        )
        quantiles = (np.arange(_NODES_PER_BIN) + 0.5) / _NODES_PER_BIN
        node_indices = np.array([np.searchsorted(row, quantiles * row[-1]) for row in cumulative])
        node_indices += count * np.arange(len(grid))[:, None]

        def compute_variances(gp: ConditionalGP) -> Floats:
            """Return the variance of each slice's log mass, by the delta method."""
            points = self.cells.clip_values(values[node_indices.ravel()])
            blocks = gp.predict_joint(points)[1].reshape(2 * node_indices.shape)
            return np.einsum("ijik->i", blocks) / _NODES_PER_BIN**2

        subset = self.mixture.thin_draws(_MARGIN_DRAWS)
        variance = self._remove_level_variance(
            np.mean(subset.map_draws(compute_variances, 0.01), axis=0)
        )
        variance = gaussian_filter1d(variance, 2)  # smooths the quadrature error
        log_mean = log_reference + np.log(cumulative[:, -1] / count)
        centre = log_mean - build_rate(Normal(0 * variance, variance)).log_mean
        return log_mean, Normal(centre, variance)

    def compute_loo_log_density(self, values: Floats) -> Floats:
        """Return the log density at training `values`, each removed from its cell's count."""
        counts, rows = self.problem.observations, len(self.problem.table.y)
        cell_indices = np.arange(len(counts))

        def compute_log_change(gp: ConditionalGP) -> Floats:
            cavity = gp.conditional.compute_loo_moments()
            left_out_f = counts.compute_row_cavities(
                cell_indices, np.minimum(counts.y, 1), np.zeros(len(cell_indices)), Normal(*cavity)
            )
            full_f = counts.compute_tilted(*cavity)
            return (
                build_rate(left_out_f).log_mean
                - build_rate(Normal(full_f.mean, full_f.variance)).log_mean
            )

        changes = np.mean(self.mixture.map_draws(compute_log_change, 1e-3), axis=0)
        return self.compute_log_density(values) + changes[self.cells.find_cells(values)] + 1 / rows

    def compute_mass_above(self, log_densities: Floats) -> Floats:
        """Return the probability mass where the log density exceeds each of `log_densities`."""
        nodes = self._nodes
        node_logs = self.cells.reference.compute_log_density(nodes.values) + np.log(
            nodes.ratios + 1e-300
        )
        order = np.argsort(-node_logs)
        masses = np.cumsum((nodes.weights * nodes.ratios)[order])
        return np.interp(-log_densities, -node_logs[order], masses)

    def draw_samples(self, count: int, generator: np.random.Generator) -> Floats:
        """Draw `count` rows by rejection, with an envelope proportional to g0 in each cell."""
        cells, accepted = self.cells, [np.empty((0, self._input_count))]
        upper_bounds = np.zeros(len(cells.counts))
        np.maximum.at(upper_bounds, self._nodes.cells, _ENVELOPE_FACTOR * self._nodes.ratios)
        envelope = cells.masses * upper_bounds
        while (remaining := count - sum(map(len, accepted))) > 0:
            size = min(int(1.2 * remaining * envelope.sum()) + 8, _BATCH_SIZE)
            cell = generator.choice(len(envelope), size, p=envelope / envelope.sum())
            values = cells.map_from_unit_cube(cell, generator.random((size, self._input_count)))
            thresholds = generator.random(size) * upper_bounds[cell]
            accepted.append(values[thresholds < np.exp(self._compute_log_ratio(values))])
        return np.vstack(accepted)[:count]

    @cached_property
    def _nodes(self) -> _Nodes:
        values, cells, weights = self.cells.build_quadrature(
            self._node_count, grid=self._input_count <= 2
        )
        return _Nodes(values, cells, weights, build_rate(self._predict_latent(values)).log_mean)

    def _predict_latent(self, values: Floats) -> Normal:
        return self.mixture.predict_latent(self.cells.clip_values(values))

    def _remove_level_variance(self, variances: Floats) -> Floats:
        """Subtract 1 / n, the variance of f's constant, which normalisation cancels."""
        return np.maximum(variances - 1 / len(self.problem.table.y), 0)

    def _compute_log_ratio(self, values: Floats) -> Floats:
        batches = np.split(values, range(_BATCH_SIZE, len(values), _BATCH_SIZE))
        return np.concatenate(
            [self._average_draws(self._predict_latent(batch)) for batch in batches]
        )

    def _average_draws(self, f: Normal) -> Floats:
        log_ratios = build_rate(f).log_mean - self._nodes.log_totals
        return logsumexp(log_ratios, axis=0, b=self.mixture.weights[:, None])


@cache_per_posterior
def get_density_estimate(posterior: Posterior) -> DensityEstimate:
    return DensityEstimate(posterior.mixture)


def compute_density_band(log_mean: Floats, logs: Distribution, level: float) -> Floats:
    """Return the mean density and the bounds of its central interval, shaped (3, row)."""
    return np.exp(
        [log_mean, logs.compute_quantile((1 - level) / 2), logs.compute_quantile((1 + level) / 2)]
    )
