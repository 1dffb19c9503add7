"""Questions and commands for a node's driver."""

from typing import Any, Unpack

import msgspec

from ironic_lite.api import step_lists, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param
from ironic_lite.objects import Node
from ironic_lite.objects.steps import RequestedStep
from ironic_lite.rpc import calls, client


def manage(node: Node, action: calls.ManagementAction, **arguments: Unpack[calls.ManagementArguments]) -> Any:
    """Call a method of the node's management interface."""
    return client.for_node(node).manage(node_uuid=node.uuid, action=action, arguments=arguments)


def validate(request: Request, node: Node) -> Any:
    return client.for_node(node).validate_node(node_uuid=node.uuid)


def list_steps(request: Request, node: Node) -> dict[str, Any]:
    return {"steps": client.for_node(node).list_steps(node_uuid=node.uuid, flow=request.query["flow"])}


def preview_steps(request: Request, node: Node) -> calls.StepPreview:
    """What these steps would do with these arguments. Nothing is started."""
    flow = request.payload["flow"]
    steps = step_lists.kind(order_by="priority" if flow == "deploy" else None).parse(request.payload["steps"], "steps")
    step_lists.authorize(request, node, steps)
    requested = msgspec.convert(steps, list[RequestedStep])
    return client.for_node(node).preview_steps(node_uuid=node.uuid, flow=flow, steps=requested)


def get_boot_device(request: Request, node: Node) -> Any:
    return manage(node, "get_boot_device")


def set_boot_device(request: Request, node: Node) -> None:
    body = request.payload
    manage(node, "set_boot_device", device=body["boot_device"], persistent=body.get("persistent", False))


def supported_boot_devices(request: Request, node: Node) -> dict[str, Any]:
    return {"supported_boot_devices": manage(node, "get_supported_boot_devices")}


def inject_nmi(request: Request, node: Node) -> None:
    manage(node, "inject_nmi")


def sensors(request: Request, node: Node) -> dict[str, Any]:
    return {"sensors": manage(node, "get_sensors_data")}


_BOOT_DEVICE = {"boot_device": Param(values.TEXT, required=True), "persistent": Param(values.BOOLEAN)}
_FLOW = {"flow": Param(values.one_of("service", "clean", "deploy"), required=True)}
_PREVIEW = _FLOW | {"steps": Param(values.Kind({"type": "array"}), required=True)}
ROUTES = [
    NODES.item("GET", "/validate", validate, "node:validate"),
    NODES.item("GET", "/steps", list_steps, "node:steps:get", query=_FLOW),
    NODES.item("POST", "/steps/preview", preview_steps, "node:steps:get", body=_PREVIEW),
    NODES.item("GET", "/management/boot_device", get_boot_device, "node:get_boot_device"),
    NODES.item("PUT", "/management/boot_device", set_boot_device, "node:set_boot_device", 204, body=_BOOT_DEVICE),
    NODES.item("GET", "/management/boot_device/supported", supported_boot_devices, "node:get_boot_device"),
    NODES.item("PUT", "/management/inject_nmi", inject_nmi, "node:inject_nmi", 204, since=29, body={}),
    NODES.item("GET", "/management/sensors", sensors, "node:inventory:get"),
]
