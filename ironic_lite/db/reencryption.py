"""Rewriting the stored secrets with the current key, beside a running service."""

import sqlite3
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import sqlalchemy as sa

from ironic_lite import errors
from ironic_lite.db import attachments, columns, encryption, engine, schema, secret_keys, sizes
from ironic_lite.db.encryption import KEYRING
from ironic_lite.db.retry import execute, query, transaction
from ironic_lite.db.tables import nodes as node_tables
from ironic_lite.db.tables.secret_keys import secret_keys as key_table

# Seconds. The service's writers wait for each batch, and need a gap after it.
_BATCH_SECONDS = 0.05
# Within this time every running process has read its key file, and has recorded which key it encrypts with.
_SETTLE_SECONDS = 2.5 * secret_keys.RELOAD_INTERVAL
_ATTEMPTS = 3
_LOCK_WAIT_SECONDS = 60


def secret_columns() -> dict[sa.Table, list[sa.Column[Any]]]:
    """Every column that is declared as secret, by table."""
    found = {
        table: [column for column in table.c if isinstance(column.type, columns.SecretJson | columns.SecretText)]
        for table in schema.models().sorted_tables
    }
    return {table: secret for table, secret in found.items() if secret}


def count_in_clear() -> int:
    return sum(
        query(sa.select(sa.func.count()).where(columns.is_in_clear(column)))[0][0]
        for column in chain(*secret_columns().values())
    )


def count_encrypted() -> Counter[str]:
    """How many values each key has encrypted, by the key's id."""
    counts: Counter[str] = Counter()
    for column in chain(*secret_columns().values()):
        key_id = sa.func.substr(columns.raw(column), len(encryption.PREFIX) + 1, encryption.KEY_ID_LENGTH)
        counts.update(row[0] for row in query(sa.select(key_id).where(columns.is_encrypted(column))))
    return counts


def encrypt_all() -> int:
    """Leave no value in clear or under an older key, and return how many rows were rewritten.

    It may be stopped at any point and run again: an older key stays on record until no row needs it.
    """
    newest = secret_keys.load()[0]
    _await_other_processes(newest.id)
    rewritten = _rewrite_all()
    execute(key_table.delete().where(key_table.c.key_id != newest.id, ~key_table.c.in_use))
    _require_only(newest.id)
    return rewritten


def decrypt_all() -> int:
    """Store every value in clear again. No service may be running."""
    secret_keys.load()
    _await_other_processes(None)
    KEYRING.use([])
    rewritten = _rewrite_all()
    execute(key_table.delete().where(~key_table.c.in_use))
    _require_only(None)
    return rewritten


def _other_keys_in_use(key_id: str | None) -> list[str]:
    return sorted(other for other, in_use in secret_keys.recorded().items() if in_use and other != key_id)


def _await_other_processes(key_id: str | None) -> None:
    """Wait until no process encrypts with any key but this one."""
    if not secret_keys.recorded().keys() - {key_id}:
        return
    for _ in range(_ATTEMPTS):
        execute(key_table.update().where(key_table.c.key_id != (key_id or "")).values(in_use=False))
        time.sleep(_SETTLE_SECONDS)
        if not _other_keys_in_use(key_id):
            return
    _require_only(key_id)


def _require_only(key_id: str | None) -> None:
    if others := ", ".join(_other_keys_in_use(key_id)):
        remedy = "Give every host the same secret_key_file" if key_id else "Stop every API and conductor"
        raise errors.Conflict(f"A running service still encrypts with the key {others}. {remedy}, and run this again.")


def _is_outdated(column: sa.Column[Any]) -> sa.ColumnElement[bool]:
    if key := KEYRING.current:
        return ~columns.is_encrypted(column, key.prefix) & columns.raw(column).not_in(encryption.EMPTY_VALUES)
    return columns.is_encrypted(column)


def _rewrite_all() -> int:
    """A second pass finds what was being written during the first."""
    total = 0
    for _ in range(_ATTEMPTS + 1):
        rewritten = sum(_rewrite_table(table, secret) for table, secret in secret_columns().items())
        if not rewritten:
            return total
        total += rewritten
    raise errors.Conflict(
        "A running service keeps storing secrets without this key. "
        "Restart every API and conductor with the same secret_key_file, and run this again."
    )


def _rewrite_table(table: sa.Table, secret: Sequence[sa.Column[Any]]) -> int:
    pending = deque(query(sa.select(*table.primary_key).where(sa.or_(*map(_is_outdated, secret)))))
    total = len(pending)

    def rewrite_batch() -> int:
        deadline = time.monotonic() + _BATCH_SECONDS
        for done, primary_key in enumerate(pending, 1):
            _rewrite_row(table, secret, primary_key)
            if time.monotonic() > deadline:
                return done
        return len(pending)

    while pending:
        for _ in range(transaction(rewrite_batch)):
            pending.popleft()
        time.sleep(_BATCH_SECONDS)
    return total


def _rewrite_row(table: sa.Table, secret: Sequence[sa.Column[Any]], primary_key: sa.Row[Any]) -> None:
    """The values stay the same, so `updated_at` does too, and a conductor that holds the row notices nothing."""
    this_row = [column == value for column, value in zip(table.primary_key, primary_key, strict=True)]
    for row in query(sa.select(*map(columns.as_text, secret)).where(*this_row).with_for_update()):
        if table is node_tables.attachments and not _stays_in_one_row(primary_key.kind, row.content):
            node_uuid, kind = primary_key.node_uuid, primary_key.kind
            attachments.put(node_uuid, kind, attachments.get(node_uuid, kind))
            return
        texts = {name: sa.literal(text, columns.SecretText()) for name, text in row._asdict().items()}
        execute(table.update().where(*this_row).values(texts))


def _stays_in_one_row(kind: str, content: str) -> bool:
    """Encryption makes an attachment larger, so that it may have to be stored in parts."""
    return "#" in kind or sizes.fits_one_statement(content.encode())


def erase_old_copies() -> None:
    """SQLite keeps what rows once held, in its free pages and in its write-ahead log. This rebuilds both files."""
    path = engine.engine().url.database or ""
    try:
        with closing(sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.execute("VACUUM")
            deadline = time.monotonic() + _LOCK_WAIT_SECONDS
            # It does not wait for a checkpoint that the service has begun, but says that it was busy.
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise sqlite3.OperationalError("another program keeps reading it")
                time.sleep(_BATCH_SECONDS)
    except sqlite3.Error as error:
        raise errors.Error(
            f"The secrets are encrypted, but old copies of them may be left in {path}: {error}. "
            "Erasing them needs free space of twice the database's size. Run: ironic-lite secrets encrypt"
        ) from None
