"""Lists of steps in requests."""

from typing import Any

import msgspec
import orjson

from ironic_lite import errors, schemas
from ironic_lite.access import policy, step_rights
from ironic_lite.api import bodies, values
from ironic_lite.api.request import Request
from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.objects import Node
from ironic_lite.objects.step_lists import DeployTemplate
from ironic_lite.objects.steps import RequestedStep

_MOST_STEPS = 200
_PLACE = values.integer(0)


def _check_size(steps: Any, subject: str) -> None:
    """Steps are copied into the node, its run and its notifications, and each of those must fit one SQL statement."""
    if len(orjson.dumps(steps)) > bodies.MIB:
        raise errors.TooLarge(f"The {subject} are over the limit of 1 MiB in all.")


class _StepList(values.Kind):
    def parse(self, value: Any, subject: str) -> Any:
        _check_size(value, subject)
        return super().parse(value, subject)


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
    return _StepList(
        {"type": "array", "minItems": 1, "maxItems": _MOST_STEPS, "items": item},
        lambda steps: list(map(complete, steps)),
    )


def authorize(request: Request, node: Node | None, steps: list[dict[str, Any]]) -> None:
    """Some steps need more than the right to start their flow, wherever the list came from.

    A list that is stored for later has no node.
    """
    if any(step.get("execute_on_child_nodes") for step in steps):
        request.require(83, "execute_on_child_nodes")
    if policy.applies():
        for rule, target in step_rights.needed(node, msgspec.convert(steps, list[RequestedStep])):
            request.authorize(rule, target)


def authorize_templates(request: Request, node: Node) -> list[str] | None:
    """The names of the templates that the deployment may take steps from; None for any."""
    templates = DeployTemplate.for_instance(node.traits, node.instance_info)
    if templates:
        steps = [*request.payload.get("deploy_steps", ()), *(step for each in templates for step in each.steps)]
        _check_size(steps, "steps of the request and of the node's deploy templates")
    if not policy.applies():
        return None
    for template in templates:
        authorize(request, node, template.steps)
    return [template.name for template in templates]
