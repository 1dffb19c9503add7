"""One conductor and many simulated servers, over IPMI and the agent's protocol: a deployment, then a power sweep."""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks.workload import Client, Workload
from tests.site import Site, holds_image

_SLOWEST_SHOW = 0.25
_LONGEST_SWEEP = 30


def probe(port, path, stop, results):
    """In a process of its own, so that the simulator's work is not counted as the API's."""
    client, samples = Client(port), []
    while not stop.wait(0.02):
        start = time.perf_counter()
        client.call("GET", path)
        samples.append(time.perf_counter() - start)
    results.put(samples)


def await_fleet(site, is_done):
    deadline = time.monotonic() + 1800
    while True:
        nodes = site.api.get(
            "/nodes", fields="provision_state,target_provision_state,power_state,maintenance,last_error"
        )["nodes"]
        if all(map(is_done, nodes)):
            return nodes
        assert time.monotonic() < deadline, Counter(node["provision_state"] for node in nodes)
        time.sleep(0.5)


def send_all(site, nodes, verb, state):
    """Seconds until all have arrived; none may fail."""
    start = time.perf_counter()

    def send(client, number):
        client.call("PUT", f"{nodes[number].path}/states/provision", {"target": verb})

    Workload(site.service.options["api"]["port"]).shared(send, len(nodes))
    found = await_fleet(site, lambda node: node["last_error"] or not node["target_provision_state"])
    failures = Counter(node["last_error"] for node in found if node["provision_state"] != state)
    assert not failures, failures.most_common(3)
    return time.perf_counter() - start


def deploy(site, servers, nodes):
    spawn = multiprocessing.get_context("spawn")
    stop, results = spawn.Event(), spawn.Queue()
    prober = spawn.Process(
        target=probe, args=(site.service.options["api"]["port"], nodes[0].path, stop, results), daemon=True
    )
    prober.start()
    time.sleep(2)
    seconds = send_all(site, nodes, "active", "active")
    stop.set()
    samples = results.get()
    assert all(holds_image(server.disk) for server in servers)
    slow = statistics.quantiles(samples, n=100)[-1]
    print(f"{len(nodes)} servers deployed at once in {seconds:.0f} s, with no failure")
    print(f"Showing a node meanwhile: median {statistics.median(samples):.3f} s, 99th percentile {slow:.3f} s")
    return slow < _SLOWEST_SHOW


def sweep(site, servers):
    """Timed from the start of the service, which then has no session with any BMC."""
    site.service.stop()
    for number, server in enumerate(servers):
        server.power_off()
        server.bmc.silent = number % 20 == 19
    site.service.options["conductor"] |= {"sync_power_state_interval": 1, "power_state_sync_max_retries": 1}
    site.service.start()
    start = time.perf_counter()
    found = await_fleet(site, lambda node: node["power_state"] != "power on")
    seconds = time.perf_counter() - start
    assert sum(node["maintenance"] for node in found) == len(servers) // 20
    print(f"A power sweep of {len(servers)} BMCs, {len(servers) // 20} of them silent: {seconds:.1f} s")
    return seconds < _LONGEST_SWEEP


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=1000, choices=range(1, 1001), metavar="N")
    size = parser.parse_args().servers
    defaults = {"DEFAULT": {"debug": None}, "image_cache": {"recheck_interval": None}}
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch), **defaults) as site:
        servers, nodes = zip(*(site.enrol(fields={"automated_clean": False}) for _ in range(size)), strict=True)
        send_all(site, nodes, "manage", "manageable")
        send_all(site, nodes, "provide", "available")
        met = [deploy(site, servers, nodes), sweep(site, servers)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
