"""Renews DHCP leases with whichever client the ramdisk has."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple, Optional

from ironic_lite_agent_extras import commands

TIMEOUT = 30


class Client(NamedTuple):
    renew: list[str]  # takes the interface as its last argument
    is_running: Optional[list[str]] = None


# A running network manager comes first: a second client would fight it for the interface.
CLIENTS = (
    Client(["nmcli", "device", "connect"], is_running=["nmcli", "general", "status"]),
    Client(["networkctl", "renew"], is_running=["systemctl", "is-active", "systemd-networkd"]),
    Client(["dhcpcd", "--rebind"]),
    Client(["dhclient", "-1"]),
    Client(["udhcpc", "-n", "-q", "-i"]),
)


def renew(devices: Path = Path("/sys/class/net")) -> dict[str, Any]:
    """Renew on each physical interface that is up. Not all have a DHCP server, so one success is enough."""
    client = _find_client()
    outcomes = {
        device.name: commands.run([*client.renew, device.name], TIMEOUT)
        for device in sorted(devices.iterdir())
        if (device / "device").exists() and (device / "operstate").read_text().strip() in ("up", "unknown")
    }
    renewed = [name for name, outcome in outcomes.items() if outcome.succeeded]
    failed = {name: outcome.detail for name, outcome in outcomes.items() if not outcome.succeeded}
    if not renewed:
        reasons = "; ".join(f"{name}: {detail}" for name, detail in failed.items())
        raise RuntimeError(f"no lease was renewed: {reasons or 'no network interface is up'}")
    return {"client": client.renew[0], "renewed": renewed, "failed": failed}


def _find_client() -> Client:
    for client in CLIENTS:
        if shutil.which(client.renew[0]) and (
            client.is_running is None or commands.run(client.is_running, TIMEOUT).succeeded
        ):
            return client
    names = ", ".join(client.renew[0] for client in CLIENTS)
    raise RuntimeError(f"the ramdisk has no usable DHCP client; looked for {names}")
