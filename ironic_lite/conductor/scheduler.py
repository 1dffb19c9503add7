"""Threads for nodes' work: bounded pools, and a timer that wakes the nodes that are due."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from ironic_lite import clock, db, errors, states
from ironic_lite.conductor import bmc_retry
from ironic_lite.conductor.leases import Leases
from ironic_lite.conductor.runs import engine
from ironic_lite.conductor.runs.flows import FLOWS
from ironic_lite.conductor.task import Task, Tasks
from ironic_lite.conf import CONF
from ironic_lite.db import faults
from ironic_lite.db.engine import REACHABILITY
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers import power
from ironic_lite.drivers.loader import Drivers
from ironic_lite.objects.nodes import when_unlocked
from ironic_lite.rpc.ring import Ring
from ironic_lite.workers import WorkerPool

LOG = logging.getLogger(__name__)

# The longest that a wake-up stored by another process goes unseen, if its message is lost.
_IDLE_TICK = 1.0
_SHORTEST_TICK = 0.005
# Each tick reads the nodes that are queued already, so ticks are further apart while there are many.
_PAUSE_FOR_A_QUEUED_NODE = 0.0005
_LONGEST_PAUSE = 0.25
_PAGE = 1000
_DUE = (
    sa.select(*nodes.c["id", "wake_at", "uuid", "driver", "conductor_group", "target_power_state"])
    .where(nodes.c.wake_at <= sa.bindparam("now"), nodes.c.reservation.is_(None))
    .order_by(nodes.c.wake_at, nodes.c.id)
    .limit(_PAGE)
)
_NEXT = sa.select(sa.func.min(nodes.c.wake_at)).where(nodes.c.wake_at > sa.bindparam("now"))


class Scheduler:
    def __init__(self, drivers: Drivers) -> None:
        self.leases = Leases(self.wake_by)
        self.tasks = Tasks(drivers, self.leases)
        self.stopping = threading.Event()
        self.step_pool = WorkerPool("steps", CONF.conductor.workers_pool_size)
        self.power_pool = WorkerPool("power", CONF.conductor.power_workers)
        self._timer = threading.Condition()
        self._next_tick = clock.now()
        # The due nodes that are queued for a thread.
        self._queued: set[str] = set()
        self._peers: set[int] | None = None
        self._interruptions = (0, 0)
        self._absences = 0

    def start(self) -> None:
        threading.Thread(target=self._keep_time, name="scheduler", daemon=True).start()

    def stop(self) -> None:
        """Let running steps end; whatever is left is stored for the next conductor."""
        self.stopping.set()
        self.wake_by(clock.now())
        for pool in (self.step_pool, self.power_pool):
            pool.shutdown()

    def accept(self, node_uuid: str, store_request: Callable[[Task], None], *, is_power: bool = False) -> None:
        """Have a request stored, and hand the node to a worker.

        `store_request` gets a task without the lease. It validates the request, and ends with `task.take_lease`.
        While the node is locked, it is called again with a new task.
        """
        pool = self.power_pool if is_power else self.step_pool
        if self.stopping.is_set() or pool.queue_size >= CONF.conductor.workers_queue_limit:
            reason = "is stopping" if self.stopping.is_set() else "has a full queue (workers_queue_limit)"
            raise errors.Unavailable(f"Conductor {CONF.host} {reason}. Try again shortly.")

        def attempt() -> Task:
            task = self.tasks.shared(node_uuid)
            store_request(task)
            return task

        task = when_unlocked(node_uuid, attempt)
        if task.has_lease and not pool.submit(partial(self._work_on, task)):
            # The conductor has begun to stop. The request is stored, so the next conductor carries it out.
            task.abandon()

    def _work_on(self, task: Task) -> None:
        try:
            with db.waiting_out_outages():
                self._advance(task)
        except errors.LeaseLost:
            LOG.warning("Node %s was taken over; this conductor leaves it alone", task.node.label)
        except Exception:
            LOG.exception("Work on node %s was interrupted, and will be taken up again", task.node.label)
        finally:
            task.abandon()

    def _advance(self, task: Task) -> None:
        try:
            if not bmc_retry.is_waiting(task):
                # A conductor that died during a power change has left its `start` notification open.
                power.report_outcome(task, "error")
            engine.advance(task, FLOWS, self.stopping)
        except errors.LeaseLost:
            raise
        except db.DatabaseError as error:
            if faults.classify(error) is not faults.Fault.PERMANENT:
                raise
            LOG.error("The work on node %s cannot be stored: %s", task.node.label, error)
            engine.give_up(task, FLOWS, f"The database refuses the change ({faults.summary(error)}).")
        except Exception as error:
            # Not even the failure could be stored, so each new attempt would end the same way.
            if not isinstance(error, errors.Error):
                LOG.exception("The work on node %s cannot be stored", task.node.label)
            engine.give_up(task, FLOWS, engine.describe_error(error))

    def wake_by(self, when: datetime) -> None:
        with self._timer:
            if when < self._next_tick:
                self._next_tick = when
                self._timer.notify()

    def _keep_time(self) -> None:
        while not self.stopping.is_set():
            with self._timer:
                while (left := (self._next_tick - clock.now()).total_seconds()) > 0:
                    # Ends the wait even if the clock is set back meanwhile.
                    if not self._timer.wait(min(left, _IDLE_TICK)):
                        break
                self._next_tick = clock.after(_IDLE_TICK)
            try:
                if self.leases.are_fresh:
                    ring = Ring.current()
                    self._notice_interruptions(ring)
                    self._wake_due_nodes(ring)
            except Exception as error:
                LOG.warning("Due nodes could not be woken: %s", error)
            time.sleep(min(_SHORTEST_TICK + len(self._queued) * _PAUSE_FOR_A_QUEUED_NODE, _LONGEST_PAUSE))

    def note_absence(self) -> None:
        """This conductor was frozen or cut off."""
        self._absences += 1

    def _notice_interruptions(self, ring: Ring) -> None:
        """Tell the group's busy nodes that a conductor or the database was away. Their steps know what that means."""
        group = CONF.conductor.conductor_group.lower()
        peers = {peer.id for peer in ring.alive.values() if peer.conductor_group == group}
        interruptions = (REACHABILITY.outages, self._absences)
        if self._peers is None or self._peers - peers or interruptions != self._interruptions:
            busy = nodes.c.provision_state.in_(sorted(states.RUNNING | states.WAITING))
            marks = {"interrupted_at": time.time(), "wake_at": clock.now()}
            db.execute(nodes.update().where(busy, nodes.c.conductor_group == group).values(marks))
            self.leases.reclaim()
        self._peers, self._interruptions = peers, interruptions

    def _wake_due_nodes(self, ring: Ring) -> None:
        now = clock.now()
        if upcoming := db.query(_NEXT, {"now": now})[0][0]:
            self.wake_by(upcoming)
        for row in _due_nodes(now):
            if self.stopping.is_set():
                return
            pool = self.power_pool if row.target_power_state else self.step_pool
            # A node that finds the queue full stays due, and is found again at a later tick.
            if row.uuid in self._queued or pool.queue_size >= CONF.conductor.workers_queue_limit:
                continue
            if ring.host_of(row.uuid, row.driver, row.conductor_group) == CONF.host:
                self._queued.add(row.uuid)
                pool.submit(partial(self._wake, row.uuid))

    def _wake(self, node_uuid: str) -> None:
        try:
            task = self.tasks.shared(node_uuid)
            # The list of due nodes may be older than the end of the node's last turn.
            if task.node.wake_at is None or task.node.wake_at > clock.now():
                return
            task.take_lease(store=lambda: task.node.update({"wake_at": None}))
        except (errors.Error, *db.DatabaseError):
            # Locked or gone, or the database is away: the stored wake-up stays for the next tick.
            return
        finally:
            self._queued.discard(node_uuid)
        self._work_on(task)


def _due_nodes(now: datetime) -> Iterator[sa.Row]:
    """Those that have waited longest come first."""
    rows = db.query(_DUE, {"now": now})
    yield from rows
    while len(rows) == _PAGE:
        last = rows[-1]
        later = (nodes.c.wake_at >= last.wake_at) & ((nodes.c.wake_at > last.wake_at) | (nodes.c.id > last.id))
        rows = db.query(_DUE.where(later), {"now": now})
        yield from rows
