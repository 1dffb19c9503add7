"""Which steps a node has, and what each of them does to the server."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from ironic_lite.conductor.runs import step_policy
from ironic_lite.conductor.runs.control_steps import ControlSteps
from ironic_lite.conductor.task import Task
from ironic_lite.drivers import loader
from ironic_lite.drivers.agent import steps as agent_steps
from ironic_lite.drivers.agent.steps import OfferedStep
from ironic_lite.drivers.noop import Absent
from ironic_lite.drivers.steps import Outcome, StepSpec, declared
from ironic_lite.objects.steps import RequestedStep, StepEffects

_CONTROL = ControlSteps()
_POWER_STEPS = ("power_on", "power_off", "reboot")


@dataclass(frozen=True)
class ConductorStep:
    """A step that runs on the conductor. Any other is the agent's."""

    method: Callable[..., Outcome]
    spec: StepSpec
    # The kind of the interface that declares it, or None for a step that steers a flow.
    kind: str | None

    def effects(self, args: dict[str, Any]) -> StepEffects:
        return self.spec.effects(self.kind, args)


@cache
def steps_of(owner: Any, flow: str) -> dict[str, ConductorStep]:
    """By name, the steps that an interface declares for `flow`."""
    specs = {} if owner is None or isinstance(owner, Absent) else declared(type(owner), "step_spec")
    kind = getattr(owner, "kind", None)
    return {
        name: ConductorStep(getattr(owner, name), spec, kind) for name, spec in specs.items() if flow in spec.priorities
    }


def find(task: Task, flow: str, step: RequestedStep | OfferedStep) -> ConductorStep | None:
    """None leaves it to the agent, whose steps can never stand in for one of these."""
    interface = getattr(task.driver, step.interface, None)
    return steps_of(_CONTROL, flow).get(step.step) or steps_of(interface, flow).get(step.step)


def agent_offers(task: Task, flow: str) -> dict[str, OfferedStep]:
    """By title, the steps that the node's agent had at its last boot."""
    if not (task.driver.deploy and task.driver.deploy.has_agent):
        return {}
    return {step.title: step for step in agent_steps.last_seen(task.node.uuid, flow) if not find(task, flow, step)}


def describe(task: Task, flow: str) -> list[dict[str, Any]]:
    """Everything that the node can run in `flow`, as the API lists it."""
    owners = [*loader.present(task.driver), _CONTROL]
    own = [_describe_own(name, found, flow) for owner in owners for name, found in steps_of(owner, flow).items()]
    described = own + [_describe_offered(step, flow) for step in agent_offers(task, flow).values()]
    by_title = [(f"{each['interface']}.{each['step']}", each) for each in described]
    configured = step_policy.priorities(task, flow)
    return [
        each | {"priority": configured.get(title, each["priority"])}
        for title, each in by_title
        if not step_policy.forbidden_by(flow, title)
    ]


def _describe_own(name: str, found: ConductorStep, flow: str) -> dict[str, Any]:
    schema = found.spec.args.definition
    return {
        "interface": found.kind or ("power" if name in _POWER_STEPS else "deploy"),
        "step": name,
        "priority": found.spec.priorities[flow],
        "description": inspect.getdoc(found.method),
        "abortable": found.spec.abortable,
        "requires_ramdisk": found.spec.needs_ramdisk is True,
        "repeatable": found.spec.repeatable,
        "args": schema,
        "argsinfo": {
            argument: {"required": argument in schema.get("required", ()), "description": details.get("description")}
            for argument, details in schema.get("properties", {}).items()
        },
        "in_band": False,
        **found.spec.effects(found.kind, None).as_dict(),
        "effects_depend_on_args": found.spec.effects_depend_on_args,
    }


def _describe_offered(step: OfferedStep, flow: str) -> dict[str, Any]:
    return {
        "interface": step.interface,
        "step": step.step,
        "priority": step.priority,
        "description": None,
        "abortable": bool(step.abortable),
        "reboot_requested": bool(step.reboot_requested),
        "requires_ramdisk": True,
        "repeatable": flow == "clean",
        "args": None,
        "argsinfo": step.argsinfo or {},
        "in_band": True,
        **step.effects.as_dict(),
        "effects_depend_on_args": False,
    }
