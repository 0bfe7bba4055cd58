from collections.abc import Callable
from typing import Any

from gpwidget._types import Floats

class Likelihood:
    size: int
    def __call__(self, point: Floats) -> float: ...

class CallbackLikelihood(Likelihood):
    def __init__(self, function: Callable[[Floats], float], size: int) -> None: ...

class DenseLikelihood(Likelihood):
    def __init__(self, target: Any, kernel_codes: list[int], jitter: float) -> None: ...
    def set_basis(self, basis: Floats) -> None: ...
