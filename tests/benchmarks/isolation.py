"""How long a healthy node's power request takes while something else is slow: python -m tests.benchmarks.isolation"""

import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from tests.cluster import adopted
from tests.service import Api
from tests.site import Site
from tests.steps import step

TARGET = 1.0


@contextmanager
def crowd_on_a_locked_node(service):
    locked = adopted(service.api.create_node())
    locked.send("service", service_steps=[step("log_passthrough", "vendor")])
    # A thread for each would slow down the client that measures.
    with ExitStack() as crowd:
        for _ in range(150):
            connection = crowd.enter_context(closing(HTTPConnection("127.0.0.1", service.options["api"]["port"])))
            connection.request("PUT", f"/v1{locked.path}/states/power", '{"target": "power on"}')
        yield


@contextmanager
def silent_bmcs(service, count):
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as silent:
        info = {"redfish_address": f"http://127.0.0.1:{silent.getsockname()[1]}", "redfish_password": "unheard"}
        nodes = [
            service.api.create_node("redfish", driver_info=info | {"redfish_username": f"user{number}"})
            for number in range(count)
        ]
        for node in nodes:
            service.api.put(f"{node.path}/states/power", {"target": "power on"})
        yield


@contextmanager
def a_field_that_is_slow_to_redact(service):
    node = service.api.create_node()
    with ThreadPoolExecutor(1) as pool:
        patch = [{"op": "add", "path": "/extra/slow", "value": ["@"] * 180_000}]
        pool.submit(Api(service.url).request, "PATCH", node.path, patch)
        yield


CASES = {
    "150 requests wait for one locked node": crowd_on_a_locked_node,
    "40 BMCs never answer their power requests": lambda service: silent_bmcs(service, 40),
    "400 BMCs never answer their power requests": lambda service: silent_bmcs(service, 400),
    'A patch stores 180,000 "@" strings': a_field_that_is_slow_to_redact,
}


def slowest_power_request(case):
    options = {"DEFAULT": {"debug": False}, "fake": {"vendor_delay": 600}}
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory), **options) as site:
        healthy, times = site.api.create_node("redfish", driver_info=site.fleet.add(bmc="redfish").driver_info), []
        with case(site.service):
            for target in ("power on", "power off") * 10:
                began = time.monotonic()
                assert healthy.power(target)["power_state"] == target
                times.append(time.monotonic() - began)
        return max(times)


if __name__ == "__main__":
    results = {name: slowest_power_request(case) for name, case in CASES.items()}
    for name, seconds in results.items():
        print(f"{name}: {seconds:.2f} s")
    sys.exit(max(results.values()) >= TARGET)
