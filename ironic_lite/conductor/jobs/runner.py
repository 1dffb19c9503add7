"""Background jobs, and what runs them. Each job has a thread, so one that is slow or fails delays no other."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field

from ironic_lite import db, errors
from ironic_lite.db import job_leases
from ironic_lite.db.job_leases import JobLease

LOG = logging.getLogger(__name__)

_FIRST_BACKOFF = 0.1
# Seconds without a failure after which the next one is news, though the job has not succeeded here in between.
_FAILURE_MEMORY = 600
# Seconds that a stopping conductor waits for the cluster's jobs to store their progress.
_STOP_TIMEOUT = 2.0


@dataclass(eq=False)
class Job:
    """What the two kinds of job share. All times are in seconds."""

    name: str
    # From the start of one run to the start of the next. Runs never overlap.
    interval: float
    _: KW_ONLY
    run_at_start: bool = True
    # The shortest time between two starts, however often the job is woken.
    min_interval: float = 0.0
    # After a failure the job is tried again, with pauses that double up to this.
    max_backoff: float = 60.0
    woken: threading.Event = field(default_factory=threading.Event, init=False, repr=False)

    def wake(self) -> None:
        """Run soon, or once more if a run is under way. It reaches only this process, and cuts no backoff short."""
        self.woken.set()

    def run_once(self) -> bool:
        """False if it was another conductor's to run."""
        raise NotImplementedError


@dataclass(eq=False)
class ConductorJob(Job):
    """Every conductor runs it, for its own nodes or files."""

    work: Callable[[], None]

    def run_once(self) -> bool:
        self.work()
        return True


@dataclass(eq=False)
class ClusterJob(Job):
    """One conductor runs it, under a lease. The others try for the lease at each interval.

    `work` must write through the lease that it is given, so that a conductor that has lost the job changes nothing.
    """

    work: Callable[[JobLease], None]
    _lease: JobLease | None = field(default=None, init=False)

    def run_once(self) -> bool:
        self._lease = job_leases.acquire(self.name, self._lease)
        if self._lease is None:
            return False
        try:
            self.work(self._lease)
        except errors.LeaseLost as error:
            LOG.info("%s", error)
            return False
        except Exception:
            # Another conductor may reach what this one cannot.
            with suppress(*db.DatabaseError):
                self._lease.release()
            raise
        return True


class JobThread(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(name=f"job {job.name}", daemon=True)
        self.job = job
        self._stopping = threading.Event()
        # Zero unless the job is failing.
        self._backoff = 0.0
        self._failed_at = 0.0

    def stop(self) -> None:
        self._stopping.set()
        self.job.wake()

    def run(self) -> None:
        job = self.job
        if not job.run_at_start:
            job.woken.wait(job.interval)
        while True:
            # Cleared first, so that neither a stop nor a wake-up is missed.
            job.woken.clear()
            if self._stopping.is_set():
                return
            started = time.monotonic()
            try:
                ran_here = job.run_once()
            except Exception as error:
                self._note_failure(error)
                self._stopping.wait(self._backoff)
                continue
            if ran_here and self._backoff:
                LOG.info("The job %s works again", job.name)
                self._backoff = 0.0
            job.woken.wait(started + job.interval - time.monotonic())
            self._stopping.wait(started + job.min_interval - time.monotonic())

    def _note_failure(self, error: Exception) -> None:
        if not self._backoff or time.monotonic() > self._failed_at + self._backoff + _FAILURE_MEMORY:
            if isinstance(error, (errors.Error, *db.DatabaseError)):
                LOG.warning("The job %s failed, and is tried again until it works: %s", self.job.name, error)
            else:
                LOG.error("The job %s failed, and is tried again until it works", self.job.name, exc_info=error)
        self._backoff = min(self._backoff * 2 or _FIRST_BACKOFF, self.job.max_backoff)
        self._failed_at = time.monotonic()


class JobRunner:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._conductor_threads = [JobThread(job) for job in jobs if not isinstance(job, ClusterJob)]
        self._cluster_threads = [JobThread(job) for job in jobs if isinstance(job, ClusterJob)]

    def start(self) -> None:
        """Call this once the conductor is registered."""
        job_leases.release_all_but([thread.job.name for thread in self._cluster_threads])
        for thread in (*self._conductor_threads, *self._cluster_threads):
            thread.start()

    def stop_conductor_jobs(self) -> None:
        """Start no further run of them. One that is under way is not waited for."""
        for thread in self._conductor_threads:
            thread.stop()

    def stop_cluster_jobs(self) -> None:
        """Their leases end with the conductor's record."""
        for thread in self._cluster_threads:
            thread.stop()
        deadline = time.monotonic() + _STOP_TIMEOUT
        for thread in self._cluster_threads:
            # A paused conductor has not started them.
            if thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))
