"""Large things kept beside a node: its config drive, inventory, BIOS settings and the like.

One that is too large for a statement is kept in rows of the kinds "KIND#000", "KIND#001" and so on. Each of them
holds a part of its JSON, as a string.
"""

from typing import Any

import orjson
import sqlalchemy as sa

from ironic_lite.db import sizes
from ironic_lite.db.retry import execute, query, transaction
from ironic_lite.db.tables.nodes import attachments

_ROWS = (attachments.c.node_uuid == sa.bindparam("uuid")) & (
    (attachments.c.kind == sa.bindparam("whole")) | attachments.c.kind.like(sa.bindparam("parts"))
)
_SELECT = sa.select(attachments.c.kind, attachments.c.content).where(_ROWS)
_DELETE = attachments.delete().where(_ROWS)


def _keys(node_uuid: str, kind: str) -> dict[str, str]:
    return {"uuid": node_uuid, "whole": kind, "parts": f"{kind}#%"}


def get(node_uuid: str, kind: str) -> Any:
    found = {row.kind: row.content for row in query(_SELECT, _keys(node_uuid, kind))}
    # A whole row counts first: an older release writes one without removing the parts.
    if kind in found or not found:
        return found.get(kind)
    return orjson.loads("".join(found[part] for part in sorted(found)))


def holders(kind: str) -> list[str]:
    """The UUIDs of the nodes that have one."""
    return [row.node_uuid for row in query(sa.select(attachments.c.node_uuid).where(attachments.c.kind == kind))]


def put(node_uuid: str, kind: str, content: Any) -> None:
    """None removes it."""
    encoded = orjson.dumps(content)

    def insert(row_kind: str, value: Any) -> None:
        execute(attachments.insert(), {"node_uuid": node_uuid, "kind": row_kind, "content": value})

    def replace() -> None:
        execute(_DELETE, _keys(node_uuid, kind))
        if content is None:
            return
        if sizes.fits_one_statement(encoded):
            insert(kind, orjson.Fragment(encoded))
        else:
            for number, part in enumerate(sizes.split(encoded.decode())):
                insert(f"{kind}#{number:03}", part)

    transaction(replace)
