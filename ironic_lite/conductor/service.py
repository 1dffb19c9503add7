"""Starting and stopping a conductor."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any

import futurist
from futurist import periodics

from ironic_lite import db
from ironic_lite.conductor.endpoints.console import Consoles
from ironic_lite.conductor.endpoints.discovery import Discovery
from ironic_lite.conductor.endpoints.facts import Facts
from ironic_lite.conductor.endpoints.hardware import Hardware
from ironic_lite.conductor.endpoints.monitoring import Monitoring
from ironic_lite.conductor.endpoints.networking import Networking
from ironic_lite.conductor.endpoints.precache import Precaching
from ironic_lite.conductor.endpoints.precache_host import PrecacheHost
from ironic_lite.conductor.endpoints.provisioning import Provisioning
from ironic_lite.conductor.endpoints.rollouts import Rollouts
from ironic_lite.conductor.endpoints.settings import Settings
from ironic_lite.conductor.jobs.precache import PrecacheRequests
from ironic_lite.conductor.jobs.registry import all_jobs
from ironic_lite.conductor.jobs.runner import ConductorJob, JobRunner
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.db import conductors
from ironic_lite.drivers.boot import dnsmasq, startup
from ironic_lite.drivers.loader import Drivers
from ironic_lite.objects import pending_work, runs
from ironic_lite.pause import PAUSE
from ironic_lite.rpc import server, transport
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

_RETRY_GAP = 0.5
_LAST_CALLS = 5


class Conductor:
    def __init__(self) -> None:
        self._drivers = Drivers()
        startup.prepare()
        self._dnsmasq = dnsmasq.Dnsmasq() if dnsmasq.is_used() else None
        self._scheduler = Scheduler(self._drivers)
        scheduler = self._scheduler
        precache, consoles = PrecacheRequests(scheduler.stopping), Consoles(scheduler)
        self._endpoints = [
            consoles,
            Discovery(scheduler),
            Facts(scheduler),
            Hardware(scheduler),
            Monitoring(scheduler),
            Networking(scheduler),
            PrecacheHost(scheduler),
            Precaching(scheduler, precache.job),
            Provisioning(scheduler),
            Rollouts(scheduler),
            Settings(scheduler),
        ]
        jobs = all_jobs(scheduler, precache, consoles.sweep)
        if self._dnsmasq:
            # Firmware asks for about a minute, so a new port is known in time.
            jobs.append(ConductorJob("known_machines", 2, self._dnsmasq.update_known_machines))
        self._jobs = JobRunner(jobs)
        self._retired = threading.Event()
        self._record_lock = threading.Lock()

    def start(self) -> None:
        if self._dnsmasq:
            PAUSE.run_when_resumed(self._dnsmasq.start)
        self._server = server.start(self._endpoints)
        self._register()
        self._warn_of_disagreement()
        self._scheduler.leases.reclaim()
        for endpoint in self._endpoints:
            endpoint.start()
        threading.Thread(target=self._stay_alive, name="heartbeat", daemon=True).start()
        self._periodics = periodics.PeriodicWorker.create(
            list(self._drivers.singletons.values()),
            executor_factory=lambda: futurist.ThreadPoolExecutor(8),
            on_failure=_periodic_failed,
        )
        PAUSE.run_when_resumed(self._start_working)
        LOG.info("Conductor %s serves %s", CONF.host, ", ".join(self._drivers.names))
        if PAUSE.is_on:
            _report_pause()

    def _start_working(self) -> None:
        # First, because it is the only one that can fail, and a resume may then be tried again.
        self._jobs.start()
        self._scheduler.start()
        threading.Thread(target=self._periodics.start, name="periodics", daemon=True).start()

    def stop(self) -> None:
        """Let running steps end, then hand the nodes over."""
        self._periodics.stop()
        self._jobs.stop_conductor_jobs()
        self._scheduler.stopping.set()
        with suppress(*db.DatabaseError):
            conductors.leave_ring()
        draining = threading.Thread(target=self._scheduler.stop, name="drain", daemon=True)
        draining.start()
        draining.join(CONF.graceful_shutdown_timeout)
        if draining.is_alive():
            LOG.warning("Steps are still running after graceful_shutdown_timeout; they count as interrupted")
        if not transport.is_in_process():
            answering = threading.Thread(target=self._answer_last_calls, name="last calls", daemon=True)
            answering.start()
            answering.join(_LAST_CALLS)
        self._jobs.stop_cluster_jobs()
        with self._record_lock:
            self._retired.set()
            try:
                conductors.retire(self._drivers.names)
            except db.DatabaseError as error:
                LOG.warning("The nodes are handed over only when this conductor's record expires: %s", error)
        for interface in self._drivers.singletons.values():
            interface.close()
        if self._dnsmasq and not PAUSE.is_on:
            self._dnsmasq.stop()

    def _answer_last_calls(self) -> None:
        self._server.stop()
        self._server.wait()

    def _register(self) -> None:
        conductors.register(self._drivers.names, self._drivers.offers, transport.spoken_version(), runs.FORMAT)
        Ring.current(fresh=True)
        self._scheduler.leases.renewed_at = time.monotonic()

    def _warn_of_disagreement(self) -> None:
        for other in Ring.current().alive.values():
            for hardware_type in self._drivers.offers.keys() & other.offers.keys():
                theirs = other.offers[hardware_type]
                differing = [
                    kind
                    for kind, ours in self._drivers.offers[hardware_type].items()
                    if (sorted(ours.enabled), ours.default) != _summary(theirs.get(kind))
                ]
                if differing:
                    LOG.warning(
                        "Conductors %s and %s disagree on the %s interfaces of %s; they should be configured alike",
                        *(CONF.host, other.hostname, ", ".join(differing), hardware_type),
                    )

    def _stay_alive(self) -> None:
        gap = interval = CONF.conductor.heartbeat_interval
        while not self._retired.wait(gap):
            try:
                self._renew()
                self._scheduler.leases.reclaim()
                gap = interval
            except Exception as error:
                LOG.warning("This conductor's leases could not be renewed: %s", error)
                gap = min(interval, _RETRY_GAP)

    def _renew(self) -> None:
        leases, began = self._scheduler.leases, time.monotonic()
        with self._record_lock:
            if not self._retired.is_set() and not conductors.renew():
                self._register()
        if not leases.are_fresh:
            LOG.warning("This conductor was out of touch for %.0f s", time.monotonic() - leases.renewed_at)
            Ring.current(fresh=True)
            self._scheduler.note_absence()
        leases.renewed_at = began


def _report_pause() -> None:
    work = pending_work.find()
    LOG.warning(
        "The service is paused, and touches no hardware. `ironic-lite resume` lets %s pieces of work go on", len(work)
    )
    for item in work:
        LOG.warning("Held back: %s", item.summary)
    if others := sorted(Ring.current().alive.keys() - {CONF.host}):
        LOG.warning("The pause does not hold other conductors back. Stop them if they run: %s", ", ".join(others))


def _summary(offer: Any) -> tuple[list[str], str | None]:
    return (sorted(offer.enabled), offer.default) if offer else ([], None)


def _periodic_failed(callback: Any, _kind: str, _spacing: float, exc_info: Any, traceback: Any = None) -> None:
    if isinstance(exc_info[1], db.DatabaseError):
        LOG.warning("The periodic task %s could not use the database: %s", callback.__qualname__, exc_info[1])
        return
    LOG.error("The periodic task %s failed", callback.__qualname__, exc_info=exc_info)
