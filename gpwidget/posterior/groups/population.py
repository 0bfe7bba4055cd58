"""The response averaged over the groups, which under a link is not that of the average group."""

import numpy as np
from scipy.special import ndtr, ndtri

from gpwidget._types import Floats
from gpwidget.families.distributions import Normal
from gpwidget.families.family import Family, LatentFamily

_BIN_COUNT = 32
_BIN_EDGES = ndtri(np.linspace(0, 1, _BIN_COUNT + 1))


def marginalise_groups(
    family: Family, f: Normal, noise: Floats, group_variance: Floats, kind: str
) -> tuple[Normal, Floats]:
    """Return the f and noise of a response in a random group or, for "confidence", of its mean.

    Groups add a normal term of variance `group_variance` to f. All arrays are shaped (draw, row).
    """
    if kind == "prediction":
        return Normal(f.mean, f.variance + group_variance, f.prior_variance + group_variance), noise
    if not (isinstance(family, LatentFamily) and group_variance.any()):
        return f, noise + group_variance
    mean, variance, noise_column, group_column = (
        np.reshape(a, (-1, 1)) for a in (f.mean, f.variance, noise, group_variance)
    )
    # Bins of equal probability, each at the log of its mean exponential: exact for a log link.
    tilted = _BIN_COUNT * np.diff(ndtr(_BIN_EDGES - np.sqrt(group_column)))
    offsets = group_column / 2 + np.log(np.maximum(tilted, 1e-300))
    marginal = family.average_over_offsets(Normal(mean, variance), noise_column, offsets)
    shape = group_variance.shape
    return Normal(
        marginal.mean.reshape(shape), marginal.variance.reshape(shape), f.prior_variance
    ), noise
