"""Runs pre-caching requests: calls a request's hosts, a few at a time, and reports on each."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import sqlalchemy as sa
from oslo_context.context import RequestContext
from oslo_utils import versionutils

from ironic_lite import db, errors, images, notifications
from ironic_lite.conductor.jobs.runner import ConductorJob
from ironic_lite.conf import CONF
from ironic_lite.db import conductors, job_leases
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

LOG = logging.getLogger(__name__)

# Further requests stay in the database until this conductor, or another, has room.
MAX_RUNNING_REQUESTS = 8
# A host that falls silent during a request gets this many heartbeat time-outs to restart.
_TIMEOUTS_TO_RESTART = 2


class PrecacheRequests:
    """Takes up the stored requests that no living conductor runs.

    Every conductor does this, and each request has a lease of its own, in its `runner` and `fence`.
    """

    def __init__(self, stopping: threading.Event) -> None:
        self.job = ConductorJob("precache_requests", CONF.conductor.heartbeat_interval, self._take_up)
        self._stopping = stopping
        self._running: set[str] = set()

    def _take_up(self) -> None:
        running = list(self._running)
        columns = PrecacheRequest.table.c
        waiting = sa.select(columns.request_id).where(
            job_leases.can_be_taken(columns.runner), columns.request_id.not_in(running)
        )
        for (request_id,) in db.query(waiting.order_by(columns.id).limit(MAX_RUNNING_REQUESTS - len(running))):
            if not self._stopping.is_set() and (request := db.transaction(partial(_take, request_id))):
                self._running.add(request_id)
                threading.Thread(target=self._run, args=(request,), name="precache", daemon=True).start()

    def _run(self, request: PrecacheRequest) -> None:
        try:
            _Run(request, self._stopping).carry_out()
        except errors.LeaseLost as error:
            LOG.warning("%s", error)
        except Exception:
            LOG.exception("The pre-caching request %s was interrupted, and will be taken up again", request.request_id)
            # No early wake-up, or a request that always fails would be tried without a pause.
            return
        finally:
            self._running.discard(request.request_id)
        self.job.wake()


def _take(request_id: str) -> PrecacheRequest | None:
    # By the same index as every other lock on it, or InnoDB could deadlock.
    for request in PrecacheRequest.find(request_id=request_id, lock=True):
        if PrecacheRequest.find(job_leases.can_be_taken(PrecacheRequest.table.c.runner), request_id=request_id):
            if request.runner is None:
                _notify(request, "start")
            request.runner, request.fence = CONF.host, request.fence + 1
            request.save()
            return request
    return None


class _Run:
    """One conductor's turn at a request. Each write, and each call to a host, is checked against its fence."""

    def __init__(self, request: PrecacheRequest, stopping: threading.Event) -> None:
        self._request = request
        self._stopping = stopping
        self._interrupted = threading.Event()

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
            list(pool.map(self._run_host, hosts))
        db.transaction(self._end_if_done)

    def _lock_request(self) -> PrecacheRequest:
        return PrecacheRequest.held(self._request.request_id, self._request.fence)

    def _end_if_done(self) -> None:
        request = self._lock_request()
        if len(request.hosts_done) == len(request.hosts):
            _notify(request, "end")
            request.delete()

    def _run_host(self, host: str) -> None:
        RequestContext(request_id=self._request.request_id)
        try:
            self._follow_host(host)
        except Exception:
            # The host may still be downloading, so no other may take its place.
            self._interrupted.set()
            raise

    def _follow_host(self, host: str) -> None:
        timeout = CONF.conductor.heartbeat_timeout
        heard_at, pause = time.monotonic(), 0.05
        while not (self._stopping.is_set() or self._interrupted.is_set()):
            if not PrecachedImage.unfinished(request_id=self._request.request_id, host=host):
                return self._finish_host(host)
            conductor = next((known for known in conductors.everyone() if known.hostname == host), None)
            if conductor is None or conductor.alive_until < self._request.created_at:
                return self._finish_host(host, FAILED, f"Conductor {host} is down.")
            if not versionutils.is_compatible(RPC_VERSION, conductor.rpc_version):
                reason = f"Conductor {host} speaks RPC {conductor.rpc_version}, and pre-caching needs {RPC_VERSION}."
                return self._finish_host(host, UNSUPPORTED, reason)
            try:
                if conductor.alive and self._call(conductor, timeout):
                    heard_at, pause = time.monotonic(), 0.05
                    continue
            except errors.Unsupported as error:
                return self._finish_host(host, UNSUPPORTED, str(error))
            if time.monotonic() - heard_at > _TIMEOUTS_TO_RESTART * timeout:
                return self._finish_host(host, FAILED, f"Conductor {host} is down, or does not answer.")
            self._stopping.wait(pause := min(pause * 2, 2))
        return None

    def _call(self, conductor: conductors.Conductor, timeout: float) -> bool:
        """Whether the host answered. One call for the whole download could not tell a slow host from a dead one."""
        try:
            host = client.for_conductor(conductor, timeout=timeout)
            host.cache_images(request_id=self._request.request_id, fence=self._request.fence, wait=timeout / 2)
        except (errors.LeaseLost, errors.Unsupported):
            raise
        except Exception as error:
            LOG.warning("Conductor %s did not take the call to pre-cache: %s", conductor.hostname, error)
            return False
        return True

    def _finish_host(self, host: str, status: str | None = None, reason: str | None = None) -> None:
        """Close the host's part; with a status, give up on what it has not finished."""

        def finish() -> None:
            request = self._lock_request()
            if host in request.hosts_done:
                return
            for row in PrecachedImage.unfinished(request_id=request.request_id, host=host, lock=True):
                row.update({"status": status, "error": reason, "bytes_done": 0})
                row.save()
            request.hosts_done.append(host)
            request.save()
            _notify(request, "progress", host)

        db.transaction(finish)
        if reason:
            LOG.warning("Pre-caching skips a host: %s", reason)


def _notify(request: PrecacheRequest, status: str, host: str | None = None) -> None:
    RequestContext(request_id=request.request_id)
    outcomes = []
    if host:
        outcomes = PrecachedImage.find(request_id=request.request_id, host=host)
    elif status == "end":
        outcomes = PrecachedImage.find(request_id=request.request_id)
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
