"""Fork safety: a child inherits only the forking thread, but also other threads' held locks."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager


def register_child_callback(callback: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=callback)


def create_fork_safe_lock() -> AbstractContextManager[bool]:
    """Return a lock that is acquired around each fork.

    Hold it briefly, and create it once: its fork handlers cannot be unregistered.
    """
    lock = threading.RLock()
    if sys.platform != "win32":
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release)
    register_child_callback(lock.release)
    return lock
