"""HTTP servers, by granian, inside this process: kill -9 then leaves no worker or port behind."""

import errno
import logging
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from granian import _granian
from granian.http import HTTP1Settings

from ironic_lite import errors
from ironic_lite.runtime.tls import Tls

LOG = logging.getLogger(__name__)

_BACKLOG = 4096
_CONNECTIONS = 8192
# For a request's URL and headers together.
_LARGEST_HEAD = 128 * 1024
# While every worker is busy, these threads go on taking requests in.
_SPARE_THREADS = 8
_IDLE_THREAD_SECONDS = 30


class PortTaken(errors.ConfigurationError):
    pass


def bind(address: str, port: int, option: str) -> socket.socket:
    """Granian's own sockets share their port, so a second service would start and steal half of the requests."""
    try:
        return socket.create_server(
            (address, port),
            family=socket.AF_INET6 if ":" in address else socket.AF_INET,
            backlog=_BACKLOG,
            dualstack_ipv6=address == "::" and socket.has_dualstack_ipv6(),
        )
    except OSError as error:
        kind = PortTaken if error.errno == errno.EADDRINUSE else errors.ConfigurationError
        raise kind(f"Cannot listen on {address} port {port} ({option}): {os.strerror(error.errno or 0)}.") from None


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) not in (errno.ECONNREFUSED, errno.ENOENT)


def bind_unix(path: Path, mode: int | None, option: str) -> socket.socket:
    """Replaces a socket that a crash has left behind, but neither one in use nor another kind of file."""
    listening = socket.socket(socket.AF_UNIX)
    try:
        if path.is_socket() and not is_listening(path):
            path.unlink()
        listening.bind(str(path))
        # Nobody can connect before listen(), so the mode holds from the first connection.
        if mode is not None:
            path.chmod(mode)
        listening.listen(_BACKLOG)
    except OSError as error:
        listening.close()
        raise errors.ConfigurationError(f"Cannot listen on {path} ({option}): {error.strerror or error}.") from None
    return listening


class _NoLoop:
    """Stands in for an event loop: a callback runs at once, on the thread of granian's pool that brings it.

    Going through asyncio would cost each request several changes of thread.
    """

    def call_soon(self, callback: Callable[[Any], None], argument: Any, context: Any = None) -> None:
        try:
            callback(argument)
        except Exception:
            LOG.exception("A request met an unexpected error")

    call_soon_threadsafe = call_soon


class Server:
    """Granian starts workers only as child processes, so this drives its worker class directly.

    It is the RSGI worker, because the WSGI one can read a body only by blocking a thread, with no time limit.
    """

    def __init__(self, listening: socket.socket, *, header_timeout: int, send_timeout: int) -> None:
        """Both are seconds. `send_timeout` is for a client that takes no bytes at all."""
        self._is_unix = listening.family == socket.AF_UNIX
        self.address: tuple[str, int] | str = listening.getsockname() if self._is_unix else listening.getsockname()[:2]
        if not self._is_unix:
            # Accepted connections inherit both.
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, send_timeout * 1000)
        self._settings = HTTP1Settings(header_read_timeout=header_timeout * 1000, max_buffer_size=_LARGEST_HEAD)
        self._socket = (None, _granian.SocketHolder(listening.detach(), self._is_unix, _BACKLOG))  # type: ignore[call-arg]
        self._stop = _granian.WorkerSignal()

    def serve(self, handle: Callable[[Any, Any], None], workers: int, tls: Tls | None = None) -> None:
        """`handle` gets each request's RSGI scope and protocol. It may block `workers` threads at a time."""

        def on_request(request: Any) -> None:
            try:
                handle(request.scope, request.proto)
            except Exception as error:
                request.err(error)

        worker_class: Any = _granian.RSGIWorker
        worker = worker_class(
            1,  # the worker's id
            self._socket,
            None,  # no channel to a parent process
            1,  # threads for the network
            8,  # threads that read files
            workers + _SPARE_THREADS,
            _IDLE_THREAD_SECONDS,
            _CONNECTIONS,
            "1",  # the version of HTTP
            self._settings,
            None,  # settings of HTTP/2
            False,  # WebSockets
            None,  # static files
            tls is not None,
            tls and tls.cert_file,
            tls and tls.key_file,
            None,  # the key's password
            f"tls{tls.minimum_version if tls else '1.2'}",
            None,  # the CA of clients' certificates
            [],  # revoked certificates
            False,  # whether clients need a certificate
            (None, None),  # metrics
        )
        loop = _NoLoop()
        scheduler_class: Any = _granian.CallbackScheduler
        scheduler = scheduler_class(loop, on_request, None, None, None)
        scheduler._schedule_fn = on_request
        (worker.serve_mtr_uds if self._is_unix else worker.serve_mtr)(scheduler, loop, self._stop)

    def stop(self, timeout: float) -> None:
        """Take no more requests, and let the running ones end."""
        stopped = threading.Event()
        self._stop.add_cb(stopped.set)
        self._stop.set()
        stopped.wait(timeout)
