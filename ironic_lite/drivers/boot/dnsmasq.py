"""DHCP and TFTP on the provisioning network, by a dnsmasq that the conductor keeps running."""

import ipaddress
import logging
import os
import shutil
import subprocess
import threading
from pathlib import Path

from ironic_lite import errors
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.drivers.boot import addresses, ipxe_programs

LOG = logging.getLogger(__name__)

# dnsmasq ends when its standard input closes, so not even kill -9 of the conductor leaves it behind.
# The kernel's parent-death signal would not do: it is lost when dnsmasq drops its privileges.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$@" 3<&-'


def is_used() -> bool:
    """Without a range of addresses, the same provider means a dnsmasq that someone else runs."""
    return CONF.dhcp.dhcp_provider == "dnsmasq" and bool(CONF.dhcp.dhcp_range)


def configuration() -> list[str]:
    if not CONF.my_ip:
        raise errors.ConfigurationError("dhcp_provider = dnsmasq needs my_ip, the address on the provisioning network.")
    try:
        ipaddress.IPv4Address(CONF.my_ip)
        first, last = map(ipaddress.IPv4Address, CONF.dhcp.dhcp_range or ())
        name_servers = [str(ipaddress.IPv4Address(address)) for address in CONF.dhcp.dns_servers]
    except ValueError:
        raise errors.ConfigurationError(
            "dhcp_provider = dnsmasq needs [dhcp] dhcp_range = FIRST,LAST, and IPv4 addresses there, "
            "in dns_servers and in my_ip."
        ) from None
    root = ipxe_programs.directory()
    if root is None:
        raise errors.ConfigurationError(
            f"No undionly.kpxe in {', '.join(CONF.dhcp.ipxe_paths)}. Install iPXE, or set [dhcp] ipxe_paths."
        )
    lines = [
        "port=0",
        f"listen-address={CONF.my_ip}",
        "bind-interfaces",
        "no-ping",
        f"dhcp-range={first},{last},12h",
        "dhcp-lease-max=65536",
        f"dhcp-leasefile={Path(CONF.state_path).absolute() / 'dnsmasq.leases'}",
        ",".join(filter(None, ["dhcp-option=option:router", CONF.dhcp.router])),
        ",".join(["dhcp-option=option:dns-server", *name_servers]),
        "enable-tftp",
        f"tftp-root={root}",
        "dhcp-userclass=set:ipxe,iPXE",
        f"dhcp-boot=tag:ipxe,{addresses.entry_script()}",
    ]
    for firmware in ipxe_programs.FIRMWARES:
        if loader := next((name for name in firmware.programs if (root / name).exists()), None):
            tag = f"arch{firmware.by_tftp[0]}"
            lines += [f"dhcp-match=set:{tag},option:client-arch,{number}" for number in firmware.by_tftp]
            lines.append(f"dhcp-boot=tag:!ipxe,tag:{tag},{loader}")
            if firmware.by_http:
                tag = f"arch{firmware.by_http}"
                lines.append(f"dhcp-match=set:{tag},option:client-arch,{firmware.by_http}")
                lines.append(f"dhcp-boot=tag:!ipxe,tag:{tag},{provisioning_url()}/{loader}")
                # The firmware ignores an offer that does not name this vendor class.
                lines.append(f"dhcp-option-force=tag:!ipxe,tag:{tag},60,HTTPClient")
    return lines


def program() -> str:
    if found := shutil.which("dnsmasq", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"):
        return found
    raise errors.ConfigurationError("dhcp_provider = dnsmasq, but dnsmasq is not installed.")


class Dnsmasq:
    def __init__(self) -> None:
        self._command = ["sh", "-c", _TETHER, "sh", program(), "--keep-in-foreground", "--conf-file=/dev/null"]
        self._command += ["--log-facility=-", "--pid-file=", *(f"--{line}" for line in configuration())]
        self._stopping = threading.Event()

    def start(self) -> None:
        self._launch()
        threading.Thread(target=self._supervise, name="dnsmasq", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._process.terminate()
        self._process.wait()

    def _launch(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        said = []
        for line in self._process.stderr or ():
            if "started, version" in line:
                return
            said.append(line.strip())
        self._process.communicate()
        raise errors.ConfigurationError(f"dnsmasq did not start: {' '.join(said).strip()}")

    def _supervise(self) -> None:
        while True:
            for line in self._process.stderr or ():
                LOG.info("%s", line.strip())
            self._process.communicate()
            delay = 0.1
            while not self._stopping.wait(delay):
                LOG.error("dnsmasq ended with status %s; starting it again", self._process.returncode)
                try:
                    self._launch()
                    break
                except errors.ConfigurationError as error:
                    LOG.error("%s", error)
                    delay = min(delay * 2, 30)
            else:
                return
