"""Tells Nova of its instances' power changes. It follows the outbox, so no power action waits for Nova."""

import logging
import threading
import time

import sqlalchemy as sa

from ironic_lite import cloud, db, errors, states
from ironic_lite.conductor.endpoints.base import Part
from ironic_lite.conf import CONF
from ironic_lite.db import attachments
from ironic_lite.db.tables import nodes as tables
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.notifications import feed
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

_EVENTS = ("baremetal.node.power_set.end", "baremetal.node.power_state_corrected.success")
_TAGS = {states.POWER_ON: "POWER_ON", states.POWER_OFF: "POWER_OFF"}
# Kept beside each node: the number of its last event that Nova has heard of.
_REPORTED = "nova"
_BATCH = 100
_TIMEOUT = 30
_GATHERING = 0.1
_LONGEST_BACK_OFF = 10.0
# Seconds after which the whole outbox is read again, for nodes that have come from another conductor.
_REWIND = 30


class Nova(Part):
    def start(self) -> None:
        if CONF.nova.send_power_notifications and cloud.is_mentioned("nova") and cloud.is_configured("nova"):
            threading.Thread(target=self._follow, name="nova", daemon=True).start()

    def _follow(self) -> None:
        cursor, back_off, rewound = 0, 0.0, time.monotonic()
        while not self.scheduler.stopping.wait(back_off or _GATHERING):
            seen = feed.COMMITS.count
            if time.monotonic() > rewound + _REWIND:
                cursor, rewound = 0, time.monotonic()
            try:
                cursor = _report_since(cursor)
            except Exception as error:
                if not back_off:
                    LOG.warning("Power changes cannot be reported to Nova, and wait in the outbox: %s", error)
                back_off = min(back_off * 2 or 0.1, _LONGEST_BACK_OFF)
                continue
            if back_off:
                LOG.info("Power changes are reported to Nova again")
                back_off = 0
            feed.COMMITS.wait(seen)


def _report_since(cursor: int) -> int:
    newest = feed.bounds()[1]
    owed = _owed(cursor, newest) if newest > cursor else []
    for start in range(0, len(owed), _BATCH):
        batch = owed[start : start + _BATCH]
        _send(batch)
        with db.writing():
            for node in batch:
                attachments.put(node.uuid, _REPORTED, node.latest)
    return newest


def _owed(after: int, last: int) -> list[sa.Row]:
    """This conductor's nodes with unreported changes, as they are now: Nova would act on a state that is past."""
    nodes, marks, sequence = tables.nodes.c, tables.attachments, feed.sequence()
    changes = (
        sa.select(outbox.c.node_uuid, sa.func.max(sequence).label("latest"))
        .where(sequence > after, sequence <= last, outbox.c.event_type.in_(_EVENTS))
        .group_by(outbox.c.node_uuid)
        .subquery()
    )
    query = (
        sa.select(nodes.uuid, nodes.driver, nodes.conductor_group, nodes.instance_uuid, nodes.power_state)
        .add_columns(changes.c.latest, marks.c.content.label("reported"))
        .join_from(tables.nodes, changes, changes.c.node_uuid == nodes.uuid)
        .outerjoin(marks, (marks.c.node_uuid == nodes.uuid) & (marks.c.kind == _REPORTED))
        .where(nodes.instance_uuid.is_not(None), nodes.power_state.in_(_TAGS))
    )
    with db.reading() as connection:
        rows = connection.execute(query).all()
    return [row for row in rows if row.latest > (row.reported or 0) and Ring.current().host_of(*row[:3]) == CONF.host]


def _send(batch: list[sa.Row]) -> None:
    events = [
        {"name": "power-update", "server_uuid": node.instance_uuid, "tag": _TAGS[node.power_state]} for node in batch
    ]
    compute = cloud.connect("nova", CONF.nova.timeout or _TIMEOUT)
    response = compute.post("/os-server-external-events", json={"events": events}, microversion="2.76")
    if response.status_code not in (200, 207):
        raise errors.Unavailable(f"Nova answered {response.status_code}: {response.text[:300]}")
    for event in response.json()["events"]:
        if event["code"] != 200:
            # The instance is not Nova's, or has no host. Asking again would not change that.
            LOG.info("Nova answered %s to the power change of instance %s", event["code"], event["server_uuid"])
