"""A cache of the results for the last queried rows, shared by `predict` and its intervals."""

from collections.abc import Callable

from gpwidget._types import Floats

# An entry is cached only if its query and result together take at most this many bytes.
MAX_ENTRY_BYTES = 1 << 23


class QueryCache:
    """One entry per name, keyed by the content of the rows.

    An entry is immutable and is replaced in one assignment, so threads need no lock. Callers get
    copies, which they may modify.
    """

    def __init__(self) -> None:
        self._entries: dict[str, tuple[tuple[object, ...], Floats]] = {}

    def get_or_compute(
        self, name: str, values: Floats, compute: Callable[[Floats], Floats]
    ) -> Floats:
        """Return `compute(values)`, cached under `name`, which must identify `compute`."""
        if values.nbytes > MAX_ENTRY_BYTES:
            return compute(values)
        key, entry = (values.shape, values.dtype, values.tobytes()), self._entries.get(name)
        if entry is not None and entry[0] == key:
            return entry[1].copy("K")
        result = compute(values)
        if values.nbytes + result.nbytes <= MAX_ENTRY_BYTES:
            self._entries[name] = key, result.copy("K")
        return result
