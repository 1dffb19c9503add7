"""Conductors that are killed, frozen, stopped and upgraded, at the default time-outs. The tests share one cluster."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.cluster import REBOOT, Caught, Cluster, adopted, assert_refused, chosen_database, slow_steps
from tests.service import eventually
from tests.steps import step, steps_done

POWER_ON = {"target": "power on"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    slow = {"killed": {"fake": slow_steps(600)}, "frozen": {"fake": slow_steps(20)}}
    hosts = ("survivor", "killed", "frozen")
    with Cluster(tmp_path_factory.mktemp("cluster"), chosen_database("mariadb"), hosts, slow) as running:
        yield running


def console_echoes(node):
    info = node.api.get(f"{node.path}/states/console")["console_info"]
    with socket.create_connection(("127.0.0.1", urlsplit(info["url"]).port), timeout=30) as link:
        link.sendall(b"x")
        return link.recv(1) == b"x"


def test_a_survivor_takes_over_from_a_killed_and_a_frozen_conductor(cluster):
    """Both at once, since each takeover lasts a whole time-out."""
    api = cluster.api
    with ThreadPoolExecutor() as pool:
        killed, frozen = both = list(pool.map(lambda host: Caught(cluster, host), ("killed", "frozen")))
        server, with_console = cluster.on("killed", simulated=True)
        server.power_on()
        api.put(f"{with_console.path}/states/console", {"enabled": True})
        idle = [cluster.on(host) for host in ("killed", "frozen")]
        list(pool.map(Caught.catch_on_agents, both))
        list(pool.map(Caught.catch_running, both))

    with cluster.frozen("frozen"):
        cluster.conductors["killed"].kill()
        began = time.monotonic()
        for caught in both:
            caught.let_go()
        for node in idle:
            assert_refused(api, "PUT", f"{node.path}/states/power", POWER_ON)
            assert node.patch(extra={"edited": True})["extra"] == {"edited": True}

        held = "SELECT uuid FROM nodes WHERE reservation IN ('killed', 'frozen')"
        assert len(cluster.query(held)) >= 8
        eventually(lambda: not cluster.query(held))
        restored = "SELECT id FROM outbox WHERE event_type = 'baremetal.node.console_restore.end'"
        eventually(lambda: cluster.query(restored))
        assert time.monotonic() - began < 30
        assert console_echoes(with_console)
        alive = {conductor["hostname"]: conductor["alive"] for conductor in api.get("/conductors")["conductors"]}
        assert alive == {"survivor": True, "killed": False, "frozen": False}

        for caught in both:
            caught.check_agents_finish()
            caught.check_repeatable_steps_finish()
            assert "not safe to repeat" in caught.nodes["unrepeatable"].reaches("service failed")["last_error"]
        # What the frozen conductor was cleaning now has a tenant.
        frozen.nodes["cleaning"].go("provide", "available")
        frozen.nodes["cleaning"].go("active", "active")

        def traces():
            rows = [cluster.query(f"SELECT * FROM {table} ORDER BY id") for table in ("nodes", "node_history")]
            own = {node.uuid for node in (*frozen.nodes.values(), *idle)}
            return (
                [row for row in rows[0] if row.uuid in own],
                [row for row in rows[1] if row.node_uuid in own],
                [list(server.events) for server in frozen.servers.values()],
            )

        eventually(lambda: all(server.running != "firmware" for server in frozen.servers.values()))
        before = traces()

    thawed = cluster.conductors["frozen"]
    for name in ("deploying", "cleaning", "servicing", "unrepeatable"):
        eventually(lambda name=name: f"{frozen.nodes[name].uuid} was taken over" in thawed.log)
    cluster.await_ring("survivor", "frozen")
    # An answer shows that it has got through its queue.
    eventually(lambda: api.request("GET", f"{idle[1].path}/validate").ok)
    assert traces() == before
    assert [node["power_state"] for node in idle] == [None, None]
    assert killed.nodes["deploying"]["conductor"] != "killed"


def test_sigterm_lets_a_step_end_and_hands_the_rest_over(cluster):
    leaving = cluster.conductors["frozen"]
    leaving.kill()
    leaving.options["fake"] = slow_steps(8)
    leaving.start()
    cluster.await_ring("survivor", "frozen")
    busy, idle = adopted(cluster.on("frozen")), cluster.on("frozen")
    busy.send("service", service_steps=[REBOOT, step("log_passthrough", "vendor")])
    busy.until(lambda node: node["service_step"])
    leaving.process.terminate()
    idle.until(lambda node: node["conductor"] == "survivor")
    assert busy["reservation"] == "frozen"
    assert idle.power("power on")["power_state"] == "power on"
    assert leaving.process.wait(60) == 0
    busy.reaches("active")
    done = "SELECT conductor FROM node_history WHERE node_uuid = :uuid AND event LIKE 'The service step%' ORDER BY id"
    assert cluster.query(done, uuid=busy.uuid) == [("frozen",), ("survivor",)]


def test_a_pinned_service_keeps_to_the_older_rpc_version(cluster):
    pin = {"DEFAULT": {"pin_release_version": "1.0"}}
    old = cluster.process("old", "conductor", conductor={"conductor_group": "old"}, **pin)
    servicing = {"service_steps": [step("log_passthrough", "vendor")]}
    with old, cluster.process("pinned-api", "api", **pin) as pinned:
        on_old = cluster.api.create_node(conductor_group="old").make_active()
        assert "speaks RPC 1.0" in on_old.refuses(503, "service", **servicing)
        through_pinned = pinned.api.create_node().make_active()
        assert "pin_release_version is 1.0" in through_pinned.refuses(503, "service", **servicing)

        old.stop()
        old.options["DEFAULT"]["pin_release_version"] = None
        old.start()
        body = {"target": "service", **servicing}
        for node in (on_old, through_pinned):
            eventually(lambda node=node: cluster.api.request("PUT", f"{node.path}/states/provision", body).ok)
            node.reaches("active")
            assert steps_done(node)[-1] == "log_passthrough"
