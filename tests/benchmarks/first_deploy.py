"""Time to the first deployment over a thin link, with a cold cache and a pre-cached one.

python -m tests.benchmarks.first_deploy [--mbit 20] [--runs 3]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.service import eventually
from tests.site import CONTENT, Site, holds_image

MIB = 2**20
SIZES = {"kernel": 2 * MIB, "ramdisk": 14 * MIB, "os.raw": 32 * MIB}


def measure(rate, warm):
    """Seconds from the request to `active`, and the bytes that the origin sent meanwhile."""
    # Automated cleaning would fetch the ramdisk before the clock starts.
    options = {"conductor": {"automated_clean": False}, "image_cache": {"recheck_interval": None}}
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory), **options) as site:
        files = {name: site.publish(name, CONTENT + os.urandom(size - len(CONTENT))) for name, size in SIZES.items()}
        server, node = site.enrol(fields={"instance_info": files["os.raw"]})
        node.make_available()
        if warm:
            wanted = [{"id": file["image_source"], "checksum": file["image_checksum"]} for file in files.values()]
            site.api.post("/os-aggregates/all/images", {"cache": wanted})
            eventually(
                lambda: {row["status"] for row in site.api.get("/os-aggregates/all/images")["images"]} == {"cached"}
            )
        site.origin.rate = rate
        sent, started = site.origin.bytes_sent, time.monotonic()
        node.send("active")
        node.reaches("active", timeout=3600)
        elapsed = time.monotonic() - started
        assert holds_image(server.disk)
        return elapsed, site.origin.bytes_sent - sent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mbit", type=float, default=20, help="the origin's rate for each connection")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    for label in ("cold", "warm"):
        times, sent = zip(
            *(measure(arguments.mbit * 125_000, label == "warm") for _ in range(arguments.runs)), strict=True
        )
        spread = f"{min(times):.1f} to {max(times):.1f}"
        print(f"{label}: median {statistics.median(times):.1f} s ({spread}), {max(sent) / MIB:g} MiB from the origin")


if __name__ == "__main__":
    main()
