"""Steps that steer a flow. They work in every flow, under any interface's name."""

import time
from typing import Any

from ironic_lite import errors, schemas, states
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import steps as agent_steps
from ironic_lite.drivers.steps import Held, Outcome, Waiting, step
from ironic_lite.drivers.task import Task
from ironic_lite.objects.runs import WaitKind

_MONTH = 30 * 24 * 3600
_SECONDS = {
    "description": f"a number of seconds from 0 to {_MONTH}",
    "anyOf": [
        {"type": "number", "minimum": 0, "maximum": _MONTH},
        {"type": "string", "pattern": r"^[0-9]{1,6}\Z"},
    ],
}
_CONDITIONS: dict[str, Any] = {
    "file": {"type": "string", "pattern": "^/", "description": "an absolute path"},
    "command": {"type": "array", "minItems": 1, "items": {"type": "string"}},
    "power_state": {"enum": [states.POWER_ON, states.POWER_OFF]},
}
_WAIT = schemas.record(seconds=_SECONDS, timeout=_SECONDS, **_CONDITIONS) | {
    "description": 'nothing, or "seconds", or "timeout" with one of "file", "command" and "power_state"',
    "oneOf": [
        {"maxProperties": 0},
        {"required": ["seconds"], "maxProperties": 1},
        *({"required": ["timeout", condition], "maxProperties": 2} for condition in _CONDITIONS),
    ],
}
_EVERY_FLOW: dict[str, Any] = {"deploy": 0, "clean": 0, "service": 0, "abortable": True}
_CHECK = "check_condition"
_LONGEST_GAP = 5


def asks_agent(args: dict[str, Any]) -> bool:
    return "file" in args or "command" in args


def require_condition_support(task: Task) -> None:
    if not agent_steps.offered(task, _CHECK):
        raise errors.StepFailed(
            "This agent cannot wait for a file or a command: its ramdisk lacks the hardware manager "
            "of the package ironic-lite-agent-extras."
        )


class ControlSteps:
    @step(**_EVERY_FLOW, repeatable=True)
    def hold(self, task: Task) -> Outcome:
        """Park the node until unhold, or until new steps replace the rest."""
        return Held()

    @step(**_EVERY_FLOW, args=schemas.record({"seconds": _SECONDS}), repeatable=True)
    def pause(self, task: Task, seconds: float | str) -> Outcome:
        """Go on after some seconds."""
        until = _started_at(task) + float(seconds)
        return (
            Waiting("a pause to end", until=until, alive_at=until, kind=WaitKind.TIME) if time.time() < until else None
        )

    @step(**_EVERY_FLOW, args=_WAIT, needs_ramdisk=asks_agent, repeatable=True)
    def wait(
        self, task: Task, seconds: float | str | None = None, timeout: float | str = 0, **condition: Any
    ) -> Outcome:
        """Go on when a condition holds, after some seconds, or at the agent's next heartbeat."""
        if seconds is not None:
            return self.pause(task, seconds)
        started = _started_at(task)
        if not condition:
            heard = task.node.agent.heartbeat_at
            is_awaited = heard and heard <= started
            return Waiting("the agent's next heartbeat", kind=WaitKind.AGENT_HEARTBEAT) if is_awaited else None
        deadline = started + float(timeout)
        # The agent heartbeats after each check, which would otherwise bring on the next one at once.
        if time.time() >= task.progress.get("next_check", 0):
            seen = _check(task, condition)
            if seen is None or isinstance(seen, Waiting):
                return seen
            if time.time() >= deadline:
                raise errors.StepFailed(f"The condition did not come true in {timeout} s: {seen}")
            gap = min(0.1 + (time.time() - started) / 4, _LONGEST_GAP)
            task.progress["next_check"] = min(time.time() + gap, deadline)
        kind = WaitKind.POWER_STATE if "power_state" in condition else WaitKind.CONDITION
        next_check = task.progress["next_check"]
        return Waiting("a condition", until=next_check, alive_at=time.time(), kind=kind, gives_up_at=deadline)

    @step(**_EVERY_FLOW, repeatable=True)
    def power_on(self, task: Task) -> None:
        """Power the server on."""
        power.change(task, states.POWER_ON)

    @step(**_EVERY_FLOW, repeatable=True, stops_instance=True)
    def power_off(self, task: Task) -> None:
        """Cut the server's power."""
        power.change(task, states.POWER_OFF)

    @step(**_EVERY_FLOW, stops_instance=True, retry_on_busy_bmc=True)
    def reboot(self, task: Task) -> None:
        """Power the server off and on."""
        power.change(task, states.REBOOT)


def _started_at(task: Task) -> float:
    step = task.run.current_step if task.run else None
    assert step and step.started_at, "no step is in progress"
    return step.started_at


def _check(task: Task, condition: dict[str, Any]) -> str | Waiting | None:
    """None if the condition holds, otherwise what was seen."""
    if "power_state" in condition:
        found = power.read(task)
        if found:
            power.record(task, found)
        return None if found == condition["power_state"] else f'the BMC reports "{found}"'
    result = agent_steps.execute(task, {"interface": "deploy", "step": _CHECK, "args": condition}, repeatable=True)
    if isinstance(result, Waiting):
        return result
    task.progress.clear()
    verdict = result.get(f"{task.flow}_result") or {}
    return None if verdict.get("met") is True else str(verdict.get("detail"))
