"""The supervised dnsmasq, in a network namespace of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import require
from tests.service import BIN, Service, eventually

# Asks for an address as each kind of firmware would, and fetches what it is told to boot.
CLIENT = """
import socket, sys
def offer(options):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"server")
        udp.bind(("", 68))
        udp.settimeout(30)
        head = bytes([1, 1, 6, 0, 1, 2, 3, 4, 0, 0, 128, 0]) + bytes(16) + bytes([2, 0, 0, 0, 0, 1]).ljust(208, b"\\0")
        udp.sendto(head + bytes([99, 130, 83, 99, 53, 1, 1]) + options + b"\\xff", ("255.255.255.255", 67))
        reply = udp.recv(1500)
    vendor_class = ["HTTPClient"] if bytes([60, 10]) + b"HTTPClient" in reply else []
    print(socket.inet_ntoa(reply[16:20]), reply[108:236].rstrip(b"\\0").decode(), *vendor_class)
offer(bytes([93, 2, 0, 0]))
offer(bytes([93, 2, 0, 7]))
offer(bytes([93, 2, 0, 16]))
offer(bytes([93, 2, 0, 7, 77, 4]) + b"iPXE")
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    udp.settimeout(30)
    udp.sendto(b"\\0\\1undionly.kpxe\\0octet\\0", ("192.0.2.1", 69))
    print("TFTP opcode", udp.recv(600)[1])
"""
# The provisioning network is a veth pair, with its far end in a second namespace.
NETWORK = """
ip link set lo up
unshare --net sh -c 'echo $$ > "$0"; exec sleep 600' "$1" &
until [ -s "$1" ]; do sleep 0.05; done
ip link add conductor type veth peer name server netns "$(cat "$1")"
ip address add 192.0.2.1/24 dev conductor; ip link set conductor up
nsenter --net --target "$(cat "$1")" sh -c 'ip address add 192.0.2.2/24 dev server; ip link set server up'
shift; exec "$@"
"""


def dnsmasq_of(service):
    children = "".join(
        path.read_text() for path in Path(f"/proc/{service.process.pid}/task").glob("*/children")
    ).split()
    return next((int(pid) for pid in children if is_running(pid)), None)


def is_running(pid):
    try:
        return "dnsmasq" in Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return False


def test_dnsmasq_is_configured_restarted_and_never_left_behind(tmp_path):
    require("dnsmasq", "unshare", "nsenter", "ip")
    if os.geteuid() != 0 or not Path("/usr/lib/ipxe/undionly.kpxe").exists():
        pytest.skip("needs root, and iPXE's programs")
    far_end = tmp_path / "far-end"
    command = ("/usr/bin/unshare", "--net", "sh", "-ec", NETWORK, "sh", far_end, BIN / "ironic-lite", "serve")
    dhcp = {"dhcp_provider": "dnsmasq", "dhcp_range": "192.0.2.50, 192.0.2.50"}
    try:
        with Service(tmp_path, command, DEFAULT={"my_ip": "192.0.2.1"}, dhcp=dhcp) as service:
            first = dnsmasq_of(service)
            os.kill(first, signal.SIGKILL)
            second = eventually(lambda: (found := dnsmasq_of(service)) != first and found)
            eventually(lambda: service.log.count("TFTP root is") == 2)
            client = ["nsenter", "--net", "--target", far_end.read_text().strip(), sys.executable, "-c", CLIENT]
            listener = f"http://192.0.2.1:{service.options['provisioning']['port']}"
            assert subprocess.run(client, capture_output=True, text=True).stdout.splitlines() == [
                "192.0.2.50 undionly.kpxe",
                "192.0.2.50 snponly.efi",
                f"192.0.2.50 {listener}/snponly.efi HTTPClient",
                f"192.0.2.50 {listener}/boot.ipxe",
                "TFTP opcode 3",
            ]
        eventually(lambda: not is_running(second))
    finally:
        os.kill(int(far_end.read_text()), signal.SIGKILL)
