import pytest

from ironic_lite.drivers.agent import versions
from ironic_lite.simulator import Step
from tests.service import eventually
from tests.site import holds_image
from tests.steps import agent_steps, step


@pytest.mark.parametrize(
    ("reported", "has_service_steps"),
    [
        ("9.7.0", True),
        ("9.7.1.dev3", True),
        ("10.0.0", True),
        ("9.10", True),
        ("9.7.0.dev3", False),
        ("9.4.3", False),
        ("trunk-2", False),
        ("", False),
        (None, False),
    ],
)
def test_versions_compare_as_versions(reported, has_service_steps):
    assert versions.has(reported, "service steps") == has_service_steps


@pytest.mark.parametrize("version", ["6.1.0", None, "trunk-2"])
def test_an_old_agent_deploys_with_its_older_command(site, version):
    server, node = site.enrol(agent_version=version)
    node.make_active()
    assert holds_image(server.disk)
    assert "command standby.prepare_image" in server.events
    assert any("its older command is used" in line for line in node.history())
    assert node["driver_internal_info"]["agent_version"] == version


def test_an_agent_without_service_commands_fails_only_the_steps_that_need_them(site):
    server, node = site.enrol(agent_version="9.4.3")
    node.make_active()
    node.go("service", "active", service_steps=[step("pause", seconds=0), step("reboot", "power")])
    assert "came in 9.7.0" in node.go("service", "service failed", service_steps=[step("burnin_cpu")])["last_error"]
    assert not any("service" in event for event in server.events)


def change_agent(server, node, what, version):
    setattr(server.options, what, version)
    server.agent.heartbeat()
    if what == "agent_version":
        node.until(lambda found: found["driver_internal_info"]["agent_version"] == version)


each_change = pytest.mark.parametrize("what", ["agent_version", "hardware_manager_version"])


@each_change
def test_cleaning_starts_over_when_the_agent_changes(site, what):
    server, node = site.enrol(extra_steps=[Step("flash", priority=50)])
    node.go("manage", "manageable")
    gate = server.gate("flash")
    node.send("provide")
    eventually(lambda: "step clean flash" in server.events)
    change_agent(server, node, what, "14.0.0")
    gate.set()
    node.reaches("available")
    assert agent_steps(server) == ["erase_devices_metadata", "flash"] * 2 + ["erase_devices"]


def test_cleaning_starts_over_only_so_often(site):
    server, node = site.enrol()
    node.go("manage", "manageable")
    node.go("clean", "clean hold", clean_steps=[step("burnin_disk"), step("hold"), step("burnin_cpu")])
    for restart in range(4):
        assert agent_steps(server) == ["burnin_disk"] * (restart + 1)
        server.options.hardware_manager_version = f"2.{restart}"
        found = node.go("unhold", "clean hold" if restart < 3 else "clean failed")
    assert "more than 3 times" in found["last_error"]


@each_change
def test_a_service_step_is_never_repeated_for_a_new_agent(site, what):
    server, node = site.enrol()
    node.make_active()
    mark, gate = len(server.events), server.gate("burnin_cpu")
    node.send("service", service_steps=[step("burnin_cpu"), step("burnin_memory")])
    eventually(lambda: "step service burnin_cpu" in server.events)
    change_agent(server, node, what, "14.0.0")
    gate.set()
    node.reaches("active")
    assert agent_steps(server, mark) == ["burnin_cpu", "burnin_memory"]
