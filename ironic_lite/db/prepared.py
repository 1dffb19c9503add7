"""The statements that run for almost every request. Each is compiled once, and then goes straight to the driver.

SQLAlchemy's own way of running a statement takes several times as long as the database does. Use `db.query` and
`db.execute` for all others.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from ironic_lite.db import engine, retry
from ironic_lite.db.packed_rows import RowFormat
from ironic_lite.db.watching import current_watcher

Parameters = Mapping[str, Any]


class PreparedSelect:
    """`query` selects whole columns, and takes each value as a `bindparam`. JSON columns come as text."""

    def __init__(self, query: sa.Select[Any]) -> None:
        self._query = query

    def rows(self, parameters: Parameters, *conditions: Any, limit: int | None = None) -> list[list[Any]]:
        """With `conditions` or `limit`, the statement is built anew, and SQLAlchemy runs it."""
        query, row_format = _packed(self._query, engine.engine().dialect.name)
        if conditions or limit:
            return list(row_format.unpack(retry.query(query.where(*conditions).limit(limit), parameters)))
        return list(row_format.unpack(retry.read(lambda connection: _run(connection, query, (), [parameters])[0])))


class PreparedWrite:
    """An insert or an update. Its parameters are the columns to write, and the `bindparam`s of its condition."""

    def __init__(self, statement: sa.Insert | sa.Update) -> None:
        self._statement = statement

    def run(self, *rows: Parameters) -> Any:
        """As `db.execute`. All rows have the same keys. For an insert of one row, it returns that row's id."""
        if not engine.in_transaction():
            return retry.transaction(lambda: self.run(*rows))
        if watcher := current_watcher():
            watcher.on_statement(self._statement)
        returned, last_id = _run(engine.open_connection(), self._statement, tuple(rows[0]), rows)
        return returned[0][0] if returned else last_id


@lru_cache(maxsize=1024)
def _packed(query: sa.Select[Any], dialect: str) -> tuple[sa.Select[Any], RowFormat]:
    row_format = RowFormat(list(query.selected_columns), dialect)
    return query.with_only_columns(*row_format.selected), row_format


class _Compiled:
    def __init__(self, statement: Any, keys: tuple[str, ...], dialect: sa.Dialect) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(keys))
        self.sql: str = compiled.string
        self._is_positional = compiled.positional
        self._names = list(compiled.positiontup if compiled.positional else compiled.params)
        self._defaults = {column.key: column.default.arg for column in compiled.insert_prefetch}
        self._conversions = [
            (position, convert)
            for position, name in enumerate(self._names)
            if (convert := compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
        ]

    def bind(self, parameters: Parameters) -> list[Any] | dict[str, Any]:
        given = {**self._defaults, **parameters} if self._defaults else parameters
        values = list(map(given.__getitem__, self._names))
        for position, convert in self._conversions:
            values[position] = convert(values[position])
        return values if self._is_positional else dict(zip(self._names, values, strict=True))


# An update has an entry for each set of columns.
_compile = lru_cache(maxsize=2048)(_Compiled)


def _run(
    connection: sa.Connection, statement: Any, keys: tuple[str, ...], rows: Sequence[Parameters]
) -> tuple[Sequence[Any], Any]:
    """The rows that the statement returns, and the last id that was inserted."""
    compiled = _compile(statement, keys, connection.dialect)
    if not connection.in_transaction():
        # Otherwise SQLAlchemy would not know that there is something to commit or to roll back.
        connection.begin()
    cursor: Any = None
    try:
        cursor = connection.connection.cursor()
        if len(rows) == 1:
            cursor.execute(compiled.sql, compiled.bind(rows[0]))
        else:
            cursor.executemany(compiled.sql, [compiled.bind(row) for row in rows])
        # PostgreSQL has no lastrowid: its inserts return the id.
        result = cursor.fetchall() if cursor.description else (), getattr(cursor, "lastrowid", None)
        cursor.close()
    except BaseException as error:
        # It drops a lost connection, and has oslo.db translate the error. It is private, so requirements.txt pins it.
        connection._handle_dbapi_exception(error, compiled.sql, None, cursor, None)
    return result
