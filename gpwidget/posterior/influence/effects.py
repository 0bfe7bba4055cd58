"""The curve of f along one input, with the other inputs averaged out or held fixed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import brentq
from scipy.special import ndtr, owens_t

from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Distribution, Mixed, Normal
from gpwidget.posterior.addends import Addend, list_periods, mask_features
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.groups.population import marginalise_groups
from gpwidget.posterior.influence.ale_bins import ALEBins
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import (
    find_branch_cuts,
    is_unordered,
    replace_column,
    sample_row_indices,
    sample_rows,
    unwrap_rows,
    unwrap_values,
)
from gpwidget.runtime.tasks import split_range

ACCUMULATED, SLICE = "accumulated local effect", "slice"
MAX_GRID_POINTS = 10_000
_GRID_POINTS = 101
_MAX_DISCRETE_VALUES = 10
_MAX_DRAWS = 32
_SAMPLE_SIZE = 240
_ROWS_PER_GRID_POINT = 12
_GRID_BATCH_SIZE = 128
_MAX_NARROW_INPUTS = 500
_CORRELATION_DRAWS = 8


@dataclass(frozen=True)
class Curve:
    """An effect curve: `f` is the mean response on `grid`, and `observation` a new response."""

    grid: Floats
    estimand: str
    f: Distribution
    observation: Distribution

    @property
    def mean(self) -> Floats:
        return self.f.mean


@cache_per_posterior
def compute_typical_row(posterior: Posterior) -> Floats:
    """Return each input's median, or mode for a factor, with group ids set to `POPULATION`."""
    values = posterior.table.population
    rows = values[sample_row_indices(posterior)[: max(2_000_000 // values.shape[1], 100)]]
    row = np.median(unwrap_rows(posterior, rows), axis=0)
    for input, (_, period) in find_branch_cuts(posterior).items():
        row[input] -= period * np.floor((row[input] - values[:, input].min()) / period)
    for input in posterior.table.schema.levels.keys() - posterior.table.schema.ids:
        row[input] = np.bincount(rows[:, input].astype(np.intp)).argmax()
    return row


def build_default_grid(posterior: Posterior, input: int) -> Floats:
    """Return the distinct values of a factor or a discrete number, or else a uniform grid.

    The uniform grid spans the data, with at least 12 points per cycle of a periodic term.
    """
    column = unwrap_values(posterior, input, posterior.table.values[:, input])
    distinct = np.unique(column)
    is_discrete = len(distinct) <= min(_MAX_DISCRETE_VALUES, max(len(column) // 2, 1))
    if is_discrete or input in posterior.table.schema.levels:
        return distinct
    cycles = np.ptp(column) / min(list_periods(posterior, input), default=np.inf)
    count = int(np.clip(12 * cycles + 1, _GRID_POINTS, 2001))
    return np.linspace(column.min(), column.max(), count)


def check_grid_size(count: int) -> None:
    if not 0 < count <= MAX_GRID_POINTS:
        raise ValueError(f"grid must have 1 to {MAX_GRID_POINTS:,} values, not {count:,}.")


def compute_effect_curve(
    posterior: Posterior,
    input: int,
    at: Mapping[int, float] | None = None,
    grid: Floats | None = None,
    mixture: Mixture | None = None,
    component: Addend | None = None,
) -> Curve:
    """Return the posterior of one input's curve, in raw values and on the response's scale.

    Without `at`, it is the accumulated local effect, shifted so that its mean over the rows is that
    of f. With `at` it is f itself, with unnamed inputs as in `compute_typical_row`. Under a link or
    a transform the curve is the response's mean, averaged over the other inputs' contributions.

    The curve of a `component` is centred on its mean over the rows and stays on the link scale.
    Under a transform it is rescaled to y's units by the slope at the mean response.
    """
    grid = build_default_grid(posterior, input) if grid is None else np.asarray(grid, dtype=float)
    check_grid_size(len(grid))
    table = posterior.table
    at = {} if at is None and input in table.schema.ids else at
    rows, accumulates = _sample_curve_rows(posterior), _is_accumulated(posterior, input, at)
    mixture = mixture or posterior.mixture
    mixture = mixture.thin_draws(_MAX_DRAWS) if accumulates else mixture

    batches = [
        _build_design(posterior, rows, input, at, grid[batch], component).compute_moments(
            mixture, component
        )
        for batch in split_range(len(grid), _GRID_BATCH_SIZE)
    ]
    means, variances, noise, group_variance = np.concatenate(batches, axis=2)
    if table.noise_sd is not None:
        noise = noise * np.mean(posterior.result.problem.known_noise_sd**2)

    estimand = ACCUMULATED if at is None else SLICE
    if component is not None:
        units = np.array([[gp.problem.compute_response_unit(gp.structure)] for gp in mixture.gps])
        distribution = Mixed(
            (mixture.weights[:, None],), (Normal(means * units, variances * units**2),)
        )
        return Curve(grid, estimand, distribution, distribution)
    if accumulates and not mixture.is_linear:
        offsets = _compute_offsets(posterior, mixture, rows, input)
        for family, indices in mixture.family_indices.items():
            f = Normal(means[indices], variances[indices])
            f = family.average_over_offsets(f, noise[indices], offsets[indices])
            means[indices], variances[indices] = f.mean, f.variance
    f, family = Normal(means, variances), mixture.families[0]
    mean, observation = (
        mixture.build_distribution(
            *marginalise_groups(family, f, noise, group_variance, kind), kind
        )
        for kind in ("confidence", "prediction")
    )
    return Curve(grid, estimand, mean, observation)


def compute_pointwise_level(
    posterior: Posterior,
    input: int,
    at: Mapping[int, float] | None,
    grid: Floats,
    level: float,
    component: Addend | None = None,
) -> float:
    """Return the pointwise level that gives the curve's band a simultaneous coverage of `level`.

    The curve leaves the band only if it starts outside or crosses a bound between two adjacent
    grid values. The sum of those probabilities is the bound of Hunter (1976) and Worsley (1982),
    which is nearly exact for a smooth curve.
    """
    grid, rows = np.unique(unwrap_values(posterior, input, grid)), _sample_curve_rows(posterior)
    if len(grid) == 1:
        return level
    mixture = posterior.mixture.thin_draws(_CORRELATION_DRAWS)
    designs = (
        _build_design(posterior, rows, input, at, grid[batch.start : batch.stop + 1], component)
        for batch in split_range(len(grid) - 1, _GRID_BATCH_SIZE)
    )
    angles = np.hstack([design.compute_angles(mixture, component) for design in designs])

    def compute_excess(score: float) -> float:
        crossings = 4 * mixture.weights @ owens_t(score, np.tan(angles / 2)).sum(axis=1)
        return float(2 * ndtr(-score) + crossings - (1 - level))

    return float(1 - 2 * ndtr(-brentq(compute_excess, 0, 40)))


@dataclass(frozen=True)
class _Design:
    """The curve is `weights @ f(points)`, so that each draw's posterior of it is Gaussian."""

    points: Floats
    weights: Floats  # (grid, point)
    noise_weights: Floats  # shaped (grid, point); averages the noise variance

    @classmethod
    def from_points(cls, points: Floats) -> "_Design":
        return cls(points, np.eye(len(points)), np.eye(len(points)))

    def subtract_mean(self, rows: Floats) -> "_Design":
        average = np.full((len(self.weights), len(rows)), 1 / len(rows))
        return _Design(
            np.vstack([self.points, rows]),
            np.hstack([self.weights, -average]),
            np.hstack([self.noise_weights, 0 * average]),
        )

    def compute_moments(self, mixture: Mixture, addend: Addend | None) -> Floats:
        """Return f's mean, and the f, noise and group variances, shaped (4, draw, grid)."""
        features = mask_features(mixture.structure.compute_features(self.points), addend)
        joint_features = mask_features(mixture.gps[0].compute_joint_features(self.points), addend)
        component = addend.component if addend else None

        def compute_draw_moments(gp: ConditionalGP) -> tuple[Floats, ...]:
            mean = self.weights @ gp.predict_mean(self.points, component, features)
            variance = gp.compute_sum_variances(
                self.points, self.weights, component, joint_features
            )
            variances = (
                gp.compute_noise_variance(self.points),
                gp.compute_group_variances(self.points)[0],
            )
            return mean, variance, *(self.noise_weights @ values for values in variances)

        size = len(mixture.gps[0].covariance.noise) + len(self.points)
        return np.stack(
            mixture.map_draws(compute_draw_moments, 3e-9 * len(self.points) * size), axis=1
        )

    def compute_angles(self, mixture: Mixture, addend: Addend | None) -> Floats:
        """Return the arccosine of the correlation of adjacent grid values, shaped (draw, pair)."""
        weights = np.vstack([self.weights, np.diff(self.weights, axis=0)])
        features = mask_features(mixture.gps[0].compute_joint_features(self.points), addend)
        component = addend.component if addend else None
        variances = mixture.map_draws(
            lambda gp: gp.compute_sum_variances(self.points, weights, component, features), 0.01
        )
        sds, differences = np.split(np.sqrt(variances), [len(self.weights)], axis=1)
        distances = (differences**2 - np.diff(sds) ** 2) / (2 * sds[:, 1:] * sds[:, :-1] + 1e-300)
        return np.arccos(1 - np.clip(distances, 0, 2))


def _sample_curve_rows(posterior: Posterior) -> Floats:
    is_wide = posterior.table.values.shape[1] > _MAX_NARROW_INPUTS
    return sample_rows(posterior, _SAMPLE_SIZE // 5 if is_wide else _SAMPLE_SIZE)


def _is_accumulated(posterior: Posterior, input: int, at: Mapping[int, float] | None) -> bool:
    """Return True if the curve averages over other inputs, and False for a slice."""
    table = posterior.table
    has_other_inputs = table.varying.sum() > table.varying[input]
    return at is None and input not in table.schema.ids and bool(has_other_inputs)


def _build_design(
    posterior: Posterior,
    rows: Floats,
    input: int,
    at: Mapping[int, float] | None,
    grid: Floats,
    component: Addend | None,
) -> _Design:
    if _is_accumulated(posterior, input, at):
        design = _build_ale_design(posterior, rows, input, unwrap_values(posterior, input, grid))
    else:
        row = compute_typical_row(posterior).copy()
        row[list(at or {})] = list((at or {}).values())
        design = _Design.from_points(replace_column(np.tile(row, (len(grid), 1)), input, grid))
    return design if component is None else design.subtract_mean(rows)


def _build_ale_design(posterior: Posterior, rows: Floats, input: int, grid: Floats) -> _Design:
    count = len(rows)
    if not posterior.table.varying[input]:
        average = np.full((len(grid), count), 1 / count)
        return _Design(rows, average, average)
    added = posterior.table.population[_find_unsampled_rows(posterior, rows, input)]
    rows = np.vstack([rows, unwrap_rows(posterior, added)])
    bins = ALEBins.from_rows(posterior, rows, input)
    start, end = np.split(np.eye(2 * len(rows)), 2)
    nodes = bins.accumulate_changes(end - start)
    nodes += bins.compute_offsets(start, end, nodes)[:count].mean(axis=0)
    if not is_unordered(posterior, input):
        return _interpolate_nodes(bins, nodes, grid)
    if not np.isin(grid, bins.nodes).all():
        raise ValueError("A level that training lacked has no rows to average over; give at=.")
    at_level = bins.points[:, input] == grid[:, None]
    node = (bins.nodes == grid[:, None]).argmax(axis=1)
    return _Design(bins.points, nodes[node], at_level / at_level.sum(axis=1, keepdims=True))


def _compute_offsets(posterior: Posterior, mixture: Mixture, rows: Floats, input: int) -> Floats:
    """Return the other inputs' centred contribution to f, shaped (draw, row)."""
    if np.ptp(rows[:, input]) == 0:
        offsets = mixture.predict_latent_mean(rows)
    else:
        bins = ALEBins.from_rows(posterior, rows, input)
        start, end = np.split(mixture.predict_latent_mean(bins.points).T, 2)
        offsets = bins.compute_offsets(start, end, bins.accumulate_changes(end - start)).T
    return offsets - offsets.mean(axis=1, keepdims=True)


def _find_unsampled_rows(posterior: Posterior, rows: Floats, input: int) -> Ints:
    """Return indices of rows with the levels or extremes of `input` that `rows` lacks."""
    first = posterior.result.problem.groups.first
    column = unwrap_values(posterior, input, posterior.table.values[first, input])
    required = np.array([column.argmin(), column.argmax()])
    if is_unordered(posterior, input):
        required = np.unique(column, return_index=True)[1]
    return first[required[~np.isin(column[required], rows[:, input])]]


def _interpolate_nodes(bins: ALEBins, nodes: Floats, grid: Floats) -> _Design:
    """Interpolate `nodes` linearly, and add the curvature of a few rows in each step."""
    steps = np.clip(np.searchsorted(bins.nodes, grid) - 1, 0, len(bins.parents) - 1)
    fractions = (grid - bins.nodes[steps]) / np.diff(bins.nodes)[steps]
    # Beyond the end nodes, evaluate f at the sampled rows instead of extrapolating linearly.
    fractions = np.clip(fractions, 0, 1)
    weights = (1 - fractions[:, None]) * nodes[steps] + fractions[:, None] * nodes[steps + 1]
    points, averages = [bins.points], []
    for index, step in enumerate(steps):
        members = np.flatnonzero(bins.step == step)[:_ROWS_PER_GRID_POINT]
        weights[index, members] -= (1 - fractions[index]) / len(members)
        weights[index, len(bins.rows) + members] -= fractions[index] / len(members)
        points.append(replace_column(bins.rows[members], bins.input, grid[index]))
        averages.append(np.full((1, len(members)), 1 / len(members)))
    average = block_diag(*averages)
    return _Design(np.vstack(points), np.c_[weights, average], np.c_[0 * weights, average])
