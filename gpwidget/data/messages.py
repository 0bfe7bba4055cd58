"""Warnings, message formatting and caller inspection for input validation."""

import difflib
import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any

_INTERNAL_PACKAGES = {
    *("gpwidget", "sklearn", "IPython", "contextlib", "functools", "decorator"),
    *("joblib", "dask", "distributed", "concurrent", "multiprocessing", "threading", "runpy"),
}


class DataWarning(UserWarning):
    """The data were accepted, but were modified or may have been parsed incorrectly."""


def find_calling_frame() -> tuple[FrameType, int]:
    """Return the innermost stack frame outside _INTERNAL_PACKAGES, and its depth."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and _is_internal_frame(frame):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def get_caller_variables() -> dict[str, Any]:
    """Return the variables of the calling user code; empty in a worker, which has no such frame."""
    frame = find_calling_frame()[0]
    if _is_internal_frame(frame):
        return {}
    local_variables = dict(frame.f_locals)
    # Before Python 3.12, a comprehension has a separate stack frame.
    while frame.f_back and frame.f_code.co_name in ("<listcomp>", "<dictcomp>", "<setcomp>"):
        frame = frame.f_back
        local_variables = {**frame.f_locals, **local_variables}
    return {**frame.f_globals, **local_variables}


def _is_internal_frame(frame: FrameType) -> bool:
    # A worker's entry module is named __main__; only its spec identifies the package.
    spec = frame.f_globals.get("__spec__")
    module = spec.name if spec else frame.f_globals.get("__name__", "")
    return module.partition(".")[0] in _INTERNAL_PACKAGES


def warn_about_data(message: str) -> None:
    """Issue a DataWarning attributed to the calling line of user code."""
    warnings.warn(message, DataWarning, stacklevel=find_calling_frame()[1])


def format_quoted(value: object) -> str:
    """Return `value` as a quoted string, truncated to 60 characters."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_list(values: Iterable[object], limit: int = 6) -> str:
    """Return the first `limit` values, quoted, followed by the number omitted."""
    items = list(values)
    suffix = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(format_quoted, items[:limit])) + suffix


def format_count(count: int, noun: str) -> str:
    """Format `count` with a pluralized `noun`: "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_suggestion(name: object, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest match to `name`, or else lists `known`."""
    names = list(known)
    names_by_lowercase = {known_name.lower(): known_name for known_name in names}
    matches = difflib.get_close_matches(str(name).lower(), names_by_lowercase, n=1)
    return (
        f"Did you mean {format_quoted(names_by_lowercase[matches[0]])}?"
        if matches
        else f"Found: {format_list(names)}."
    )
