"""A database or a broker that is down or hangs, at the default time-outs. The tests share one cluster."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from tests.cluster import REBOOT, Caught, Cluster, adopted, assert_refused, chosen_database, each, slow_steps, timed
from tests.peers import LossyLink
from tests.service import eventually
from tests.steps import step, steps_done

OUTAGE = 30
EDIT = [{"op": "add", "path": "/extra/refused", "value": True}]
POWER_ON = {"target": "power on"}
LOCK = sa.text("SELECT id FROM nodes WHERE uuid = :uuid FOR UPDATE")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    slow = {"c1": {"fake": slow_steps(20)}, "c2": {"fake": slow_steps(3) | {"management_delay": 10}}}
    with Cluster(tmp_path_factory.mktemp("cluster"), chosen_database("postgresql"), by_host=slow) as running:
        yield running


def await_lock_waiters(cluster, count):
    waiting = {
        # Whoever waits for a row holds or awaits a lock on its tuple. Background jobs wait for other rows at times.
        "postgresql": "SELECT pid FROM pg_locks WHERE locktype = 'tuple' AND relation = CAST('nodes' AS regclass)",
        "mysql": "SELECT id FROM information_schema.processlist WHERE info LIKE '%FOR UPDATE' AND time_ms > 200",
    }
    eventually(lambda: len(cluster.query(waiting[sa.make_url(cluster.database.url).get_backend_name()])) >= count)


def is_back(api):
    return api.request("GET", "/drivers/fake-hardware").ok


def test_all_work_ends_after_the_database_was_down(cluster):
    api, caught, idle = cluster.api, Caught(cluster, "c1"), cluster.on("c2")
    others = each(lambda _: api.at("1.10").create_node(), range(20))
    caught.catch_on_agents()
    caught.catch_running()
    each(lambda node: node.send("active"), others)
    cluster.database.kill()
    back_at = time.monotonic() + OUTAGE
    caught.let_go()
    while time.monotonic() < back_at:
        assert_refused(api, "GET", "/nodes")
        assert_refused(api, "PATCH", idle.path, EDIT)
        assert_refused(api, "PUT", f"{idle.path}/states/power", POWER_ON)
        time.sleep(1)
    # c2 is the first to find the database again, with both records long expired.
    with cluster.frozen("c1"):
        cluster.database.start()
        eventually(lambda: "out of touch" in cluster.conductors["c2"].log)
        eventually(lambda: is_back(api))
        assert caught.nodes["unrepeatable"]["reservation"] == "c1"

    caught.check_agents_finish()
    caught.check_repeatable_steps_finish()
    for node in (*others, caught.nodes["unrepeatable"]):
        assert node.reaches("active")["last_error"] is None
    assert steps_done(caught.nodes["unrepeatable"]).count("reboot") == 1
    assert cluster.conductors["c1"].log.count("log_passthrough ran") == 2
    assert (idle["extra"], idle["power_state"]) == ({}, None)
    # Each may free a lease of its own, if the answer to its commit was lost; neither may take the other's.
    for host, other in (("c1", "c2"), ("c2", "c1")):
        assert f"was left locked by {other}" not in cluster.conductors[host].log


def test_a_database_that_hangs_gets_503(cluster):
    node = cluster.api.create_node()
    with cluster.database.frozen():
        assert_refused(cluster.api, "PATCH", node.path, EDIT, within=10)
        each(lambda _: assert_refused(cluster.api, "GET", node.path, within=10), range(8))
    eventually(lambda: is_back(cluster.api))
    assert node["extra"] == {}


def test_a_conductor_frozen_in_a_transaction_loses_its_locks_and_then_records_its_step(cluster):
    node = adopted(cluster.on("c2"))
    node.send("service", service_steps=[REBOOT])
    node.until(lambda found: found["service_step"])
    with cluster.database.connect() as connection:
        # The conductor queues for this lock as its step ends, and gets it when it is already frozen.
        connection.execute(LOCK, {"uuid": node.uuid})
        await_lock_waiters(cluster, 1)
        with cluster.frozen("c2"):
            connection.rollback()
            with pytest.raises(sa.exc.OperationalError):
                eventually(lambda: not cluster.query(f"{LOCK.text} NOWAIT", uuid=node.uuid), 3)
            node.patch(extra={"edited": True})
    after = node.reaches("active")
    assert (after["last_error"], after["extra"]) == (None, {"edited": True})
    assert steps_done(node).count("reboot") == 1
    assert "will be made again" in cluster.conductors["c2"].log


def test_steps_are_recorded_once_though_commits_and_their_answers_are_lost(cluster):
    with LossyLink(cluster.database) as link:
        options = {"database": {"connection": link.url}, "conductor": {"conductor_group": "lossy"}}
        with cluster.process("lossy", "conductor", **options):
            nodes = each(lambda _: adopted(cluster.api.create_node(conductor_group="lossy")), range(4))
            with cluster.database.connect() as connection:
                # Every node waits in its first step until the link has become lossy.
                first = step("wait", power_state="power on", timeout=300)
                each(lambda node: node.go("service", "service wait", service_steps=[first, *[REBOOT] * 3]), nodes)
                link.cutting = True
                connection.execute(sa.text("UPDATE nodes SET power_state = 'power on' WHERE conductor_group = 'lossy'"))
                connection.commit()
            for node in nodes:
                node.reaches("active", 120)
                assert steps_done(node) == ["wait", "reboot", "reboot", "reboot"]
                events = cluster.query(
                    "SELECT event_type FROM outbox WHERE node_uuid = :uuid ORDER BY id", uuid=node.uuid
                )
                assert [name.rpartition(".")[2] for (name,) in events if "power_set" in name] == ["start", "end"] * 3
    assert set(link.cuts) == {"before", "after"}


def test_an_edit_that_loses_a_deadlock_is_made_again(cluster):
    top = cluster.api.create_node()
    parent, child = cluster.api.create_node(parent_node=top.uuid), cluster.api.create_node()
    with cluster.database.connect() as delaying, cluster.database.connect() as rival, ThreadPoolExecutor() as pool:
        if rival.dialect.name == "postgresql":
            rival.execute(sa.text("SET deadlock_timeout = '60s'"))
        rival.execute(sa.text("UPDATE nodes SET description = 'rival' WHERE uuid = :uuid"), {"uuid": top.uuid})
        delaying.execute(LOCK, {"uuid": parent.uuid})
        # The edit locks the child, then each ancestor. The rival has the top one, and wants the child.
        edit = pool.submit(child.patch, parent_node=parent.uuid)
        await_lock_waiters(cluster, 1)
        won = pool.submit(rival.execute, LOCK, {"uuid": child.uuid})
        await_lock_waiters(cluster, 2)
        delaying.rollback()
        won.result()
        rival.rollback()
        assert edit.result()["parent_node"] == parent.uuid
    assert "gave way to another" in cluster.front.log


def test_without_a_broker_edits_and_running_work_go_on_and_refused_requests_never_run(cluster):
    api, idle = cluster.api, cluster.on("c1")
    server, deploying = cluster.enrol()
    deploying.make_available()
    gate = server.gate("write_image")
    deploying.send("active")
    with cluster.broker.frozen():
        assert_refused(api, "PUT", f"{idle.path}/states/power", POWER_ON)
    cluster.broker.stop()
    gate.set()
    # This one has never had a connection.
    with cluster.process("late-api", "api") as late:
        for front in (api, late.api):
            assert_refused(front, "PUT", f"{idle.path}/states/power", POWER_ON)
            assert_refused(front, "PATCH", idle.path, [{"op": "add", "path": "/raid_interface", "value": "no-raid"}])
            assert timed(front.create_node)[1] < 5
            edited, seconds = timed(front.patch, idle.path, description=front.url)
            assert (edited["description"], seconds < 5) == (front.url, True)
        deploying.reaches("active")
        cluster.broker.start()
        for front in (api, late.api):
            eventually(lambda front=front: front.request("GET", f"{idle.path}/validate").ok)
    assert (idle["power_state"], idle["raid_interface"]) == (None, "fake")


def test_a_slow_call_is_awaited_and_one_that_is_cut_off_is_not_called_refused(cluster):
    api, node, doomed = cluster.api, cluster.on("c2"), cluster.on("c2")
    eventually(lambda: api.request("GET", f"{node.path}/validate").ok)
    _, seconds = timed(api.put, f"{node.path}/management/boot_device", {"boot_device": "cdrom"})
    assert seconds >= 10
    assert api.get(f"{node.path}/management/boot_device")["boot_device"] == "cdrom"
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(api.refused, 504, "PUT", f"{doomed.path}/management/boot_device", {"boot_device": "cdrom"})
        doomed.until(lambda found: found["reservation"])
        cluster.conductors["c2"].kill()
        assert "whether it took effect" in answer.result()
