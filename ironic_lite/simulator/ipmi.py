"""A BMC that speaks IPMI 2.0 on a loopback UDP port: logins, faults and Serial-over-LAN."""

import contextlib
import hashlib
import ipaddress
import random
import socket
import struct
import time
from typing import TYPE_CHECKING, Any

from ironic_lite import errors
from ironic_lite.simulator import ipmi_commands, rmcp
from ironic_lite.simulator.ipmi_commands import APP, NO_PRIVILEGE, OK
from ironic_lite.simulator.ipmi_options import IpmiOptions

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_SESSION_TIMEOUT = 60
_SOL_CHUNK = 200
_SOL_RESEND = 0.25
# Statuses in the handshake.
_NO_RESOURCES, _BAD_SESSION, _UNKNOWN_USER, _BAD_PROOF, _NO_SUITE = 0x01, 0x02, 0x0D, 0x0F, 0x11


class IpmiBMC:
    def __init__(self, server: "Server") -> None:
        address = ipaddress.ip_address(server.bmc_address)
        if not address.is_loopback:
            raise errors.Invalid(f"A simulated BMC listens only on loopback, not on {address}")
        self.server = server
        self.silent = False
        self.loss = 0.0
        self.failing_logins = 0
        self.logins = 0
        # Seeded, so that a test loses the same packets each time.
        self._chance = random.Random(server.options.ipmi.seed)
        self._guid = hashlib.sha256(server.serial.encode()).digest()[:16]
        self._sessions: dict[bytes, rmcp.Session] = {}
        self._console: _Console | None = None
        self._socket = socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.bind((server.bmc_address, server.options.bmc_port))
        self.port: int = self._socket.getsockname()[1]
        server.fleet.loop.add_reader(self._socket, self._receive)

    @property
    def driver_info(self) -> dict[str, Any]:
        return {
            "ipmi_address": self.server.bmc_address,
            "ipmi_port": self.port,
            "ipmi_username": self.server.options.username,
            "ipmi_password": self.server.options.password,
        }

    @property
    def options(self) -> IpmiOptions:
        return self.server.options.ipmi

    @property
    def open_sessions(self) -> int:
        return self.server.fleet.call(lambda: sum(not entry.revoked for entry in self._sessions.values()))

    def drop_sessions(self, *, silently: bool = True) -> None:
        """Forget every session, or keep them only to answer that they have no privilege."""

        def drop() -> None:
            for session in list(self._sessions.values()):
                session.revoked = True
                if silently:
                    self._end(session)

        self.server.fleet.call(drop)

    def close(self) -> None:
        self._stop_console()
        self.server.fleet.loop.remove_reader(self._socket)
        self._socket.close()

    def _happens(self, share: float) -> bool:
        return share > 0 and self._chance.random() < share

    def _lost(self, share: float) -> bool:
        return self.silent or self._happens(self.loss) or self._happens(share)

    def send(self, packet: bytes, peer: tuple[str, int]) -> None:
        def deliver() -> None:
            with contextlib.suppress(OSError):
                self._socket.sendto(packet, peer)

        if self._lost(self.options.lost_answers):
            return
        if self.options.delay:
            self.server.fleet.loop.call_later(self.options.delay, deliver)
        else:
            deliver()

    def _receive(self) -> None:
        # A malformed packet gets no answer.
        with contextlib.suppress(BlockingIOError, IndexError, ValueError, struct.error):
            packet, peer = self._socket.recvfrom(2048)
            if self._lost(self.options.lost_requests) or not packet.startswith(rmcp.HEADER):
                return
            if reply := self._answer(packet, peer):
                self.send(reply, peer)

    def _answer(self, packet: bytes, peer: tuple[str, int]) -> bytes | None:
        if packet[4] == 0:
            # Clients ask for the capabilities in IPMI 1.5's framing.
            reply = self._respond(None, packet[14 : 14 + packet[13]])
            return rmcp.HEADER + bytes(9) + bytes([len(reply)]) + reply
        kind, session_id, payload = rmcp.parse(packet)
        if kind == rmcp.OPEN_SESSION:
            opened = self._open_session(payload, peer)
            return opened and rmcp.plain(kind + 1, opened)
        if kind in (rmcp.RAKP1, rmcp.RAKP3):
            proof = self._authenticate(kind, payload)
            return proof and rmcp.plain(kind + 1, proof)
        if kind == rmcp.IPMI and not session_id:
            return rmcp.plain(kind, self._respond(None, payload))
        session = self._sessions.get(session_id.to_bytes(4, "little"))
        if session is None or (message := session.unseal(packet)) is None:
            return None
        if kind == rmcp.SOL:
            if self._console and self._console.session is session:
                self._console.receive(message)
            return None
        if self.options.hangs_on_boot_timeout and ipmi_commands.sets_boot_timeout(message):
            return None
        # Like many real BMCs, it carries out every copy of a request that is sent again.
        return session.seal(kind, self._respond(session, message))

    def _open_session(self, request: bytes, peer: tuple[str, int]) -> bytes | None:
        tag, client_id = request[0], request[4:8]
        for old in list(self._sessions.values()):
            repeated = old.peer == peer and not old.established
            if repeated or time.monotonic() - old.last_used > _SESSION_TIMEOUT:
                self._end(old)
        suite = rmcp.SUITES.get((request[12], request[20], request[28]))
        if suite and suite[0] in self.options.ignored_suites:
            return None
        if suite is None or suite[0] in self.options.refused_suites:
            return bytes([tag, _NO_SUITE, 0, 0]) + client_id
        if len(self._sessions) >= self.options.max_sessions:
            return bytes([tag, _NO_RESOURCES, 0, 0]) + client_id
        session = rmcp.Session(client_id, *suite[1:], peer)
        self._sessions[session.id] = session
        return bytes([tag, 0, request[1] or 4, 0]) + client_id + session.id + request[8:32]

    def _authenticate(self, kind: int, request: bytes) -> bytes | None:
        session = self._sessions.get(request[4:8])
        if session is None:
            return bytes([request[0], _BAD_SESSION]) + bytes(6)
        options = self.server.options
        password = options.password.encode()
        status, proof = 0, b""
        if kind == rmcp.RAKP1:
            name = request[28 : 28 + request[27]]
            session.client_nonce = request[8:24]
            session.identity = bytes([request[24], len(name)]) + name
            if self.failing_logins:
                self.failing_logins -= 1
                status = _NO_RESOURCES
            elif name != options.username.encode():
                status = _UNKNOWN_USER
            else:
                ours = session.nonce + self._guid
                signed = (session.client_id, session.id, session.client_nonce, ours, session.identity)
                proof = ours + session.sign(password, *signed)
        elif request[1]:
            # The client gives up.
            self._end(session)
            return None
        elif request[8:] != session.sign(password, session.nonce, session.client_id, session.identity):
            status = _BAD_PROOF
        else:
            self.logins += not session.established
            proof = session.establish(options.kg or password, self._guid)
        if status:
            self._end(session)
        return bytes([request[0], status, 0, 0]) + session.client_id + proof

    def _end(self, session: rmcp.Session) -> None:
        self._sessions.pop(session.id, None)
        if self._console and self._console.session is session:
            self._stop_console()

    def _stop_console(self) -> None:
        if self._console:
            self._console.close()
            self._console = None

    def _respond(self, session: rmcp.Session | None, request: bytes) -> bytes:
        netfn, command = request[1] >> 2, request[5]
        try:
            result = self._execute(session, netfn, command, request[6:-1])
        except (IndexError, struct.error):
            result = ipmi_commands.BAD_LENGTH
        head = bytes([request[3], (netfn + 1) << 2 | request[4] & 3])
        body = bytes([request[0], request[4] & 0xFC | request[1] & 3, command]) + result
        return head + bytes([-sum(head) & 0xFF]) + body + bytes([-sum(body) & 0xFF])

    def _execute(self, session: rmcp.Session | None, netfn: int, command: int, data: bytes) -> bytes:
        """Return the completion code and the data."""
        match command if netfn == APP else None:
            case 0x38:  # Get Channel Authentication Capabilities: IPMI 2.0 only, with named users.
                return OK + bytes([1, 0x80, 0x04, 0x02, 0, 0, 0, 0])
            case 0x54:  # Get Channel Cipher Suites
                suites = bytes.fromhex("c003014181 c011034481")
                return OK + b"\x01" + (b"" if data[2] & 0x3F else suites)
            case _ if session is None:
                return NO_PRIVILEGE
            case 0x3C:  # Close Session
                self._end(session)
                return OK
            case _ if session.revoked:
                return NO_PRIVILEGE
            case 0x3B:  # Set Session Privilege Level
                if data[0] > session.identity[0] & 0x0F:
                    return b"\x81"
                session.privilege = data[0] or session.privilege
                return OK + bytes([session.privilege])
            case 0x37:  # Get System GUID
                return OK + self._guid
            case 0x48 if data[0] == rmcp.SOL:  # Activate Payload
                if self._console:
                    return b"\x80"
                self._console = _Console(self, session)
                return OK + struct.pack("<4xHHHH", _SOL_CHUNK + 4, _SOL_CHUNK + 4, self.port, 0xFFFF)
            case 0x49 if data[0] == rmcp.SOL:  # Deactivate Payload
                if not self._console:
                    return b"\x80"
                self._stop_console()
                return OK
            case 0x4A:  # Get Payload Activation Status
                return OK + bytes([1, self._console is not None, 0])
        if self._happens(self.options.busy):
            return bytes([self.options.busy_code])
        return ipmi_commands.execute(self.server, session.privilege, netfn, command, data)


class _Console:
    """Serial-over-LAN: the server's console lines go out, and what is typed is echoed."""

    def __init__(self, bmc: IpmiBMC, session: rmcp.Session) -> None:
        self.bmc = bmc
        self.session = session
        self._waiting = b""
        self._unacknowledged = b""
        self._sent_number = 0
        self._received_number = 0
        self._timer: Any = None
        bmc.server.console_readers.append(self.write)

    def close(self) -> None:
        self.bmc.server.console_readers.remove(self.write)
        if self._timer:
            self._timer.cancel()

    def write(self, text: bytes) -> None:
        self._waiting += text
        if self._waiting and not self._unacknowledged:
            self._unacknowledged, self._waiting = self._waiting[:_SOL_CHUNK], self._waiting[_SOL_CHUNK:]
            self._sent_number = self._sent_number % 15 + 1
            self._transmit()

    def _transmit(self) -> None:
        if time.monotonic() - self.session.last_used < _SESSION_TIMEOUT:
            self._send(bytes([self._sent_number, 0, 0, 0]) + self._unacknowledged)
            self._timer = self.bmc.server.fleet.loop.call_later(_SOL_RESEND, self._transmit)

    def _send(self, payload: bytes) -> None:
        self.bmc.send(self.session.seal(rmcp.SOL, payload), self.session.peer)

    def receive(self, payload: bytes) -> None:
        number, acknowledged, typed = payload[0], payload[1], payload[4:]
        if self._unacknowledged and acknowledged == self._sent_number:
            self._timer.cancel()
            self._unacknowledged = b""
        echo = b""
        if number:
            self._send(bytes([0, number, len(typed), 0]))
            if number != self._received_number and self.bmc.server.power:
                echo = typed
            self._received_number = number
        self.write(echo)
