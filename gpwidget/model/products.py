"""Linear features that are tensor products of one-input bases: time terms and interactions."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from gpwidget._types import Floats
from gpwidget.data.columns import to_datetimes

YEAR = 365.2425
# The Gregorian calendar repeats after this many days.
_CALENDAR_DAYS = 146_097
# Time zone offsets are looked up within this many days of 1970, the range of pandas 2.
_MAX_ZONED_DAYS = 100_000
# The spectrum of `AdditiveEffects` treats each further harmonic as this many half cycles.
_FREQUENCY_PER_HARMONIC = 1 / 6


@dataclass(frozen=True)
class Harmonics:
    """The first `count` cosines and sines of `period`. For a datetime, `zone` is that of the local
    clock, or "". A period of YEAR then has 12 equal months."""

    period: float
    count: int
    zone: str | None = None

    def __call__(self, times: Floats) -> Floats:
        if self.zone:
            instants = to_datetimes(times.clip(-_MAX_ZONED_DAYS, _MAX_ZONED_DAYS), self.zone)
            offsets = instants.tz_localize(None) - instants.tz_convert(None)
            times = times + offsets.to_numpy() / np.timedelta64(1, "D")
        phases = times / self.period % 1
        if self.zone is not None and self.period == YEAR:
            days = times % _CALENDAR_DAYS
            months = days.astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
            start, end = ((months + k).astype("datetime64[D]").astype(float) for k in (0, 1))
            phases = (months.astype(float) + (days - start) / (end - start)) / 12
        waves = np.exp(2j * np.pi * phases)[:, None].repeat(self.count, axis=1).cumprod(axis=1)
        return 2**0.5 * waves.view(float)


@dataclass(frozen=True)
class Ramps:
    """Columns that are 0 up to their knot and then approach 1 with the time constant `duration`.

    A short one is a step. With normal weights, many steps are a random walk, and many long ramps
    are a damped local trend.
    """

    knots: Floats
    duration: float

    def __call__(self, times: Floats) -> Floats:
        return -np.expm1(np.minimum(self.knots - times[:, None], 0) / self.duration)


@dataclass(frozen=True)
class Indicators:
    """A factor's indicators minus their `means`. The last is for a level unseen in training."""

    means: Floats

    def __call__(self, codes: Floats) -> Floats:
        return (np.rint(codes)[:, None] == np.arange(len(self.means))) - self.means


@dataclass(frozen=True)
class StandardScore:
    """A numeric input in sds from its mean, which is constant beyond `limit` sds."""

    mean: float
    sd: float
    limit: float

    def __call__(self, column: Floats) -> Floats:
        return np.clip((column[:, None] - self.mean) / self.sd, -self.limit, self.limit)


InputBasis = Harmonics | Ramps | Indicators | StandardScore


@dataclass(frozen=True)
class Product:
    """All products of one column of each of the `bases`, which read the `inputs`, times `gain`."""

    inputs: tuple[int, ...]
    bases: tuple[InputBasis, ...]
    gain: float = 1.0
    label: str = ""

    def __call__(self, values: Floats) -> Floats:
        columns = (basis(values[:, j]) for j, basis in zip(self.inputs, self.bases, strict=True))
        return self.gain * reduce(multiply_columns, columns)

    @cached_property
    def frequencies(self) -> Floats:
        """Each column's frequency in the spectrum of `AdditiveEffects`."""
        width, first = self(np.zeros((1, max(self.inputs) + 1))).shape[1], self.bases[0]
        count = first.count if isinstance(first, Harmonics) else 1
        return _FREQUENCY_PER_HARMONIC * np.arange(count, dtype=float).repeat(width // count)

    @property
    def period(self) -> float:
        return self.bases[0].period if isinstance(self.bases[0], Harmonics) else np.inf

    def compute_slopes(self, values: Floats, input: int, scale: float) -> Floats:
        """Return central differences along `input`, whose range is about `scale`."""
        step = 1e-5 * min(scale, self.period) * (np.arange(values.shape[1]) == input)
        above, below = values + step, values - step
        steps: Floats = np.maximum((above - below)[:, [input]], 1e-300)
        return np.asarray((self(above) - self(below)) / steps, float)


def multiply_columns(left: Floats, right: Floats) -> Floats:
    """Return the row-wise Kronecker product, in which the column of `right` changes fastest."""
    products: Floats = np.einsum("ij,ik->ijk", left, right)
    return products.reshape(len(left), left.shape[1] * right.shape[1])
