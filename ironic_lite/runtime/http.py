"""HTTP servers, by granian, inside this process: kill -9 then leaves no worker or port behind."""

import asyncio
import errno
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

from granian import _futures, _granian, rsgi, wsgi
from granian.http import HTTP1Settings

from ironic_lite import errors

_BACKLOG = 4096
_CONNECTIONS = 8192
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


class Server:
    """Granian starts workers only as child processes, so this drives its worker classes directly."""

    def __init__(self, listening: socket.socket) -> None:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = (None, _granian.SocketHolder(listening.detach(), False, _BACKLOG))  # type: ignore[call-arg]
        self._stop = _granian.WorkerSignal()
        self._loop = asyncio.new_event_loop()

    def serve_wsgi(self, application: Callable[..., Any], threads: int, tls: tuple[str, str] | None) -> None:
        ssl_settings = (True, *tls, *_NO_TLS[3:]) if tls else _NO_TLS
        worker_class: Any = _granian.WSGIWorker
        worker = worker_class(
            1,
            self._socket,
            None,
            1,
            1,
            threads,
            30,
            _CONNECTIONS,
            "1",
            HTTP1Settings(),
            None,
            None,
            *ssl_settings,
            (None, None),
        )
        scheduler = _futures._new_cbscheduler(self._loop, wsgi._callback_wrapper(application, {}), impl_asyncio=True)
        worker.serve_mtr(scheduler, self._loop, self._stop)

    def serve_rsgi(self, application: Any) -> None:
        worker_class: Any = _granian.RSGIWorker
        worker = worker_class(
            1,
            self._socket,
            None,
            1,
            8,
            1,
            30,
            _CONNECTIONS,
            "1",
            HTTP1Settings(),
            None,
            False,
            None,
            *_NO_TLS,
            (None, None),
        )
        callback = _futures._future_watcher_wrapper(rsgi._callback_wrapper(application.__rsgi__, None))
        worker.serve_mtr(_futures._new_cbscheduler(self._loop, callback, impl_asyncio=True), self._loop, self._stop)
        threading.Thread(target=self._loop.run_forever, name="listener", daemon=True).start()

    def stop(self, timeout: float) -> None:
        """Take no more requests, and let the running ones end."""
        stopped = threading.Event()
        self._stop.add_cb(stopped.set)
        self._stop.set()
        stopped.wait(timeout)
