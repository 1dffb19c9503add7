"""Runs pre-caching requests: calls a request's hosts, a few at a time, and reports on each."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from oslo_context.context import RequestContext
from oslo_utils import versionutils

from ironic_lite import db, errors, images, notifications
from ironic_lite.conductor.endpoints.base import Part, rpc
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.db import conductors
from ironic_lite.objects.aggregates import (
    CACHED,
    FAILED,
    QUEUED,
    RPC_VERSION,
    UNSUPPORTED,
    Aggregate,
    PrecachedImage,
    PrecacheRequest,
)
from ironic_lite.rpc import client
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

_PROBES_AT_ONCE = 16
# A host that falls silent during a request gets this many heartbeat time-outs to restart.
_PATIENCE = 2


class Precaching(Part):
    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._look = threading.Event()
        self._running: set[str] = set()

    def start(self) -> None:
        threading.Thread(target=self._watch, name="precache", daemon=True).start()

    @rpc
    def check_images(self, wanted: list[dict[str, str]]) -> None:
        sources = [images.Source(image["id"], image.get("checksum")) for image in wanted]
        for source in sources:
            try:
                source.validate(require_checksum=True)
            except errors.Invalid as error:
                raise errors.Invalid(str(error) if str(source) in str(error) else f"Image {source}: {error}") from None
        pool = ThreadPoolExecutor(_PROBES_AT_ONCE, "probe")
        try:
            list(pool.map(images.shared_cache().probe, sources))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @rpc
    def start_precaching(self) -> None:
        self._look.set()

    def _watch(self) -> None:
        while not self.scheduler.stopping.is_set():
            self._look.clear()
            try:
                for stored in PrecacheRequest.find():
                    if self._is_free(stored) and (request := self._take(stored.request_id)):
                        self._running.add(request.uuid)
                        threading.Thread(target=self._run, args=(request,), name="precache", daemon=True).start()
            except Exception as error:
                LOG.warning("Pre-caching requests could not be taken up: %s", error)
            self._look.wait(CONF.conductor.heartbeat_interval)

    def _is_free(self, request: PrecacheRequest) -> bool:
        if request.uuid in self._running:
            return False
        alive = Ring().alive
        return CONF.host in alive and (request.runner == CONF.host or request.runner not in alive)

    def _take(self, request_id: str) -> PrecacheRequest | None:
        with db.writing():
            # By the same index as every other lock on it, or InnoDB could deadlock.
            for request in PrecacheRequest.find(request_id=request_id, lock=True):
                if self._is_free(request):
                    if request.runner is None:
                        _notify(request, "start")
                    request.update({"runner": CONF.host, "fence": request.fence + 1})
                    request.save()
                    return request
        return None

    def _run(self, request: PrecacheRequest) -> None:
        try:
            _Run(request, self.scheduler.stopping).carry_out()
        except errors.LeaseLost as error:
            LOG.warning("%s", error)
        except Exception:
            LOG.exception("The pre-caching request %s was interrupted, and will be taken up again", request.request_id)
        finally:
            self._running.discard(request.uuid)


class _Run:
    """One conductor's turn at a request. Each write, and each call to a host, is checked against its fence."""

    def __init__(self, request: PrecacheRequest, stopping: threading.Event) -> None:
        self._request = request
        self._claim: dict[str, Any] = {"request_id": request.request_id, "fence": request.fence}
        self._stopping = stopping
        self._broken = threading.Event()

    def carry_out(self) -> None:
        request = self._request
        groups = {known.hostname: known.conductor_group for known in conductors.everyone()}
        # Hosts that an earlier turn started are still downloading, so they must fill the first places.
        started = {row.host for row in PrecachedImage.find(request_id=request.request_id) if row.status != QUEUED}
        hosts = sorted(
            set(request.hosts) - set(request.hosts_done),
            key=lambda host: (host not in started, groups.get(host, ""), host),
        )
        with ThreadPoolExecutor(CONF.image_cache.precache_concurrency, "precache") as pool:
            list(pool.map(self._serve, hosts))
        with db.writing():
            request = PrecacheRequest.held(**self._claim)
            if len(request.hosts_done) == len(request.hosts):
                _notify(request, "end")
                request.delete()

    def _serve(self, host: str) -> None:
        RequestContext(request_id=self._request.request_id)
        try:
            self._see_through(host)
        except Exception:
            # The host may still be downloading, so no other may take its place.
            self._broken.set()
            raise

    def _see_through(self, host: str) -> None:
        timeout = CONF.conductor.heartbeat_timeout
        heard_at, pause = time.monotonic(), 0.05
        while not (self._stopping.is_set() or self._broken.is_set()):
            if not PrecachedImage.unfinished(request_id=self._request.request_id, host=host):
                return self._report(host)
            conductor = next((known for known in conductors.everyone() if known.hostname == host), None)
            if conductor is None or conductor.alive_until < self._request.created_at:
                return self._report(host, FAILED, f"Conductor {host} is down.")
            if not versionutils.is_compatible(RPC_VERSION, conductor.rpc_version):
                reason = f"Conductor {host} speaks RPC {conductor.rpc_version}, and pre-caching needs {RPC_VERSION}."
                return self._report(host, UNSUPPORTED, reason)
            try:
                if conductor.alive and self._call(conductor, timeout):
                    heard_at, pause = time.monotonic(), 0.05
                    continue
            except errors.Unsupported as error:
                return self._report(host, UNSUPPORTED, str(error))
            if time.monotonic() - heard_at > _PATIENCE * timeout:
                return self._report(host, FAILED, f"Conductor {host} is down, or does not answer.")
            self._stopping.wait(pause := min(pause * 2, 2))
        return None

    def _call(self, conductor: conductors.Conductor, timeout: float) -> bool:
        """Whether the host answered. One call for the whole download could not tell a slow host from a dead one."""
        try:
            client.call(
                conductor, "cache_images", version=RPC_VERSION, rpc_timeout=timeout, wait=timeout / 2, **self._claim
            )
        except (errors.LeaseLost, errors.Unsupported):
            raise
        except Exception as error:
            LOG.warning("Conductor %s did not take the call to pre-cache: %s", conductor.hostname, error)
            return False
        return True

    def _report(self, host: str, status: str | None = None, reason: str | None = None) -> None:
        """Close the host's part; with a status, give up on what it has not finished."""
        with db.writing():
            request = PrecacheRequest.held(**self._claim)
            for row in PrecachedImage.unfinished(request_id=request.request_id, host=host, lock=True):
                row.update({"status": status, "error": reason, "bytes_done": 0})
                row.save()
            request.hosts_done.append(host)
            request.save()
            _notify(request, "progress", host)
        if reason:
            LOG.warning("Pre-caching skips a host: %s", reason)


def _notify(request: PrecacheRequest, status: str, host: str | None = None) -> None:
    RequestContext(request_id=request.request_id)
    rows = PrecachedImage.find(request_id=request.request_id)
    outcomes = [row for row in rows if row.host == host or status == "end"]
    failed = {row.fingerprint: row.image for row in outcomes if row.status != CACHED}
    cached = {row.fingerprint: row.image for row in outcomes if row.fingerprint not in failed}
    [aggregate] = Aggregate.find(uuid=request.aggregate["uuid"]) or [Aggregate.new(**request.aggregate)]
    notifications.emit(
        aggregate,
        "cache_images",
        status,
        host=host,
        index=len(request.hosts_done),
        total=len(request.hosts),
        images=[str(images.Source(image["id"])) for image in request.images],
        images_cached=list(cached.values()),
        images_failed=list(failed.values()),
    )
