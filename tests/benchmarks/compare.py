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
from tests.upstream_ironic import Upstream


class Row(NamedTuple):
    label: str
    unit: str
    must_reach: float | None  # embedded


ROWS = {
    "enrol": Row("Enrol a node and its port", "ms", 16),
    "show": Row("Show a node", "ms", 14),
    "patch": Row("Patch a node", "ms", 22),
    "list_in_detail": Row("List 1,000 nodes in detail", "ms", 18),
    "list_for_nova": Row("List 1,000 nodes with Nova's fields", "ms", 35),
    "cycle": Row("100 nodes through five verbs", "s", 15),
    "start": Row("Start until a driver is listed", "s", 2),
    "idle": Row("Memory, idle", "MB", 2.2),
    "used": Row("Memory, after the work", "MB", 2),
}
_WORK = ("enrol", "show", "patch", "list_in_detail", "list_for_nova", "cycle")
_READS = ("show", "list_in_detail", "list_for_nova")
_SHORTEST_READING = 3
_CLUSTER_MUST_REACH = 6
_SECURED_MUST_KEEP = 0.8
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


def timed(workload, name):
    """A set of reads can be over in a tenth of a second, which is too short to trust. So it is repeated."""
    until, figures = time.perf_counter() + _SHORTEST_READING, [getattr(workload, name)()]
    while name in _READS and time.perf_counter() < until:
        figures.append(getattr(workload, name)())
    return statistics.mean(figures)


def measure(products, conductors):
    """One round: each product's figures. They take turns at each kind of work, so a slow spell falls on all."""
    results = [{} for _ in products]

    def note(name, figures):
        for result, figure in zip(results, figures, strict=True):
            result[name] = figure
        print(f"  {ROWS[name].label}: {', '.join(shown(name, figure) for figure in figures)}", file=sys.stderr)

    def restart(product):
        product.kill()
        return timed_start(product, conductors)

    with ExitStack() as stack:
        for product in products:
            product.prepare()
            stack.callback(product.kill)
        starts = [[restart(product) for product in products] for _ in range(3)]
        note("start", [statistics.median(times) for times in zip(*starts, strict=True)])
        time.sleep(3)
        note("idle", [memory(product) for product in products])
        workloads = [Workload(product.port) for product in products]
        for name in _WORK:
            note(name, [timed(workload, name) for workload in workloads])
        note("used", [memory(product) for product in products])
    return results


def embedded_round(directory):
    return measure([kind(directory / kind.__name__) for kind in (Upstream, Lite)], 1)


def cluster_round(directory):
    with ExitStack() as stack:
        products = []
        for kind, prefix, own in ((Upstream, "ironic", {"rpc_transport": "oslo"}), (Lite, "ironic-lite", {})):
            programs = ((f"{prefix}-api", "api"), (f"{prefix}-conductor", "one"), (f"{prefix}-conductor", "two"))
            database, broker = stack.enter_context(MariaDB()), stack.enter_context(RabbitMQ())
            options = {"DEFAULT": {"transport_url": broker.url} | own, "database": {"connection": database.url}}
            products.append(kind(directory / prefix, programs, **options))
        return measure(products, 2)


def secured_round(directory):
    security = Logins(directory).options | {"secret_key_file": key_file(directory / "keys")}
    return measure(
        [Lite(directory / "plain"), Lite(directory / "secured", DEFAULT=security, audit={"enabled": True})], 1
    )


def shown(name, value):
    scaled = value * _SCALE[ROWS[name].unit]
    return f"{scaled:.{0 if scaled >= 100 else 1 if scaled >= 10 else 2}f} {ROWS[name].unit}"


def report(rounds, headings, targets):
    """Print a table, and return the median ratios. Each round has a ratio of its own."""
    print(f"| Work | {' | '.join(headings)} | Ratio (range) | Target |\n|---|--:|--:|--:|--:|")
    medians = {}
    for name in targets:
        sides = [shown(name, statistics.median(each[name] for each in side)) for side in zip(*rounds, strict=True)]
        ratios = [first[name] / second[name] for first, second in rounds]
        median = medians[name] = statistics.median(ratios)
        digits = 1 if median >= 3 else 2
        ratio = f"{median:.{digits}f}x ({min(ratios):.{digits}f} to {max(ratios):.{digits}f})"
        target = f"{targets[name]}x" + (" (missed)" if median < targets[name] else "")
        print(f"| {' | '.join((ROWS[name].label, *sides, ratio, target))} |")
    return medians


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
    parser.add_argument("--rounds", type=int, default=3, help="%(default)s unless given")
    options = parser.parse_args()
    headings = ("Upstream", "ironic-lite")
    one_round, targets = embedded_round, {name: row.must_reach for name, row in ROWS.items()}
    if options.cluster:
        one_round, targets = cluster_round, dict.fromkeys(_WORK, _CLUSTER_MUST_REACH)
    elif options.secured:
        headings = ("Plain", "With roles, audit and encryption")
        one_round, targets = secured_round, dict.fromkeys(_WORK, _SECURED_MUST_KEEP)
    rounds = []
    for number in range(options.rounds):
        print(f"Round {number + 1}: {', '.join(headings)}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(one_round(Path(scratch)))
    ratios = report(rounds, headings, targets)
    if not options.secured:
        options.chart.parent.mkdir(parents=True, exist_ok=True)
        options.chart.write_text(chart(ratios, targets))
    sys.exit(any(ratios[name] < target for name, target in targets.items()))


if __name__ == "__main__":
    main()
