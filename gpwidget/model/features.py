"""Maps from a table's raw values to the coordinates in which a kernel measures distance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.model.geometry import Sphere
from gpwidget.model.log_priors import LogPrior, make_normal


def apply_warp(unit: Floats, strength: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """Return a monotone map of [0, 1] onto itself at `unit`, and its slope.

    It expands the low end logarithmically, or the high end if `strength` is negative. If `centre`
    is positive, it instead expands the values near `centre`, by an inverse hyperbolic sine.
    """
    rate, is_interior = np.expm1(strength), centre > 0
    offset = rate * (unit - centre)
    low, high = np.arcsinh(-rate * centre), np.arcsinh(rate * (1 - centre))
    span = np.where(is_interior, high - low, strength)
    values = np.where(is_interior, np.arcsinh(offset) - low, np.log1p(rate * unit))
    return values / span, rate / (span * np.where(is_interior, np.hypot(1, offset), 1 + offset))


@dataclass(frozen=True)
class Features(ABC):
    """A feature map whose columns form blocks; a per-input prior gives each block a bandwidth.

    `shapes` are parameters of the map itself, such as warps and periods. Those with a prior are
    set to their posterior mode, and sampling holds them fixed.
    """

    # Whether the features of a row with missing inputs may be averaged over its imputations.
    can_average: ClassVar[bool] = True

    inputs: Ints  # the column indices of the table inputs that the map reads
    shapes: Floats

    @abstractmethod
    def __call__(self, values: Floats) -> Floats:
        """Return the column-major feature matrix of the raw input rows `values`."""

    @property
    @abstractmethod
    def starts(self) -> Ints:
        """The index of the first feature of each block."""

    @abstractmethod
    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        """Map `slopes` along features, shaped (row, any, feature), to slopes along `inputs`."""

    @abstractmethod
    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        """Return the squared scaled distance per squared unit of each input: (row, input).

        `precisions` has one entry per feature.
        """

    @property
    def used_inputs(self) -> Ints:
        return self.inputs

    @property
    def input_blocks(self) -> Ints:
        """The block index of each input, if each input has a separate block."""
        return np.arange(len(self.inputs))

    @property
    def block_inputs(self) -> Ints:
        """The first input of each block, if each input has a separate block."""
        return self.inputs[: len(self.starts)]

    def get_shape_priors(self) -> dict[int, LogPrior]:
        """Return the prior of each entry of `shapes` that is optimised, by block."""
        return {}

    def with_shapes(self, shapes: Floats) -> Self:
        return replace(self, shapes=shapes)

    def transform_jointly(self, values: Floats) -> Floats:
        """Return features that also preserve distances within `values`; added columns come last."""
        return self(values)


@dataclass(frozen=True)
class Columns(Features):
    """Scaled, optionally warped numeric inputs, and one-hot factors with levels one unit apart.

    Numeric inputs come first. `shapes` holds their warp strengths; a warp is linear outside [0, 1].
    A factor's last feature indicates a level unseen in training. Each of the `spheres`, which
    follow the factors, is one block; their latitudes are the last entries of `inputs`.
    """

    low: Floats
    span: Floats
    levels: Ints
    spheres: tuple[Sphere, ...] = ()
    warp_centres: Floats | float = 0.0  # per entry of `shapes`; see `apply_warp`

    def __call__(self, values: Floats) -> Floats:
        numbers = len(self.low)
        out = np.zeros((len(values), int(self._widths.sum())), order="F")
        out[:, :numbers] = self.transform_numbers(values)
        if len(self.levels):
            factors = slice(numbers, numbers + len(self.levels))
            codes = np.minimum(values[:, self.inputs[factors]], self.levels).astype(np.intp)
            np.put_along_axis(out, self.starts[factors] + codes, 0.5**0.5, axis=1)
        for sphere, features, _ in self._sphere_layout:
            out[:, features] = sphere(values)
        return out

    def scale_numbers(self, values: Floats) -> Floats:
        return (values[:, self.inputs[: len(self.low)]] - self.low) / self.span

    def transform_numbers(self, values: Floats) -> Floats:
        out = self.scale_numbers(values)
        if len(self._warped_indices):
            out[:, self._warped_indices] = self._warp_numbers(out[:, self._warped_indices])[0]
        return out

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self._widths) - self._widths

    @cached_property
    def input_blocks(self) -> Ints:
        globes = [block for block, sphere in self.sphere_blocks.items() if len(sphere.inputs) > 1]
        return np.append(np.arange(len(self.starts)), np.array(globes, np.intp))

    @cached_property
    def sphere_blocks(self) -> dict[int, Sphere]:
        return dict(enumerate(self.spheres, len(self.low) + len(self.levels)))

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        result = (
            slopes[:, :, self.starts[self.input_blocks]] * self.compute_slopes(values)[:, None, :]
        )
        for sphere, features, inputs in self._sphere_layout:
            result[:, :, inputs] = slopes[:, :, features] @ sphere.compute_tangents(values)
        return result

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        result = (
            self.compute_slopes(values, factors=1) ** 2 * precisions[self.starts[self.input_blocks]]
        )
        for sphere, features, inputs in self._sphere_layout:
            result[:, inputs] = precisions[features] @ sphere.compute_tangents(values) ** 2
        return result

    @property
    def used_inputs(self) -> Ints:
        return self.inputs[:0] if np.isinf(self.span).any() else self.inputs

    @cached_property
    def _widths(self) -> Ints:
        spheres = np.array([sphere.width for sphere in self.spheres], np.intp)
        return np.concatenate([np.ones(len(self.low), np.intp), self.levels + 1, spheres])

    @cached_property
    def _sphere_layout(self) -> list[tuple[Sphere, Ints, Bools]]:
        """Each sphere, its feature indices, and the mask of its entries in `inputs`."""
        return [
            (sphere, self.starts[block] + np.arange(sphere.width), self.input_blocks == block)
            for block, sphere in self.sphere_blocks.items()
        ]

    @cached_property
    def _warped_indices(self) -> Ints:
        return np.flatnonzero(np.abs(self.shapes) > 1e-12)

    def _warp_numbers(self, unit: Floats) -> tuple[Floats, Floats]:
        """Return the warped values and the slopes of `unit`, whose columns all have a warp."""
        inside, indices = np.clip(unit, 0, 1), self._warped_indices
        centres = np.broadcast_to(self.warp_centres, self.shapes.shape)[indices]
        warped, slopes = apply_warp(inside, self.shapes[indices], centres)
        return warped + slopes * (unit - inside), slopes

    def compute_slopes(self, values: Floats, factors: float = 0) -> Floats:
        slopes = np.full((len(values), len(self.inputs)), float(factors))
        slopes[:, : len(self.low)] = 1 / self.span
        warped = self._warped_indices
        unit = (values[:, self.inputs[warped]] - self.low[warped]) / self.span[warped]
        slopes[:, warped] *= self._warp_numbers(unit)[1]
        return slopes


@dataclass(frozen=True)
class Rotated(Features):
    """Principal components of wide data, multiplied by `gains`, as one block.

    The last feature is a row's distance from the span of the training rows, so that distances from
    a new row to the training rows include its orthogonal residual.
    """

    can_average = False  # training rows must lie in the span of `axes`

    centre: Floats
    span: Floats
    axes: Floats  # orthonormal principal axes, shaped (input, component)
    gains: Floats  # one multiplier per component, then one for the orthogonal residual

    def __call__(self, values: Floats) -> Floats:
        scores, residuals = self._project_rows(values)
        return np.asfortranarray(np.c_[scores, np.linalg.norm(residuals, axis=1)] * self.gains)

    def transform_jointly(self, values: Floats) -> Floats:
        scores, residuals = self._project_rows(values)
        complement = np.transpose(np.linalg.qr(residuals.T, mode="r"))
        return np.asfortranarray(np.c_[scores * self.gains[:-1], complement * self.gains[-1]])

    @property
    def starts(self) -> Ints:
        return np.zeros(1, np.intp)

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        residuals = self._project_rows(values)[1]
        directions = residuals / np.maximum(
            np.linalg.norm(residuals, axis=1, keepdims=True), 1e-300
        )
        slopes = slopes * self.gains
        return (
            slopes[..., :-1] @ self.axes.T + slopes[..., -1:] * directions[:, None, :]
        ) / self.span

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        squares = self.gains**2 * precisions
        per_input = squares[-1] + self.axes**2 @ (squares[:-1] - squares[-1])
        return np.broadcast_to(per_input / self.span**2, (len(values), len(self.inputs)))

    def _project_rows(self, values: Floats) -> tuple[Floats, Floats]:
        centred = (values[:, self.inputs] - self.centre) / self.span
        scores = centred @ self.axes
        return scores, centred - scores @ self.axes.T


@dataclass(frozen=True)
class Periodic(Features):
    """One input mapped to a circle of diameter 1. A second block, the input scaled to its range,
    lets the periodic function drift. `shapes[0]` is the number of cycles in that range."""

    low: float
    span: float
    cycles_known: bool

    def __call__(self, values: Floats) -> Floats:
        unit = (values[:, self.inputs[0]] - self.low) / self.span
        angle = 2 * np.pi * self.shapes[0] * unit
        return np.array([np.cos(angle) / 2, np.sin(angle) / 2, unit]).T

    @property
    def starts(self) -> Ints:
        return np.array([0, 2])

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        return slopes @ self._compute_tangent(values)[:, :, None]

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        return self._compute_tangent(values) ** 2 @ precisions[:, None]

    def get_shape_priors(self) -> dict[int, LogPrior]:
        return {} if self.cycles_known else {0: make_normal(self.shapes[0], 0.5)}

    def _compute_tangent(self, values: Floats) -> Floats:
        circle, angular_frequency = self(values), 2 * np.pi * self.shapes[0]
        return (
            np.c_[
                -angular_frequency * circle[:, 1],
                angular_frequency * circle[:, 0],
                np.ones(len(values)),
            ]
            / self.span
        )
