"""The draws of several chains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpwidget._types import Floats, Ints


@dataclass(frozen=True)
class Draws:
    """MCMC draws, as arrays whose leading axes are (chain, draw). The last axis of `monitored`
    indexes additional series for the convergence diagnostics."""

    candidates: Ints
    points: Floats
    log_posterior: Floats
    monitored: Floats | None = None

    def __len__(self) -> int:
        return self.points.shape[1]

    @property
    def _arrays(self) -> list[Any]:
        return [array for array in vars(self).values() if array is not None]

    @staticmethod
    def concatenate_parts(parts: Sequence["Draws"], axis: int) -> "Draws":
        columns = zip(*(part._arrays for part in parts if len(part)), strict=True)
        return Draws(*(np.concatenate(column, axis) for column in columns))
