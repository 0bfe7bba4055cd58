"""Per posterior draw, the moments of f at new rows and its covariance with a fixed set of rows."""

from functools import cached_property

import numpy as np

from gpwidget._types import Floats
from gpwidget.posterior.batched_prediction import BatchedPredictor
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.mixture import Mixture
from gpwidget.solvers.dense import Dense

_MAX_BATCHED_ENTRIES = 8_000  # rows times features; beyond it, batching saves no time


class LatentMoments:
    """The moments of f per draw, shaped (draw, ...), on the scale of each draw's transform."""

    def __init__(self, mixture: Mixture, fixed_rows: Floats) -> None:
        self.mixture, self._fixed_rows, first = mixture, fixed_rows, mixture.gps[0]
        is_small = first.likelihood.features[0].size <= _MAX_BATCHED_ENTRIES
        self._stacked = BatchedPredictor.from_gps(mixture.gps) if is_small else None
        self._covariance = self._compute_covariance_by_draw
        if self._stacked and len(fixed_rows):
            self._covariance = self._stacked.make_covariance_function(fixed_rows)

    def __call__(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the mean, the variance, and the covariance shaped (draw, fixed row, row)."""
        if self._stacked:
            mean, variance = self._stacked.predict_moments(values, variance=True).swapaxes(0, 1)
        else:
            f = self.mixture.predict_latent(values)
            mean, variance = f.mean, f.variance
        return mean, variance, self._covariance(values)

    def compute_noise(self, values: Floats) -> Floats:
        """Return the noise variance of a new run. Known noise is replaced by its median."""
        if self.mixture.structure.log_variance_basis:
            return np.array([gp.compute_noise_variance(values) for gp in self.mixture.gps])
        return self._constant_noise.repeat(len(values), axis=1)

    def compute_loo_ratios(self) -> Floats:
        """Return, per fixed row, the jackknife variance of the mean over its expected value.

        It is high near rows with large leave-one-out errors, which a stationary GP does not model.
        """
        ratios = [
            cross_covariance.compute_loo_ratios() for cross_covariance in self._cross_covariances
        ]
        return self.mixture.weights @ ratios

    def to_response_scale(self, f: Floats) -> tuple[Floats, Floats]:
        """Return the inverse transform of `f`, and its derivative."""
        y, slope = f.copy(), np.ones_like(f)
        for index, gp in enumerate(self.mixture.gps):
            if transform := gp.structure.transform:
                y[index] = transform.apply_inverse(f[index])
                slope[index] = np.exp(-transform.compute_log_jacobian(y[index]))
        return y, slope

    @cached_property
    def _constant_noise(self) -> Floats:
        gps, problem = self.mixture.gps, self.mixture.gps[0].problem
        if problem.table.noise_sd is not None:
            return np.full((len(gps), 1), np.median(problem.known_noise_sd) ** 2)
        return np.array([gp.compute_noise_variance(problem.table.values[:1]) for gp in gps])

    @cached_property
    def _cross_covariances(self) -> list["_CrossCovariance"]:
        features = self.mixture.structure.compute_features(self._fixed_rows)
        return [_CrossCovariance(gp, features) for gp in self.mixture.gps]

    def _compute_covariance_by_draw(self, values: Floats, /) -> Floats:
        if not len(self._fixed_rows):
            return np.empty((len(self.mixture.gps), 0, len(values)))
        features = self.mixture.structure.compute_features(values)
        return np.array(
            [cross_covariance(features) for cross_covariance in self._cross_covariances]
        )


class _CrossCovariance:
    def __init__(self, gp: ConditionalGP, fixed_rows: list[Floats]) -> None:
        self._gp, self._fixed_rows = gp, gp.scale_queries(fixed_rows)
        self._dense = gp.conditional.get_joint_conditional(self._fixed_rows)
        self._whitened = self._whiten_queries(self._fixed_rows)

    def __call__(self, features: list[Floats]) -> Floats:
        queries = self._gp.scale_queries(features)
        prior = self._dense.covariance.compute_cross_covariance(self._fixed_rows, queries)
        return (prior - self._whitened.T @ self._whiten_queries(queries)) * self._gp.variance_unit

    def compute_loo_ratios(self) -> Floats:
        dense = self._dense
        if not isinstance(dense, Dense):
            return np.ones(self._whitened.shape[1])
        influence = dense.solve_columns(
            dense.covariance.compute_cross_covariance(dense.covariance.features, self._fixed_rows)
        )
        mean, variance = dense.compute_loo_moments()
        errors = np.array([(dense.y - mean) ** 2, variance + dense.covariance.noise])
        observed, expected = errors @ influence**2 + 1e-300
        return observed / expected

    def _whiten_queries(self, queries: list[Floats]) -> Floats:
        prior = self._dense.covariance
        return self._dense.whiten_columns(prior.compute_cross_covariance(prior.features, queries))
