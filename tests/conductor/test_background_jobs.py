"""Consumers of the outbox, retention and housekeeping, in a real service."""

import hashlib
import json
import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from ironic_lite import clock
from tests.api.test_monitoring import Scrape
from tests.images.test_precache import Request, publish
from tests.origin import Origin
from tests.service import Service, eventually
from tests.yardsticks.test_nova import with_instance

MIB = 2**20
LOG_AS_BUS = {"DEFAULT": {"notification_level": "info"}, "oslo_messaging_notifications": {"driver": "log"}}


def sql(service, statement, *parameters):
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=30)) as database, database:
        return database.execute(statement, parameters).fetchall()


def on_the_bus(service):
    """The types of the events that the log driver has been given."""
    return re.findall(r'"event_type": "baremetal\.([\w.]+)"', service.log)


def restart(service):
    """Retention runs at each start."""
    service.kill()
    service.start()


def test_a_stuck_consumer_delays_no_other_and_keeps_its_events_within_the_limits_in_bytes(tmp_path, nova):
    def kept():
        return sql(service, "SELECT min(id), sum(length(payload)) FROM outbox")[0]

    def write_large_events(count):
        for number in range(count // 2):
            large.patch(description=str(number))
        eventually(lambda: Scrape(service)("consumer_backlog", consumer="bus") == 0)

    limits = {"max_size_mib": 2, "max_backlog_mib": 9}
    with Service(tmp_path, nova={"endpoint_override": nova.url}, notifications=limits, **LOG_AS_BUS) as service:
        node, large = service.api.create_node(), service.api.create_node(extra={"text": "x " * 450_000})
        instance = with_instance(node)
        nova.answering.clear()
        node.power("power on")
        eventually(lambda: nova.asked)
        [(owed,)] = sql(service, "SELECT id FROM outbox WHERE event_type LIKE '%power_set.end'")
        write_large_events(6)
        assert Scrape(service)("consumer_backlog", consumer="nova") == 1

        restart(service)
        eventually(lambda: kept()[0] == owed, describe=kept)
        assert kept()[1] > 5 * MIB
        assert "dropped unsent" not in service.log

        write_large_events(6)
        restart(service)
        eventually(lambda: kept()[1] <= 9 * MIB, describe=kept)
        assert re.search(r"1 notifications .* dropped unsent: the consumer nova", service.log)

        service.kill()
        nova.answering.set()
        service.start()
        eventually(lambda: kept()[1] <= 2 * MIB, describe=kept)
        assert kept()[1] > MIB
        node.power("power off")
        nova.hears(instance, "POWER_OFF")
    assert "Traceback" not in service.log


def test_what_the_first_release_owed_is_delivered_after_the_upgrade(tmp_path, nova):
    service = Service(tmp_path, nova={"endpoint_override": nova.url}, **LOG_AS_BUS)
    service.state_path.mkdir()
    with Origin() as origin:
        url = publish(origin, "interrupted")["id"]
        dump = (Path(__file__).parents[1] / "databases/0006-deliveries-owed.sql").read_text()
        old_url = re.search(r"http://[\d.:]+/interrupted", dump)[0]
        old_fingerprint, fingerprint = (hashlib.sha256(each.encode()).hexdigest() for each in (old_url, url))
        with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database:
            database.executescript(dump.replace(old_url, url).replace(old_fingerprint, fingerprint))
        with service:
            nova.hears(service.api.get("/nodes/owed")["instance_uuid"], "POWER_OFF")
            assert nova.heard(service.api.get("/nodes/reported")["instance_uuid"]) == []
            eventually(lambda: "aggregate.cache_images.end" in on_the_bus(service))
            assert on_the_bus(service) == [
                "node.power_set.start",
                "node.power_set.end",
                *(f"aggregate.cache_images.{status}" for status in ("start", "progress", "end")),
            ]
            assert [row["status"] for row in service.api.get("/os-aggregates/all/images")["images"]] == ["cached"]
            # What an API process of that release reads for its metric.
            eventually(lambda: sql(service, "SELECT delivered FROM outbox_relay") == [(11,)])
    assert "Traceback" not in service.log


def test_housekeeping_removes_only_what_is_beyond_its_limits(tmp_path):
    def history():
        return dict(sql(service, "SELECT node_uuid, json_group_array(event) FROM node_history GROUP BY node_uuid"))

    options = {"conductor": {"node_history_max_entries": 3}, "notifications": {"max_count": 2}}
    with Service(tmp_path, **options) as service:
        busy, quiet = service.api.create_node(), service.api.create_node()
        quiet.power("power on")
        service.api.post("/chassis", {})
        service.kill()
        untouched = history()[quiet.uuid]
        sql(
            service,
            "INSERT INTO node_history (uuid, created_at, node_uuid, severity, event_type, event) "
            "SELECT value, '2020-01-01 00:00:00.0', ?, 'INFO', 'power', key FROM json_each(?)",
            *(busy.uuid, json.dumps([str(uuid.uuid4()) for _ in range(1200)])),
        )
        for host, days in (("long-gone", 31), ("lately-gone", 29)):
            sql(
                service,
                "INSERT INTO conductors (hostname, conductor_group, drivers, rpc_version, created_at, updated_at, "
                "alive_until) VALUES (?1, '', '[]', '1.1', ?2, ?2, ?2)",
                *(host, str(clock.after(-days * 86400))),
            )
        # Nova is owed the power change, but nobody has run that consumer for a long time.
        sql(
            service,
            "INSERT INTO outbox_consumers (name, delivered, active_until) VALUES ('nova', 0, '2020-01-01 00:00:00.0')",
        )
        service.start()
        eventually(lambda: history() == {busy.uuid: '["1197","1198","1199"]', quiet.uuid: untouched})
        eventually(lambda: sql(service, "SELECT hostname FROM conductors ORDER BY 1") == [("lately-gone",), ("test",)])
        eventually(lambda: sql(service, "SELECT count(*) FROM outbox") == [(2,)])
        assert "dropped unsent" not in service.log


def test_requests_beyond_a_conductors_limit_wait_their_turn(service):
    with Origin() as origin:
        origin.flowing.clear()
        requests = [Request(service, publish(origin, f"turn-{number}")) for number in range(10)]
        eventually(lambda: all(request.runner() for request in requests[:8]))
        assert [(request.runner(), request.statuses()) for request in requests[8:]] == [(None, ["queued"])] * 2
        origin.flowing.set()
        assert [request.finish()[0]["status"] for request in requests] == ["cached"] * 10
