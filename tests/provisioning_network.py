"""A provisioning network made of network namespaces: the conductor, a booting server, and the site's router."""

import ctypes
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.programs import require
from tests.service import eventually

CONDUCTOR, ROUTER, CONDUCTOR_6 = "192.0.2.1", "192.0.2.254", "2001:db8::1"
SERVER_MAC = "02:00:00:00:00:01"
CLONE_NEWNET = 0x40000000


class Host:
    """A namespace, which lasts as long as the pipe to the process that holds it."""

    def __init__(self, stack):
        # An address can then be used at once.
        script = "echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad; ip link set lo up; echo; exec cat"
        command = ["unshare", "--net", "sh", "-ec", script]
        holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        self.pid = holder.pid
        self.prefix = ("/usr/bin/nsenter", f"--net=/proc/{self.pid}/ns/net")

    def run(self, *command, **options):
        return subprocess.run([*self.prefix, *command], capture_output=True, text=True, **options)

    def ip(self, *lines):
        done = self.run("ip", "-batch", "-", input="\n".join(lines))
        assert done.returncode == 0, done.stderr

    def call(self, function, *arguments):
        """Call a function in a thread that is inside the namespace."""

        def inside():
            with Path(f"/proc/{self.pid}/ns/net").open() as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
            return function(*arguments)

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(inside).result()


class ProvisioningNetwork(ExitStack):
    def __enter__(self):
        require("dnsmasq", "unshare", "nsenter", "ip")
        if os.geteuid() != 0 or not Path("/usr/lib/ipxe/undionly.kpxe").exists():
            pytest.skip("needs root, and iPXE's programs")
        self.conductor, self.server, self.router = Host(self), Host(self), Host(self)
        self.router.ip("link add eth0 type bridge", f"address add {ROUTER}/24 dev eth0", "link set eth0 up")
        self.router.ip("address add 2001:db8::fe/64 dev eth0")
        for host in (self.conductor, self.server):
            cable = f"cable{host.pid}"
            self.router.ip(f"link add {cable} type veth peer name eth0 netns {host.pid}")
            self.router.ip(f"link set {cable} master eth0 up")
        self.conductor.ip(f"address add {CONDUCTOR}/24 dev eth0", f"address add {CONDUCTOR_6}/64 dev eth0")
        self.conductor.ip("link set eth0 up")
        self.server.ip(f"link set eth0 address {SERVER_MAC} up", "address add 192.0.2.200/24 dev eth0")
        for host in (self.conductor, self.server, self.router):
            eventually(lambda host=host: "fe80::" in host.run("ip", "address", "show", "eth0", "-tentative").stdout)
        return self

    def start_site_dhcp(self, *options):
        """Somebody else's DHCP server, on the router."""
        command = ["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping", "--leasefile-ro"]
        process = subprocess.Popen([*self.router.prefix, *command, *options], stderr=subprocess.PIPE, text=True)
        self.enter_context(process)
        self.callback(process.terminate)
        assert "started" in process.stderr.readline()

    def offers(self, vendor, *, version=4, mac=SERVER_MAC, ipxe=False, expected=1, seconds=60):
        """What the server's firmware is offered. It waits for `expected` answers, and `seconds` for each."""
        client = [sys.executable, "-IS", Path(__file__).with_name("dhcp_client.py"), str(version), mac, vendor]
        waiting = {"DHCP_SECONDS": str(seconds), "DHCP_ANSWERS": str(expected)}
        done = self.server.run(*client, "iPXE" if ipxe else "", env=waiting)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
