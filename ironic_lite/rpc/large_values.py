"""Values that are too large for a broker go through the database, and their message names them.

A config drive may be 64 MiB and an inventory 16 MiB. RabbitMQ 4 takes messages of 16 MiB, and RabbitMQ 3 of 128 MiB.
"""

import json
import uuid
from typing import Any

import orjson

from ironic_lite import clock, db, errors
from ironic_lite.db import sizes
from ironic_lite.db.tables.rpc_values import rpc_values

_REFERENCE = "ironic-lite stored value "
# Once oslo.messaging has encoded it. The rest of the message has the other 4 MiB.
_LARGEST_IN_MESSAGE = 12 * sizes.MIB
# Escaping for JSON twice makes at most seven bytes of one.
_WORST_GROWTH = 7
# A message that has not been read by then is stale, and will not be carried out.
_KEEP_SECONDS = 600


def for_message(value: Any) -> Any:
    """The value itself, or a reference to a stored copy."""
    encoded = orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS)
    # A caller's own text must not pass for a reference.
    if _fits(value, len(encoded)) and not _is_reference(value):
        return value
    key = str(uuid.uuid4())

    def store() -> None:
        db.execute(rpc_values.delete().where(rpc_values.c.uuid == key))
        for number, part in enumerate(sizes.split(encoded.decode())):
            db.execute(rpc_values.insert(), {"uuid": key, "part": number, "created_at": clock.now(), "content": part})

    db.transaction(store)
    return _REFERENCE + key


def from_message(value: Any) -> Any:
    if not _is_reference(value):
        return value
    its_rows = rpc_values.c.uuid == value.removeprefix(_REFERENCE)
    try:
        rows = db.query(rpc_values.select().where(its_rows))
        db.execute(rpc_values.delete().where(its_rows))
    except db.DatabaseError as error:
        raise db.unavailable(error) from None
    if not rows:
        raise errors.Unavailable("The request waited too long for its conductor. Try again.")
    return orjson.loads("".join(row.content for row in sorted(rows, key=lambda row: row.part)))


def remove_unread() -> None:
    """Remove the values of messages that were lost."""
    old = rpc_values.c.created_at < clock.after(-_KEEP_SECONDS)
    db.execute(rpc_values.delete().where(old))


def _fits(value: Any, size: int) -> bool:
    if size * _WORST_GROWTH <= _LARGEST_IN_MESSAGE:
        return True
    return size <= _LARGEST_IN_MESSAGE and len(json.dumps(json.dumps(value, default=str))) <= _LARGEST_IN_MESSAGE


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_REFERENCE)
