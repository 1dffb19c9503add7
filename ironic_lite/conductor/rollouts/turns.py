"""The stages of a node's turn in a rollout.

A stage does its slow work outside any transaction, and returns what is to be stored. It may be run again after a
crash, so each is safe to repeat. A turn that waits holds no thread.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from ironic_lite import clock, db, errors, redaction
from ironic_lite.access import delegation
from ironic_lite.conductor.rollouts import admission, hooks
from ironic_lite.conf import CONF
from ironic_lite.db.engine import OutcomeUnknown
from ironic_lite.db.job_leases import JobLease
from ironic_lite.fleet import drift, rollout_changes, rollout_limits, rollout_rights, rollout_verdicts
from ironic_lite.objects import Node
from ironic_lite.objects.rollouts import Rollout, Stage, Status, Turn
from ironic_lite.objects.runs import FlowName, Result, Run
from ironic_lite.objects.steps import RequestedStep
from ironic_lite.rpc import client
from ironic_lite.workers import waiting_for_hardware

LOG = logging.getLogger(__name__)

# These say that the same request may pass later. A lease that a stage loses is the node's, and not the job's.
_PASSING = (errors.Conflict, errors.LeaseLost, errors.Unavailable, OutcomeUnknown)
# Seconds between two tries. The pause grows with the time that the stage has taken.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
# Seconds for which a node that cannot start keeps its slot, and after which it is then looked at again.
_POSTPONEMENT = 3.0
_LONGEST_REASON = 4096


@dataclass(frozen=True)
class _Next:
    stage: Stage
    # What a baseline needs on this node.
    steps: list[RequestedStep] | None = None


@dataclass(frozen=True)
class _Again:
    """The stage is tried again later, and the node keeps its slot."""

    reason: str
    seconds: float | None = None


@dataclass(frozen=True)
class _Leave:
    """The turn ends with the node in good order. after_url is told first, so that it can undo a drain."""

    status: Status
    reason: str | None = None


@dataclass(frozen=True)
class _End:
    status: Status
    reason: str | None = None


# None if there is nothing to store.
_Outcome = _Next | _Again | _Leave | _End | None


def advance(lease: JobLease, turn_uuid: str) -> None:
    """Take the turn as far as it can go without waiting."""
    while (turn := _if_due(turn_uuid)) and turn.stage != Stage.RUN:
        _run_stage(lease, turn)


def collect_run(lease: JobLease, turn_uuid: str) -> None:
    """For a turn whose run has ended. This is quick, since it only reads and writes the database."""
    if (turn := _if_due(turn_uuid)) and turn.stage == Stage.RUN:
        _run_stage(lease, turn)


def _if_due(turn_uuid: str) -> Turn | None:
    found = Turn.find(uuid=turn_uuid, status=Status.RUNNING)
    return next((turn for turn in found if turn.due_at is None or turn.due_at <= clock.now()), None)


def _run_stage(lease: JobLease, turn: Turn) -> None:
    assert turn.stage is not None
    rollout = Rollout.get(uuid=turn.rollout_uuid)
    node = next(iter(Node.find(uuid=turn.node_uuid)), None)
    try:
        outcome = _outcome(lease, rollout, turn, node)
    except (errors.LeaseLost, *db.DatabaseError):
        raise
    except Exception as error:
        LOG.exception("The turn of node %s in the rollout %s met an unexpected error", turn.label, rollout.name)
        outcome = _End(Status.FAILED, f"An internal error ({type(error).__name__}). The service's log has it.")
    if outcome:
        with suppress(rollout_changes.Outdated):
            lease.transaction(lambda: _store(turn, outcome))


def _outcome(lease: JobLease, rollout: Rollout, turn: Turn, node: Node | None) -> _Outcome:
    assert turn.stage is not None
    is_ahead_of_run = turn.stage in (Stage.CHECK, Stage.BEFORE, Stage.START)
    if turn.stage == Stage.AFTER:
        return _call_after_url(rollout, turn, node)
    if node is None:
        reason = rollout_verdicts.DELETED.reason
        return _Leave(Status.SKIPPED, reason) if is_ahead_of_run else _End(Status.FAILED, reason)
    if not is_ahead_of_run:
        return _STAGES[turn.stage](rollout, turn, node)
    if not rollout_limits.may_start_work(rollout, clock.now()):
        return _Leave(Status.PENDING)
    try:
        rollout_rights.creator_of(rollout).current()
    except errors.Forbidden as error:
        admission.pause_for_creator(lease, rollout.uuid, str(error))
        return _Leave(Status.PENDING)
    try:
        return _STAGES[turn.stage](rollout, turn, node)
    except _PASSING as error:
        return _wait_for_node(turn, str(error))
    except errors.Error as error:
        return _Leave(Status.FAILED, str(error))


def _wait_for_node(turn: Turn, reason: str) -> _Outcome:
    """A drained node keeps its slot, since it is out of service. Any other soon lets the next node pass."""
    keeps_slot = turn.progress.may_be_drained or _seconds_in_stage(turn) < _POSTPONEMENT
    return _Again(reason) if keeps_slot else _End(Status.PENDING, reason)


# The stages


def _check(rollout: Rollout, turn: Turn, node: Node) -> _Outcome:
    work, steps = rollout.work, None
    if work.baseline:
        # Old facts could have a node flashed, or left out, wrongly.
        _refresh_facts(node)
        remedy = drift.plan(work.baseline_snapshot, [node.uuid])[node.uuid]
        if not remedy.steps:
            return _Leave(Status.SKIPPED, remedy.reason)
        steps = msgspec.convert(remedy.steps, list[RequestedStep])
    if not work.before_url:
        return _Next(Stage.START, steps)
    if not work.deploy:
        with waiting_for_hardware():
            client.for_node(node).preview_steps(node_uuid=node.uuid, flow=str(turn.action), steps=steps or work.steps)
    return _Next(Stage.BEFORE, steps)


def _call_before_url(rollout: Rollout, turn: Turn, node: Node) -> _Outcome:
    assert rollout.work.before_url is not None
    return _call_hook("before", rollout.work.before_url, rollout, turn, node) or _Next(Stage.START)


def _start(rollout: Rollout, turn: Turn, node: Node) -> _Outcome:
    creator, path = rollout_rights.creator_of(rollout), f"/v1/nodes/{node.uuid}/states/provision"
    with delegation.acting_for(creator, node, "PUT", path, request_id=rollout.request_id), waiting_for_hardware():
        declined = client.for_node(node).start_rollout_run(turn_uuid=turn.uuid, revision=turn.revision)
    if declined is None:
        return None
    return _Leave(Status.SKIPPED, declined["reason"]) if declined["skip"] else _wait_for_node(turn, declined["reason"])


def _read_run(rollout: Rollout, turn: Turn, node: Node) -> _Outcome:
    run = next(iter(Run.find(uuid=turn.run_uuid)), None)
    if run is None:
        return _End(Status.FAILED, "The record of the node's run is gone, so its result is not known.")
    if not run.finished_at:
        return None
    if run.state.result != Result.SUCCEEDED:
        return _End(Status.FAILED, run.state.error)
    if rollout.work.deploy and run.flow != FlowName.DEPLOY:
        return _Next(Stage.START)
    return _Next(Stage.CONFIRM) if rollout.work.baseline else _Leave(Status.SUCCEEDED)


def _confirm(rollout: Rollout, turn: Turn, node: Node) -> _Outcome:
    """A BMC may need a while to show a change, above all after an update of its own."""
    try:
        _refresh_facts(node)
        difference = drift.unconfirmed(rollout.work.baseline_snapshot, node.uuid)
    except errors.Error as error:
        difference = str(error)
    if difference is None:
        return _Leave(Status.SUCCEEDED)
    if _seconds_in_stage(turn) < CONF.rollouts.confirm_timeout:
        return _Again(difference)
    return _End(Status.FAILED, difference)


def _call_after_url(rollout: Rollout, turn: Turn, node: Node | None) -> _Outcome:
    assert rollout.work.after_url is not None
    ending = turn.progress.ending
    result = "postponed" if ending == Status.PENDING else ending
    unfinished = _call_hook("after", rollout.work.after_url, rollout, turn, node, result=result)
    return unfinished or _End(ending, turn.progress.ending_reason)


_STAGES: dict[Stage, Callable[[Rollout, Turn, Node], _Outcome]] = {
    Stage.CHECK: _check,
    Stage.BEFORE: _call_before_url,
    Stage.START: _start,
    Stage.RUN: _read_run,
    Stage.CONFIRM: _confirm,
}


def _refresh_facts(node: Node) -> None:
    with waiting_for_hardware():
        client.for_node(node).refresh_facts(node_uuid=node.uuid)


def _call_hook(when: str, url: str, rollout: Rollout, turn: Turn, node: Node | None, **details: Any) -> _Outcome:
    """None if the hook has said yes."""
    body = {
        "hook": when,
        "rollout": {"uuid": rollout.uuid, "name": rollout.name},
        "node": {
            "uuid": turn.node_uuid,
            "name": node.name if node else turn.node_name,
            "instance_uuid": node and node.instance_uuid,
        },
        "action": turn.action,
        "attempt": turn.attempt,
        **details,
    }
    limit = rollout.work.hook_timeout
    answer = hooks.call(f"{when}_url", url, body, limit - _seconds_in_stage(turn))
    if answer.kind is hooks.Kind.YES:
        return None
    if answer.kind is hooks.Kind.NO:
        return _End(Status.FAILED, answer.reason)
    if (left := limit - _seconds_in_stage(turn)) <= 0:
        return _End(Status.FAILED, f"Timed out after {limit} s (hook_timeout). {answer.reason}")
    return _Again(answer.reason, min(answer.retry_after or _growing_pause(turn), left))


def _seconds_in_stage(turn: Turn) -> float:
    assert turn.progress.stage_since is not None
    return (clock.now() - turn.progress.stage_since).total_seconds()


def _growing_pause(turn: Turn) -> float:
    return min(_SHORTEST_PAUSE + max(_seconds_in_stage(turn), 0) / 4, _LONGEST_PAUSE)


# Storing an outcome


def _store(seen: Turn, outcome: _Next | _Again | _Leave | _End) -> None:
    rollout, turn = rollout_changes.lock(seen)
    progress = turn.progress
    match outcome:
        case _Next(stage, steps):
            turn.work.steps = steps or turn.work.steps
            rollout_changes.enter(turn, stage)
        case _Again(reason, seconds):
            turn.reason, turn.due_at = _safe(reason, rollout), clock.after(seconds or _growing_pause(turn))
            rollout_changes.save(turn)
        case _Leave(status, reason) if rollout.work.after_url and (
            status == Status.SUCCEEDED or progress.may_be_drained
        ):
            progress.ending, progress.ending_reason = status, reason and _safe(reason, rollout)
            progress.is_work_done = status == Status.SUCCEEDED
            rollout_changes.enter(turn, Stage.AFTER)
        case _Leave(status, reason) | _End(status, reason):
            if status == Status.PENDING and reason:
                turn.due_at = clock.after(_POSTPONEMENT)
            # A node that failed is left as it is. If it is tried again, before_url is asked again.
            progress.may_be_drained = False
            rollout_changes.end_turn(rollout, turn, status, reason and _safe(reason, rollout))
    rollout.save()


def _safe(reason: str, rollout: Rollout) -> str:
    """An error may quote the arguments of a step."""
    return redaction.text(reason[:_LONGEST_REASON], msgspec.to_builtins(rollout.work.steps)).replace("\0", "")
