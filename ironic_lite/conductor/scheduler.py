"""Threads for nodes' work: bounded pools, and a timer that wakes the nodes that are due."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import futurist
import sqlalchemy as sa

from ironic_lite import clock, db, errors, states
from ironic_lite.conductor import engine, power_requests
from ironic_lite.conductor.task import Leases, Task
from ironic_lite.conf import CONF
from ironic_lite.db.engine import REACHABILITY, patiently
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers.agent import ramdisk
from ironic_lite.drivers.loader import Drivers
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

# The longest that a wake-up stored by another process goes unseen, if its message is lost.
_IDLE_TICK = 1.0
_SHORTEST_TICK = 0.005
_DUE = (
    sa.select(nodes.c.uuid, nodes.c.driver, nodes.c.conductor_group, nodes.c.target_power_state)
    .where(nodes.c.wake_at <= sa.bindparam("now"), nodes.c.reservation.is_(None))
    .order_by(nodes.c.wake_at)
)
_NEXT = sa.select(sa.func.min(nodes.c.wake_at)).where(nodes.c.wake_at > sa.bindparam("now"))


class Scheduler:
    def __init__(self, drivers: Drivers) -> None:
        self.leases = Leases(drivers, self.wake_by)
        self.stopping = threading.Event()
        self._workers = futurist.ThreadPoolExecutor(CONF.conductor.workers_pool_size)
        self._power_workers = futurist.ThreadPoolExecutor(CONF.conductor.power_workers)
        self._timer = threading.Condition()
        self._next_tick = clock.now()
        self._woken: set[str] = set()
        self._peers: set[int] | None = None
        self._interruptions = (0, 0)
        self._absences = 0
        self._cut_off_runs: set[str] = set()

    def start(self) -> None:
        threading.Thread(target=self._keep_time, name="scheduler", daemon=True).start()

    def stop(self) -> None:
        """Let running steps end; whatever is left is stored for the next conductor."""
        self.stopping.set()
        self.wake_by(clock.now())
        for pool in (self._workers, self._power_workers):
            pool.shutdown()

    @contextmanager
    def accepting(
        self, node_uuid: str, *, power: bool = False, then: Callable[[Task], None] | None = None
    ) -> Iterator[Task]:
        """A lease under which a request is checked and stored. Then a worker takes it over, and runs `then`."""
        pool = self._power_workers if power else self._workers
        if self.stopping.is_set() or pool.queue_size >= CONF.conductor.workers_queue_limit:
            reason = "is stopping" if self.stopping.is_set() else "has a full queue (workers_queue_limit)"
            raise errors.Unavailable(f"Conductor {CONF.host} {reason}. Try again shortly.")
        task = self.leases.wait_for(node_uuid)
        try:
            yield task
        except BaseException:
            task.abandon()
            raise
        try:
            pool.submit(self._run, task, then or self._advance)
        except RuntimeError:
            # The pool was shut down meanwhile. Stored work goes on elsewhere, but `then` is not stored.
            task.abandon()
            if then:
                raise errors.Unavailable(f"Conductor {CONF.host} is stopping. Try again shortly.") from None

    def _advance(self, task: Task) -> None:
        boot = task.node.ramdisk
        if "booted_by" in boot and boot.get("run") in self._cut_off_runs:
            # Unless its agent has called home, the server is then booted again.
            boot["booted_by"] = "an earlier run"
        if task.node.power_request:
            power_requests.carry_out(task)
        else:
            engine.run(task, self.stopping)

    def _run(self, task: Task, work: Callable[[Task], None]) -> None:
        try:
            with patiently():
                work(task)
        except errors.LeaseLost:
            LOG.warning("Node %s was taken over; this conductor leaves it alone", task.node.label)
        except Exception:
            LOG.exception("Work on node %s was interrupted, and will be taken up again", task.node.label)
        finally:
            task.abandon()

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
                    self._notice_interruptions()
                    self._wake_due_nodes()
            except Exception as error:
                LOG.warning("Due nodes could not be woken: %s", error)
            time.sleep(_SHORTEST_TICK)

    def note_absence(self) -> None:
        """This conductor was frozen or cut off."""
        self._absences += 1

    def _notice_interruptions(self) -> None:
        """A server may boot through any conductor's listener. If that or the database was away, it waits in vain."""
        group = CONF.conductor.conductor_group.lower()
        peers = {peer.id for peer in Ring.current().alive.values() if peer.conductor_group == group}
        interruptions = (REACHABILITY.outages, self._absences)
        if self._peers is None or self._peers - peers or interruptions != self._interruptions:
            if self._peers is not None:
                self._cut_off_runs.add(ramdisk.THIS_RUN)
                ramdisk.THIS_RUN = secrets.token_hex(8)
            self.leases.reclaim()
            with db.writing() as connection:
                waiting = (nodes.c.provision_state.in_(sorted(states.WAITING)), nodes.c.conductor_group == group)
                connection.execute(nodes.update().where(*waiting).values(wake_at=clock.now()))
        self._peers, self._interruptions = peers, interruptions

    def _wake_due_nodes(self) -> None:
        now = {"now": clock.now()}
        with db.reading() as connection:
            due, upcoming = connection.execute(_DUE, now).all(), connection.scalar(_NEXT, now)
        if upcoming:
            self.wake_by(upcoming)
        for uuid, driver, group, target_power_state in due:
            if uuid not in self._woken and Ring.current().host_of(uuid, driver, group) == CONF.host:
                if self.stopping.is_set():
                    return
                self._woken.add(uuid)
                (self._power_workers if target_power_state else self._workers).submit(self._wake, uuid)

    def _wake(self, node_uuid: str) -> None:
        try:
            task = self.leases.acquire(node_uuid, waking=True)
        except (errors.Error, *db.DatabaseError):
            # Locked or gone, or the database is away: the stored wake-up stays for the next tick.
            return
        finally:
            self._woken.discard(node_uuid)
        self._run(task, self._advance)
