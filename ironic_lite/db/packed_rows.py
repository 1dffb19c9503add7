"""Reading wide rows cheaply.

The drivers of SQLite and MariaDB do much work in Python for each column, and a node has over 70. So the database
packs the columns into one JSON array, which orjson takes apart.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

import orjson
import sqlalchemy as sa

from ironic_lite.db.columns import Json, SecretJson, SecretText
from ironic_lite.db.encryption import KEYRING

_FEWEST_WORTH_PACKING = 4


class RowFormat:
    """Select `selected`, and give the result to `unpack`. JSON columns come as text, decrypted but not parsed."""

    def __init__(self, columns: Sequence[sa.ColumnElement[Any]], dialect: str) -> None:
        packed = [column for column in columns if _can_be_packed(column, dialect)]
        packed = packed if len(packed) >= _FEWEST_WORTH_PACKING else []
        in_array = set(packed)
        loose = [column for column in columns if column not in in_array]
        self._is_packed = bool(packed)
        # Without a type, SQLAlchemy passes on what the driver gives.
        self.selected: list[sa.ColumnElement[Any]] = [sa.type_coerce(column, sa.types.NullType) for column in loose]
        # Where in `selected` the JSON columns are.
        self.json_positions = [at + bool(packed) for at, column in enumerate(loose) if isinstance(column.type, Json)]
        if packed:
            self.selected.insert(0, sa.func.json_array(*packed))
            self.json_positions += [0] if any(isinstance(column.type, Json) for column in packed) else []
        arrives_at = {column: position for position, column in enumerate((*packed, *loose))}
        self._in_order = itemgetter(*map(arrives_at.__getitem__, columns)) if packed and loose else None
        self._conversions = [
            (position, convert)
            for position, column in enumerate(columns)
            if (convert := _conversion(column, has_time_as_text=column in in_array or dialect == "sqlite"))
        ]

    def unpack(self, rows: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
        for row in rows:
            values = orjson.loads(row[0]) if self._is_packed else list(row)
            if self._in_order:
                values = list(self._in_order([*values, *row[1:]]))
            for position, convert in self._conversions:
                if (value := values[position]) is not None:
                    values[position] = convert(value)
            yield values


def _can_be_packed(column: sa.ColumnElement[Any], dialect: str) -> bool:
    # psycopg is quick as it is, and a float would lose its last digits.
    if dialect == "postgresql" or isinstance(column.type, sa.Float):
        return False
    # MariaDB gives NULL in place of an array that is larger than max_allowed_packet.
    return dialect == "sqlite" or not isinstance(column.type, Json | SecretText | sa.Text)


def _conversion(column: sa.ColumnElement[Any], *, has_time_as_text: bool) -> Callable[[Any], Any] | None:
    if isinstance(column.type, SecretJson | SecretText):
        return KEYRING.decrypt
    if isinstance(column.type, sa.Boolean):
        return bool
    return datetime.fromisoformat if has_time_as_text and isinstance(column.type, sa.DateTime) else None
