from typing import Any

import numpy as np

from gpwidget._types import Floats

def spectrum(frequencies: Floats, t: Floats) -> Floats: ...

class Gibbs:
    def __init__(
        self,
        model: Any,
        nodes: list[Any],
        log_volumes: Floats | float,
        levels: Floats,
        chances: Floats,
        generator: np.random.Generator,
    ) -> None: ...
    def sample(
        self, state: Floats, draws: int, bayes_factors: Floats | float = 0.0
    ) -> tuple[Floats, Floats]: ...
    def at_each_node(self, states: Floats, first: int = 0) -> Floats: ...
