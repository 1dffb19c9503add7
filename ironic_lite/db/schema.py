"""Migrations, run by alembic."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ironic_lite import errors
from ironic_lite.db import columns, engine
from ironic_lite.db.tables import (
    aggregates,
    conductors,
    inspection_rules,
    jobs,
    networking,
    nodes,
    outbox,
    resources,
    rpc_values,
)

# Importing a module adds its tables to `columns.metadata`.
TABLE_MODULES = (
    aggregates,
    conductors,
    inspection_rules,
    jobs,
    networking,
    nodes,
    outbox,
    resources,
    rpc_values,
)
_MIGRATIONS = Path(__file__).parent / "migrations"


def models() -> sa.MetaData:
    """Every table, as the code expects it to be."""
    return columns.metadata


def revisions() -> list[str]:
    """A migration's file name starts with its revision, a number."""
    return sorted(path.name.partition("_")[0] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))


def current() -> str | None:
    with engine.reading() as connection:
        if not sa.inspect(connection).has_table("alembic_version"):
            return None
        return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def alembic_config(connection: sa.Connection) -> Any:
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "models": models()})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    return config


def upgrade() -> None:
    found = current()
    if found == revisions()[-1]:
        return
    if found is not None and found not in revisions():
        raise errors.ConfigurationError(
            f"The database is at revision {found}, which this release does not know. "
            "It belongs to a newer ironic-lite, or to another program."
        )
    from alembic import command

    with engine.writing() as connection:
        command.upgrade(alembic_config(connection), "head")


def require_current() -> None:
    """A newer schema is accepted: during a rolling upgrade it is migrated first."""
    found = current()
    if found is None or found in revisions()[:-1]:
        raise errors.ConfigurationError("The database schema is missing or old. Run: ironic-lite-dbsync upgrade")
