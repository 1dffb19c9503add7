"""Sending a large file with sendfile, which granian lacks. It copies each byte twice, at ten times the cost.

The reply is written straight to the connection, which is then closed, so granian never sends on it again.
"""

import logging
import select
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO

from ironic_lite.httpd import sockets

LOG = logging.getLogger(__name__)

# Below this, a connection that stays open is worth more.
_FEWEST_BYTES = 8 * 2**20
_MOST_THREADS = 1024


class LargeFiles:
    def __init__(self) -> None:
        self._free_threads = threading.Semaphore(_MOST_THREADS)

    def send(
        self, scope: Any, protocol: Any, status: int, headers: list[tuple[str, str]], path: Path, span: range
    ) -> None:
        """Granian sends what is small, what needs TLS, and what finds all threads taken."""
        if len(span) < _FEWEST_BYTES or scope.scheme != "http" or not self._free_threads.acquire(blocking=False):
            protocol.response_file_range(status, headers, str(path), span.start, span.stop)
            return
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *map(": ".join, headers), "connection: close"]
        head, peer = "\r\n".join([*lines, "", ""]).encode(), sockets.Peer.parse(scope.client)

        def transfer() -> None:
            try:
                with (
                    path.open("rb") as file,
                    sockets.take_over(sockets.Peer.parse(scope.server).port, peer) as connected,
                ):
                    _write(connected, head, file, span)
            except OSError as error:
                LOG.info("The download by %s ended early: %s", peer.address, error)
            finally:
                self._free_threads.release()
                # It ends the request for granian. The client gets it only if the connection was never taken over.
                protocol.response_empty(503, [])

        threading.Thread(target=transfer, name="download", daemon=True).start()


def _write(connected: socket.socket, head: bytes, file: BinaryIO, span: range) -> None:
    try:
        # The server's own limit for a client that takes no bytes.
        timeout_ms = connected.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT)
        connected.settimeout(timeout_ms / 1000)
        # Only full packets are sent, as with nginx's tcp_nopush. The shutdown sends the last one.
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        connected.sendall(head)
        connected.sendfile(file, span.start, len(span))
        connected.shutdown(socket.SHUT_WR)
        # Linux soon gives up on the unsent bytes of a closed socket, so the client closes first.
        closing = select.poll()
        closing.register(connected, select.POLLRDHUP)
        closing.poll(timeout_ms)
    finally:
        with suppress(OSError):
            connected.shutdown(socket.SHUT_RDWR)
