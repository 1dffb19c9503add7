"""Keeps the facts of this conductor's nodes fresh. It takes no lease, so it never holds up a request."""

import logging
import math
import threading
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from ironic_lite import clock, db, errors, states
from ironic_lite.conductor.facts import refresh
from ironic_lite.conductor.jobs.runner import ConductorJob
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.db.tables.facts import node_facts
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.db.tables.runs import runs
from ironic_lite.objects.runs import FlowName
from ironic_lite.rpc.ring import Ring
from ironic_lite.workers import WorkerPool

LOG = logging.getLogger(__name__)

_PAGE = 2000
# A round may take this many times its even share of the nodes, so that a backlog shrinks.
_CATCH_UP_FACTOR = 2
_WITHOUT_BMC = ("fake", "noop", "no-bios", "no-firmware")
_INTERFACES = nodes.c["power_interface", "management_interface", "bios_interface", "firmware_interface"]
# Their steps, also those that run in the agent, may change any fact.
_CHANGING_FLOWS = (FlowName.CLEAN, FlowName.SERVICE, FlowName.DEPLOY, FlowName.UNDEPLOY)
# The first test is cheap, and spares most nodes the second.
_WAS_WORKED_ON = (nodes.c.provision_updated_at > node_facts.c.refreshed_at) & sa.exists().where(
    runs.c.node_uuid == nodes.c.uuid,
    runs.c.flow.in_([flow.value for flow in _CHANGING_FLOWS]),
    runs.c.finished_at > node_facts.c.refreshed_at,
)
_CANDIDATES = (
    sa.select(
        *nodes.c["id", "uuid", "driver", "conductor_group"],
        node_facts.c.refreshed_at,
        sa.case((node_facts.c.needs_retry | _WAS_WORKED_ON, 1), else_=0).label("is_outdated"),
    )
    .outerjoin_from(nodes, node_facts)
    .where(
        nodes.c.id > sa.bindparam("after"),
        nodes.c.provision_state != states.ENROLL,
        nodes.c.active_runs == "",
        ~nodes.c.maintenance,
        # A classic driver's node names no interfaces.
        sa.or_(*(sa.func.coalesce(column, nodes.c.driver).not_in(_WITHOUT_BMC) for column in _INTERFACES)),
    )
    .order_by(nodes.c.id)
    .limit(_PAGE)
)


class FactsRefresher:
    """Works in short rounds. Each one starts a share of the nodes that are due, and does not wait for them."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._interval, self._workers = CONF.facts.refresh_interval, CONF.facts.refresh_workers
        round_seconds = min(CONF.facts.check_interval, self._interval)
        self.job = ConductorJob("facts_refresh", round_seconds, self._start_round, run_at_start=False)
        # The pool grows while BMCs are slow to give their first answer. The turns bound the many requests after it.
        self._pool = WorkerPool("facts", self._workers)
        self._turns = threading.Semaphore(self._workers)
        self._under_way: set[str] = set()

    def _start_round(self) -> None:
        # Taken first: a refresh that ends during the query would look due, and no longer under way.
        under_way = self._under_way.copy()
        mine = list(self._my_nodes())
        too_old = clock.now() - timedelta(seconds=self._interval)
        due = [row for row in mine if row.uuid not in under_way and (row.is_outdated or _age_key(row) <= too_old)]
        due.sort(key=lambda row: (not row.is_outdated, _age_key(row)))
        share = math.ceil(_CATCH_UP_FACTOR * len(mine) * self.job.interval / self._interval)
        room = max(share, self._workers) - self._pool.queue_size
        for row in due[: max(room, 0)]:
            self._under_way.add(row.uuid)
            self._pool.submit(partial(self._refresh, row.uuid))

    def _my_nodes(self) -> Iterator[sa.Row]:
        last = 0
        while rows := db.query(_CANDIDATES, {"after": last}):
            ring, last = Ring.current(), rows[-1].id
            yield from (row for row in rows if ring.host_of(row.uuid, row.driver, row.conductor_group) == CONF.host)

    def _refresh(self, node_uuid: str) -> None:
        try:
            if self._scheduler.stopping.is_set():
                return
            task = self._scheduler.tasks.shared(node_uuid)
            if not (task.node.reservation or task.runs or task.node.maintenance):
                refresh.refresh(task, self._turns)
        except errors.Error as error:
            LOG.debug("The facts of node %s were not refreshed: %s", node_uuid, error)
        except db.DatabaseError as error:
            LOG.warning("The facts of node %s could not be stored: %s", node_uuid, error)
        finally:
            self._under_way.discard(node_uuid)


def _age_key(row: sa.Row) -> datetime:
    """A node that has never been read counts as the oldest."""
    return row.refreshed_at or datetime.min
