"""How slow a client may be, in either direction."""

import time

SLOWEST_RATE = 16 * 1024  # bytes a second


class Pace:
    """A client may fall behind the slowest rate by `timeout` seconds. Being fast earns it no more than that."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout

    def record(self, size: int) -> None:
        self._deadline = min(self._deadline + size / SLOWEST_RATE, time.monotonic() + self._timeout)

    @property
    def is_too_slow(self) -> bool:
        return time.monotonic() > self._deadline
