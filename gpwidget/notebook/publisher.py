"""A throttled background thread that exits when no request is pending."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


class Publisher:
    """Coalesces requests: runs `task` at most every `interval()` seconds, and always after the
    last request."""

    def __init__(self, task: Callable[[], None], interval: Callable[[], float]) -> None:
        self._task, self._get_interval = task, interval
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._requested = 0
        self._served = 0
        self.closed = False

    def schedule_run(self) -> None:
        """Request a run of the task without blocking."""
        with self._changed:
            self._requested += 1
            if self._thread is None and not self.closed:
                self._thread = threading.Thread(
                    target=self._process_requests, name="gpwidget-dashboard", daemon=True
                )
                self._thread.start()

    def flush(self) -> None:
        """Block until all earlier requests have been served."""
        with self._changed:
            request_count = self._requested
            while self._served < request_count and not self.closed:
                self._changed.wait(0.1)  # the timeout lets KeyboardInterrupt through

    def close(self) -> None:
        """Discard pending requests and join the thread."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
            thread = self._thread
        if thread and thread is not threading.current_thread():
            thread.join()

    def _process_requests(self) -> None:
        while True:
            with self._changed:
                request_count = self._requested
                if self.closed or self._served == request_count:
                    self._thread = None
                    return
            started = time.monotonic()
            try:
                self._task()
            except Exception:
                log.exception("The dashboard could not be updated.")
            with self._changed:
                self._served = request_count
                self._changed.notify_all()
                delay = started + self._get_interval() - time.monotonic()
                self._changed.wait_for(lambda: self.closed, delay)
