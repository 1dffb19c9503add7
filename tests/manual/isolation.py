"""Namespaces that have only loopback, in which the example hosts of the manual exist."""

import os
import re
import subprocess
import sys
from pathlib import Path

import certifi

from tests.manual.pages import all_pages
from tests.namespace import require_only_loopback

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
# The example networks become parts of loopback. The first address is the service's own.
ADDRESSES = {r"192\.0\.2\.10\b": "127.0.0.1", r"192\.0\.2\.": "127.0.2.", r"198\.51\.100\.": "127.0.100."}
BMC = "127.0.3.1"
OLD_IRONIC = "127.0.3.2"
_OWN_ADDRESSES = {"bmc.example": BMC, "bmc1.example": BMC, "ironic.example": OLD_IRONIC}
_KEPT_IN_ETC = ("alternatives", "ld.so.cache", "mime.types", "protocols", "services")


def example_hosts():
    names = re.findall(r"\b(?:[a-z0-9-]+\.)+example(?:\.com|\.org)?\b", "".join(page.text for page in all_pages()))
    return dict.fromkeys(["localhost", "tarballs.opendev.org", *names], "127.0.0.1") | _OWN_ADDRESSES


def _prepare(directory):
    """As root of new namespaces. An /etc of its own names the example hosts, and hides this machine's real set-up."""
    assert os.getpid() == 1, "This must run in namespaces of its own."
    require_only_loopback()
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    etc = directory / "etc"
    etc.mkdir()
    kept = [path for name in _KEPT_IN_ETC if (path := Path("/etc", name)).exists()]
    subprocess.run(["cp", "-r", *kept, etc], check=True)
    (etc / "hosts").write_text("".join(f"{address} {name}\n" for name, address in example_hosts().items()))
    (etc / "nsswitch.conf").write_text("hosts: files\n")
    (etc / "passwd").write_text(f"reader:x:1000:1000::{directory}/home:/bin/bash\n")
    (etc / "group").write_text("reader:x:1000:\n")
    subprocess.run(["mount", "--bind", etc, "/etc"], check=True)
    # The example hosts' certificate, which Host writes, takes the place of the public authorities.
    (directory / "hosts.crt").touch()
    subprocess.run(["mount", "--bind", directory / "hosts.crt", certifi.where()], check=True)


if __name__ == "__main__":
    _prepare(Path(sys.argv[1]))
    as_reader = ["unshare", "--map-user=1000", "--map-group=1000"]
    sys.exit(subprocess.run([*as_reader, sys.executable, "-m", "tests.manual.following", *sys.argv[1:]]).returncode)
