"""Rollouts: the same work on many nodes, a few at a time. A conductor's job carries them out."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec
import pecan
import sqlalchemy as sa

from ironic_lite import clock, db, errors, identifiers, notifications
from ironic_lite.api import app, bodies, paging, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.request import Request
from ironic_lite.api.resources import rollout_body, rollout_planning, rollout_rendering
from ironic_lite.api.routing import Param, Route
from ironic_lite.conf import CONF
from ironic_lite.fleet import rollout_changes, rollout_rights
from ironic_lite.objects.rollouts import PauseCause, Rollout, State, Status, Turn

MOST_UNFINISHED = 200
_MOST_NAMED_NODES = 1000

_ROLLOUTS, _TURNS = Rollout.table.c, Turn.table.c


class Rollouts(Collection[Rollout]):
    """It finds rollouts within the caller's scope. They are made and changed by routes of their own."""

    record = Rollout
    path = "/rollouts"
    key = "rollouts"
    rule = "rollout"
    names_since = 1
    fields = rollout_rendering.FIELDS
    list_query = paging.PARAMS | {
        "sort_key": Param(values.one_of("id", "name", "created_at")),
        "state": Param(values.one_of(*(state.value for state in State))),
    }

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {"rollout.owner": row["owner"], "rollout.creator": row["creator"].get("user")}

    def owned_by(self, project: str) -> Any:
        return _ROLLOUTS.owner == project


def create(request: Request) -> pecan.Response:
    is_dry_run = request.payload.get("dry_run", False)
    rollout = rollout_body.new_rollout(request)
    plan = rollout_planning.plan(request, rollout, is_dry_run=is_dry_run)
    if request.payload.get("plan_tag", plan.tag) != plan.tag:
        raise errors.PreconditionFailed("The plan has changed since the dry run that gave this plan_tag. Make another.")
    if not rollout.pending:
        rollout.state, rollout.finished_at = State.DONE, clock.now()
    if is_dry_run:
        _require_room(rollout)
    elif not plan.turns:
        raise errors.Invalid("The selector matches no node, so the rollout would do nothing.")
    else:
        _store(rollout, plan.turns)
    reply = rollout_rendering.rollout(request, rollout)
    reply |= {"nodes": rollout_rendering.turns(request, rollout, plan.turns), "warnings": plan.warnings}
    if is_dry_run:
        return app.json_response(
            reply | {"plan_tag": plan.tag, "effects": plan.effects and plan.effects.as_dict()}, 200
        )
    response = app.json_response(reply, 201)
    response.headerlist.append(("Location", f"{request.base}/v1/rollouts/{rollout.uuid}"))
    return response


def _require_room(rollout: Rollout) -> None:
    if db.query(sa.select(_ROLLOUTS.id).where(_ROLLOUTS.name == rollout.name)):
        raise errors.Conflict(f"A rollout with the name {rollout.name} already exists.")
    # For each owner, so that one tenant cannot use up everybody's room.
    unfinished = sa.select(sa.func.count()).where(_ROLLOUTS.finished_at.is_(None), _ROLLOUTS.owner == rollout.owner)
    if db.query(unfinished)[0][0] >= MOST_UNFINISHED:
        raise errors.Conflict(f"{MOST_UNFINISHED} rollouts are unfinished, which is the limit. Cancel one first.")


def _store(rollout: Rollout, turns: list[Turn]) -> None:
    # Building the rows here keeps the transaction short.
    rows = [
        {name: msgspec.to_builtins(value) for name, value in turn.values().items() if name != "id"}
        | {"created_at": clock.now()}
        for turn in turns
    ]

    def store(start: notifications.Start) -> None:
        _require_room(rollout)
        start(rollout)
        rollout.create()
        db.execute(Turn.table.insert(), rows)

    notifications.report_change("create", store, about=rollout)


def index(request: Request) -> dict[str, Any]:
    conditions = [_ROLLOUTS.state == request.query["state"]] if "state" in request.query else []
    rows, following = paging.fetch(request, Rollout.table, ("id", "uuid"), conditions, ROLLOUTS.scope(request))
    # One at a time, since each may hold a megabyte of steps.
    shown = [rollout_rendering.rollout(request, rollout) for row in rows for rollout in Rollout.find(uuid=row["uuid"])]
    return {"rollouts": shown} | ({"next": following} if following else {})


def list_nodes(request: Request, rollout: Rollout) -> dict[str, Any]:
    """In the order of their turns. A marker is a node's UUID."""
    query = request.query
    conditions = [_TURNS.status == query["status"]] if "status" in query else []
    if "marker" in query:
        marker = Turn.find(rollout_uuid=rollout.uuid, node_uuid=query["marker"])
        if not marker:
            raise errors.NotFound(f"The marker {query['marker']} is not in this list.")
        conditions.append(_TURNS.id > marker[0].id)
    limit = min(query.get("limit") or CONF.api.max_limit, CONF.api.max_limit)
    turns = Turn.find(*conditions, rollout_uuid=rollout.uuid, limit=limit)
    reply: dict[str, Any] = {"nodes": rollout_rendering.turns(request, rollout, turns)}
    if len(turns) == limit:
        following = urlencode(dict(request.raw_query()) | {"marker": turns[-1].node_uuid})
        reply["next"] = f"{request.base}/v1/rollouts/{rollout.uuid}/nodes?{following}"
    return reply


def set_state(request: Request, found: Rollout) -> dict[str, Any]:
    target, names = request.payload["target"], request.payload.get("nodes")
    if names is not None and target != "retry":
        raise errors.Invalid('"nodes" goes only with the target "retry".')
    node_uuids = None if names is None else _nodes_to_retry(found, names)
    caller = request.principal

    def change() -> Rollout:
        rollout = Rollout.get(uuid=found.uuid, lock=True)
        creator = rollout_rights.creator_of(rollout)
        if target in ("resume", "retry") and (caller.user, caller.project) == (creator.user, creator.project):
            # The token that the creator had at first may have ended. Nobody else's rights ever take its place.
            rollout.creator = msgspec.to_builtins(caller)
        if target == "pause":
            reason = f"{caller.user} paused it." if caller.user else "It was paused on request."
            rollout_changes.pause(rollout, PauseCause.REQUEST, reason, notifications.API)
        elif target == "resume":
            rollout_changes.resume(rollout)
        elif target == "cancel":
            rollout_changes.cancel(rollout)
        else:
            rollout_changes.retry(rollout, node_uuids)
        rollout.save()
        return rollout

    return rollout_rendering.rollout(request, db.transaction(change))


def _nodes_to_retry(rollout: Rollout, names: list[str]) -> list[str]:
    wanted = [identifiers.uuid_or_none(name) or name for name in names]
    query = sa.select(*_TURNS["node_uuid", "node_name", "status"]).where(_TURNS.rollout_uuid == rollout.uuid)
    rows = db.query(query.where(_TURNS.node_uuid.in_(wanted) | _TURNS.node_name.in_(wanted)))
    found = {key: row for row in rows for key in (row.node_uuid, row.node_name)}
    for name in wanted:
        if name not in found:
            raise errors.Invalid(f"The rollout {rollout.name} has no node {name}.")
        if found[name].status not in (Status.FAILED, Status.SKIPPED):
            raise errors.Conflict(f"Only a failed or skipped node is tried again, and {name} is {found[name].status}.")
    return [found[name].node_uuid for name in wanted]


def delete(request: Request, found: Rollout) -> None:
    def remove(start: notifications.Start) -> None:
        rollout = Rollout.get(uuid=found.uuid, lock=True)
        if not rollout.finished_at:
            advice = "Wait for its last nodes." if rollout.state == State.CANCELLED else "Cancel it first."
            raise errors.Conflict(f"The rollout {rollout.name} has not finished. {advice}")
        start(rollout)
        rollout.delete()

    notifications.report_change("delete", remove, about=found)


ROLLOUTS = Rollouts()
_NODES_QUERY = {
    "limit": paging.PARAMS["limit"],
    "marker": paging.PARAMS["marker"],
    "status": Param(values.one_of(*(status.value for status in Status))),
}
_STATE_BODY = {
    "target": Param(values.one_of(*rollout_body.TARGETS), required=True),
    "nodes": Param(values.set_of(values.text(255, 1), _MOST_NAMED_NODES)),
}
ROUTES = [
    Route("GET", "/rollouts", index, "rollout:list", query=ROLLOUTS.list_query),
    Route("POST", "/rollouts", create, "rollout:create", 201, body=rollout_body.KEYS, body_limit=8 * bodies.MIB),
    ROLLOUTS.item("GET", "", rollout_rendering.rollout, "rollout:get"),
    ROLLOUTS.item("DELETE", "", delete, "rollout:delete", 204),
    ROLLOUTS.item("GET", "/nodes", list_nodes, "rollout:get", query=_NODES_QUERY),
    ROLLOUTS.item("PUT", "/state", set_state, "rollout:update", body=_STATE_BODY),
]
