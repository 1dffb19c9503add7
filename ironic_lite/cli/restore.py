"""ironic-lite restore: check a backup of the embedded database, and put it in place."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from oslo_config import cfg

from ironic_lite import clock, errors
from ironic_lite.cli import backup, files
from ironic_lite.conf import CONF
from ironic_lite.db import encryption, schema, secret_keys
from ironic_lite.runtime import process

# What SQLite keeps beside a database. It would apply an old database's log to the new one.
_SIDE_FILES = ("-wal", "-shm", "-journal")


def check(copy: Path, name: Path) -> str:
    """Say what the backup `name` holds, from a private `copy` of it. Raises Invalid if it is not fit for use."""
    try:
        with closing(sqlite3.connect(copy)) as database:
            tables = {row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            if not {"alembic_version", "nodes", "outbox"} <= tables:
                raise errors.Invalid(f"{name} is not a backup of ironic-lite.")
            if (verdict := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise errors.Invalid(f"{name} is damaged: {' '.join(verdict.split())}")
            if broken := database.execute("PRAGMA foreign_key_check").fetchone():
                raise errors.Invalid(f"{name} is damaged: a row of {broken[0]} refers to one that is missing.")
            revision = database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
            if revision not in schema.revisions():
                raise errors.Invalid(
                    f"{name} is at revision {revision}, which this release does not know. Restore it with a newer one."
                )
            if "secret_keys" in tables and (needed := database.execute("SELECT key_id FROM secret_keys").fetchall()):
                secret_keys.require([row[0] for row in needed], encryption.read_key_file(), str(name))
            nodes = database.execute("SELECT count(*) FROM nodes").fetchone()[0]
            last_event = database.execute("SELECT created_at FROM outbox ORDER BY id DESC LIMIT 1").fetchone()
    except sqlite3.Error as error:
        raise errors.Invalid(f"{name} is damaged, or is no SQLite database: {error}.") from None
    return f"{name} is sound. It has {nodes} nodes" + (
        f", and its last event is from {last_event[0][:19]} UTC." if last_event else "."
    )


def _copy_and_check(source: Path, copy: Path) -> None:
    """The copy is what gets checked, so the backup is only read, and what is put in place is what was checked."""
    if not source.is_file():
        raise errors.Invalid(f"There is no file {source}.")
    log = Path(f"{source}-wal")
    if log.exists() and log.stat().st_size:
        raise errors.Invalid(
            f"The latest changes of {source} are in {log.name}, so the file alone is not whole. Make one file of "
            f"them: sqlite3 {source} 'PRAGMA wal_checkpoint(TRUNCATE)'"
        )
    copy.touch(mode=0o600)
    shutil.copyfile(source, copy)
    print(check(copy, source))


def _keep_aside(database: Path) -> Path:
    """Give the present database a second name, and take its side files there. It may well be damaged."""
    kept = database.with_name(f"{database.name}.before-restore-{clock.now():%Y%m%dT%H%M%S.%f}")
    os.link(database, kept)
    for suffix in _SIDE_FILES:
        if (side_file := Path(f"{database}{suffix}")).exists():
            side_file.rename(f"{kept}{suffix}")
    return kept


def _empty_log_and_require_unused(database: Path) -> None:
    """Leaving WAL mode moves the log into the database, and works only if no other program has it open."""
    try:
        with closing(sqlite3.connect(database, timeout=0)) as connection:
            connection.execute("PRAGMA journal_mode=DELETE")
    except sqlite3.Error as error:
        # Any other error means that it is damaged, which is why it is being replaced.
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise errors.Conflict(f"{database} is in use. Stop the service first. Nothing was changed.") from None


def restore(source: Path, database: Path) -> None:
    if source.exists() and database.exists() and source.samefile(database):
        raise errors.Invalid(f"{source} is the database itself.")
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.replacing(database) as copy:
        _copy_and_check(source, copy)
        if database.exists():
            _empty_log_and_require_unused(database)
            files.copy_access(database, copy)
            print(f"The database that was in place is kept as {_keep_aside(database)}. Delete it when all is well.")
        else:
            files.copy_owner(database.parent, copy)
            for suffix in _SIDE_FILES:
                Path(f"{database}{suffix}").unlink(missing_ok=True)


def main(arguments: list[str]) -> None:
    CONF.register_cli_opts(
        [
            cfg.StrOpt("file", positional=True, required=True, help="A copy that `ironic-lite backup` made."),
            cfg.BoolOpt("check", default=False, help="Only check the backup. The service may be running."),
        ]
    )
    with process.clear_errors():
        process.configure(arguments, "ironic-lite restore")
        database = backup.embedded_database().resolve()
        backup.stop_cleanly_on_signals()
        if CONF.check:
            with tempfile.TemporaryDirectory(dir=CONF.state_path) as directory:
                _copy_and_check(Path(CONF.file), Path(directory, "copy"))
            return
        restore(Path(CONF.file), database)
        print(
            f"Restored {database}. Work that was running when the backup was made would now go on, even on servers "
            "that have since gone into use. To look at it first, start with: ironic-lite serve --paused"
        )
