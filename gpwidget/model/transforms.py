"""Monotone transforms of the response, under which the noise is additive."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import boxcox

from gpwidget._types import Floats
from gpwidget.model.log_priors import make_normal

POWER_PRIOR = make_normal(0.75, 0.4).with_bounds(0, 2)
# `PowerTransform.from_responses` sets `knee` to this multiple of the largest response.
_KNEE = 2.0


@dataclass(frozen=True)
class PowerTransform:
    """Box and Cox's transform of (y + shift) / unit, for a power from 0 (a logarithm) to 2.

    It is linear above `knee`, which bounds the growth of extrapolated predictions. The inverse maps
    values below the transform of 0 to 0, and clips to the `limits` at which y piles up.
    """

    power: float
    shift: float
    unit: float
    knee: float
    limits: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def from_responses(cls, y: Floats, power: float) -> "PowerTransform":
        """Return the transform for non-negative `y`. Zeros cause a shift by the 10% quantile."""
        positive = y[y > 0]
        shift = 0.0 if len(positive) == len(y) else float(np.quantile(positive, 0.1))
        return cls(power, shift, float(positive.mean()), _KNEE * float(y.max()))

    def __call__(self, y: Floats) -> Floats:
        """Return the transform of `y`, which is -inf where `y` is negative."""
        power_part = boxcox(self._normalise_responses(y), self.power)
        linear_part = np.maximum(y - self.knee, 0) * self._slope_at_knee
        return np.where(y < 0, -np.inf, power_part + linear_part)

    def apply_inverse(self, z: Floats) -> Floats:
        inside = np.minimum(z, self._transformed_knee)
        if self.power:
            power_part = np.maximum(1 + self.power * inside, 0) ** (1 / self.power)
        else:
            power_part = np.exp(inside)
        linear_part = np.maximum(z - self._transformed_knee, 0) / self._slope_at_knee
        y = np.maximum(power_part * self.unit - self.shift, 0) + linear_part
        return np.clip(y, *self.limits) if self.has_limits else y

    @cached_property
    def has_limits(self) -> bool:
        return bool(np.isfinite(self.limits).any())

    def compute_log_jacobian(self, y: Floats) -> Floats:
        """Return the log of the transform's derivative at each `y`."""
        return (self.power - 1) * np.log(np.maximum(self._normalise_responses(y), 1e-300)) - np.log(
            self.unit
        )

    @property
    def label(self) -> str:
        names = {0: "logarithm", 0.5: "square root", 1: "none"}
        return names.get(round(self.power, 1), f"power {self.power:.1f}")

    @cached_property
    def _transformed_knee(self) -> float:
        return float(self(np.array(self.knee)))

    @cached_property
    def _slope_at_knee(self) -> float:
        return float(np.exp(self.compute_log_jacobian(np.array(self.knee))))

    def _normalise_responses(self, y: Floats) -> Floats:
        return (np.clip(y, 0, self.knee) + self.shift) / self.unit
