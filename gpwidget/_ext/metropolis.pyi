from typing import Any

import numpy as np

from gpwidget._ext.gibbs import Gibbs
from gpwidget._ext.likelihood import Likelihood
from gpwidget._types import Floats, Ints

class Surface:
    def __init__(self, approximation: Any) -> None: ...
    def __call__(self, points: Floats) -> tuple[Floats, Floats]: ...

class Metropolis:
    evaluation_count: int
    def __init__(
        self, proposals: Any, structure: Any, pairs: Any, generator: np.random.Generator
    ) -> None: ...
    def attach_gibbs(self, gibbs: Gibbs, additive_blocks: Ints, state: Floats) -> None: ...
    def draw_states(
        self, state: Floats, count: int, step_count: int
    ) -> tuple[Floats, Floats, Floats]: ...
    def draw_exact_states(
        self,
        state: Floats,
        likelihood: Likelihood,
        count: int,
        exact_step_count: int,
        step_count: int,
    ) -> tuple[Floats, Floats]: ...
