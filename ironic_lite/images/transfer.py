"""One download: streamed to a file, hashed on the way, resumed when it breaks."""

import hashlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import encodings
from ironic_lite.images.checksums import Checksum
from ironic_lite.images.origin import CHUNK, LocalFile, Origin, Stream, Unreachable
from ironic_lite.images.store import hash_file

MIB = 1024 * 1024
# The size of a decoded image is not known beforehand, so room is made for this much at a time.
_DECODING_STEP = 16 * MIB


class Link:
    """What a conductor's downloads share: the rate limit, and the order to stop."""

    def __init__(self) -> None:
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._busy_until = 0.0

    def pause(self, seconds: float) -> None:
        if self.closed.wait(seconds):
            raise errors.ImageError("The conductor is stopping.")

    def delay_for(self, count: int) -> float:
        if not (rate := CONF.image_cache.rate_limit_kib * 1024):
            return 0
        with self._lock:
            now = time.monotonic()
            # A little credit, so that the time spent on reading counts too.
            self._busy_until = max(self._busy_until, now - 0.1) + count / rate
            return self._busy_until - now


def check_size(size: int | None) -> None:
    if (size or 0) > (limit := CONF.image_cache.max_image_size_mib) * MIB:
        raise errors.ImageError(f"It is larger than [image_cache] max_image_size_mib ({limit} MiB).")


class Transfer:
    def __init__(self, origin: Origin, expected: list[Checksum], path: Path, link: Link) -> None:
        self.path = path
        self.done = 0
        self.size: int | None = None
        self.version: str | None = None
        self._encoding: str | None = None
        self._sent_checksum: Checksum | None = None
        self._origin = origin
        self._expected = expected
        self._link = link
        self._deadline = time.monotonic() + CONF.image_cache.download_timeout
        self._rewind()

    @property
    def hashes(self) -> dict[str, str]:
        return {name: hasher.hexdigest() for name, hasher in self._hashers.items()}

    def run(self, make_room: Callable[[int], None]) -> None:
        self._download(make_room)
        self._check_as_sent()
        # Some servers label a .gz file as gzip-encoded. A checksum of the bytes as they came shows that.
        if self._encoding and not (self._expected and self._matches()):
            self._decode(make_room)

    def _check_as_sent(self) -> None:
        if self._sent_checksum:
            algorithm, expected = self._sent_checksum
            found = self.hashes.get(algorithm) or hash_file(self.path, algorithm)
            if found != expected:
                raise errors.ImageError(f"The server sent a file whose {algorithm} is {found}, not {expected}.")

    def _decode(self, make_room: Callable[[int], None]) -> None:
        with self.path.open("rb") as encoded:
            # The open file stays readable, and the decoded one takes its name.
            self.path.unlink()
            self._rewind()
            with self.path.open("wb") as file:
                room = 0
                for chunk in encodings.decode(iter(lambda: encoded.read(CHUNK), b""), self._encoding):
                    if self.done + len(chunk) > room:
                        make_room(_DECODING_STEP)
                        room = self.done + _DECODING_STEP
                    self._write(chunk, file)
                    self._link.pause(0)
        self.size = self.done

    def _download(self, make_room: Callable[[int], None]) -> None:
        furthest = failures = 0
        previous = None
        with self.path.open("wb") as file:
            while True:
                try:
                    framed = self._attempt(file, make_room)
                    if self._is_whole(framed) or self.hashes == previous:
                        self.size = self.done
                        return
                    # With no length to go by, only the same bytes twice show that this is all there is.
                    previous, furthest = self.hashes, max(furthest, self.done)
                    self._rewind()
                    raise Unreachable("The server states no length, and its replies differ.")
                except Unreachable:
                    failures = 0 if self.done > furthest else failures + 1
                    furthest = max(furthest, self.done)
                    # An origin that never sent a byte is more likely wrong than briefly away.
                    retries = CONF.image_cache.download_retries
                    if failures > (retries if furthest else min(retries, 2)):
                        raise
                self._link.pause(min(0.1 * 2**failures, 30))

    def _is_whole(self, framed: bool) -> bool:
        if self.size is not None:
            return True
        if self._encoding and framed:
            return True
        return self._matches() if self._expected else framed

    def _matches(self) -> bool:
        return all(self.hashes[name] == digest for name, digest in self._expected)

    def _rewind(self) -> None:
        self.done = 0
        names = {"sha256", *(checksum.algorithm for checksum in self._expected)}
        self._hashers = {name: hashlib.new(name, usedforsecurity=False) for name in names}

    def _attempt(self, file: BinaryIO, make_room: Callable[[int], None]) -> bool:
        # With neither a version nor a checksum, parts of two different files could be joined unnoticed.
        if not (self.version or self._expected) or self.done == self.size:
            self._rewind()
        with self._origin.open(self.done, CONF.webserver_connection_timeout) as stream:
            if not stream.start:
                self._rewind()
                if file.tell():
                    file.seek(0)
                    file.truncate()
            elif (stream.start, stream.version, stream.encoding) != (self.done, self.version, self._encoding):
                self._rewind()
                raise Unreachable("The image changed during the download.")
            self.size, self.version, self._encoding = stream.size, stream.version, stream.encoding
            self._sent_checksum = stream.checksum
            check_size(self.size)
            make_room((self.size or 0) - self.done)
            self._copy(stream, file)
        if self.size not in (None, self.done):
            raise Unreachable(f"The download ended after {self.done} of {self.size} bytes.")
        return stream.framed

    def _copy(self, stream: Stream, file: BinaryIO) -> None:
        limited = not isinstance(self._origin, LocalFile)
        for chunk in stream.chunks:
            self._write(chunk, file)
            self._link.pause(self._link.delay_for(len(chunk)) if limited else 0)

    def _write(self, chunk: bytes, file: BinaryIO) -> None:
        check_size(self.done + len(chunk))
        if time.monotonic() > self._deadline:
            raise errors.ImageError("The download took longer than [image_cache] download_timeout.")
        file.write(chunk)
        for hasher in self._hashers.values():
            hasher.update(chunk)
        self.done += len(chunk)
