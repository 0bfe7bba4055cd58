"""The validated model settings."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from gpwidget.model.kernels import STATIONARY
from gpwidget.model.priors import PRIORS, BandwidthPrior


@dataclass(frozen=True)
class ModelSettings:
    """The settings that define the model; `GPRegressor` documents each field."""

    prior: str | BandwidthPrior = "auto"
    kernel: str = "auto"
    noise_sd: str | float | tuple[float, float] = "auto"
    amplitude: str | float = "auto"
    mean: str | float = "auto"
    scaling: str | bool = "auto"
    warp: str | bool = "auto"
    additive: str | bool = "auto"
    transform: str | bool = "auto"
    robust: str | bool = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.prior, BandwidthPrior):
            check_choice("prior", self.prior, ("auto", *PRIORS), "an object from gpwidget.priors")
        check_choice("kernel", self.kernel, ("auto", *STATIONARY))
        check_choice("scaling", self.scaling, ("auto", "each", "common", False))
        for name in ("warp", "additive", "transform"):
            check_choice(name, getattr(self, name), ("auto", False))
        check_choice("robust", self.robust, ("auto", True, False))
        if not is_number(self.mean):
            check_choice("mean", self.mean, ("auto", "constant", "linear"), "a number")
        if not (is_number(self.amplitude) and float(self.amplitude) > 0):
            check_choice("amplitude", self.amplitude, ("auto",), "a number above 0")
        if not _is_noise_level(self.noise_sd):
            other = "a number of at least 0, or bounds (low, high) with 0 ≤ low < high"
            check_choice("noise_sd", self.noise_sd, ("auto", "constant"), other)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < 1e150


def check_choice(name: str, value: Any, choices: tuple[Any, ...], other: str = "") -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        allowed = ", ".join(map(repr, choices)) + (f", or {other}" if other else "")
        raise ValueError(f"{name} must be one of {allowed}; got {value!r}.")


def _is_noise_level(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return len(value) == 2 and all(map(is_number, value)) and 0 <= value[0] < value[1]
    return is_number(value) and value >= 0
