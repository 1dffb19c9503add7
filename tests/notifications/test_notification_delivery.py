"""Delivery through a real RabbitMQ to a real oslo.messaging listener, and order on real databases."""

import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import oslo_messaging as messaging
import pytest
import sqlalchemy as sa
from oslo_config import cfg

from ironic_lite import clock
from ironic_lite.db.tables.jobs import job_leases
from ironic_lite.db.tables.outbox import outbox
from tests.peers import MariaDB, PostgreSQL, RabbitMQ
from tests.service import Api, Service, eventually

OUTAGE = 30
BUS_HOLDER = sa.select(job_leases.c.holder).where(job_leases.c.name == "bus")


@pytest.fixture(scope="module")
def broker():
    with RabbitMQ() as running:
        yield running


class Heard(list):
    def info(self, context, publisher_id, event_type, payload, metadata, priority="INFO"):
        envelope = {"publisher_id": publisher_id, "event_type": event_type, "priority": priority, "payload": payload}
        self.append(envelope | metadata | {"_context_request_id": context["request_id"]})

    def error(self, *message):
        self.info(*message, priority="ERROR")

    def once_each(self):
        return list({message["message_id"]: message for message in self}.values())

    def matches(self, api):
        """Waits for the whole feed: the same messages, with the same ids, in the same order."""
        expected = [{key: value for key, value in event.items() if key != "sequence"} for event in whole_feed(api)]
        eventually(
            lambda: len(self.once_each()) >= len(expected), 90, lambda: f"{len(self.once_each())} of {len(expected)}"
        )
        assert self.once_each() == expected
        return expected


@contextmanager
def listening(broker, topic):
    conf, heard = cfg.ConfigOpts(), Heard()
    conf([], default_config_files=[], default_config_dirs=[])
    # The first transport only registers the driver's options.
    messaging.get_notification_transport(conf, broker.url)
    for name, value in (("amqp_durable_queues", True), ("rabbit_interval_max", 1)):
        conf.set_override(name, value, "oslo_messaging_rabbit")
    transport = messaging.get_notification_transport(conf, broker.url)
    listener = messaging.get_notification_listener(
        transport, [messaging.Target(exchange="ironic", topic=topic)], [heard]
    )
    listener.start(override_pool_size=1)
    try:
        yield heard
    finally:
        listener.stop()
        listener.wait()
        transport.cleanup()


def on_bus(broker, topics, **default):
    common = {"transport_url": broker.url, "notification_level": "info", "versioned_notifications_topics": topics}
    return {
        "DEFAULT": common | default,
        "oslo_messaging_notifications": {"driver": "messagingv2"},
        "oslo_messaging_rabbit": {"amqp_durable_queues": True},
    }


def whole_feed(api):
    events = []
    while page := api.get("/notifications", after=events[-1]["sequence"] if events else 0)["notifications"]:
        events += page
    return events


def test_nothing_is_lost_when_broker_and_service_fail_during_deployments(broker, tmp_path):
    options = on_bus(broker, "ironic_versioned_notifications,unread") | {"fake": {"deploy_delay": 3}}
    with Service(tmp_path, **options) as service:
        api = service.api
        with listening(broker, "ironic_versioned_notifications") as heard:
            nodes = [api.at("1.10").create_node() for _ in range(50)]
            for node in nodes[:25]:
                node.send("active")
            eventually(lambda: heard)
            broker.stop()
            back_at = time.monotonic() + OUTAGE
            for node in nodes[25:]:
                node.send("active")
            assert api.get("/nodes", provision_state="deploying")["nodes"]
            service.kill()
            service.start()
            for node in nodes:
                node.reaches("active")
            # The broker comes back only after these have been answered, so one that waited for it would fail.
            while time.monotonic() < back_at:
                nodes[0].patch(extra={"at": time.time()})
                time.sleep(1)
            assert "wait in the outbox" in service.log
            broker.start()
            events = heard.matches(api)
        for status in ("start", "end"):
            reported = [event for event in events if event["event_type"] == f"baremetal.node.provision_set.{status}"]
            assert sorted(event["payload"]["ironic_object.data"]["uuid"] for event in reported) == sorted(
                node.uuid for node in nodes
            )

        # The other topic's messages have only the broker to keep them.
        assert service.stop() == 0
        broker.kill()
        broker.start()
        with listening(broker, "unread") as late:
            late.matches(service.start().api)


def test_a_cluster_outlives_its_relay_and_reports_a_lost_database(broker, tmp_path):
    with PostgreSQL() as database, listening(broker, "cluster") as heard, ExitStack() as stack:

        def process(host, *command):
            options = on_bus(broker, "cluster", host=host) | {"database": {"connection": database.url}}
            timers = {"heartbeat_interval": 0.2, "heartbeat_timeout": 3}
            return Service(tmp_path / host, command, conductor=timers, **options)

        def scalar(query):
            with database.connect() as connection:
                return connection.scalar(query)

        assert process("dbsync", "ironic-lite-dbsync", "upgrade").run_to_end() == 0
        api = stack.enter_context(process("api", "ironic-lite-api"))
        conductors = {host: stack.enter_context(process(host, "ironic-lite-conductor")) for host in ("one", "two")}
        for _ in range(10):
            api.api.post("/chassis", {})
        assert heard.matches(api.api) == heard, "two relays would send each event twice"

        holder = conductors.pop(scalar(BUS_HOLDER))
        holder.process.send_signal(signal.SIGSTOP)
        for _ in range(10):
            api.api.post("/chassis", {})
        assert len(heard.matches(api.api)) == 40
        assert [scalar(BUS_HOLDER)] == list(conductors)
        holder.kill()

        with ThreadPoolExecutor() as pool, database.connect() as blocker:
            blocker.exec_driver_sql("LOCK TABLE chassis")
            refusal = pool.submit(api.api.refused, 503, "POST", "/chassis", {"description": "in vain"})
            eventually(lambda: scalar(sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")))
            database.kill()
            blocker.invalidate()
            assert "database" in refusal.result()
        direct = eventually(lambda: (found := heard.once_each()[40:])[1:] and found)
        assert {message["event_type"] for message in direct} == {
            "baremetal.chassis.create.start",
            "baremetal.chassis.create.error",
        }
        api.api.refused(503, "POST", "/chassis", {"description": "while it is down"})
        eventually(lambda: len(heard.once_each()) == 44)


@pytest.mark.parametrize("peer", [MariaDB, PostgreSQL])
def test_a_reader_skips_nothing_although_ids_commit_out_of_order(peer, tmp_path):
    with peer() as database, Service(tmp_path, database={"connection": database.url}) as service:
        with database.connect() as slow:
            row = {"message_id": str(uuid.uuid4()), "event_type": "slow", "priority": "INFO", "publisher_id": "test"}
            slow.execute(outbox.insert(), row | {"created_at": clock.now(), "payload": {}})
            service.api.post("/chassis", {})
            assert [event["sequence"] for event in whole_feed(service.api)] == [1, 2]
            slow.commit()
        (late,) = service.api.get("/notifications", after=2)["notifications"]
        assert (late["sequence"], late["event_type"]) == (3, "slow")

        writers, edits = 6, 25
        total = 3 + writers * (1 + edits) * 2

        def write():
            api = Api(service.url)
            path = f"/chassis/{api.post('/chassis', {})['uuid']}"
            for number in range(edits):
                api.patch(path, extra={"number": number})

        def read():
            api, events = Api(service.url), [late]

            def caught_up():
                events.extend(api.get("/notifications", after=events[-1]["sequence"])["notifications"])
                return events[-1]["sequence"] >= total

            eventually(caught_up)
            return events[1:]

        with ThreadPoolExecutor(12) as pool:
            readers = [pool.submit(read) for _ in range(6)]
            for writer in [pool.submit(write) for _ in range(writers)]:
                writer.result()
        events = whole_feed(service.api)[3:]
        assert [event["sequence"] for event in events] == list(range(4, total + 1))
        assert all(reader.result() == events for reader in readers)
        numbers = {}
        for data in (event["payload"]["ironic_object.data"] for event in events if ".update." in event["event_type"]):
            numbers.setdefault(data["uuid"], []).append(data["extra"]["number"])
        assert list(numbers.values()) == [sorted([*range(edits)] * 2)] * writers

        service.kill()
        service.options["notifications"] = {"max_count": 10}
        service.start()
        eventually(lambda: len(service.api.get("/notifications")["notifications"]) == 10)
        service.api.refused(410, "GET", "/notifications?after=3")
        assert "Traceback" not in service.log
