"""The committed events in one order, numbered without gaps."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from oslo_db.exception import DBDeadlock, DBDuplicateEntry

from ironic_lite import db, errors
from ironic_lite.db import sizes
from ironic_lite.db.engine import engine
from ironic_lite.db.tables.outbox import outbox

# A page ends with the event that brings its payloads to this size.
PAGE_BYTES = 2 * sizes.MIB

_NUMBERED_AT_ONCE = 500
_UNNUMBERED = (
    sa.select(outbox.c.id, sa.select(sa.func.max(outbox.alias().c.sequence)).scalar_subquery())
    .where(outbox.c.sequence.is_(None))
    .order_by(outbox.c.id)
    .limit(_NUMBERED_AT_ONCE)
)


class Commits:
    """Counts this process's commits of events, for those who wait for one. Other processes' are polled for."""

    def __init__(self) -> None:
        self.count = 0
        self.listeners: list[Callable[[], None]] = []
        self._changed = threading.Condition()

    def announce(self) -> None:
        with self._changed:
            self.count += 1
            self._changed.notify_all()
        # A copy, since webhooks come and go.
        for listener in tuple(self.listeners):
            listener()

    def wait(self, seen: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.count != seen, timeout=0.5)


COMMITS = Commits()


def _has_one_writer() -> bool:
    return engine().dialect.name == "sqlite"


def sequence() -> sa.Column[int]:
    return outbox.c.id if _has_one_writer() else outbox.c.sequence


def of_type(pattern: str) -> sa.ColumnElement[bool]:
    """Selects events by their type. In `pattern`, "*" stands for any text."""
    return outbox.c.event_type.like(pattern.strip().lower().replace("_", "/_").replace("*", "%"), escape="/")


@contextmanager
def autocommit() -> Iterator[sa.Connection]:
    """For a statement on rows that all processes share: one that freezes then holds no lock."""
    if _has_one_writer():
        with db.writing() as connection:
            yield connection
    else:
        with engine().connect() as connection:
            yield connection.execution_options(isolation_level="AUTOCOMMIT")


def _number() -> None:
    """Give the committed events their numbers.

    Any process may, at any time. Two that race start from the same number, so they agree or break the unique index.
    """
    while not _has_one_writer():
        with db.reading() as connection:
            rows = connection.execute(_UNNUMBERED).all()
        if not rows:
            return
        numbers = {row.id: number for number, row in enumerate(rows, (rows[0][1] or 0) + 1)}
        update = outbox.update().where(outbox.c.id.in_(numbers), outbox.c.sequence.is_(None))
        with suppress(DBDuplicateEntry, DBDeadlock), autocommit() as connection:
            connection.execute(update.values(sequence=sa.case(numbers, value=outbox.c.id)))
            if len(rows) < _NUMBERED_AT_ONCE:
                return


@cache
def _bounds() -> Any:
    # Two subqueries, because SQLite scans the table for min and max together.
    return sa.select(*(sa.select(end(sequence())).scalar_subquery() for end in (sa.func.min, sa.func.max)))


def bounds() -> tuple[int, int]:
    """The last number that has been removed, and the last that has been given."""
    _number()
    with db.reading() as connection:
        oldest, newest = connection.execute(_bounds()).one()
    return (oldest or 1) - 1, newest or 0


class Page(NamedTuple):
    events: list[dict[str, Any]]
    cursor: int  # the next `after`: it also passes the events that the conditions left out


def page(after: int, newest: int, limit: int, *conditions: Any) -> Page:
    """It may have fewer than `limit` events though more follow: only its cursor tells."""
    others = (column for column in outbox.c if column.name not in ("payload", "sequence"))
    query = (
        sa.select(sa.type_coerce(outbox.c.payload, sa.Text).label("payload"), sequence().label("sequence"), *others)
        .where(sequence() > after, sequence() <= newest, *conditions)
        .order_by(sequence())
    )
    with db.reading() as connection:
        rows, is_full = sizes.fetch_page(connection, query, [0], limit, PAGE_BYTES)
    events = [row._asdict() | {"payload": orjson.loads(row.payload)} for row in rows]
    return Page(events, events[-1]["sequence"] if is_full else newest)


def read(after: int | None, limit: int, *conditions: Any) -> Page:
    """The events after a cursor, or from the oldest that is kept. Raises Gone rather than skip one."""
    removed, newest = bounds()
    start = removed if after is None else after
    if start > newest:
        raise errors.Gone(f"The cursor {after} is not from this database, whose last event is {newest}.")
    if start == newest:
        return Page([], newest)
    found = page(start, newest, limit, *conditions)
    if after is not None:
        # Asked again: events may have been removed while the page was read.
        with db.reading() as connection:
            removed = connection.execute(_bounds()).one()[0] - 1
        if after < removed:
            raise errors.Gone(
                f"The events up to {removed} are no longer kept, and the cursor is {after}. "
                f"Read the resources afresh, then go on from {removed}."
            )
    return found
