"""ironic-lite backup: a consistent copy of the embedded database, also while the service runs."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from oslo_config import cfg

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.runtime import process


def copy(database: Path, target: Path) -> None:
    """The target appears whole or not at all, readable by its owner alone: it holds BMC passwords."""
    if not database.is_file():
        raise errors.ConfigurationError(f"There is no database at {database}. Give the service's --config-file.")
    if target.exists():
        raise errors.Invalid(f"{target} exists already. Name a new file.")
    if not target.parent.is_dir():
        raise errors.Invalid(f"There is no directory {target.parent}.")
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as partial:
        try:
            with closing(sqlite3.connect(database, timeout=30)) as source:
                # It reads one snapshot, and holds up no writer.
                source.execute("VACUUM INTO ?", (partial.name,))
        except sqlite3.Error as error:
            raise errors.Error(f"{database} could not be copied to {target}: {error}") from None
        os.fsync(partial.fileno())
        os.link(partial.name, target)


def main(arguments: list[str]) -> None:
    CONF.register_cli_opt(cfg.StrOpt("file", positional=True, required=True, help="The copy to make."))
    with process.clear_errors():
        process.configure(arguments, "ironic-lite backup")
        url = sa.make_url(CONF.database.connection)
        if url.get_backend_name() != "sqlite":
            raise errors.Invalid(f"This copies only SQLite. Back {url.get_backend_name()} up with its own tools.")
        copy(Path(url.database or ""), Path(CONF.file))
        print(f"Copied {url.database} to {CONF.file}")
