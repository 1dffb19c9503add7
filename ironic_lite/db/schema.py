"""Migrations, run by alembic."""

import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ironic_lite import clock, errors
from ironic_lite.db import columns, engine, retry
from ironic_lite.db.tables import (
    access,
    aggregates,
    baselines,
    conductors,
    facts,
    inspection_rules,
    jobs,
    networking,
    nodes,
    outbox,
    resources,
    rollouts,
    rpc_values,
    runs,
    secret_keys,
    webhooks,
)

# Importing a module adds its tables to `columns.metadata`.
TABLE_MODULES = (
    rollouts,
    webhooks,
    access,
    baselines,
    secret_keys,
    aggregates,
    conductors,
    facts,
    inspection_rules,
    jobs,
    networking,
    nodes,
    outbox,
    resources,
    rpc_values,
    runs,
)
_MIGRATIONS = Path(__file__).parent / "migrations"
# Older conductors keep their work in the nodes' rows, where this revision no longer looks.
_FIRST_WITH_RUNS = "0009"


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


def upgrade(*, stopped_host: str | None = None) -> None:
    """`stopped_host` is a conductor that is known not to be running, whatever its record says."""
    found = current()
    if found == revisions()[-1]:
        return
    if found is not None and found not in revisions():
        raise errors.ConfigurationError(
            f"The database is at revision {found}, which this release does not know. "
            "It belongs to a newer ironic-lite, or to another program."
        )
    if found is not None and found < _FIRST_WITH_RUNS:
        _require_conductors_stopped(stopped_host)
    from alembic import command

    with engine.writing() as connection:
        command.upgrade(alembic_config(connection), "head")


def _require_conductors_stopped(stopped_host: str | None) -> None:
    """A conductor that was killed looks alive until its record expires. One that renews its record is running."""
    records = conductors.conductors.c
    query = sa.select(records.hostname, records.updated_at).where(
        records.alive_until > sa.bindparam("now"), records.hostname != (stopped_host or "")
    )
    first_seen = set(retry.query(query, {"now": clock.now()}))
    while alive := set(retry.query(query, {"now": clock.now()})):
        if renewed := sorted(row.hostname for row in alive - first_seen):
            raise errors.ConfigurationError(
                f"The conductor {renewed[0]} of an older release is running, and cannot work with the new schema. "
                "Stop every conductor, then migrate again. The APIs may keep running."
            )
        time.sleep(0.25)


def require_current() -> None:
    """A newer schema is accepted: during a rolling upgrade it is migrated first."""
    found = current()
    if found is None or found in revisions()[:-1]:
        raise errors.ConfigurationError("The database schema is missing or old. Run: ironic-lite-dbsync upgrade")
