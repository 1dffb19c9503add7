"""A node's provision state, power state and maintenance flag."""

import re
from typing import Any

import msgspec
import pecan

from ironic_lite import errors, guard, schemas, states
from ironic_lite.api import app, bodies, step_lists, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources import runbooks
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param
from ironic_lite.objects import Node
from ironic_lite.objects.steps import RequestedStep
from ironic_lite.rpc import client

_SHOWN = (
    *("console_enabled", "last_error", "power_state", "target_power_state", "provision_state"),
    *(
        "target_provision_state",
        "provision_updated_at",
        "raid_config",
        "target_raid_config",
        "boot_mode",
        "secure_boot",
    ),
)
_DRIVE_PART = {"type": ["object", "null"]}
_CONFIGDRIVE = values.Kind(
    schemas.record(
        meta_data=_DRIVE_PART,
        network_data=_DRIVE_PART,
        vendor_data=_DRIVE_PART,
        user_data={"type": ["object", "array", "string", "null"]},
    )
    | {"type": ["object", "string"]}
)
_URL_OR_BASE64 = re.compile(r"\s*+[A-Za-z][A-Za-z0-9+.-]{0,30}://.++\s*|[A-Za-z0-9+/=\s]+")
_PROVISION = {
    "target": Param(values.one_of(*states.VERBS), required=True),
    "configdrive": Param(_CONFIGDRIVE),
    "clean_steps": Param(step_lists.kind(), since=15),
    "deploy_steps": Param(step_lists.kind(order_by="priority"), since=69),
    "service_steps": Param(step_lists.kind(), since=87),
    "runbook": Param(values.text(255, 1), since=92),
    "rescue_password": Param(values.text(255, 1), since=38),
    "disable_ramdisk": Param(values.BOOLEAN, since=70),
}
# key of the body: the events that it goes with, and whether they need it
_GOES_WITH = {
    "configdrive": (("deploy", "rebuild"), False),
    "deploy_steps": (("deploy", "rebuild"), False),
    "clean_steps": (("clean",), True),
    "service_steps": (("service",), True),
    "runbook": (("clean", "service"), False),
    "rescue_password": (("rescue",), True),
    "disable_ramdisk": (("clean", "service"), False),
}
# Versions from which these waits can be aborted.
_ABORT_SINCE = {states.INSPECT_WAIT: 41, states.DEPLOY_WAIT: 110}
_POWER = {
    "target": Param(
        values.one_of(states.POWER_ON, states.POWER_OFF, states.REBOOT, states.SOFT_POWER_OFF, states.SOFT_REBOOT),
        required=True,
    ),
    "timeout": Param(values.integer(1, 86400), since=27),
}


def accepted(request: Request, node: Node) -> pecan.Response:
    response = app.json_response(None, 202)
    response.headerlist.append(("Location", f"{request.base}/v1/nodes/{node.uuid}/states"))
    return response


def show(request: Request, node: Node) -> dict[str, Any]:
    return {name: value for name, value in NODES.show(request, node).items() if name in _SHOWN}


def is_servicing(node: Node, event: str) -> bool:
    """Whether the event starts or steers a service, which has a policy rule of its own."""
    return event in ("service", "unservice") or (event in ("abort", "unhold") and "servic" in node.provision_state)


def set_provision_state(request: Request, node: Node) -> pecan.Response:
    body = request.payload
    event, since = states.VERBS[body["target"]]
    request.require(since, f'The target "{body["target"]}"')
    _check_body(request, event)
    if event == "abort":
        request.require(_ABORT_SINCE.get(node.provision_state, 1), f'Aborting in "{node.provision_state}"')
    steps = body.get("clean_steps") or body.get("service_steps") or body.get("deploy_steps") or []
    services = is_servicing(node, event)
    if services:
        NODES.authorize(request, "node:service", node)
    for key in body.keys() & {"clean_steps", "service_steps"}:
        NODES.authorize(request, f"node:set_provision_state:{key}", node)
    if "runbook" in body:
        runbook = runbooks.RUNBOOKS.approved_for(request, node, body["runbook"])
        steps, body["disable_ramdisk"] = runbooks.steps_of(runbook), runbook.disable_ramdisk
    step_lists.authorize(request, node, steps)
    allowed_templates = step_lists.authorize_templates(request, node) if event in ("deploy", "rebuild") else None
    # What the node alone rules out is refused without a conductor. The conductor asks the guard again.
    refusal = guard.admit(guard.Situation.alone(node), guard.requests.Verb(event))
    if refusal and refusal.error is not errors.NodeLocked:
        raise refusal.error(refusal.reason)
    requested, disable_ramdisk = msgspec.convert(steps, list[RequestedStep]), body.get("disable_ramdisk", False)
    conductor = client.for_node(node)
    if services:
        conductor.do_node_service(node_uuid=node.uuid, event=event, steps=requested, disable_ramdisk=disable_ramdisk)
    else:
        conductor.do_provision_action(
            node_uuid=node.uuid,
            event=event,
            steps=requested,
            disable_ramdisk=disable_ramdisk,
            configdrive=body.get("configdrive"),
            rescue_password=body.get("rescue_password"),
            allowed_templates=allowed_templates,
        )
    return accepted(request, node)


def _check_body(request: Request, event: str) -> None:
    body = request.payload
    if not body.get("configdrive"):
        body.pop("configdrive", None)
    for key, (events, needed) in _GOES_WITH.items():
        if body.get(key) and event not in events:
            raise errors.Invalid(f'"{key}" goes only with {" or ".join(events)}.')
        if needed and event in events and key not in body and "runbook" not in body:
            raise errors.Invalid(f'The target "{body["target"]}" needs "{key}".')
    if "runbook" in body and (body.keys() & {"clean_steps", "service_steps"} or body.get("disable_ramdisk")):
        raise errors.Invalid('A runbook brings its own steps and "disable_ramdisk". Send either it or them.')
    drive = body.get("configdrive")
    if drive and event == "rebuild":
        request.require(35, "A config drive on rebuild")
    if isinstance(drive, str) and not _URL_OR_BASE64.fullmatch(drive):
        raise errors.Invalid("The config drive must be a JSON object, a URL, or base64. This string is none of them.")
    if isinstance(drive, dict):
        request.require(59 if "vendor_data" in drive else 56, "This config drive in JSON")
    if body.get("disable_ramdisk") and event == "service":
        request.require(108, "disable_ramdisk for servicing")


def set_power_state(request: Request, node: Node) -> pecan.Response:
    target = request.payload["target"]
    if target in states.SOFT_POWER_TARGETS:
        request.require(27, f'The target "{target}"')
    client.for_node(node).change_power_state(node_uuid=node.uuid, target=target, timeout=request.payload.get("timeout"))
    return accepted(request, node)


def _set_maintenance(request: Request, node: Node, on: bool, reason: str | None) -> None:
    flags = {"maintenance": on, "maintenance_reason": reason, "fault": None}
    NODES.edit(request, node, lambda current: current.update(flags), "maintenance_set")


def set_maintenance(request: Request, node: Node) -> None:
    _set_maintenance(request, node, True, request.payload.get("reason"))


def clear_maintenance(request: Request, node: Node) -> None:
    _set_maintenance(request, node, False, None)


ROUTES = [
    NODES.item("GET", "/states", show, "node:get_states"),
    NODES.item(
        "PUT",
        "/states/provision",
        set_provision_state,
        "node:set_provision_state",
        202,
        body=_PROVISION,
        body_limit=64 * bodies.MIB,
    ),
    NODES.item("PUT", "/states/power", set_power_state, "node:set_power_state", 202, body=_POWER),
    NODES.item(
        "PUT",
        "/maintenance",
        set_maintenance,
        "node:set_maintenance",
        202,
        body={"reason": Param(values.LONG_TEXT)},
    ),
    NODES.item("DELETE", "/maintenance", clear_maintenance, "node:clear_maintenance", 202),
]
