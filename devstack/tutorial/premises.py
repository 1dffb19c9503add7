"""The reader's site: a host, a router that somebody else runs, a web server with an image, and one server."""

import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import bcrypt
from artifacts import Artifacts
from guests import BMC_PASSWORD, BMC_USER, Guest
from testbed import Testbed

IMAGE_HOST = "images.example.com"


@dataclass(frozen=True)
class Network:
    """The addresses have their prefixes."""

    host: str
    router: str
    host_on_bmc_network: str
    bmc: str
    # What the site's own DHCP server gives out, if it has one.
    site_range: str | None

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.host


NETWORKS = {
    "foreign-dhcp": Network(
        "192.0.2.1/24", "192.0.2.254/24", "198.51.100.1/24", "198.51.100.11/24", "192.0.2.100,192.0.2.150"
    ),
    "ipv6": Network("2001:db8::1/64", "2001:db8::fe/64", "2001:db8:1::1/64", "2001:db8:1::b/64", None),
}


def bare(address: str) -> str:
    return address.partition("/")[0]


class Premises(Testbed):
    def __init__(self, directory: Path, artifacts: Artifacts, network: Network) -> None:
        self.network, self.guest = network, Guest("redfish", directory)
        self.site_leases = directory / "router.leases"
        super().__init__(directory, artifacts, [self.guest], fast_track=False)

    def start(self, web_root: Path) -> None:
        network = self.network
        Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
        links = ["link set lo up", "link add boot address 52:54:00:77:00:fe type bridge", "link add bmcs type bridge"]
        links += [f"address add {network.host} dev boot", f"address add {network.host_on_bmc_network} dev bmcs"]
        links += [f"address add {network.bmc} dev bmcs", "link set boot up", "link set bmcs up"]
        links += [f"tuntap add {self.guest.tap} mode tap", f"link set {self.guest.tap} master boot up"]
        links += [f"link add router type veth peer name eth0 netns {self._start_router()}"]
        links += ["link set router master boot up"]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(links), text=True, check=True)
        self.wait_for("the router", lambda: "started" in (self.directory / "router.log").read_text(), 120)

        server = ["http.server", "-b", bare(network.host), "-d", str(web_root), "80"]
        self.spawn(self.directory / "images.log", [sys.executable, "-m", *server])
        self._start_bmc()
        self.wait_for("the image server", lambda: _is_open(bare(network.host), 80), 120)
        self.wait_for("the BMC", lambda: _is_open(bare(network.bmc), 443), 120)

    def _start_router(self) -> int:
        """It has a namespace of its own, and knows nothing of network boot. The result is its process."""
        network, log = self.network, self.directory / "router.log"
        options = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"]
        options += [f"--host-record={IMAGE_HOST},{bare(network.host)}"]
        if network.site_range:
            options += [f"--dhcp-range={network.site_range}", f"--dhcp-leasefile={self.site_leases}"]
        script = f"""
            echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
            echo waiting for the cable
            until ip address add {network.router} dev eth0 2>/dev/null; do sleep 0.1; done
            ip link set eth0 up
            exec dnsmasq "$@"
        """
        self.spawn(log, ["unshare", "--net", "sh", "-ec", script, "router", *options])
        self.wait_for("the router's namespace", log.read_text, 120)
        return self._processes[log].pid

    def _start_bmc(self) -> None:
        """As a new one is: on the usual port, with a login and a self-signed certificate."""
        guest = self.guest
        guest.assemble()
        command = guest.prepare_bmc()
        hashed = bcrypt.hashpw(BMC_PASSWORD.encode(), bcrypt.gensalt(4)).decode()
        (guest.directory / "users").write_text(f"{BMC_USER}:{hashed}\n")
        with (guest.directory / "sushy.conf").open("a") as options:
            options.write("SUSHY_EMULATOR_AUTH_FILE = 'users'\n")
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=bmc -keyout bmc.key -out bmc.crt"
        subprocess.run(["openssl", *request.split()], cwd=guest.directory, check=True, capture_output=True)
        command += ["-i", bare(self.network.bmc), "--port", "443", "--ssl-certificate=bmc.crt", "--ssl-key=bmc.key"]
        self.spawn(guest.directory / "bmc.log", command)


def _is_open(host: str, port: int) -> bool:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        return probe.connect_ex((host, port)) == 0
