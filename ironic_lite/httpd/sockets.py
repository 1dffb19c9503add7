"""The server's connections, as Linux sees them.

Granian neither tells how much of a reply its client has read, nor can it drop a client. The socket can do both.
"""

import fcntl
import ipaddress
import os
import socket
import struct
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# tcpi_bytes_acked, in struct tcp_info of <linux/tcp.h>.
_BYTES_ACKED = struct.Struct("120xQ")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Peer(NamedTuple):
    address: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    @classmethod
    def of(cls, host: str, port: int | str) -> "Peer":
        return cls(ipaddress.ip_address(host.strip("[]").partition("%")[0]), int(port))

    @classmethod
    def parse(cls, text: str) -> "Peer":
        """From "192.0.2.1:80" or "[2001:db8::1]:80"."""
        return cls.of(*text.rsplit(":", 1))


@dataclass(frozen=True)
class Connection:
    """Each method raises OSError once the connection has closed."""

    descriptor: int
    peer: Peer

    def bytes_delivered(self) -> int:
        with self._socket() as connected:
            info = connected.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_ACKED.size)
        return int(_BYTES_ACKED.unpack(info)[0])

    def is_sending(self) -> bool:
        with self._socket() as connected:
            return _is_sending(connected)

    def drop(self) -> None:
        with self._socket() as connected:
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            connected.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _socket(self) -> Iterator[socket.socket]:
        with _borrow(self.descriptor) as connected:
            if _peer_of(connected) != self.peer:
                raise ConnectionError("The descriptor now belongs to another connection.")
            yield connected


def connections(port: int) -> dict[Peer, Connection]:
    """Those that this process has accepted on a port."""
    found = {}
    for descriptor in _descriptors():
        with suppress(OSError), _borrow(descriptor) as connected:
            if (peer := _peer_of(connected)) and connected.getsockname()[1] == port:
                found[peer] = Connection(descriptor, peer)
    return found


def take_over(port: int, peer: Peer) -> socket.socket:
    """The caller's own socket for an accepted connection. Raises OSError if that has closed."""
    # The newest connection usually has the highest descriptor.
    for descriptor in sorted(_descriptors(), reverse=True):
        with suppress(OSError), _borrow(descriptor) as lent:
            if _peer_of(lent) != peer:
                continue
            # Granian may close the descriptor at this very moment. If it has become a file, this raises and the
            # duplicate is never closed, for the reason that `_borrow` gives.
            with ExitStack() as unless_wanted:
                own = unless_wanted.enter_context(socket.socket(fileno=os.dup(descriptor)))
                if _peer_of(own) == peer and own.getsockname()[1] == port:
                    unless_wanted.pop_all()
                    return own
    raise ConnectionError("The client has gone.")


def unix_connections_sending(path: str) -> Iterator[tuple[int, socket.socket]]:
    """Those accepted on a unix socket whose clients have bytes left to read, each after its inode.

    A socket is only lent: it may be used until the next one is asked for.
    """
    for descriptor in _descriptors():
        with suppress(OSError), _borrow(descriptor) as connected:
            if connected.family == socket.AF_UNIX and connected.getsockname() == path and _is_sending(connected):
                yield os.fstat(descriptor).st_ino, connected


def _descriptors() -> Iterator[int]:
    return (int(link.name) for link in Path("/proc/self/fd").iterdir())


def _is_sending(connected: socket.socket) -> bool:
    return any(fcntl.ioctl(connected, termios.TIOCOUTQ, bytes(4)))


def _peer_of(connected: socket.socket) -> Peer | None:
    is_ip = connected.family in (socket.AF_INET, socket.AF_INET6)
    return Peer.of(*connected.getpeername()[:2]) if is_ip else None


@contextmanager
def _borrow(descriptor: int) -> Iterator[socket.socket]:
    # Never a duplicate: closing a duplicate of SQLite's file would release this process's locks on it.
    borrowed = socket.socket(fileno=descriptor)
    try:
        yield borrowed
    finally:
        borrowed.detach()
