"""What has been recorded of a node: its history and its inventory."""

from collections.abc import Sequence
from typing import Any

from ironic_lite import errors, identifiers
from ironic_lite.api import paging, values
from ironic_lite.api.fields import Field
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param
from ironic_lite.db import attachments
from ironic_lite.objects import HistoryEntry, Node

HISTORY = (
    Field("uuid", values.UUID, brief=True),
    Field("created_at", values.TIME, brief=True),
    Field("severity", values.TEXT, brief=True),
    Field("event", values.LONG_TEXT, brief=True),
    Field("event_type", values.TEXT),
    Field("conductor", values.TEXT),
    Field("user", values.TEXT),
    Field("project", values.TEXT, 113),
    Field("state", values.TEXT, 115),
    Field("target_provision_state", values.TEXT, 115),
    Field("duration_seconds", values.integer(0), 115),
)


def _names(request: Request, *, detail: bool) -> tuple[str, ...]:
    return tuple(field.name for field in HISTORY if field.since <= request.version and (detail or field.brief))


def _render(request: Request, node: Node, row: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: row[name] for name in names} | {
        "links": request.links(f"nodes/{node.uuid}/history/{row['uuid']}")[:1]
    }


def history(request: Request, node: Node) -> dict[str, Any]:
    names, table = _names(request, detail=request.query.get("detail", False)), HistoryEntry.table
    rows, following = paging.fetch(request, table, ("id", *names), [], [table.c.node_uuid == node.uuid])
    return {"history": [_render(request, node, row, names) for row in rows]} | (
        {"next": following} if following else {}
    )


def history_entry(request: Request, node: Node, uuid: str) -> dict[str, Any]:
    entry = HistoryEntry.get(HistoryEntry.table.c.node_uuid == node.uuid, uuid=identifiers.uuid_or_none(uuid) or uuid)
    return _render(request, node, entry.values(), _names(request, detail=True))


def inventory(request: Request, node: Node) -> Any:
    found = attachments.get(node.uuid, "inventory")
    if found is None:
        raise errors.NotFound(f"Node {node.label} has no inventory. Inspect it first.")
    return found


_HISTORY_QUERY = paging.PARAMS | {
    "sort_key": Param(values.one_of("id", "created_at")),
    "detail": Param(values.BOOLEAN),
}
ROUTES = [
    NODES.item("GET", "/history", history, "node:history:get", since=78, query=_HISTORY_QUERY),
    NODES.item("GET", "/history/{event}", history_entry, "node:history:get", since=78),
    NODES.item("GET", "/inventory", inventory, "node:inventory:get", since=81),
]
