"""How long a selector over 100,000 nodes takes to give its first page. The target is under a second."""

import json
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import psutil

from tests.benchmarks import growth
from tests.benchmarks.workload import Client
from tests.service import Service

SIZE = 100_000
_SETTINGS = 30
_TARGET_SECONDS = 1
_ROUNDS = 5

# Each selector, and the nodes on its first page. One that fills no page has to look at the whole fleet.
SELECTORS = {
    "provision_state=active": 1000,
    "name=node-*,extra.rack in (r1,r2),provision_state=active,firmware.bios<2.10": 100,
    "model=*R750,firmware.bios<2.10,bios.Setting7=Enabled": 1000,
    "serial_number=SN99999": 1,
    "firmware.bios<1.0": 0,
    "firmware.bmc>7,bios.Setting29!=Enabled": 0,
    "properties.memory_mb>9000000": 0,
    "extra.slot>=100": 0,
    "name>node-99990": 10,
    "traits=CUSTOM_RARE": 0,
    "aggregate=edge": 0,
}


def populate(service):
    growth.populate(service, SIZE)
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database, database:
        ids = [row[0] for row in database.execute("SELECT id FROM nodes WHERE name GLOB 'node-*' ORDER BY id")]
        extras = ((json.dumps({"rack": f"r{n % 2000}", "slot": n // 2000}), node) for n, node in enumerate(ids[-SIZE:]))
        database.executemany("UPDATE nodes SET extra = ? WHERE id = ?", extras)
        database.executemany(
            "INSERT INTO node_fact_values (node_id, name, value) VALUES (?, ?, ?)",
            ((node, name, value) for n, node in enumerate(ids[-SIZE:]) for name, value in facts(n).items()),
        )


def facts(number):
    return {f"bios.Setting{setting}": "Enabled" for setting in range(_SETTINGS)} | {
        "firmware.bios": f"2.{7 + number % 5}",
        "firmware.bmc": "6.10.30.00",
        "make": "Dell Inc.",
        "model": f"PowerEdge R{7 + number % 2}50",
        "serial_number": f"SN{number}",
    }


def main():
    times = {where: [] for where in SELECTORS}
    processor = dict.fromkeys(SELECTORS, 0.0)
    with tempfile.TemporaryDirectory() as scratch:
        # The conductor's sweeps over nodes without BMCs are not what is measured.
        quiet = {"conductor": {"sync_power_state_interval": 0}, "facts": {"refresh_interval": 0}}
        service = Service(Path(scratch), DEFAULT={"debug": None}, **quiet)
        populate(service)
        with service:
            client = Client(service.options["api"]["port"])
            process = psutil.Process(service.process.pid)
            for _ in range(_ROUNDS):
                for where, samples in times.items():
                    used, start = sum(process.cpu_times()[:2]), time.perf_counter()
                    page = client.call("GET", f"/fleet/nodes?{urlencode({'where': where})}")
                    samples.append(time.perf_counter() - start)
                    processor[where] += (sum(process.cpu_times()[:2]) - used) / _ROUNDS
                    assert len(page["nodes"]) == SELECTORS[where], (where, len(page["nodes"]))
    print("| Selector | Nodes on the page | Median | Slowest | Processor time |\n|---|---|---|---|---|")
    for where, samples in times.items():
        figures = " | ".join(f"{each:.2f} s" for each in (statistics.median(samples), max(samples), processor[where]))
        print(f"| `{where}` | {SELECTORS[where]} | {figures} |")
    sys.exit(max(map(statistics.median, times.values())) >= _TARGET_SECONDS)


if __name__ == "__main__":
    main()
