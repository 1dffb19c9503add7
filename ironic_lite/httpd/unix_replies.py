"""Replies on a unix socket, whose clients have no address by which a reply could be matched with its connection."""

import logging
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from granian._granian import RSGIProtocolClosed

from ironic_lite.httpd import sockets

LOG = logging.getLogger(__name__)


class UnixReplies:
    """The client is a proxy on this host. It is dropped if it never catches up in `timeout` seconds."""

    def __init__(self, path: str, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._has_sent = False
        # By the connection's inode.
        self._behind_since: dict[int, float] = {}

    def watch(self, _client: str, _size: int) -> None:
        self._has_sent = True

    def drop_slow_readers(self) -> None:
        if not (self._has_sent or self._behind_since):
            return
        self._has_sent, now, behind_since = False, time.monotonic(), {}
        for inode, connection in sockets.unix_connections_sending(self._path):
            since = self._behind_since.get(inode, now)
            if now - since < self._timeout:
                behind_since[inode] = since
                continue
            LOG.info("A client of %s is dropped: it does not read its reply", self._path)
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._behind_since = behind_since

    def stream(self, _client: str, chunks: Iterable[bytes], send: Callable[[bytes], Any]) -> None:
        """Send chunks until they end or the client goes."""
        with suppress(RSGIProtocolClosed):
            for chunk in chunks:
                self._has_sent = True
                # The result is ready at once, and raises if the client has gone.
                next(send(chunk).__await__(), None)
