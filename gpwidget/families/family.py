"""The interfaces of response families, and observations of counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gpwidget._ext import tilted
from gpwidget._types import Floats, Ints
from gpwidget.data.response import ResponseKind
from gpwidget.data.table import Table
from gpwidget.families.distributions import Distribution, Normal
from gpwidget.model.observations import Observations


class Family(ABC):
    """The distribution of a response given the latent function.

    In all methods, `f` is the latent function's normal distribution, and `noise` the model's noise
    variance at the same rows.
    """

    # How y is parsed and encoded. It also selects the estimator, the scores and the charts.
    response: ClassVar[ResponseKind]
    title: ClassVar[str]

    def compute_typical_offset(self, offsets: Floats) -> float:
        """Return the offset at which curves are plotted."""
        return float(offsets.mean())

    @abstractmethod
    def predict_response(
        self, f: Normal, noise: Floats, trials: float | Floats = 1.0
    ) -> Distribution:
        """Return the distribution of a new response."""

    @abstractmethod
    def predict_expectation(self, f: Normal, noise: Floats) -> Distribution:
        """Return the distribution of the response's mean given f."""

    def transform_draws(self, draws: Floats, get_marginals: Callable[[], Normal]) -> Floats:
        """Map joint normal `draws` of f to the marginals that `predict_response` assumes."""
        return draws

    @abstractmethod
    def average_over_offsets(self, f: Normal, noise: Floats, offsets: Floats) -> Normal:
        """Return the f whose mean response equals that of `f` + offset, averaged over `offsets`.

        `f` is shaped (draw, point), and the centred `offsets` (draw, row).
        """


# The link function ids that `_ext/tilted.pyx` accepts.
LOGIT, LOG = 0, 1


class Tilted(NamedTuple):
    """The tilted distribution: a Gaussian cavity for f times one row's likelihood.

    `slope` and `precision` describe the Gaussian site that gives the same mean and variance: it
    peaks at mean + slope / precision. For a cavity of zero variance they are the slope and
    curvature of the log likelihood.
    """

    log_mass: Floats
    mean: Floats
    variance: Floats
    slope: Floats
    precision: Floats
    skewness: Floats
    kurtosis: Floats


@dataclass(frozen=True)
class LatentFamily(Family):
    """A family fitted by expectation propagation, whose counts have the mean size * rate(f).

    If `dispersed`, the model's noise variance measures the overdispersion.
    """

    dispersed: bool = False

    # The display name of the link function.
    link: ClassVar[str]
    # The display description of the overdispersion parameter, if there is one.
    overdispersion: ClassVar[str] = ""
    # The prior median of f's variance, and the prior variance of f's intercept.
    typical_variance: ClassVar[float] = 1.0
    level_variance: ClassVar[float] = 9.0
    # Whether exp(offset) multiplies `Counts.size`, and whether overdispersed rows can be pooled.
    offset_is_size: ClassVar[bool] = False
    pools_dispersed_rows: ClassVar[bool] = False

    def can_disperse(self, table: Table) -> bool:
        return False

    def validate_table(self, table: Table) -> None:
        """Raise `ValueError` if `table` cannot be fitted."""

    @abstractmethod
    def estimate_latent(self, y: Floats, size: Floats) -> Floats:
        """Return a finite estimate of f from each count alone."""

    @abstractmethod
    def compute_tilted(
        self, y: Floats, size: Floats, mean: Floats, variance: Floats, noise: float | Floats = 0.0
    ) -> Tilted:
        """Return the tilted moments. `log_mass` may omit a term that is constant in f. For a pooled
        count, `noise` is already divided by the number of rows."""

    def compute_log_normaliser(self, y: Floats, noise: float | Floats) -> Floats:
        """Return the noise-dependent term that `compute_tilted` omits, for single rows."""
        return np.zeros(len(y))


def integrate_tilted(link: int, *columns: float | Floats) -> Tilted:
    """Return tilted moments for a compiled `link`; `columns` are y, size, mean and variance."""
    arrays = np.broadcast_arrays(*columns)
    out = np.empty((arrays[0].size, len(Tilted._fields)))
    y, size, mean, variance = (np.array(array, float).ravel() for array in arrays)
    tilted.tilt(link, y, size, mean, variance, out)
    return Tilted(*out.T.reshape(len(Tilted._fields), *arrays[0].shape))


@dataclass(frozen=True)
class LatentObservations(Observations, ABC):
    """Rows that expectation propagation fits. Each log likelihood is multiplied by `repeats`."""

    repeats: Floats = field(kw_only=True)

    def select_rows(self, rows: Ints) -> Self:
        return replace(super().select_rows(rows), repeats=self.repeats[rows])

    @property
    def is_dispersed(self) -> bool:
        """Whether the noise variance is a parameter of the likelihood, and is not added to f."""
        return False

    @abstractmethod
    def compute_tilted(self, mean: Floats, variance: Floats, noise: float | Floats = 0.0) -> Tilted:
        """Return the tilted moments of one repeat of each row."""

    def compute_log_mass(self, cavities: tuple[Floats, Floats], noise: Floats) -> float:
        """Return the summed log probability of each repeat given its cavity."""
        log_masses = self.compute_tilted(*cavities, noise).log_mass
        return float(self.repeats @ log_masses) + self.compute_log_normaliser(noise)

    def compute_log_normaliser(self, noise: Floats) -> float:
        """Return the noise-dependent term that `compute_tilted` omits."""
        return 0.0


@dataclass(frozen=True)
class Counts(LatentObservations):
    """`y` events in `size` trials or units of exposure, pooled over `weight` rows of the table.

    The event rate is the inverse link of `centre` + `offset` + f.
    """

    family: LatentFamily
    centre: float
    size: Floats
    offset: Floats
    # For pooled dispersed rows: the distinct (response, `inflation`) pairs as two rows, and a
    # sparse matrix of each pair's frequency in each count.
    responses: Floats | None = None
    frequency_matrix: Any = None

    @classmethod
    def from_pooled(cls, values: Floats, y: Floats, size: Floats, family: LatentFamily) -> Self:
        centre = float(family.estimate_latent(y.sum(), size.sum()))
        ones, zeros = np.ones(len(y)), np.zeros(len(y))
        return cls(values, y, ones, ones, zeros, family, centre, size, zeros, repeats=ones)

    def select_rows(self, rows: Ints) -> Self:
        frequency_matrix = None if self.frequency_matrix is None else self.frequency_matrix[rows]
        subset = super().select_rows(rows)
        return replace(
            subset,
            size=self.size[rows],
            offset=self.offset[rows],
            frequency_matrix=frequency_matrix,
        )

    @property
    def is_dispersed(self) -> bool:
        return self.family.dispersed

    def add_latent_offset(self, offset: Floats) -> "Counts":
        return replace(self, offset=self.offset + offset)

    def estimate_latent(self) -> Floats:
        return self.family.estimate_latent(self.y, self.size) - self.centre - self.offset

    def compute_tilted(self, mean: Floats, variance: Floats, noise: float | Floats = 0.0) -> Tilted:
        shift = self.centre + self.offset
        result = self.family.compute_tilted(self.y, self.size, mean + shift, variance, noise)
        return result._replace(mean=result.mean - shift)

    def compute_log_normaliser(self, noise: Floats) -> float:
        if self.responses is None:
            return 0.0
        y, inflation = self.responses
        terms = self.family.compute_log_normaliser(y, noise[0] * self.weight[0] * inflation)
        return float(self._frequencies @ terms)

    def compute_row_cavities(
        self,
        indices: Ints,
        y: Floats,
        size: Floats,
        cavity: Normal,
        noise: float = 0.0,
        weights: float | Floats = 1.0,
    ) -> Normal:
        """Return f's distribution at `indices`, without `weights` rows of `y` events in `size`."""
        y, size = y * weights, size * weights
        has_other_rows = self.size[indices] - size > 1e-12 * size
        shift = self.centre + self.offset[indices]
        row_weight = weights / self.inflation[indices]
        other_weight = np.where(has_other_rows, self.weight[indices] - row_weight, row_weight)
        remaining = self.family.compute_tilted(
            np.maximum(self.y[indices] - y, 0),
            np.where(has_other_rows, self.size[indices] - size, 1),
            cavity.mean + shift,
            cavity.variance,
            noise / other_weight if noise else 0.0,
        )
        mean = np.where(has_other_rows, remaining.mean - shift, cavity.mean)
        return Normal(mean, np.where(has_other_rows, remaining.variance, cavity.variance))

    @cached_property
    def _frequencies(self) -> Floats:
        return self.frequency_matrix.sum(axis=0)
