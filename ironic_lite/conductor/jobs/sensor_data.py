"""Sends the sensor readings of this conductor's nodes. It takes no lease, so it never holds up a request."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import sqlalchemy as sa

from ironic_lite import db, errors, metrics, states
from ironic_lite.conductor.jobs.runner import ConductorJob
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.notifications import samples
from ironic_lite.rpc.ring import Ring
from ironic_lite.workers import WorkerPool

LOG = logging.getLogger(__name__)

_PAGE = 2000
_CANDIDATES = (
    sa.select(*nodes.c["id", "uuid", "driver", "conductor_group", "provision_state"])
    # The login of a node in enroll has not been verified, and a BMC may lock its user out.
    .where(nodes.c.id > sa.bindparam("after"), nodes.c.provision_state != states.ENROLL, ~nodes.c.maintenance)
    .order_by(nodes.c.id)
    .limit(_PAGE)
)


def jobs(scheduler: Scheduler) -> list[ConductorJob]:
    if not (CONF.sensor_data.send_sensor_data and (sender := samples.sender())):
        return []
    return [ConductorJob("sensor_data", CONF.sensor_data.interval, _SensorReader(scheduler, sender).start_round)]


class _SensorReader:
    def __init__(self, scheduler: Scheduler, sender: samples.Sender) -> None:
        self._scheduler, self._sender = scheduler, sender
        self._pool = WorkerPool("sensors", CONF.sensor_data.workers)
        self._under_way: set[str] = set()
        # The nodes whose failure has been logged, and that have not been read since.
        self._failing: set[str] = set()

    def start_round(self) -> None:
        """It does not wait for the nodes. One that is still being read is left out."""
        if CONF.sensor_data.enable_for_nodes:
            due = list(_my_nodes())
            self._failing.intersection_update(due)
            for node_uuid in due:
                if node_uuid not in self._under_way:
                    self._under_way.add(node_uuid)
                    self._pool.submit(partial(self._report, node_uuid))
        if CONF.sensor_data.enable_for_conductor:
            self._sender.send("ironic.metrics", {"hostname": CONF.host}, _conductor_figures())

    def _report(self, node_uuid: str) -> None:
        try:
            if not self._scheduler.stopping.is_set():
                self._read_and_send(node_uuid)
            self._failing.discard(node_uuid)
        except (errors.Unsupported, errors.NotFound) as error:
            LOG.debug("Node %s gives no sensor data: %s", node_uuid, error)
        except (errors.Error, *db.DatabaseError) as error:
            level = logging.DEBUG if node_uuid in self._failing else logging.WARNING
            LOG.log(level, "The sensors of node %s could not be read: %s", node_uuid, error)
            self._failing.add(node_uuid)
        finally:
            self._under_way.discard(node_uuid)

    def _read_and_send(self, node_uuid: str) -> None:
        task = self._scheduler.tasks.shared(node_uuid)
        node = task.node
        # A BMC that is being worked on has enough to do.
        if node.maintenance or node.reservation or task.runs:
            return
        task.driver.require("management")
        task.driver.management.validate(task)
        readings = task.driver.management.get_sensor_report(task)
        subject = {"node_uuid": node.uuid, "node_name": node.name, "instance_uuid": node.instance_uuid}
        self._sender.send(f"hardware.{node.driver}.metrics", subject, readings)


def _my_nodes() -> Iterator[str]:
    last = 0
    while rows := db.query(_CANDIDATES, {"after": last}):
        ring, last = Ring.current(), rows[-1].id
        for row in rows:
            is_wanted = row.provision_state == states.ACTIVE or CONF.sensor_data.enable_for_undeployed_nodes
            if is_wanted and ring.host_of(row.uuid, row.driver, row.conductor_group) == CONF.host:
                yield row.uuid


def _conductor_figures() -> dict[str, Any]:
    """The exporter takes no labels, so they join the name. It turns the prefix back into "ironic_"."""
    figures = {}
    for family in metrics.OF_CONDUCTOR.collect():
        for sample in family.samples:
            if not sample.name.endswith("_bucket"):
                words = "_".join([sample.name.removeprefix("ironic_"), *sample.labels.values()])
                key = "ironic.conductor.manager." + re.sub("[^a-z0-9]+", "_", words.lower())
                is_gauge = family.type == "gauge"
                figures[key] = (
                    {"type": "gauge", "value": sample.value} if is_gauge else {"type": "counter", "count": sample.value}
                )
    return figures
