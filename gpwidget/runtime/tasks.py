"""A parallel map whose thread pool and cancellation are supplied by the calling context."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
Runner = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_current = threading.local()


def parallel_map(task: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `task(item)` for each of `items`; results must not depend on the thread count."""
    runner = getattr(_current, "runner", None)
    return runner(task, items) if runner else [task(item) for item in items]


def split_range(count: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` items that cover `range(count)`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@contextmanager
def set_task_runner(runner: Runner) -> Iterator[None]:
    """Dispatch this thread's calls of `parallel_map` to `runner` within the context."""
    previous = getattr(_current, "runner", None)
    _current.runner = runner
    try:
        yield
    finally:
        _current.runner = previous
