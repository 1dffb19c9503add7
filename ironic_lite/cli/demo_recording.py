"""Simulated servers whose BMCs replay a recording of a real one."""

import asyncio
import copy
import json
from pathlib import Path
from typing import Any

from ironic_lite import errors
from ironic_lite.cli.terminal import printable
from ironic_lite.simulator import Server
from ironic_lite.simulator.redfish.protocol import ROOT, Document
from ironic_lite.simulator.redfish.replay import Replay

_MAX_MIB = 256
_DEVICES = {"Pxe": "pxe", "Cd": "cdrom", "UsbCd": "cdrom", "BiosSetup": "bios"}


def load(path: Path) -> dict[str, Document]:
    def unfit(reason: str) -> errors.Invalid:
        return errors.Invalid(printable(f"{path} is not a recording that can be replayed: {reason}."))

    try:
        with path.open("rb") as file:
            content = file.read(_MAX_MIB * 2**20 + 1)
    except OSError as error:
        raise unfit(str(error.strerror)) from None
    if len(content) > _MAX_MIB * 2**20:
        raise unfit(f"it has more than {_MAX_MIB} MiB")
    try:
        recording = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise unfit(f"it is not JSON ({error})") from None
    if not isinstance(recording, dict) or not all(isinstance(each, dict) for each in recording.values()):
        raise unfit("it must be a JSON object from each Redfish path to its document")
    try:
        replay = Replay(recording)
        system_path = _system_path(replay)
    except (AttributeError, TypeError):
        raise unfit("the Actions or the Members of a resource have the wrong form") from None
    if not replay.find(ROOT):
        raise unfit(f"it lacks {ROOT}")
    if not system_path:
        raise unfit("it has no system with a PowerState")
    return recording


def _system_path(replay: Replay) -> str | None:
    """Of the first system that has a power state."""
    links = replay.find(replay.find(ROOT).get("Systems")).get("Members") or ()
    return next((link["@odata.id"] for link in links if "PowerState" in replay.find(link)), None)


class RecordedBMC(Replay):
    """It passes the power and the boot override on to a simulated server, which then boots."""

    def __init__(self, recording: dict[str, Document], server: Server, number: int) -> None:
        # A BIOS registry is most of a recording and never changes, so all servers share it.
        super().__init__(
            {path: each if "RegistryEntries" in each else copy.deepcopy(each) for path, each in recording.items()}
        )
        self._server = server
        self._give_own_macs(number)
        listening = asyncio.start_server(self.accept, server.bmc_address, 0)
        self._listener = asyncio.run_coroutine_threadsafe(listening, server.fleet.loop).result()
        self.driver_info: dict[str, Any] = {
            "redfish_address": f"http://{server.bmc_address}:{self._listener.sockets[0].getsockname()[1]}",
            "redfish_system_id": _system_path(self),
            "redfish_username": server.options.username,
            "redfish_password": server.options.password,
        }

    def _give_own_macs(self, number: int) -> None:
        """Inspection makes a port for each NIC, and no two nodes may have the same one."""
        own: dict[str, str] = {}
        for document in self.documents.values():
            for holder in (document, document.get("Ethernet")):
                for key in ("MACAddress", "PermanentMACAddress"):
                    if isinstance(holder, dict) and isinstance(mac := holder.get(key), str) and mac.strip("0:"):
                        fresh = (b"\x06" + number.to_bytes(2) + len(own).to_bytes(3)).hex(":")
                        holder[key] = own.setdefault(mac.lower(), fresh)

    def _reset(self, system: Document, kind: str) -> None:
        # Read first, because the boot uses up an override for one boot.
        pending = self.find((system.get("@Redfish.Settings") or {}).get("SettingsObject")).get("Boot") or {}
        boot = (system.get("Boot") or {}) | {key: value for key, value in pending.items() if value}
        super()._reset(system, kind)
        if kind == "Nmi":
            return
        self._server.power_off()
        if system["PowerState"] == "On":
            target = (
                None if boot.get("BootSourceOverrideEnabled") == "Disabled" else boot.get("BootSourceOverrideTarget")
            )
            is_uefi = boot.get("BootSourceOverrideMode") != "Legacy"
            self._server.set_boot_device(_DEVICES.get(target or "", "disk"), uefi=is_uefi)
            self._server.power_on()
