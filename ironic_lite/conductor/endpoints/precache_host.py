"""A host's side of pre-caching: it downloads the images, and keeps its own status rows true."""

import logging
import threading
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from futurist import periodics
from oslo_context.context import RequestContext

from ironic_lite import clock, db, errors, images
from ironic_lite.conductor.endpoints.base import Part, rpc
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.objects.aggregates import CACHED, DOWNLOADING, FAILED, PrecachedImage, PrecacheRequest

LOG = logging.getLogger(__name__)

_PROGRESS_INTERVAL = 0.5
_KEEP_SUPERSEDED = 3600
_KEEP_FAILED = 7 * 24 * 3600


class PrecacheHost(Part):
    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._lock = threading.Lock()
        self._workers: dict[str, threading.Thread] = {}

    def start(self) -> None:
        threading.Thread(target=self._keep_checking, name="precache-expiry", daemon=True).start()

    @rpc
    def cache_images(self, request_id: str, fence: int, wait: float) -> None:
        """Work on this host's part of a request, and answer when it is done or after `wait` seconds."""
        with self._lock:
            self._workers = {key: worker for key, worker in self._workers.items() if worker.is_alive()}
            with db.writing():
                request = PrecacheRequest.held(request_id, fence)
                rows = PrecachedImage.unfinished(request_id=request_id, host=CONF.host)
                if not rows:
                    return
                if not self._interfaces():
                    raise errors.Unsupported(f"No deploy interface of conductor {CONF.host} can cache images.")
                # Under the request's lock, so that whoever takes it over knows that this host has begun.
                _record(rows[0], status=DOWNLOADING)
            if request_id not in self._workers:
                self._workers[request_id] = threading.Thread(
                    target=self._work, args=(request, rows), name="precache-host", daemon=True
                )
                self._workers[request_id].start()
            worker = self._workers[request_id]
        worker.join(wait)

    def _interfaces(self) -> list[Any]:
        enabled = self.drivers.singletons.values()
        return [each for each in enabled if each.kind == "deploy" and hasattr(each, "cache_image")]

    def _work(self, request: PrecacheRequest, rows: list[PrecachedImage]) -> None:
        """One image at a time, which leaves the cache's other downloads to deployments."""
        RequestContext(request_id=request.request_id)
        sources = [images.Source(image["id"], image.get("checksum")) for image in request.images]
        by_fingerprint = {source.fingerprint: source for source in sources}
        try:
            for row in rows:
                if _record(row, status=DOWNLOADING, bytes_done=0):
                    _record(row, **self._download(row, by_fingerprint[row.fingerprint]))
        except db.DatabaseError as error:
            LOG.warning("Pre-caching goes on when the database is back: %s", error)

    def _download(self, row: PrecachedImage, source: images.Source) -> dict[str, Any]:
        try:
            for download in [interface.cache_image(source) for interface in self._interfaces()]:
                while not (image := download.wait(_PROGRESS_INTERVAL)):
                    _record(row, bytes_done=download.bytes_done, bytes_total=download.bytes_total)
            images.shared_cache().renew(image)
        except db.DatabaseError:
            raise
        except errors.Error as error:
            LOG.warning("Pre-caching failed: %s", error)
            return {"status": FAILED, "bytes_done": 0, "error": str(error)}
        except Exception:
            LOG.exception("Pre-caching of image %s failed", source)
            return {"status": FAILED, "bytes_done": 0, "error": "An internal error. See the conductor's log."}
        # It may have pushed others out.
        _check_copies()
        sizes = {"bytes_done": image.size, "bytes_total": image.size}
        return {"status": CACHED, "digest": image.digest, "expires_at": _expiry(image.digest), **sizes}

    def _keep_checking(self) -> None:
        while not self.scheduler.stopping.is_set():
            try:
                _check_copies()
            except Exception as error:
                LOG.warning("The status of pre-cached images could not be brought up to date: %s", error)
            self.scheduler.stopping.wait(CONF.conductor.heartbeat_interval)

    @periodics.periodic(spacing=600, run_immediately=True)
    def forget_old_outcomes(self) -> None:
        """Of every host, since one that is gone for good cannot."""
        table = PrecachedImage.table
        ended = table.c.request_id.not_in(sa.select(PrecacheRequest.table.c.request_id))
        old = PrecachedImage.find(ended, table.c.updated_at < clock.after(-_KEEP_SUPERSEDED))
        newest = {(row.host, row.fingerprint): row for row in old}
        for row in old:
            stale = (row.expires_at or row.updated_at or row.created_at) < clock.after(-_KEEP_FAILED)
            if stale or newest[row.host, row.fingerprint] is not row:
                row.delete()


def _record(row: PrecachedImage, **changes: Any) -> bool:
    """False if the row already has its outcome, as when the request has given up on this host."""
    with db.writing():
        for current in PrecachedImage.unfinished(id=row.id, lock=True):
            current.update(changes)
            current.save()
            return True
    return False


def _expiry(digest: str) -> datetime | None:
    moment = images.shared_cache().expires_at(digest)
    return moment.replace(tzinfo=None) if moment else None


def _check_copies() -> None:
    """Deployments prolong a copy's life, and eviction ends it."""
    for row in PrecachedImage.find(host=CONF.host, status=CACHED):
        row.expires_at = _expiry(row.digest or "")
        row.save()
