"""Covariance functions of features that are already divided by their bandwidths."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gpwidget._ext import kernels as compiled
from gpwidget._ext import linalg
from gpwidget._types import Floats


class Kernel(Protocol):
    @property
    def code(self) -> int:
        """The kernel's id in `_ext/vector.h` or, if negative, in `_ext/kernels.pxd`."""

    @property
    def roughness(self) -> float:
        """The weight of Matérn 1/2 in a convex combination with the kernel of that `code`."""

    @property
    def slope_variance(self) -> float:
        """The prior variance of df/dfeature at unit amplitude, excluding the `roughness` part."""

    def add_matrix(
        self, left: Floats, right: Floats, out: Floats, variance: float, lower: bool
    ) -> None:
        """Add `variance * k(left, right)` to `out`."""

    def compute_diagonal(self, features: Floats) -> Floats: ...

    def compute_product(self, weights: Floats, left: Floats, right: Floats) -> Floats:
        """Return `weights @ k(left, right)`, or an array that broadcasts to it."""

    def compute_slopes(self, train: Floats, query: Floats) -> tuple[Floats, Floats]:
        """Return the factors (gains, origins) of the kernel's gradient with respect to `query`.

        The gradient of k(train[i], query[j]) is gains[i, j] * (train[i] - origins[j]).
        """


@dataclass(frozen=True)
class Stationary:
    code: int
    label: str
    slope_variance: float
    smoothness: float  # Matérn's ν
    roughness: float = 0.0

    def with_roughness(self, roughness: float) -> "Stationary":
        slope_variance = (1 - roughness) * self.slope_variance
        return Stationary(self.code, self.label, slope_variance, self.smoothness, roughness)

    def fill_matrix(
        self, left: Floats, right: Floats, out: Floats, variance: float, **options: Any
    ) -> None:
        """Write `variance * k(left, right)` to `out`; `options` are for `_ext.kernels.fill`."""
        compiled.fill(self.code, left, right, out, variance, roughness=self.roughness, **options)

    def add_matrix(
        self, left: Floats, right: Floats, out: Floats, variance: float, lower: bool
    ) -> None:
        self.fill_matrix(left, right, out, variance, lower=lower, accumulate=True)

    def compute_diagonal(self, features: Floats) -> Floats:
        return np.ones(len(features))

    def compute_correlations(self, squared_distances: Floats, slope: bool = False) -> Floats:
        """Overwrite row-major `squared_distances` with correlations, or derivatives if `slope`."""
        rough = (
            ROUGH.compute_correlations(squared_distances.copy(), slope) if self.roughness else None
        )
        compiled.correlate(self.code, squared_distances.reshape(-1), slope)
        if rough is not None:
            squared_distances += self.roughness * (rough - squared_distances)
        return squared_distances

    def compute_product(self, weights: Floats, left: Floats, right: Floats) -> Floats:
        if left.shape[1] == 0:
            return weights.sum(axis=-1, keepdims=True)
        matrix = np.empty((len(left), len(right)), order="F")
        self.fill_matrix(left, right, matrix, 1.0)
        return weights @ matrix

    def compute_slopes(self, train: Floats, query: Floats) -> tuple[Floats, Floats]:
        gains = np.empty((len(train), len(query)), order="F")
        self.fill_matrix(train, query, gains, -2.0, slope=True)
        return gains, query


@dataclass(frozen=True)
class Linear:
    code: int = -1
    slope_variance: float = 1.0
    roughness: float = 0.0

    def add_matrix(
        self, left: Floats, right: Floats, out: Floats, variance: float, lower: bool
    ) -> None:
        linalg.add_product(np.asfortranarray(left), np.asfortranarray(right), out, variance, lower)

    def compute_diagonal(self, features: Floats) -> Floats:
        return np.einsum("ij,ij->i", features, features)

    def compute_product(self, weights: Floats, left: Floats, right: Floats) -> Floats:
        return weights @ left @ right.T

    def compute_slopes(self, train: Floats, query: Floats) -> tuple[Floats, Floats]:
        return np.ones((1, 1)), np.zeros_like(query)


@dataclass(frozen=True)
class Grouped:
    """A kernel that is linear within a group and 0 between groups. The last feature is the id."""

    code: int = -2
    slope_variance: float = 1.0
    roughness: float = 0.0

    def add_matrix(
        self, left: Floats, right: Floats, out: Floats, variance: float, lower: bool
    ) -> None:
        compiled.fill(self.code, left, right, out, variance, lower=lower, accumulate=True)

    def compute_diagonal(self, features: Floats) -> Floats:
        return np.einsum("ij,ij->i", features[:, :-1], features[:, :-1])

    def compute_product(self, weights: Floats, left: Floats, right: Floats) -> Floats:
        matrix = np.zeros((len(left), len(right)), order="F")
        self.add_matrix(left, right, matrix, 1.0, lower=False)
        return weights @ matrix

    def compute_slopes(self, train: Floats, query: Floats) -> tuple[Floats, Floats]:
        origins = np.zeros_like(query)
        origins[:, -1] = query[:, -1]
        return 1.0 * (train[:, -1:] == query[:, -1]), origins


STATIONARY = {
    "se": Stationary(0, "squared exponential", 1.0, np.inf),
    "matern52": Stationary(1, "Matérn 5/2", 5 / 3, 2.5),
    "matern32": Stationary(2, "Matérn 3/2", 3.0, 1.5),
    "matern12": Stationary(3, "Matérn 1/2", np.inf, 0.5),
}
ROUGH = STATIONARY["matern12"]
KERNELS: dict[str, Kernel] = {**STATIONARY, "linear": Linear(), "grouped": Grouped()}
