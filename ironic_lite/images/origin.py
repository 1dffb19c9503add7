"""What the cache needs from a place that holds images; and the simplest such place, a local file."""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from ironic_lite import errors
from ironic_lite.images.checksums import Checksum
from ironic_lite.images.source import local_path

CHUNK = 256 * 1024


class Unreachable(errors.ImageError):
    """The origin gave no answer, as opposed to a refusal: try again, or use the cached copy."""


@dataclass(frozen=True)
class Facts:
    """What an origin says of an image. Stored as JSON, for when the origin is down."""

    size: int | None = None
    version: str | None = None  # changes when the content does
    checksum: str | None = None
    disk_format: str | None = None
    projects: list[str] | None = None  # who may use it; None for everyone


@dataclass(frozen=True)
class Stream:
    chunks: Iterator[bytes]
    start: int
    size: int | None  # of the whole image
    version: str | None
    framed: bool = True  # whether a cut can be told from the end
    encoding: str | None = None  # HTTP's Content-Encoding; the chunks, start and size are of the encoded bytes
    checksum: Checksum | None = None  # of the encoded bytes, where the origin's address for them is their digest


class Origin(Protocol):
    location: str  # identifies the image, with any credentials that it took to reach it

    def describe(self, timeout: float) -> Facts: ...

    def open(self, offset: int, timeout: float) -> AbstractContextManager[Stream]:
        """Read from `offset` if the origin can, else from the start."""


def read_small(chunks: Iterable[bytes], limit: int, timeout: float) -> bytes:
    """All of a document that is held in memory, and that somebody is waiting for."""
    body, deadline = bytearray(), time.monotonic() + 4 * timeout
    for chunk in chunks:
        body += chunk
        if len(body) > limit:
            raise errors.ImageError(f"It is larger than {limit // 2**20} MiB.")
        if time.monotonic() > deadline:
            raise Unreachable("The server sends it too slowly.")
    return bytes(body)


class LocalFile:
    def __init__(self, url: str, trusted: bool) -> None:
        self._path = local_path(url, trusted)
        self.location = self._path.as_uri()

    def describe(self, timeout: float) -> Facts:
        try:
            status = self._path.lstat()
        except OSError as error:
            raise errors.ImageError(f"The file cannot be read: {error.strerror}.") from None
        if not stat.S_ISREG(status.st_mode):
            raise errors.ImageError("It is not a regular file.")
        if not os.access(self._path, os.R_OK):
            raise errors.ImageError("The conductor has no permission to read the file.")
        return Facts(status.st_size, f"{status.st_ino} {status.st_ctime_ns} {status.st_size}")

    @contextmanager
    def open(self, offset: int, timeout: float) -> Iterator[Stream]:
        facts = self.describe(timeout)
        # The flags keep a link or a pipe, swapped in since the check, from being followed or waited for.
        with os.fdopen(os.open(self._path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:

            def chunks() -> Iterator[bytes]:
                while chunk := file.read(CHUNK):
                    yield chunk
                if self.describe(timeout) != facts:
                    raise Unreachable("The file changed while it was read.")

            yield Stream(chunks(), 0, facts.size, facts.version)
