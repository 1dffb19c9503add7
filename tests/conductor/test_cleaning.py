import pytest

from ironic_lite.simulator import Step
from tests.service import eventually
from tests.site import Site
from tests.steps import agent_steps, step


def manageable(site, **options):
    server, node = site.enrol(**options)
    node.go("manage", "manageable")
    return server, node


def test_automated_cleaning_runs_the_agents_steps_by_priority(site):
    server, node = manageable(site, extra_steps=[Step("scrub_tpm", priority=50)])
    node.go("provide", "available")
    assert agent_steps(server) == ["erase_devices_metadata", "scrub_tpm", "erase_devices"]


def test_manual_cleaning_runs_exactly_what_was_asked(site):
    server, node = manageable(site)
    asked = ["burnin_disk", "erase_devices_metadata", "burnin_disk"]
    node.send("clean", clean_steps=[step(name) for name in asked])
    assert node["target_provision_state"] in ("manageable", None)
    node.reaches("manageable")
    assert agent_steps(server) == asked
    assert not server.power


def test_a_node_can_opt_out_of_automated_cleaning(site):
    server, node = manageable(site, fields={"automated_clean": False})
    node.go("provide", "available")
    assert server.events == []


def test_an_agent_that_offers_no_erase_step_fails_the_cleaning(site):
    _, node = manageable(site, extra_steps=[Step("erase_devices"), Step("erase_devices_metadata")])
    assert "would not be erased" in node.go("provide", "clean failed")["last_error"]


def test_an_agents_step_cannot_shadow_one_of_ours(site):
    server, node = manageable(site, extra_steps=[Step("hold", priority=200)])
    node.go("provide", "available")
    assert "hold" not in agent_steps(server)


def test_a_failed_step_leaves_the_power_on_and_a_way_out(site):
    server, node = manageable(site, failing_steps={"erase_devices"})
    assert "simulated failure of erase_devices" in node.go("provide", "clean failed")["last_error"]
    assert server.power
    assert "manage" in node.refuses(400, "provide")
    server.options.failing_steps = set()
    assert node.go("manage", "manageable")["last_error"] is None
    node.go("provide", "available")


def test_a_step_that_asks_for_a_reboot_gets_a_new_boot_and_token(site):
    server, node = manageable(site, extra_steps=[Step("flash", priority=50, reboot_requested=True)])
    flashing, erasing = server.gate("flash"), server.gate("erase_devices")
    node.send("provide")
    eventually(lambda: "step clean flash" in server.events)
    first_token = server.agent.token
    flashing.set()
    eventually(lambda: "step clean erase_devices" in server.events)
    assert server.agent.token != first_token
    erasing.set()
    node.reaches("available")
    assert server.events.count("boot agent") == 2
    assert agent_steps(server) == ["erase_devices_metadata", "flash", "erase_devices"]


def test_abort_stops_an_abortable_step_at_once(site):
    server, node = manageable(site)
    server.gate("erase_devices")
    node.send("provide")
    node.until(lambda found: found["provision_state"] == "clean wait" and "step clean erase_devices" in server.events)
    assert node["clean_step"]["step"] == "erase_devices"
    assert "power" in site.api.refused(400, "PUT", f"{node.path}/states/power", {"target": "power off"})
    failed = node.go("abort", "clean failed")
    assert (failed["clean_step"], failed["target_provision_state"]) == ({}, "available")


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    deploy = {"erase_devices_priority": 0, "erase_devices_metadata_priority": 5, "fast_track": True}
    with Site(tmp_path_factory.mktemp("tuned"), deploy=deploy) as site:
        yield site


def test_erase_priorities_come_from_the_configuration(tuned):
    server, node = manageable(tuned, extra_steps=[Step("scrub_tpm", priority=50)])
    node.go("provide", "available")
    assert agent_steps(server) == ["scrub_tpm", "erase_devices_metadata"]


def test_fast_track_boots_the_ramdisk_once(tuned):
    server, node = manageable(tuned)
    node.go("inspect", "manageable")
    node.go("provide", "available")
    node.go("active", "active")
    assert server.events.count("boot agent") == 1
    node.go("deleted", "available")
    assert server.events.count("boot agent") == 2


def test_fast_track_boots_again_if_the_agent_is_gone(tuned):
    server, node = manageable(tuned)
    node.go("provide", "available")
    server.power_off()
    node.go("active", "active")
    assert server.events.count("boot agent") == 2


def test_fast_track_boots_again_for_another_ramdisk(tuned):
    server, node = manageable(tuned)
    node.go("provide", "available")
    node.patch(**{"driver_info/kernel_append_params": "%default% console=ttyS1"})
    node.go("active", "active")
    assert server.events.count("boot agent") == 2
