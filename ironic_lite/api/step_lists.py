"""Lists of steps in requests."""

from typing import Any

from ironic_lite import schemas
from ironic_lite.api import policy, values
from ironic_lite.api.request import Request
from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.objects import Node
from ironic_lite.objects.step_lists import DeployTemplate

_MOST_STEPS = 200
_PLACE = values.integer(0)


def kind(*, order_by: str | None = None) -> values.Kind:
    """`order_by` names the key that places a step, where the list's own order does not."""
    required: dict[str, Any] = {
        "interface": {"enum": list(INTERFACE_KINDS)},
        "step": {"type": "string", "minLength": 1, "maxLength": 255},
    }
    if order_by:
        required[order_by] = _PLACE.definition

    def complete(step: dict[str, Any]) -> dict[str, Any]:
        return {"args": {}} | step | ({order_by: _PLACE.parse(step[order_by], order_by)} if order_by else {})

    item = schemas.record(
        required,
        args={"type": "object"},
        execute_on_child_nodes={"type": "boolean"},
        limit_child_node_execution={"type": "array", "items": {"type": "string"}},
    )
    return values.Kind(
        {"type": "array", "minItems": 1, "maxItems": _MOST_STEPS, "items": item},
        lambda steps: list(map(complete, steps)),
    )


def authorize(request: Request, node: Node | None, steps: list[dict[str, Any]]) -> None:
    """Some steps need more than the right to start their flow, wherever the list came from.

    A list that is stored for later has no node.
    """
    # check_condition is the agent's half of wait.
    if any(step["step"] in ("wait", "check_condition") and "command" in step.get("args", ()) for step in steps):
        request.authorize("node:step:wait_command", policy.node_target(node.values()) if node else None)
    if any(step.get("execute_on_child_nodes") for step in steps):
        request.require(83, "execute_on_child_nodes")
        for child in Node.find(parent_node=node.uuid) if node else ():
            request.authorize("node:service", policy.node_target(child.values()))


def authorize_templates(request: Request, node: Node) -> list[str] | None:
    """The names of the templates that the deployment may take steps from; None for any."""
    if not policy.applies():
        return None
    asked = node.instance_info.get("traits")
    traits = [trait for trait in node.traits if isinstance(asked, list) and trait in asked]
    templates = DeployTemplate.find(DeployTemplate.table.c.name.in_(traits)) if traits else []
    for template in templates:
        authorize(request, node, template.steps)
    return [template.name for template in templates]
