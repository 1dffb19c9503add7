"""An HTTP image server on loopback that counts what it serves, and misbehaves on request.

with Origin() as origin:
    url = origin.add("os.raw", data)
"""

import contextlib
import hashlib
import re
import socket
import threading
import time
from collections import namedtuple
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

Request = namedtuple("Request", "method name headers")


@dataclass
class File:
    data: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cuts: list = field(default_factory=list)  # the next GETs each end after this many bytes
    length: bool = True
    ranges: bool = True
    etag: bool = True
    head: bool = True
    authorization: str | None = None


class Origin:
    def __init__(self, rate=None, tls=None):
        self.rate = rate  # bytes a second, for each connection
        self.files = {}
        self.requests = []
        self.bytes_sent = 0
        self.active = self.most_active = 0  # bodies being sent at once
        self.flowing = threading.Event()  # clear it to hold every body after its headers
        self.flowing.set()
        self.port = 0
        self._tls = tls
        self._lock = threading.Lock()
        self._connections = set()
        self._server = None
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.flowing.set()

    def url(self, name=""):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}/{name}"

    def add(self, name, data=b"", **behaviour):
        self.files[name] = File(data, **behaviour)
        return self.url(name)

    def redirect(self, name, target, status=302):
        return self.add(name, status=status, headers={"Location": target})

    def downloads(self, name):
        return sum(request[:2] == ("GET", name) for request in self.requests)

    def start(self):
        """Switch on; after `stop`, on the same port."""
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.origin = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        """Switch off, breaking open connections."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        self.server.origin._connections.add(self.connection)
        with contextlib.suppress(OSError):
            super().handle()
        self.server.origin._connections.discard(self.connection)

    def do_GET(self):
        origin = self.server.origin
        name = unquote(urlsplit(self.path).path[1:])
        origin.requests.append(Request(self.command, name, self.headers))
        file = origin.files.get(name, File(status=404))
        if file.authorization not in (None, self.headers["Authorization"]):
            file = File(status=401, headers={"WWW-Authenticate": 'Basic realm="images"'})
        elif self.command == "HEAD" and not file.head:
            file = File(status=405)
        status, headers, body = file.status, dict(file.headers), memoryview(file.data)
        if status == 200 and file.ranges and (span := re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")):
            status, body = 206 if int(span[1]) < len(body) else 416, body[int(span[1]) :]
            headers["Content-Range"] = f"bytes {span[1]}-{len(file.data) - 1}/{len(file.data)}"
        if file.length:
            headers.setdefault("Content-Length", len(body))
        if file.etag:
            headers.setdefault("ETag", f'"{hashlib.sha1(file.data).hexdigest()}"')
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self._send(origin, body[: file.cuts.pop(0)] if file.cuts else body)

    do_HEAD = do_GET

    def _send(self, origin, body):
        with origin._lock:
            origin.active += 1
            origin.most_active = max(origin.most_active, origin.active)
        try:
            origin.flowing.wait()
            for start in range(0, len(body), 65536):
                piece = body[start : start + 65536]
                if origin.rate:
                    time.sleep(len(piece) / origin.rate)
                with origin._lock:
                    origin.bytes_sent += len(piece)
                self.wfile.write(piece)
        finally:
            with origin._lock:
                origin.active -= 1
