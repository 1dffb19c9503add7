"""Peak memory of a process that caches one image:  python -m tests.benchmarks.image_memory [MiB ...]"""

import hashlib
import multiprocessing
import random
import re
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ironic_lite.images import Cache, Source

BLOCK = random.Random(0).randbytes(1024 * 1024)


class Blocks(BaseHTTPRequestHandler):
    """Serves /N as N blocks."""

    def do_GET(self):
        count = int(self.path[1:])
        self.send_response(200)
        self.send_header("Content-Length", str(count * len(BLOCK)))
        self.end_headers()
        for _ in range(count):
            self.wfile.write(BLOCK)

    def log_message(self, *_):
        pass


def fetch(source):
    with tempfile.TemporaryDirectory() as directory:
        started = time.monotonic()
        image = Cache(Path(directory)).request(source, disk=True).wait(3600)
        seconds = time.monotonic() - started
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return f"{image.size // len(BLOCK):5} MiB image: peak resident memory {peak / 1024:.1f} MiB, {seconds:.1f} s"


def main(sizes):
    server = HTTPServer(("127.0.0.1", 0), Blocks)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for size in sizes:
        digest = hashlib.sha256()
        for _ in range(size):
            digest.update(BLOCK)
        source = Source(f"http://127.0.0.1:{server.server_port}/{size}", digest.hexdigest())
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            print(fresh_process.submit(fetch, source).result())


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [16, 2048])
