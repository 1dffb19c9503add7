"""What single reads cost, and how much memory the service takes, at 1,000, 10,000 and 100,000 nodes."""

import random
import sqlite3
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from tests.benchmarks.workload import Client, mac, node_body
from tests.service import Service

SIZES = (1_000, 10_000, 100_000)
_MOST_GROWTH = 1.5
_PAGE = 50


def identifier(kind, number):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {number}"))


def populate(service, size):
    """Copies, in SQL, of a node and a port that the API made: enrolling 100,000 would take ten minutes."""
    with service:
        first = service.api.create_node(**node_body(size)).uuid
        service.api.post("/ports", {"node_uuid": first, "address": mac(size)})
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database, database:
        database.row_factory = sqlite3.Row

        def copy(table, changes):
            model = dict(database.execute(f"SELECT * FROM {table}").fetchone()) | {"id": None}
            names = ", ".join(f":{name}" for name in model)
            database.executemany(f"INSERT INTO {table} VALUES ({names})", (model | changes(n) for n in range(size)))

        copy(
            "nodes",
            lambda n: {
                "uuid": identifier("node", n),
                "name": f"node-{n}",
                "instance_uuid": identifier("instance", n),
                "provision_state": "active",
                # However large the fleet, a class has as many nodes, spread all over it.
                "resource_class": f"class-{n % (size // _PAGE)}",
            },
        )
        copy("ports", lambda n: {"uuid": identifier("port", n), "node_uuid": identifier("node", n), "address": mac(n)})


READS = {
    "Show a node": lambda n, size: (f"/nodes/{identifier('node', n)}", None, 0),
    "Find a port by MAC": lambda n, size: (f"/ports?address={mac(n)}", "ports", 1),
    "Find a node by instance_uuid": lambda n, size: (f"/nodes?instance_uuid={identifier('instance', n)}", "nodes", 1),
    "A page of 50, by resource class": lambda n, size: (
        f"/nodes?resource_class=class-{n % (size // _PAGE)}",
        "nodes",
        _PAGE,
    ),
    "A page of 50, by state, from a marker": lambda n, size: (
        f"/nodes?provision_state=active&limit={_PAGE}&marker={identifier('node', n // 2)}",
        "nodes",
        _PAGE,
    ),
}


def main():
    pick, times = random.Random(1).randrange, {(label, size): [] for label in READS for size in SIZES}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        services = {size: Service(Path(scratch) / str(size), DEFAULT={"debug": None}) for size in SIZES}
        for size, service in services.items():
            populate(service, size)
        clients = {
            size: Client(stack.enter_context(service).options["api"]["port"]) for size, service in services.items()
        }
        # In turn, so that any other load on the machine falls on all sizes alike.
        for _ in range(500):
            for (label, size), samples in times.items():
                path, key, expected = READS[label](pick(size), size)
                start = time.perf_counter()
                reply = clients[size].call("GET", path)
                samples.append(time.perf_counter() - start)
                assert key is None or len(reply[key]) == expected, path
        memory = [psutil.Process(service.process.pid).memory_full_info().uss / 1e6 for service in services.values()]
    print("| Median |", " | ".join(f"{size:,} nodes" for size in SIZES), "| Growth |\n|---|---|---|---|---|")
    growths = []
    for label in READS:
        medians = [statistics.median(times[label, size]) * 1000 for size in SIZES]
        growths.append(max(medians) / medians[0])
        print(f"| {label} |", " | ".join(f"{median:.2f} ms" for median in medians), f"| {growths[-1]:.2f}x |")
    print(
        "| Private memory |", " | ".join(f"{value:.0f} MB" for value in memory), f"| {max(memory) / memory[0]:.2f}x |"
    )
    sys.exit(max(growths) > _MOST_GROWTH)


if __name__ == "__main__":
    main()
