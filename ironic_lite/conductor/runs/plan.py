"""Whether a requested list of steps can run, and the list that will."""

from typing import Any

import msgspec

from ironic_lite import errors, guard, states
from ironic_lite.conductor.runs import catalog, children, control_steps, step_policy
from ironic_lite.conductor.task import Task
from ironic_lite.drivers import loader, power
from ironic_lite.drivers.agent import versions
from ironic_lite.drivers.agent.steps import OfferedStep
from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.objects.runs import FlowName, StepList
from ironic_lite.objects.steps import PlannedStep, RequestedStep, StepEffects

# In a deployment the agent is stopped at this priority.
_AGENT_STOPS = 40


def check(task: Task, requested: list[RequestedStep], *, disable_ramdisk: bool) -> list[PlannedStep]:
    """Refuse whatever is known to be wrong, before anything happens. Returns the steps as far as they are known."""
    checked = []
    for step in requested:
        _check_allowed(task, step)
        if step.execute_on_child_nodes:
            for child in children.tasks_for(task, step):
                found = children.definition(child, step)
                _check_own(child, step, found)
                on_child = _planned(step, effects=found.effects(step.args))
                request = guard.requests.StepAsChild(on_child, has_begun=False)
                guard.require(guard.Situation(child.node, child.runs), request)
        else:
            _check_step(task, step, disable_ramdisk=disable_ramdisk)
        checked.append(_as_known_now(task, step))
    return checked


def _check_allowed(task: Task, step: RequestedStep) -> None:
    # A step that steers a flow works under any interface's name, so it is forbidden under all of them.
    found = catalog.find(task, task.flow, step)
    for kind in INTERFACE_KINDS if found and not found.kind else (step.interface,):
        if option := step_policy.forbidden_by(task.flow, f"{kind}.{step.step}"):
            raise errors.Invalid(f"The {task.flow} step {step.title} is forbidden by {option}.")


def _has_agent(task: Task) -> bool:
    if task.flow == FlowName.VERIFY:
        return False
    deploy = task.driver.deploy
    return deploy.deploys_with_agent if task.flow == FlowName.DEPLOY else deploy.has_agent


def _check_step(task: Task, step: RequestedStep, *, disable_ramdisk: bool) -> None:
    subject = f"{task.flow} step {step.title}"
    found = catalog.find(task, task.flow, step)
    if found:
        found.spec.args.check(step.args, f"arguments of the {subject}")
    elif not _has_agent(task) or not _agent_may_have(task, step):
        task.driver.require(step.interface)
        known = ", ".join(f"{each['interface']}.{each['step']}" for each in catalog.describe(task, task.flow))
        raise errors.Invalid(f"Node {task.node.label} has no {subject}. It has: {known}.")
    if runs_in_ramdisk(task, step) and (disable_ramdisk or not _has_agent(task)):
        cause = "disable_ramdisk is set" if _has_agent(task) else "the node's deploy interface runs no agent here"
        raise errors.Invalid(f"The {subject} needs the ramdisk, but {cause}.")
    _check_own(task, step, found)


def _check_own(task: Task, step: RequestedStep, found: catalog.ConductorStep | None) -> None:
    """What the node that the step runs on must allow."""
    if step.step == "power_off":
        if task.node.disable_power_off:
            raise errors.Invalid(f"The {task.flow} step {step.title} cannot run: the node has disable_power_off set.")
        task.driver.require("power")
        power.require_support(task, states.POWER_OFF)
    if found and found.kind:
        getattr(task.driver, found.kind).validate(task)
    if task.flow == FlowName.DEPLOY:
        _check_priority(step, found, runs_in_ramdisk(task, step))


def _agent_may_have(task: Task, step: RequestedStep) -> bool:
    """Agents put their steps on these two interfaces. For another, it must have been seen: a boot is costly."""
    return step.interface in ("deploy", "raid") or step.title in catalog.agent_offers(task, task.flow)


def _check_priority(step: RequestedStep, found: catalog.ConductorStep | None, in_ramdisk: bool) -> None:
    priority, default = step.priority or 0, found.spec.priorities["deploy"] if found else None
    if default and step.interface == "deploy":
        if priority not in (0, default):
            raise errors.Invalid(f"The deploy step {step.title} has the fixed priority {default}; 0 leaves it out.")
    elif default == 0 and priority == 0:
        raise errors.Invalid(f"The deploy step {step.title} would not run at priority 0. Give it a higher one.")
    elif in_ramdisk and 0 < priority <= _AGENT_STOPS:
        raise errors.Invalid(
            f"The deploy step {step.title} needs the agent, so its priority must be above {_AGENT_STOPS}."
        )


def runs_in_ramdisk(task: Task, step: RequestedStep) -> bool:
    if step.execute_on_child_nodes:
        return False
    found = catalog.find(task, task.flow, step)
    return not found or found.spec.runs_in_ramdisk(step.args)


def needs_agent(task: Task, wanted: StepList) -> bool:
    """Whether the list can be settled only once the agent has said what it offers."""
    return (wanted.automatic and _has_agent(task)) or any(runs_in_ramdisk(task, step) for step in wanted.requested)


def build(task: Task, wanted: StepList) -> list[PlannedStep]:
    """The steps still to run, in order. Raises if any requested one cannot."""
    for step in wanted.requested:
        _require_from_agent(task, step)
    requested = [_as_known_now(task, step) for step in wanted.requested]
    guard.require(guard.Situation(task.node, task.runs), guard.requests.Steps(requested))
    # After a hold, new steps replace the requested ones; those that run by themselves stay.
    automatic = wanted.kept if wanted.kept is not None else automatic_steps(task) if wanted.automatic else []
    if task.flow != FlowName.DEPLOY:
        return requested + automatic
    overridden = {step.title for step in requested}
    return _by_priority(requested + [step for step in automatic if step.title not in overridden])


def _by_priority(steps: list[PlannedStep]) -> list[PlannedStep]:
    return sorted((step for step in steps if (step.priority or 0) > 0), key=lambda step: -(step.priority or 0))


def _planned(step: RequestedStep, **details: Any) -> PlannedStep:
    return PlannedStep(**msgspec.structs.asdict(step) | details)


def _as_known_now(task: Task, step: RequestedStep) -> PlannedStep:
    if step.execute_on_child_nodes:
        effects = [children.definition(child, step).effects(step.args) for child in children.tasks_for(task, step)]
        return _planned(step, effects=StepEffects.combined(effects))
    if found := catalog.find(task, task.flow, step):
        is_core = task.flow == FlowName.DEPLOY and step.interface == "deploy" and found.spec.priorities["deploy"] > 0
        return _planned(step, abortable=found.spec.abortable, automatic=is_core, effects=found.effects(step.args))
    offered = catalog.agent_offers(task, task.flow).get(step.title)
    return _in_band(step, offered or OfferedStep(interface=step.interface, step=step.step))


def _in_band(step: RequestedStep, offered: OfferedStep) -> PlannedStep:
    return _planned(
        step,
        priority=offered.priority if step.priority is None else step.priority,
        in_band=True,
        abortable=bool(offered.abortable),
        reboot_requested=bool(offered.reboot_requested),
        effects=offered.effects,
    )


def _require_from_agent(task: Task, step: RequestedStep) -> None:
    """The agent is running, so what could only be guessed when the request came is now known."""
    flow = task.flow
    if not runs_in_ramdisk(task, step):
        return
    if catalog.find(task, flow, step):
        if step.step == "wait":
            control_steps.require_condition_support(task)
        return
    offers = catalog.agent_offers(task, flow)
    if step.title not in offers:
        version = task.node.agent.version
        too_old = flow != FlowName.CLEAN and not versions.has(version, f"{flow} steps")
        detail = (
            f"{flow} steps came in {versions.FEATURES[f'{flow} steps']}" if too_old else f"it has: {', '.join(offers)}"
        )
        raise errors.StepFailed(
            f"The agent (version {version or 'unknown'}) has no {flow} step {step.title}; {detail}."
        )
    arguments = offers[step.title].argsinfo or {}
    if missing := [name for name, info in arguments.items() if info.get("required") and name not in step.args]:
        raise errors.StepFailed(f"The agent's step {step.title} needs the arguments: {', '.join(missing)}.")
    if arguments and (unknown := [name for name in step.args if name not in arguments]):
        raise errors.StepFailed(f"The agent's step {step.title} does not take the arguments: {', '.join(unknown)}.")


def automatic_steps(task: Task) -> list[PlannedStep]:
    """Those that run by their own priority, or by one from the configuration."""
    flow, configured = task.flow, step_policy.priorities(task, task.flow)
    steps = []
    for interface in loader.present(task.driver):
        for name, found in catalog.steps_of(interface, flow).items():
            title = f"{interface.kind}.{name}"
            if priority := configured.get(title, found.spec.priorities[flow]):
                found.spec.args.check({}, f"arguments of the {flow} step {title}, which is to run by itself")
                details = {"priority": priority, "abortable": found.spec.abortable, "effects": found.effects({})}
                steps.append(_planned(RequestedStep(interface=interface.kind, step=name), **details))
    in_band = [
        _in_band(RequestedStep(interface=offered.interface, step=offered.step, priority=configured.get(title)), offered)
        for title, offered in (catalog.agent_offers(task, flow) if _has_agent(task) else {}).items()
    ]
    steps = [step for step in _by_priority(steps + in_band) if not step_policy.forbidden_by(flow, step.title)]
    for step in steps:
        step.automatic = True
        if flow == FlowName.DEPLOY and step.in_band and (step.priority or 0) <= _AGENT_STOPS:
            raise errors.StepFailed(
                f"The agent's step {step.title} has a priority at which the agent is already stopped."
            )
    if flow == FlowName.CLEAN and _has_agent(task):
        _check_cleaning(task, steps, configured)
    return steps


def _check_cleaning(task: Task, steps: list[PlannedStep], configured: dict[str, int]) -> None:
    """A node must not become available unwiped because its agent offered too little, or a name was mistyped."""
    running = {step.title for step in steps}
    for title in (title for title, priority in configured.items() if priority and title not in running):
        if title.startswith("deploy.erase"):
            raise errors.StepFailed(f"The configuration requires {title}, which the agent lacks or may not run.")
        task.node.note("step", f"The configuration gives {title} a priority, but this node cannot run it.", "WARNING")
    erases = [f"deploy.{name}" for name in step_policy.ERASE_STEPS]
    is_waived = all(configured.get(title) == 0 or step_policy.forbidden_by(task.flow, title) for title in erases)
    if not is_waived and not any(step.in_band for step in steps):
        raise errors.StepFailed(
            "The agent offers no step for automated cleaning, so the disks would not be erased. "
            "If that is meant, set automated_clean to false."
        )
