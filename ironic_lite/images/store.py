"""The cache on disk. Every change is one rename, link or time stamp, so a crash leaves it sound.

blobs/DIGEST    an image, named by its SHA-256
used/DIGEST     its mtime is when the image was last asked for
held/DIGEST     its mtime is when the image stops being in use
records/HASH    for one location: the blobs that came from it, and what its origin last said
"""

import contextlib
import fcntl
import hashlib
import hmac
import json
import os
import re
import secrets
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ironic_lite import errors
from ironic_lite.conf import CONF

MIB = 1024 * 1024
# Time for whoever was just handed an image to read it or take a grant.
HANDOVER_SECONDS = 300
# A signed URL differs each time, so one image can gather any number of locations and of sums files.
MOST_RECORDS = 10_000
MOST_ANSWERS = 32
_TOKEN = re.compile(r"(([0-9a-f]{64})-([0-9]{1,12}))-([0-9a-f]{32})")


@dataclass(frozen=True)
class Image:
    digest: str
    path: Path
    size: int
    format: str
    virtual_size: int


class Store:
    def __init__(self, root: Path, clock: Callable[[], float]) -> None:
        self.scratch = root / "scratch"
        self._root = root
        self._clock = clock
        self._lock = threading.RLock()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._presence = (root / "lock").open("w")
        # Scratch files are leftovers only if no other process has this cache open.
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(self._presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(self.scratch, ignore_errors=True)
        fcntl.flock(self._presence, fcntl.LOCK_SH)
        for name in ("scratch", "blobs", "used", "held", "records"):
            (root / name).mkdir(mode=0o700, exist_ok=True)
        if not (root / "key").exists():
            self._write(root / "key", secrets.token_hex(32))
        self._key = (root / "key").read_bytes()

    def close(self) -> None:
        self._presence.close()

    def new_file(self) -> Path:
        return self.scratch / secrets.token_hex(16)

    def blob(self, digest: str) -> Path:
        return self._root / "blobs" / digest

    def put(self, path: Path, digest: str) -> None:
        with path.open("rb") as file:
            os.fsync(file.fileno())
        with self._lock:
            with contextlib.suppress(FileExistsError):
                os.link(path, self.blob(digest))
            self.use(digest)

    def use(self, digest: str, seconds: float = HANDOVER_SECONDS) -> bool:
        """Reset the image's age and keep it for `seconds`. False if it is gone."""
        with self._lock:
            if not self.blob(digest).exists():
                return False
            now = self._clock()
            for kind, moment in (("used", now), ("held", max(now + seconds, self._stamp("held", digest)))):
                (self._root / kind / digest).touch()
                os.utime(self._root / kind / digest, (moment, moment))
            return True

    def expiry(self, digest: str) -> float:
        return max(self._stamp("used", digest) + CONF.image_cache.max_age, self._stamp("held", digest))

    def grant(self, digest: str, seconds: float) -> str:
        claim = f"{digest}-{int((self._clock() + seconds) * 100)}"
        if not self.use(digest, seconds):
            raise errors.ImageError(f"Image {digest} has left the cache; ask for it again.")
        return f"{claim}-{self._sign(claim)}"

    def open_grant(self, token: str) -> Path:
        match = _TOKEN.fullmatch(token)
        if match and hmac.compare_digest(match[4], self._sign(match[1])):
            path = self.blob(match[2])
            if self._clock() < int(match[3]) / 100 and path.exists():
                return path
        raise errors.NotFound("This image URL is wrong or has expired.")

    def recall(self, location: str) -> dict[str, Any]:
        return self._read(self._record(location))

    def remember(self, location: str, key: str, value: Any) -> None:
        with self._lock:
            record = self.recall(location)
            if record.get(key) != value:
                record.pop(key, None)
                record[key] = value
                for oldest in [name for name in record if name not in ("copies", "facts")][:-MOST_ANSWERS]:
                    del record[oldest]
                self._write(self._record(location), json.dumps(record))

    def copies(self, location: str) -> list[dict[str, Any]]:
        """Newest first. Blobs are found by location, never by digest: knowing a digest proves no access."""
        return self._live(self.recall(location))

    def remember_copy(self, location: str, copy: dict[str, Any]) -> None:
        with self._lock:
            others = [other for other in self.copies(location) if other["sha256"] != copy["sha256"]]
            self.remember(location, "copies", [copy, *others])

    def make_room(self, size: int) -> None:
        self.evict(size)
        if size > (free := shutil.disk_usage(self._root).free):
            raise errors.ImageError(
                f"The cache's disk is too full: {size // MIB} MiB are needed, and {free // MIB} are free."
            )

    def evict(self, incoming: int = 0) -> None:
        with self._lock:
            now = self._clock()
            sizes = {path.name: path.stat().st_size for path in (self._root / "blobs").iterdir()}
            idle = [digest for digest in sizes if self._stamp("held", digest) <= now]
            excess = sum(sizes.values()) + incoming - CONF.image_cache.max_size_mib * MIB
            shortage = incoming - shutil.disk_usage(self._root).free
            # Do not empty the cache for an image that would not fit on the disk even then.
            hopeless = shortage > sum(sizes[digest] for digest in idle)
            excess = 0 if hopeless else max(excess, shortage)
            for digest in sorted(idle, key=self.expiry):
                if excess > 0 or self.expiry(digest) <= now:
                    excess -= sizes[digest]
                    for kind in ("blobs", "used", "held"):
                        (self._root / kind / digest).unlink(missing_ok=True)
            self._evict_records(now)

    def _evict_records(self, now: float) -> None:
        # A record without copies may belong to a download that is still running.
        oldest = now - 2 * CONF.image_cache.download_timeout
        records = sorted(((path.stat().st_mtime, path) for path in (self._root / "records").iterdir()), reverse=True)
        for newer, (written_at, path) in enumerate(records):
            if newer >= MOST_RECORDS or (written_at < oldest and not self._live(self._read(path))):
                path.unlink()

    def _live(self, record: dict[str, Any]) -> list[dict[str, Any]]:
        return [copy for copy in record.get("copies", ()) if self.blob(copy["sha256"]).exists()]

    def _stamp(self, kind: str, digest: str) -> float:
        try:
            return (self._root / kind / digest).stat().st_mtime
        except FileNotFoundError:
            return 0

    def _sign(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()[:32]

    def _record(self, location: str) -> Path:
        return self._root / "records" / fingerprint(location)

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            return json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def _write(self, path: Path, text: str) -> None:
        draft = self.new_file()
        try:
            draft.touch(0o600)
            with draft.open("w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def fingerprint(url: str) -> str:
    """A name for a URL that keeps its credentials off the disk."""
    return hashlib.sha256(url.encode()).hexdigest()


def hash_file(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
