"""Finding the nodes that a selector selects, and reading their fields."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from ironic_lite import db
from ironic_lite.db import sizes
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.fleet import columns
from ironic_lite.fleet.fields import Field, Source
from ironic_lite.fleet.selectors import Selector
from ironic_lite.fleet.terms import Term

# Nodes are read in ranges of ids, so that memory has a bound, and a first page needs only the first ranges.
_IDS_IN_RANGE = 4096
_MOST_BYTES_IN_RANGE = 16 * sizes.MIB
_UUIDS_IN_QUERY = 500

Row = Sequence[Any]
# Says from a node's owner and lessee whether a field of that node may be read.
ReadCheck = Callable[[str | None, str | None], bool]


class Selected(NamedTuple):
    id: int
    uuid: str
    name: str | None
    owner: str | None
    lessee: str | None
    values: tuple[Any, ...]


_IDENTITY = Selected._fields[:-1]
_TENANTS = operator.itemgetter(_IDENTITY.index("owner"), _IDENTITY.index("lessee"))


@dataclass(frozen=True)
class Viewer:
    """What the one who asks may see. By default that is everything."""

    scope: Sequence[Any] = ()
    # Gives None for a field that may be read on every node.
    read_check: Callable[[Field], ReadCheck | None] = lambda _field: None


SERVICE = Viewer()


class _Query:
    """The columns that some fields need, and functions that work on rows of them."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self.columns: dict[str, Any] = {name: nodes.c[name] for name in _IDENTITY}
        self.json_positions: set[int] = set()

    def _add(self, field: Field, then: Callable[[Any], Any], withheld: Any) -> Callable[[Row], Any]:
        """A function that gives `then` of the field's value in a row, or `withheld` if the viewer may not read it."""
        reader = columns.reader(field)
        self.columns = self.columns | reader.columns
        positions = [list(self.columns).index(name) for name in reader.columns]
        if field.source is Source.DOCUMENT:
            self.json_positions.update(positions)
        cells, may_read = operator.itemgetter(*positions), self._viewer.read_check(field)

        def from_cells(found: Any) -> Any:
            return then(reader.convert(*found) if len(positions) > 1 else reader.convert(found))

        if field.source is Source.FACT:
            # A fleet has few different versions, and comparing two takes long.
            from_cells = functools.lru_cache(maxsize=1024)(from_cells)
        if may_read is None:
            return lambda row: from_cells(cells(row))
        return lambda row: from_cells(cells(row)) if may_read(*_TENANTS(row)) else withheld

    def add_value(self, field: Field) -> Callable[[Row], Any]:
        return self._add(field, lambda value: value, withheld=None)

    def add_test(self, term: Term) -> Callable[[Row], bool]:
        return self._add(term.field, term.holds_for, withheld=False)

    def statement(self) -> sa.Select[Any]:
        return sa.select(*self.columns.values()).select_from(nodes).where(*self._viewer.scope)


def select(
    selector: Selector, wanted: Sequence[Field] = (), viewer: Viewer = SERVICE, after_id: int = 0
) -> Iterator[Selected]:
    """The selected nodes in the order of their ids, with the values of the `wanted` fields. It reads as it goes."""
    query = _Query(viewer)
    tests = [query.add_test(term) for term in selector.terms]
    readers = [query.add_value(field) for field in wanted]
    statement = query.statement().where(*map(columns.narrowing, selector.terms)).order_by(nodes.c.id)
    for rows in _in_ranges(statement, sorted(query.json_positions), after_id):
        passing: Iterable[Row] = rows
        for test in tests:
            passing = filter(test, passing)
        for row in passing:
            yield Selected._make((*row[: len(_IDENTITY)], tuple([read(row) for read in readers])))


def _in_ranges(statement: sa.Select[Any], json_positions: list[int], after_id: int) -> Iterator[Sequence[Row]]:
    while first_id := db.query(sa.select(sa.func.min(nodes.c.id)).where(nodes.c.id > after_id))[0][0]:
        last_id = first_id + _IDS_IN_RANGE - 1
        in_range = statement.where(nodes.c.id.between(first_id, last_id))
        with db.reading() as connection:
            page = sizes.fetch_page(connection, in_range, json_positions, _IDS_IN_RANGE, _MOST_BYTES_IN_RANGE)
        yield page.rows
        after_id = page.rows[-1][0] if page.is_full else last_id


def values_of(
    wanted: Sequence[Field], node_uuids: Iterable[str], viewer: Viewer = SERVICE
) -> dict[str, tuple[Any, ...]]:
    """By UUID. A node that does not exist is left out."""
    query, uuids = _Query(viewer), list(node_uuids)
    readers = [query.add_value(field) for field in wanted]
    return {
        row.uuid: tuple(read(row) for read in readers)
        for start in range(0, len(uuids), _UUIDS_IN_QUERY)
        for row in db.query(query.statement().where(nodes.c.uuid.in_(uuids[start : start + _UUIDS_IN_QUERY])))
    }


def matches(selector: Selector, node_uuid: str, known: Mapping[str, Any] | None = None) -> bool:
    """Whether the selector selects this node.

    `known` has node fields that count in place of the stored ones, such as those of an event about a deleted node.
    """
    query = _Query(SERVICE)
    tests = [query.add_test(term) for term in selector.terms]
    stored = db.query(query.statement().where(nodes.c.uuid == node_uuid))
    if not stored and not known:
        return False
    row = list(stored[0]) if stored else [node_uuid if name == "uuid" else None for name in query.columns]
    for position, (name, column) in enumerate(query.columns.items()):
        if known and name in known and name in nodes.c:
            row[position] = _as_stored(known[name], column, is_json=position in query.json_positions)
    return all(test(row) for test in tests)


def _as_stored(value: Any, column: Any, is_json: bool) -> Any:
    if value is not None and is_json:
        return orjson.dumps(value).decode()
    if isinstance(value, str) and isinstance(column.type, sa.DateTime):
        return datetime.fromisoformat(value).replace(tzinfo=None)
    return value
