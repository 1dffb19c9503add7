"""Port groups, and the VIFs that ports and groups carry."""

from typing import Any

from ironic_lite.db.tables import networking as tables
from ironic_lite.objects.base import Record
from ironic_lite.objects.nodes import Port

# Keys of internal_info. Nova reads the first; the second is set if a project, not an operator, attached the VIF.
TENANT_VIF = "tenant_vif_port_id"
TENANT_PROJECT = "tenant_vif_project_id"


class Portgroup(Record, table=tables.portgroups, noun="port group"):
    VERSION = "1.0"

    node_uuid: str
    address: str | None
    name: str | None
    mode: str | None
    standalone_ports_supported: bool
    dynamic_portgroup: bool
    physical_network: str | None
    category: str | None
    properties: dict[str, Any]
    internal_info: dict[str, Any]
    extra: dict[str, Any]

    def members(self) -> list[Port]:
        return Port.find(portgroup_uuid=self.uuid)


# What a VIF can be attached to.
Carrier = Port | Portgroup


def carriers(node_uuid: str) -> list[Carrier]:
    return [*Port.find(node_uuid=node_uuid), *Portgroup.find(node_uuid=node_uuid)]


def tenant_vifs(node_uuid: str) -> dict[str, Carrier]:
    return {vif: carrier for carrier in carriers(node_uuid) if (vif := carrier.internal_info.get(TENANT_VIF))}


def all_vifs(carrier: Carrier) -> list[str]:
    """The tenant's, and that of a ramdisk."""
    return [vif for key, vif in carrier.internal_info.items() if key.endswith("_vif_port_id")]
