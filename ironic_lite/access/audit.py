"""The audit trail: one record for each request that changes something, or is refused for lack of rights."""

import random
import time
import uuid
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import msgspec
import orjson
import sqlalchemy as sa

from ironic_lite import clock, db
from ironic_lite.access import policy
from ironic_lite.access.principals import Principal
from ironic_lite.conf import CONF
from ironic_lite.db.tables.access import audit_records
from ironic_lite.objects import Node, Record

MOST_CHANGES = 200

_INSERT = db.PreparedWrite(audit_records.insert().inline())
_OF_REQUEST = audit_records.c.uuid == sa.bindparam("key")
_STATUS = db.PreparedSelect(sa.select(audit_records.c.status).where(_OF_REQUEST))
_CHANGES = db.PreparedSelect(sa.select(audit_records.c.changes).where(_OF_REQUEST).with_for_update())
_UPDATE = audit_records.update().where(_OF_REQUEST)


@cache
def is_enabled() -> bool:
    return policy.applies() if CONF.audit.enabled is None else bool(CONF.audit.enabled)


def _time_ordered_uuid() -> str:
    """Version 7. New records then go to the end of the index, whose pages are at hand."""
    milliseconds = time.time_ns() // 10**6
    # It needs to be unique, not secret.
    return str(uuid.UUID(int=milliseconds << 80 | 7 << 76 | 1 << 63 | random.getrandbits(62)))


class Entry(msgspec.Struct, kw_only=True):
    """A request's record, without its changes. It goes along with the request's calls to a conductor."""

    uuid: str = msgspec.field(default_factory=_time_ordered_uuid)
    request_id: str | None
    user: str | None
    user_name: str | None
    project: str | None
    token_uuid: str | None
    address: str | None
    method: str
    path: str
    # Until the request ends, the status that it gets if all goes well.
    status: int
    node_uuid: str | None = None
    node_name: str | None = None
    # The request's body as JSON, masked.
    body: str = "null"

    @classmethod
    def of(
        cls, principal: Principal, request_id: str | None, address: str | None, method: str, path: str, status: int
    ) -> Self:
        return cls(
            request_id=request_id,
            user=principal.user,
            user_name=principal.user_name,
            project=principal.project,
            token_uuid=principal.token_uuid,
            address=address,
            method=method,
            path=path,
            status=status,
        )

    def is_about(self, record: Record) -> None:
        """The first node that the request touches is the one that the record is found by."""
        if isinstance(record, Node) and self.node_uuid in (None, record.uuid):
            self.node_uuid, self.node_name = record.uuid, record.name
        elif self.node_uuid is None:
            self.node_uuid = getattr(record, "node_uuid", None)


def store(entry: Entry, changes: Sequence[bytes], *, may_exist: bool, is_final: bool = False) -> None:
    """Write the record in the open transaction, or add to the one that an earlier transaction wrote."""
    added: list[Any] = [orjson.Fragment(change) for change in changes]
    if may_exist and (found := _CHANGES.rows({"key": entry.uuid})):
        update: dict[str, Any] = {"key": entry.uuid, "changes": [*orjson.loads(found[0][0]), *added][:MOST_CHANGES]}
        db.execute(_UPDATE, update | ({"status": entry.status} if is_final else {}))
    else:
        row = {"time": clock.now(), "body": orjson.Fragment(entry.body), "changes": added[:MOST_CHANGES]}
        _INSERT.run(msgspec.structs.asdict(entry) | row)


def stored_status(entry: Entry) -> int | None:
    return next((status for (status,) in _STATUS.rows({"key": entry.uuid})), None)
