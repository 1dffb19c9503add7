"""The server's own disks, and a RAID controller. Its volumes exist only here: the agent does not see them."""

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from ironic_lite.simulator.disk import GIB
from ironic_lite.simulator.redfish.firmware import Firmware
from ironic_lite.simulator.redfish.protocol import (
    RAID_SERVICE,
    SYSTEM,
    Document,
    Fault,
    Handlers,
    Quirk,
    Reply,
    actions,
    choice,
    collection,
    ref,
)

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_STORAGE = f"{SYSTEM}/Storage"
_VOLUMES = f"{_STORAGE}/RAID/Volumes"
_DRIVES: dict[str, Document] = {
    f"{_STORAGE}/RAID/Drives/Bay{bay}": {"CapacityBytes": size * GIB, "MediaType": kind, "Protocol": "SAS"}
    for bay, (size, kind) in enumerate([(480, "SSD")] * 2 + [(2000, "HDD")] * 4)
}
# Of so many drives, how many hold data.
_CARRYING: dict[str, Callable[[int], int]] = {
    "RAID0": lambda count: count,
    "RAID1": lambda count: int(count == 2),
    "RAID5": lambda count: count - 1 if count > 2 else 0,
    "RAID10": lambda count: count // 2 if count > 2 and not count % 2 else 0,
}


class Storage:
    def __init__(self, server: "Server", firmware: Firmware) -> None:
        self.server = server
        self.volumes: dict[str, Document] = {}
        self._firmware = firmware
        self._converted: set[str] = set()
        self._numbers = itertools.count(1)
        self._jobs: list[tuple[Document, Callable[[], object]]] = []
        server.after_post.append(self._run_jobs)

    @property
    def _on_reset(self) -> bool:
        return self.server.options.has(Quirk.RAID_ON_RESET)

    def documents(self) -> dict[str, Document]:
        own = {
            f"{_STORAGE}/SATA/Drives/{number}": {
                "CapacityBytes": disk.size,
                "SerialNumber": disk.serial,
                "MediaType": "HDD" if disk.rotational else "SSD",
            }
            for number, disk in enumerate(self.server.disks)
        }
        raid: Document = {
            "Id": "RAID",
            "Drives": [*map(ref, _DRIVES)],
            "Volumes": ref(_VOLUMES),
            "StorageControllers": [{"SupportedRAIDTypes": list(_CARRYING)}],
        }
        storages: list[Document] = [{"Id": "SATA", "Drives": [*map(ref, own)]}, raid]
        linked = {}
        if self.server.options.has(Quirk.LINKED_CONTROLLERS):
            levels = raid.pop("StorageControllers")[0]
            raid["Controllers"] = ref(f"{_STORAGE}/RAID/Controllers")
            storages[0] |= {"Volumes": ref(f"{_STORAGE}/SATA/Volumes"), "StorageControllers": []}
            linked = collection(f"{_STORAGE}/RAID/Controllers", [levels | {"Id": "0"}])
            linked |= collection(f"{_STORAGE}/SATA/Volumes", [])
        unconverted = {"Oem": {"Dell": {"DellPhysicalDisk": {"RaidStatus": "NonRAID"}}}}
        times = {"SupportedValues": ["OnReset"] if self._on_reset else ["Immediate", "OnReset"]}
        return {
            **collection(_STORAGE, storages),
            **collection(_VOLUMES, self.volumes.values(), **{"@Redfish.OperationApplyTimeSupport": times}),
            **own,
            **linked,
            **{path: drive if self._is_ready(path) else drive | unconverted for path, drive in _DRIVES.items()},
            RAID_SERVICE: {"Actions": actions(RAID_SERVICE, "DellRaidService.ConvertToRAID")},
        }

    def _is_ready(self, drive: str) -> bool:
        return not self.server.options.has(Quirk.NON_RAID_DRIVES) or drive.rpartition("/")[2] in self._converted

    def handlers(self) -> Handlers:
        removals = {("DELETE", f"{_VOLUMES}/{name}"): functools.partial(self._delete, name) for name in self.volumes}
        conversion = ("POST", f"{RAID_SERVICE}/Actions/DellRaidService.ConvertToRAID")
        return {("POST", _VOLUMES): self._create, conversion: self._convert, **removals}

    def _convert(self, body: Document) -> Reply:
        return self._schedule(lambda: self._converted.update(body.get("PDArray", ())))

    def _free(self, drive: str) -> float:
        return _DRIVES[drive]["CapacityBytes"] - sum(
            volume["CapacityBytes"] / _CARRYING[volume["RAIDType"]](len(volume["Links"]["Drives"]))
            for volume in self.volumes.values()
            if ref(drive) in volume["Links"]["Drives"]
        )

    def _create(self, body: Document) -> Reply:
        if self._on_reset:
            choice("the apply time", body.get("@Redfish.OperationApplyTime"), ["OnReset"])
        drives = [choice("a drive", each.get("@odata.id"), _DRIVES) for each in body.get("Links", {}).get("Drives", ())]
        carrying = _CARRYING[choice("RAIDType", body.get("RAIDType"), _CARRYING)](len(drives))
        room = int(min(map(self._free, drives), default=0) * carrying)
        volume: Document = {"Id": str(next(self._numbers)), "CapacityBytes": room} | body
        if not 0 < volume["CapacityBytes"] <= room or not all(map(self._is_ready, drives)):
            raise Fault(400, "GeneralError", "These drives cannot hold that volume.")
        return self._schedule(lambda: self.volumes.setdefault(volume["Id"], volume))

    def _delete(self, name: str, _body: Document) -> Reply:
        return self._schedule(lambda: self.volumes.pop(name, None))

    def _schedule(self, job: Callable[[], object]) -> Reply:
        task, reply = self._firmware.start_task("Pending", "Storage job")
        self._jobs.append((task, job))
        if not self._on_reset:
            self._run_jobs()
        return reply

    def _run_jobs(self) -> None:
        while self._jobs:
            task, job = self._jobs.pop(0)
            job()
            task["TaskState"] = "Completed"
