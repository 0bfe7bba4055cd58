"""JSON serialization of snapshots. js/src/snapshot.ts defines and parses their fields."""

import base64
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

Payload = dict[str, Any]  # a snapshot, or one of its nested objects


def to_json(payload: Payload) -> str:
    """Return compact JSON that is safe inside a script element, omitting None fields."""
    text = json.dumps(_to_jsonable(payload), separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


def _to_jsonable(value: Any) -> Any:
    if isinstance(value, str):  # fast path for row labels
        return value
    if isinstance(value, dict):
        return {key: _to_jsonable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_to_jsonable(item) for item in value]
    if isinstance(value, np.ndarray):
        return _pack_array(value.astype(float).ravel())
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _pack_array(values: np.ndarray) -> Payload:
    """Encode `values` as base64 float32, with an offset and unit that preserve precision."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    offset = min(max(0.0, low), high)
    unit = 2.0 ** math.floor(math.log2(high - low)) if high > low else 1.0
    packed = ((values - offset) / unit).astype("<f4").tobytes()
    return {"offset": offset, "unit": unit, "float32": base64.b64encode(packed).decode()}


def truncate_text(text: str, max_length: int = 60) -> str:
    """Replace the middle of `text` by an ellipsis if it exceeds `max_length`."""
    if len(text) <= max_length:
        return text
    tail = max_length // 3
    return f"{text[: max_length - 1 - tail]}…{text[len(text) - tail :]}"


def truncate_distinct(texts: Sequence[str], max_length: int = 60) -> list[str]:
    """Truncate `texts`, keeping the differing characters of any that would collide."""
    collisions: dict[str, set[str]] = defaultdict(set)
    for text in texts:
        collisions[truncate_text(text, max_length)].add(text)
    result = {}
    for short, group in collisions.items():
        for text, branch_indices in _find_branch_indices(list(group)).items():
            result[text] = (
                _truncate_around(text, [0, *branch_indices], max_length)
                if branch_indices
                else short
            )
    return [result[text] for text in texts]


def _find_branch_indices(texts: list[str]) -> dict[str, list[int]]:
    """Map each of the distinct `texts` to the indices at which others diverge from it."""
    if len(texts) == 1:
        return {texts[0]: []}
    index = next(i for i, column in enumerate(zip_longest(*texts)) if len(set(column)) > 1)
    branches = groupby(sorted(texts), lambda text: text[index : index + 1])
    nested = (_find_branch_indices(list(branch)) for _, branch in branches)
    return {
        text: [index, *branch_indices]
        for branch in nested
        for text, branch_indices in branch.items()
    }


def _truncate_around(text: str, indices: list[int], max_length: int) -> str:
    distances = np.abs(np.arange(len(text))[:, None] - indices).min(axis=1)
    kept = set(np.argsort(distances, kind="stable")[: max(max_length - len(indices), len(indices))])
    runs = groupby(range(len(text)), kept.__contains__)
    return "".join("".join(text[i] for i in run) if is_kept else "…" for is_kept, run in runs)
