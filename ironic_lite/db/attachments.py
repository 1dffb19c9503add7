"""Large things kept beside a node: its config drive, inventory, BIOS settings and the like."""

from typing import Any

import sqlalchemy as sa

from ironic_lite.db.engine import reading, writing
from ironic_lite.db.tables.nodes import attachments


def _one(node_uuid: str, kind: str) -> sa.ColumnElement[bool]:
    return (attachments.c.node_uuid == node_uuid) & (attachments.c.kind == kind)


def get(node_uuid: str, kind: str) -> Any:
    with reading() as connection:
        return connection.scalar(sa.select(attachments.c.content).where(_one(node_uuid, kind)))


def put(node_uuid: str, kind: str, content: Any) -> None:
    """None removes it."""
    with writing() as connection:
        connection.execute(attachments.delete().where(_one(node_uuid, kind)))
        if content is not None:
            connection.execute(attachments.insert(), {"node_uuid": node_uuid, "kind": kind, "content": content})
