"""Giving a rollout's free slots to the nodes that wait.

Only the job's own thread adds running turns. So the running turns that it has read can only have become fewer by the
time that it writes, and no limit is passed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from ironic_lite import clock, db, errors
from ironic_lite.access.principals import Principal
from ironic_lite.db.job_leases import JobLease
from ironic_lite.fleet import rollout_changes, rollout_limits, rollout_rights, rollout_spread, rollout_verdicts
from ironic_lite.fleet.rollout_verdicts import Go, Skip, Verdict, Wait
from ironic_lite.objects import Node
from ironic_lite.objects.rollouts import PauseCause, Rollout, State, Status, Turn
from ironic_lite.rpc import client

_TURNS = Turn.table.c
_IN_WORK = (
    sa.select(_TURNS.node_uuid, Rollout.table.c.name)
    .join_from(Turn.table, Rollout.table)
    .where(_TURNS.status == Status.RUNNING)
)
# Turns that one transaction may change, so that other writers hardly wait for it.
_MOST_CHANGES = 100


@dataclass(frozen=True)
class _Decision:
    turn: Turn
    verdict: Verdict
    spread_value: str


def admit(lease: JobLease, rollout_uuid: str) -> bool:
    """Whether a turn has begun or ended."""
    rollout = Rollout.get(uuid=rollout_uuid)
    try:
        creator = rollout_rights.creator_of(rollout).current()
    except errors.Forbidden as error:
        pause_for_creator(lease, rollout_uuid, str(error))
        return False
    decisions = list(_decide(rollout, creator))
    return bool(decisions) and lease.transaction(lambda: _store(rollout_uuid, decisions))


def pause_for_creator(lease: JobLease, rollout_uuid: str, reason: str) -> None:
    def pause() -> None:
        rollout = Rollout.get(uuid=rollout_uuid, lock=True)
        if rollout.state == State.RUNNING:
            rollout_changes.pause(rollout, PauseCause.CREATOR, f"Its creator can no longer act. {reason}")
            rollout.save()

    lease.transaction(pause)


def _decide(rollout: Rollout, creator: Principal) -> Iterator[_Decision]:
    """Go down the waiting nodes until the slots are full. A busy node takes no slot, and others pass it."""
    slots, changes, last_id = rollout_limits.free_slots(rollout, clock.now()), 0, 0
    in_work = {row.node_uuid: row.name for row in db.query(_IN_WORK)}
    spread = rollout_limits.Spread(rollout, rollout_spread.current_values(rollout.spread_by, in_work).values())
    while slots and changes < _MOST_CHANGES:
        is_due = _TURNS.due_at.is_(None) | (_TURNS.due_at <= clock.now())
        waiting = (_TURNS.id > last_id, is_due, _TURNS.spread_value.not_in(spread.full_values))
        # The pages grow while nodes are passed over.
        size = min(slots + (20 if last_id else 0), _MOST_CHANGES)
        page = Turn.find(*waiting, rollout_uuid=rollout.uuid, status=Status.PENDING, limit=size)
        if not page:
            return
        last_id, uuids = page[-1].id, [turn.node_uuid for turn in page]
        nodes = {node.uuid: node for node in Node.find(Node.table.c.uuid.in_(uuids))}
        # A node may have been moved to another rack since the rollout was made.
        values = rollout_spread.current_values(rollout.spread_by, uuids)
        for turn in page:
            value = values.get(turn.node_uuid, "")
            if turn.node_uuid in in_work:
                verdict: Verdict = Wait(f"The rollout {in_work[turn.node_uuid]} is working on the node.")
            elif not spread.has_room_for(value):
                if value == turn.spread_value:
                    continue
                verdict = Wait(f"Other nodes with the same {rollout.spread_by} are being worked on.")
            else:
                verdict = _judge(rollout, turn, nodes.get(turn.node_uuid), creator)
            if verdict == Wait(turn.reason or "") and value == turn.spread_value:
                continue
            yield _Decision(turn, verdict, value)
            changes += 1
            if isinstance(verdict, Go):
                spread.add(value)
                slots -= 1
                if not slots:
                    return


def _judge(rollout: Rollout, turn: Turn, node: Node | None, creator: Principal) -> Verdict:
    if node is None:
        return rollout_verdicts.DELETED
    if turn.progress.is_work_done and turn.action:
        # Only after_url is left, which does nothing to the node.
        return Go(turn.action, turn.action)
    verdict = rollout_rights.limit(rollout_verdicts.now(node, rollout.work, turn), creator, node, rollout, turn)
    if isinstance(verdict, Go):
        try:
            client.conductor_of(node)
        except errors.Unavailable as error:
            return Wait(str(error))
        except errors.Invalid as error:
            return Skip(str(error))
    return verdict


def _store(rollout_uuid: str, decisions: list[_Decision]) -> bool:
    rollout, has_moved = Rollout.get(uuid=rollout_uuid, lock=True), False
    for decision in decisions:
        # A pause, a failure or a cancellation may have come since the decisions were made.
        found = Turn.find(uuid=decision.turn.uuid, revision=decision.turn.revision)
        if not found or not rollout_limits.free_slots(rollout, clock.now()):
            break
        turn = found[0]
        turn.spread_value = decision.spread_value
        match decision.verdict:
            case Go(action):
                turn.action = action
                rollout_changes.begin_turn(rollout, turn)
            case Skip(reason):
                rollout_changes.end_turn(rollout, turn, Status.SKIPPED, reason)
            case Wait(reason):
                turn.reason = reason
                rollout_changes.save(turn)
        has_moved |= turn.status != Status.PENDING
    rollout.save()
    return has_moved
