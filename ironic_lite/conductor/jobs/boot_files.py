"""Keeps the files that were written for servers and BMCs in step with the database.

A flow writes its node's files itself. This covers the rest: a restart, a take-over, an adoption, a changed port,
a deleted node, and work that another conductor did.
"""

import logging
from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from ironic_lite import db, errors, states
from ironic_lite.conductor.jobs.runner import ConductorJob
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes, ports
from ironic_lite.drivers import downloads, lasting_files
from ironic_lite.drivers.boot import network, node_files
from ironic_lite.drivers.loader import Drivers
from ironic_lite.objects import Node
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

_NODES = sa.select(
    *nodes.c["uuid", "driver", "conductor_group", "boot_interface", "provision_state", "provision_updated_at"]
)
_PORTS = sa.select(*ports.c["node_uuid", "address", "pxe_enabled"])


class BootFiles:
    def __init__(self, drivers: Drivers) -> None:
        self._drivers = drivers
        # By node: what the database said when its files were last brought up to date.
        self._known: dict[str, tuple[Any, ...]] = {}
        self.job = ConductorJob("boot_files", CONF.conductor.boot_files_interval, self._run)

    def _run(self) -> None:
        downloads.remove_expired()
        lasting_files.remove_unused()
        if network.writes_files():
            self._update_nodes()

    def _update_nodes(self) -> None:
        with_files, ring, known = node_files.nodes_with_files(), Ring.current(), {}
        rows, ports_of = db.query(_NODES), defaultdict(set)
        for port in db.query(_PORTS):
            ports_of[port.node_uuid].add((port.address, port.pxe_enabled))
        for row in rows:
            is_mine = ring.host_of(row.uuid, row.driver, row.conductor_group) == CONF.host
            is_idle = row.provision_state in network.WITHOUT_INSTANCE - states.BUSY
            if row.uuid not in with_files and (is_idle or not is_mine):
                continue
            summary = (*row, ports_of[row.uuid])
            # Another conductor may offer or withdraw a ramdisk with no change of state.
            may_differ = self._known.get(row.uuid) != summary or (not is_mine and row.provision_state in states.BUSY)
            if not may_differ or self._update(row.uuid):
                known[row.uuid] = summary
        for deleted in with_files - {row.uuid for row in rows}:
            self._update(deleted)
        self._known = known

    def _update(self, node_uuid: str) -> bool:
        """False if it must be tried again."""
        try:
            with node_files.lock(node_uuid):
                found = [node for node in Node.find(uuid=node_uuid) if node.driver in self._drivers.names]
                boot = self._drivers.compose(found[0].driver, found[0]).boot if found else None
                if isinstance(boot, network.NetworkBoot):
                    boot.update_files(node_uuid)
                else:
                    node_files.replace(node_uuid, {})
        except errors.Error as error:
            LOG.warning("The boot files of node %s are not up to date: %s", node_uuid, error)
            return False
        return True
