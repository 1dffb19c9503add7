"""Deploy and flash simulated servers whose Redfish BMCs fail at random: `python -m tests.flaky_bmcs`."""

import argparse
import itertools
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from ironic_lite.simulator.redfish.protocol import MAKES
from tests.drivers.test_redfish import enrol
from tests.drivers.test_redfish_steps import flash, flashes
from tests.service import eventually
from tests.site import Site, holds_image

# The simulated servers share the machine with the service, and must not make its conductor look dead.
OPTIONS = {"DEFAULT": {"debug": False}, "conductor": {"heartbeat_timeout": 600}}


def run(site, count, fault_rate, seed):
    """The servers, and a line for each thing that went wrong."""
    makes = itertools.cycle([None, *MAKES])
    fleet = [
        enrol(site, media=bool(n % 2), make=next(makes), fault_rate=fault_rate, seed=seed * count + n)
        for n in range(count)
    ]
    update = flash(site, ("bios", "2.0"), ("bmc", "2.0"))
    problems = {}
    for target, state, body in [
        ("manage", "manageable", {}),
        ("provide", "available", {}),
        ("active", "active", {}),
        ("service", "active", {"service_steps": [update]}),
    ]:
        working = [(server, node) for server, node in fleet if server.name not in problems]
        for _, node in working:
            node.send(target, **body)
        for server, node in working:
            try:
                node.reaches(state, timeout=900)
            except AssertionError as error:
                problems[server.name] = f"{server.options.make}, {target}: {error}"
    for server, _ in fleet:
        if server.name not in problems:
            eventually(lambda server=server: server.running != "firmware")
            versions = server.bmc.firmware.versions
            found = (holds_image(server.disk), server.running, flashes(server), versions["bios"], versions["bmc"])
            if found != (True, "disk", ["bios", "bmc"], "2.0", "2.0") or server.bmc.mishaps.repeated:
                problems[server.name] = f"{server.options.make}: {found}, repeated: {server.bmc.mishaps.repeated}"
    return [server for server, _ in fleet], [f"{name}: {problem}" for name, problem in problems.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=200)
    parser.add_argument("--fault-rate", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    arguments, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory), **OPTIONS) as site:
        servers, problems = run(site, arguments.servers, arguments.fault_rate, arguments.seed)
    mishaps = Counter(mishap.name for server in servers for mishap in server.bmc.mishaps.happened)
    print(*problems, f"Failed requests: {dict(mishaps)}", sep="\n")
    print(
        f"{len(servers) - len(problems)} of {len(servers)} servers are right, after {time.monotonic() - began:.0f} s."
    )
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
