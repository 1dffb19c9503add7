"""How many bytes of payloads the outbox holds.

Events are measured once, some time after their commit, so writing one costs no more. Only the sum for each segment of
consecutive events is stored. A segment is also what retention removes in one transaction.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

import sqlalchemy as sa

from ironic_lite import db
from ironic_lite.db.engine import engine
from ironic_lite.db.job_leases import JobLease
from ironic_lite.db.tables.outbox import outbox, segments
from ironic_lite.notifications import feed

MIB = 2**20

# An event that is larger than this has a segment of its own.
_SEGMENT_BYTES = MIB
_SEGMENT_EVENTS = 1000
_ROWS_PER_PAGE = 200
_SEGMENTS_PER_COMMIT = 50


@dataclass
class Segment:
    first_sequence: int
    last_sequence: int
    payload_bytes: int

    def has_room_for(self, size: int) -> bool:
        events = self.last_sequence - self.first_sequence + 1
        return events < _SEGMENT_EVENTS and self.payload_bytes + size <= _SEGMENT_BYTES


def measure_new_events(lease: JobLease, newest: int) -> None:
    changed = [Segment(*row) for row in db.query(segments.select().order_by(segments.c.first_sequence.desc()).limit(1))]
    measured = changed[0].last_sequence if changed else 0
    if measured >= newest:
        return
    for sequence, size in _payload_sizes(measured, newest):
        if changed and changed[-1].has_room_for(size):
            changed[-1].last_sequence = sequence
            changed[-1].payload_bytes += size
            continue
        if len(changed) == _SEGMENTS_PER_COMMIT:
            lease.transaction(partial(_store, changed))
            changed = []
        changed.append(Segment(sequence, sequence, size))
    lease.transaction(partial(_store, changed))


def _payload_sizes(after: int, last: int) -> Iterator[tuple[int, int]]:
    sequence = feed.sequence()
    if engine().dialect.name == "sqlite":
        size: sa.ColumnElement[int] = sa.func.length(sa.cast(outbox.c.payload, sa.LargeBinary))
    else:
        size = sa.func.octet_length(outbox.c.payload)
    query = sa.select(sequence, size).order_by(sequence).limit(_ROWS_PER_PAGE)
    while page := db.query(query.where(sequence.between(after + 1, last))):
        yield from ((number, size) for number, size in page)
        after = page[-1][0]


def _store(changed: list[Segment]) -> None:
    db.execute(segments.delete().where(segments.c.first_sequence >= changed[0].first_sequence))
    db.execute(segments.insert(), [asdict(segment) for segment in changed])


def oldest_first() -> Iterator[Segment]:
    query = segments.select().order_by(segments.c.first_sequence).limit(_ROWS_PER_PAGE)
    after = 0
    while page := db.query(query.where(segments.c.first_sequence > after)):
        yield from (Segment(*row) for row in page)
        after = page[-1].first_sequence


def last_beyond(limit: int) -> int:
    """The number up to which events must go, for the rest to fit in `limit` bytes. It is 0 if all fit."""
    excess = (db.query(sa.select(sa.func.sum(segments.c.payload_bytes)))[0][0] or 0) - limit
    if excess > 0:
        for segment in oldest_first():
            excess -= segment.payload_bytes
            if excess <= 0:
                return segment.last_sequence
    return 0


def forget(last: int) -> None:
    """The events up to this number are gone. A segment that has lost only some of its own still counts in full."""
    db.execute(segments.delete().where(segments.c.first_sequence <= last, segments.c.last_sequence <= last))
