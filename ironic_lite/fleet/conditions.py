"""A node's condition: the one word by which an operator sorts a fleet. A provision state alone does not give it."""

import enum
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from ironic_lite import db, states
from ironic_lite.objects.runs import OPERATIONS, Run

# A node's uuid, provision_state, maintenance and last_error.
NodeValues = Mapping[str, Any]

_FAILED_STATES = frozenset(
    {states.ERROR, states.INSPECT_FAILED, states.CLEAN_FAILED, states.DEPLOY_FAILED, states.SERVICE_FAILED}
    | {states.RESCUE_FAILED, states.UNRESCUE_FAILED, states.ADOPT_FAILED}
)


class Condition(enum.StrEnum):
    FAILED = "failed"
    HELD = "held"
    BUSY = "busy"
    RESCUED = "rescued"
    ACTIVE = "active"
    AVAILABLE = "available"
    # It would be available, but for its maintenance.
    MAINTENANCE = "maintenance"
    # It has not been provided yet.
    IDLE = "idle"


def of(node: NodeValues, *, has_failure: bool) -> Condition:
    state = node["provision_state"]
    if has_failure or state in _FAILED_STATES:
        return Condition.FAILED
    if state in states.BUSY:
        return Condition.HELD if state in states.HELD else Condition.BUSY
    if state == states.AVAILABLE:
        return Condition.MAINTENANCE if node["maintenance"] else Condition.AVAILABLE
    return {states.ACTIVE: Condition.ACTIVE, states.RESCUE: Condition.RESCUED}.get(state, Condition.IDLE)


def failures(nodes: Iterable[NodeValues]) -> dict[str, str]:
    """By UUID, the error that has left each failed node where it is.

    It is taken from the node's last provisioning run, because a power request clears last_error.
    """
    # A failed verification returns the node to enroll.
    suspects = {node["uuid"]: node for node in nodes if node["provision_state"] in (*_FAILED_STATES, states.ENROLL)}
    if not suspects:
        return {}
    # The release that failed a node may have kept no runs.
    found = {uuid: node["last_error"] for uuid, node in suspects.items() if node["provision_state"] != states.ENROLL}
    column = Run.table.c
    newest = sa.select(sa.func.max(column.id)).where(column.node_uuid.in_(suspects), column.flow.not_in(OPERATIONS))
    ids = [row[0] for row in db.query(newest.group_by(column.node_uuid))]
    found |= {run.node_uuid: run.state.error for run in Run.find(column.id.in_(ids))}
    return {uuid: error for uuid, error in found.items() if error}
