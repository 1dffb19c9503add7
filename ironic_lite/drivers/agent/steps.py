"""In-band steps: those that the agent lists and runs."""

import hashlib
from threading import Lock
from typing import Any

import cachetools
import msgspec
from msgspec import Struct

from ironic_lite import errors, schemas
from ironic_lite.db import attachments
from ironic_lite.drivers.agent import client, configdrive, erasure, ramdisk, versions
from ironic_lite.drivers.steps import FLOWS, Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects.steps import PlannedStep, StepEffects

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
_WRITE_TO_DISKS = ("write_image", "burnin_disk", "execute_bootc_install")
_BY_MANAGER = schemas.Schema({"type": "object", "additionalProperties": {"type": "array", "items": _STEP}})


class OfferedStep(Struct, kw_only=True):
    """A step as an agent lists it. A hardware manager may add `destroys_data` and `must_finish`."""

    interface: str
    step: str
    priority: int = 0
    argsinfo: dict[str, dict[str, Any]] | None = None
    # Agents send these as any JSON value.
    abortable: Any = False
    reboot_requested: Any = False
    destroys_data: Any = False
    must_finish: Any = False

    @property
    def title(self) -> str:
        return f"{self.interface}.{self.step}"

    @property
    def effects(self) -> StepEffects:
        """The stock agent says only whether a step is abortable, so the rest follows from its steps' names."""
        destroys_data = self.interface == "raid" or self.step.startswith("erase") or self.step in _WRITE_TO_DISKS
        return StepEffects(
            destroys_data=bool(destroys_data or self.destroys_data),
            stops_instance=True,
            must_finish=bool(self.must_finish or not self.abortable),
        )


def last_seen(node_uuid: str, flow: str) -> list[OfferedStep]:
    listed = (attachments.get(node_uuid, "agent steps") or {}).get(flow, [])
    return msgspec.convert(listed, list[OfferedStep], strict=False)


def discover(task: Task) -> None:
    """Ask the agent for its steps, once a boot. Those of the other flows are kept for users to look up."""
    node, flow = task.node, task.flow
    if flow in node.agent.listed_flows:
        return
    steps: dict[str, list[dict[str, Any]]] = {}
    managers = None
    if flow == "clean" or versions.offers(task, f"{flow} steps", otherwise="only out-of-band ones can run"):
        steps[flow], managers = _list(task, flow)
    for other in set(FLOWS) - {flow}:
        if other == "clean" or versions.has(node.agent.version, f"{other} steps"):
            try:
                steps[other] = _list(task, other)[0]
            except errors.AgentError:
                continue

    def store() -> None:
        attachments.put(node.uuid, "agent steps", steps)
        node.agent.listed_flows, node.agent.managers = [flow], managers

    task.transaction(store)


def _list(task: Task, flow: str) -> tuple[list[dict[str, Any]], Any]:
    result = client.call(task, f"{flow}.get_{flow}_steps", **client.subject(task))
    _check_listed(result.get(f"{flow}_steps"), flow)
    steps = [step for offered in result[f"{flow}_steps"].values() for step in offered]
    return steps, result.get("hardware_manager_version")


@cachetools.cached(
    cachetools.LRUCache(64), key=lambda listed, flow: hashlib.blake2b(repr(listed).encode()).digest(), lock=Lock()
)
def _check_listed(listed: Any, flow: str) -> None:
    """It is slow, and the agents of a fleet all list the same. So a list that has passed is remembered."""
    _BY_MANAGER.check(listed, f"list of {flow} steps from the agent")


def offered(task: Task, name: str) -> OfferedStep | None:
    return next((step for step in last_seen(task.node.uuid, task.flow) if step.step == name), None)


def execute(task: Task, step: dict[str, Any], *, repeatable: bool) -> dict[str, Any] | Waiting:
    """Start the step on the agent, or see how far it is."""
    flow = task.flow
    params = client.subject(task) | {"step": step, f"{flow}_version": task.node.agent.managers}
    if flow == "deploy" and step.get("in_band") and (drive := configdrive.as_given(task.node)):
        # A hardware manager that installs the instance finds the config drive here.
        params["node"]["instance_info"]["configdrive"] = drive
    return client.run(task, f"{flow}.execute_{flow}_step", params, repeatable=repeatable)


def run(task: Task, step: PlannedStep) -> Waiting | None:
    """Run one of the agent's own steps, with the reboot that it may ask for."""
    if not task.progress.get("finished"):
        # Only cleaning is known to be harmless when done twice.
        result = execute(task, step.as_dict(), repeatable=task.flow == "clean")
        if isinstance(result, Waiting):
            return result
        erased = erasure.record(task, step.step, result.get(f"{task.flow}_result"))
        # Looked up again, since a transaction that was repeated has replaced the run's steps.
        if erased and task.run and task.run.current_step:
            task.run.current_step.erasure = erased
        task.progress["finished"] = True
        if step.interface == "raid":
            _record_raid(task, step.step, result.get(f"{task.flow}_result"))
        if step.reboot_requested:
            ramdisk.flush(task)
            ramdisk.boot_again(task)
    return ramdisk.await_agent(task, task.flow)


def _record_raid(task: Task, name: str, result: Any) -> None:
    if name == "delete_configuration":
        task.node.raid_config = {}
    elif isinstance(result, dict) and "logical_disks" in result:
        task.node.raid_config = result
