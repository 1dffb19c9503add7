"""What a node holds for its instance. The functions run inside the transaction that locks and saves the node."""

from typing import Any

from ironic_lite.db import attachments
from ironic_lite.db.tables import resources as tables
from ironic_lite.objects.base import Record
from ironic_lite.objects.nodes import Node


class VolumeConnector(Record, table=tables.volume_connectors, noun="volume connector"):
    VERSION = "1.0"

    node_uuid: str
    type: str
    connector_id: str
    extra: dict[str, Any]


class VolumeTarget(Record, table=tables.volume_targets, noun="volume target"):
    VERSION = "1.0"

    node_uuid: str
    volume_type: str
    volume_id: str
    boot_index: int
    properties: dict[str, Any]
    extra: dict[str, Any]


class Allocation(Record, table=tables.allocations, noun="allocation"):
    VERSION = "1.0"

    name: str | None
    node_uuid: str | None
    state: str
    last_error: str | None
    owner: str | None
    resource_class: str | None
    traits: list[str]
    candidate_nodes: list[str]
    extra: dict[str, Any]

    def take(self, node: Node) -> None:
        self.update({"node_uuid": node.uuid, "state": "active"})
        node.update({"allocation_uuid": self.uuid, "instance_uuid": self.uuid})
        if self.traits:
            node.instance_info["traits"] = list(self.traits)

    def leave(self, node: Node) -> None:
        node.update({"allocation_uuid": None, "instance_uuid": None})
        if node.instance_info.get("traits") == self.traits:
            del node.instance_info["traits"]


def deallocate(node: Node) -> None:
    for allocation in Allocation.find(node_uuid=node.uuid):
        allocation.leave(node)
        allocation.delete()


def release(node: Node) -> None:
    """Drop all of it. Volume connectors stay: they describe the hardware, and the next instance needs them."""
    deallocate(node)
    for target in VolumeTarget.find(node_uuid=node.uuid):
        target.delete()
    attachments.put(node.uuid, "configdrive", None)
    node.update({"instance_uuid": None, "instance_name": None, "instance_info": {}})
