"""Predictions averaged over a representative subset of the draws."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.families.distributions import Distribution, Mixed, Normal
from gpwidget.families.family import Family
from gpwidget.families.gaussian import Gaussian
from gpwidget.model.settings import check_choice
from gpwidget.posterior import batched_prediction
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.groups.population import marginalise_groups
from gpwidget.posterior.influence.slopes import compute_gradients, is_differentiable
from gpwidget.posterior.joint import JointPredictor, check_matrix_size
from gpwidget.posterior.query_cache import QueryCache
from gpwidget.runtime.blas import single_threaded_blas
from gpwidget.runtime.cluster import Cluster
from gpwidget.runtime.memory import check_available_memory
from gpwidget.runtime.tasks import split_range
from gpwidget.runtime.workers import Workers

R = TypeVar("R")

KINDS = ("prediction", "confidence")
_BATCH_ENTRIES = 1 << 25
# The minimum task duration, in nominal seconds, that offsets a cluster's communication overhead.
_MIN_CLUSTER_SECONDS = 0.05


def select_representatives(pool: Floats, count: int) -> Ints:
    """Return `count` row indices whose moments match those of `pool`, by greedy exchange."""
    if len(pool) <= count:
        return np.arange(len(pool))
    sds = pool.std(axis=0)
    z = (pool - pool.mean(axis=0))[:, sds > 0] / sds[sds > 0]
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    whitened = (z @ axes / np.sqrt(np.abs(variances) + 0.01))[:, -20:]
    moments = np.hstack([z, whitened, 0.5 * (whitened**2 - np.mean(whitened**2, axis=0))])
    squares = np.vecdot(moments, moments)
    chosen = np.zeros(count, np.intp)
    total, penalty = np.zeros(moments.shape[1]), np.zeros(len(pool))
    for sweep in range(3 if count < 50 else 1):
        for index in range(count):
            if sweep:
                total -= moments[chosen[index]]
                penalty[chosen[index]] = 0
            chosen[index] = np.argmin(squares + moments @ (2 * total) + penalty)
            total += moments[chosen[index]]
            penalty[chosen[index]] = np.inf
    return chosen


class Mixture:
    """Results are on the response's scale, whatever the family and each draw's transform.

    Draws of one family, including its transform, have equal weights. `family_weights` are by
    default proportional to the draw counts. `family`, if given, overrides that of each draw.
    """

    def __init__(
        self,
        gps: list[ConditionalGP],
        n_jobs: int | None = None,
        family_weights: Mapping[Family, float] | None = None,
        family: Family | None = None,
    ) -> None:
        self.gps, self.n_jobs, self._family = gps, n_jobs, family
        self.families = [family or gp.family for gp in gps]
        self.family_indices = {
            kind: np.flatnonzero([other == kind for other in self.families])
            for kind in dict.fromkeys(self.families)
        }
        self.family_weights = family_weights or {
            kind: len(indices) for kind, indices in self.family_indices.items()
        }
        weights = np.array(
            [self.family_weights[kind] / len(self.family_indices[kind]) for kind in self.families]
        )
        self.weights = weights / weights.sum()
        self.structure = gps[0].structure
        # Whether the response's mean is f itself.
        self.is_linear = list(self.family_indices) == [Gaussian()]
        self._is_calibrated = not gps[0].conditional.label
        self._cache = QueryCache()

    def with_family(self, family: Family) -> "Mixture":
        """Return a mixture with the same draws and query cache, under another `family`."""
        mixture = Mixture(self.gps, self.n_jobs, family=family)
        mixture._cache = self._cache
        return mixture

    def thin_draws(self, count: int) -> "Mixture":
        """Return a mixture of about `count` draws, which preserves each transform's weight."""
        if count >= len(self.gps):
            return self
        kept = [
            p[: max(round(count * self.weights[p].sum()), 1)] for p in self.family_indices.values()
        ]
        gps = [self.gps[index] for index in np.sort(np.concatenate(kept))]
        return Mixture(gps, self.n_jobs, self.family_weights, self._family)

    def map_draws(self, task: Callable[[ConditionalGP], R], seconds: float) -> list[R]:
        """Return `task(gp)` for every draw, in parallel if `seconds` per task is large enough."""
        if seconds < 1e-4:
            return [task(gp) for gp in self.gps]
        if seconds < 2e-3:
            with single_threaded_blas:
                return [task(gp) for gp in self.gps]
        with Workers(self.n_jobs).open_pool() as workers:
            return workers.map(task, self.gps, seconds)

    @cached_property
    def _batched(self) -> batched_prediction.BatchedPredictor | None:
        return batched_prediction.BatchedPredictor.from_gps(self.gps)

    def predict_mean(self, values: Floats) -> Floats:
        if not self.is_linear:
            return self.map_batches(
                lambda rows: self.predict_distribution(values[rows], "confidence").mean, values
            )
        return self.map_batches(
            lambda rows: self.weights @ self.predict_latent_mean(values[rows]), values
        )

    def predict_latent_mean(self, values: Floats) -> Floats:
        return self._compute_moments(values, variance=False)[:, 0]

    def predict_latent(self, values: Floats) -> Normal:
        """Return f on each draw's scale, shaped (draw, row). Use `map_batches` for many rows."""
        compute = partial(self._compute_moments, variance=True)
        return Normal(*self._cache.get_or_compute("moments", values, compute).swapaxes(0, 1))

    def predict_distribution(
        self,
        values: Floats,
        kind: str,
        noise_sd: Floats | None = None,
        offsets: float | Floats = 0.0,
        trials: float | Floats = 1.0,
        f: Normal | None = None,
    ) -> Mixed:
        """Return the distribution of a new response or, for "confidence", of its mean. `offsets`
        add to the typical offset. `f`, if given, is the result of `predict_latent`."""
        noise, f = self._compute_noise(values, kind, noise_sd), f or self.predict_latent(values)
        f = Normal(f.mean + offsets, f.variance)
        if self.gps[0].problem.table.schema.ids:
            group_variance, new_group_variance = np.swapaxes(
                [gp.compute_group_variances(values) for gp in self.gps], 0, 1
            )
            f = Normal(f.mean, f.variance, new_group_variance)
            f, noise = marginalise_groups(self.families[0], f, noise, group_variance, kind)
        if noise_sd is None or not self._is_transformed or kind == "confidence":
            return self.build_distribution(f, noise, kind, trials)
        # Known noise is in y's units, so it adds to the mean, which is taken to be normal.
        means = self.build_distribution(f, noise, "confidence")
        parts = (Normal(part.mean, part.variance + noise_sd**2) for part in means.parts)
        return Mixed(means.weights, tuple(parts))

    def build_distribution(
        self, f: Normal, noise: Floats, kind: str, trials: float | Floats = 1.0
    ) -> Mixed:
        """Return the predictive distribution from arrays shaped (draw, row)."""
        moments = np.broadcast_arrays(f.mean, f.variance, f.prior_variance)
        parts = (
            _predict_by_kind(
                family,
                Normal(*(moment[indices] for moment in moments)),
                noise[indices],
                kind,
                trials,
            )
            for family, indices in self.family_indices.items()
        )
        return Mixed(
            tuple(self.weights[p, None] for p in self.family_indices.values()), tuple(parts)
        )

    def map_batches(
        self, compute: Callable[[slice], Floats], values: Floats, entries_per_row: int = 1
    ) -> Floats:
        """Concatenate `compute` over slices of the rows, sized to bound the memory when every draw
        gives `entries_per_row` values per row."""
        size = 1 + _BATCH_ENTRIES // (16 * entries_per_row * len(self.gps) + values.shape[1])
        if len(values) <= size:
            return compute(slice(None))
        return np.concatenate([compute(rows) for rows in split_range(len(values), size)])

    def predict_covariance(
        self,
        values: Floats,
        kind: str,
        noise_sd: Floats | None = None,
        offsets: float | Floats = 0.0,
    ) -> tuple[Floats, Floats]:
        check_matrix_size(len(values))
        noise = self._compute_noise(values, kind, noise_sd)
        joint = self._build_joint_predictor(values)
        means, total = np.empty((len(self.gps), len(values))), np.zeros(2 * (len(values),))
        f = self.predict_latent(values)
        with Workers(self.n_jobs).open_pool():
            for index, (gp, family) in enumerate(zip(self.gps, self.families, strict=True)):
                assert isinstance(family, Gaussian)
                draw_f = Normal(f.mean[index] + offsets, f.variance[index])
                expected = family.predict_expectation(draw_f, noise[index])
                means[index] = expected.mean
                joint.add_covariance(gp, np.sqrt(self.weights[index]) * expected.hermite, total)
        mean = self.weights @ means
        total = np.tril(total) + np.tril(total, -1).T
        deviations = np.sqrt(self.weights)[:, None] * (means - mean)
        total += deviations.T @ deviations
        np.fill_diagonal(
            total, self.predict_distribution(values, kind, noise_sd, offsets, f=f).variance
        )
        return mean, total

    def draw_samples(
        self,
        values: Floats,
        count: int,
        generator: np.random.Generator,
        kind: str,
        noise_sd: Floats | None = None,
        offsets: float | Floats = 0.0,
        trials: float | Floats = 1.0,
    ) -> Floats:
        size = 8.0 * len(values) * (4 * count + 2 * len(self.gps))
        check_available_memory(
            size, f"Drawing {count:,} samples of {len(values):,} rows", "fewer of either"
        )
        if kind == "prediction" and noise_sd is not None and self._is_transformed:
            means = self.draw_samples(values, count, generator, "confidence")
            return generator.normal(means, noise_sd[:, None])
        noise = self._compute_noise(values, kind, noise_sd)
        draw_indices = generator.choice(len(self.gps), count, p=self.weights)
        samples, joint = np.empty((len(values), count)), self._build_joint_predictor(values)
        for index in np.unique(draw_indices):
            is_selected, gp, family = draw_indices == index, self.gps[index], self.families[index]
            with single_threaded_blas:
                f = joint.draw_latent(gp, int(is_selected.sum()), generator).T
                f = (
                    family.transform_draws(f, partial(_compute_latent_moments, joint, gp))
                    if kind == "prediction"
                    else f
                )
            given_f = _predict_by_kind(
                family, Normal(f + offsets, 0 * f), noise[index], kind, trials
            )
            samples[:, is_selected] = given_f.draw_sample(generator).T
        return samples

    def predict_gradient(self, values: Floats, sd: bool) -> Floats | tuple[Floats, Floats]:
        """Return the gradient, and its sd over the differentiable draws; inf if there is none."""
        smooth = np.array([is_differentiable(gp) for gp in self.gps])
        smooth |= ~smooth.any()

        def compute_batch(rows: slice) -> Floats:
            with Workers(self.n_jobs).open_pool():
                results = compute_gradients(self.gps, values[rows], sd)
            mean = np.tensordot(self.weights, results[:, 0], 1)
            if not sd:
                return mean
            squares = (results[:, 1] + (results[:, 0] - mean) ** 2)[smooth]
            return np.hstack([mean, np.sqrt(np.average(squares, 0, self.weights[smooth]))])

        result = self.map_batches(
            compute_batch, values, values.shape[1] + sum(map(len, self.gps[0].scales))
        )
        return (result[:, : values.shape[1]], result[:, values.shape[1] :]) if sd else result

    @cached_property
    def _is_transformed(self) -> bool:
        return any(gp.structure.transform for gp in self.gps)

    def _build_joint_predictor(self, values: Floats) -> JointPredictor:
        return JointPredictor(self.gps[0], values)

    def _compute_moments(self, values: Floats, variance: bool) -> Floats:
        """Return f's moments, shaped (draw, moment, row). An active cluster splits the rows."""
        if 0 < len(values) <= batched_prediction.MAX_ROWS and self._batched:
            return self._batched.predict_moments(values, variance)
        size = len(self.gps[0].covariance.noise)
        seconds = len(values) * size * (2e-9 + 2e-11 * variance * size)
        cluster = Cluster.get_active() if seconds * len(self.gps) > _MIN_CLUSTER_SECONDS else None
        if cluster is None:
            features = self.structure.compute_features(values)
            return np.array(
                self.map_draws(
                    lambda gp: _compute_gp_moments(variance, gp, values, features), seconds
                )
            )
        order = self.gps[0].sort_by_partition(values)
        parts = [values[rows] for rows in np.array_split(order, min(2 * cluster.size, len(order)))]
        results = cluster.map(partial(_compute_worker_moments, variance), self.gps, parts)
        return np.concatenate(results, axis=-1)[..., np.argsort(order)]

    def _compute_noise(self, values: Floats, kind: str, noise_sd: Floats | None) -> Floats:
        check_choice("kind", kind, KINDS)
        shape = len(self.gps), len(values)
        if kind == "confidence" and self.is_linear:
            return np.zeros(shape)
        if noise_sd is not None and not self._is_transformed:
            return np.broadcast_to(noise_sd**2 + self.gps[0].problem.extra_variance, shape)
        if self.gps[0].problem.table.noise_sd is not None:
            raise ValueError(
                "This model was fitted with known noise per row. Give noise_sd for the new rows "
                'too, or ask for kind="confidence".'
            )
        if not self._is_calibrated:
            # Each draw estimates its variance inflation on first use, so do that in parallel.
            rows = len(self.gps[0].covariance.noise)
            self._is_calibrated = bool(
                self.map_draws(lambda gp: gp.variance_inflation, 1e-9 * rows**2)
            )
        return self._cache.get_or_compute("noise", values, self._compute_noise_variances)

    def _compute_noise_variances(self, values: Floats) -> Floats:
        """Return the noise variances, shaped (draw, row), computing one basis per structure."""
        structures = {id(gp.structure): gp.structure for gp in self.gps}
        bases = {
            key: structure.compute_noise_basis(values) for key, structure in structures.items()
        }
        return np.array(
            [gp.compute_noise_variance(values, bases[id(gp.structure)]) for gp in self.gps]
        )


def _predict_by_kind(
    family: Family, f: Normal, noise: Floats, kind: str, trials: float | Floats
) -> Distribution:
    if kind == "confidence":
        return family.predict_expectation(f, noise)
    return family.predict_response(f, noise, trials)


def _compute_latent_moments(joint: JointPredictor, gp: ConditionalGP) -> Normal:
    f = joint.compute_moments(gp)
    return Normal(f.mean, f.variance, gp.compute_group_variances(joint.values)[1])


def _compute_gp_moments(
    variance: bool, gp: ConditionalGP, values: Floats, features: list[Floats]
) -> tuple[Floats, ...]:
    return (
        gp.predict_moments(values, None, features)
        if variance
        else (gp.predict_mean(values, None, features),)
    )


def _compute_worker_moments(variance: bool, gps: list[ConditionalGP], values: Floats) -> Floats:
    features = gps[0].structure.compute_features(values)
    return np.array([_compute_gp_moments(variance, gp, values, features) for gp in gps])
