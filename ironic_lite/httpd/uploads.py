"""Gathering request bodies. No thread waits for one: the server calls back as each piece arrives."""

import io
import threading
from collections.abc import Callable
from typing import Any

from ironic_lite import errors
from ironic_lite.httpd.pace import Pace

MIB = 2**20
# A body up to this size is always taken. The limit on connections bounds their total.
SMALL_BODY = 64 * 1024
# Of all larger bodies together, from their first byte until they are answered.
MOST_BYTES = 256 * MIB


def too_large(limit: int) -> errors.TooLarge:
    return errors.TooLarge(f"The request's body is over the limit of {limit // MIB} MiB.")


class Uploads:
    """The bodies that one server holds."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.arriving: set[Upload] = set()
        self._held = 0
        self._lock = threading.Lock()

    def reserve(self, size: int) -> None:
        with self._lock:
            if self._held + size > MOST_BYTES:
                raise errors.Unavailable("Too many large requests are arriving at once. Try again shortly.")
            self._held += size

    def release(self, size: int) -> None:
        with self._lock:
            self._held -= size

    def end_slow_ones(self) -> None:
        for upload in self.arriving.copy():
            upload.end_if_slow()


class Upload:
    """One body. `length` is None if it comes in chunks. It ends with one call, of `on_body` or of `on_error`."""

    def __init__(
        self,
        uploads: Uploads,
        protocol: Any,
        length: int | None,
        limit: int,
        on_body: Callable[[bytes], None],
        on_error: Callable[[errors.Error], None],
    ) -> None:
        self._uploads, self._protocol = uploads, protocol
        self._length, self._limit = length, limit
        self._on_body, self._on_error = on_body, on_error
        self._pace = Pace(uploads.timeout)
        self._is_small = length is not None and length <= SMALL_BODY
        self._buffer = io.BytesIO()
        self._reserved = 0
        self._has_ended = False
        self._pending: Any = None

    def start(self) -> None:
        self._uploads.arriving.add(self)
        self._wait_for(self._protocol() if self._is_small else anext(aiter(self._protocol)))

    def end_if_slow(self) -> None:
        if self._pace.is_too_slow and (pending := self._pending):
            pending.cancel()

    def release(self) -> None:
        """Give the body's memory back, once the request has been answered."""
        if self._reserved:
            self._uploads.release(self._reserved)
            self._reserved = 0

    def _wait_for(self, piece: Any) -> None:
        self._pending = piece
        piece.add_done_callback(self._on_piece)

    def _on_piece(self, piece: Any) -> None:
        # The piece refers to this object, and the garbage collector cannot see that.
        self._pending = None
        try:
            body = self._take(piece)
        except errors.Error as error:
            self._uploads.arriving.discard(self)
            self._buffer.close()
            self._on_error(error)
        else:
            if body is not None:
                self._uploads.arriving.discard(self)
                self._buffer.close()
                self._on_body(body)

    def _take(self, piece: Any) -> bytes | None:
        """The whole body, or None if more is to come."""
        if piece.cancelled():
            raise errors.RequestTimeout("The request's body came too slowly. Nothing was done.")
        try:
            data: bytes = piece.result()
        except RuntimeError:
            raise _cut_short() from None
        if self._is_small:
            return data
        self._keep(data)
        if self._buffer.tell() == self._length:
            return self._buffer.getvalue()
        # Granian ends a sound body with one empty piece. A broken one gets another for its error.
        if not data and (self._has_ended or self._length is not None):
            raise _cut_short()
        self._has_ended = not data
        try:
            following = anext(self._protocol)
        except StopAsyncIteration:
            return self._buffer.getvalue()
        self._wait_for(following)
        return None

    def _keep(self, data: bytes) -> None:
        size = self._buffer.tell() + len(data)
        if size > self._limit:
            raise too_large(self._limit)
        if size > SMALL_BODY:
            self._uploads.reserve(size - self._reserved)
            self._reserved = size
        self._buffer.write(data)
        self._pace.record(len(data))


def _cut_short() -> errors.Invalid:
    return errors.Invalid("The request's body ended early, or has trailers. Nothing was done.")
