"""From rows to JSON. Stored JSON is passed on as it is, unless something in it must be masked."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Protocol

import orjson

from ironic_lite import redaction
from ironic_lite.access import policy
from ironic_lite.api.fields import Field
from ironic_lite.api.request import Request
from ironic_lite.db.columns import Json
from ironic_lite.objects import Record

Row = dict[str, Any]

_LONGEST_REMEMBERED = 512
_BATCH_SIZE = 25


class Resource(Protocol):
    """What rendering needs to know of a Collection."""

    path: ClassVar[str]
    links: ClassVar[Mapping[str, int]]
    target_columns: ClassVar[tuple[str, ...]]

    @property
    def record(self) -> type[Record]: ...

    @property
    def by_name(self) -> Mapping[str, Field]: ...

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]: ...

    def __hash__(self) -> int: ...


def _masked(encoded: str) -> orjson.Fragment:
    return _mask_once(encoded) if len(encoded) <= _LONGEST_REMEMBERED else _mask(encoded)


def _mask(encoded: str) -> orjson.Fragment:
    if not redaction.suspect(encoded):
        return orjson.Fragment(encoded)
    # As text, because the bytes that orjson returns keep a buffer of at least a kilobyte.
    return orjson.Fragment(orjson.dumps(redaction.data(orjson.loads(encoded))).decode())


# Clients list the same nodes again and again, and their driver_info seldom changes.
_mask_once = lru_cache(maxsize=4096)(_mask)


def encode_in_batches(items: Iterable[Row]) -> list[orjson.Fragment]:
    """A list that is encoded as the items would be. As Python objects, a page of nodes takes three times the memory."""
    remaining, encoded = iter(items), []
    while batch := list(itertools.islice(remaining, _BATCH_SIZE)):
        # Without its brackets, a batch is a stretch of the whole list.
        encoded.append(orjson.Fragment(orjson.dumps(batch, option=orjson.OPT_NAIVE_UTC)[1:-1]))
    return encoded


class _Layout(NamedTuple):
    plain: list[str]
    json: list[Field]
    computed: list[tuple[str, Callable[[Request, Row], Any]]]
    restricted: list[Field]
    columns: tuple[str, ...]


@lru_cache(maxsize=512)
def _lay_out(collection: Resource, names: tuple[str, ...]) -> _Layout:
    fields, table = [collection.by_name[name] for name in names], collection.record.table
    restricted = [field for field in fields if field.read_rule] if policy.applies() else []
    needed = ["id", "uuid", *(column for field in fields for column in field.columns)]
    return _Layout(
        [field.name for field in fields if not field.compute],
        [field for field in fields if not field.compute and isinstance(table.c[field.name].type, Json)],
        [(field.name, field.compute) for field in fields if field.compute],
        restricted,
        tuple(dict.fromkeys((*needed, *(collection.target_columns if restricted else ())))),
    )


class View:
    """Chosen fields of a collection, for one request."""

    def __init__(self, collection: Resource, request: Request, names: tuple[str, ...], *, detail: bool) -> None:
        self._collection, self._request = collection, request
        layout = _lay_out(collection, names)
        self._plain, self._json, self._computed, self._restricted, self.columns = layout
        self._notices: dict[tuple[Any, ...], Row] = {}
        self._links = [("links", "")]
        if detail:
            self._links += [(name, f"/{name}") for name, since in collection.links.items() if request.version >= since]

    def of_rows(self, rows: Iterable[Row]) -> Iterable[Row]:
        """For rows whose JSON columns are still text. They all have the same keys."""
        return self._render(rows, [(field.name, _masked if field.secret else orjson.Fragment) for field in self._json])

    def of_values(self, row: Row) -> Row:
        return next(self._render([row], [(field.name, redaction.data) for field in self._json if field.secret]))

    def _render(self, rows: Iterable[Row], conversions: list[tuple[str, Callable[[Any], Any]]]) -> Iterator[Row]:
        request, plain = self._request, self._plain
        base = orjson.dumps(request.base).decode()[:-1]
        own, bookmark = f"{base}/v1{self._collection.path}/", f"{base}{self._collection.path}/"
        hidden = None
        for row in rows:
            # Copying a row and taking out what is not shown is much quicker than picking what is.
            if hidden is None:
                hidden = row.keys() - plain
            item = row.copy()
            for name in hidden:
                del item[name]
            for name, convert in conversions:
                item[name] = convert(row[name])
            for name, compute in self._computed:
                item[name] = compute(request, row)
            uuid = row["uuid"]
            for name, suffix in self._links:
                item[name] = orjson.Fragment(
                    f'[{{"href":{own}{uuid}{suffix}","rel":"self"}},{{"href":{bookmark}{uuid}{suffix}","rel":"bookmark"}}]'
                )
            if self._restricted:
                item |= self._withheld(self._collection.target(row))
            yield item

    def _withheld(self, target: dict[str, Any]) -> Row:
        """A notice for each field that the caller may not read. Most rows of a page have the same owner."""
        key = tuple(target.items())
        if key not in self._notices:
            self._notices[key] = {
                field.name: self._notice(field)
                for field in self._restricted
                if field.read_rule and not self._request.may(field.read_rule, target)
            }
        return self._notices[key]

    def _notice(self, field: Field) -> str | dict[str, str]:
        notice = f"** Withheld: it needs the policy rule baremetal:{field.read_rule}. **"
        return {"content": notice} if field in self._json else notice
