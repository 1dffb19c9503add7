"""Where a BMC is, how to log in to it, and what has been learned of the way there."""

import time
from dataclasses import dataclass, field
from functools import lru_cache

from ironic_lite.conf import CONF

# How long one call waits for a BMC that is silent or busy. A longer wait must not hold a thread.
_PATIENCE = 8.0
# A BMC that has just answered is probably in the middle of an operation, and is given longer.
_PATIENCE_IN_OPERATION = 15.0
_RECENT = 30.0
# The API waits 60 s for a conductor, so a slow link may add only this much to a call.
_LONGEST_EXTENSION = 25.0
_LONGEST_ROUND_TRIP = 5.0


@dataclass(frozen=True)
class Login:
    address: str
    port: int
    username: str
    password: str = field(repr=False)
    kg: bytes | None = field(default=None, repr=False)
    privilege: int = 4
    # In the order in which they are tried.
    cipher_suites: tuple[int, ...] = (17, 3)

    @property
    def bmc(self) -> str:
        """The BMC, as messages name it."""
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"BMC {host}:{self.port}"


@dataclass
class Link:
    """It outlives a session, and is shared by the native and the ipmitool interfaces."""

    # Seconds that the last answer took.
    round_trip: float | None = None
    answered_at: float = float("-inf")
    # The one that the last login used.
    cipher_suite: int | None = None

    def note_answer(self, seconds: float, *, was_resent: bool) -> None:
        if was_resent:
            # The time may be that of an outage, so the estimate grows only by steps.
            seconds = min(seconds, max(1.5, 2 * (self.round_trip or 0)))
        self.round_trip = min(seconds, _LONGEST_ROUND_TRIP)
        self.answered_at = time.monotonic()

    def wait(self, round_trips: float, at_least: float) -> float:
        return max(at_least, round_trips * (self.round_trip or 0))

    @property
    def answered_recently(self) -> bool:
        return time.monotonic() - self.answered_at < _RECENT

    @property
    def patience(self) -> float:
        return min(_PATIENCE_IN_OPERATION if self.answered_recently else _PATIENCE, CONF.ipmi.command_retry_timeout)


@lru_cache(maxsize=32768)
def link_to(address: str, port: int) -> Link:
    return Link()


class Deadline:
    """The end of a call. Time that answers spend on their way is not counted, up to a limit."""

    def __init__(self, seconds: float) -> None:
        self.started = time.monotonic()
        self.at = self.started + seconds
        self._latest = self.at + _LONGEST_EXTENSION

    @property
    def left(self) -> float:
        return max(0.0, self.at - time.monotonic())

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    def extend(self, seconds: float) -> None:
        self.at = min(self.at + seconds, self._latest)

    def pause(self, attempt: int) -> bool:
        """Sleep before another attempt. False, at once, if there is no time for one."""
        seconds = min(0.05 * 2 ** min(attempt, 5), 1.0)
        if seconds + 0.25 >= self.left:
            return False
        time.sleep(seconds)
        return True


class CipherSuites:
    """The suite to try next. Some BMCs refuse one that they lack, and others do not answer at all."""

    def __init__(self, login: Login, link: Link) -> None:
        self.left = sorted(login.cipher_suites, key=lambda suite: suite != link.cipher_suite)
        self._link = link
        self._was_busy = False

    @property
    def current(self) -> int:
        return self.left[0]

    def refused(self) -> None:
        self.left.pop(0)

    def failed(self, *, busy: bool) -> None:
        """The suite keeps its place in the round, since a lost packet looks the same as an ignored suite."""
        self._was_busy |= busy
        self.left.append(self.left.pop(0))

    def worked(self) -> None:
        # A BMC that was merely busy must not be left with a weaker suite for good.
        if not self._was_busy:
            self._link.cipher_suite = self.current
