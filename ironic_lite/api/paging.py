"""Sorted pages that stay whole under null sort keys and concurrent writes."""

import base64
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

import orjson
import sqlalchemy as sa

from ironic_lite import db, errors
from ironic_lite.api import values
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param
from ironic_lite.conf import CONF
from ironic_lite.db import sizes
from ironic_lite.db.packed_rows import RowFormat

# Of the JSON fields in one page. A thousand ordinary nodes need a small part of it.
_MOST_BYTES = 16 * sizes.MIB

PARAMS = {
    "limit": Param(values.integer(0, 2**63)),
    "marker": Param(values.UUID),
    "sort_key": Param(values.TEXT),
    "sort_dir": Param(values.one_of("asc", "desc")),
    # In `next` links only: where the marker stood, in case it is changed or deleted before the next page.
    "cursor": Param(values.text(32768)),
}


@lru_cache(maxsize=256)
def _select(table: sa.Table, row_format: RowFormat, key: str, descending: bool) -> sa.Select[Any]:
    query = sa.select(*row_format.selected)
    # Nulls sort first on every database.
    order = [
        *([table.c[key].is_not(None)] if table.c[key].nullable else []),
        *dict.fromkeys((table.c[key], table.c.id)),
    ]
    return query.order_by(*(part.desc() if descending else part for part in order))


@lru_cache(maxsize=256)
def _row_format(table: sa.Table, names: tuple[str, ...], dialect: str) -> RowFormat:
    return RowFormat([table.c[name] for name in names], dialect)


def fetch(
    request: Request, table: sa.Table, names: tuple[str, ...], conditions: list[Any], scope: list[Any]
) -> tuple[list[dict[str, Any]], str | None]:
    """One page, with JSON columns as text, and the link to the next. The caller has checked `sort_key`."""
    rows, following = fetch_lazily(request, table, names, conditions, scope)
    return list(rows), following


def fetch_lazily(
    request: Request, table: sa.Table, names: tuple[str, ...], conditions: list[Any], scope: list[Any]
) -> tuple[Iterator[dict[str, Any]], str | None]:
    """As `fetch`, but each row is unpacked only when it is asked for. The database has been read already."""
    query = request.query
    key, descending = query.get("sort_key", "id"), query.get("sort_dir") == "desc"
    limit = min(query.get("limit") or CONF.api.max_limit, CONF.api.max_limit)
    names = tuple(dict.fromkeys((*names, key)))
    with db.reading() as connection:
        if "marker" in query:
            value, row_id = _position(connection, table, key, query, scope)
            conditions = [*conditions, _beyond(table.c[key], table.c.id, value, row_id, descending)]
        row_format = _row_format(table, names, connection.dialect.name)
        statement = _select(table, row_format, key, descending).where(*scope, *conditions)
        page = sizes.fetch_page(connection, statement, row_format.json_positions, limit, _MOST_BYTES)
    rows = _by_name(names, row_format.unpack(page.rows))
    if not page.is_full:
        return rows, None
    last = next(_by_name(names, row_format.unpack(page.rows[-1:])))
    cursor = base64.urlsafe_b64encode(orjson.dumps([last["uuid"], key, last[key], last["id"]])).decode()
    following = dict(request.raw_query()) | {"limit": limit, "marker": last["uuid"], "cursor": cursor}
    path = request.path_info if request.path_info.startswith("/v1/") else f"/v1{request.path_info}"
    return rows, f"{request.base}{path}?{urlencode(following)}"


def _by_name(names: tuple[str, ...], rows: Iterator[list[Any]]) -> Iterator[dict[str, Any]]:
    # Filling a copy is quicker than building a dictionary, which must grow several times for a node's columns.
    empty = dict.fromkeys(names)
    for columns in rows:
        row = empty.copy()
        row.update(zip(names, columns, strict=True))
        yield row


def _position(
    connection: sa.Connection, table: sa.Table, key: str, query: dict[str, Any], scope: list[Any]
) -> tuple[Any, int]:
    if "cursor" in query:
        try:
            marker, cursor_key, value, row_id = orjson.loads(base64.urlsafe_b64decode(query["cursor"]))
            if (marker, cursor_key) == (query["marker"], key):
                return _typed(table.c[key], value), _typed(table.c.id, row_id or 0)
        except (ValueError, TypeError):
            raise errors.Invalid("The cursor is not one that a next link gave.") from None
    found = connection.execute(
        sa.select(table.c[key], table.c.id).where(table.c.uuid == query["marker"], *scope)
    ).first()
    if found is None:
        raise errors.NotFound(f"The marker {query['marker']} is not in this list.")
    return found[0], found[1]


def _typed(column: sa.Column[Any], value: Any) -> Any:
    if value is not None and isinstance(column.type, sa.DateTime):
        return datetime.fromisoformat(value)
    if value is not None and (type(value) is not column.type.python_type or "\0" in str(value)):
        raise TypeError
    if isinstance(value, int) and abs(value) >= 2**63:
        raise ValueError
    return value


def _beyond(column: sa.Column[Any], ids: sa.Column[Any], value: Any, row_id: int, descending: bool) -> Any:
    later_id = ids < row_id if descending else ids > row_id
    if column is ids:
        return later_id
    if value is None:
        return column.is_(None) & later_id if descending else column.is_not(None) | later_id
    bound = sa.literal(value, column.type)
    later = (column < bound) | column.is_(None) if descending else column > bound
    return later | ((column == bound) & later_id)
