"""Power states, provision states, and the only table of transitions between the latter."""

from typing import NamedTuple

from automaton import exceptions, machines

from ironic_lite import errors

POWER_ON = "power on"
POWER_OFF = "power off"
REBOOT = "rebooting"
SOFT_POWER_OFF = "soft power off"
SOFT_REBOOT = "soft rebooting"
POWER_OFF_TARGETS = (POWER_OFF, SOFT_POWER_OFF)
SOFT_POWER_TARGETS = (SOFT_POWER_OFF, SOFT_REBOOT)

ENROLL = "enroll"
VERIFYING = "verifying"
MANAGEABLE = "manageable"
AVAILABLE = "available"
ACTIVE = "active"
ERROR = "error"
DELETING = "deleting"
INSPECTING, INSPECT_WAIT, INSPECT_FAILED = "inspecting", "inspect wait", "inspect failed"
CLEANING, CLEAN_WAIT, CLEAN_HOLD, CLEAN_FAILED = "cleaning", "clean wait", "clean hold", "clean failed"
DEPLOYING, DEPLOY_WAIT, DEPLOY_HOLD = "deploying", "wait call-back", "deploy hold"
DEPLOY_FAILED = "deploy failed"
SERVICING, SERVICE_WAIT, SERVICE_HOLD = "servicing", "service wait", "service hold"
SERVICE_FAILED = "service failed"
RESCUE, RESCUING, RESCUE_WAIT, RESCUE_FAILED = "rescue", "rescuing", "rescue wait", "rescue failed"
UNRESCUING, UNRESCUE_FAILED = "unrescuing", "unrescue failed"
ADOPTING, ADOPT_FAILED = "adopting", "adopt failed"

# state: {event: next state}
_TRANSITIONS = {
    ENROLL: {"manage": VERIFYING},
    VERIFYING: {"done": MANAGEABLE, "fail": ENROLL},
    MANAGEABLE: {"provide": CLEANING, "clean": CLEANING, "inspect": INSPECTING, "adopt": ADOPTING},
    AVAILABLE: {"deploy": DEPLOYING, "manage": MANAGEABLE},
    ACTIVE: {"rebuild": DEPLOYING, "delete": DELETING, "rescue": RESCUING, "service": SERVICING},
    ERROR: {"rebuild": DEPLOYING, "delete": DELETING},
    DELETING: {"clean": CLEANING, "fail": ERROR},
    INSPECTING: {"done": MANAGEABLE, "wait": INSPECT_WAIT, "fail": INSPECT_FAILED},
    INSPECT_WAIT: {"resume": INSPECTING, "fail": INSPECT_FAILED, "abort": INSPECT_FAILED},
    INSPECT_FAILED: {"manage": MANAGEABLE, "inspect": INSPECTING},
    CLEANING: {
        "done": AVAILABLE,
        "manage": MANAGEABLE,
        "wait": CLEAN_WAIT,
        "hold": CLEAN_HOLD,
        "fail": CLEAN_FAILED,
    },
    CLEAN_WAIT: {"resume": CLEANING, "fail": CLEAN_FAILED, "abort": CLEAN_FAILED},
    CLEAN_HOLD: {"unhold": CLEANING, "clean": CLEANING, "abort": CLEAN_FAILED},
    CLEAN_FAILED: {"manage": MANAGEABLE},
    DEPLOYING: {"done": ACTIVE, "wait": DEPLOY_WAIT, "hold": DEPLOY_HOLD, "fail": DEPLOY_FAILED},
    DEPLOY_WAIT: {"resume": DEPLOYING, "fail": DEPLOY_FAILED, "abort": DEPLOY_FAILED, "delete": DELETING},
    DEPLOY_HOLD: {"unhold": DEPLOYING, "deploy": DEPLOYING, "abort": DEPLOY_FAILED, "delete": DELETING},
    DEPLOY_FAILED: {"deploy": DEPLOYING, "rebuild": DEPLOYING, "delete": DELETING},
    SERVICING: {"done": ACTIVE, "wait": SERVICE_WAIT, "hold": SERVICE_HOLD, "fail": SERVICE_FAILED},
    SERVICE_WAIT: {"resume": SERVICING, "fail": SERVICE_FAILED, "abort": SERVICE_FAILED, "delete": DELETING},
    SERVICE_HOLD: {"unhold": SERVICING, "service": SERVICING, "abort": SERVICE_FAILED, "delete": DELETING},
    SERVICE_FAILED: {
        "service": SERVICING,
        "abort": SERVICING,
        "unservice": SERVICING,
        "rescue": RESCUING,
        "delete": DELETING,
    },
    RESCUING: {"done": RESCUE, "wait": RESCUE_WAIT, "fail": RESCUE_FAILED},
    RESCUE_WAIT: {"resume": RESCUING, "fail": RESCUE_FAILED, "abort": RESCUE_FAILED, "delete": DELETING},
    RESCUE: {"rescue": RESCUING, "unrescue": UNRESCUING, "delete": DELETING},
    RESCUE_FAILED: {"rescue": RESCUING, "unrescue": UNRESCUING, "delete": DELETING},
    UNRESCUING: {"done": ACTIVE, "fail": UNRESCUE_FAILED},
    UNRESCUE_FAILED: {"rescue": RESCUING, "unrescue": UNRESCUING, "delete": DELETING},
    ADOPTING: {"done": ACTIVE, "fail": ADOPT_FAILED},
    ADOPT_FAILED: {"adopt": ADOPTING, "manage": MANAGEABLE},
}

STABLE = frozenset({ENROLL, MANAGEABLE, AVAILABLE, ACTIVE, ERROR, RESCUE})
WAITING = frozenset(state for state, events in _TRANSITIONS.items() if "resume" in events)
HELD = frozenset(state for state, events in _TRANSITIONS.items() if "unhold" in events)
RUNNING = frozenset(state for state, events in _TRANSITIONS.items() if "fail" in events) - WAITING
BUSY = RUNNING | WAITING | HELD
# States in which an agent may look its node up.
WITH_AGENT = WAITING | HELD | {_TRANSITIONS[state]["resume"] for state in WAITING}


class Verb(NamedTuple):
    event: str
    since: int


# What a user may ask for, with the microversion that brought it.
VERBS = {
    "active": Verb("deploy", 1),
    "rebuild": Verb("rebuild", 1),
    "deleted": Verb("delete", 1),
    "manage": Verb("manage", 4),
    "provide": Verb("provide", 4),
    "inspect": Verb("inspect", 6),
    "abort": Verb("abort", 13),
    "clean": Verb("clean", 15),
    "adopt": Verb("adopt", 17),
    "rescue": Verb("rescue", 38),
    "unrescue": Verb("unrescue", 38),
    "deploy": Verb("deploy", 73),
    "undeploy": Verb("delete", 73),
    "unhold": Verb("unhold", 85),
    "service": Verb("service", 87),
    "unservice": Verb("unservice", 87),
}

MACHINE = machines.FiniteMachine.build(
    [{"name": state, "next_states": events} for state, events in _TRANSITIONS.items()]
)
MACHINE.freeze()


def follow(state: str, event: str) -> str:
    """The state that `event` leads to."""
    machine = MACHINE.copy(shallow=True)
    machine.initialize(state)
    try:
        machine.process_event(event)
    except exceptions.NotFound:
        raise errors.Invalid(f'The state "{state}" has no transition "{event}".') from None
    return str(machine.current_state)


def can(state: str, event: str) -> bool:
    return event in _TRANSITIONS[state]


def verbs_from(state: str) -> list[str]:
    """The verbs that a user may send in `state`, one spelling of each."""
    events = () if state in RUNNING else _TRANSITIONS[state]
    return list({verb.event: name for name, verb in VERBS.items() if verb.event in events}.values())
