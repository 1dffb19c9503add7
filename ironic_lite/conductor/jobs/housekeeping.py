"""Keeps what piles up within bounds."""

import sqlalchemy as sa
from futurist import periodics

from ironic_lite import db, images
from ironic_lite.conductor.endpoints.base import Part
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import history


class Housekeeping(Part):
    _history_seen = 0

    @periodics.periodic(spacing=60)
    def evict_images(self) -> None:
        images.shared_cache().evict()

    @periodics.periodic(spacing=60, run_immediately=True)
    def trim_history(self) -> None:
        """Looks only at the nodes whose history has grown since the last time."""
        grown = sa.select(history.c.node_uuid, sa.func.max(history.c.id)).where(history.c.id > self._history_seen)
        with db.reading() as connection:
            newest = dict(connection.execute(grown.group_by(history.c.node_uuid)).tuples().all())
        for node_uuid in newest:
            own = history.c.node_uuid == node_uuid
            ids = sa.select(history.c.id).where(own).order_by(history.c.id.desc())
            with db.reading() as connection:
                first_extra = connection.scalar(ids.offset(CONF.conductor.node_history_max_entries).limit(1))
            if first_extra:
                with db.writing() as connection:
                    connection.execute(history.delete().where(own, history.c.id <= first_extra))
        self._history_seen = max(newest.values(), default=self._history_seen)
