"""One slow thing delays nothing else. Each test shows that by order: the healthy work ends while the slow goes on."""

import socket
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.cluster import each
from tests.service import Api, Service, eventually
from tests.site import Site
from tests.steps import step


def test_a_crowd_on_a_locked_node_leaves_threads_for_the_others(tmp_path):
    with Service(tmp_path, fake={"vendor_delay": 600}, conductor={"node_lock_wait": 600}) as service:
        locked, other = service.api.create_node(), service.api.create_node()
        locked.go("manage", "manageable")
        locked.go("adopt", "active")
        locked.send("service", service_steps=[step("log_passthrough", "vendor")])
        requests = [
            ("PUT", f"{locked.path}/states/power", {"target": "power on"}),
            ("PUT", f"{locked.path}/management/boot_device", {"boot_device": "pxe"}),
        ] * 150
        with ThreadPoolExecutor(len(requests)) as pool:
            crowd = [pool.submit(Api(service.url).request, *request) for request in requests]
            try:
                eventually(lambda: sum(not request.done() for request in crowd) <= 16)
                assert {request.result().status_code for request in crowd if request.done()} == {409}
                assert service.api.request("GET", f"{service.url}/healthcheck").ok
                assert other.power("power on")["power_state"] == "power on"
                assert not all(request.done() for request in crowd)
            finally:
                service.kill()


def test_calls_that_come_one_at_a_time_do_not_pile_up_threads(tmp_path):
    with Service(tmp_path) as service:
        node, process = service.api.create_node(), psutil.Process(service.process.pid)
        before = process.num_threads()
        for _ in range(100):
            service.api.get(f"{node.path}/validate")
        assert process.num_threads() < before + 50


def test_silent_bmcs_hold_up_no_healthy_node(tmp_path):
    options = {"redfish": {"read_timeout": 600}, "conductor": {"power_workers": 4, "workers_pool_size": 4}}
    # The kernel accepts the connections, and nobody reads them.
    with socket.create_server(("127.0.0.1", 0), backlog=256) as silent, Site(tmp_path, **options) as site:
        service = site.service
        info = {
            "redfish_address": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "redfish_system_id": "/redfish/v1/Systems/1",
            "redfish_password": "unheard",
        }
        nodes = each(
            lambda number: service.api.create_node("redfish", driver_info=info | {"redfish_username": f"u{number}"}),
            range(60),
        )
        for node in nodes[:40]:
            service.api.put(f"{node.path}/states/power", {"target": "power on"})
        for node in nodes[40:]:
            node.send("manage")
        # It shares the driver's code with the silent ones, and so any lock in that code.
        healthy = service.api.create_node("redfish", driver_info=site.fleet.add(bmc="redfish").driver_info)
        assert healthy.power("power on")["power_state"] == "power on"
        healthy.go("manage", "manageable")
        assert all(node["target_power_state"] for node in nodes[:40])
        assert {node["provision_state"] for node in nodes[40:]} == {"verifying"}
