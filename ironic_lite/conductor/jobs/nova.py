"""Tells Nova of its instances' power changes. It follows the outbox, so no power action waits for Nova."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from ironic_lite import cloud, db, errors, states
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.notifications import consumers, feed

LOG = logging.getLogger(__name__)

_TAGS = {states.POWER_ON: "POWER_ON", states.POWER_OFF: "POWER_OFF"}
_EVENTS_PER_REPORT = 100
_DEFAULT_TIMEOUT = 30


def is_enabled() -> bool:
    return bool(CONF.nova.send_power_notifications and cloud.is_mentioned("nova") and cloud.is_configured("nova"))


def deliver(after: int, newest: int) -> Iterator[int]:
    """Reports each node as it is now, and not as its event found it: Nova would act on a state that is past."""
    sequence = feed.sequence()
    reported: set[str] = set()
    while after < newest:
        changes = sa.select(sequence, outbox.c.node_uuid).where(
            consumers.NOVA.wants, sequence.between(after + 1, newest)
        )
        events = db.query(changes.order_by(sequence).limit(_EVENTS_PER_REPORT))
        if not events:
            return
        changed = {event.node_uuid for event in events} - reported
        instances = db.query(
            sa.select(nodes.c.instance_uuid, nodes.c.power_state).where(
                nodes.c.uuid.in_(changed), nodes.c.instance_uuid.is_not(None), nodes.c.power_state.in_(_TAGS)
            )
        )
        if instances:
            try:
                _report(instances)
            except Exception as error:
                raise errors.Unavailable(
                    f"Power changes cannot be reported to Nova, and wait in the outbox: {error}"
                ) from None
        reported |= changed
        after = events[-1][0]
        yield after


def _report(instances: Sequence[sa.Row[*tuple[Any, ...]]]) -> None:
    events = [
        {"name": "power-update", "server_uuid": node.instance_uuid, "tag": _TAGS[node.power_state]}
        for node in instances
    ]
    compute = cloud.connect("nova", CONF.nova.timeout or _DEFAULT_TIMEOUT)
    response = compute.post("/os-server-external-events", json={"events": events}, microversion="2.76")
    if response.status_code not in (200, 207):
        raise errors.Unavailable(f"Nova answered {response.status_code}: {response.text[:300]}")
    for event in response.json()["events"]:
        if event["code"] != 200:
            # The instance is not Nova's, or has no host. Asking again would not change that.
            LOG.info("Nova answered %s to the power change of instance %s", event["code"], event["server_uuid"])
