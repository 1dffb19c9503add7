"""A limit on the requests that run at once, and on those that wait for their turn."""

import threading
from collections import deque
from collections.abc import Callable

from ironic_lite import errors


class Workers:
    """A job runs on the thread that brings it, since handing it to another would slow every request down."""

    def __init__(self, most_running: int, most_waiting: int) -> None:
        self._free = most_running
        self._most_waiting = most_waiting
        self._waiting: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()

    def run(self, job: Callable[[], None]) -> None:
        """Run the job now, or leave it for the next worker that finishes. A job must not raise."""
        with self._lock:
            if not self._free:
                if len(self._waiting) >= self._most_waiting:
                    raise errors.Unavailable("Too many requests are waiting. Try again shortly.")
                self._waiting.append(job)
                return
            self._free -= 1
        while True:
            job()
            with self._lock:
                if not self._waiting:
                    self._free += 1
                    return
                job = self._waiting.popleft()
