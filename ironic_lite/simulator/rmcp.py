"""The BMC's side of RMCP+, IPMI 2.0's session layer, with cipher suites 3 and 17."""

import hmac
import os
import struct
import time
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

HEADER = b"\x06\x00\xff\x07"
IPMI, SOL, OPEN_SESSION, RAKP1, RAKP3 = 0x00, 0x01, 0x10, 0x12, 0x14
# By the numbers of the authentication, integrity and confidentiality algorithms: the suite's number,
# its hash, and how many of the hash's bytes sign a packet.
SUITES = {(1, 1, 1): (3, "sha1", 12), (3, 4, 1): (17, "sha256", 16)}

_SESSION_HEADER = struct.Struct("<BBIIH")
_PROTECTED = 0xC0


def parse(packet: bytes) -> tuple[int, int, bytes]:
    """Return the payload's type, the session's id and the payload, which may still be encrypted."""
    _, kind, session_id, _, length = _SESSION_HEADER.unpack_from(packet, 4)
    return kind & 0x3F, session_id, packet[16 : 16 + length]


def plain(kind: int, payload: bytes) -> bytes:
    return HEADER + _SESSION_HEADER.pack(6, kind, 0, 0, len(payload)) + payload


@dataclass(eq=False)
class Session:
    client_id: bytes
    hash: str
    signature_length: int
    peer: tuple[str, int]
    id: bytes = field(default_factory=lambda: os.urandom(3) + b"\x01")
    nonce: bytes = field(default_factory=lambda: os.urandom(16))
    last_used: float = field(default_factory=time.monotonic)
    client_nonce: bytes = b""
    # The role, the length of the user's name and the name, as the handshake signs them.
    identity: bytes = b""
    privilege: int = 2
    revoked: bool = False
    _signing_key: bytes = b""
    _cipher_key: bytes = b""
    _sequence: int = 0

    @property
    def established(self) -> bool:
        return bool(self._signing_key)

    def sign(self, key: bytes, *parts: bytes) -> bytes:
        return hmac.digest(key, b"".join(parts), self.hash)

    def establish(self, key: bytes, guid: bytes) -> bytes:
        """Derive the session's keys, and return the proof of that for RAKP message 4."""
        secret = self.sign(key, self.client_nonce, self.nonce, self.identity)
        self._signing_key = self.sign(secret, b"\x01" * 20)
        self._cipher_key = self.sign(secret, b"\x02" * 20)[:16]
        return self.sign(secret, self.client_nonce, self.id, guid)[: self.signature_length]

    def _signature(self, message: bytes) -> bytes:
        return self.sign(self._signing_key, message)[: self.signature_length]

    def seal(self, kind: int, payload: bytes) -> bytes:
        padding = -(len(payload) + 1) % 16
        vector = os.urandom(16)
        encryptor = Cipher(algorithms.AES(self._cipher_key), modes.CBC(vector)).encryptor()
        body = vector + encryptor.update(payload + bytes([*range(1, padding + 1), padding]))
        self._sequence += 1
        client_id = int.from_bytes(self.client_id, "little")
        message = _SESSION_HEADER.pack(6, kind | _PROTECTED, client_id, self._sequence, len(body)) + body
        padding = -(len(message) + 2) % 4
        message += b"\xff" * padding + bytes([padding, 7])
        return HEADER + message + self._signature(message)

    def unseal(self, packet: bytes) -> bytes | None:
        """Return the payload, or None if the packet is not signed with this session's key."""
        message, signature = packet[4 : -self.signature_length], packet[-self.signature_length :]
        if not self.established or not hmac.compare_digest(signature, self._signature(message)):
            return None
        body = parse(packet)[2]
        padded = Cipher(algorithms.AES(self._cipher_key), modes.CBC(body[:16])).decryptor().update(body[16:])
        self.last_used = time.monotonic()
        return padded[: -padded[-1] - 1]
