"""The limits on bodies under another WSGI server, such as uWSGI, where `gateway` does not run."""

import io
from collections.abc import Callable, Iterable
from typing import Any

from ironic_lite import errors
from ironic_lite.httpd.gateway import BODY_LIMIT, Application
from ironic_lite.httpd.uploads import SMALL_BODY, too_large


class LengthRequired(errors.Error):
    status = 411


class BodyReader:
    """Reads a body only as far as its route allows, and gives it to the application whole."""

    def __init__(self, application: Application, error_reply: Callable[[errors.Error], Application]) -> None:
        self._application, self._error_reply = application, error_reply

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        source, environ["wsgi.input"] = environ["wsgi.input"], io.BytesIO()
        try:
            limit = length = _length_of(environ)
            if limit is None or limit > SMALL_BODY:
                question, head = environ | {BODY_LIMIT: None}, []
                refusal = self._application(question, lambda *arguments: head.extend(arguments))
                if (limit := question[BODY_LIMIT]) is None:
                    start_response(*head)
                    return refusal
            body = _read(source, length, limit)
        except errors.Error as error:
            return self._error_reply(error)(environ, start_response)
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return self._application(environ, start_response)


def _length_of(environ: dict[str, Any]) -> int | None:
    """None for a body that comes in chunks."""
    if length := environ.get("CONTENT_LENGTH"):
        if not (length.isascii() and length.isdigit() and len(length) < 20):
            raise errors.Invalid("Content-Length must be a number.")
        return int(length)
    if "HTTP_TRANSFER_ENCODING" not in environ:
        return 0
    if not environ.get("wsgi.input_terminated"):
        raise LengthRequired("This WSGI server does not pass on a body in chunks. Send it with Content-Length.")
    return None


def _read(source: Any, length: int | None, limit: int) -> bytes:
    wanted, body = limit + 1 if length is None else length, bytearray()
    try:
        while len(body) < wanted and (part := source.read(min(wanted - len(body), 2**20))):
            body += part
    except OSError:
        raise errors.Invalid("The request's body did not arrive.") from None
    if len(body) > limit:
        raise too_large(limit)
    if length is not None and len(body) < length:
        raise errors.Invalid("The request's body is shorter than its Content-Length.")
    return bytes(body)
