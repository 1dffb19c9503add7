from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service import eventually
from tests.site import Site
from tests.steps import hardware_events


def test_power_requests_reach_the_server(site):
    server, node = site.enrol()
    assert node.power("power on")["power_state"] == "power on"
    node.power("power on")
    node.power("rebooting")
    assert node.power("power off")["power_state"] == "power off"
    assert [event for event in server.events if event.startswith("power")] == ["power on", "power off"] * 2


def test_a_soft_power_off_that_is_ignored_times_out_and_holds_no_lock(site):
    server, node = site.enrol(ignores_soft_off=True)
    node.power("power on")
    failed = node.power("soft power off", timeout=1)
    assert "did not shut down" in failed["last_error"]
    assert (failed["power_state"], server.power) == ("power on", True)

    site.api.put(f"{node.path}/states/power", {"target": "soft power off"})
    assert node["target_power_state"] == "power off"
    assert "power" in node.refuses(409, "manage")
    assert node.power("power off")["last_error"] is None
    assert not server.power


def test_concurrent_power_requests_wait_their_turn(site):
    _, node = site.enrol()

    def request(target):
        return site.api.request("PUT", f"{node.path}/states/power", {"target": target}).status_code

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(request, ["power on", "power off"] * 4)) == {202}


def test_a_wrong_password_is_named(site):
    server, node = site.enrol()
    server.options.password = "changed-at-the-rack"
    assert "password" in node.go("manage", "enroll")["last_error"]


def test_the_boot_device_is_set_and_read(site):
    server, node = site.enrol()
    path = f"{node.path}/management/boot_device"
    site.api.put(path, {"boot_device": "cdrom", "persistent": True})
    assert site.api.get(path) == {"boot_device": "cdrom", "persistent": True}
    assert server.boot_device == "cdrom"
    assert "pxe" in site.api.refused(400, "PUT", path, {"boot_device": "tape"})


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    sync = {"sync_power_state_interval": 1, "power_state_sync_max_retries": 2}
    with Site(tmp_path_factory.mktemp("watched"), conductor=sync) as site:
        yield site


def test_sync_records_what_it_finds_and_keeps_the_last_error(watched):
    server, node = watched.enrol(failing_steps={"erase_devices"})
    node.go("manage", "manageable")
    reason = node.go("provide", "clean failed")["last_error"]
    server.power_off()
    assert node.until(lambda found: found["power_state"] == "power off")["last_error"] == reason
    assert not server.power


def test_a_bmc_that_stops_answering_puts_its_node_in_maintenance_until_it_is_back(watched):
    server, node = watched.enrol()
    node.go("manage", "manageable")
    server.options.password = "changed-at-the-rack"
    server.bmc.drop_sessions()
    lost = node.until(lambda found: found["maintenance"])
    assert (lost["fault"], lost["power_state"]) == ("power failure", None)
    assert "password" in lost["maintenance_reason"]
    server.options.password = "password"
    assert node.until(lambda found: not found["maintenance"] and found["power_state"])["fault"] is None


def test_sync_can_force_the_recorded_state(tmp_path):
    with Site(tmp_path, conductor={"sync_power_state_interval": 1, "force_power_state_during_sync": True}) as site:
        server, node = site.enrol()
        node.go("manage", "manageable")
        server.power_on()
        eventually(lambda: hardware_events(server)[-1] == "power off")


def test_silent_bmcs_are_named_and_do_not_hold_up_the_live_ones(tmp_path):
    with Site(tmp_path) as site:
        silent = [site.enrol(port=False) for _ in range(20)]
        live = [site.enrol(port=False)[1] for _ in range(200)]
        for server, node in silent:
            server.bmc.silent = True
            node.send("manage")
        for node in live:
            node.send("manage")
        for node in live:
            assert node.reaches("manageable")["power_state"] == "power off"
        for _, node in silent:
            assert "answer" in node.reaches("enroll")["last_error"]
