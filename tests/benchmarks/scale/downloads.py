"""200 clients fetch one cached 1 GiB image at once, from the service and from nginx in turn."""

import argparse
import hashlib
import http.client
import os
import random
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tests.benchmarks.scale import measuring
from tests.benchmarks.scale.measuring import ShowProbe, port_of, processor_seconds, resident_megabytes
from tests.service import eventually, free_port
from tests.site import Site

_BLOCK = 2**20
_FILLING = random.Random(0).randbytes(_BLOCK - 1)
_SPEED, _GROWTH = "Throughput, MB/s", "Growth of memory, MB"
_LEAST_SHARE = 0.8
_MOST_GROWTH = 200
# As Debian configures it.
_NGINX = """
daemon off; worker_processes auto; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
    sendfile on; tcp_nopush on; access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root {root}; }}
}}
"""


def write_image(path, blocks):
    """Each block begins with its number, modulo 251. Returns the checksum."""
    with path.open("wb") as file:
        for number in range(blocks):
            file.write(bytes([number % 251]) + _FILLING)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def nginx(directory):
    """Gives its URL and its process."""
    port = free_port()
    (directory / "nginx.conf").write_text(_NGINX.format(port=port, root=directory))
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or sys.exit("This needs nginx.")

    def listens():
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([program, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(listens)
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.terminate()


def offered_url(site, source, checksum):
    """The URL that a deployment gives to its agent, which is then kept waiting."""
    server, node = site.enrol(fields={"automated_clean": False})
    server.gate("write_image")
    node.make_available().patch(instance_info={"image_source": source, "image_checksum": checksum})
    node.send("active")

    def offered():
        commands = list(server.agent.commands.history.values()) if server.agent else []
        return next((command.params["step"] for command in commands if "step" in command.params), None)

    return eventually(offered, 600)["args"]["image_info"]["urls"][0], node.uuid


class Download:
    """It checks the length and the first byte of each block. Hashing all would take longer than sending it."""

    def __init__(self, url, size, *, hashed):
        parts = urlsplit(url)
        self.socket = socket.create_connection((parts.hostname, parts.port))
        self.socket.sendall(f"GET {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\n\r\n".encode())
        self._size, self._position, self._has_head = size, 0, False
        self.digest = hashlib.sha256() if hashed else None

    def receive(self, buffer):
        """True once it has all."""
        if not self._has_head:
            with self.socket.makefile("rb", buffering=0) as head:
                assert head.readline().split()[1] == b"200"
                assert http.client.parse_headers(head)["Content-Length"] == str(self._size)
            self._has_head = True
            return False
        count = self.socket.recv_into(buffer)
        assert count, "the download was cut short"
        for offset in range(-self._position % _BLOCK, count, _BLOCK):
            assert buffer[offset] == (self._position + offset) // _BLOCK % 251
        if self.digest:
            self.digest.update(buffer[:count])
        self._position += count
        return self._position == self._size


def fetch_all(url, size, checksum, count):
    downloads = [Download(url, size, hashed=number == 0) for number in range(count)]
    waiting, buffer = {each.socket.fileno(): each for each in downloads}, memoryview(bytearray(_BLOCK // 4))
    with select.epoll() as poller:
        for descriptor in waiting:
            poller.register(descriptor, select.EPOLLIN)
        while waiting:
            ready = poller.poll(120)
            assert ready, "no download moves"
            for descriptor, _ in ready:
                if waiting[descriptor].receive(buffer):
                    waiting.pop(descriptor).socket.close()
    assert downloads[0].digest.hexdigest() == checksum


def time_round(fetch, total_bytes, pids, probe):
    def used():
        return sum(map(processor_seconds, pids))

    for pid in pids:
        # It makes the kernel forget the process's highest memory so far.
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    began, before, memory = time.perf_counter(), used(), sum(map(resident_megabytes, pids))
    with probe:
        fetch()
    figures = {
        _SPEED: total_bytes / 1e6 / (time.perf_counter() - began),
        "The server's processor time, s": used() - before,
        _GROWTH: sum(resident_megabytes(pid, "VmHWM") for pid in pids) - memory,
        "Show a node, 99th percentile, ms": probe.slow_ms,
    }
    print(figures, file=sys.stderr)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--mib", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    size, rounds = options.mib * _BLOCK, {"nginx": [], "ironic-lite": []}
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        # The workers of nginx run as another user, if root starts it.
        directory.chmod(0o755)
        checksum = write_image(directory / "image.raw", options.mib)
        with nginx(directory) as (origin, master), Site(directory / "site", **measuring.AS_INSTALLED) as site:
            ours, node_uuid = offered_url(site, f"{origin}/image.raw", checksum)
            servers = {
                "nginx": (f"{origin}/image.raw", [worker.pid for worker in master.children()]),
                "ironic-lite": (ours, [site.service.process.pid]),
            }
            for _ in range(options.rounds):
                for name, (url, pids) in servers.items():
                    fetch = partial(fetch_all, url, size, checksum, options.clients)
                    probe = ShowProbe(port_of(site.service), node_uuid)
                    rounds[name].append(time_round(fetch, size * options.clients, pids, probe))
    measuring.print_table(rounds)
    share = measuring.median_of(rounds["ironic-lite"], _SPEED) / measuring.median_of(rounds["nginx"], _SPEED)
    print(f"\nironic-lite has {share:.0%} of nginx's throughput. The target is {_LEAST_SHARE:.0%}.")
    sys.exit(share < _LEAST_SHARE or max(figures[_GROWTH] for figures in rounds["ironic-lite"]) > _MOST_GROWTH)


if __name__ == "__main__":
    main()
