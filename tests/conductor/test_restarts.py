"""kill -9 of the embedded service, at each kind of moment."""

import socket
from collections import Counter
from urllib.parse import urlsplit

import pytest

from ironic_lite.simulator import Step
from tests.cluster import each, slow_steps
from tests.peers import children_of
from tests.service import Service, eventually
from tests.site import Site, holds_image
from tests.steps import agent_steps, step, steps_done


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """Nodes that were caught in the middle of things, and the restarted site."""
    with Site(tmp_path_factory.mktemp("crashed"), conductor={"interrupted_boot_timeout": 5}) as site:
        servers, nodes = {}, {}
        for name in ("booting", "writing", "erasing", "flashing", "held", "posting"):
            servers[name], nodes[name] = site.enrol(extra_steps=[Step("flash", ["service"])])
            nodes[name].make_active()
        for name in ("repeatable", "unrepeatable", "paused", "power"):
            nodes[name] = site.api.create_node().make_active()
        site.service.stop()
        site.service.options["fake"] = {"vendor_delay": 600, "power_delay": 600}
        site.service.start()

        marks = {name: len(server.events) for name, server in servers.items()}
        gates = [
            servers[name].gate(gated)
            for name, gated in (("writing", "write_image"), ("erasing", "erase_devices"), ("flashing", "flash"))
        ]
        gates.append(servers["booting"].gate("get_deploy_steps"))
        servers["posting"].options.boot_delay = 600
        nodes["posting"].go("rebuild", "wait call-back")
        nodes["booting"].send("rebuild")
        nodes["writing"].send("rebuild")
        nodes["erasing"].send("deleted")
        nodes["flashing"].send("service", service_steps=[step("flash")])
        nodes["held"].go("service", "service hold", service_steps=[step("hold"), step("burnin_cpu")])
        nodes["repeatable"].send("service", service_steps=[step("log_passthrough", "vendor")])
        nodes["unrepeatable"].send("service", service_steps=[step("reboot", "power")])
        nodes["paused"].go("service", "service wait", service_steps=[step("pause", seconds=3)])
        site.api.put(f"{nodes['power'].path}/states/power", {"target": "power off"})
        for name, last in (
            ("booting", "get_deploy_steps"),
            ("writing", "write_image"),
            ("erasing", "erase_devices"),
            ("flashing", "flash"),
        ):
            eventually(lambda name=name, last=last: servers[name].events[-1].endswith(last))
        for name in ("repeatable", "unrepeatable"):
            nodes[name].until(lambda found: found["service_step"])

        site.service.kill()
        for gate in gates:
            gate.set()
        eventually(lambda: any("execute_deploy_step failed" in line for line in list(servers["writing"].console)))
        servers["posting"].options.boot_delay = 0
        site.service.options["fake"] = {}
        site.service.start()
        yield {name: (servers.get(name), node, marks.get(name)) for name, node in nodes.items()}


@pytest.mark.parametrize(
    ("name", "state", "steps"),
    [
        ("booting", "active", ["write_image"]),
        # Its download found the conductor gone.
        ("writing", "active", ["write_image", "write_image"]),
        ("posting", "active", ["write_image"]),
        ("erasing", "available", ["erase_devices_metadata", "erase_devices"]),
        ("flashing", "active", ["flash"]),
    ],
)
def test_work_on_an_agent_is_picked_up_where_it_stands(crashed, name, state, steps):
    server, node, mark = crashed[name]
    node.reaches(state)
    assert agent_steps(server, mark) == steps
    assert server.events[mark:].count("boot agent") == 1
    assert holds_image(server.disk) == (state == "active")


def test_a_hold_outlives_the_restart(crashed):
    server, node, mark = crashed["held"]
    assert node.reaches("service hold")["service_step"]["step"] == "hold"
    node.go("unhold", "active")
    assert agent_steps(server, mark) == ["burnin_cpu"]


@pytest.mark.parametrize(("name", "last_step"), [("repeatable", "log_passthrough"), ("paused", "pause")])
def test_a_step_that_is_safe_to_repeat_goes_on(crashed, name, last_step):
    node = crashed[name][1]
    node.reaches("active")
    assert steps_done(node)[-1] == last_step


def test_any_other_step_fails_with_that_reason(crashed):
    node = crashed["unrepeatable"][1]
    assert "not safe to repeat" in node.reaches("service failed")["last_error"]


def test_an_acknowledged_power_request_is_carried_out(crashed):
    assert crashed["power"][1].until(lambda found: not found["target_power_state"])["power_state"] == "power off"


def test_150_nodes_resume_and_the_old_process_leaves_nothing_behind(tmp_path):
    logging = [step("log_passthrough", "vendor")]
    # A thread for each node, so that all are inside a step.
    with Service(tmp_path, conductor={"workers_pool_size": 160}, fake=slow_steps(600)) as service:
        api = service.api

        def census():
            nodes = api.get("/nodes", fields="provision_state")["nodes"]
            return Counter(node["provision_state"] for node in nodes)

        def send(nodes, target, **body):
            each(lambda node: api.put(f"{node.path}/states/provision", {"target": target, **body}), nodes)

        # At this version nodes start as available.
        nodes = each(lambda _: api.at("1.10").create_node(), range(150))
        send(nodes[50:], "manage")
        send(nodes[100:], "adopt")
        eventually(lambda: census() == {"available": 50, "manageable": 50, "active": 50}, describe=census)
        send(nodes[:50], "active")
        send(nodes[50:100], "clean", clean_steps=logging)
        send(nodes[100:], "service", service_steps=logging)
        assert census() == {"deploying": 50, "cleaning": 50, "servicing": 50}
        assert children_of(service.process.pid) == []
        service.kill()
        for url in (service.url, service.provisioning_url):
            socket.create_server(("127.0.0.1", urlsplit(url).port)).close()
        # No lease runs out during the test, so the nodes cannot be waiting for that.
        service.options |= {"fake": {}, "conductor": {"heartbeat_timeout": 600}}
        service.start()
        eventually(lambda: census() == {"active": 100, "manageable": 50}, describe=census)
