"""Volume connectors, by which storage knows a node, and volume targets, which its instance uses."""

from typing import Any, TypeVar

from ironic_lite import errors, states
from ironic_lite.api import values
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.resources.node_parts import NodePart
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Route
from ironic_lite.objects import Node
from ironic_lite.objects.instances import VolumeConnector, VolumeTarget

V = TypeVar("V", bound=VolumeConnector | VolumeTarget)

_SINCE = 32
_NOT_IN_USE = (states.ENROLL, states.MANAGEABLE, states.ADOPT_FAILED)


def _required(name: str, kind: values.Kind) -> Field:
    return Field(name, kind, write=Write.ALWAYS, required=True, brief=True)


_SHARED = (*IDENTITY, _required("node_uuid", values.TEXT), Field("extra", values.OBJECT, write=Write.ALWAYS))


class _VolumePart(NodePart[V]):
    rule = "volume"
    since = _SINCE

    def check(self, request: Request, record: V, changed: set[str]) -> None:
        super().check(request, record, changed)
        if not record.is_new and changed:
            self._require_off(Node.get(uuid=record.stored("node_uuid")), "update")

    def before_delete(self, request: Request, record: V) -> None:
        node = Node.get(uuid=record.node_uuid)
        if node.provision_state not in _NOT_IN_USE:
            self._require_off(node, "deletion")

    def locked(self, record: V) -> V:
        Node.get(uuid=record.node_uuid, lock=True)
        return super().locked(record)

    def _require_off(self, node: Node, action: str) -> None:
        if node.target_power_state:
            raise errors.NodeLocked(f"Node {node.label} is changing its power state. Try again when that is done.")
        if node.power_state != states.POWER_OFF:
            # Tempest matches the words up to the node's name.
            raise errors.Invalid(
                f'The requested action "{self.record.noun} {action}" can not be performed on node {node.label}, '
                "which may be using the volume. Power it off first."
            )


class Connectors(_VolumePart[VolumeConnector]):
    record = VolumeConnector
    path = "/volume/connectors"
    key = "connectors"
    fields = (*_SHARED, _required("type", values.text(32, 1)), _required("connector_id", values.text(255, 1)))


class Targets(_VolumePart[VolumeTarget]):
    record = VolumeTarget
    path = "/volume/targets"
    key = "targets"
    fields = (
        *_SHARED,
        _required("volume_type", values.text(64, 1)),
        _required("volume_id", values.text(255, 1)),
        _required("boot_index", values.integer(-(2**31))),
        Field("properties", values.OBJECT, write=Write.ALWAYS, secret=True, read_rule="volume:view_target_properties"),
    )


def links(request: Request, node: Node | None = None) -> dict[str, Any]:
    base = f"nodes/{node.uuid}/volume/" if node else "volume/"
    return {"links": request.links(base)} | {part.key: request.links(base + part.key) for part in _PARTS}


_PARTS = (Connectors(), Targets())
ROUTES = [
    Route("GET", "/volume", links, "volume:list", since=_SINCE),
    NODES.item("GET", "/volume", links, "volume:get", since=_SINCE),
    *(route for part in _PARTS for route in (*part.routes(detail_path=False), *part.below_node(part.path, _SINCE))),
]
