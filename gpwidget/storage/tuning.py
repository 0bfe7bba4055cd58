"""Serialises a fit's sampler and chain states, as a cache that a later version may discard."""

import io
import pickle
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpwidget.inference.result import FitResult

# Increment when a sampler's field keeps its name but changes its meaning.
VERSION = 1


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickle dataclasses by constructor, so that loading fails if their fields change."""
        if not is_dataclass(value) or isinstance(value, type):
            return NotImplemented
        arguments = {field.name: getattr(value, field.name) for field in fields(value)}
        return partial(type(value), **arguments), ()


def pack_sampler(run: FitResult) -> np.ndarray:
    buffer = io.BytesIO()
    _Pickler(buffer, protocol=5).dump((VERSION, run.sampler, run.chains))
    return np.frombuffer(buffer.getvalue(), np.uint8)


def attach_sampler(run: FitResult, packed: np.ndarray) -> FitResult:
    """Return `run` with the `packed` sampler, or unchanged if that cannot be loaded."""
    try:
        version, sampler, chains = pickle.loads(packed.tobytes())
    except Exception:
        return run
    return replace(run, sampler=sampler, chains=chains) if version == VERSION else run
