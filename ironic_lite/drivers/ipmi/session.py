"""An IPMI 2.0 client in which every call has a deadline.

pyghmi frames, signs and encrypts the packets. Waiting and retransmission are done here, on a
socket for each BMC: pyghmi's shared event loop stalls every BMC when a few are silent, and its
simple session waits for ever for a lost packet.
"""

import contextlib
import ipaddress
import itertools
import select
import socket
import struct
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from pyghmi.ipmi.private import constants, simplesession, util

from ironic_lite import errors

# Each open session holds a file descriptor. Beyond this many, the least recently used idle ones go.
MAX_SESSIONS = 512
# BMCs forget a session after 60 s without traffic.
_STALE_AFTER = 45.0
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 1.0
# Silence for this long means that the BMC has probably forgotten the session or the handshake.
_PATIENCE = 2.0

_GET_DEVICE_ID = (0x06, 0x01)
_SET_PRIVILEGE = (0x06, 0x3B)
_CLOSE_SESSION = (0x06, 0x3C)
_CHASSIS_CONTROL = (0x00, 0x02)
_SHA1 = 1
_BUSY = 0xC0
_NO_PRIVILEGE = 0xD4


@dataclass(frozen=True)
class Login:
    address: str
    port: int
    username: str
    password: str = field(repr=False)
    kg: bytes | None = field(default=None, repr=False)
    privilege: int = 4
    # None tries 17, then 3.
    cipher_suite: int | None = None


class Refused(errors.BMCError):
    """The BMC answered with a completion code other than success."""

    def __init__(self, message: str, code: int = 0xFF) -> None:
        super().__init__(message)
        self.code = code


class Retry(Exception):
    """This session is of no use, but a new one may be. Carries the BMC's reason, if it gave one."""


def describe(login: Login) -> str:
    host = f"[{login.address}]" if ":" in login.address else login.address
    return f"BMC {host}:{login.port}"


class Session(simplesession.Session):
    """One login. It overrides each of pyghmi's methods that would block or share state."""

    logged: int
    logging: bool
    lastpayload: Any
    attemptedhash: int
    sol_handler: Any

    def __init__(self, login: Login, link: socket.socket) -> None:
        self.credentials = login
        self.link = link
        self.last_used = time.monotonic()
        self._sent_at = 0.0
        self._wait = _FIRST_WAIT
        self._resending = False
        self._poller = select.poll()
        self._poller.register(link, select.POLLIN)
        super().__init__(login.address, login.username, login.password, login.port, login.kg, privlevel=login.privilege)

    def _assignsocket(self) -> socket.socket:
        return self.link

    def login(self) -> None:
        self._initsession()
        self.logontries = 0
        self.logging = False

    def _xmit_packet(self, *_args: Any, **_kwargs: Any) -> None:
        if self.sequencenumber:
            self.sequencenumber += 1
        self._sent_at = time.monotonic()
        if not self._resending:
            # A BMC may take a repeated handshake message as a new one, which voids its first answer.
            shaking_hands = self.sessioncontext and not self.logged
            self._wait = _LONGEST_WAIT if shaking_hands else _FIRST_WAIT
            self.last_used = self._sent_at
        # An unreachable host or a closed port is how a restarting BMC looks: treat it as loss.
        with contextlib.suppress(OSError):
            self.link.send(self.netpacket)

    def _get_session_challenge(self) -> None:
        raise errors.BMCError(f"{describe(self.credentials)} offers only IPMI 1.5; IPMI 2.0 is needed")

    def _open_rmcpplus_request(self) -> None:
        if self.credentials.cipher_suite == 3:
            self.attemptedhash = _SHA1
        elif self.credentials.cipher_suite == 17 and self.attemptedhash == _SHA1:
            raise errors.BMCError(f"Cannot log in to {describe(self.credentials)}: it refuses cipher suite 17")
        super()._open_rmcpplus_request()

    def _req_priv_level(self) -> None:
        self.logged = 1

    def _got_rakp2(self, data: bytearray) -> None:
        if data[0] == self.rmcptag and data[1]:
            self.onlogon({"error": constants.rmcp_codes.get(data[1], f"status {data[1]:#x}")})
        super()._got_rakp2(data)

    def onlogon(self, parameter: dict[str, str]) -> None:
        reason, login, codes = parameter["error"], self.credentials, constants.rmcp_codes
        if reason.startswith("Incorrect password"):
            self._abandon_handshake()
            cause = f"wrong password for user {login.username!r}"
        elif reason.startswith((codes[0x0C], codes[0x0D])):
            cause = f"unknown user {login.username!r}"
        elif reason.startswith((codes[0x09], codes[0x0A])):
            cause = f"user {login.username!r} may not have privilege level {login.privilege}"
        elif "wrong Kg" in reason:
            cause = "wrong Kg key"
        elif reason.startswith(tuple(codes[code] for code in (0x04, 0x05, 0x06, 0x10, 0x11))):
            cause = f"it refuses cipher suite {login.cipher_suite or '17 and 3'}"
        else:
            raise Retry(reason)
        raise errors.BMCError(f"Cannot log in to {describe(login)}: {cause}")

    def _abandon_handshake(self) -> None:
        """Free the BMC's session slot, of which it may have only four."""
        self.lastpayload = None
        message = struct.pack("<BBxxI", self.rmcptag + 1, 0x0F, self.pendingsessionid)
        self.send_payload(message, constants.payload_types["rakp3"], retry=False)

    def receive(self) -> None:
        """Take one packet, if there is one."""
        # Garbage makes pyghmi's parser raise; it counts as a lost packet.
        with contextlib.suppress(OSError, IndexError, TypeError, ValueError, struct.error):
            packet = bytearray(self.link.recv(4096))
            # Once logged in, only signed IPMI 2.0 packets count.
            if packet[2:4] == b"\xff\x07" and (packet[4] == 6 or not self.logged):
                self._handle_ipmi_packet(packet)

    def _exchange(self, done: Callable[[], object], deadline: float, patience: float) -> None:
        """Take packets until `done`, sending the last one again while it has no answer."""
        while not done():
            now = time.monotonic()
            give_up = min(deadline, self.last_used + patience)
            resend = self._sent_at + self._wait
            if self._poller.poll(max(0, min(give_up, resend) - now) * 1000) and now < deadline:
                self.receive()
            elif time.monotonic() >= give_up:
                raise Retry
            elif time.monotonic() >= resend:
                self._wait = min(self._wait * 2, _LONGEST_WAIT)
                self._sent_at = time.monotonic()
                if self.lastpayload:
                    self._resending = True
                    self.send_payload()
                    self._resending = False

    def open(self, deadline: float, patience: float) -> None:
        """Log in and take the privilege level."""
        self._get_channel_auth_cap()
        self._exchange(lambda: self.logged, deadline, patience)
        code, _ = self.request(*_SET_PRIVILEGE, [self.privlevel], deadline, patience)
        if code in (0x80, 0x81):
            self.onlogon({"error": constants.rmcp_codes[0x0A]})
        if code:
            raise Retry(_in_words(*_SET_PRIVILEGE, code))

    def request(self, netfn: int, cmd: int, data: Sequence[int], deadline: float, patience: float) -> tuple[int, bytes]:
        """Return the completion code and the data."""
        replies: list[dict[str, Any]] = []
        self.ipmicallback = replies.append
        self._send_ipmi_net_payload(netfn, cmd, data)
        self._exchange(lambda: replies, deadline, patience)
        return replies[0]["code"], bytes(replies[0]["data"])

    def close(self) -> None:
        """Log out without waiting: if the packet is lost, the BMC ends the session by itself."""
        if self.logged:
            self.lastpayload = None
            self.seqlun: int = (self.seqlun + 1) & 0x3F
            self._send_ipmi_net_payload(*_CLOSE_SESSION, struct.pack("<I", self.sessionid), retry=False)
        self.link.close()


def _in_words(netfn: int, cmd: int, code: int) -> str:
    return util.get_ipmi_error({"netfn": netfn + 1, "command": cmd, "code": code})


def _resolve(login: Login, deadline: float) -> list[Any]:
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
        return found.result(max(0, deadline - time.monotonic()))
    except (OSError, ValueError) as error:
        reason = str(error) or "the resolver did not answer"
        raise errors.BMCError(f"The name of {describe(login)} does not resolve: {reason}") from None


class _BMC:
    """The turn to talk to one BMC, and the session that is open to it."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.callers = 0
        self.answered_at = 0.0
        self.session: Session | None = None

    def close(self) -> None:
        if self.session:
            self.session.close()
            self.session = None

    def request(self, login: Login, netfn: int, cmd: int, data: Sequence[int], deadline: float) -> tuple[int, bytes]:
        if time.monotonic() >= deadline:
            raise Retry
        session = self.session
        if session and session.credentials == login and time.monotonic() - session.last_used < _STALE_AFTER:
            # A reset must not be sent in two sessions, where the BMC could not tell that it is a
            # repeat. So something harmless finds out first whether this session still lives.
            repeatable = (netfn, cmd) != _CHASSIS_CONTROL or list(data) in ([0], [1])
            first = (netfn, cmd, data) if repeatable else (*_GET_DEVICE_ID, ())
            patience = min(_PATIENCE, (deadline - time.monotonic()) / 2)
            try:
                reply = session.request(*first, deadline, patience)
            except Retry:
                session = None
            else:
                if reply[0] == _NO_PRIVILEGE:
                    session = None
                elif repeatable:
                    return reply
        else:
            session = None
        try:
            session = session or self.log_in(login, deadline)
            return session.request(netfn, cmd, data, deadline, float("inf"))
        except BaseException:
            self.close()
            raise

    def log_in(self, login: Login, deadline: float) -> Session:
        addresses = _resolve(login, deadline)
        reason = ""
        for attempt in itertools.count():
            self.close()
            family, kind, _, _, address = addresses[attempt % len(addresses)]
            try:
                self.session = Session(login, socket.socket(family, kind))
                self.session.link.setblocking(False)
                self.session.link.connect(address)
                self.session.open(deadline, _PATIENCE * (1 + attempt // len(addresses)))
                return self.session
            except (Retry, OSError) as error:
                reason = str(error) or reason
            pause = min(0.05 * 2**attempt, _LONGEST_WAIT)
            if time.monotonic() + pause >= deadline:
                break
            time.sleep(pause)
        raise errors.BMCError(f"Cannot log in to {describe(login)}: {reason}") if reason else Retry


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


def command(login: Login, netfn: int, cmd: int, data: Sequence[int] = (), *, timeout: float = 8.0) -> bytes:
    """Send one request and return the data of its response.

    `timeout` covers everything: waiting for other callers of this BMC, logging in and retrying.
    """
    for what, value, limit in (("user name", login.username, 16), ("password", login.password, 20)):
        if len(value.encode()) > limit:
            raise errors.BMCError(f"The {what} for {describe(login)} is longer than IPMI's {limit} bytes")
    started = time.monotonic()
    deadline = started + timeout
    with _borrow(login) as bmc:
        try:
            if not bmc.turn.acquire(timeout=timeout):
                raise Retry
            try:
                for attempt in itertools.count():
                    code, reply = bmc.request(login, netfn, cmd, data, deadline)
                    bmc.answered_at = time.monotonic()
                    pause = min(0.05 * 2**attempt, _LONGEST_WAIT)
                    if code != _BUSY or bmc.answered_at + pause + _FIRST_WAIT >= deadline:
                        break
                    time.sleep(pause)
            finally:
                bmc.turn.release()
        except Retry:
            advice = (
                "it is busy with other requests"
                if bmc.answered_at > started
                else "check its address and port, and that IPMI over LAN is enabled"
            )
            raise errors.BMCError(f"No answer from {describe(login)} in {timeout:g} s: {advice}") from None
    if code:
        raise Refused(
            f"{describe(login)} refused command {netfn:#04x} {cmd:#04x}: {_in_words(netfn, cmd, code)} ({code:#04x})",
            code,
        )
    return reply


def dedicated(login: Login, timeout: float) -> Session:
    """A session that is shared with nobody. The caller keeps it alive, and closes it."""
    bmc = _BMC()
    try:
        return bmc.log_in(login, time.monotonic() + timeout)
    except (Retry, errors.BMCError) as error:
        bmc.close()
        raise errors.BMCError(str(error) or f"No answer from {describe(login)} in {timeout:g} s") from None


def close_idle(seconds: float) -> None:
    """Log out of each session that has not been used for `seconds`. Calls in progress are left alone."""
    cutoff = time.monotonic() - seconds
    with _bmcs_lock:
        for key, bmc in list(_bmcs.items()):
            if not bmc.callers and (bmc.session is None or bmc.session.last_used <= cutoff):
                _bmcs.pop(key).close()


def close_all() -> None:
    close_idle(0)
