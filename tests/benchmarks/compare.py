"""ironic-lite beside upstream Ironic: the same work over HTTP, in turn, with the ratios and a chart."""

import argparse
import math
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.benchmarks.workload import Client, Workload
from tests.logins import Logins
from tests.maintenance import key_file
from tests.peers import MariaDB, RabbitMQ
from tests.service import Service, free_port
from tests.upstream import Upstream


class Row(NamedTuple):
    label: str
    unit: str
    must_reach: float | None  # embedded


ROWS = {
    "enrol": Row("Enrol a node and its port", "ms", 8),
    "show": Row("Show a node", "ms", 5),
    "patch": Row("Patch a node", "ms", 10),
    "list_in_detail": Row("List 1,000 nodes in detail", "ms", 7),
    "list_for_nova": Row("List 1,000 nodes with Nova's fields", "ms", 10),
    "cycle": Row("100 nodes through five verbs", "s", 8),
    "start": Row("Start until a driver is listed", "s", 1.3),
    "idle": Row("Memory, idle", "MB", 1.6),
    "used": Row("Memory, after the work", "MB", 1.6),
}
_WORK = ("enrol", "show", "patch", "list_in_detail", "list_for_nova", "cycle")
_CLUSTER_MUST_REACH = 4
_SECURED_MUST_KEEP = 0.8
_SECURED_ROUNDS = 3
_SCALE = {"ms": 1000, "s": 1, "MB": 1e-6}


class Lite:
    """Our side, at its defaults, in the shape of Upstream."""

    def __init__(self, directory, programs=(("ironic-lite", "lite"),), **options):
        self.port = free_port()

        def service(command, host):
            plain = {"host": host, "debug": None, "my_ip": None} | options.get("DEFAULT", {})
            own = {"DEFAULT": plain, "api": {"port": self.port}, "image_cache": {"recheck_interval": None}}
            return Service(directory / host, command, **options | own)

        self._services = [
            service((name, "serve") if name == "ironic-lite" else (name,), host) for name, host in programs
        ]
        # The same state path, so that the database is there before the start is timed, as upstream's is.
        self._dbsync = service(("ironic-lite-dbsync", "upgrade"), programs[0][1])

    @property
    def processes(self):
        return [service.process for service in self._services]

    def prepare(self):
        assert self._dbsync.run_to_end() == 0, self._dbsync.log

    def launch(self):
        for service in self._services:
            service.launch()

    def kill(self):
        for service in self._services:
            service.kill()


def timed_start(product, conductors):
    start = time.perf_counter()
    product.launch()
    while True:
        with suppress(OSError, AssertionError, IndexError):
            if len(Client(product.port).call("GET", "/drivers")["drivers"][0]["hosts"]) == conductors:
                return time.perf_counter() - start
        assert time.perf_counter() - start < 120, "the service did not start"
        time.sleep(0.01)


def memory(product):
    roots = [psutil.Process(process.pid) for process in product.processes]
    return sum(process.memory_full_info().pss for root in roots for process in (root, *root.children(recursive=True)))


def measure(product, conductors):
    product.prepare()
    try:
        starts = []
        for _ in range(3):
            product.kill()
            starts.append(timed_start(product, conductors))
        time.sleep(3)
        results = {"start": statistics.median(starts), "idle": memory(product)}
        workload = Workload(product.port)
        for name in _WORK:
            results[name] = getattr(workload, name)()
            print(f"  {ROWS[name].label}: {shown(name, results[name])}", file=sys.stderr)
        return results | {"used": memory(product)}
    finally:
        product.kill()


def run(kind, directory, cluster):
    print(kind.__name__, file=sys.stderr)
    if not cluster:
        return measure(kind(directory), 1)
    prefix = "ironic" if kind is Upstream else "ironic-lite"
    programs = ((f"{prefix}-api", "api"), (f"{prefix}-conductor", "one"), (f"{prefix}-conductor", "two"))
    with ExitStack() as stack:
        database, broker = stack.enter_context(MariaDB()), stack.enter_context(RabbitMQ())
        default = {"transport_url": broker.url} | ({"rpc_transport": "oslo"} if kind is Upstream else {})
        return measure(kind(directory, programs, DEFAULT=default, database={"connection": database.url}), 2)


def compare_secured(directory):
    """Print how much of its speed ironic-lite keeps with roles, audit and encryption on. True if that is enough."""
    security = Logins(directory).options | {"secret_key_file": key_file(directory / "keys")}
    sides = {"plain": {}, "secured": {"DEFAULT": security, "audit": {"enabled": True}}}
    rounds = {side: [] for side in sides}
    # In turn, so that a change in the machine's speed falls on both.
    for number in range(_SECURED_ROUNDS):
        for side, options in sides.items():
            print(side, file=sys.stderr)
            rounds[side].append(measure(Lite(directory / f"{side}-{number}", **options), 1))
    print("| Work | Plain | With roles, audit and encryption | Speed kept |\n|---|---|---|---|")
    kept = {}
    for name in _WORK:
        plain, secured = (statistics.median(results[name] for results in rounds[side]) for side in sides)
        kept[name] = plain / secured
        verdict = f"{kept[name]:.0%}" + (" (missed)" if kept[name] < _SECURED_MUST_KEEP else "")
        print(f"| {ROWS[name].label} | {shown(name, plain)} | {shown(name, secured)} | {verdict} |")
    return min(kept.values()) >= _SECURED_MUST_KEEP


def shown(name, value):
    scaled = value * _SCALE[ROWS[name].unit]
    return f"{scaled:.{0 if scaled >= 100 else 1 if scaled >= 10 else 2}f} {ROWS[name].unit}"


def chart(ratios, targets):
    """Bars on a logarithmic scale, with a mark at each target."""
    left, width, top = 250, 420, max(*ratios.values(), 20) * 1.1

    def x(ratio):
        return left + width * math.log(max(ratio, 1)) / math.log(top)

    parts = [
        f'<text x="{left}" y="18" font-weight="bold">Times better than upstream (log scale; marks are targets)</text>'
    ]
    for place, (name, ratio) in enumerate(ratios.items()):
        y = 32 + 28 * place
        parts.append(f'<text x="{left - 10}" y="{y + 15}" text-anchor="end">{ROWS[name].label}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{x(ratio) - left:.0f}" height="20" rx="3" fill="#2f7ed8"/>')
        parts.append(f'<text x="{max(x(ratio), x(targets.get(name, 1))) + 8:.0f}" y="{y + 15}">{ratio:.1f}x</text>')
        if name in targets:
            parts.append(f'<rect x="{x(targets[name]):.0f}" y="{y - 2}" width="2" height="24" fill="#222"/>')
    size = f'width="740" height="{44 + 28 * len(ratios)}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--cluster", action="store_true", help="an API and two conductors, on MariaDB and RabbitMQ")
    mode.add_argument("--secured", action="store_true", help="ironic-lite with and without roles, audit and encryption")
    parser.add_argument("--chart", type=Path, default=Path("build/bench.svg"), help="where it goes (%(default)s)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.secured:
            sys.exit(not compare_secured(Path(scratch)))
        theirs, ours = (run(kind, Path(scratch) / kind.__name__, options.cluster) for kind in (Upstream, Lite))
    ratios = {name: theirs[name] / ours[name] for name in ROWS}
    targets = (
        dict.fromkeys(_WORK, _CLUSTER_MUST_REACH)
        if options.cluster
        else {name: row.must_reach for name, row in ROWS.items()}
    )
    print("| Work | Upstream | ironic-lite | Ratio | Target |\n|---|---|---|---|---|")
    for name, row in ROWS.items():
        target = f"{targets[name]}x" + (" (missed)" if ratios[name] < targets[name] else "") if name in targets else ""
        cells = (row.label, shown(name, theirs[name]), shown(name, ours[name]), f"{ratios[name]:.1f}x", target)
        print(f"| {' | '.join(cells)} |")
    print()
    for name, row in ROWS.items():
        print(f"{row.label:36} {'#' * min(round(ratios[name]), 70)} {ratios[name]:.1f}x")
    options.chart.parent.mkdir(parents=True, exist_ok=True)
    options.chart.write_text(chart(ratios, targets))
    sys.exit(any(ratios[name] < target for name, target in targets.items()))


if __name__ == "__main__":
    main()
