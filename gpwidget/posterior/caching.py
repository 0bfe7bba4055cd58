"""A cache whose entries are freed together with their posterior."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from gpwidget.posterior.posterior import Posterior

R = TypeVar("R")


def cache_per_posterior(compute: Callable[[Posterior], R]) -> Callable[[Posterior], R]:
    """Memoise `compute`. Its result must not reference the posterior, or neither is ever freed."""
    results: WeakKeyDictionary[Posterior, R] = WeakKeyDictionary()

    @wraps(compute)
    def get_result(posterior: Posterior) -> R:
        if posterior not in results:
            results[posterior] = compute(posterior)
        return results[posterior]

    return get_result
