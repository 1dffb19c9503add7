"""/metrics for Prometheus, and /healthcheck for load balancers."""

import logging
from collections.abc import Iterator
from concurrent import futures
from typing import Any

import pecan
import prometheus_client
import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ironic_lite import db, states
from ironic_lite.api import app
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Route
from ironic_lite.db import conductors
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.db.tables.rollouts import rollouts
from ironic_lite.notifications import consumers
from ironic_lite.objects.rollouts import State, Status
from ironic_lite.rpc import client
from ironic_lite.rpc.ring import Ring

LOG = logging.getLogger(__name__)

_PATIENCE = 2
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
# Bounded, so that scrapes do not pile threads up behind a broker that hangs.
_askers = futures.ThreadPoolExecutor(32, thread_name_prefix="metrics")


class _Cluster(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _of_database()
        yield from _of_rollouts()
        yield from _of_conductors()
        yield from prometheus_client.REGISTRY.collect()


def _of_database() -> Iterator[Metric]:
    kinds = (nodes.c.provision_state, nodes.c.maintenance)
    with db.reading() as connection:
        counts = connection.execute(sa.select(*kinds, sa.func.count()).group_by(*kinds)).all()
    by_state = GaugeMetricFamily("ironic_lite_nodes", "Nodes by provision state.", labels=["state"])
    for state in states.MACHINE.states:
        by_state.add_metric([state], sum(count for found, _, count in counts if found == state))
    yield by_state
    in_maintenance = sum(count for _, maintenance, count in counts if maintenance)
    yield GaugeMetricFamily("ironic_lite_nodes_in_maintenance", "Nodes in maintenance.", in_maintenance)
    backlogs = consumers.backlogs()
    yield GaugeMetricFamily("ironic_lite_outbox_backlog", "Notifications that the bus has not taken.", backlogs["bus"])
    by_consumer = GaugeMetricFamily(
        "ironic_lite_consumer_backlog", "Events that a consumer of the outbox has not taken.", labels=["consumer"]
    )
    for name, backlog in backlogs.items():
        by_consumer.add_metric([name], backlog)
    yield by_consumer


def _of_rollouts() -> Iterator[Metric]:
    counts = {row[0]: row[1] for row in db.query(sa.select(rollouts.c.state, sa.func.count()).group_by("state"))}
    by_state = GaugeMetricFamily("ironic_lite_rollouts", "Rollouts by state.", labels=["state"])
    for state in State:
        by_state.add_metric([state], counts.get(state, 0))
    yield by_state
    by_status = GaugeMetricFamily(
        "ironic_lite_rollout_nodes", "Nodes of each unfinished rollout, by status.", labels=["rollout", "status"]
    )
    unfinished = sa.select(rollouts.c.name, *rollouts.c[tuple(Status)]).where(rollouts.c.finished_at.is_(None))
    for name, *numbers in db.query(unfinished):
        for status, number in zip(Status, numbers, strict=True):
            by_status.add_metric([name, status], number)
    yield by_status


def _of_conductors() -> Iterator[Metric]:
    everyone = conductors.everyone()
    calls = {known.hostname: _askers.submit(_ask, known) for known in everyone if known.alive}
    futures.wait(calls.values(), _PATIENCE)
    answers = {host: call.result() for host, call in calls.items() if call.done()}
    for call in calls.values():
        call.cancel()
    up = GaugeMetricFamily("ironic_lite_conductor_up", "Whether the conductor gave its figures.", labels=["conductor"])
    merged: dict[str, Metric] = {}
    for host in (known.hostname for known in everyone):
        up.add_metric([host], bool(answers.get(host)))
        for family in answers.get(host, ()):
            metric = merged.setdefault(family["name"], Metric(family["name"], family["help"], family["type"]))
            for name, labels, value in family["samples"]:
                metric.add_sample(name, labels | {"conductor": host}, value)
    yield up
    yield from merged.values()


def _ask(conductor: conductors.Conductor) -> list[dict[str, Any]]:
    try:
        return client.for_conductor(conductor, timeout=_PATIENCE).get_metrics()
    except Exception as error:
        LOG.debug("Conductor %s gave no figures: %s", conductor.hostname, error)
        return []


def metrics(request: Request) -> pecan.Response:
    body = prometheus_client.generate_latest(_Cluster())
    return pecan.Response(headerlist=[("Content-Type", _TEXT_FORMAT)], body=body)


def healthcheck(request: Request) -> pecan.Response:
    """Anyone may ask, so only the log says what is wrong."""
    try:
        healthy = bool(Ring.current().alive)
        if not healthy:
            LOG.warning("The health check fails: no conductor is running")
    except db.DatabaseError as error:
        LOG.warning("The health check fails: the database cannot be read: %s", error)
        healthy = False
    response = app.json_response({"healthy": healthy}, 200 if healthy else 503)
    response.headerlist.append(("Cache-Control", "no-store"))
    return response


ROUTES = [
    Route("GET", "/metrics", metrics, "conductor:get", query=None),
    Route("GET", "/healthcheck", healthcheck, None, public=True, query=None),
]
