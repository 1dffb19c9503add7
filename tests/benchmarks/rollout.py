"""How much longer a firmware rollout takes than its steps do.

python -m tests.benchmarks.rollout [--servers 1000] [--parallel 50] [--flash 20] [--boot 5]

It exits with 1 if the rollout takes more than 1.1 times the sum of its steps divided by --parallel.
"""

import argparse
import random
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.cluster import each
from tests.rollouts import Racks
from tests.site import Site

TARGET = 1.1


def seconds(start, end):
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def seconds_in_steps(node):
    """Only the steps themselves count. What their run does before and after them counts against the rollout."""
    [run] = [run for run in node.api.get(f"{node.path}/runs")["runs"] if run["flow"] == "service"]
    steps = node.api.get(f"{node.path}/runs/{run['uuid']}")["steps"]
    return sum(seconds(step["started_at"], step["finished_at"]) for step in steps)


def measure(site, arguments):
    racks, chance = Racks(site, [f"r{number // 10}" for number in range(arguments.servers)]), random.Random(0)
    in_hardware = 0
    for server in racks.servers.values():
        # Servers that all took the same time would hide lockstep batches.
        server.options.step_delays["flash"] = arguments.flash * chance.uniform(0.75, 1.25)
        server.options.boot_delay = arguments.boot
        in_hardware += server.options.step_delays["flash"] + arguments.boot
    steps, started = [racks.flash()], time.monotonic()
    rollout = racks.roll_out(steps=steps, max_parallel=arguments.parallel, spread_by="extra.rack")
    while rollout.show()["state"] == "running":
        time.sleep(0.25)
    elapsed = time.monotonic() - started
    rollout.rests("done", succeeded=arguments.servers)
    assert (sorted(racks.flashed), racks.versions) == (sorted(racks.nodes), {"2.4"})
    in_all, in_a_rack = racks.most_at_once()
    assert in_all <= arguments.parallel and in_a_rack == 1
    ideal = sum(each(seconds_in_steps, racks.nodes.values())) / arguments.parallel
    of_hardware = in_hardware / arguments.parallel
    print(f"{arguments.servers} servers, at most {in_all} at once and 1 in a rack of 10: {elapsed:.1f} s")
    print(f"sum of the steps / {arguments.parallel}: {ideal:.1f} s, ratio {elapsed / ideal:.3f} (target {TARGET})")
    print(f"flashing and booting alone / {arguments.parallel}: {of_hardware:.1f} s, ratio {elapsed / of_hardware:.3f}")
    return elapsed / ideal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=1000)
    parser.add_argument("--parallel", type=int, default=50)
    parser.add_argument("--flash", type=float, default=20, help="mean seconds that a BMC takes to write the image")
    parser.add_argument("--boot", type=float, default=5, help="seconds that a server takes to boot")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory), DEFAULT={"debug": False}) as site:
        ratio = measure(site, arguments)
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
