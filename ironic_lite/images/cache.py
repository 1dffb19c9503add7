"""The conductor's image cache: one download however many ask, and nobody waits on a thread for it."""

import errno
import functools
import logging
import queue
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ironic_lite import errors, metrics
from ironic_lite.conf import CONF
from ironic_lite.images import formats, resolve
from ironic_lite.images.origin import LocalFile
from ironic_lite.images.resolve import Wanted
from ironic_lite.images.source import Source
from ironic_lite.images.store import Image, Store, hash_file
from ironic_lite.images.transfer import Link, Transfer

LOG = logging.getLogger(__name__)

RESOLVERS = 16
LONGEST_REUSE = 60
# Different images that are asked for at one time. It also bounds the queues of both pools.
MOST_REQUESTS = 10_000


@dataclass
class _Fetch:
    """Everyone who waits for one location. They may differ in project, checksum and purpose."""

    waiting: deque[tuple["Download", Wanted]] = field(default_factory=deque)
    transfer: Transfer | None = None
    failure: Exception | None = None


class Download:
    """The progress and outcome of one request, shared by all who make it."""

    def __init__(self, source: Source, disk: bool, clock: Callable[[], float]) -> None:
        self.source = source
        self.disk = disk
        self._clock = clock
        self._started = clock()
        self._reuse_until = float("inf")
        self._finished = threading.Event()
        self._image: Image | None = None
        self._error: str | None = None
        self._error_seen = False
        self._wanted: Wanted | None = None
        self._fetch = _Fetch()

    @property
    def bytes_done(self) -> int:
        transfer = self._fetch.transfer
        return self._image.size if self._image else transfer.done if transfer else 0

    @property
    def bytes_total(self) -> int | None:
        transfer = self._fetch.transfer
        return self._image.size if self._image else transfer.size if transfer else None

    def wait(self, timeout: float) -> Image | None:
        if not self._finished.wait(timeout):
            return None
        if self._error:
            if not self._error_seen:
                # Counted from here, so that even the slowest poller sees a failure rather than a restart.
                self._error_seen = True
                self._reuse_until = self._clock() + CONF.image_cache.recheck_interval
            raise errors.ImageError(self._error)
        return self._image

    def _succeed(self, image: Image) -> None:
        # A node needs several images at once, so a result that was slow to get must outlast the others.
        now, interval = self._clock(), CONF.image_cache.recheck_interval
        self._reuse_until = now + min(max(interval, 4 * (now - self._started)), interval * 12)
        self._image = image
        self._finished.set()

    def _fail(self, error: Exception) -> None:
        self._error = f"Image {self.source}: {_explain(error)}"
        self._reuse_until = self._clock() + LONGEST_REUSE
        self._finished.set()

    def _is_current(self) -> bool:
        if self._clock() >= self._reuse_until or (self._image and not self._image.path.exists()):
            return False
        if self._image and self._wanted and isinstance(self._wanted.origin, LocalFile):
            try:
                return LocalFile(self.source.href, self.source.trusted).describe(0) == self._wanted.facts
            except errors.Error:
                return False
        return True


class _Pool:
    """Daemon threads, made on demand. An executor's would hold up the exit until a silent peer times out."""

    def __init__(self, size: int) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._spare = size

    def submit(self, job: Callable[..., None], *arguments: Any) -> None:
        with self._lock:
            self._jobs.put(functools.partial(job, *arguments))
            if self._spare:
                threading.Thread(target=self._work, name="image-cache", daemon=True).start()
                self._spare -= 1

    def _work(self) -> None:
        while True:
            with self._lock:
                if self._jobs.empty():
                    self._spare += 1
                    return
                job = self._jobs.get()
            job()


class Cache:
    def __init__(self, directory: Path | None = None, clock: Callable[[], float] = time.time) -> None:
        self._store = Store(Path(directory or CONF.image_cache.directory).absolute(), clock)
        self.scratch = self._store.scratch
        self._clock = clock
        self._link = Link()
        self._lock = threading.Lock()
        self._downloads: dict[tuple[Source, bool], Download] = {}
        self._fetches: dict[str, _Fetch] = {}
        # Two pools, so that a cached image never queues behind downloads.
        self._resolvers = _Pool(RESOLVERS)
        self._fetchers = _Pool(CONF.image_cache.parallel_downloads)

    def request(self, source: Source, *, disk: bool) -> Download:
        """Start getting the image, or join those who wait for it. `disk` asks for a disk image's checks."""
        with self._lock:
            download = self._downloads.get((source, disk))
            if not download or not download._is_current():
                download = Download(source, disk, self._clock)
                if len(self._downloads) >= MOST_REQUESTS:
                    self._forget_stale()
                if len(self._downloads) >= MOST_REQUESTS:
                    download._fail(errors.ImageError(f"The conductor is busy with {MOST_REQUESTS} other images."))
                else:
                    self._resolvers.submit(self._resolve, download)
                    self._downloads[source, disk] = download
            return download

    def _forget_stale(self) -> None:
        self._downloads = {key: each for key, each in self._downloads.items() if each._is_current()}

    def probe(self, source: Source) -> None:
        """Check with the origin that the image exists and is accessible, without downloading it."""
        try:
            resolve.probe(source)
        except Exception as error:
            raise errors.ImageError(f"Image {source}: {_explain(error)}") from None

    def add(self, path: Path) -> Image:
        """Move a locally built file into the cache."""
        own = self._store.new_file()
        try:
            shutil.move(path, own)
            digest = hash_file(own, "sha256")
            self._store.put(own, digest)
            return self._image(own, digest, disk=False)
        except OSError as error:
            raise errors.ImageError(f"Image {path.name}: {_explain(error)}") from None
        finally:
            own.unlink(missing_ok=True)

    def grant(self, image: Image, seconds: float | None = None) -> str:
        """A token that opens the image, and keeps it in the cache, until it expires."""
        return self._store.grant(image.digest, CONF.image_cache.url_lifetime if seconds is None else seconds)

    def open_grant(self, token: str) -> Path:
        return self._store.open_grant(token)

    def renew(self, image: Image) -> None:
        """Reset the image's age, which a request that reuses a recent result does not."""
        self._store.use(image.digest)

    def expires_at(self, digest: str) -> datetime | None:
        """When the image with this digest expires, or None if it is gone."""
        return datetime.fromtimestamp(self._store.expiry(digest), UTC) if self._store.blob(digest).exists() else None

    def evict(self) -> None:
        with self._lock:
            self._forget_stale()
        self._store.evict()

    def close(self) -> None:
        self._link.closed.set()
        self._store.close()

    def _resolve(self, download: Download) -> None:
        try:
            self._link.pause(0)
            wanted = download._wanted = resolve.resolve(download.source, self._store)
            if image := self._from_store(download, wanted):
                download._succeed(image)
                return
            with self._lock:
                location = wanted.origin.location
                if location not in self._fetches:
                    self._fetchers.submit(self._serve_waiters, location)
                download._fetch = self._fetches.setdefault(location, _Fetch())
                download._fetch.waiting.append((download, wanted))
        except Exception as error:
            download._fail(error)

    def _serve_waiters(self, location: str) -> None:
        while True:
            with self._lock:
                fetch = self._fetches[location]
                download, wanted = fetch.waiting[0]
            outcome: Image | Exception
            try:
                outcome = self._from_store(download, wanted) or self._from_origin(download, wanted, fetch)
            except Exception as error:
                outcome = error
            with self._lock:
                fetch.waiting.popleft()
                if last := not fetch.waiting:
                    del self._fetches[location]
            if last and fetch.transfer:
                _discard(fetch.transfer.path)
            if isinstance(outcome, Image):
                download._succeed(outcome)
            else:
                download._fail(outcome)
            if last:
                return

    def _from_store(self, download: Download, wanted: Wanted) -> Image | None:
        location, facts = wanted.origin.location, wanted.facts
        for copy in self._store.copies(location):
            unchanged = facts.version == copy["version"] and facts.size in (None, copy["size"])
            if not (wanted.checksums or wanted.any_copy or (facts.version and unchanged)):
                continue
            path, known = self._store.blob(copy["sha256"]), len(copy)
            try:
                mismatch = _mismatch(path, copy, wanted)
            except FileNotFoundError:  # evicted just now
                continue
            if not mismatch and self._store.use(copy["sha256"]):
                if len(copy) > known:
                    self._store.remember_copy(location, copy)
                metrics.CACHE_HITS.inc()
                return self._image(path, copy["sha256"], download.disk, _declared(download, wanted))
        return None

    def _from_origin(self, download: Download, wanted: Wanted, fetch: _Fetch) -> Image:
        if fetch.failure:
            raise fetch.failure
        transfer = fetch.transfer
        if transfer and wanted.facts.version not in (None, transfer.version) and not wanted.checksums:
            _discard(transfer.path)  # it changed after the download that this asker joined had begun
            transfer = None
        if not transfer:
            self._link.pause(0)
            transfer = Transfer(wanted.origin, wanted.checksums, self._store.new_file(), self._link)
            fetch.transfer = transfer
            metrics.CACHE_MISSES.inc()
            try:
                transfer.run(self._store.make_room)
            except Exception as error:
                fetch.failure = error
                raise
        copy: dict[str, Any] = {"size": transfer.done, "version": transfer.version, **transfer.hashes}
        if mismatch := _mismatch(transfer.path, copy, wanted):
            raise errors.ImageError(mismatch)
        image = self._image(transfer.path, copy["sha256"], download.disk, _declared(download, wanted))
        self._store.put(transfer.path, image.digest)
        self._store.remember_copy(wanted.origin.location, copy)
        LOG.info("Cached image %s (%d bytes, sha256 %s)", download.source, image.size, image.digest)
        return image

    def _image(self, path: Path, digest: str, disk: bool, declared: str | None = None) -> Image:
        name, virtual_size = formats.inspect(path, disk=disk, declared=declared)
        return Image(digest, self._store.blob(digest), path.stat().st_size, name, virtual_size)


def _declared(download: Download, wanted: Wanted) -> str | None:
    return download.source.disk_format or wanted.facts.disk_format


def _mismatch(path: Path, hashes: dict[str, Any], wanted: Wanted) -> str | None:
    """Compare with the wanted checksums, adding to `hashes` any that it lacks."""
    for algorithm, digest in wanted.checksums:
        if algorithm not in hashes:
            hashes[algorithm] = hash_file(path, algorithm)
        if hashes[algorithm] != digest:
            return f"Checksum mismatch: its {algorithm} is {hashes[algorithm]}, not {digest}."
    return None


def _discard(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        LOG.warning("Cannot remove %s: %s", path, error.strerror)


def _explain(error: Exception) -> str:
    if isinstance(error, errors.Error):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The cache's disk is full. Free some space, or lower [image_cache] max_size_mib."
    if isinstance(error, OSError) and error.errno:
        return f"The conductor cannot read or store it: {error.strerror}."
    LOG.error("Unexpected failure on an image", exc_info=error)
    return f"Unexpected {type(error).__name__}; see the conductor's log."


_creating = threading.Lock()
_shared: Cache | None = None


def shared_cache() -> Cache:
    """This process's cache, built from the configuration on first use, and again after `close`."""
    global _shared
    with _creating:
        if not _shared or _shared._link.closed.is_set():
            _shared = Cache()
        return _shared
