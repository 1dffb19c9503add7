"""HTTP servers, by granian, inside this process: kill -9 then leaves no worker or port behind."""

import errno
import logging
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

from granian import _granian
from granian.http import HTTP1Settings

from ironic_lite import errors

LOG = logging.getLogger(__name__)

_BACKLOG = 4096
_CONNECTIONS = 8192
# For a request's URL and headers together.
_LARGEST_HEAD = 128 * 1024
# While every worker is busy, these threads go on taking requests in.
_SPARE_THREADS = 8
_IDLE_THREAD_SECONDS = 30
_NO_TLS: tuple[Any, ...] = (False, None, None, None, "tls1.2", None, [], False)


class PortTaken(errors.ConfigurationError):
    pass


def bind(address: str, port: int, option: str) -> socket.socket:
    """Granian's own sockets share their port, so a second service would start and steal half of the requests."""
    try:
        return socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET, backlog=_BACKLOG
        )
    except OSError as error:
        kind = PortTaken if error.errno == errno.EADDRINUSE else errors.ConfigurationError
        raise kind(f"Cannot listen on {address} port {port} ({option}): {os.strerror(error.errno or 0)}.") from None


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
        self.address: tuple[str, int] = listening.getsockname()[:2]
        # Accepted connections inherit both.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, send_timeout * 1000)
        self._settings = HTTP1Settings(header_read_timeout=header_timeout * 1000, max_buffer_size=_LARGEST_HEAD)
        self._socket = (None, _granian.SocketHolder(listening.detach(), False, _BACKLOG))  # type: ignore[call-arg]
        self._stop = _granian.WorkerSignal()

    def serve(self, handle: Callable[[Any, Any], None], workers: int, tls: tuple[str, str] | None = None) -> None:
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
            *((True, *tls, *_NO_TLS[3:]) if tls else _NO_TLS),
            (None, None),  # metrics
        )
        loop = _NoLoop()
        scheduler_class: Any = _granian.CallbackScheduler
        scheduler = scheduler_class(loop, on_request, None, None, None)
        scheduler._schedule_fn = on_request
        worker.serve_mtr(scheduler, loop, self._stop)

    def stop(self, timeout: float) -> None:
        """Take no more requests, and let the running ones end."""
        stopped = threading.Event()
        self._stop.add_cb(stopped.set)
        self._stop.set()
        stopped.wait(timeout)
