"""A host's side of pre-caching: it downloads the images, and keeps its own status rows true."""

import logging
import threading
import time
from typing import Any

from oslo_context.context import RequestContext

from ironic_lite import db, errors, images
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.jobs import precache_outcomes
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.objects.aggregates import CACHED, DOWNLOADING, FAILED, PrecachedImage, PrecacheRequest
from ironic_lite.rpc import calls

LOG = logging.getLogger(__name__)

_PROGRESS_INTERVAL = 0.5
# Requests that this host downloads for at a time. The images of further ones stay queued.
_MAX_WORKERS = 16
_PAUSE_WHEN_BUSY = 1.0


class PrecacheHost(Endpoint, calls.PrecacheHostCalls):
    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._lock = threading.Lock()
        self._workers: dict[str, threading.Thread] = {}

    @rpc
    def cache_images(self, *, request_id: str, fence: int, wait: float) -> None:
        """Work on this host's part of a request, and answer when it is done or after `wait` seconds."""
        with self._lock:
            self._workers = {key: worker for key, worker in self._workers.items() if worker.is_alive()}
            if request_id in self._workers or len(self._workers) < _MAX_WORKERS:
                request, rows = db.transaction(lambda: self._begin(request_id, fence))
                if not rows:
                    return
                if request_id not in self._workers:
                    self._workers[request_id] = threading.Thread(
                        target=self._work, args=(request, rows), name="precache-host", daemon=True
                    )
                    self._workers[request_id].start()
            worker = self._workers.get(request_id)
        if worker:
            worker.join(wait)
        else:
            # The caller asks again as soon as it has the answer.
            time.sleep(min(wait, _PAUSE_WHEN_BUSY))

    def _begin(self, request_id: str, fence: int) -> tuple[PrecacheRequest, list[PrecachedImage]]:
        """The request, and its images that this host has yet to download."""
        request = PrecacheRequest.held(request_id, fence)
        rows = PrecachedImage.unfinished(request_id=request_id, host=CONF.host)
        if rows:
            if not self._interfaces():
                raise errors.Unsupported(f"No deploy interface of conductor {CONF.host} can cache images.")
            # Under the request's lock, so that whoever takes it over knows that this host has begun.
            _record(rows[0], status=DOWNLOADING)
        return request, rows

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
        precache_outcomes.refresh_expiry()
        sizes = {"bytes_done": image.size, "bytes_total": image.size}
        return {
            "status": CACHED,
            "digest": image.digest,
            "expires_at": precache_outcomes.expiry_of(image.digest),
            **sizes,
        }


def _record(row: PrecachedImage, **changes: Any) -> bool:
    """False if the row already has its outcome, as when the request has given up on this host."""

    def record() -> bool:
        for current in PrecachedImage.unfinished(id=row.id, lock=True):
            current.update(changes)
            current.save()
            return True
        return False

    return db.transaction(record)
