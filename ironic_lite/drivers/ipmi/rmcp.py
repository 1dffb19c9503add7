"""One IPMI 2.0 session (RMCP+), in which every wait has a deadline.

pyghmi frames, signs and encrypts the packets. Waiting and retransmission are done here, on a
socket for each BMC: pyghmi's shared event loop stalls every BMC when a few are silent, and its
simple session waits for ever for a lost packet.
"""

import contextlib
import math
import select
import socket
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any

from pyghmi.ipmi.private import constants, simplesession

from ironic_lite.drivers.ipmi import failures
from ironic_lite.drivers.ipmi.link import Deadline, Login, link_to

CIPHER_SUITES = (3, 17)

_GET_CAPABILITIES = (0x06, 0x38)
_SET_PRIVILEGE = (0x06, 0x3B)
_CLOSE_SESSION = (0x06, 0x3C)
_THIS_CHANNEL, _WITH_IPMI_2 = 0x0E, 0x80
_BAD_DATA = 0xCC
_PRIVILEGE_TOO_HIGH = (0x80, 0x81)
# pyghmi's names for the hashes of the two suites.
_HASHES = {3: 1, 17: 256}
# Status codes of the handshake (IPMI 2.0, table 13-15).
_NO_RESOURCES = (0x01, 0x0B)
_BAD_ROLE = (0x09, 0x0A)
_BAD_NAME = (0x0C, 0x0D)
_BAD_PROOF = 0x0F
# Some BMCs call a suite that they lack an invalid role, or an illegal parameter.
_BAD_SUITE = (0x04, 0x05, 0x06, 0x07, 0x09, 0x10, 0x11, 0x12)


class Silence(Exception):
    """No answer came. This session is of no use, but a new one may be."""


class Postponed(Exception):
    """The BMC turned the login away for a reason that may pass."""


class SuiteRefused(Exception):
    """The BMC does not have this cipher suite."""


class Session(simplesession.Session):
    """It overrides each of pyghmi's methods that would block or share state."""

    logged: int
    logging: bool
    lastpayload: Any
    attemptedhash: int
    ipmiversion: float
    sol_handler: Any

    def __init__(self, login: Login, udp: socket.socket) -> None:
        self.credentials = login
        self.udp = udp
        self.link = link_to(login.address, login.port)
        self.last_used = time.monotonic()
        self._poller = select.poll()
        self._poller.register(udp, select.POLLIN)
        super().__init__(login.address, login.username, login.password, login.port, login.kg, privlevel=login.privilege)

    def greet(self, deadline: Deadline, patience: float = math.inf) -> bool:
        """Ask what needs no login. It measures the link, and returns whether the BMC has IPMI 2.0."""
        code, reply = self.request(
            *_GET_CAPABILITIES, [_THIS_CHANNEL | _WITH_IPMI_2, self.privlevel], deadline, patience
        )
        # This is how some BMCs with only IPMI 1.5 answer a question about 2.0.
        if code == _BAD_DATA:
            return False
        if code or len(reply) < 4:
            raise Postponed(failures.code_in_words(*_GET_CAPABILITIES, code) if code else "its answer is malformed")
        return bool(reply[1] & 0x80 and reply[3] & 0x02)

    def open(self, suite: int, deadline: Deadline) -> None:
        """Log in and take the privilege level."""
        self.ipmiversion, self.attemptedhash = 2.0, _HASHES[suite]
        self._open_rmcpplus_request()
        while not self.logged:
            # pyghmi sends each next message by itself. None is sent again, because a BMC may take
            # the copy for a new one, which voids its first answer.
            self._await(self._has_left(self.sessioncontext), deadline, self.link.wait(3, at_least=1), resend=False)
        code, _ = self.request(*_SET_PRIVILEGE, [self.privlevel], deadline, self.link.wait(5, at_least=2))
        if code in _PRIVILEGE_TOO_HIGH:
            raise failures.privilege_refused(self.credentials)
        if code:
            raise Postponed(failures.code_in_words(*_SET_PRIVILEGE, code))

    def request(
        self, netfn: int, command: int, data: Sequence[int], deadline: Deadline, patience: float = math.inf
    ) -> tuple[int, bytes]:
        """Return the completion code and the data. An action is sent once, anything else until it is answered."""
        replies: list[dict[str, Any]] = []
        self.ipmicallback = replies.append
        self._send_ipmi_net_payload(netfn, command, data)
        self._await(lambda: replies, deadline, patience, resend=not failures.is_action(netfn, command))
        return replies[0]["code"], bytes(replies[0]["data"])

    def receive(self) -> None:
        """Take one packet, if there is one."""
        # Garbage makes pyghmi's parser raise; it counts as a lost packet.
        with contextlib.suppress(OSError, IndexError, TypeError, ValueError, struct.error):
            packet = bytearray(self.udp.recv(4096))
            # Once logged in, only signed IPMI 2.0 packets count.
            if packet[2:4] == b"\xff\x07" and (packet[4] == 6 or not self.logged):
                self._handle_ipmi_packet(packet)

    def close(self) -> None:
        """Free the BMC's session slot, of which it may have only four. If this is lost, the BMC does it later."""
        self.lastpayload = None
        if self.logged:
            self.seqlun: int = (self.seqlun + 1) & 0x3F
            self._send_ipmi_net_payload(*_CLOSE_SESSION, struct.pack("<I", self.sessionid), retry=False)
        elif hasattr(self, "pendingsessionid"):
            giving_up = struct.pack("<BBxxI", self.rmcptag + 1, _BAD_PROOF, self.pendingsessionid)
            self.send_payload(giving_up, constants.payload_types["rakp3"], retry=False)
        self.udp.close()

    def _has_left(self, stage: str) -> Callable[[], bool]:
        return lambda: self.sessioncontext != stage

    def _await(self, done: Callable[[], object], deadline: Deadline, patience: float, *, resend: bool) -> None:
        started = sent_at = time.monotonic()
        give_up = min(deadline.at, started + patience)
        interval = self.link.wait(2, at_least=1 if self.link.round_trip is None else 0.25)
        while not done():
            resend_at = sent_at + interval if resend else math.inf
            is_readable = self._poller.poll(max(0, min(give_up, resend_at) - time.monotonic()) * 1000)
            if is_readable:
                self.receive()
            now = time.monotonic()
            if done():
                break
            if now >= give_up:
                raise Silence
            if now >= resend_at and self.lastpayload:
                sent_at, interval = now, min(interval * 2, self.link.wait(2, at_least=1))
                self.send_payload()
        self.link.note_answer(time.monotonic() - started, was_resent=sent_at != started)
        deadline.extend(time.monotonic() - sent_at)

    # What follows replaces methods of pyghmi.

    def _assignsocket(self) -> socket.socket:
        return self.udp

    def login(self) -> None:
        self._initsession()
        self.logontries = 0
        self.logging = False

    def _xmit_packet(self, *_args: Any, **_kwargs: Any) -> None:
        if self.sequencenumber:
            self.sequencenumber += 1
        self.last_used = time.monotonic()
        # An unreachable host or a closed port is how a restarting BMC looks: treat it as loss.
        with contextlib.suppress(OSError):
            self.udp.send(self.netpacket)

    def _req_priv_level(self) -> None:
        self.logged = 1

    def _got_rmcp_response(self, data: bytearray) -> None:
        if self.sessioncontext == "OPENSESSION":
            status = self._status_of(data)
            if status in _BAD_SUITE:
                raise SuiteRefused
            self._check(status)
            super()._got_rmcp_response(data)

    def _got_rakp2(self, data: bytearray) -> None:
        if self.sessioncontext == "EXPECTINGRAKP2":
            self._check(self._status_of(data))
            super()._got_rakp2(data)

    def _got_rakp4(self, data: bytearray) -> None:
        if self.sessioncontext == "EXPECTINGRAKP4":
            self._check(self._status_of(data))
            super()._got_rakp4(data)

    def onlogon(self, parameter: dict[str, str]) -> None:
        """Left for pyghmi to report is a proof from the BMC that does not match."""
        is_password = self.sessioncontext == "FAILED"
        raise (failures.wrong_password if is_password else failures.wrong_key)(self.credentials)

    def _status_of(self, data: bytearray) -> int:
        """pyghmi passes over an answer with another tag, which is a late one."""
        return data[1] if data[0] == self.rmcptag else 0

    def _check(self, status: int) -> None:
        if status in _BAD_ROLE:
            raise failures.privilege_refused(self.credentials)
        if status in _BAD_NAME:
            raise failures.unknown_user(self.credentials)
        if status in _BAD_SUITE:
            raise SuiteRefused
        if status in _NO_RESOURCES:
            raise Postponed("it has no free session")
        if status:
            raise Postponed(constants.rmcp_codes.get(status, f"status {status:#04x}"))


def connect(login: Login, address: Any) -> Session:
    """`address` is an entry from getaddrinfo."""
    family, kind, _, _, peer = address
    try:
        with contextlib.ExitStack() as on_failure:
            udp = on_failure.enter_context(socket.socket(family, kind))
            udp.setblocking(False)
            udp.connect(peer)
            on_failure.pop_all()
    except OSError as error:
        raise Postponed(str(error)) from None
    return Session(login, udp)
