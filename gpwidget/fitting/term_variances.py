"""Initial variances of the components, by least squares."""

import numpy as np

from gpwidget._types import Floats
from gpwidget.model.assembly import MAX_ADDITIVE_EFFECTS
from gpwidget.model.features import Periodic
from gpwidget.model.kernels import STATIONARY
from gpwidget.model.observations import Observations
from gpwidget.model.structure import Component, Structure
from gpwidget.model.terms.seasons import compute_residuals

# The degree of the polynomials, and the number of harmonics, that approximate a term.
SIMPLE_DEGREE = 4


def estimate_term_variances(structure: Structure, rows: Observations) -> Floats:
    """Return each component's initial variance, from sequential least squares on low-order bases,
    linear components first. The joint GP gets the residual variance."""
    y, components = rows.estimate_latent(), structure.components
    basis, residuals, variances = np.ones((len(rows), 1)), y - y.mean(), np.zeros(len(components))
    for index in sorted(range(1, len(components)), key=lambda i: components[i].kernel != "linear"):
        columns = _build_simple_basis(components[index], rows)
        if basis.shape[1] + columns.shape[1] <= min(len(rows) // 2, MAX_ADDITIVE_EFFECTS):
            basis = np.c_[basis, columns]
            before, residuals = residuals, compute_residuals(basis, y)
            variances[index] = 2 * np.var(before - residuals)
    return variances + residuals.var() + 1e-8


def _build_simple_basis(component: Component, rows: Observations) -> Floats:
    features, degrees = rows.get_features(component.features), np.arange(1, SIMPLE_DEGREE + 1)
    if isinstance(component.features, Periodic):
        waves = (2 * (features[:, :1] + 1j * features[:, 1:2])) ** degrees
        return np.c_[waves.real, waves.imag]
    if component.kernel in STATIONARY:
        return np.hstack([(features - 0.5) ** degree for degree in degrees])
    return features
