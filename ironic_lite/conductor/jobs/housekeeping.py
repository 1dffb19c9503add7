"""Keeps what piles up within bounds. Each deletion is small, so that other writers hardly wait for it."""

import logging
from collections.abc import Sequence

import sqlalchemy as sa

from ironic_lite import clock, db, images
from ironic_lite.conf import CONF
from ironic_lite.db.job_leases import JobLease
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.db.tables.nodes import history
from ironic_lite.db.tables.runs import runs

LOG = logging.getLogger(__name__)

_ROWS_AT_ONCE = 500
_KEEP_CONDUCTORS_DAYS = 30


def evict_images() -> None:
    images.shared_cache().evict()


def delete_rows(lease: JobLease, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> None:
    """Delete the rows that meet the conditions, a few in each transaction. They must be rows that no longer change."""
    doomed = sa.select(table.c.id).where(*conditions).order_by(table.c.id).limit(_ROWS_AT_ONCE)
    while ids := [row.id for row in db.query(doomed)]:
        lease.execute(table.delete().where(table.c.id.in_(ids)))


class Retention:
    """Keeps the newest rows of each group in a table. It looks only at nodes that have new rows since its last run."""

    def __init__(
        self, table: sa.Table, group_by: Sequence[str], most: int, *conditions: sa.ColumnElement[bool]
    ) -> None:
        """`conditions` choose the rows that count, and that may be deleted."""
        self._table, self._most, self._conditions = table, most, conditions
        self._group = [table.c[name] for name in group_by]
        self._last_id = 0

    def trim(self, lease: JobLease) -> None:
        columns = self._table.c
        rows = sa.select(columns.id, columns.node_uuid).order_by(columns.id).limit(_ROWS_AT_ONCE)
        groups = sa.select(*self._group).where(*self._conditions).group_by(*self._group)
        too_long = groups.having(sa.func.count() > self._most)
        while new := db.query(rows.where(columns.id > self._last_id)):
            for group in db.query(too_long.where(columns.node_uuid.in_({row.node_uuid for row in new}))):
                self._trim_group(lease, group)
            self._last_id = new[-1].id
            if len(new) < _ROWS_AT_ONCE:
                return

    def _trim_group(self, lease: JobLease, values: Sequence[object]) -> None:
        row_id = self._table.c.id
        of_group = [*self._conditions, *(column == value for column, value in zip(self._group, values, strict=True))]
        newest_first = sa.select(row_id).where(*of_group).order_by(row_id.desc())
        for (first_extra,) in db.query(newest_first.offset(self._most).limit(1)):
            delete_rows(lease, self._table, *of_group, row_id <= first_extra)


def history_retention() -> Retention:
    return Retention(history, ["node_uuid"], CONF.conductor.node_history_max_entries)


def run_retention() -> Retention:
    """By flow, so that many power requests do not push out the record of the last cleaning."""
    return Retention(runs, ["node_uuid", "flow"], CONF.conductor.node_runs_max_entries, runs.c.finished_at.is_not(None))


def forget_conductors(lease: JobLease) -> None:
    """One that comes back after all registers anew."""
    long_gone = conductors.c.alive_until < clock.after(-_KEEP_CONDUCTORS_DAYS * 24 * 3600)
    for (hostname,) in db.query(sa.select(conductors.c.hostname).where(long_gone).limit(_ROWS_AT_ONCE)):
        if lease.execute(conductors.delete().where(conductors.c.hostname == hostname, long_gone)).rowcount:
            LOG.info("Conductor %s has been down for %s days, and is forgotten", hostname, _KEEP_CONDUCTORS_DAYS)
