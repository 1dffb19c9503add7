"""Runs a consumer of the outbox as a job. One conductor does it at a time, so that the order of events holds."""

import time
from collections.abc import Callable, Iterator

from ironic_lite.conductor.jobs.runner import ClusterJob
from ironic_lite.db.job_leases import JobLease
from ironic_lite.notifications import consumers, feed
from ironic_lite.notifications.consumers import Consumer

# Given two sequence numbers, it delivers the consumer's events after the first and up to the second.
# After each delivery it yields the number that it has reached. It raises if the receiver does not take one.
Deliver = Callable[[int, int], Iterator[int]]

# Seconds. Events of this process wake the job, and those of other processes are polled for.
_POLL_INTERVAL = 0.5
# Seconds of delivering after which the cursor is stored, and the lease is checked again.
_LONGEST_RUN = 1.0


def delivery_job(consumer: Consumer, deliver: Deliver, *, min_interval: float, max_backoff: float) -> ClusterJob:
    """Under load, events gather for `min_interval`, because storing the cursor costs a commit."""
    # Before any job starts, so that retention knows of the consumer from its first run.
    consumers.activate(consumer)
    job = ClusterJob(
        consumer.name,
        _POLL_INTERVAL,
        _Delivery(consumer, deliver).run,
        min_interval=min_interval,
        max_backoff=max_backoff,
    )
    feed.COMMITS.listeners.append(job.wake)
    return job


class _Delivery:
    def __init__(self, consumer: Consumer, deliver: Deliver) -> None:
        self._consumer = consumer
        self._deliver = deliver
        # Ahead of the stored cursor by the events that the consumer does not want. Passing those costs no commit.
        self._examined = 0

    def run(self, lease: JobLease) -> None:
        """One that is cut short has outlasted the job's interval, so the next run follows at once."""
        deadline = time.monotonic() + _LONGEST_RUN
        start = max(consumers.activate(self._consumer), self._examined)
        newest = feed.bounds()[1]
        reached, has_delivered = start, False
        try:
            for sequence in self._deliver(start, newest):
                reached, has_delivered = sequence, True
                if time.monotonic() > deadline:
                    break
            else:
                reached = max(start, newest)
        finally:
            if has_delivered:
                lease.transaction(lambda: consumers.advance(self._consumer, reached))
        self._examined = reached
