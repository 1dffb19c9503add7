"""Keeping statements and their results within a size in bytes."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from ironic_lite.conf import CONF
from ironic_lite.db import encryption
from ironic_lite.db.engine import engine

MIB = 2**20
# MariaDB's default max_allowed_packet, less room for the rest of the statement.
_LARGEST_VALUE = 16 * MIB - 4096
# It takes more, but a busy server may then not answer in time, and would count as lost.
_LARGEST_POSTGRESQL_VALUE = 20 * MIB
# A character takes at most 4 bytes, even after it has been escaped for JSON and then for SQL. Encryption adds a third.
_PART_LENGTH = 2 * MIB


def fits_one_statement(encoded: bytes) -> bool:
    """Whether the database takes this JSON as one secret value. MariaDB hangs up on a statement that is too large."""
    if engine().dialect.name == "sqlite":
        return True
    if encryption.KEYRING.current:
        # The encrypted form has nothing that SQL must escape.
        return encryption.encrypted_size(len(encoded)) <= _LARGEST_VALUE
    if engine().dialect.name == "postgresql":
        # An older release cannot read parts.
        return len(encoded) <= _LARGEST_POSTGRESQL_VALUE or bool(CONF.pin_release_version)
    room = _LARGEST_VALUE - len(encoded)
    return room >= 0 and sum(map(encoded.count, (b'"', b"'", b"\\"))) <= room


def split(text: str) -> Iterator[str]:
    """Parts of a JSON text that every database takes, with a statement for each."""
    return (text[start : start + _PART_LENGTH] for start in range(0, len(text), _PART_LENGTH))


class Rows(NamedTuple):
    rows: Sequence[sa.Row[Any]]
    is_full: bool  # one of the limits was reached, so more rows may follow


def fetch_page(
    connection: sa.Connection, query: sa.Select[Any], large: Sequence[int], most_rows: int, most_bytes: int
) -> Rows:
    """The first rows of a sorted query, up to and including the one that reaches `most_bytes`.

    `large` has the positions of the columns that count. They must be selected as text, and not be null.
    """
    query = query.limit(most_rows)
    if large and engine().dialect.name == "sqlite":
        return _read_until_full(connection, query, large, most_rows, most_bytes)
    if large:
        # The drivers of servers load a whole result at once, so the sizes are asked for first.
        size = functools.reduce(operator.add, (sa.func.octet_length(query.selected_columns[at]) for at in large))
        total = 0
        for count, row_size in enumerate(connection.scalars(query.with_only_columns(size)).all(), 1):
            total += row_size
            if total >= most_bytes:
                query, most_rows = query.limit(count), count
                break
    rows = connection.execute(query).all()
    return Rows(rows, len(rows) == most_rows)


def _read_until_full(
    connection: sa.Connection, query: sa.Select[Any], large: Sequence[int], most_rows: int, most_bytes: int
) -> Rows:
    rows, total = [], 0
    # With one position, itemgetter would give the text itself, and not a tuple.
    texts = operator.itemgetter(*large if len(large) > 1 else [slice(large[0], large[0] + 1)])
    with connection.execute(query) as result:
        for row in result:
            rows.append(row)
            total += len("".join(texts(row)).encode())
            if total >= most_bytes:
                return Rows(rows, True)
    return Rows(rows, len(rows) == most_rows)
