"""The native IPMI client: it keeps a session to each BMC, and lets callers take turns on it."""

import contextlib
import ipaddress
import itertools
import math
import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.ipmi import failures, rmcp
from ironic_lite.drivers.ipmi.failures import Refused
from ironic_lite.drivers.ipmi.link import CipherSuites, Deadline, Login, link_to

__all__ = ["Login", "Refused", "close_all", "close_idle", "command", "log_in", "measure"]

# Each open session holds a file descriptor. Beyond this many, the least recently used idle ones go.
MAX_SESSIONS = 512
# Most BMCs forget a session after 60 s without traffic, and OpenIPMI after 30 s.
_STALE_AFTER = 25.0
# Silence for this long means that the BMC has probably forgotten the session.
_SESSION_PATIENCE = 2.0
# An action is sent only once, so its answer gets this long, whatever is left of the call's time.
_ACTION_PATIENCE = 4.0

_GET_DEVICE_ID = (0x06, 0x01)
_NO_PRIVILEGE = 0xD4


def _resolve(login: Login, deadline: Deadline) -> list[Any]:
    found: Future[list[Any]] = Future()

    def look_up() -> None:
        try:
            found.set_result(socket.getaddrinfo(login.address, login.port, type=socket.SOCK_DGRAM))
        except (OSError, ValueError) as error:
            found.set_exception(error)

    try:
        ipaddress.ip_address(login.address)
        look_up()
    except ValueError:
        # The resolver takes no time-out.
        threading.Thread(target=look_up, name="ipmi-resolver", daemon=True).start()
    try:
        return found.result(deadline.left)
    except TimeoutError:
        raise errors.BMCTimeout(f"The name of {login.bmc} does not resolve: the resolver timed out") from None
    except (OSError, ValueError) as error:
        may_pass = isinstance(error, OSError) and error.errno == socket.EAI_AGAIN
        kind = errors.BMCBusy if may_pass else errors.BMCError
        raise kind(f"The name of {login.bmc} does not resolve: {error}") from None


def measure(login: Login, deadline: Deadline) -> bool:
    """Whether the BMC answers at all. It needs no login, and updates the link's round trip."""
    addresses = _resolve(login, deadline)
    patience = deadline.left / len(addresses)
    for address in addresses:
        with (
            contextlib.suppress(rmcp.Silence, rmcp.Postponed),
            contextlib.closing(rmcp.connect(login, address)) as session,
        ):
            session.greet(deadline, patience)
            return True
    return False


def log_in(login: Login, deadline: Deadline) -> rmcp.Session:
    """A new session, which the caller keeps alive and closes."""
    addresses = _resolve(login, deadline)
    suites = CipherSuites(login, link_to(login.address, login.port))
    failure: errors.BMCError | None = None
    for attempt in itertools.count():
        # A name may have addresses that lead nowhere, so each gets a turn, and longer in each round.
        patience = _SESSION_PATIENCE * (1 + attempt // len(addresses)) if len(addresses) > 1 else math.inf
        greeted = False
        try:
            with contextlib.ExitStack() as on_failure:
                session = on_failure.enter_context(contextlib.closing(rmcp.connect(login, addresses[0])))
                if not session.greet(deadline, patience):
                    raise failures.only_ipmi_15(login)
                greeted = True
                session.open(suites.current, deadline)
                suites.worked()
                on_failure.pop_all()
                return session
        except rmcp.SuiteRefused:
            suites.refused()
            if not suites.left:
                raise failures.suites_refused(login) from None
            continue
        except (rmcp.Postponed, rmcp.Silence) as fault:
            is_busy = isinstance(fault, rmcp.Postponed)
            if is_busy:
                failure = failures.login_postponed(login, str(fault))
            if greeted:
                suites.failed(busy=is_busy)
                failure = failure or failures.unanswered_login(login)
            else:
                addresses.append(addresses.pop(0))
        if not deadline.pause(attempt):
            break
    raise failure or failures.silence(login, deadline)


class _BMC:
    """The turn to talk to one BMC, and the session that is open to it."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.callers = 0
        self.session: rmcp.Session | None = None

    def close(self) -> None:
        if self.session:
            self.session.close()
            self.session = None

    def command(self, login: Login, netfn: int, command: int, data: Sequence[int], deadline: Deadline) -> bytes:
        """Ask again while the BMC says that it is busy."""
        failure = None
        attempts = itertools.count()
        while True:
            try:
                code, reply = self._request(login, netfn, command, data, deadline)
            except errors.BMCTimeout as timeout:
                # The last attempt had only the time that was left, so the one before says more.
                raise failure or timeout from None
            if not code:
                return reply
            failure = failures.of_completion_code(login, netfn, command, code)
            if not (isinstance(failure, errors.BMCBusy) and deadline.pause(next(attempts))):
                raise failure

    def _request(
        self, login: Login, netfn: int, command: int, data: Sequence[int], deadline: Deadline
    ) -> tuple[int, bytes]:
        if not failures.is_action(netfn, command):
            return self._repeat(login, netfn, command, data, deadline)
        # Something harmless finds out first whether the session still lives.
        self._repeat(login, *_GET_DEVICE_ID, (), deadline)
        assert self.session
        try:
            return self.session.request(netfn, command, data, Deadline(self.session.link.wait(4, _ACTION_PATIENCE)))
        except rmcp.Silence:
            self.close()
            raise failures.unanswered_action(login) from None

    def _repeat(
        self, login: Login, netfn: int, command: int, data: Sequence[int], deadline: Deadline
    ) -> tuple[int, bytes]:
        """Send a request that does no harm twice, in as many sessions as it takes."""
        old = self.session
        if old and (old.credentials != login or time.monotonic() - old.last_used > _STALE_AFTER):
            self.close()
        patience = min(_SESSION_PATIENCE, deadline.left / 2)
        while deadline.left:
            is_new = self.session is None
            self.session = self.session or log_in(login, deadline)
            with contextlib.suppress(rmcp.Silence):
                reply = self.session.request(netfn, command, data, deadline, self.session.link.wait(5, patience))
                # Some BMCs say this of a session that they have ended.
                if is_new or reply[0] != _NO_PRIVILEGE:
                    return reply
            self.close()
            patience *= 2
        raise failures.silence(login, deadline)


# Least recently used first. The lock is never held while waiting for a BMC.
_bmcs: OrderedDict[tuple[str, int], _BMC] = OrderedDict()
_bmcs_lock = threading.Lock()


@contextlib.contextmanager
def _borrow(login: Login) -> Iterator[_BMC]:
    key = (login.address, login.port)
    with _bmcs_lock:
        bmc = _bmcs.setdefault(key, _BMC())
        bmc.callers += 1
        _bmcs.move_to_end(key)
        idle = (other for other, entry in _bmcs.items() if not entry.callers)
        for other in list(itertools.islice(idle, max(0, len(_bmcs) - MAX_SESSIONS))):
            _bmcs.pop(other).close()
    try:
        yield bmc
    finally:
        with _bmcs_lock:
            bmc.callers -= 1


def command(login: Login, netfn: int, cmd: int, data: Sequence[int] = (), *, timeout: float | None = None) -> bytes:
    """Send one request and return the data of its response.

    `timeout` covers waiting for other callers of this BMC, and for a BMC that is silent or busy.
    """
    for what, value, limit in (("user name", login.username, 16), ("password", login.password, 20)):
        if len(value.encode()) > limit:
            raise errors.BMCError(f"The {what} for {login.bmc} is longer than IPMI's {limit} bytes")
    link = link_to(login.address, login.port)
    deadline = Deadline(timeout or link.patience)
    with _borrow(login) as bmc:
        if not bmc.turn.acquire(timeout=deadline.left):
            if link.answered_at > deadline.started:
                raise errors.BMCBusy(f"{login.bmc} is busy with other requests")
            raise failures.silence(login, deadline)
        try:
            return bmc.command(login, netfn, cmd, data, deadline)
        finally:
            bmc.turn.release()


def close_idle(seconds: float) -> None:
    """Log out of each session that has not been used for `seconds`. Calls in progress are left alone."""
    cutoff = time.monotonic() - seconds
    with _bmcs_lock:
        for key, bmc in list(_bmcs.items()):
            if not bmc.callers and (bmc.session is None or bmc.session.last_used <= cutoff):
                _bmcs.pop(key).close()


def close_all() -> None:
    close_idle(0)
