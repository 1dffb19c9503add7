"""A node's runs: each piece of work that it was asked to do, and what came of it."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from ironic_lite import identifiers, redaction
from ironic_lite.api import paging, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param
from ironic_lite.objects import Node
from ironic_lite.objects.runs import FlowName, Run, Wait
from ironic_lite.objects.steps import PlannedStep
from ironic_lite.rpc import client


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def render_step(step: PlannedStep) -> dict[str, Any]:
    return {
        "interface": step.interface,
        "step": step.step,
        "args": None if step.args_dropped else redaction.data(step.args),
        "in_band": step.in_band,
        "execute_on_child_nodes": step.execute_on_child_nodes,
        **step.effects.as_dict(),
        "status": step.status,
        "started_at": _time(step.started_at),
        "finished_at": _time(step.finished_at),
        "erasure": msgspec.to_builtins(step.erasure),
    }


def _render_wait(wait: Wait) -> dict[str, Any]:
    times = {"since": wait.since, "deadline": wait.fails_at, "resumes_at": wait.resumes_at}
    return {"kind": wait.kind, "reason": wait.reason} | {name: _time(moment) for name, moment in times.items()}


def _render(request: Request, node: Node, run: Run) -> dict[str, Any]:
    state = run.state
    # An error is as private as the node's last_error.
    may_see_error = request.may("node:get:last_error", NODES.target(node.values()))
    return {
        "uuid": run.uuid,
        "flow": run.flow,
        "summary": state.summary,
        "phase": state.phase,
        "requested_by": {"user": run.user, "project": run.project, "request_id": run.request_id},
        "created_at": run.created_at,
        "finished_at": run.finished_at,
        "result": state.result if run.finished_at else None,
        "error": state.error if may_see_error else None,
        "abort_requested": state.abort_requested,
        "waiting_for": _render_wait(state.waiting) if state.waiting else None,
        "steps": [render_step(step) for step in state.steps],
        "links": request.links(f"nodes/{node.uuid}/runs/{run.uuid}")[:1],
    }


def index(request: Request, node: Node) -> dict[str, Any]:
    table = Run.table
    conditions = [table.c.flow == request.query["flow"]] if "flow" in request.query else []
    rows, following = paging.fetch(request, table, ("id", "uuid"), conditions, [table.c.node_uuid == node.uuid])
    found = {run.id: run for run in Run.find(table.c.id.in_([row["id"] for row in rows]))}
    runs = [_render(request, node, found[row["id"]]) for row in rows if row["id"] in found]
    return {"runs": runs} | ({"next": following} if following else {})


def show(request: Request, node: Node, uuid: str) -> dict[str, Any]:
    run = Run.get(Run.table.c.node_uuid == node.uuid, uuid=identifiers.uuid_or_none(uuid) or uuid)
    return _render(request, node, run)


def force_abort(request: Request, node: Node) -> None:
    client.for_node(node).force_abort(node_uuid=node.uuid)


_QUERY = paging.PARAMS | {
    "sort_key": Param(values.one_of("id", "created_at")),
    "flow": Param(values.one_of(*(flow.value for flow in FlowName))),
}
ROUTES = [
    NODES.item("GET", "/runs", index, "node:history:get", query=_QUERY),
    NODES.item("GET", "/runs/{run}", show, "node:history:get"),
    NODES.item("POST", "/force_abort", force_abort, "node:force_abort", 204, body={}),
]
