"""Just enough HTTP, on asyncio, for a thousand machines in one thread."""

import asyncio
import contextlib
import functools
import json
import ssl
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import h11

_TIMEOUT = 60
_REDIRECTS = 5

Handler = Callable[[str, str, bytes], Awaitable[tuple[int, Any]]]
# Status, headers and body.
Answer = tuple[int, dict[str, str], bytes]


class Unreachable(Exception):
    """No whole response came."""


@dataclass
class Response:
    status: int
    body: bytes


def back_off() -> Iterator[float]:
    pause = 0.05
    while True:
        yield pause
        pause = min(pause * 2, 5)


@functools.cache
def trust(ca_file: Path | None, *, insecure: bool = False) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca_file:
        context.load_verify_locations(ca_file)
    else:
        context.load_default_certs()
    return context


async def _next_event(connection: h11.Connection, reader: asyncio.StreamReader) -> Any:
    while (event := connection.next_event()) is h11.NEED_DATA:
        async with asyncio.timeout(_TIMEOUT):
            connection.receive_data(await reader.read(1 << 18))
    return event


def _encode(connection: h11.Connection, head: h11.Request | h11.Response, body: bytes) -> bytes:
    return b"".join(connection.send(event) or b"" for event in (head, h11.Data(body), h11.EndOfMessage()))


async def request(
    url: str,
    tls: Callable[[], ssl.SSLContext],
    *,
    post: Any = None,
    headers: dict[str, str] | None = None,
    sink: Callable[[bytes], object] | None = None,
) -> Response:
    """GET, or POST `post` as JSON. If there is a `sink`, the body of a 200 goes to it."""
    body = b"" if post is None else json.dumps(post).encode()
    fields = dict(headers or {}, Connection="close")
    if body:
        fields |= {"Content-Type": "application/json", "Content-Length": str(len(body))}
    try:
        for _ in range(_REDIRECTS):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise Unreachable(f"{url} is not an HTTP URL")
            secure = parts.scheme == "https"
            async with asyncio.timeout(_TIMEOUT):
                reader, writer = await asyncio.open_connection(
                    parts.hostname, parts.port or (443 if secure else 80), ssl=tls() if secure else None
                )
            try:
                connection = h11.Connection(h11.CLIENT)
                head = h11.Request(
                    method="POST" if body else "GET",
                    target=(parts.path or "/") + (f"?{parts.query}" if parts.query else ""),
                    headers=[("Host", parts.netloc.rpartition("@")[2]), *fields.items()],
                )
                writer.write(_encode(connection, head, body))
                while not isinstance(reply := await _next_event(connection, reader), h11.Response):
                    pass
                location = dict(reply.headers).get(b"location")
                if location and reply.status_code in (301, 302, 303, 307, 308):
                    url = urljoin(url, location.decode())
                    continue
                chunks: list[bytes] = []
                take = sink if sink and reply.status_code == 200 else chunks.append
                while isinstance(event := await _next_event(connection, reader), h11.Data):
                    take(event.data)
                return Response(reply.status_code, b"".join(chunks))
            finally:
                writer.transport.abort()
    except (OSError, ValueError, h11.ProtocolError) as error:
        raise Unreachable(f"{url}: {error!r}") from error
    raise Unreachable(f"{url}: too many redirects")


async def serve(handler: Handler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answer one connection's requests with the status and JSON of `handler(method, target, body)`."""

    async def answer(method: str, target: str, _headers: dict[str, str], body: bytes) -> Answer:
        status, document = await handler(method, target, body)
        return status, {}, json.dumps(document).encode()

    await serve_with_headers(answer, reader, writer)


async def serve_with_headers(
    handler: Callable[[str, str, dict[str, str], bytes], Awaitable[Answer]],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    connection = h11.Connection(h11.SERVER)
    with contextlib.suppress(OSError, h11.ProtocolError):
        while isinstance(head := await _next_event(connection, reader), h11.Request):
            body = b""
            while isinstance(event := await _next_event(connection, reader), h11.Data):
                body += event.data
            headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
            status, headers, body = await handler(head.method.decode(), head.target.decode(), headers, body)
            fields = [("Content-Type", "application/json"), ("Content-Length", str(len(body))), *headers.items()]
            writer.write(_encode(connection, h11.Response(status_code=status, headers=fields), body))
            await writer.drain()
            connection.start_next_cycle()
    writer.close()
    with contextlib.suppress(OSError):
        await writer.wait_closed()
