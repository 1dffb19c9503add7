"""The job that moves all rollouts on. It keeps nothing in memory that another conductor would need to take over."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sa

from ironic_lite import clock, db, errors
from ironic_lite.conductor.jobs.runner import ClusterJob
from ironic_lite.conductor.rollouts import admission, turns
from ironic_lite.conf import CONF
from ironic_lite.db.job_leases import JobLease
from ironic_lite.db.tables.rollouts import rollout_turns, rollouts
from ironic_lite.db.tables.runs import runs
from ironic_lite.notifications import feed
from ironic_lite.objects.rollouts import Stage, State, Status
from ironic_lite.workers import WorkerPool

LOG = logging.getLogger(__name__)

# Seconds. A run that ends in this process wakes the job, and those of other conductors are polled for.
_POLL_INTERVAL = 0.25
_MIN_INTERVAL = 0.025
# Seconds between two looks at the waiting nodes of a rollout in which nothing has moved.
_RESCAN_INTERVAL = 1.0
# Turns that wait for a hook or a BMC do not count.
_WORKERS = 8

_HAS_RUN_ENDED = runs.c.id.is_(None) | runs.c.finished_at.is_not(None)
_RUNNING_TURNS = (
    sa.select(*rollout_turns.c["uuid", "stage", "due_at"], _HAS_RUN_ENDED.label("has_run_ended"))
    .outerjoin_from(rollout_turns, runs, runs.c.uuid == rollout_turns.c.run_uuid)
    .where(rollout_turns.c.status == Status.RUNNING)
    .order_by(rollout_turns.c.id)
)
# The older rollout has the first pick of a node or a rack that two of them want.
_RUNNING_ROLLOUTS = (
    sa.select(*rollouts.c["uuid", "updated_at", "pending", "running", "max_parallel"])
    .where(rollouts.c.state == State.RUNNING)
    .order_by(rollouts.c.id)
)


class Rollouts:
    def __init__(self) -> None:
        self.job = ClusterJob("rollouts", _POLL_INTERVAL, self.move_on, min_interval=_MIN_INTERVAL, max_backoff=5)
        self.pool = WorkerPool("rollouts", _WORKERS)
        self._in_pool: set[str] = set()
        self._awaits_runs = False
        # By rollout: what stood when its waiting nodes were last looked at in vain, and when that was.
        self._last_scans: dict[str, tuple[object, float]] = {}

    def wake_after_commit(self) -> None:
        if self._awaits_runs:
            self.job.wake()

    def move_on(self, lease: JobLease) -> None:
        running = db.query(_RUNNING_TURNS)
        # Results come first, so that no node starts after a failure that should have stopped it.
        ended = [turn for turn in running if turn.stage == Stage.RUN and turn.has_run_ended]
        for turn in ended:
            turns.collect_run(lease, turn.uuid)
        if ended:
            running = db.query(_RUNNING_TURNS)
        if self._fill_slots(lease, running):
            running = db.query(_RUNNING_TURNS)
            # Skipped nodes have left their slots free.
            self.job.wake()
        self._awaits_runs, now = bool(running), clock.now()
        for turn in running:
            if turn.stage != Stage.RUN and turn.uuid not in self._in_pool and (turn.due_at or now) <= now:
                self._in_pool.add(turn.uuid)
                self.pool.submit(partial(self._advance, lease, turn.uuid))

    def _fill_slots(self, lease: JobLease, running: Sequence[Any]) -> bool:
        has_moved, last_scans, self._last_scans = False, self._last_scans, {}
        for rollout in db.query(_RUNNING_ROLLOUTS):
            if not rollout.pending or rollout.running >= rollout.max_parallel:
                continue
            situation = (rollout.updated_at, [turn.uuid for turn in running])
            seen, seen_at = last_scans.get(rollout.uuid, (None, 0.0))
            if seen == situation and time.monotonic() < seen_at + _RESCAN_INTERVAL:
                self._last_scans[rollout.uuid] = (seen, seen_at)
            elif self._admit(lease, rollout.uuid):
                has_moved = True
            else:
                self._last_scans[rollout.uuid] = (situation, time.monotonic())
        return has_moved

    def _admit(self, lease: JobLease, rollout_uuid: str) -> bool:
        try:
            return admission.admit(lease, rollout_uuid)
        except (errors.LeaseLost, *db.DatabaseError):
            raise
        except errors.NotFound:
            # It has just been cancelled and deleted.
            return False
        except Exception as error:
            # One rollout that cannot go on must not stop the others.
            LOG.error("Rollout %s cannot go on: %s", rollout_uuid, error, exc_info=not isinstance(error, errors.Error))
            return False

    def _advance(self, lease: JobLease, turn_uuid: str) -> None:
        try:
            with suppress(errors.LeaseLost):
                turns.advance(lease, turn_uuid)
        except db.DatabaseError as error:
            LOG.warning("A node's turn in a rollout was interrupted, and will be taken up again: %s", error)
            return
        finally:
            self._in_pool.discard(turn_uuid)
        self.job.wake()


def job() -> ClusterJob:
    runner = Rollouts()
    feed.COMMITS.listeners.append(runner.wake_after_commit)
    return runner.job


def trim(lease: JobLease) -> None:
    """Forget the finished rollouts that are too old or too many."""
    finished = sa.select(rollouts.c.uuid).where(rollouts.c.finished_at.is_not(None))
    too_old = finished.where(rollouts.c.finished_at < clock.after(-CONF.rollouts.max_age))
    too_many = finished.order_by(rollouts.c.finished_at.desc()).offset(CONF.rollouts.max_count)
    for uuid in {row.uuid for query in (too_old, too_many) for row in db.query(query.limit(100))}:
        # Somebody may just have had its failed nodes tried again.
        lease.execute(rollouts.delete().where(rollouts.c.uuid == uuid, rollouts.c.finished_at.is_not(None)))
