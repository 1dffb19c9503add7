"""In-band steps: those that the agent lists and runs."""

from typing import Any

from ironic_lite import errors, schemas
from ironic_lite.db import attachments
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import client, ramdisk, versions
from ironic_lite.drivers.steps import FLOWS, Waiting
from ironic_lite.drivers.task import Task

_STEP = {
    "type": "object",
    "required": ["step", "interface"],
    "properties": {
        "step": {"type": "string"},
        "interface": {"type": "string"},
        "priority": {"type": "integer"},
        "argsinfo": {"type": ["object", "null"], "additionalProperties": {"type": "object"}},
    },
}
_BY_MANAGER = schemas.Schema({"type": "object", "additionalProperties": {"type": "array", "items": _STEP}})


def last_seen(node_uuid: str, flow: str) -> list[dict[str, Any]]:
    return (attachments.get(node_uuid, "agent steps") or {}).get(flow, [])


def discover(task: Task, flow: str) -> None:
    """Ask the agent for its steps, once a boot. Those of the other flows are kept for users to look up."""
    if flow in task.node.agent.get("listed", ()):
        return
    steps: dict[str, list[dict[str, Any]]] = {}
    managers = None
    if flow == "clean" or versions.offers(task, f"{flow} steps", otherwise="only out-of-band ones can run"):
        steps[flow], managers = _list(task, flow)
    for other in set(FLOWS) - {flow}:
        if other == "clean" or versions.has(task.node.agent.get("version"), f"{other} steps"):
            try:
                steps[other] = _list(task, other)[0]
            except errors.AgentError:
                continue
    with task.editing() as node:
        attachments.put(node.uuid, "agent steps", steps)
        node.agent |= {"listed": [flow], "managers": managers}


def _list(task: Task, flow: str) -> tuple[list[dict[str, Any]], Any]:
    result = client.call(task, f"{flow}.get_{flow}_steps", **client.subject(task))
    _BY_MANAGER.check(result.get(f"{flow}_steps"), f"list of {flow} steps from the agent")
    steps = [step for offered in result[f"{flow}_steps"].values() for step in offered]
    return steps, result.get("hardware_manager_version")


def offered(task: Task, flow: str, name: str) -> bool:
    return any(step["step"] == name for step in last_seen(task.node.uuid, flow))


def execute(task: Task, flow: str, step: dict[str, Any], *, repeatable: bool) -> dict[str, Any] | Waiting:
    """Start the step on the agent, or see how far it is."""
    params = client.subject(task) | {"step": step, f"{flow}_version": task.node.agent.get("managers")}
    return client.run(task, f"{flow}.execute_{flow}_step", params, repeatable=repeatable)


def run(task: Task, flow: str, step: dict[str, Any]) -> Waiting | None:
    """Run one of the agent's own steps, with the reboot that it may ask for."""
    if not task.progress.get("finished"):
        # Only cleaning is known to be harmless when done twice.
        result = execute(task, flow, step, repeatable=flow == "clean")
        if isinstance(result, Waiting):
            return result
        task.progress["finished"] = True
        if step["interface"] == "raid":
            _record_raid(task, step["step"], result.get(f"{flow}_result"))
        if step.get("reboot_requested"):
            ramdisk.flush(task)
            power.forget_boot(task)
    return ramdisk.await_agent(task, flow)


def _record_raid(task: Task, name: str, result: Any) -> None:
    if name == "delete_configuration":
        task.node.raid_config = {}
    elif isinstance(result, dict) and "logical_disks" in result:
        task.node.raid_config = result
