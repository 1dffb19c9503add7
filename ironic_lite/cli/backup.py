"""ironic-lite backup: a consistent copy of the embedded database, also while the service runs."""

import os
import signal
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import sqlalchemy as sa
from oslo_config import cfg

from ironic_lite import errors
from ironic_lite.cli import files
from ironic_lite.conf import CONF
from ironic_lite.db import reencryption, schema
from ironic_lite.runtime import process


def copy(database: Path, target: Path) -> None:
    """The target appears whole or not at all, readable by its owner alone: it holds BMC passwords."""
    if not database.is_file():
        raise errors.ConfigurationError(f"There is no database at {database}. Give the service's --config-file.")
    if target.exists():
        raise errors.Invalid(f"{target} exists already. Name a new file.")
    if not target.parent.is_dir():
        raise errors.Invalid(f"There is no directory {target.parent}.")
    # A directory of its own, because SQLite puts a journal beside the copy, and leaves it there after a failure.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as directory:
        partial = Path(directory) / "copy"
        partial.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(database, timeout=30)) as source:
                # Signals are handled only while Python code runs.
                source.set_progress_handler(lambda: 0, 100_000)
                # It reads one snapshot, and holds up no writer.
                source.execute("VACUUM INTO ?", (str(partial),))
        except sqlite3.Error as error:
            raise errors.Error(f"{database} could not be copied to {target}: {error}") from None
        files.flush(partial)
        os.link(partial, target)
    files.flush(target.parent)


def embedded_database() -> Path:
    url = sa.make_url(CONF.database.connection)
    if url.get_backend_name() != "sqlite":
        raise errors.Invalid(f"This is only for SQLite. Back {url.get_backend_name()} up with its own tools.")
    return Path(url.database or "")


def stop_cleanly_on_signals() -> None:
    """By default these would end the process before it has removed its partial copy."""

    def stop(*_: object) -> NoReturn:
        raise errors.Error("The copy was interrupted.")

    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, stop)


def main(arguments: list[str]) -> None:
    CONF.register_cli_opt(cfg.StrOpt("file", positional=True, required=True, help="The copy to make."))
    with process.clear_errors():
        process.configure(arguments, "ironic-lite backup")
        database = embedded_database()
        stop_cleanly_on_signals()
        copy(database, Path(CONF.file))
        print(f"Copied {database} to {CONF.file}")
        if CONF.secret_key_file:
            print(f"Restoring it needs the keys in {CONF.secret_key_file}. Keep a copy of them in another place.")
            if schema.current() == schema.revisions()[-1] and (in_clear := reencryption.count_in_clear()):
                print(f"It holds {in_clear} secret values in clear. Run: ironic-lite secrets encrypt", file=sys.stderr)
