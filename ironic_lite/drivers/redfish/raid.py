"""Hardware RAID, through the Volumes of the system's Storage resources."""

from contextlib import suppress
from typing import Any

from ironic_lite import clock, errors, schemas
from ironic_lite.drivers import raid_config
from ironic_lite.drivers.interfaces import RAIDInterface
from ironic_lite.drivers.redfish import changes, raid_layout
from ironic_lite.drivers.redfish.bmc import BMC, Document, Redfish, is_present
from ironic_lite.drivers.redfish.session import Refused, dig, link
from ironic_lite.drivers.root_device import GIB
from ironic_lite.drivers.steps import Outcome, step
from ironic_lite.drivers.task import Task

_FLAGS = {name: {"type": "boolean"} for name in ("create_root_volume", "create_nonroot_volumes", "delete_existing")}
_APPLY = schemas.record({"raid_config": raid_config.SCHEMA.definition}, **_FLAGS)


def is_array(volume: Document) -> bool:
    """A drive that is passed through is listed as a volume too."""
    return volume.get("RAIDType") not in (None, "None") or volume.get("VolumeType") not in (None, "RawDevice")


def _storages(bmc: BMC) -> list[Document]:
    return [each for each in bmc.members(bmc.system, "Storage") if link(each, "Volumes")] or bmc.lacks("RAID")


def _controller(bmc: BMC, storage: Document, taken: set[str]) -> raid_layout.Controller:
    offered = [each.get("SupportedRAIDTypes") for each in storage.get("StorageControllers") or ()]
    drives = [
        raid_layout.Drive(
            drive["@odata.id"],
            drive.get("Id", ""),
            drive["CapacityBytes"],
            (drive.get("MediaType") or "").lower(),
            (drive.get("Protocol") or "").lower(),
        )
        for drive in bmc.members(storage, "Drives")
        if drive.get("CapacityBytes")
        and drive["@odata.id"] not in taken
        and is_present(drive)
        and dig(drive, "Status", "Health") != "Critical"
    ]
    return raid_layout.Controller(
        storage.get("Id", ""), storage["Volumes"]["@odata.id"], next(iter(offered), None), drives
    )


class _VolumeChange(changes.Change):
    def __init__(self, volume: dict[str, Any]) -> None:
        self.volume = volume

    def existing(self) -> list[str]:
        return list(self.bmc.paths({"@odata.id": self.volume["collection"]}))

    def prepare(self) -> None:
        collection = self.bmc.get(self.volume["collection"])
        times = dig(collection, "@Redfish.OperationApplyTimeSupport", "SupportedValues") or ()
        self.notes |= {"on_reset": "OnReset" in times and "Immediate" not in times, "before": self.existing()}


class _Delete(_VolumeChange):
    title = "the removal of a RAID volume"

    def submit(self) -> Any:
        return self.bmc.delete(self.volume["path"])

    def missing(self) -> str | None:
        return f"The volume {self.volume['path']} is still there" if self.volume["path"] in self.existing() else None


class _Create(_VolumeChange):
    title = "the creation of a RAID volume"

    def submit(self) -> Any:
        volume = self.volume
        body = {
            "RAIDType": volume["type"],
            "Links": {"Drives": [{"@odata.id": path} for path in volume["drives"]]},
            "CapacityBytes": volume["bytes"],
            "Name": volume["asked"].get("volume_name"),
            "@Redfish.OperationApplyTime": "OnReset" if self.notes["on_reset"] else None,
        }
        return self.bmc.post(volume["collection"], {key: value for key, value in body.items() if value})

    def missing(self) -> str | None:
        for path in set(self.existing()) - set(self.notes["before"]):
            with suppress(Refused):
                found = self.bmc.get(path)
                if is_array(found) and found.get("RAIDType") in (None, self.volume["type"]):
                    size = {"size_gb": found["CapacityBytes"] // GIB} if found.get("CapacityBytes") else {}
                    self.volume["built"] = self.volume["asked"] | size | {"id": found.get("Id")}
                    return None
        return f"There is no new {self.volume['type']} volume in {self.volume['collection']}"


def _plan(bmc: BMC, disks: list[dict[str, Any]], delete_existing: bool) -> dict[str, Any]:
    """All of it before the first change, so that a layout which does not fit destroys nothing."""
    controllers, doomed = [], []
    for storage in _storages(bmc):
        arrays = list(filter(is_array, bmc.members(storage, "Volumes")))
        if delete_existing:
            doomed += [{"collection": link(storage, "Volumes"), "path": link(array)} for array in arrays]
        taken = {path for array in arrays if not delete_existing for path in bmc.paths(array, "Links", "Drives")}
        controllers.append(_controller(bmc, storage, taken))
    return {"delete": doomed, "create": raid_layout.place(disks, controllers)}


def _configure(task: Task, disks: list[dict[str, Any]], delete_existing: bool) -> Outcome:
    if "plan" not in task.progress:
        task.progress["plan"] = _plan(BMC(task), disks, delete_existing)
    plan, node = task.progress["plan"], task.node

    def record() -> None:
        made = task.progress.get("made", 0)
        kept = node.raid_config.get("logical_disks", [])
        built = [volume["built"] for volume in plan["create"] if "built" in volume]
        found = built if delete_existing and made >= len(plan["delete"]) else kept + built
        node.raid_config = {"logical_disks": found, "last_updated": clock.now().isoformat()} if found else {}
        for disk in built:
            if disk.get("is_root_volume") and disk["size_gb"] != "MAX":
                node.properties["local_gb"] = disk["size_gb"]

    try:
        return changes.carry_out(task, [*map(_Delete, plan["delete"]), *map(_Create, plan["create"])], record)
    except errors.StepFailed:
        record()
        raise


class RedfishRAID(Redfish, RAIDInterface):
    @step(deploy=0, clean=0, service=0, args=schemas.record(**_FLAGS), repeatable=True)
    def create_configuration(self, task: Task, **flags: bool) -> Outcome:
        """Build the node's target_raid_config."""
        if not task.node.target_raid_config and "plan" not in task.progress:
            raise errors.Invalid(f"Node {task.node.label} has no target_raid_config. Set one first.")
        return self.apply_configuration(task, task.node.target_raid_config, **flags)

    @step(deploy=0, clean=0, service=0, args=_APPLY, repeatable=True)
    def apply_configuration(
        self,
        task: Task,
        raid_config: dict[str, Any],
        create_root_volume: bool = True,
        create_nonroot_volumes: bool = True,
        delete_existing: bool = False,
    ) -> Outcome:
        """Build the given RAID configuration."""
        disks = [] if "plan" in task.progress else _chosen(raid_config, create_root_volume, create_nonroot_volumes)
        return _configure(task, disks, delete_existing)

    @step(deploy=0, clean=0, service=0, repeatable=True)
    def delete_configuration(self, task: Task) -> Outcome:
        """Delete every RAID volume, with its data."""
        return _configure(task, [], delete_existing=True)


def _chosen(config: dict[str, Any], root: bool, others: bool) -> list[dict[str, Any]]:
    raid_config.check(config)
    disks = [disk for disk in config["logical_disks"] if (root if disk.get("is_root_volume") else others)]
    if not disks:
        raise errors.Invalid("create_root_volume and create_nonroot_volumes leave no logical disk to build.")
    return disks
