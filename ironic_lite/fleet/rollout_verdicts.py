"""What a rollout does with a node in its present state. These functions read nothing but their arguments."""

from dataclasses import dataclass

from ironic_lite import states
from ironic_lite.objects import Node
from ironic_lite.objects.rollouts import Action, Deployment, Turn, Work


@dataclass(frozen=True)
class Go:
    action: Action
    # The event that comes next. A deployment may need others before its own.
    event: str


@dataclass(frozen=True)
class Wait:
    reason: str


@dataclass(frozen=True)
class Skip:
    reason: str


Verdict = Go | Wait | Skip

DELETED = Skip("The node has been deleted.")
DEPLOYED_SINCE = "The node has been deployed since the rollout was planned"

# The way to `active`. A failed adoption is left out: its server is running something that must not be erased.
_TOWARDS_ACTIVE = {
    states.ENROLL: "manage",
    states.INSPECT_FAILED: "manage",
    states.CLEAN_FAILED: "manage",
    states.MANAGEABLE: "provide",
    states.AVAILABLE: "deploy",
    states.DEPLOY_FAILED: "deploy",
}


def resting_state(node: Node) -> str:
    """The state that the node is in, or that its present work leads to."""
    is_busy = node.provision_state in states.BUSY
    return (is_busy and node.target_provision_state) or node.provision_state


def is_deployed(node: Node) -> bool:
    # A node keeps its target in a failed state.
    return (node.target_provision_state or node.provision_state) in (states.ACTIVE, states.RESCUE, states.ERROR)


def now(node: Node, work: Work, turn: Turn) -> Verdict:
    """For a node whose turn has come."""
    is_busy = node.provision_state in states.BUSY or node.active_runs
    if is_busy and not (node.protected or node.maintenance):
        return Wait(f'The node is busy with other work, in state "{node.provision_state}".')
    return once_idle(node, work, turn)


def once_idle(node: Node, work: Work, turn: Turn) -> Go | Skip:
    """For a plan, which expects that the node's present work will succeed."""
    if node.protected:
        return Skip(_with_reason("The node is protected", node.protected_reason))
    if node.maintenance:
        return Skip(_with_reason("The node is in maintenance", node.maintenance_reason))
    if work.deploy:
        return _for_deployment(node, work.deploy, turn)
    if work.runbook and set(work.runbook_traits).isdisjoint(node.traits):
        return Skip(f"The runbook {work.runbook} needs the trait {' or '.join(work.runbook_traits)}.")
    return _for_steps(node, turn)


def _with_reason(sentence: str, reason: str | None) -> str:
    return f"{sentence}: {reason}" if reason else f"{sentence}."


def _for_steps(node: Node, turn: Turn) -> Go | Skip:
    state = resting_state(node)
    # A rollout takes a node out of a failed state only if its own run may have left it there.
    if state == states.ACTIVE or (state == states.SERVICE_FAILED and turn.run_uuid):
        return Go(Action.SERVICE, "service")
    if state in (states.AVAILABLE, states.MANAGEABLE) or (state == states.CLEAN_FAILED and turn.progress.home_state):
        return _unless_reserved(node, Go(Action.CLEAN, "clean"))
    return Skip(f'The node is in state "{state}". Steps run on active, available and manageable nodes.')


def _for_deployment(node: Node, deployment: Deployment, turn: Turn) -> Go | Skip:
    state = resting_state(node)
    if node.retired:
        return Skip(_with_reason("The node is retired", node.retired_reason))
    if state in (states.ACTIVE, states.ERROR) or (state == states.DEPLOY_FAILED and node.instance_uuid):
        if not deployment.rebuild:
            return Skip(f'The node is deployed already, in state "{state}". Only a rebuild overwrites it.')
        if not turn.progress.was_deployed:
            return Skip(f"{DEPLOYED_SINCE}.")
        return Go(Action.REBUILD, "rebuild")
    if state in _TOWARDS_ACTIVE:
        return _unless_reserved(node, Go(Action.DEPLOY, _TOWARDS_ACTIVE[state]))
    return Skip(f'The node is in state "{state}", from which it is not deployed without a look by somebody.')


def _unless_reserved(node: Node, verdict: Go) -> Go | Skip:
    """Nova, or an allocation, reserves an available node before it deploys it."""
    # An undeployment that is under way will drop the instance.
    if node.instance_uuid and node.provision_state != states.DELETING:
        return Skip(f"The node is reserved for the instance {node.instance_uuid}.")
    return verdict
