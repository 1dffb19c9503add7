"""Entity tags, with which a client says what version of a record its request is meant for."""

import hashlib
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any, Self

import msgspec
import sqlalchemy as sa
from oslo_versionedobjects.base import VersionedObjectRegistry

from ironic_lite import db, errors
from ironic_lite.db.tables.access import etag_key
from ironic_lite.objects import Node, Record
from ironic_lite.objects.runs import LAST_POWER_CHANGE

# Each heartbeat of an agent changes these, and no user can.
_LEFT_OUT = frozenset({"updated_at", "driver_internal_info"})
_MOST_TAGS = 64


def tag_of(record: Record) -> str:
    """The hash has a key. Otherwise a reader could test guesses of a masked password against it."""
    power_changed_at = record.driver_internal_info.get(LAST_POWER_CHANGE) if isinstance(record, Node) else None
    kind: type = type(record)
    encoded = msgspec.json.encode((_tagged_values(kind)(record.values()), power_changed_at))
    return f'"{hashlib.blake2b(encoded, key=_key(), digest_size=16).hexdigest()}"'


@cache
def _tagged_values(kind: type[Record]) -> Callable[[dict[str, Any]], Any]:
    return itemgetter(*(name for name in kind.field_types if name not in kind.internal | _LEFT_OUT))


@cache
def _key() -> bytes:
    return bytes.fromhex(db.query(sa.select(etag_key.c.value))[0].value)


class Precondition(msgspec.Struct, frozen=True):
    """An If-Match header, and the record that it is about."""

    kind: str
    uuid: str
    node_uuid: str | None
    tags: tuple[str, ...]

    @classmethod
    def parse(cls, header: str, record: Record) -> Self:
        parts = header.split(",", _MOST_TAGS)
        if len(parts) > _MOST_TAGS:
            raise errors.Invalid(f"If-Match may have at most {_MOST_TAGS} tags.")
        # A proxy that compresses a reply marks its tag as weak, and a shell often eats the quotes.
        bare = (part.strip().removeprefix("W/").strip('"') for part in parts)
        return cls(
            record.obj_name(), record.uuid, getattr(record, "node_uuid", None), tuple(f'"{tag}"' for tag in bare)
        )

    def check(self, record: Record) -> None:
        if tag_of(record) not in self.tags:
            raise errors.PreconditionFailed(
                f"The {record.noun} {getattr(record, 'name', None) or record.uuid} has changed since the tag in "
                "If-Match was read. Nothing was done. Read it again, and decide anew."
            )

    def lock_and_check(self) -> None:
        """Inside a transaction: the record then stays as it is until the commit."""
        if self.node_uuid:
            # Every writer locks a node before its parts.
            Node.find(uuid=self.node_uuid, lock=True)
        kind: Any = VersionedObjectRegistry.obj_classes()[self.kind][0]
        self.check(kind.get(uuid=self.uuid, lock=True))
