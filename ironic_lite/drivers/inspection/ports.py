"""Which ports an inspection creates, changes and deletes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ironic_lite.conf import CONF
from ironic_lite.drivers.inspection.findings import Findings, Nic
from ironic_lite.drivers.inspection.network_hooks import selected_nics
from ironic_lite.objects import Port
from ironic_lite.objects.networking import TENANT_VIF, Portgroup


@dataclass
class Plan:
    create: list[Port] = field(default_factory=list)
    update: list[tuple[Port, dict[str, Any]]] = field(default_factory=list)
    delete: list[Port] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def plan(findings: Findings, existing: list[Port], from_bmc: Collection[str] = ()) -> Plan:
    """`from_bmc` has the addresses of the ports that this inspection created before it knew which NIC boots."""
    result, kept = Plan(), _addresses_to_keep(findings)
    for port in existing:
        if kept and port.address not in kept:
            if TENANT_VIF not in port.internal_info:
                result.delete.append(port)
                continue
            result.warnings.append(f"The port {port.address} is kept in spite of keep_ports: it has a VIF.")
        wanted = _wanted(findings, port, result.warnings, is_new=port.address in from_bmc)
        if changed := {name: value for name, value in wanted.items() if value != getattr(port, name)}:
            result.update.append((port, changed))
    if findings.manages_ports and CONF.inspector.add_ports != "disabled":
        missing = {nic.address for nic in selected_nics(findings)} - {port.address for port in existing}
        result.create = new_ports(findings, missing)
    return result


def new_ports(findings: Findings, addresses: Collection[str]) -> list[Port]:
    ports = [Port.new(node_uuid=findings.node.uuid, address=address) for address in sorted(addresses)]
    for port in ports:
        port.update(_wanted(findings, port, [], is_new=True))
    return ports


def _addresses_to_keep(findings: Findings) -> set[str]:
    """Empty if no port is to be deleted. An inventory without NICs, or with gaps, shows none to be gone."""
    keep = CONF.inspector.keep_ports
    if keep == "all" or not (findings.manages_ports and findings.sees_every_nic):
        return set()
    return {nic.address for nic in (findings.nics if keep == "present" else selected_nics(findings))}


def _wanted(findings: Findings, port: Port, warnings: list[str], *, is_new: bool) -> dict[str, Any]:
    nics = [nic for nic in findings.nics if nic.address == port.address]
    wanted: dict[str, Any] = {}
    if is_new or findings.manages_ports:
        wanted["pxe_enabled"] = _may_boot(findings, port, nics, is_new=is_new)
        if client_id := next((nic.client_id for nic in nics if nic.client_id), None):
            wanted["extra"] = port.extra | {"client-id": client_id}
    if network := next((nic.physical_network for nic in nics if nic.physical_network), None):
        if port.portgroup_uuid and network != port.physical_network:
            warnings.append(f"The port {port.address} is on {network}, but keeps the physical_network of its group.")
        else:
            wanted["physical_network"] = network
    if link := next((nic.link for nic in nics if nic.link), None):
        stored = port.local_link_connection
        if any(stored.get(key, link[key]) != link[key] for key in ("switch_id", "port_id")):
            warnings.append(
                f"LLDP shows {port.address} on the port {link['port_id']} of the switch {link['switch_id']}. "
                "Its local_link_connection says otherwise, and is kept."
            )
        else:
            wanted["local_link_connection"] = link | stored
    return wanted


def _may_boot(findings: Findings, port: Port, nics: list[Nic], *, is_new: bool) -> bool:
    has_booted, update = any(nic.has_booted for nic in nics), CONF.inspector.update_pxe_enabled
    if is_new:
        return has_booted or not findings.knows_boot_nic
    if update is False or not findings.knows_boot_nic:
        return port.pxe_enabled
    if port.portgroup_uuid and not Portgroup.get(uuid=port.portgroup_uuid).standalone_ports_supported:
        return port.pxe_enabled
    return has_booted or (port.pxe_enabled and update is None)
