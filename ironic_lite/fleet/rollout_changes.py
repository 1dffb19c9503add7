"""Every change of a rollout's state, and of its turns' statuses.

These run inside a transaction that has locked the rollout's row, and its turns change only under that lock. They save
the turns and report the changes. The caller saves the rollout.
"""

from typing import Any

from ironic_lite import clock, db, errors, notifications
from ironic_lite.fleet import rollout_limits
from ironic_lite.objects.rollouts import PauseCause, Rollout, Stage, State, Status, Turn

CANCELLED = "The rollout was cancelled."

_TURNS = Turn.table.c


class Outdated(errors.Conflict):
    """The turn has changed since it was read, so what was decided from it no longer holds."""


def lock(seen: Turn) -> tuple[Rollout, Turn]:
    """Lock the turn's rollout, and read both afresh. Raises Outdated if the turn is no longer as it was seen."""
    for rollout in Rollout.find(uuid=seen.rollout_uuid, lock=True):
        for turn in Turn.find(uuid=seen.uuid, revision=seen.revision):
            return rollout, turn
    raise Outdated(f"The turn of node {seen.label} has moved on.")


# Turns


def save(turn: Turn) -> None:
    turn.revision += 1
    turn.save()


def begin_turn(rollout: Rollout, turn: Turn) -> None:
    """The node takes one of the rollout's slots."""
    rollout.recount(turn.status, Status.RUNNING)
    turn.status, turn.started_at, turn.canary = Status.RUNNING, clock.now(), rollout_limits.needs_canaries(rollout)
    turn.progress.ending, turn.progress.ending_reason = Status.SUCCEEDED, None
    if turn.progress.is_work_done:
        enter(turn, Stage.AFTER)
    else:
        enter(turn, Stage.CHECK if rollout.work.before_url or rollout.work.baseline else Stage.START)
    _report_turn(rollout, turn, "start")


def enter(turn: Turn, stage: Stage) -> None:
    turn.stage, turn.reason, turn.due_at, turn.progress.stage_since = stage, None, None, clock.now()
    if stage == Stage.BEFORE:
        turn.progress.may_be_drained = True
    save(turn)


def end_turn(rollout: Rollout, turn: Turn, status: Status, reason: str | None = None) -> None:
    """The node gives up its slot, if it has one. With the status `pending` it gets another turn later."""
    if status == Status.PENDING and rollout.state == State.CANCELLED:
        status, reason = Status.SKIPPED, CANCELLED
    now = clock.now()
    if status == Status.SUCCEEDED and turn.started_at:
        rollout.succeeded_seconds += (now - turn.started_at).total_seconds()
    rollout.recount(turn.status, status)
    turn.status, turn.reason, turn.stage = status, reason, None
    if status == Status.PENDING:
        turn.started_at, turn.canary = None, False
    else:
        turn.finished_at, turn.due_at = now, None
    save(turn)
    _report_turn(rollout, turn, "error" if status == Status.FAILED else "end")
    if status == Status.FAILED:
        _pause_after_failure(rollout, turn)
    finish_if_over(rollout)


def _report_turn(rollout: Rollout, turn: Turn, outcome: str) -> None:
    shown = {name: getattr(turn, name) for name in ("node_uuid", "node_name", "reason", "run_uuid", "attempt")}
    notifications.emit(rollout, "node", outcome, node_status=turn.status, node_action=turn.action, **shown)


# The rollout's state


def _pause_after_failure(rollout: Rollout, turn: Turn) -> None:
    if rollout.state != State.RUNNING:
        return
    if turn.canary:
        pause(rollout, PauseCause.CANARY, f"The canary {turn.label} failed.")
    elif rollout_limits.has_too_many_failures(rollout):
        failures = rollout.failed - rollout.accepted_failures
        which = f"Node {turn.label} failed" if failures == 1 else f"{failures} nodes failed, the last {turn.label}"
        pause(rollout, PauseCause.FAILURES, f"{which}, and max_failures is {rollout.max_failures}.")


def finish_if_over(rollout: Rollout, service: str = notifications.CONDUCTOR) -> None:
    """A paused rollout does not finish: it waits for somebody to look at it."""
    if rollout.pending or rollout.running or rollout.state == State.PAUSED:
        return
    rollout.finished_at = clock.now()
    if rollout.state == State.RUNNING:
        _set_state(rollout, State.DONE, service)


def _set_state(rollout: Rollout, state: State, service: str) -> None:
    previous, rollout.state = rollout.state, state
    if state != State.PAUSED:
        rollout.pause_cause = rollout.paused_reason = None
    rollout.stamp()
    notifications.emit(rollout, "state_set", "success", service=service, previous_state=previous)


def useful_targets(rollout: Rollout) -> list[str]:
    """The requests that would change the rollout now."""
    is_useful = {
        "pause": rollout.state == State.RUNNING,
        "resume": rollout.state == State.PAUSED,
        "retry": rollout.state != State.CANCELLED and rollout.failed,
        "cancel": rollout.state in (State.RUNNING, State.PAUSED),
    }
    return [target for target in is_useful if is_useful[target]]


def _require(rollout: Rollout, what: str, *allowed: State) -> None:
    if rollout.state not in allowed:
        raise errors.Conflict(f"The rollout {rollout.name} is {rollout.state}, so it cannot be {what}.")


def pause(rollout: Rollout, cause: PauseCause, reason: str, service: str = notifications.CONDUCTOR) -> None:
    _require(rollout, "paused", State.RUNNING, State.PAUSED)
    if rollout.state == State.RUNNING:
        rollout.pause_cause, rollout.paused_reason = cause, reason
        _set_state(rollout, State.PAUSED, service)


def resume(rollout: Rollout) -> None:
    _require(rollout, "resumed", State.RUNNING, State.PAUSED)
    if rollout.state == State.PAUSED:
        _go_on(rollout)


def _go_on(rollout: Rollout) -> None:
    # Whoever goes on past the limit has accepted the failures so far. A pause for another cause accepts none.
    if rollout_limits.has_too_many_failures(rollout):
        rollout.accepted_failures = rollout.failed
    rollout.finished_at = None
    _set_state(rollout, State.RUNNING, notifications.API)
    finish_if_over(rollout, notifications.API)


def cancel(rollout: Rollout) -> None:
    _require(rollout, "cancelled", State.RUNNING, State.PAUSED, State.CANCELLED)
    if rollout.state != State.CANCELLED:
        _change_all(rollout, Status.PENDING, Status.SKIPPED, reason=CANCELLED, finished_at=clock.now())
        rollout.finished_at = None if rollout.running else clock.now()
        _set_state(rollout, State.CANCELLED, notifications.API)


def retry(rollout: Rollout, node_uuids: list[str] | None = None) -> None:
    """Give the failed nodes another turn. Nodes that are named may also be skipped ones."""
    _require(rollout, "tried again", State.RUNNING, State.PAUSED, State.DONE)
    again = {"reason": None, "started_at": None, "finished_at": None, "canary": False}
    named = [] if node_uuids is None else [_TURNS.node_uuid.in_(node_uuids)]
    failed = _change_all(rollout, Status.FAILED, Status.PENDING, *named, attempt=_TURNS.attempt + 1, **again)
    skipped = _change_all(rollout, Status.SKIPPED, Status.PENDING, *named, **again) if named else 0
    if not (failed or skipped):
        raise errors.Conflict(f"The rollout {rollout.name} has no failed node to try again.")
    rollout.accepted_failures = max(rollout.accepted_failures - failed, 0)
    if rollout.state == State.DONE or rollout.pause_cause not in (None, PauseCause.REQUEST):
        _go_on(rollout)


def _change_all(rollout: Rollout, before: Status, after: Status, *conditions: Any, **values: Any) -> int:
    update = Turn.table.update().where(_TURNS.rollout_uuid == rollout.uuid, _TURNS.status == before, *conditions)
    values |= {"status": after, "due_at": None, "updated_at": clock.now(), "revision": _TURNS.revision + 1}
    changed = db.execute(update.values(values)).rowcount
    rollout.recount(before, after, changed)
    return changed
