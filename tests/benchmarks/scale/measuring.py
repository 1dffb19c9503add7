"""What the benchmarks of a large fleet share: a service's usage, a client that times it, and tables of rounds."""

import multiprocessing
import re
import statistics
import time
from collections import Counter
from pathlib import Path

import psutil

from tests.benchmarks.workload import Client, Workload

# The service's own defaults, in place of those that suit the tests.
AS_INSTALLED = {"DEFAULT": {"debug": None}, "image_cache": {"recheck_interval": None}}


def port_of(service):
    return service.options["api"]["port"]


def processor_seconds(pid):
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def resident_megabytes(pid, field="VmRSS"):
    """VmHWM is the most that the process has ever had."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def spread(values, digits=1):
    """The median, and the range if there are several."""
    median = f"{statistics.median(values):,.{digits}f}"
    return f"{median} ({min(values):,.{digits}f} to {max(values):,.{digits}f})" if len(values) > 1 else median


def print_table(columns):
    """`columns` has, under each heading, a list of rounds. A round has its figures by label."""
    print(f"| Median (range) | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label in next(iter(columns.values()))[0]:
        cells = (spread([figures[label] for figures in rounds], 2) for rounds in columns.values())
        print(f"| {label} | {' | '.join(cells)} |")


def median_of(rounds, label):
    return statistics.median(figures[label] for figures in rounds)


def all_nodes(port, fields, **filters):
    client, found = Client(port), []
    path = f"/nodes?fields={fields}" + "".join(f"&{name}={value}" for name, value in filters.items())
    while path:
        page = client.call("GET", path)
        found += page["nodes"]
        path = page.get("next", "").partition("/v1")[2]
    return found


def send_verb(port, uuids, verb, state):
    """Seconds until all the nodes have reached `state`. None may fail."""
    began = time.perf_counter()

    def send(client, number):
        client.call("PUT", f"/nodes/{uuids[number]}/states/provision", {"target": verb})

    Workload(port).shared(send, len(uuids))
    while True:
        nodes = all_nodes(port, "provision_state,target_provision_state,last_error")
        failures = Counter(node["last_error"] for node in nodes if node["last_error"])
        assert not failures, failures.most_common(3)
        if all(node["provision_state"] == state for node in nodes):
            return time.perf_counter() - began
        assert time.perf_counter() - began < 1800, Counter(node["provision_state"] for node in nodes)
        time.sleep(0.5)


class ShowProbe:
    """Shows a node every 20 ms. It has a process of its own, so that it never waits for the simulator's thread."""

    def __init__(self, port, node_uuid):
        spawn = multiprocessing.get_context("spawn")
        self._pipe, other_end = spawn.Pipe()
        self._process = spawn.Process(target=_show_until_told, args=(port, node_uuid, other_end), daemon=True)
        self._process.start()
        other_end.close()
        self._pipe.recv()

    def __enter__(self):
        self._pipe.send("start")
        return self

    def __exit__(self, *_):
        self._pipe.send("stop")
        samples = self._pipe.recv()
        self._process.join()
        self.slow_ms = statistics.quantiles(samples, n=100, method="inclusive")[-1] * 1000


def _show_until_told(port, node_uuid, pipe):
    pipe.send("ready")
    pipe.recv()
    client, samples = Client(port), []
    while not pipe.poll(0.02) or len(samples) < 2:
        began = time.perf_counter()
        status, content = client.raw("GET", f"/nodes/{node_uuid}")
        samples.append(time.perf_counter() - began)
        assert status == 200 and node_uuid.encode() in content, content[:300]
    pipe.send(samples)
