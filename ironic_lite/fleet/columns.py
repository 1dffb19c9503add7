"""Reading fields from the database: the SQL for a field's value, and for the rows that a term may hold for."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from ironic_lite import errors
from ironic_lite.db.tables.facts import fact_values
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.fleet.fields import Field, Source
from ironic_lite.fleet.terms import Pattern, Term
from ironic_lite.objects.aggregates import Aggregate
from ironic_lite.objects.nodes import parse_capabilities
from ironic_lite.rpc.ring import Ring

# Text that stands in stored JSON just as it is written.
_VERBATIM_IN_JSON = re.compile(r"[A-Za-z0-9 _.-]*")
_MOST_TEXT_SEARCHES = 8


class Reader(NamedTuple):
    # What to select, under names. Fields that need the same column use the same name.
    columns: dict[str, Any]
    # Gives the field's value from the values of those columns.
    convert: Callable[..., Any]


def reader(field: Field) -> Reader:
    if field.source is Source.COLUMN:
        return Reader({field.root: nodes.c[field.root]}, _unchanged)
    if field.source is Source.FACT:
        return Reader({field.name: _fact(field)}, _unchanged)
    if field.source is Source.DOCUMENT:
        return Reader({field.root: _json_text(field)}, lambda encoded: _look_inside(field, encoded))
    placement = {name: nodes.c[name] for name in ("uuid", "driver", "conductor_group")}
    host_of = Ring.current().host_of
    if field.source is Source.CONDUCTOR:
        return Reader(placement, host_of)
    names_by_host: dict[str | None, list[str]] = {}
    for aggregate in Aggregate.find():
        for host in aggregate.hosts:
            names_by_host.setdefault(host, []).append(aggregate.name)
    return Reader(placement, lambda *where: names_by_host.get(host_of(*where), []))


def _unchanged(value: Any) -> Any:
    return value


def _fact(field: Field) -> Any:
    of_node = sa.select(fact_values.c.value).where(fact_values.c.node_id == nodes.c.id)
    return of_node.where(fact_values.c.name == field.name).scalar_subquery()


def _json_text(field: Field) -> Any:
    return sa.type_coerce(nodes.c[field.root], sa.Text)


def _look_inside(field: Field, encoded: str | None) -> Any:
    if encoded is None:
        return None
    document = orjson.loads(encoded)
    if _is_capability(field) and isinstance(document.get("capabilities"), str):
        try:
            document["capabilities"] = parse_capabilities(document["capabilities"], field.root)
        except errors.Invalid:
            return None
    return _follow(document, field.keys)


def _is_capability(field: Field) -> bool:
    return field.root == "properties" and len(field.keys) > 1 and field.keys[0] == "capabilities"


def _follow(value: Any, keys: Sequence[str]) -> Any:
    """A key may itself contain dots, so the longest one that exists is taken."""
    if not keys:
        return value
    if isinstance(value, dict):
        for length in range(len(keys), 0, -1):
            if (key := ".".join(keys[:length])) in value:
                return _follow(value[key], keys[length:])
    return None


def narrowing(term: Term) -> Any:
    """A condition that lets the database pass over many nodes for which the term is false.

    It may let others through. The three databases compare text and read JSON differently, so `Term` alone decides.
    """
    field, patterns = term.field, term.patterns
    if term.is_negative or term.compares_order or term.is_about_firmware:
        return sa.true()
    if field.source in (Source.COLUMN, Source.FACT) and field.type is str:
        column = nodes.c[field.root] if field.source is Source.COLUMN else _fact(field)
        if term.exact_texts is not None:
            return column.in_(sorted(term.exact_texts))
        if len(patterns) == 1:
            return column.contains(_longest_piece(patterns[0]), autoescape=True)
    is_searchable = len(patterns) <= _MOST_TEXT_SEARCHES and all(map(_is_verbatim_in_json, patterns))
    if field.source is Source.DOCUMENT and is_searchable and not _is_capability(field):
        return sa.or_(*(_json_text(field).contains(_text_in_json(each), autoescape=True) for each in patterns))
    return sa.true()


def _longest_piece(pattern: Pattern) -> str:
    return max(pattern.pieces, key=len)


def _text_in_json(pattern: Pattern) -> str:
    """With its quotes, a search for r1 passes over r10."""
    return _longest_piece(pattern) if pattern.has_wildcard else f'"{pattern.text}"'


def _is_verbatim_in_json(pattern: Pattern) -> bool:
    """Numbers and booleans have several spellings."""
    is_text = pattern.number is None and pattern.boolean is None
    return is_text and _VERBATIM_IN_JSON.fullmatch(_longest_piece(pattern)) is not None
