"""After a takeover, Neutron's DHCP still sends a node's server to the old conductor. This job points it here."""

import logging

import sqlalchemy as sa

from ironic_lite import cloud, db, errors
from ironic_lite.conductor.jobs.runner import ConductorJob
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

_BOOTING_FROM_NEUTRON = sa.select(*nodes.c["uuid", "driver", "conductor_group"]).where(
    nodes.c.network_interface != "noop", sa.type_coerce(nodes.c.ramdisk, sa.Text).contains('"netboot"')
)


def jobs(scheduler: Scheduler) -> list[ConductorJob]:
    if not (cloud.is_mentioned("neutron") and cloud.is_configured("neutron")):
        return []
    return [ConductorJob("neutron_boot_options", CONF.conductor.heartbeat_interval, _Checker(scheduler).check)]


class _Checker:
    """It asks Neutron about a node once, when the node becomes this conductor's or begins to boot."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._checked: set[str] = set()

    def check(self) -> None:
        ring = Ring.current()
        rows = db.query(_BOOTING_FROM_NEUTRON)
        mine = [row.uuid for row in rows if ring.host_of(row.uuid, row.driver, row.conductor_group) == CONF.host]
        self._checked.intersection_update(mine)
        for node_uuid in mine:
            if node_uuid in self._checked or self._scheduler.stopping.is_set():
                continue
            try:
                self._update(node_uuid)
            except (errors.NodeLocked, errors.NotFound):
                continue
            except errors.Invalid as error:
                LOG.warning("Neutron's boot options for node %s were not updated: %s", node_uuid, error)
            self._checked.add(node_uuid)

    def _update(self, node_uuid: str) -> None:
        # The lease is taken only if there is something to do, since it holds up the node's requests.
        seen = self._scheduler.tasks.shared(node_uuid)
        seen.driver.require("network", "boot")
        if seen.driver.network.has_stale_boot_options(seen):
            seen.node.require_unlocked()
            with self._scheduler.tasks.exclusive(node_uuid) as task:
                task.driver.network.update_boot_options(task)
