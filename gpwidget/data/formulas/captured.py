"""Capture of the caller's variables and functions that a formula references."""

import pickle
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from gpwidget.data.formulas.syntax import extract_python_sources
from gpwidget.data.messages import get_caller_variables

_PYTHON_VERSION = "{}.{}".format(*sys.version_info)
# Present in a cloudpickle stream that contains bytecode, which can crash other Python versions.
_BYTECODE_MARKER = b"CodeType"


@dataclass(frozen=True)
class Captured:
    """A snapshot, taken at fit time, of the caller's variables that a formula references."""

    pickles: dict[str, np.ndarray]
    python: str  # the Python version that wrote `pickles`, or "" if unknown
    unsaveable: dict[str, Any]  # the objects that could not be pickled

    @classmethod
    def from_variables(cls, variables: Mapping[str, Any]) -> "Captured":
        pickles, unsaveable = {}, {}
        for name, value in variables.items():
            try:
                pickles[name] = np.frombuffer(cloudpickle.dumps(value), dtype=np.uint8)
            except Exception as error:
                unsaveable[name] = _Unpicklable(name, value, str(error))
        return cls(pickles, _PYTHON_VERSION, unsaveable)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "variables"}

    @cached_property
    def variables(self) -> dict[str, Any]:
        for name, data in self.pickles.items():
            if self.python != _PYTHON_VERSION and _BYTECODE_MARKER in data.tobytes():
                raise ValueError(
                    f"The formula uses {name!r}, which holds code saved by Python "
                    f"{self.python or 'of an unknown version'}. Python {_PYTHON_VERSION} "
                    "cannot safely run it. Fit the model again."
                )
        loaded = {name: pickle.loads(data.tobytes()) for name, data in self.pickles.items()}
        return loaded | {name: wrapper.value for name, wrapper in self.unsaveable.items()}


class _Unpicklable:
    """Wraps an object for in-process use, and raises a descriptive error when pickled."""

    def __init__(self, name: str, value: Any, reason: str) -> None:
        self.name, self.value, self.reason = name, value, reason

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Unpicklable":
        return self

    def __reduce__(self) -> str:
        raise pickle.PicklingError(
            f"The model cannot be saved: its formula uses {self.name!r}, which cannot be pickled "
            f"({self.reason}). Compute that term as a column of the data, and fit again."
        )


def collect_formula_variables(formula: Any, captured: Captured | None) -> dict[str, Any]:
    """Return the caller's variables that `formula` references, overriding those in `captured`."""
    names = dict(captured.variables) if captured and captured.python == _PYTHON_VERSION else {}
    if isinstance(formula, str):
        caller_variables = get_caller_variables()
        identifiers = re.findall(r"\w+", " ".join(extract_python_sources(formula)))
        names |= {name: caller_variables[name] for name in identifiers if name in caller_variables}
    return names


def capture_formula_variables(formula: Any, captured: Captured | None) -> Captured | None:
    """Serialize the variables of `formula` for a worker, which lacks the caller's frame."""
    names = collect_formula_variables(formula, captured)
    # Omit unpicklable variables without an error, since the name may resolve to a column.
    return replace(Captured.from_variables(names), unsaveable={}) if names else None
