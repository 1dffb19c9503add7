"""A Redfish session that logs in once, sends only GETs, and keeps every answer."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import orjson

from ironic_lite import errors
from ironic_lite.cli.bmc.dry_run import LimitReached, WouldWrite
from ironic_lite.drivers.redfish import faults, session, transport
from ironic_lite.drivers.redfish.documents import Document, Reply

# Redfish documents are a few levels deep. Far more would overflow the stack of whatever walks them.
_MAX_DEPTH = 50


@dataclass(frozen=True)
class Limits:
    requests: int
    mebibytes: int
    seconds: int


class ReadOnlySession(session.Session):
    def __init__(self, login: session.Login, limits: Limits) -> None:
        super().__init__(login)
        # Both are by path and query.
        self.answers: dict[str, Reply] = {}
        self.failures: dict[str, errors.BMCError] = {}
        self._limits = limits
        self._deadline = time.monotonic() + limits.seconds
        self._requests = self._bytes = 0
        self._only_login: session._Credentials | None = None
        self._login_failure: errors.BMCError | None = None

    @property
    def tokens(self) -> list[str]:
        """What proves the login in each request. A BMC may quote it."""
        return [value.split()[-1] for value in self._only_login.headers.values()] if self._only_login else []

    def request(self, method: str, uri: str, body: transport.Body, headers: Mapping[str, str], seconds: float) -> Reply:
        if method != "GET":
            raise WouldWrite(body)
        target = transport.target_of(self.login.origin, uri)
        if target not in self.answers:
            failure = self.failures.get(target)
            # Only a quick fault that may pass is worth another request.
            if failure and (not isinstance(failure, faults.Busy) or isinstance(failure, faults.TimedOut)):
                raise failure
            try:
                self.answers[target] = self._fetch(target, seconds)
            except errors.BMCError as error:
                self.failures[target] = error
                raise
            self.failures.pop(target, None)
        return self.answers[target]

    def _fetch(self, target: str, seconds: float) -> Reply:
        self._check_time()
        if self._requests >= self._limits.requests:
            raise LimitReached(f"The limit of {self._limits.requests} requests was reached (--max-requests).")
        self._count_bytes(0)
        self._requests += 1
        login = self._only_login = self._only_login or self._log_in_if_needed()
        try:
            left = max(self._deadline - time.monotonic(), 0.01)
            reply = self._exchange("GET", target, None, login.headers, min(seconds, left))
        except faults.TimedOut:
            self._check_time()
            raise
        except errors.BMCLoginRefused:
            if login.session_fault:
                # Basic authentication may be switched off, so this says nothing about the password.
                raise errors.BMCError(f"{login.session_fault} It refused basic authentication too.") from None
            raise
        if _is_too_deep(reply.document, _MAX_DEPTH):
            raise faults.Malformed(f"The BMC answered GET {target[:200]} with JSON that is nested too deeply.")
        self._count_bytes(len(orjson.dumps(reply.document)))
        return reply

    def _check_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise LimitReached(f"The limit of {self._limits.seconds} s was reached (--max-seconds).")

    def _count_bytes(self, size: int) -> None:
        self._bytes += size
        if self._bytes > self._limits.mebibytes * 2**20:
            raise LimitReached(f"The limit of {self._limits.mebibytes} MiB was reached (--max-mib).")

    def _open_session(self, path: str) -> session._Credentials:
        """The password is sent here once, however often the driver repeats its read."""
        if self._login_failure:
            raise self._login_failure
        try:
            return super()._open_session(path)
        except errors.BMCError as error:
            self._login_failure = error
            raise

    def _may_fall_back(self, error: errors.BMCError) -> bool:
        """A second try with a wrong password brings a lockout nearer, and a second session might never be closed."""
        return not isinstance(error, errors.BMCLoginRefused | faults.TimedOut)

    @contextmanager
    def pretending(self, path: str, changes: Document) -> Iterator[None]:
        """Show the driver other values in a resource that has been read, such as a server that is off as on."""
        target = transport.target_of(self.login.origin, path)
        real = self.answers[target]
        self.answers[target] = replace(real, document=real.document | changes)
        try:
            yield
        finally:
            self.answers[target] = real


def require_read_only(login: session.Login) -> None:
    """A second guard, for the moment before each write: stop one that would go through an ordinary session."""
    with session.using(login) as used:
        if not isinstance(used, ReadOnlySession):
            raise WouldWrite


def _is_too_deep(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_too_deep(each, levels - 1) for each in inner)


@contextmanager
def connect(login: session.Login, limits: Limits) -> Iterator[ReadOnlySession]:
    """Inside the block, the driver's requests with this login go through the session."""
    opened = ReadOnlySession(login, limits)
    session.adopt(opened)
    try:
        yield opened
    finally:
        opened.close()
