"""Which steps a node has, whether a requested list can run, and the list that will."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from ironic_lite import errors
from ironic_lite.conductor import children, control_steps
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers import loader
from ironic_lite.drivers.agent import steps as agent_steps
from ironic_lite.drivers.agent import versions
from ironic_lite.drivers.noop import Absent
from ironic_lite.drivers.steps import FLOWS, Outcome, StepSpec, declared
from ironic_lite.schemas import Schema

# A step in a list: interface, step, args, and what planning adds.
Step = dict[str, Any]

_CONTROL = control_steps.ControlSteps()
_ERASE_STEPS = ("erase_devices", "erase_devices_metadata")
# In a deployment the agent is stopped at this priority.
_AGENT_STOPS = 40
_ON_CHILDREN = StepSpec(dict.fromkeys(FLOWS, 0), Schema({}), abortable=False, needs_ramdisk=False, repeatable=False)


@dataclass(frozen=True)
class Definition:
    """A step that runs on the conductor."""

    method: Callable[..., Outcome]
    spec: StepSpec

    def needs_ramdisk(self, step: Step) -> bool:
        needs = self.spec.needs_ramdisk
        return needs(step["args"]) if callable(needs) else needs


@cache
def _declared(owner: Any, flow: str) -> dict[str, Definition]:
    specs = {} if owner is None or isinstance(owner, Absent) else declared(type(owner), "step_spec")
    return {name: Definition(getattr(owner, name), spec) for name, spec in specs.items() if flow in spec.priorities}


def definition_of(task: Task, flow: str, step: Step) -> Definition | None:
    """None leaves it to the agent, whose steps can never stand in for one of these."""
    if step.get("execute_on_child_nodes"):
        return Definition(lambda parent, **_: _run_on_children(parent, flow, step), _ON_CHILDREN)
    interface = getattr(task.driver, step["interface"], None)
    return _declared(_CONTROL, flow).get(step["step"]) or _declared(interface, flow).get(step["step"])


def _for_child(child: Task, flow: str, step: Step) -> Definition:
    found = definition_of(child, flow, step | {"execute_on_child_nodes": False})
    if not found or found.needs_ramdisk(step) or step["step"] in ("hold", "pause", "wait"):
        raise errors.Invalid(f"The child node {child.node.label} has no out-of-band {flow} step {title(step)}.")
    found.spec.args.check(step["args"], f"arguments of the {flow} step {title(step)}")
    return found


def _run_on_children(parent: Any, flow: str, step: Step) -> Outcome:
    return children.run(parent, step, lambda child: _for_child(child, flow, step).method(child, **step["args"]))


def title(step: Step) -> str:
    return f"{step['interface']}.{step['step']}"


def describe(task: Task, flow: str) -> list[dict[str, Any]]:
    """Everything that the node can run in `flow`, with the agent's steps as last seen."""
    owners = [
        *((interface.kind, interface) for interface in loader.present(task.driver)),
        ("deploy", _CONTROL),
    ]
    own = [
        {
            "interface": "power" if name in ("power_on", "power_off", "reboot") else kind,
            "step": name,
            "priority": found.spec.priorities[flow],
            "description": inspect.getdoc(found.method),
            "abortable": found.spec.abortable,
            "requires_ramdisk": found.spec.needs_ramdisk is True,
            "repeatable": found.spec.repeatable,
            "args": found.spec.args.definition,
            "argsinfo": {
                argument: {
                    "required": argument in found.spec.args.definition.get("required", ()),
                    "description": schema.get("description"),
                }
                for argument, schema in found.spec.args.definition.get("properties", {}).items()
            },
            "in_band": False,
        }
        for kind, owner in owners
        for name, found in _declared(owner, flow).items()
    ]
    in_band = {"description": None, "requires_ramdisk": True, "repeatable": flow == "clean", "args": None}
    return own + [
        {"argsinfo": step.get("argsinfo") or {}} | _from_agent(step) | in_band for step in _agent_offers(task, flow)
    ]


def _agent_offers(task: Task, flow: str) -> list[Step]:
    if not (task.driver.deploy and task.driver.deploy.has_agent):
        return []
    return [step for step in agent_steps.last_seen(task.node.uuid, flow) if not definition_of(task, flow, step)]


def _from_agent(offered: Step) -> Step:
    return {
        "interface": offered["interface"],
        "step": offered["step"],
        "priority": offered.get("priority", 0),
        "abortable": bool(offered.get("abortable")),
        "reboot_requested": bool(offered.get("reboot_requested")),
        "in_band": True,
    }


def check(task: Task, flow: str, requested: list[Step], *, disable_ramdisk: bool) -> None:
    """Refuse whatever is known to be wrong, before anything happens."""
    deploy = task.driver.deploy
    has_agent = deploy.deploys_with_agent if flow == "deploy" else deploy.has_agent
    for step in requested:
        subject = f"{flow} step {title(step)}"
        found = definition_of(task, flow, step)
        if found:
            found.spec.args.check(step["args"], f"arguments of the {subject}")
        elif not has_agent or not _agent_may_have(task, flow, step):
            task.driver.require(step["interface"])
            known = ", ".join(map(title, describe(task, flow)))
            raise errors.Invalid(f"Node {task.node.label} has no {subject}. It has: {known}.")
        in_ramdisk = not found or found.needs_ramdisk(step)
        if in_ramdisk and (disable_ramdisk or not has_agent):
            cause = "disable_ramdisk is set" if has_agent else "the node's deploy interface runs no agent here"
            raise errors.Invalid(f"The {subject} needs the ramdisk, but {cause}.")
        if step.get("execute_on_child_nodes"):
            for child in children.chosen(task.node, step):
                own = step | {"execute_on_child_nodes": False}
                _for_child(seen := task.leases.shared(child.uuid), flow, own)
                check(seen, flow, [own], disable_ramdisk=True)
            continue
        if step["step"] == "power_off" and task.node.disable_power_off:
            raise errors.Invalid(f"The {subject} cannot run: the node has disable_power_off set.")
        if found and step["step"] not in _declared(_CONTROL, flow):
            getattr(task.driver, step["interface"]).validate(task)
        if flow == "deploy":
            _check_priority(step, found, in_ramdisk)


def _agent_may_have(task: Task, flow: str, step: Step) -> bool:
    """Agents put their steps on these two interfaces. For another, it must have been seen: a boot is costly."""
    return step["interface"] in ("deploy", "raid") or title(step) in map(title, _agent_offers(task, flow))


def _check_priority(step: Step, found: Definition | None, in_ramdisk: bool) -> None:
    priority, default = step["priority"], found.spec.priorities["deploy"] if found else None
    if default and step["interface"] == "deploy":
        if priority not in (0, default):
            raise errors.Invalid(f"The deploy step {title(step)} has the fixed priority {default}; 0 leaves it out.")
    elif default == 0 and priority == 0:
        raise errors.Invalid(f"The deploy step {title(step)} would not run at priority 0. Give it a higher one.")
    elif in_ramdisk and 0 < priority <= _AGENT_STOPS:
        raise errors.Invalid(
            f"The deploy step {title(step)} needs the agent, so its priority must be above {_AGENT_STOPS}."
        )


def needs_agent(task: Task, requested: list[Step]) -> bool:
    """Whether the list can be settled only once the agent has said what it offers."""
    work, deploy = task.node.work, task.driver.deploy
    if work["automatic"] and (deploy.deploys_with_agent if work["flow"] == "deploy" else deploy.has_agent):
        return True
    definitions = [(step, definition_of(task, work["flow"], step)) for step in requested]
    return any(not found or found.needs_ramdisk(step) for step, found in definitions)


def build(task: Task) -> list[Step]:
    """The steps still to run, in order. Raises if any requested one cannot."""
    work = task.node.work
    flow = work["flow"]
    requested = [_resolve(task, flow, step) for step in work["requested"]]
    # After a hold, new steps replace the requested ones; those that run by themselves stay.
    automatic = work["kept"] if "kept" in work else _automatic(task, flow) if work["automatic"] else []
    if flow != "deploy":
        return requested + automatic
    overridden = set(map(title, requested))
    steps = requested + [step for step in automatic if title(step) not in overridden]
    return sorted((step for step in steps if step["priority"]), key=lambda step: -step["priority"])


def _resolve(task: Task, flow: str, step: Step) -> Step:
    if found := definition_of(task, flow, step):
        if step["step"] == "wait" and control_steps.asks_agent(step["args"]):
            control_steps.require_condition_support(task, flow)
        is_core = flow == "deploy" and step["interface"] == "deploy" and found.spec.priorities[flow] > 0
        return {"priority": 0} | step | {"abortable": found.spec.abortable, "automatic": is_core}
    offers = {title(offered): offered for offered in _agent_offers(task, flow)}
    if title(step) not in offers:
        version = task.node.agent.get("version")
        too_old = flow != "clean" and not versions.has(version, f"{flow} steps")
        detail = (
            f"{flow} steps came in {versions.FEATURES[f'{flow} steps']}" if too_old else f"it has: {', '.join(offers)}"
        )
        raise errors.StepFailed(
            f"The agent (version {version or 'unknown'}) has no {flow} step {title(step)}; {detail}."
        )
    offered = offers[title(step)]
    arguments = offered.get("argsinfo") or {}
    if missing := [name for name, info in arguments.items() if info.get("required") and name not in step["args"]]:
        raise errors.StepFailed(f"The agent's step {title(step)} needs the arguments: {', '.join(missing)}.")
    if arguments and (unknown := [name for name in step["args"] if name not in arguments]):
        raise errors.StepFailed(f"The agent's step {title(step)} does not take the arguments: {', '.join(unknown)}.")
    return _from_agent(offered) | step


def _automatic(task: Task, flow: str) -> list[Step]:
    steps: list[Step] = [
        {
            "interface": interface.kind,
            "step": name,
            "priority": found.spec.priorities[flow],
            "abortable": found.spec.abortable,
        }
        for interface in loader.present(task.driver)
        for name, found in _declared(interface, flow).items()
    ]
    if needs_agent(task, []):
        in_band = [_from_agent(step) for step in _agent_offers(task, flow)]
        if flow == "clean":
            _apply_erase_priorities(in_band)
        elif late := [title(step) for step in in_band if 0 < step["priority"] <= _AGENT_STOPS]:
            raise errors.StepFailed(f"The agent's step {late[0]} has a priority at which the agent is already stopped.")
        steps += in_band
    chosen = [step | {"args": {}, "automatic": True} for step in steps if step["priority"] > 0]
    return sorted(chosen, key=lambda step: -step["priority"])


def _apply_erase_priorities(in_band: list[Step]) -> None:
    """Also makes sure that a node cannot become available unwiped because its agent offered too little."""
    configured = {name: CONF.deploy[f"{name}_priority"] for name in _ERASE_STEPS}
    for step in in_band:
        if configured.get(step["step"]) is not None:
            step["priority"] = configured[step["step"]]
    running = {step["step"] for step in in_band if step["priority"] > 0}
    if missing := [name for name, priority in configured.items() if priority and name not in running]:
        raise errors.StepFailed(f"The agent does not offer {missing[0]}, which the configuration requires.")
    if not running and set(configured.values()) != {0}:
        raise errors.StepFailed(
            "The agent offers no step for automated cleaning, so the disks would not be erased. "
            "If that is meant, set automated_clean to false."
        )
