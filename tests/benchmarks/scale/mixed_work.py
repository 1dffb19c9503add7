"""An hour of mixed work on one embedded service. Its memory, threads, open files and database must level off."""

import argparse
import itertools
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from tests.benchmarks.scale.measuring import AS_INSTALLED, port_of, processor_seconds, resident_megabytes
from tests.benchmarks.workload import NOVA_FIELDS, Client, mac, node_body
from tests.service import Api, NodeClient
from tests.site import Site, holds_image

# At the defaults, these would take longer than the benchmark to fill.
_RETENTION = {
    "notifications": {"max_count": 10_000},
    "conductor": {"node_history_max_entries": 100, "node_runs_max_entries": 3},
}
_SERVERS = 10
_SAMPLE_SECONDS = 5
_PERIODS = 6
# From the last period but two to the last.
_MOST_GROWTH = {"Memory, MB": 1.03, "Threads": 1.2, "Open files": 1.2, "Database, MB": 1.05}


class Work:
    """Each kind of work has a thread, and a client of its own."""

    def __init__(self, site):
        self._site = site
        self._servers = [self._rack(kind) for kind in ("ipmi", "redfish") * (_SERVERS // 2)]
        self.stopping = threading.Event()
        self.lives = self.deployments = 0

    def _rack(self, kind):
        server, node = self._site.enrol(bmc=kind, fields={"driver": kind, "boot_interface": "ipxe"})
        return server, node.make_available().uuid

    def _every(self, seconds):
        began = time.monotonic()
        for number in itertools.count():
            if self.stopping.wait(began + number * seconds - time.monotonic()):
                return
            yield number

    def live(self, seconds):
        """A node's life: it is enrolled, goes through five verbs and a patch, and is deleted."""
        api = Api(self._site.service.url)
        for number in self._every(seconds):
            node = api.create_node(**node_body(number))
            api.post("/ports", {"node_uuid": node.uuid, "address": mac(number)})
            node.make_active()
            assert node.patch(extra={"mark": number})["extra"] == {"mark": number}
            node.go("service", "active", service_steps=[{"interface": "vendor", "step": "log_passthrough"}])
            node.go("deleted", "available")
            api.delete(node.path)
            self.lives += 1

    def deploy(self):
        """Simulated servers take turns to be deployed, rebooted and cleaned."""
        api = Api(self._site.service.url)
        for number in self._every(10):
            server, uuid = self._servers[number % _SERVERS]
            node = NodeClient(api, uuid)
            node.patch(instance_info=self._site.image)
            node.go("active", "active")
            assert holds_image(server.disk)
            assert node.power("rebooting")["power_state"] == "power on"
            node.go("deleted", "available")
            self.deployments += 1

    def read(self):
        client, uuids = Client(port_of(self._site.service)), {uuid for _, uuid in self._servers}
        for number in self._every(1):
            for path in ("/nodes/detail", f"/nodes?fields={NOVA_FIELDS}"):
                assert uuids <= {node["uuid"] for node in client.call("GET", path)["nodes"]}
            assert client.call("GET", f"/nodes/{self._servers[number % _SERVERS][1]}/history")["history"]
            assert client.raw("GET", f"/nodes/missing-{number}")[0] == 404


def usage(service):
    process = psutil.Process(service.process.pid)
    return {
        "Memory, MB": resident_megabytes(process.pid),
        "Threads": process.num_threads(),
        "Open files": process.num_fds(),
        "Database, MB": sum(path.stat().st_size for path in service.state_path.glob("ironic-lite.db*")) / 1e6,
    }


def watch(service, work, workers, minutes):
    """The medians of each period. They are printed as they come."""
    print(f"| Minute | Lives | Deployments | {' | '.join(_MOST_GROWTH)} | Processor, s |\n|{'--:|' * 8}")
    began, periods = time.monotonic(), []
    for period in range(1, _PERIODS + 1):
        minute, samples = minutes * period / _PERIODS, []
        while time.monotonic() < began + 60 * minute:
            for failed in wait(workers, _SAMPLE_SECONDS, FIRST_EXCEPTION).done:
                failed.result()
            samples.append(usage(service))
        periods.append({name: statistics.median(sample[name] for sample in samples) for name in _MOST_GROWTH})
        cells = (minute, work.lives, work.deployments, *periods[-1].values(), processor_seconds(service.process.pid))
        print(f"| {' | '.join(f'{round(cell, 1):,g}' for cell in cells)} |", flush=True)
    return periods


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--lives-a-second", type=float, default=1.5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch), **AS_INSTALLED, **_RETENTION) as site:
        work = Work(site)
        with ThreadPoolExecutor() as pool:
            workers = [pool.submit(work.live, 1 / options.lives_a_second), *map(pool.submit, (work.deploy, work.read))]
            try:
                periods = watch(site.service, work, workers, options.minutes)
            finally:
                work.stopping.set()
        assert " ERROR " not in site.service.log, site.service.log[-3000:]
    growing = [name for name, most in _MOST_GROWTH.items() if periods[-1][name] > periods[-3][name] * most]
    sys.exit(f"Still growing: {', '.join(growing)}" if growing else 0)


if __name__ == "__main__":
    main()
