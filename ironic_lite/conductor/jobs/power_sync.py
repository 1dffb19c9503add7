"""Reads every node's power state now and then. It takes no lease, so it never holds up a request."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from ironic_lite import clock, db, errors, notifications, states
from ironic_lite.conductor.facts.recording import POWER_FAULT, record_contact
from ironic_lite.conductor.runs import accept
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.db.tables.facts import node_facts
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers import power
from ironic_lite.objects import Node
from ironic_lite.objects.facts import NodeFacts
from ironic_lite.objects.runs import PowerRequest
from ironic_lite.rpc.ring import Ring
from ironic_lite.workers import WorkerPool

LOG = logging.getLogger(__name__)

_PAGE = 2000
# The readings of a large fleet start within this share of the interval. The rest is for a silent BMC's time-out.
_SHARE_FOR_STARTS = 0.5
_LONGEST_GAP = 0.005
# A thread that wakes this many seconds late has had to wait for the processor.
_LATE = 0.002
# For one node, so that the sweep goes on however busy the service is.
_MOST_PAUSES = 4


class PowerSync:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.tasks = scheduler.tasks
        # Failed readings in a row, by node.
        self._failures: Counter[str] = Counter()

    def sweep(self) -> None:
        """Read the nodes in this conductor's share of the hash ring."""
        began, interval = time.monotonic(), CONF.conductor.sync_power_state_interval
        was_reachable = {node_uuid: flag for page in self._pages() for node_uuid, flag in page.items()}
        # These nodes have been deleted, are busy, or have passed to another conductor.
        for node_uuid in self._failures.keys() - was_reachable.keys():
            del self._failures[node_uuid]
        if not was_reachable:
            return
        workers = CONF.conductor.sync_power_state_workers
        pool, free_workers = WorkerPool("power sync", workers), threading.Semaphore(workers)

        def sync(node_uuid: str) -> None:
            try:
                self._sync(node_uuid, was_reachable[node_uuid])
            finally:
                free_workers.release()

        # The BMCs that failed last time go first, so that their time-outs pass while the others are read.
        in_order = sorted(
            was_reachable, key=lambda uuid: uuid not in self._failures and was_reachable[uuid] is not False
        )
        for node_uuid in _paced(in_order, min(interval * _SHARE_FOR_STARTS / len(in_order), _LONGEST_GAP)):
            if self.scheduler.stopping.is_set():
                break
            # A node is submitted only when a thread is free, so that the pool's queue stays empty.
            free_workers.acquire()
            pool.submit(partial(sync, node_uuid))
        pool.shutdown()
        seconds = time.monotonic() - began
        level = logging.WARNING if seconds > interval else logging.DEBUG
        LOG.log(
            level, "The power sweep of %s nodes took %.1f s; its interval is %s s", len(in_order), seconds, interval
        )

    def _pages(self) -> Iterator[dict[str, bool | None]]:
        """By node, whether its BMC is recorded as reachable."""
        columns = (*nodes.c["id", "uuid", "driver", "conductor_group"], node_facts.c.bmc_reachable)
        query = (
            sa.select(*columns)
            .outerjoin_from(nodes, node_facts)
            .where(
                nodes.c.id > sa.bindparam("after"),
                nodes.c.provision_state.not_in([states.ENROLL, *states.RUNNING, *states.WAITING]),
                ~nodes.c.maintenance | (nodes.c.fault == POWER_FAULT),
                sa.func.coalesce(nodes.c.power_interface, nodes.c.driver) != "fake",
            )
        )
        last = 0
        while not self.scheduler.stopping.is_set():
            rows = db.query(query.order_by(nodes.c.id).limit(_PAGE), {"after": last})
            if not rows:
                return
            last = rows[-1].id
            if mine := {row.uuid: row.bmc_reachable for row in rows if _is_mine(row)}:
                yield mine

    def _sync(self, node_uuid: str, was_reachable: bool | None) -> None:
        try:
            task = self.tasks.shared(node_uuid)
            node = task.node
            if self.scheduler.stopping.is_set() or node.reservation or task.operation or not task.driver.power:
                return
            asked_at = clock.now()
            try:
                found = power.read(task)
            except (errors.BMCError, errors.Invalid) as error:
                self._failures[node_uuid] += 1
                if self._failures[node_uuid] >= CONF.conductor.power_state_sync_max_retries:
                    if was_reachable is not False:
                        _store_contact(task, asked_at, str(error))
                    self._start_maintenance(task, error)
                return
            self._failures.pop(node_uuid, None)
            if not was_reachable:
                _store_contact(task, clock.now(), None)
            self._reconcile(task, found)
        except (errors.LeaseLost, errors.NotFound, errors.NodeLocked):
            LOG.debug("Node %s changed while its power state was read", node_uuid)
        except Exception:
            LOG.exception("The power state of node %s could not be synchronised", node_uuid)

    def _start_maintenance(self, task: Task, error: errors.Error) -> None:
        node, failures = task.node, self._failures[task.node.uuid]
        if node.maintenance:
            return

        def set_maintenance() -> None:
            if not node.maintenance:
                reason = node.scrub(f"The power state could not be read {failures} times in a row. {error}")
                node.update({"maintenance": True, "maintenance_reason": reason, "fault": POWER_FAULT})
                node.note("monitoring", f"Maintenance began: {reason}", "ERROR")
                _report(task, None)

        task.transaction(set_maintenance)
        LOG.error("Node %s is in maintenance: %s", node.label, node.maintenance_reason)

    def _reconcile(self, task: Task, found: str | None) -> None:
        node = task.node

        def end_maintenance() -> None:
            if node.fault == POWER_FAULT:
                node.update({"maintenance": False, "maintenance_reason": None, "fault": None})
                node.note("monitoring", "Maintenance is over, since the power state can be read.")

        def record_found() -> None:
            node.note("monitoring", f'The BMC reports "{found}", where "{node.power_state}" was recorded.', "WARNING")
            _report(task, found)

        if node.fault == POWER_FAULT:
            task.transaction(end_maintenance)
        if found is None or found == node.power_state:
            return
        if node.power_state and CONF.conductor.force_power_state_during_sync:
            self._switch_back(node, node.power_state)
        else:
            task.transaction(record_found)

    def _switch_back(self, node: Node, recorded_state: str) -> None:
        def request(task: Task) -> None:
            # Only if nobody has had the node since it was read.
            if task.node.fence == node.fence:
                accept.power_request(task, PowerRequest(recorded_state), by_user=False)

        try:
            self.scheduler.accept(node.uuid, request, is_power=True)
        except (errors.Conflict, errors.Invalid) as error:
            LOG.info("Node %s is not switched back to its recorded power state: %s", node.label, error)


def _paced(node_uuids: list[str], gap: float) -> Iterator[str]:
    """One every `gap` seconds on average, but none while threads queue for the processor: requests would queue too."""
    began = time.monotonic()
    for count, node_uuid in enumerate(node_uuids):
        pause = max(began + count * gap - time.monotonic(), 0)
        for _ in range(_MOST_PAUSES):
            wake_at = time.monotonic() + pause
            time.sleep(pause)
            if time.monotonic() < wake_at + _LATE:
                break
            pause = _LATE
        yield node_uuid


def _is_mine(row: sa.Row) -> bool:
    return bool(Ring.current().host_of(row.uuid, row.driver, row.conductor_group) == CONF.host)


def _store_contact(task: Task, seen_at: datetime, error: str | None) -> None:
    def store() -> None:
        facts = NodeFacts.of(task.node)
        record_contact(facts, seen_at, error)
        facts.save()

    task.transaction(store)


def _report(task: Task, state: str | None) -> None:
    node, before = task.node, task.node.power_state
    if state:
        power.record(task, state)
    node.power_state = state
    node.stamp()
    notifications.emit(node, "power_state_corrected", "success", from_power=before)
