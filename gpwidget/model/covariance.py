"""The covariance of the observations at one point of parameter space, as solvers receive it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.model.kernels import Kernel, Linear, Stationary

# The diagonal is multiplied by 1 + JITTER, so that Cholesky succeeds on noise-free data.
JITTER = 1e-11


@dataclass(frozen=True)
class Part:
    """One additive component. `features` is column-major and divided by the bandwidths."""

    kernel: Kernel
    variance: float
    features: Floats


@dataclass(frozen=True)
class Covariance:
    """offset + the sum of the parts + diag(noise). The first part is always stationary."""

    parts: tuple[Part, ...]
    offset: float
    noise: Floats

    def select_rows(self, rows: Ints | slice) -> "Covariance":
        parts = (replace(p, features=np.asfortranarray(p.features[rows])) for p in self.parts)
        return Covariance(tuple(parts), self.offset, self.noise[rows])

    @property
    def features(self) -> list[Floats]:
        return [part.features for part in self.parts]

    def fill_matrix(self, out: Floats) -> None:
        """Write the lower triangle of the observations' covariance matrix to `out`."""
        self._write_matrix(self.features, self.features, out, lower=True)
        diagonal = np.einsum("ii->i", out)
        diagonal *= 1 + JITTER
        diagonal += self.noise

    def compute_cross_covariance(self, left: Sequence[Floats], right: Sequence[Floats]) -> Floats:
        """Return the covariance of f between two sets of rows, each given as one array per part."""
        out = np.empty((len(left[0]), len(right[0])), order="F")
        self._write_matrix(left, right, out, lower=False)
        return out

    def compute_product(
        self, weights: Floats, left: Sequence[Floats], right: Sequence[Floats]
    ) -> Floats:
        """Return `weights` times the cross-covariance, without forming a linear part's matrix."""
        total = np.zeros((*weights.shape[:-1], len(right[0])))
        total += self.offset * weights.sum(axis=-1, keepdims=True)
        for part, rows, columns in zip(self.parts, left, right, strict=True):
            if part.variance:
                total += part.variance * part.kernel.compute_product(weights, rows, columns)
        return total

    def compute_basis(self, features: Sequence[Floats]) -> Floats | None:
        """Return B such that the covariance of f is B B', or None unless all parts are linear."""
        first, *others = self.parts
        if features[0].shape[1] or not all(isinstance(part.kernel, Linear) for part in others):
            return None
        columns = [np.full((len(features[0]), 1), np.sqrt(self.offset + first.variance))]
        columns += [
            part_features * np.sqrt(p.variance)
            for p, part_features in zip(others, features[1:], strict=True)
        ]
        return np.asfortranarray(np.hstack(columns))

    def compute_diagonal(self, features: Sequence[Floats]) -> Floats:
        total = np.full(len(features[0]), self.offset)
        for part, rows in zip(self.parts, features, strict=True):
            total += part.variance * part.kernel.compute_diagonal(rows)
        return total

    def select_component(self, component: int | None) -> "Covariance":
        """Return the covariance of one `component`, or of all of f if it is None."""
        if component is None:
            return self
        parts = (p if i == component else replace(p, variance=0) for i, p in enumerate(self.parts))
        return Covariance(tuple(parts), 0.0, self.noise)

    def _write_matrix(
        self, left: Sequence[Floats], right: Sequence[Floats], out: Floats, lower: bool
    ) -> None:
        first = self.parts[0]
        assert isinstance(first.kernel, Stationary)
        first.kernel.fill_matrix(
            left[0], right[0], out, first.variance, offset=self.offset, lower=lower
        )
        for part, rows, columns in zip(self.parts[1:], left[1:], right[1:], strict=True):
            part.kernel.add_matrix(rows, columns, out, part.variance, lower)


@dataclass(frozen=True)
class DistanceDerivatives:
    """The derivatives of one part's squared distances with respect to its parameters.

    Parameter k adds, per unit, the sum over its columns c of
    (left[i, c] - left[j, c]) * (right[i, c] - right[j, c]) to the distance between rows i and j.
    Its columns start at `starts[k]`. `right` is `left` itself unless a shape is being tuned.
    """

    left: Floats
    right: Floats
    starts: Ints
    absent: tuple[int, ...] = ()  # indices of parameters equal to 0, which have no part features

    @property
    def widths(self) -> Ints:
        return np.diff(self.starts, append=self.left.shape[1])[: len(self.starts)]

    def select_rows(self, rows: Ints | slice) -> "DistanceDerivatives":
        left = self.left[rows]
        return replace(self, left=left, right=left if self.right is self.left else self.right[rows])


@dataclass(frozen=True)
class Directions:
    """The derivatives that a solver must compute.

    Their order is: for each part, its `distances` and then its variance; one per column of `noise`,
    which holds the derivative of each row's noise variance; and, for the exact solver only, one for
    `response`, which is a derivative of y.
    """

    distances: tuple[DistanceDerivatives, ...]
    noise: Floats
    response: Floats | None = None
