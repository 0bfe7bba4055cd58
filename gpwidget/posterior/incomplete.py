"""Predictions at rows with missing inputs, averaged over imputations of them.

In each draw, f at such a row is approximated as normal: f at the imputation closest to the mean,
plus an independent term that gives it the mean and the variance over all the imputations.
"""

from collections.abc import Callable

import numpy as np

from gpwidget._types import Floats
from gpwidget.data.missing.copula import IMPUTATION_COUNT, stack_imputations
from gpwidget.data.missing.values import select_central_draws
from gpwidget.data.table import Table
from gpwidget.families.distributions import Normal
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.joint import JointPredictor
from gpwidget.posterior.mixture import Mixture

# The imputation count for f's variance, which is costly and nearly constant over imputations.
_VARIANCE_IMPUTATION_COUNT = 4


def with_imputation(mixture: Mixture, values: Floats) -> Mixture:
    """Return `mixture`, wrapped to average over imputations if `values` has a NaN."""
    return _ImputingMixture(mixture) if np.isnan(values).any() else mixture


class _ImputedRows:
    """Imputations of `values`. `points` stacks them, grouped by row in `incomplete`."""

    def __init__(self, table: Table, values: Floats) -> None:
        missing = np.isnan(values)
        self.incomplete = np.flatnonzero(missing.any(axis=1))
        rows = values[self.incomplete]
        table.schema.wrap_cyclic_inputs(rows, table.values)
        cells = table.copula.draw_imputations(rows)
        self._by_row = (
            stack_imputations(rows, cells).reshape(len(cells), len(rows), -1).swapaxes(0, 1)
        )
        self.points, self.filled = self._by_row.reshape(-1, self._by_row.shape[2]), values.copy()
        self.filled[missing] = select_central_draws(cells)

    def split_by_row(self, results: Floats) -> Floats:
        """Reshape `results` from (..., point) to (..., incomplete row, imputation)."""
        return results.reshape(*results.shape[:-1], len(self.incomplete), -1)

    def compute_moments(self, mixture: Mixture) -> tuple[Normal, Normal]:
        """Return f's moments over all the imputations, and those at `filled`."""
        at_filled = mixture.predict_latent(self.filled)
        means = self.split_by_row(mixture.predict_latent_mean(self.points))
        subset = self._by_row[:, :_VARIANCE_IMPUTATION_COUNT].reshape(-1, self.points.shape[1])
        total = means.var(axis=-1) + self.split_by_row(
            mixture.predict_latent(subset).variance
        ).mean(axis=-1)
        mean, variance = at_filled.mean.copy(), at_filled.variance.copy()
        mean[..., self.incomplete] = means.mean(axis=-1)
        variance[..., self.incomplete] = np.maximum(total, variance[..., self.incomplete])
        return Normal(mean, variance), at_filled


class _ImputingMixture(Mixture):
    def __init__(self, base: Mixture) -> None:
        super().__init__(base.gps, base.n_jobs, base.family_weights, base._family)
        self._base, self._table = base, base.gps[0].problem.table

    def map_batches(
        self, compute: Callable[[slice], Floats], values: Floats, numbers: int = 1
    ) -> Floats:
        entry_count = IMPUTATION_COUNT * (numbers + values.shape[1] // len(self.gps)) // 4
        return super().map_batches(compute, values, entry_count)

    def predict_latent_mean(self, values: Floats) -> Floats:
        return self._average_imputations(self._base.predict_latent_mean, values)

    def predict_latent(self, values: Floats) -> Normal:
        if not np.isnan(values).any():
            return self._base.predict_latent(values)

        def compute_moments(values: Floats) -> Floats:
            f = _ImputedRows(self._table, values).compute_moments(self._base)[0]
            return np.array([f.mean, f.variance])

        return Normal(*self._base._cache.get_or_compute("imputed", values, compute_moments))

    def predict_gradient(self, values: Floats, sd: bool) -> Floats | tuple[Floats, Floats]:
        def compute_raw_moments(points: Floats) -> Floats:
            result = self._base.predict_gradient(points[:, : values.shape[1]], sd)
            return np.transpose(
                [result[0], result[0] ** 2 + result[1] ** 2] if sd else [result], (0, 2, 1)
            )

        def compute_batch(rows: slice) -> Floats:
            return np.transpose(
                self._average_imputations(compute_raw_moments, values[rows]), (2, 0, 1)
            )

        mean, *square = self.map_batches(compute_batch, values, values.shape[1]).swapaxes(0, 1)
        return (mean, np.sqrt(np.maximum(square[0] - mean**2, 0))) if sd else mean

    def _build_joint_predictor(self, values: Floats) -> JointPredictor:
        return _ImputedJoint(self.gps[0], _ImputedRows(self._table, values))

    def _compute_noise(self, values: Floats, kind: str, noise_sd: Floats | None) -> Floats:
        if self.structure.log_variance_basis is None or (
            noise_sd is not None and not self._is_transformed
        ):
            return self._base._compute_noise(values, kind, noise_sd)
        return self._average_imputations(
            lambda points: self._base._compute_noise(points, kind, None), values
        )

    def _average_imputations(self, function: Callable[[Floats], Floats], values: Floats) -> Floats:
        """Average `function`, whose last axis is the rows, over the imputations of `values`."""
        if not np.isnan(values).any():
            return function(values)
        rows = _ImputedRows(self._table, values)
        result = np.array(function(rows.filled))
        result[..., rows.incomplete] = rows.split_by_row(function(rows.points)).mean(axis=-1)
        return result


class _ImputedJoint(JointPredictor):
    def __init__(self, gp: ConditionalGP, rows: _ImputedRows) -> None:
        super().__init__(gp, rows.filled)
        self._rows = rows

    def compute_moments(self, gp: ConditionalGP) -> Normal:
        marginal = self._rows.compute_moments(Mixture([gp], n_jobs=1))[0]
        return Normal(marginal.mean[0], marginal.variance[0])

    def draw_latent(self, gp: ConditionalGP, count: int, generator: np.random.Generator) -> Floats:
        marginal, filled = self._rows.compute_moments(Mixture([gp], n_jobs=1))
        remainder = Normal(marginal.mean - filled.mean, marginal.variance - filled.variance)
        scores = generator.standard_normal((count, len(self.values)))
        return super().draw_latent(gp, count, generator) + remainder.evaluate_score(scores).T

    def add_covariance(self, gp: ConditionalGP, coefficients: Floats, total: Floats) -> None:
        marginal, filled = self._rows.compute_moments(Mixture([gp], n_jobs=1))
        degrees = np.arange(1, len(coefficients) + 1)[:, None]
        shared = np.minimum(filled.sd / marginal.sd, 1)
        super().add_covariance(gp, coefficients * shared**degrees, total)
