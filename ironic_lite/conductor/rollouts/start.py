"""Starting a node's run for its turn, on the node's own conductor.

The turn is checked and moved on inside the transaction that accepts the run. So however often this is called, by
whichever conductor, and whatever crashes, the node gets one run.
"""

from ironic_lite import clock, errors, states
from ironic_lite.conductor.runs import accept
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conductor.task import Task
from ironic_lite.fleet import rollout_changes, rollout_instances, rollout_limits, rollout_rights, rollout_verdicts
from ironic_lite.fleet.rollout_verdicts import Go, Skip, Verdict, Wait
from ironic_lite.objects import Node, Port
from ironic_lite.objects.rollouts import Action, Rollout, Stage, Turn


class _Declined(Exception):
    def __init__(self, verdict: Wait | Skip) -> None:
        self.verdict = verdict


def start_run(scheduler: Scheduler, turn: Turn) -> Wait | Skip | None:
    """None if the turn has moved on. Raises what a user's request for the same would raise."""
    rollout = Rollout.get(uuid=turn.rollout_uuid)
    try:
        scheduler.accept(turn.node_uuid, lambda task: _accept(task, rollout, turn))
    except _Declined as declined:
        return declined.verdict
    except rollout_changes.Outdated:
        return None
    except (errors.Invalid, errors.Forbidden, errors.NotFound):
        # The guard may have met a flag that was set a moment ago. That is a reason to skip, and no failure.
        found = Node.find(uuid=turn.node_uuid)
        verdict = rollout_verdicts.now(found[0], rollout.work, turn) if found else rollout_verdicts.DELETED
        if isinstance(verdict, Go):
            raise
        return verdict
    return None


def _require_go(verdict: Verdict) -> Go:
    if not isinstance(verdict, Go):
        raise _Declined(verdict)
    return verdict


def _accept(task: Task, rollout: Rollout, turn: Turn) -> None:
    node, work = task.node, rollout.work
    verdict = rollout_verdicts.now(node, work, turn)
    go = _require_go(rollout_rights.limit(verdict, rollout_rights.creator_of(rollout).current(), node, rollout, turn))
    home_state = turn.progress.home_state if node.provision_state == states.CLEAN_FAILED else node.provision_state
    event = "inspect" if go.event == "provide" and _needs_inspection(node) else go.event

    def on_accept() -> None:
        _note_start(task, turn, go, event, home_state if go.action == Action.CLEAN else None)

    if work.deploy and go.event in ("deploy", "rebuild"):
        # It is stored together with the run, or not at all.
        node.instance_info = rollout_instances.instance_info(node.instance_info, work.deploy)
        drive = rollout_instances.config_drive(work.deploy, turn, go.action)
        request = accept.VerbRequest(go.event, configdrive=drive, on_accept=on_accept)
    else:
        request = accept.VerbRequest(event, turn.steps_in(rollout), work.disable_ramdisk, on_accept=on_accept)
    if go.action == Action.CLEAN:
        accept.clean_and_return(task, request, home_state or states.MANAGEABLE)
    else:
        accept.verb(task, request)


def _needs_inspection(node: Node) -> bool:
    """A node without a port cannot boot from the network, and an inspection finds its ports."""
    can_be_inspected = node.inspect_interface != "no-inspect" and not node.inspection_finished_at
    return can_be_inspected and not Port.find(node_uuid=node.uuid, limit=1)


def _note_start(task: Task, seen: Turn, go: Go, event: str, home_state: str | None) -> None:
    """The node's row is locked, and has been read afresh."""
    node, run = task.node, task.run
    rollout, turn = rollout_changes.lock(seen)
    if not rollout_limits.may_start_work(rollout, clock.now()):
        raise _Declined(Wait("The rollout has stopped starting nodes."))
    if _require_go(rollout_verdicts.now(node, rollout.work, turn)) != go:
        raise _Declined(Wait("The node has just been edited."))
    if go.action == Action.SERVICE and run and not turn.progress.was_deployed:
        for step in run.state.steps:
            if step.effects.destroys_data:
                raise _Declined(Skip(f"{rollout_verdicts.DEPLOYED_SINCE}, and the step {step.title} destroys data."))
    node.note("provisioning", f"The rollout {rollout.name} asks to {event}.")
    turn.action, turn.progress.home_state = go.action, home_state
    if run:
        turn.run_uuid = run.uuid
    # Leaving a failed state needs no run, and the next event follows at once.
    rollout_changes.enter(turn, Stage.RUN if run else Stage.START)
