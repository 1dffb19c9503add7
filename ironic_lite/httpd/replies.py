"""Replies that the server holds in memory until their clients have read them."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from ironic_lite.httpd import sockets
from ironic_lite.httpd.pace import Pace

LOG = logging.getLogger(__name__)

MIB = 2**20
# A reply up to this size is not watched. The limit on connections bounds their total.
SMALL_REPLY = 64 * 1024
# Of all larger replies that are still unread after _GRACE seconds.
MOST_BYTES = 256 * MIB
_GRACE = 1.0
# A stream is asked for more only while its client is less than this behind.
_STREAM_BACKLOG = MIB


@dataclass
class _Reply:
    size: int
    pace: Pace
    sent_at: float = field(default_factory=time.monotonic)
    delivered: int = 0  # by its connection, at the last look


class Replies:
    def __init__(self, port: int, timeout: float) -> None:
        self._port, self._timeout = port, timeout
        # By client, oldest first.
        self._unread: dict[str, _Reply] = {}
        self._lock = threading.Lock()

    def watch(self, client: str, size: int) -> None:
        with self._lock:
            self._unread.pop(client, None)
            self._unread[client] = _Reply(size, Pace(self._timeout))

    def drop_slow_readers(self) -> None:
        """Drop those who are too slow, and the oldest of those for whom there is no room."""
        with self._lock:
            due = [each for each in self._unread.items() if each[1].sent_at < time.monotonic() - _GRACE]
        connections = sockets.connections(self._port) if due else {}
        room = MOST_BYTES
        for client, reply in reversed(due):
            connection = connections.get(sockets.Peer.parse(client))
            with suppress(OSError):
                if connection and connection.is_sending():
                    delivered = connection.bytes_delivered()
                    reply.pace.record(delivered - reply.delivered)
                    reply.delivered = delivered
                    if reply.size <= room and not reply.pace.is_too_slow:
                        room -= reply.size
                        continue
                    if self._unread.get(client) is reply:
                        _drop(connection)
            with self._lock:
                if self._unread.get(client) is reply:
                    del self._unread[client]

    def stream(self, client: str, chunks: Iterable[bytes], send: Callable[[bytes], object]) -> None:
        """Send chunks as fast as the client reads them, until they end or it goes. Granian would queue them all."""
        connection = sockets.connections(self._port).get(sockets.Peer.parse(client))
        if connection is None:
            return
        with suppress(OSError):
            queued = connection.bytes_delivered()
            for chunk in chunks:
                send(chunk)
                queued += len(chunk)
                self._wait_for_reader(connection, queued - _STREAM_BACKLOG)
            self.watch(client, _STREAM_BACKLOG)

    def _wait_for_reader(self, connection: sockets.Connection, goal: int) -> None:
        pace, delivered = Pace(self._timeout), connection.bytes_delivered()
        while delivered < goal:
            if pace.is_too_slow:
                _drop(connection)
                raise TimeoutError
            time.sleep(0.05)
            before, delivered = delivered, connection.bytes_delivered()
            pace.record(delivered - before)


def _drop(connection: sockets.Connection) -> None:
    LOG.info("The client at %s is dropped: it does not read its reply", connection.peer.address)
    connection.drop()
