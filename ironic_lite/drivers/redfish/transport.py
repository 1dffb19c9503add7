"""One HTTP request to a BMC, bounded in time and in size.

It is built on http.client, because requests and sushy limit only the wait for each next byte, and do not tell
whether a failed request had left. Some BMCs choke on lasting connections, so each request has one of its own,
except inside `one_connection`.
"""

import functools
import http.client
import io
import socket
import ssl
import threading
import time
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import certifi
import orjson

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.redfish import faults
from ironic_lite.drivers.redfish.documents import ROOT, Document, Reply

# The largest real answers, BIOS attribute registries, have a few MiB.
MAX_ANSWER_BYTES = 16 * 2**20
_CHUNK_BYTES = 2**18
_DEFAULT_PORTS = {"http": 80, "https": 443}
_TLS_VERSIONS = {"1.1": ssl.TLSVersion.TLSv1_1, "1.2": ssl.TLSVersion.TLSv1_2, "1.3": ssl.TLSVersion.TLSv1_3}


@dataclass(frozen=True)
class TLS:
    # True trusts the public CAs. Text is the path of a CA file or directory.
    verify: bool | str = True
    minimum_version: str | None = None
    ciphers: str | None = None


@dataclass(frozen=True)
class Upload:
    """A body that is read from a file as it is sent."""

    content_type: str
    file: Path
    before: bytes = b""
    after: bytes = b""

    @property
    def size(self) -> int:
        return len(self.before) + self.file.stat().st_size + len(self.after)

    def chunks(self) -> Iterator[bytes]:
        yield self.before
        with self.file.open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
        yield self.after


Body = Document | Upload | None


def target_of(origin: str, uri: str) -> str:
    """The path and query of a link, which may be relative or absolute. Credentials go to `origin` alone."""
    try:
        ours = urlsplit(origin)
        theirs = urlsplit(urljoin(origin + ROOT, f"/{uri}" if uri.startswith("redfish/") else uri))
        places = {(each.scheme, each.hostname, each.port or _DEFAULT_PORTS.get(each.scheme)) for each in (ours, theirs)}
    except ValueError:
        raise faults.Malformed(f"The BMC at {origin} gave a link that is not a URI: {uri[:100]!r}.") from None
    if len(places) > 1:
        raise faults.Refused(f"The BMC at {origin} points to another address, which gets no credentials.")
    return quote(theirs.path + (f"?{theirs.query}" if theirs.query else ""), safe="/%:@!$&'()*+,;=?")


class _Shared(threading.local):
    # Inside `one_connection`: the connections that are open and idle, by origin.
    idle: dict[str, socket.socket] | None = None


_shared = _Shared()


@contextmanager
def one_connection() -> Iterator[None]:
    """This thread's requests in the block share a connection, if the BMC lets them. They must be safe to repeat."""
    idle = _shared.idle = {}
    try:
        yield
    finally:
        _shared.idle = None
        for connection in idle.values():
            connection.close()


def exchange(
    origin: str, tls: TLS, method: str, target: str, headers: Mapping[str, str], body: Body, seconds: float
) -> Reply:
    """Return the reply, whatever its status. Everything from the TLS handshake on must fit into `seconds`."""
    request, is_sent = f"{method} {target[:200]}", False
    try:
        with ExitStack() as unless_kept:
            idle = _shared.idle
            connection = idle.pop(origin) if idle and origin in idle else _connect(origin, tls, seconds)
            unless_kept.enter_context(connection)
            deadline = time.monotonic() + seconds
            fields = {"Connection": "close" if idle is None else "keep-alive", **headers}
            try:
                _send(connection, deadline, origin, method, target, fields, body)
            except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                # A BMC that refuses an upload says why and hangs up, without reading the rest.
                return _receive(connection, deadline, method)[0]
            is_sent = True
            reply, stays_open = _receive(connection, deadline, method)
            if stays_open and idle is not None:
                idle[origin] = connection
                unless_kept.pop_all()
            return reply
    except ssl.SSLCertVerificationError as error:
        raise errors.BMCCertificateError(
            f"The BMC at {origin} has an untrusted certificate ({error.verify_message}). Set redfish_verify_ca."
        ) from None
    except TimeoutError:
        raise faults.TimedOut(
            f"The BMC at {origin} does not answer (timed out) for {request}. Check redfish_address and the network.",
            maybe_done=is_sent,
        ) from None
    except (OSError, http.client.IncompleteRead) as error:
        if type(error) is ssl.SSLError and not is_sent:
            raise errors.BMCError(
                f"The BMC at {origin} and this conductor agree on no TLS connection ({error.reason}). "
                "Check the scheme of redfish_address, redfish_tls_minimum_version and redfish_tls_ciphers."
            ) from None
        message = f"The BMC at {origin} does not answer ({error}). Check redfish_address and the network."
        if isinstance(error, socket.gaierror) and error.errno != socket.EAI_AGAIN:
            raise errors.BMCError(message) from None
        raise faults.Busy(message, maybe_done=is_sent) from None
    except _TooLarge:
        raise faults.Malformed(
            f"The BMC at {origin} answered {request} with more than {MAX_ANSWER_BYTES // 2**20} MiB."
        ) from None
    except (http.client.HTTPException, ValueError, zlib.error) as error:
        # Not the error's text, which may quote a header that holds a token.
        raise faults.Malformed(
            f"The BMC at {origin} does not speak valid HTTP for {request} ({type(error).__name__})."
        ) from None


class _TooLarge(Exception):
    pass


def _connect(origin: str, tls: TLS, seconds: float) -> socket.socket:
    parts = urlsplit(origin)
    context = _tls_context(tls) if parts.scheme == "https" else None
    address = (parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme])
    connection = socket.create_connection(address, min(CONF.redfish.connect_timeout, seconds))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if context is None:
        return connection
    with connection:
        connection.settimeout(min(CONF.redfish.read_timeout, seconds))
        return context.wrap_socket(connection, server_hostname=parts.hostname)


def _tls_context(tls: TLS) -> ssl.SSLContext:
    try:
        authorities = Path(tls.verify if isinstance(tls.verify, str) else certifi.where())
        return _build_tls_context(tls, authorities, authorities.stat().st_mtime)
    except OSError as error:
        raise errors.Invalid(f"The CA file or the ciphers for Redfish cannot be used: {error}") from None


@functools.lru_cache(maxsize=64)
def _build_tls_context(tls: TLS, authorities: Path, _modified_at: float) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not tls.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authorities.is_dir():
        context.load_verify_locations(capath=authorities)
    else:
        context.load_verify_locations(cafile=authorities)
    if tls.minimum_version:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            context.minimum_version = _TLS_VERSIONS[tls.minimum_version]
    if tls.minimum_version == "1.1":
        # OpenSSL 3 speaks TLS 1.1 only at its lowest security level.
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    if tls.ciphers:
        context.set_ciphers(tls.ciphers)
    return context


class _TimedSocket(io.RawIOBase):
    """Gives http.client a socket whose every call ends by one deadline."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        self._connection, self._deadline = connection, deadline

    def _timed(self) -> socket.socket:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._connection.settimeout(left)
        return self._connection

    def sendall(self, data: bytes) -> None:
        self._timed().sendall(data)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._timed().recv_into(buffer)

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)


def _send(
    connection: socket.socket,
    deadline: float,
    origin: str,
    method: str,
    target: str,
    headers: Mapping[str, str],
    body: Body,
) -> None:
    host = urlsplit(origin).netloc
    # A compressed answer comes with a weak ETag, which many BMCs do not take back.
    fields = {"Host": host, "Accept": "application/json", "Accept-Encoding": "identity", "OData-Version": "4.0"}
    fields |= {"User-Agent": "ironic-lite", **headers}
    content: Iterator[bytes] | bytes | None = None
    if isinstance(body, Upload):
        content = filter(None, body.chunks())
        fields |= {"Content-Type": body.content_type, "Content-Length": str(body.size)}
    elif body is not None:
        content = orjson.dumps(body)
        fields["Content-Type"] = "application/json"
    with closing(http.client.HTTPConnection(host)) as sender:
        sender.sock = _TimedSocket(connection, deadline)
        sender.request(method, target, content, fields)


def _receive(connection: socket.socket, deadline: float, method: str) -> tuple[Reply, bool]:
    """The reply, and whether the BMC takes another request on this connection."""
    source: Any = _TimedSocket(connection, deadline)
    with http.client.HTTPResponse(source, method=method) as response:
        response.begin()
        content = bytearray()
        while chunk := response.read(_CHUNK_BYTES):
            content += chunk
            if len(content) > MAX_ANSWER_BYTES:
                raise _TooLarge
        if response.length:
            raise http.client.IncompleteRead(b"", response.length)
        headers = {name.lower(): value for name, value in response.getheaders()}
    return Reply(response.status, headers, _parse(bytes(content))), not response.will_close


def _parse(content: bytes) -> Document:
    # iLO compresses its registries, whatever the request and the headers say.
    if content.startswith(b"\x1f\x8b"):
        content = zlib.decompressobj(wbits=31).decompress(content, MAX_ANSWER_BYTES + 1)
        if len(content) > MAX_ANSWER_BYTES:
            raise _TooLarge
    with suppress(ValueError):
        # Text from a part's EEPROM is not always UTF-8.
        if isinstance(found := orjson.loads(content.decode("utf-8-sig", errors="replace")), dict):
            return found
    return {}
