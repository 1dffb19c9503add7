"""Running a WSGI application for the requests that granian's RSGI worker brings."""

import io
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from ironic_lite import errors
from ironic_lite.httpd.replies import SMALL_REPLY, Replies
from ironic_lite.httpd.unix_replies import UnixReplies
from ironic_lite.httpd.uploads import SMALL_BODY, Upload, Uploads
from ironic_lite.httpd.workers import Workers

LOG = logging.getLogger(__name__)

# Before a large body is taken, the application gets the request without it, and with this key in the environment.
# It either refuses the request, or sets the key to the most bytes that it accepts.
BODY_LIMIT = "ironic_lite.body_limit"

_MOST_WAITING = 4096
_SWEEP_SECONDS = 0.5
_ENVIRON: dict[str, Any] = {
    "SCRIPT_NAME": "",
    "SERVER_PROTOCOL": "HTTP/1.1",
    "wsgi.errors": sys.stderr,
    "wsgi.multiprocess": False,
    "wsgi.multithread": True,
    "wsgi.run_once": False,
    "wsgi.version": (1, 0),
}

Application = Callable[..., Iterable[bytes]]


class Gateway:
    """`error_reply` makes the reply for a request that is refused before the application has it.

    `address` is a host and a port, or the path of a unix socket.
    """

    def __init__(
        self,
        application: Application,
        error_reply: Callable[[errors.Error], Application],
        *,
        address: tuple[str, int] | str,
        workers: int,
        timeout: float,
    ) -> None:
        self.application, self.error_reply = application, error_reply
        host, port = ("localhost", 80) if isinstance(address, str) else address
        self.environ = _ENVIRON | {"SERVER_NAME": host, "SERVER_PORT": str(port)}
        self.workers = Workers(workers, _MOST_WAITING)
        self.uploads = Uploads(timeout)
        self.replies = UnixReplies(address, timeout) if isinstance(address, str) else Replies(port, timeout)
        threading.Thread(target=self._sweep, name="slow-clients", daemon=True).start()

    def handle(self, scope: Any, protocol: Any) -> None:
        """The reply may be sent after this returns."""
        _Exchange(self, scope, protocol).begin()

    def run(self, protocol: Any, answer: Callable[[], None]) -> None:
        """Give a worker to a request that is not the application's. Raises Unavailable if too many wait."""

        def job() -> None:
            try:
                answer()
            except Exception:
                LOG.exception("A request met an unexpected error")
                protocol.response_empty(500, [])

        self.workers.run(job)

    def _sweep(self) -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            try:
                self.uploads.end_slow_ones()
                self.replies.drop_slow_readers()
            except OSError as error:
                LOG.warning("Slow clients cannot be looked for: %s", error)


class _Exchange:
    """One request and its reply."""

    def __init__(self, gateway: Gateway, scope: Any, protocol: Any) -> None:
        self._gateway, self._scope, self._protocol = gateway, scope, protocol
        self._environ = _request_environ(scope)
        self._environ.update(gateway.environ)
        # The server has checked both headers. None: the body comes in chunks.
        chunked = "HTTP_TRANSFER_ENCODING" in self._environ
        self._length = None if chunked else int(self._environ.get("CONTENT_LENGTH") or 0)
        self._upload: Upload | None = None
        self._status = 500
        self._headers: list[tuple[str, str]] = []

    def begin(self) -> None:
        if self._length == 0:
            self._with_worker(self._answer)
        elif self._length is not None and self._length <= SMALL_BODY:
            self._gather(SMALL_BODY)
        else:
            self._with_worker(self._ask_for_limit)

    def _ask_for_limit(self) -> None:
        environ: dict[str, Any] = self._environ | {BODY_LIMIT: None}
        content = self._gateway.application(environ, self._start_response)
        if environ[BODY_LIMIT] is None:
            self._send_and_close(content)
        else:
            self._gather(environ[BODY_LIMIT])

    def _gather(self, limit: int) -> None:
        self._upload = Upload(self._gateway.uploads, self._protocol, self._length, limit, self._on_body, self._refuse)
        self._upload.start()

    def _on_body(self, body: bytes) -> None:
        self._environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        self._with_worker(self._answer)

    def _with_worker(self, step: Callable[[], None]) -> None:
        try:
            self._gateway.run(self._protocol, step)
        except errors.Unavailable as error:
            self._refuse(error)

    def _answer(self) -> None:
        try:
            content = self._gateway.application(self._environ, self._start_response)
        finally:
            self._release_body()
        self._send(content)

    def _refuse(self, error: errors.Error) -> None:
        self._release_body()
        self._send_and_close(self._gateway.error_reply(error)(self._environ, self._start_response))

    def _release_body(self) -> None:
        if self._upload:
            # Both are part of reference cycles, and must not wait for the garbage collector.
            self._environ["wsgi.input"].close()
            self._upload.release()
            self._upload = None

    def _start_response(self, status: str, headers: list[tuple[str, str]], _exc_info: Any = None) -> None:
        self._status, self._headers = int(status[:3]), headers

    def _send_and_close(self, content: Iterable[bytes]) -> None:
        # The body is unread, so the server will hang up. The client must not send its next request here.
        self._headers = [*self._headers, ("Connection", "close")]
        self._send(content)

    def _send(self, content: Iterable[bytes]) -> None:
        try:
            if isinstance(content, list) or self._scope.method == "HEAD":
                body = b"".join(content)
                self._protocol.response_bytes(self._status, self._headers, body)
                if len(body) > SMALL_REPLY:
                    self._gateway.replies.watch(self._scope.client, len(body))
            else:
                stream = self._protocol.response_stream(self._status, self._headers)
                self._gateway.replies.stream(self._scope.client, content, stream.send_bytes)
        finally:
            if close := getattr(content, "close", None):
                close()


def _request_environ(scope: Any) -> dict[str, Any]:
    headers = scope.headers
    pairs = headers.items()
    environ: dict[str, Any] = {_key_of(name): value for name, value in pairs}
    if not len(environ) == len(pairs) == len(headers):
        # A header is repeated, or is not ASCII. Granian leaves such a value out, but the header still counts.
        environ = {_key_of(name): ",".join(headers.get_all(name)) for name in headers}
    environ["REQUEST_METHOD"] = scope.method
    environ["PATH_INFO"] = _wsgi_path(scope.path)
    environ["QUERY_STRING"] = scope.query_string.encode().decode("latin-1")
    # A socket for both families reports an IPv4 client as ::ffff:192.0.2.1.
    environ["REMOTE_ADDR"] = scope.client.rpartition(":")[0].strip("[]").removeprefix("::ffff:")
    environ["wsgi.url_scheme"] = scope.scheme
    environ["wsgi.input"] = io.BytesIO()
    return environ


@lru_cache(maxsize=128)
def _key_of(header: str) -> str:
    key = header.upper().replace("-", "_")
    if "_" in header:
        # Otherwise "transfer_encoding" could pass for the header that the server has checked.
        return f"HTTP__{key}"
    return key if key in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{key}"


def _wsgi_path(path: str) -> str:
    """WSGI has the path's bytes. Granian has put U+FFFD for those that are not UTF-8, and they must stay invalid."""
    if path.isascii():
        return path
    return path.encode().replace("\ufffd".encode(), b"\xff").decode("latin-1")
