"""1,000 simulated servers are deployed at once, by this code and by the previous release in turn."""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.scale import measuring
from tests.benchmarks.scale.measuring import ShowProbe, port_of, processor_seconds, resident_megabytes, send_verb
from tests.service import BIN, PREVIOUS_RELEASE
from tests.site import Site, holds_image

_TIME = "Deploy all, s"
_MOST_SHARE = 0.5


def keep_on_one_core(pid):
    """As systemd's CPUAffinity does. Python's threads then pass their lock on without waking another core."""
    core = str(max(os.sched_getaffinity(pid)))
    subprocess.run(["taskset", "--all-tasks", "--pid", "--cpu-list", core, str(pid)], check=True, capture_output=True)


def deploy(programs, count, *, on_one_core=False):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Site(Path(scratch), programs=programs, **measuring.AS_INSTALLED) as site,
    ):
        servers, nodes = zip(*(site.enrol(fields={"automated_clean": False}) for _ in range(count)), strict=True)
        uuids, port, pid = [node.uuid for node in nodes], port_of(site.service), site.service.process.pid
        if on_one_core:
            keep_on_one_core(pid)
        send_verb(port, uuids, "manage", "manageable")
        send_verb(port, uuids, "provide", "available")
        gc.collect()
        probe = ShowProbe(port, uuids[0])
        service_before, simulator_before = processor_seconds(pid), time.process_time()
        with probe:
            seconds = send_verb(port, uuids, "active", "active")
        figures = {
            _TIME: seconds,
            "The service's processor time, s": processor_seconds(pid) - service_before,
            "The simulator's processor time, s": time.process_time() - simulator_before,
            "Most memory, MB": resident_megabytes(pid, "VmHWM"),
            "Show a node, 99th percentile, ms": probe.slow_ms,
        }
        assert all(server.power and holds_image(server.disk) for server in servers)
    print(figures, file=sys.stderr)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    previous, current, on_one_core = [], [], []
    for _ in range(options.rounds):
        previous.append(deploy(PREVIOUS_RELEASE, options.servers))
        current.append(deploy(BIN, options.servers))
        on_one_core.append(deploy(BIN, options.servers, on_one_core=True))
    measuring.print_table({"Previous release": previous, "This code": current, "This code on one core": on_one_core})
    share = measuring.median_of(current, _TIME) / measuring.median_of(previous, _TIME)
    print(f"\nThis code takes {share:.0%} of the previous release's time. The target is {_MOST_SHARE:.0%}.")
    sys.exit(share > _MOST_SHARE)


if __name__ == "__main__":
    main()
