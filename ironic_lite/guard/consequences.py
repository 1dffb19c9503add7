"""What a request would do to a server if it were admitted, so that a person can be told before they ask."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ironic_lite import states
from ironic_lite.guard import requests
from ironic_lite.guard.situation import Situation
from ironic_lite.objects.nodes import Node
from ironic_lite.objects.steps import PlannedStep, StepEffects

_WITH_INSTANCE = frozenset(
    {states.ACTIVE, states.ERROR, states.ADOPTING, states.ADOPT_FAILED}
    | {states.SERVICING, states.SERVICE_WAIT, states.SERVICE_HOLD, states.SERVICE_FAILED}
    | {states.RESCUE, states.RESCUING, states.RESCUE_WAIT, states.RESCUE_FAILED}
    | {states.UNRESCUING, states.UNRESCUE_FAILED}
)


class CautionKind(enum.StrEnum):
    IN_USE = "in use"
    PROTECTED = "protected"
    MAINTENANCE = "maintenance"
    WORK_RUNNING = "work running"
    STEPS_DROPPED = "steps dropped"
    INSTANCE_STAYS_DOWN = "instance stays down"
    REBOOTS = "reboots"
    CHILDREN = "children"
    RECENT_POWER_REQUEST = "recent power request"


@dataclass(frozen=True)
class Caution:
    kind: CautionKind
    # It does not name the node, so that a client can show it once for many nodes.
    text: str


@dataclass(frozen=True)
class Consequences:
    effects: StepEffects
    # The steps that the request sets going.
    steps: Sequence[PlannedStep]
    cautions: Sequence[Caution]


def has_instance(node: Node) -> bool:
    return node.provision_state in _WITH_INSTANCE


def why_instance_is_down(node: Node) -> str | None:
    """It completes "the instance is down: ...". None if there is no instance, or nothing has stopped it."""
    if not has_instance(node):
        return None
    if node.power_state == states.POWER_OFF:
        return "the server is off"
    return "the server has been booted into the agent's ramdisk" if node.ramdisk.purpose else None


def foresee(situation: Situation, request: requests.Verb | requests.Power | requests.Edit) -> Consequences:
    """For a power request, a change of maintenance, and the verbs service, unservice, unhold and abort."""
    node, run = situation.node, situation.provisioning
    steps: Sequence[PlannedStep] = ()
    effects = StepEffects()
    match request:
        case requests.Power(target):
            effects = StepEffects(stops_instance=target != states.POWER_ON)
            own = list(_of_power(situation, effects))
        case requests.Verb(event, requested):
            # The first of the remaining steps is the hold itself.
            steps = run.remaining_steps[1:] if event == "unhold" and run else requested
            effects = StepEffects.combined([step.effects for step in steps])
            own = list(_of_verb(situation, event))
        case _:
            own = list(_of_maintenance(situation))
    is_edit = isinstance(request, requests.Edit)
    return Consequences(effects, steps, own if is_edit else [*_of_node(node), *own])


def _because(reason: str | None) -> str:
    return f": {reason[:500].rstrip('.')}." if reason else "."


def _of_node(node: Node) -> Iterator[Caution]:
    if has_instance(node):
        yield Caution(CautionKind.IN_USE, "The server is deployed, and may be in use.")
    if node.protected:
        yield Caution(CautionKind.PROTECTED, f"The node is protected{_because(node.protected_reason)}")
    if node.maintenance:
        yield Caution(CautionKind.MAINTENANCE, f"The node is in maintenance{_because(node.maintenance_reason)}")


def _work(situation: Situation) -> str | None:
    """The start of a sentence about the provisioning run, if there is one."""
    run = situation.provisioning
    if run is None:
        return None
    if situation.node.is_held:
        return f"A {run.flow} run is on hold"
    return f"A {run.flow} run is under way" + (f", in the step {run.current_step.title}" if run.current_step else "")


def _of_power(situation: Situation, effects: StepEffects) -> Iterator[Caution]:
    if work := _work(situation):
        yield Caution(CautionKind.WORK_RUNNING, f"{work}. A change of the power may make it fail.")
    if effects.stops_instance and situation.busy_descendants:
        yield Caution(CautionKind.CHILDREN, "Work is under way on a child node, which has its power from this one.")


def _of_maintenance(situation: Situation) -> Iterator[Caution]:
    node = situation.node
    if node.maintenance:
        reason = _because(node.maintenance_reason)
        yield Caution(CautionKind.MAINTENANCE, f"This takes the place of the present maintenance{reason}")
    elif work := _work(situation):
        yield Caution(CautionKind.WORK_RUNNING, f"{work}. Maintenance does not stop it: it goes on.")


def _titles(steps: Sequence[PlannedStep]) -> str:
    return ", ".join(step.title for step in steps)


def _of_verb(situation: Situation, event: str) -> Iterator[Caution]:
    node, run = situation.node, situation.provisioning
    step = run.current_step if run else None
    to_come = run.remaining_steps[1 if step else 0 :] if run else []
    if event == "abort":
        if step and not node.is_held:
            waits = step.effects.must_finish or not step.abortable
            ending = "The abort waits until it has ended" if waits else "It is given up at once"
            yield Caution(CautionKind.WORK_RUNNING, f"The step {step.title} is running. {ending}.")
        if to_come:
            yield Caution(CautionKind.STEPS_DROPPED, f"These steps will not run: {_titles(to_come)}.")
        if why_instance_is_down(node):
            yield Caution(CautionKind.INSTANCE_STAYS_DOWN, "The instance is down, and an abort does not start it.")
    elif event == "service" and (dropped := [step for step in to_come if not step.automatic]):
        yield Caution(CautionKind.STEPS_DROPPED, f"The new steps replace those still to come: {_titles(dropped)}.")
    elif event in ("unservice", "unhold") and has_instance(node) and node.ramdisk.purpose:
        when = "After the last step, the" if to_come else "The"
        yield Caution(CautionKind.REBOOTS, f"{when} server leaves the ramdisk, and returns to its instance.")
