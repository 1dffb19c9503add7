"""Facts, read from simulated BMCs: at verification, after steps, on request and in the background."""

import asyncio
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from ironic_lite.simulator.redfish.protocol import SYSTEM, Reply
from tests.drivers.test_redfish import enrol
from tests.drivers.test_redfish_steps import bios, clean, firmware, flash, managed
from tests.service import eventually
from tests.site import Site

BIOS = f"{SYSTEM}/Bios"
LOST, BACK = "baremetal.node.bmc_unreachable.error", "baremetal.node.bmc_reachable.success"


def facts(node):
    return node.api.get(f"{node.path}/facts")["facts"]


def refresh(node):
    return node.api.post(f"{node.path}/refresh")["facts"]


def values(found):
    return {name: fact["value"] for name, fact in found.items()}


def events(node, kind="*"):
    return node.api.get("/notifications", node=node.uuid, event_type=kind)["notifications"]


def health_changes(node):
    payloads = [event["payload"]["ironic_object.data"] for event in events(node, "*.health_changed.*")]
    return [(data["previous_health"], data["health"]) for data in payloads]


def contact_changes(node):
    return [event["event_type"] for event in events(node, "*.bmc_*")]


def monitoring_severities(node):
    rows = node.api.get(f"{node.path}/history", detail=True)["history"]
    return [row["severity"] for row in rows if row["event_type"] == "monitoring"]


def sql(service, statement, *parameters):
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def searchable(service, node):
    query = "SELECT v.name, v.value FROM node_fact_values v JOIN nodes ON id = node_id WHERE uuid = ?"
    return dict(sql(service, query, node.uuid))


def make_due(service, *nodes):
    marks = ", ".join("?" * len(nodes))
    statement = (
        f"UPDATE node_facts SET refreshed_at = ? WHERE node_id IN (SELECT id FROM nodes WHERE uuid IN ({marks}))"
    )
    sql(service, statement, "2020-01-01 00:00:00.000000", *(node.uuid for node in nodes))


def change_password(server, password):
    server.options.password = password
    server.bmc.drop_sessions()


class Gate:
    """Holds the next request for the BIOS settings, which are the last fact to be read; or else every request."""

    def __init__(self, server, *, everything=False):
        self.reached, self.opened = threading.Event(), threading.Event()
        answer = server.bmc._answer

        async def held(method, target, *rest):
            if everything or (target == BIOS and not self.reached.is_set()):
                self.reached.set()
                while not self.opened.is_set():
                    await asyncio.sleep(0.01)
            return await answer(method, target, *rest)

        server.bmc._answer = held


@contextmanager
def slow_refresh(server, node):
    """A refresh that has read the BMC before the block, and stores what it found after it."""
    gate = Gate(server)
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(node.api.request, "POST", f"{node.path}/refresh")
        try:
            assert gate.reached.wait(60)
            yield reply
        finally:
            gate.opened.set()


def test_verification_reads_every_fact(site):
    server, node = enrol(site)
    assert all(fact == {"value": None, "read_at": None, "error": None} for fact in facts(node).values())
    node.go("manage", "manageable")
    found = facts(node)
    assert all(fact["read_at"] and not fact["error"] for fact in found.values()), found
    shown = values(found)
    assert shown["make"] and shown["model"] and shown["serial_number"] == server.serial
    assert (shown["health"], shown["boot_mode"], shown["secure_boot"]) == ("OK", "uefi", False)
    assert shown["firmware"] == server.bmc.firmware.versions
    assert shown["bios"] == server.bmc.firmware.settings
    assert (node["health"], node["boot_mode"], node["secure_boot"]) == ("OK", "uefi", False)
    assert health_changes(node) == contact_changes(node) == []


def test_a_refresh_finds_what_was_changed_behind_our_back(site):
    server, node = managed(site)
    server.uefi = False
    server.bmc.firmware.versions["bmc"] = "2.10"
    server.bmc.firmware.settings |= {"BootDelay": 9, "SetupPassword": "hunter2"}
    del server.bmc.firmware.settings["Hyperthreading"]
    found = values(refresh(node))
    assert found["bios"] == {"BootDelay": 9, "QuietBoot": True, "AdminPassword": None, "SetupPassword": "******"}
    assert (found["boot_mode"], node["boot_mode"]) == ("bios", "bios")
    assert site.api.get(f"{node.path}/bios/BootDelay")["BootDelay"]["value"] == "9"
    bmc = firmware(node)["bmc"]
    assert (bmc["initial_version"], bmc["current_version"], bmc["last_version_flashed"]) == ("1.0", "2.10", None)
    assert searchable(site.service, node) == {
        **{name: found[name] for name in ("make", "model", "serial_number")},
        **{"health": "OK", "boot_mode": "bios", "secure_boot": "false"},
        **{"firmware.bios": "1.0", "firmware.bmc": "2.10", "firmware.nic:1": "1.0"},
        **{"bios.BootDelay": "9", "bios.QuietBoot": "true"},
    }
    [(node_id,)] = sql(site.service, "SELECT id FROM nodes WHERE uuid = ?", node.uuid)
    site.api.delete(node.path)
    assert sql(site.service, "SELECT * FROM node_fact_values WHERE node_id = ?", node_id) == []


def test_a_refresh_that_finds_nothing_new_changes_only_the_times(site):
    server, node = managed(site)

    def traces():
        row = sql(site.service, "SELECT * FROM nodes WHERE uuid = ?", node.uuid)
        return row, events(node), node.history(), list(server.events)

    before, first = traces(), facts(node)
    second = refresh(node)
    assert traces() == before and values(second) == values(first)
    assert all(second[name]["read_at"] > first[name]["read_at"] for name in first)


def test_a_fact_that_cannot_be_read_keeps_its_value_and_time(site):
    server, node = managed(site)
    before = facts(node)
    server.bmc.overrides[BIOS] = Reply(status=404)
    server.options.health = None
    after = refresh(node)
    for name in ("bios", "health"):
        assert after[name]["error"] and after[name] | {"error": None} == before[name]
    assert after["firmware"]["read_at"] > before["firmware"]["read_at"]
    server.bmc.overrides.clear()
    assert refresh(node)["bios"]["error"] is None
    assert health_changes(node) == contact_changes(node) == []


def test_a_component_that_is_hidden_for_a_while_is_not_forgotten(site):
    server, node = managed(site)
    versions = server.bmc.firmware.versions
    versions["nic:1"] = None
    for _ in range(2):
        found = refresh(node)["firmware"]
        assert found["value"]["nic:1"] == "1.0" and "nic:1" in found["error"]
    versions["nic:1"] = "3.0"
    assert refresh(node)["firmware"]["error"] is None
    assert firmware(node)["nic:1"]["initial_version"] == "1.0"

    node.power("power on")
    site.fleet.call(lambda: server.bmc.firmware.versions.update({"nic:1": None}))
    assert "nic:1" in refresh(node)["firmware"]["value"]
    assert "nic:1" not in refresh(node)["firmware"]["value"]


def test_a_refresh_works_in_enroll_in_maintenance_and_in_a_locked_step(site):
    server, node = enrol(site, fields={"maintenance": True})
    assert refresh(node)["health"]["value"] == "OK"
    assert (node["provision_state"], node["power_state"], server.bmc.changes) == ("enroll", None, [])
    site.api.delete(f"{node.path}/maintenance")
    node.go("manage", "manageable")

    gate = Gate(server)
    node.send("clean", clean_steps=[bios(BootDelay=7)], disable_ramdisk=True)
    try:
        assert gate.reached.wait(60)
        server.options.health = "Warning"
        assert refresh(node)["health"]["value"] == "Warning"
        assert node["reservation"]
    finally:
        gate.opened.set()
    assert node.reaches("manageable")["health"] == "Warning"
    assert facts(node)["bios"]["value"]["BootDelay"] == 7
    assert searchable(site.service, node)["bios.BootDelay"] == "7"


def test_a_slow_refresh_does_not_undo_what_work_wrote_meanwhile(site):
    server, node = managed(site)
    with slow_refresh(server, node) as reply:
        clean(node, flash(site, ("bios", "2.4")))
        site.api.put(f"{node.path}/states/boot_mode", {"target": "bios"})
    found = values(reply.result().json()["facts"])
    assert (found["firmware"]["bios"], found["boot_mode"], node["boot_mode"]) == ("2.4", "bios", "bios")
    assert firmware(node)["bios"]["last_version_flashed"] == "2.4"


def test_what_was_read_with_other_driver_info_is_not_stored(site):
    server, node = enrol(site)
    with slow_refresh(server, node) as reply:
        node.patch(driver_info=site.fleet.add(bmc="redfish").driver_info)
    assert reply.result().status_code == 409
    assert facts(node)["serial_number"]["value"] is None


def test_many_refreshes_give_one_event_for_each_change(site):
    server, node = managed(site)

    def refresh_together():
        with ThreadPoolExecutor(3) as pool:
            return set(pool.map(lambda _: site.api.request("POST", f"{node.path}/refresh").status_code, range(3)))

    server.options.health = "Critical"
    assert refresh_together() == {200}
    before = values(facts(node))
    change_password(server, "changed-at-the-rack")
    assert refresh_together() == {502}
    lost = site.api.get(f"{node.path}/facts")
    assert values(lost["facts"]) == before and all(fact["error"] for fact in lost["facts"].values())
    assert lost["bmc"]["reachable"] is False and "login" in lost["bmc"]["error"]
    change_password(server, "password")
    assert refresh_together() == {200}
    assert (health_changes(node), contact_changes(node)) == ([("OK", "Critical")], [LOST, BACK])
    assert monitoring_severities(node) == ["ERROR", "ERROR", "INFO"]


def test_a_bad_request_is_refused(api):
    node = api.create_node("redfish")
    assert "redfish_address" in api.refused(400, "POST", f"{node.path}/refresh")
    assert contact_changes(node) == []
    api.refused(400, "POST", f"{api.create_node().path}/refresh", {"only": "bios"})
    api.refused(404, "POST", "/nodes/absent/refresh")


def test_fake_hardware_reports_its_driver_info(api):
    node = api.create_node(driver_info={"fake_model": "R750", "fake_health": "Warning"}, bios_interface="no-bios")
    found = refresh(node)
    assert (found["model"]["value"], health_changes(node)) == ("R750", [(None, "Warning")])
    assert found["make"]["error"] and found["bios"]["error"]
    node.patch(driver_info={"fake_health": "splendid"})
    assert refresh(node)["health"]["error"] and node["health"] == "Warning"


def test_what_an_older_release_stored_is_shown_and_becomes_searchable(service):
    node = service.api.create_node()
    component = {"component": "bmc", "current_version": "2", "initial_version": "1", "last_version_flashed": "2"}
    for kind, content in (("bios", [{"name": "Cores", "value": 4}]), ("firmware", [component])):
        sql(service, "INSERT INTO node_attachments VALUES (?, ?, ?)", node.uuid, kind, json.dumps(content))
    assert facts(node)["bios"] == {"value": {"Cores": 4}, "read_at": None, "error": None}
    assert facts(node)["firmware"] == {"value": {"bmc": "2"}, "read_at": None, "error": None}
    refresh(node)
    assert searchable(service, node) == {"bios.Cores": "4", "firmware.bmc": "2"}


def test_the_command_lists_the_facts(site):
    _, node = enrol(site)
    rows = json.loads(site.service.openstack("node", "refresh", node.uuid, "--long", "-f", "json"))
    assert {row["Fact"]: row["Value"] for row in rows}.items() >= {"health": "OK", "bios.BootDelay": 5}.items()


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    options = {
        "facts": {"check_interval": 0.1, "refresh_workers": 1},
        "conductor": {"sync_power_state_interval": 1, "power_state_sync_max_retries": 1},
        # Longer than any wait of a test, so that a silent BMC which held the only worker would fail it.
        "redfish": {"read_timeout": 300},
    }
    with Site(tmp_path_factory.mktemp("watched"), **options) as site:
        yield site
    assert "Traceback" not in site.service.log


def test_the_job_and_the_sweep_give_one_event_for_each_change_across_a_restart(watched):
    (sick, active), (locked_out, lost) = managed(watched), managed(watched)
    active.go("adopt", "active")
    sick.options.health = "Warning"
    make_due(watched.service, active)
    change_password(locked_out, "changed-at-the-rack")
    active.until(lambda found: found["health"] == "Warning")
    lost.until(lambda found: found["maintenance"])
    assert contact_changes(lost) == [LOST]

    watched.service.kill()
    make_due(watched.service, active)
    watched.service.start()
    watched.api.refused(502, "POST", f"{lost.path}/refresh")
    sick.power_on()
    active.until(lambda found: found["power_state"] == "power on")
    change_password(locked_out, "password")
    lost.until(lambda found: not found["maintenance"])
    eventually(lambda: not facts(lost)["bios"]["error"])
    assert (health_changes(active), contact_changes(active)) == ([("OK", "Warning")], [])
    assert contact_changes(lost) == [LOST, BACK]


def test_the_job_reads_a_node_after_its_steps_and_leaves_the_others_alone(watched):
    fake, (_, enrolled) = watched.api.create_node(), enrol(watched)
    fake.go("manage", "manageable")
    (_, in_maintenance), (_, fresh), (server, node) = (managed(watched) for _ in range(3))
    watched.api.put(f"{in_maintenance.path}/maintenance", {})
    others = (fake, enrolled, in_maintenance, fresh)
    before = [facts(other) for other in others]
    make_due(watched.service, fake, in_maintenance)
    server.options.health = "Critical"
    node.go("clean", "manageable", clean_steps=[bios(BootDelay=5)], disable_ramdisk=True)
    node.until(lambda found: found["health"] == "Critical")
    assert [facts(other) for other in others] == before


def test_silent_bmcs_do_not_hold_up_the_job(watched):
    *silent, (server, node) = [managed(watched) for _ in range(3)]
    gates = [Gate(each, everything=True) for each, _ in silent]
    server.options.health = "Warning"
    try:
        # Of nodes that are equally old, the first to be enrolled are read first.
        make_due(watched.service, *(each for _, each in silent), node)
        node.until(lambda found: found["health"] == "Warning")
    finally:
        for gate in gates:
            gate.opened.set()
