"""Keeps what piles up within bounds. Each deletion is small, so that other writers hardly wait for it."""

import logging

import sqlalchemy as sa

from ironic_lite import clock, db, images
from ironic_lite.conf import CONF
from ironic_lite.db.job_leases import JobLease
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.db.tables.nodes import history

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


class HistoryRetention:
    """Looks only at the nodes whose history has grown since its last run."""

    def __init__(self) -> None:
        self._last_id = 0

    def trim(self, lease: JobLease) -> None:
        most = CONF.conductor.node_history_max_entries
        entries = sa.select(history.c.id, history.c.node_uuid).order_by(history.c.id).limit(_ROWS_AT_ONCE)
        too_long = sa.select(history.c.node_uuid).group_by(history.c.node_uuid).having(sa.func.count() > most)
        while new := db.query(entries.where(history.c.id > self._last_id)):
            for (node_uuid,) in db.query(too_long.where(history.c.node_uuid.in_({entry.node_uuid for entry in new}))):
                of_node = history.c.node_uuid == node_uuid
                newest_first = sa.select(history.c.id).where(of_node).order_by(history.c.id.desc())
                for (first_extra,) in db.query(newest_first.offset(most).limit(1)):
                    delete_rows(lease, history, of_node, history.c.id <= first_extra)
            self._last_id = new[-1].id
            if len(new) < _ROWS_AT_ONCE:
                return


def forget_conductors(lease: JobLease) -> None:
    """One that comes back after all registers anew."""
    long_gone = conductors.c.alive_until < clock.after(-_KEEP_CONDUCTORS_DAYS * 24 * 3600)
    for (hostname,) in db.query(sa.select(conductors.c.hostname).where(long_gone).limit(_ROWS_AT_ONCE)):
        if lease.execute(conductors.delete().where(conductors.c.hostname == hostname, long_gone)).rowcount:
            LOG.info("Conductor %s has been down for %s days, and is forgotten", hostname, _KEEP_CONDUCTORS_DAYS)
