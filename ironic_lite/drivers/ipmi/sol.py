"""Serial-over-LAN (IPMI 2.0, chapter 15), in a session of its own."""

import contextlib
import time
from collections.abc import Sequence

from ironic_lite import errors
from ironic_lite.drivers.ipmi import rmcp, session
from ironic_lite.drivers.ipmi.link import Deadline

_SOL = 1
_ACTIVATE = (0x06, 0x48, [_SOL, 1, 0xC0, 0, 0, 0])  # encrypted and signed
_DEACTIVATE = (0x06, 0x49, [_SOL, 1, 0, 0, 0, 0])
_KEEP_ALIVE = (0x06, 0x01, ())
_ALREADY_ACTIVE = 0x80
_REFUSALS = {0x80: "another session holds it", 0x81: "it is disabled", 0x82: "it has too many sessions"}
_NACK, _ENDING = 0x40, 0x10
_HEADER, _LONGEST_CHUNK = 4, 200
_RESEND, _KEEP_ALIVE_AFTER, _PATIENCE = 0.25, 15.0, 8.0


class Sol:
    """The owner waits for `fileno`, at most `wait` seconds, and then calls `advance`. Faults raise BMCError.

    `number` is that of the last packet sent to this BMC. Some remember it from one session to the
    next, and would drop a first packet with the same number as a repeat.
    """

    def __init__(self, login: session.Login, number: int = 0) -> None:
        self.number = number
        self._bmc = login.bmc
        self._typed = self._in_flight = self._output = b""
        self._received = (0, 0)
        self._resend_at = self._drop_at = 0.0
        self._ended = False
        self._session = session.log_in(login, Deadline(_PATIENCE))
        self._session.sol_handler = self._take
        try:
            code, reply = self._request(*_ACTIVATE)
            if code == _ALREADY_ACTIVE:
                # Left over from a conductor that was killed, for instance.
                self._request(*_DEACTIVATE)
                code, reply = self._request(*_ACTIVATE)
            if code:
                raise errors.BMCError(f"{self._bmc} refuses Serial-over-LAN: {_REFUSALS.get(code, hex(code))}")
        except BaseException:
            self._session.close()
            raise
        self._ended = False
        self._chunk = max(1, min(int.from_bytes(reply[4:6], "little") - _HEADER, _LONGEST_CHUNK))

    def fileno(self) -> int:
        return self._session.udp.fileno()

    @property
    def busy(self) -> bool:
        """Whether some of what was written has yet to reach the BMC."""
        return bool(self._typed)

    @property
    def wait(self) -> float:
        return max(0, (self._resend_at if self._typed else self._keep_alive_at) - time.monotonic())

    def write(self, typed: bytes) -> None:
        self._typed += typed
        self._drop_at = time.monotonic() + _PATIENCE

    def advance(self) -> bytes:
        """Send what is due, and return what the server has printed."""
        self._session.receive()
        now = time.monotonic()
        if self._ended:
            raise errors.BMCError(f"{self._bmc} has ended Serial-over-LAN")
        if now >= self._keep_alive_at and self._request(*_KEEP_ALIVE)[0]:
            raise errors.BMCError(f"{self._bmc} has ended the session of Serial-over-LAN")
        if self._typed and now >= self._drop_at:
            # Nothing reads the serial port, as when the server is off.
            self._typed = self._in_flight = b""
        if self._typed and now >= self._resend_at:
            if not self._in_flight:
                self._in_flight, self.number = self._typed[: self._chunk], self.number % 15 + 1
            self._send(bytes([self.number, 0, 0, 0]) + self._in_flight)
            self._resend_at = now + _RESEND
        output, self._output = self._output, b""
        return output

    def close(self) -> None:
        # After somebody else has taken the console, this would end their session.
        if not self._ended:
            with contextlib.suppress(errors.BMCError):
                self._request(*_DEACTIVATE, timeout=1)
        self._session.close()

    def _request(self, netfn: int, command: int, data: Sequence[int], timeout: float = _PATIENCE) -> tuple[int, bytes]:
        self._keep_alive_at = time.monotonic() + _KEEP_ALIVE_AFTER
        try:
            return self._session.request(netfn, command, data, Deadline(timeout))
        except rmcp.Silence:
            self._ended = True
            raise errors.BMCTimeout(f"No answer from {self._bmc} in {timeout:g} s") from None

    def _send(self, payload: bytes) -> None:
        self._session.send_payload(payload, _SOL, retry=False)

    def _take(self, payload: bytearray) -> None:
        number, acknowledged, accepted, status = payload[:_HEADER]
        printed = bytes(payload[_HEADER:])
        self._ended |= bool(status & _ENDING)
        if self._in_flight and acknowledged & 0x0F == self.number:
            taken = min(accepted, len(self._in_flight)) or (0 if status & _NACK else len(self._in_flight))
            self._typed, self._in_flight = self._typed[taken:], b""
            if taken:
                self._resend_at, self._drop_at = 0, time.monotonic() + _PATIENCE
        if number := number & 0x0F:
            # A repeated packet may have grown.
            known = self._received[1] if number == self._received[0] else 0
            self._output += printed[known:]
            self._received = (number, max(known, len(printed)))
            self._send(bytes([0, number, len(printed) & 0xFF, 0]))
