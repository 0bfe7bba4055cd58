"""Bandwidth priors with their own settings, for the `prior` parameter."""

from gpwidget.model.priors import (
    GIG,
    KNN,
    Adaptive,
    Anisotropic,
    RescaledGamma,
    Subset,
    TruncatedGamma,
    Unified,
)

__all__ = [
    "GIG",
    "KNN",
    "Adaptive",
    "Anisotropic",
    "RescaledGamma",
    "Subset",
    "TruncatedGamma",
    "Unified",
]
