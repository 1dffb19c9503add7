"""Enrolling servers that nobody has registered, from their agent's report."""

import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from ironic_lite import clock, composition, db, errors, notifications, states
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conf import CONF
from ironic_lite.db import attachments
from ironic_lite.db.tables.nodes import nodes, ports
from ironic_lite.drivers import inventory
from ironic_lite.kinds import INTERFACE_FIELDS
from ironic_lite.objects import Node, Port, Record, mac_matching
from ironic_lite.rpc import calls

LOG = logging.getLogger(__name__)


class Discovery(Endpoint, calls.DiscoveryCalls):
    def start(self) -> None:
        if CONF.auto_discovery.enabled and not CONF.auto_discovery.driver:
            raise errors.ConfigurationError("[auto_discovery] enabled needs [auto_discovery] driver.")
        if CONF.auto_discovery.enabled and not (CONF.conductor.deploy_kernel and CONF.conductor.deploy_ramdisk):
            LOG.warning("Unknown servers get no ramdisk: [conductor] deploy_kernel and deploy_ramdisk are not set")

    @rpc
    def discover_node(self, *, report: dict[str, Any]) -> str | None:
        """The UUID of the server's new node, once all of it is stored; None if the server is known."""
        if not CONF.auto_discovery.enabled:
            return None
        now = clock.now()
        node = Node.new(
            driver=CONF.auto_discovery.driver,
            provision_state=states.ENROLL,
            driver_internal_info={"auto_discovered": True},
            inspection_started_at=now,
            inspection_finished_at=now,
        )
        new_ports = inventory.ports_in(report["inventory"], node)
        try:
            if not (known := _known(new_ports, report["inventory"])):
                self._enrol(node, _not_taken(new_ports), report)
                return str(node.uuid)
        except errors.Error as error:
            # Addresses are unique, so of two reports that race, one fails whole.
            if not (known := _known(new_ports, report["inventory"])):
                addresses = ", ".join(port.address for port in new_ports[:8])
                LOG.warning("The server with the addresses [%s] was not enrolled: %s", addresses, error)
                if isinstance(error, errors.Unavailable):
                    raise
                # Whoever reports has no login, and learns nothing of rules or nodes.
                raise errors.Invalid("The server was not enrolled. The conductor's log says why.") from None
        first, *others = known
        is_retry = first.provision_state == states.ENROLL and first.driver_internal_info.get("auto_discovered")
        return str(first.uuid) if is_retry and not others else None

    def _enrol(self, node: Node, new_ports: list[Port], report: dict[str, Any]) -> None:
        new_ports = inventory.describe_discovered(node, new_ports, report)
        if not new_ports:
            raise errors.Invalid("Its report has no MAC address to know it by.")
        report["plugin_data"]["auto_discovered"] = True
        matched, changes = inventory.by_rules(node, new_ports, report)
        for record, changed in changes:
            record.update(changed)
        if not any(getattr(node, name) for name in INTERFACE_FIELDS):
            node.update(composition.compose(node.driver, self.drivers.offers, {}))

        def store(start: Callable[[Record], None]) -> None:
            for record in (node, *new_ports):
                record.create()
            # Only now, so that a report which loses a race is not announced.
            for record in (node, *new_ports):
                start(record)
            attachments.put(node.uuid, "inventory", report)
            node.note("inspect", "Enrolled by auto-discovery.")
            inventory.note_rules(node, matched, changes)

        notifications.report_change("create", store, service=notifications.CONDUCTOR)
        LOG.info("Node %s was discovered", node.label)


def _not_taken(new_ports: list[Port]) -> list[Port]:
    """A MAC that many servers share stays with the first of them."""
    taken = {port.address for port in Port.find(ports.c.address.in_([port.address for port in new_ports]))}
    return [port for port in new_ports if port.address not in taken]


def _known(new_ports: list[Port], found: dict[str, Any]) -> list[Node]:
    """The nodes that have one of the server's NICs, or else its BMC."""
    if owners := mac_matching.match({port.address for port in new_ports}).node_uuids:
        return Node.find(nodes.c.uuid.in_(owners))
    addresses = {found.get("bmc_address"), found.get("bmc_v6address")} - {None, "", "0.0.0.0", "::"}
    if not addresses:
        return []
    # SQL cannot search driver_info, which may be encrypted.
    rows = db.query(sa.select(nodes.c.uuid, nodes.c.driver_info))
    return Node.find(nodes.c.uuid.in_([row.uuid for row in rows if _bmc_host(row.driver_info) in addresses]))


def _bmc_host(driver_info: dict[str, Any]) -> str | None:
    given = str(driver_info.get("ipmi_address") or driver_info.get("redfish_address") or "").strip()
    try:
        return urlsplit(given).hostname if "://" in given else given.strip("[]")
    except ValueError:
        return None
