"""Start scratch services without authentication and run Tempest against them.

    unshare --net --map-root-user .venv/bin/python -m tests.yardsticks.tempest_site DIR [REGEX]

Results and logs are left in DIR/1, DIR/2 and so on.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.namespace import require_only_loopback
from tests.service import Service
from tests.yardsticks.tempest_neutron import NeutronStandIn

ROOT = Path(__file__).parents[2]
TEMPEST_PYTHON = ROOT / ".venv-tempest/bin/python"
# Tempest sleeps a second between some polls, so parts overlap well. Some tests compare whole lists: each has a service.
PARTS = 4


def run_part(directory, part, regex):
    neutron = NeutronStandIn()
    with Service(directory, DEFAULT={"debug": False}, neutron={"endpoint_override": neutron.url}) as service:
        options = ["--neutron", neutron.url, "--part", f"{part}/{PARTS}", "--out", directory]
        command = [TEMPEST_PYTHON, "-m", "tests.yardsticks.tempest_run", service.url, regex, *options]
        return subprocess.run(command, cwd=ROOT).returncode


def main(directory, regex=""):
    require_only_loopback()
    parts = range(1, PARTS + 1)
    with ThreadPoolExecutor(PARTS) as pool:
        return int(any(list(pool.map(lambda part: run_part(Path(directory, str(part)).resolve(), part, regex), parts))))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
