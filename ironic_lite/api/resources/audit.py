"""Reading the audit trail."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import orjson
import sqlalchemy as sa

from ironic_lite import db, identifiers
from ironic_lite.access import audit
from ironic_lite.api import paging, values
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route
from ironic_lite.db.tables.access import audit_records
from ironic_lite.db.tables.nodes import nodes

_COLUMNS = tuple(str(column.name) for column in audit_records.c)
_MOST_NAMESAKES = 500


def _utc(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


def _of_node(identifier: str) -> Any:
    """A name stands for each node that has or had it, since records outlive their nodes."""
    column = audit_records.c
    if uuid := identifiers.uuid_or_none(identifier):
        return column.node_uuid == uuid
    now = sa.select(nodes.c.uuid).where(nodes.c.name == identifier)
    earlier = sa.select(column.node_uuid).where(column.node_name == identifier).distinct().limit(_MOST_NAMESAKES)
    return column.node_uuid.in_([row[0] for query in (now, earlier) for row in db.query(query)])


def index(request: Request) -> dict[str, Any]:
    column = audit_records.c
    by_parameter: dict[str, Callable[[Any], Any]] = {
        "node": _of_node,
        "user": lambda user: (column.user == user) | (column.user_name == user),
        "request_id": lambda request_id: column.request_id == request_id,
        "since": lambda moment: column.time >= moment,
        "until": lambda moment: column.time < moment,
    }
    conditions = [build(request.query[name]) for name, build in by_parameter.items() if name in request.query]
    rows, following = paging.fetch(request, audit_records, _COLUMNS, conditions, [])
    for row in rows:
        del row["id"]
        row |= {name: orjson.Fragment(row[name]) for name in ("body", "changes")}
    return {"records": rows, "recording": audit.is_enabled()} | ({"next": following} if following else {})


_TIME = values.Kind({"type": "string", "description": "a time in ISO 8601, such as 2026-05-04T12:00:00Z"}, _utc)
_QUERY = {
    **{name: param for name, param in paging.PARAMS.items() if name != "sort_key"},
    **dict.fromkeys(("node", "user", "request_id"), Param(values.TEXT)),
    **dict.fromkeys(("since", "until"), Param(_TIME)),
}
ROUTES = [Route("GET", "/audit", index, "audit:list", query=_QUERY)]
