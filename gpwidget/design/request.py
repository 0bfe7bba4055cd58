"""Validates the goals and constraints that are given to `suggest`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpwidget.data.messages import format_quoted
from gpwidget.model.settings import check_choice, is_number

SIGNS = {"min": -1, "max": 1, "explore": 0}
MAX_GOALS = 5  # the cost of a hypervolume is exponential in the number of goals


@dataclass(frozen=True)
class Request:
    """The goals and constraints. Dict keys are indices of responses."""

    signs: dict[int, int]  # values of SIGNS
    limits: dict[int, tuple[float, float]]
    linear_sources: tuple[str, ...]


def read_request(
    goal: Any, response: Any, constraints: Any, find_response: Callable[[Any], int]
) -> Request:
    """Return the arguments of `suggest` as a Request. `find_response` maps a name to an index."""
    if not isinstance(goal, Mapping):
        check_choice("goal", goal, tuple(SIGNS))
        signs = {find_response(response): SIGNS[goal]}
    elif response is not None:
        raise ValueError("A dict of goals names its responses, so omit response.")
    else:
        for name, direction in goal.items():
            check_choice(f"The goal of {format_quoted(name)}", direction, ("min", "max"))
        signs = {find_response(name): SIGNS[direction] for name, direction in goal.items()}
        if not 0 < len(signs) == len(goal) <= MAX_GOALS:
            raise ValueError(f"goal must name 1 to {MAX_GOALS} different responses; got {goal!r}.")

    limits: dict[int, tuple[float, float]] = {}
    sources = []
    items = constraints if isinstance(constraints, list | tuple) else [constraints]
    for item in [] if constraints is None else items:
        if isinstance(item, str):
            sources.append(item)
        elif isinstance(item, Mapping):
            for name, pair in item.items():
                if (index := find_response(name)) in limits:
                    raise ValueError(f"constraints bound {format_quoted(name)} twice.")
                limits[index] = _read_limits(name, pair)
        else:
            raise TypeError(
                "constraints must be a dict such as {'cost': (None, 40)}, or a list of such dicts "
                f"and of text such as 'a + b <= 1'; got {format_quoted(item)}."
            )
    return Request(signs, limits, tuple(sources))


def _read_limits(name: Any, pair: Any) -> tuple[float, float]:
    if isinstance(pair, list | tuple | np.ndarray) and np.shape(pair) == (2,):
        low, high = (
            default if limit is None else limit
            for limit, default in zip(pair, (-np.inf, np.inf), strict=True)
        )
        if all(is_number(limit) or limit in (-np.inf, np.inf) for limit in (low, high)):
            if low < high:
                return float(low), float(high)
            raise ValueError(
                f"The constraint on {format_quoted(name)} cannot be met: its lower limit must be "
                f"below its upper limit; got {pair!r}."
            )
    raise ValueError(
        f"The constraint on {format_quoted(name)} must be a pair (low, high) of numbers, with None "
        f"for no limit; got {pair!r}."
    )
