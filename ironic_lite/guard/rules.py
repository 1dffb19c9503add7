"""The rules. They read nothing but their arguments, and each is stated here alone."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import assert_never

from ironic_lite import errors, states
from ironic_lite.guard import requests
from ironic_lite.guard.situation import Situation
from ironic_lite.kinds import DRIVER_FIELDS, INTERFACE_FIELDS
from ironic_lite.objects.nodes import Node
from ironic_lite.objects.runs import FlowName, Run, WaitKind
from ironic_lite.objects.steps import PlannedStep


@dataclass(frozen=True)
class Refusal:
    # It gives the HTTP status. NodeLocked says that the same request may pass in a moment.
    error: type[errors.Error]
    reason: str


@dataclass(frozen=True)
class _Flag:
    """A flag of a node, and the events that are refused while it is set."""

    events: tuple[str, ...]
    error: type[errors.Error]
    reason: str


# If a node has several, the first that applies gives the answer.
_FLAGS = {
    "protected": _Flag(("delete", "rebuild"), errors.Forbidden, "is protected. Unset its protected flag first."),
    "retired": _Flag(("provide",), errors.Invalid, "is retired, so it cannot become available."),
    "maintenance": _Flag(
        ("deploy", "rebuild", "clean", "service", "rescue", "unrescue"),
        errors.Invalid,
        "is in maintenance. Unset that first.",
    ),
}
# The work that these start may switch the server off, whatever its steps are.
_EVENTS_THAT_CUT_POWER = ("deploy", "rebuild", "delete", "provide", "inspect", "rescue", "unrescue", "unservice")
# Running work reads these fields as it goes.
_WORK_INPUTS = frozenset({"instance_info", "instance_uuid", "conductor_group", "disable_power_off"})
_UNUSED_STATES = (states.ENROLL, states.MANAGEABLE, states.AVAILABLE, states.ADOPT_FAILED)
_DEPLOYED_STATES = (states.ACTIVE, states.RESCUE)
_REWIRABLE_STATES = (states.ENROLL, states.MANAGEABLE, states.INSPECTING, states.INSPECT_WAIT)


def admit(situation: Situation, request: requests.Request) -> Refusal | None:
    """Say why `request` may not start now, or None if it may. A request that needs the lease must also get that."""
    match request:
        case requests.Verb(event, steps):
            return _verb(situation, event, steps)
        case requests.Steps(steps):
            return _protected_data(situation.node, steps)
        case requests.StepAsChild(step, has_begun):
            return _step_as_child(situation, step, has_begun)
        case requests.Power(target):
            return _power(situation, target)
        case requests.PowerCutByRun():
            return _descendant_must_finish(situation, "Cutting the power")
        case requests.BootSettings(is_stored):
            return _boot_settings(situation, is_stored)
        case requests.Interruption(action):
            return _must_finish(situation, action) or _operation_pending(situation)
        case requests.ForcedAbort():
            return None if situation.runs else _conflict(situation.node, "has no unfinished run to abort.")
        case requests.Edit(changed):
            return _edit(situation, changed)
        case requests.Deletion():
            return _deletion(situation)
        case requests.Deallocation():
            return _deallocation(situation.node)
        case requests.Rewiring():
            return _rewiring(situation.node)
        case requests.AddressChange(noun, field):
            return _address_change(situation.node, noun, field)
        case _:
            assert_never(request)


def require(situation: Situation, request: requests.Request) -> None:
    if refusal := admit(situation, request):
        raise refusal.error(refusal.reason)


def verbs_barred_by(node: Node) -> dict[str, list[str]]:
    """For each flag that the node has set, the verbs that it rules out."""
    spelling = {verb.event: name for name, verb in states.VERBS.items()}
    return {name: [spelling[event] for event in flag.events] for name, flag in _FLAGS.items() if getattr(node, name)}


def _conflict(node: Node, predicate: str) -> Refusal:
    return Refusal(errors.Conflict, f"Node {node.label} {predicate}")


def _locked(node: Node) -> Refusal | None:
    return Refusal(errors.NodeLocked, node.lock_message) if node.reservation else None


# Steps that must finish


def _step_that_must_finish(run: Run | None) -> PlannedStep | None:
    step = run.current_step if run else None
    return step if step and step.effects.must_finish else None


def _would_cut_short(action: str, step: PlannedStep, where: Node, owner: Node) -> Refusal:
    return Refusal(
        errors.Conflict,
        f"The step {step.title} must finish on node {where.label}. {action} now could damage the server. "
        f"Try again when the step has ended. If it hangs, force an abort on node {owner.label}.",
    )


def _must_finish(situation: Situation, action: str) -> Refusal | None:
    """A step of the node's own run, or one that its parent's run is running on it."""
    node = situation.node
    if step := _step_that_must_finish(situation.provisioning):
        return _would_cut_short(action, step, node, node)
    for parent in situation.ancestors[:1]:
        if (step := _step_that_must_finish(parent.provisioning)) and step.runs_on_child(node.uuid):
            return _would_cut_short(action, step, node, parent.node)
    return None


def _descendant_must_finish(situation: Situation, action: str) -> Refusal | None:
    """A child, such as a smart NIC, has its power from its parent."""
    for child in situation.busy_descendants:
        if step := _step_that_must_finish(child.provisioning):
            return _would_cut_short(action, step, child.node, child.node)
    return None


def _ancestor_changes_power(situation: Situation, steps: Sequence[PlannedStep]) -> Refusal | None:
    if any(step.effects.must_finish for step in steps):
        for ancestor in situation.ancestors:
            if ancestor.operation and ancestor.operation.flow == FlowName.POWER:
                return _conflict(ancestor.node, f"is changing its power state, and {situation.node.label} is in it.")
    return None


def _descendant_has_plans(situation: Situation, action: str) -> Refusal | None:
    """Power requests take a while, and a step that a child has planned could start meanwhile."""
    for child in situation.busy_descendants:
        for step in child.provisioning.remaining_steps if child.provisioning else ():
            if step.effects.must_finish and child.node.provision_state in states.BUSY:
                return _would_cut_short(action, step, child.node, child.node)
    return None


# Requests


def _operation_pending(situation: Situation, *, except_power: bool = False) -> Refusal | None:
    node, operation = situation.node, situation.operation
    if operation is None:
        return None
    if operation.flow != FlowName.POWER:
        reason = f"Node {node.label} is still busy with {operation.state.summary}. Try again when that is done."
        return Refusal(errors.NodeLocked, reason)
    if except_power:
        return None
    # A request that is in a conductor's hands ends soon, and is worth waiting for. A shutdown may take minutes.
    return _locked(node) or _conflict(node, "is still changing its power state. Try again when that is done.")


def _verb(situation: Situation, event: str, steps: Sequence[PlannedStep]) -> Refusal | None:
    node, state = situation.node, situation.node.provision_state
    # An abort cuts nothing short: it waits for a step that is not abortable.
    is_abort = event == "abort" and state != states.SERVICE_FAILED
    is_possible = state not in states.RUNNING and states.can(state, event)
    action = f"The request to {'undeploy' if event == 'delete' else event}"
    if (state in states.RUNNING or (is_possible and not is_abort)) and (refusal := _must_finish(situation, action)):
        return refusal
    if state in states.RUNNING:
        return _conflict(node, f'is busy in state "{state}". Try again when it has left that state.')
    if not is_possible:
        ways_out = ", ".join(states.verbs_from(state))
        reason = f'Node {node.label} cannot {event} in state "{state}". From there it can: {ways_out}.'
        return Refusal(errors.Invalid, reason)
    if is_abort:
        return None
    for name, flag in _FLAGS.items():
        if getattr(node, name) and event in flag.events:
            return Refusal(flag.error, f"Node {node.label} {flag.reason}")
    returns_to_instance = event in ("abort", "unservice")
    if returns_to_instance and node.maintenance:
        return _conflict(node, "is in maintenance. Unset that before it returns to its instance.")
    cuts_power = (
        returns_to_instance or event in _EVENTS_THAT_CUT_POWER or any(step.effects.stops_instance for step in steps)
    )
    return (
        _protected_data(node, steps)
        or _operation_pending(situation)
        or _ancestor_changes_power(situation, steps)
        or (_descendant_has_plans(situation, action) if cuts_power else None)
    )


def _protected_data(node: Node, steps: Sequence[PlannedStep]) -> Refusal | None:
    for step in steps if node.protected else ():
        if step.effects.destroys_data:
            reason = f"Node {node.label} is protected, and the step {step.title} destroys data. Unset the flag first."
            return Refusal(errors.Forbidden, reason)
    return None


def _step_as_child(situation: Situation, step: PlannedStep, has_begun: bool) -> Refusal | None:
    node = situation.node
    if node.provision_state in states.BUSY:
        return _conflict(node, f'is busy in state "{node.provision_state}", so its parent cannot run a step on it.')
    if has_begun:
        # It must be let finish whatever flag has been set since.
        return None
    if node.maintenance:
        return Refusal(errors.Invalid, f"The child node {node.label} {_FLAGS['maintenance'].reason}")
    return (
        _protected_data(node, [step])
        or _operation_pending(situation)
        or (_descendant_has_plans(situation, f"The step {step.title}") if step.effects.stops_instance else None)
    )


def _power(situation: Situation, target: str) -> Refusal | None:
    node, run = situation.node, situation.provisioning
    action = f'The request "{target}"'
    if node.disable_power_off and target in states.POWER_OFF_TARGETS:
        return _conflict(node, f'has disable_power_off set, which rules out "{target}".')
    if target != states.POWER_ON and (
        refusal := _must_finish(situation, action) or _descendant_has_plans(situation, action)
    ):
        return refusal
    if node.provision_state in (states.CLEANING, states.CLEAN_WAIT):
        reason = f"Node {node.label} is being cleaned, which a power change would break. Abort that first."
        return Refusal(errors.Invalid, reason)
    if target in states.POWER_OFF_TARGETS and run and _would_power_on_again(node, run):
        return _conflict(
            node, f'is in "{node.provision_state}", and that work would switch it on again. Abort the work first.'
        )
    # A new power request takes the place of a shutdown that is still awaited.
    return _operation_pending(situation, except_power=True)


def _would_power_on_again(node: Node, run: Run) -> bool:
    if node.provision_state not in states.RUNNING | states.WAITING:
        return False
    if run.state.waiting and run.state.waiting.kind is WaitKind.POWER_STATE:
        # The step waits for just such a request.
        return False
    if run.flow == FlowName.SERVICE:
        is_planned = bool(run.state.steps)
        uses_power = any(step.effects.stops_instance for step in run.remaining_steps)
        return not is_planned or uses_power or node.ramdisk.purpose is not None
    return run.flow not in (FlowName.VERIFY, FlowName.ADOPT)


def _boot_settings(situation: Situation, is_stored: bool) -> Refusal | None:
    node = situation.node
    if refusal := _must_finish(situation, "A change of the boot settings"):
        return refusal
    if node.provision_state in states.RUNNING | states.WAITING:
        return _conflict(node, f'is in "{node.provision_state}". Try again when that is over.')
    return _operation_pending(situation, except_power=not is_stored)


def _edit(situation: Situation, changed: Set[str]) -> Refusal | None:
    """A field that is not named here may be edited at any moment."""
    node, state = situation.node, situation.node.provision_state
    held_by = node.stored("instance_uuid")
    if "instance_uuid" in changed and held_by and node.instance_uuid:
        return _conflict(node, f"already belongs to the instance {held_by}.")
    in_use = state in states.BUSY and state not in states.HELD
    freeing = changed == {"instance_uuid"} and node.maintenance and not node.instance_uuid
    if (changed & DRIVER_FIELDS and state in states.BUSY) or (changed & _WORK_INPUTS and in_use and not freeing):
        name = min(changed & (DRIVER_FIELDS | _WORK_INPUTS))
        return Refusal(errors.Conflict, f'The field "{name}" of node {node.label} cannot change in state "{state}".')
    if changed & {"parent_node", *DRIVER_FIELDS} and (refusal := _must_finish(situation, "This change")):
        return refusal
    if changed & DRIVER_FIELDS and (refusal := _driver_change(node, changed)):
        return refusal
    if "protected" in changed and node.protected and state not in _DEPLOYED_STATES:
        return Refusal(errors.Conflict, f'Only a deployed node can be protected, and {node.label} is "{state}".')
    if "protected" in changed and node.protected and (refusal := _parent_destroys_data(situation)):
        return refusal
    if "retired" in changed and node.retired and state == states.AVAILABLE:
        return _conflict(node, "is available. Move it to manageable before retiring it.")
    has_instance = node.instance_uuid and state not in _UNUSED_STATES
    if "resource_class" in changed and node.stored("resource_class") and has_instance:
        reason = f"The resource_class of node {node.label} cannot change while it has an instance."
        return Refusal(errors.Conflict, reason)
    return None


def _parent_destroys_data(situation: Situation) -> Refusal | None:
    for parent in situation.ancestors[:1]:
        step = parent.provisioning.current_step if parent.provisioning else None
        if step and step.effects.destroys_data and step.runs_on_child(situation.node.uuid):
            return _conflict(situation.node, f"cannot be protected while its parent runs the step {step.title} on it.")
    return None


def _driver_change(node: Node, changed: Set[str]) -> Refusal | None:
    if refusal := _locked(node):
        return refusal
    if node.console_enabled and changed & {"driver", "console_interface"}:
        return Refusal(errors.Conflict, f"Disable the console of node {node.label} before changing what provides it.")
    if node.provision_state in _DEPLOYED_STATES and not node.maintenance and changed & set(INTERFACE_FIELDS):
        return _conflict(node, "is deployed. Put it in maintenance to change its interfaces.")
    return None


def _deletion(situation: Situation) -> Refusal | None:
    node = situation.node
    if node.protected:
        return Refusal(errors.Forbidden, f"Node {node.label} {_FLAGS['protected'].reason}")
    if refusal := _must_finish(situation, "Deleting the node"):
        return refusal
    if not node.maintenance and (node.instance_uuid or node.provision_state not in _UNUSED_STATES):
        state = node.provision_state
        holds = f"belongs to the instance {node.instance_uuid}" if node.instance_uuid else f'is "{state}"'
        return _conflict(node, f"{holds}. To delete it all the same, put it in maintenance.")
    return _locked(node) or (None if node.maintenance else _operation_pending(situation))


def _deallocation(node: Node) -> Refusal | None:
    state = node.provision_state
    if not node.maintenance and (state in states.BUSY or state in _DEPLOYED_STATES):
        return _conflict(node, f'is "{state}", so it keeps its allocation. Undeploy it, or put it in maintenance.')
    return None


def _rewiring(node: Node) -> Refusal | None:
    if not node.maintenance and node.provision_state not in _REWIRABLE_STATES:
        advice = "Make it manageable, or put it in maintenance, to change how it is wired."
        return _conflict(node, f'is "{node.provision_state}". {advice}')
    return _locked(node)


def _address_change(node: Node, noun: str, field: str) -> Refusal | None:
    if refusal := _locked(node):
        return refusal
    if not node.maintenance and (node.instance_uuid or node.provision_state == states.ACTIVE):
        return _conflict(node, f"has an instance. Put it in maintenance to change a {noun}'s {field}.")
    return None
