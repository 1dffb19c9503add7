"""Running outside suites, which make up URLs, in a network namespace that has only loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import require

UNSHARE = ["unshare", "--net", "--map-root-user"]


def run_isolated(module, *arguments):
    """The exit status of `python -m module`. If the test is cut short, the module's children end too."""
    require("unshare", "ip")
    if subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs the right to make a network namespace")
    command = [*UNSHARE, sys.executable, "-m", module, *arguments]
    with subprocess.Popen(command, cwd=Path(__file__).parent.parent, start_new_session=True) as process:
        try:
            return process.wait()
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def require_only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This suite names outside URLs. Run it in a network namespace that has only loopback.")
    env = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, env=env)
