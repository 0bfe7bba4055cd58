"""Raises MemoryError before an allocation for which the system would kill the process."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

_CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# Per controller ("" for cgroup v2, "memory" for v1): the limit file, the usage file, and the
# prefix of the statistics that include descendant groups.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def check_available_memory(required_bytes: float, operation: str, alternative: str) -> float:
    """Return the bytes left after allocating `required_bytes`, or raise MemoryError.

    The error message names `operation` and suggests `alternative`.
    """
    available = min([psutil.virtual_memory().available, *_iter_cgroup_available_bytes()])
    requirement = f"{operation} needs about {required_bytes / 1e9:,.1f} GB"
    if required_bytes > available:
        raise MemoryError(
            f"{requirement}, and {available / 1e9:,.1f} GB are free. Use {alternative}."
        )
    try:
        np.empty(int(required_bytes), np.uint8)  # tests the process's rlimit; touches no page
    except MemoryError:
        raise MemoryError(
            f"{requirement}, more than this process may have. Use {alternative}."
        ) from None
    return available - required_bytes


def _iter_cgroup_available_bytes() -> Iterator[int]:
    """Yield the bytes available under each cgroup limit. psutil reports only the host's memory."""
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP_FILE.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents) if controller in _CGROUP_FILES else ():
                # A container cannot read its ancestor cgroups, and a limit may be "max".
                with suppress(OSError, ValueError, KeyError):
                    yield _read_cgroup_available_bytes(
                        _CGROUP_ROOT / controller / level, *_CGROUP_FILES[controller]
                    )


def _read_cgroup_available_bytes(
    directory: Path, limit_file: str, usage_file: str, prefix: str
) -> int:
    unused = int((directory / limit_file).read_text()) - int((directory / usage_file).read_text())
    statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
    # The usage includes the page cache, which the kernel can reclaim.
    return unused + sum(int(statistics[prefix + name]) for name in ("active_file", "inactive_file"))
