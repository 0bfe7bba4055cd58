"""Predicts f at up to MAX_ROWS rows for all draws at once, to avoid the per-draw overhead."""

from collections.abc import Callable
from itertools import groupby

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.kernels import ROUGH, STATIONARY
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.solvers.dense import Dense

MAX_ROWS = 4
_MAX_ENTRIES = 200_000


class BatchedPredictor:
    """Vectorises prediction over draws, which are the first axis of its arrays. The draws' first
    components differ only in their scales, so they share the differences between rows. The constant
    and the linear components share one basis."""

    def __init__(self, gps: list[ConditionalGP], conditionals: list[Dense]) -> None:
        self.structure, self.conditionals = gps[0].structure, conditionals
        self.train, self.basis = _split_features(gps[0].likelihood.features)
        self.precisions = np.array([gp.scales[0] ** 2 for gp in gps])
        self.basis_variances = np.array(list(map(_compute_basis_variances, gps)))
        self.weights = np.array([dense.weights for dense in conditionals])
        self.slopes = self.weights @ self.basis * self.basis_variances
        numbers = [
            (gp.covariance.parts[0].variance, gp.structure.centre, gp.structure.scale) for gp in gps
        ]
        self.variance, self.centre, self.scale = np.transpose(numbers)[..., None]
        self.variance_unit = np.array([[gp.variance_unit] for gp in gps])
        self.kernels = [gp.structure.components[0].kernel for gp in gps]
        self.roughness = np.array([gp.covariance.parts[0].kernel.roughness for gp in gps])

    @classmethod
    def from_gps(cls, gps: list[ConditionalGP]) -> "BatchedPredictor | None":
        conditionals = [gp.conditional for gp in gps if type(gp.conditional) is Dense]
        extra_kernels = {part.kernel for part in gps[0].structure.components[1:]}
        if len(conditionals) < max(len(gps), 2) or extra_kernels - {"linear"}:
            return None
        return (
            cls(gps, conditionals) if gps[0].likelihood.features[0].size <= _MAX_ENTRIES else None
        )

    def predict_moments(self, values: Floats, variance: bool) -> Floats:
        """Return f's mean and, if `variance`, its variance, shaped (draw, moment, row)."""
        queries, basis = _split_features(self.structure.compute_features(values))
        cross = self._compute_stationary(queries, self.train)
        mean = np.vecdot(cross, self.weights[:, None]) + self.slopes @ basis.T
        mean = self.centre + self.scale * mean
        if not variance:
            return mean[:, None]
        whitened = self._whiten_covariance(cross, basis)
        latent_variance = (
            self.variance + self.basis_variances @ basis.T**2 - np.vecdot(whitened, whitened)
        )
        return np.stack([mean, np.maximum(latent_variance, 0) * self.variance_unit], axis=1)

    def make_covariance_function(self, reference_rows: Floats) -> Callable[[Floats], Floats]:
        """Return a function from rows to their covariance with `reference_rows`, per draw."""
        reference, reference_basis = _split_features(
            self.structure.compute_features(reference_rows)
        )
        reference_whitened = self._whiten_covariance(
            self._compute_stationary(reference, self.train), reference_basis
        )

        def compute_covariance(values: Floats) -> Floats:
            queries, basis = _split_features(self.structure.compute_features(values))
            whitened = self._whiten_covariance(self._compute_stationary(queries, self.train), basis)
            cross = self._compute_stationary(reference, queries)
            cross += self._compute_linear(reference_basis, basis)
            cross -= reference_whitened @ whitened.swapaxes(1, 2)
            return cross * self.variance_unit[..., None]

        return compute_covariance

    def _compute_stationary(self, left: Floats, right: Floats) -> Floats:
        differences = np.subtract(left.T[..., None], right.T[:, None], order="C")
        cross = np.tensordot(self.precisions, np.square(differences, out=differences), 1)
        rough = ROUGH.compute_correlations(cross.copy()) if self.roughness.any() else None
        remaining = cross
        for name, group in groupby(self.kernels):
            count = len(list(group))
            STATIONARY[name].compute_correlations(remaining[:count])
            remaining = remaining[count:]
        if rough is not None:
            cross += self.roughness[:, None, None] * (rough - cross)
        cross *= self.variance[..., None]
        return cross

    def _compute_linear(self, left: Floats, right: Floats) -> Floats:
        return np.tensordot(self.basis_variances[:, None] * left, right.T, 1)

    def _whiten_covariance(self, stationary: Floats, basis: Floats) -> Floats:
        """Add the linear part to the cross-covariance `stationary`, and whiten it in place."""
        stationary += self._compute_linear(basis, self.basis)
        for dense, block in zip(self.conditionals, stationary, strict=True):
            dense.whiten_columns(block.T)
        return stationary


def _split_features(features: list[Floats]) -> tuple[Floats, Floats]:
    first, *linear = features
    return first, np.concatenate([np.ones((len(first), 1)), *linear], axis=1)


def _compute_basis_variances(gp: ConditionalGP) -> Floats:
    linear = zip(gp.covariance.parts[1:], gp.scales[1:], strict=True)
    return np.hstack([gp.covariance.offset, *(part.variance * s**2 for part, s in linear)])
