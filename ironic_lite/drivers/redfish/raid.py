"""Hardware RAID, through the Volumes of the system's Storage resources."""

from typing import Any

from ironic_lite import clock, errors, schemas
from ironic_lite.drivers import raid_config
from ironic_lite.drivers.interfaces import RAIDInterface
from ironic_lite.drivers.redfish import changes, progress, raid_plan
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.documents import Document, Reply, canonical, identifier, number, strings, text
from ironic_lite.drivers.redfish.progress import NewVolume, OldVolume
from ironic_lite.drivers.root_device import GIB
from ironic_lite.drivers.steps import Outcome, step
from ironic_lite.drivers.task import Task

_FLAGS = {name: {"type": "boolean"} for name in ("create_root_volume", "create_nonroot_volumes", "delete_existing")}
_APPLY = schemas.record({"raid_config": raid_config.SCHEMA.definition}, **_FLAGS)


class _VolumeChange(changes.Change):
    collection: str

    def existing(self) -> list[str]:
        return self.bmc.paths({"@odata.id": self.collection})

    def prepare(self) -> None:
        times = strings(self.bmc.get(self.collection), "@Redfish.OperationApplyTimeSupport", "SupportedValues") or ()
        is_asleep = self.bmc.vendor.raid_needs_power and text(self.bmc.system, "PowerState") == "Off"
        self.state.on_reset = "OnReset" in times and ("Immediate" not in times or is_asleep)
        self.state.members_before = self.existing()


class _Delete(_VolumeChange):
    title = "the removal of a RAID volume"

    def __init__(self, volume: OldVolume) -> None:
        self.collection, self.path = volume.collection, volume.path

    def submit(self) -> Reply:
        return self.bmc.send("DELETE", self.path)

    def missing(self) -> str | None:
        is_there = canonical(self.path) in map(canonical, self.existing())
        # When it deletes a volume, a controller may list a freed drive under the same path.
        return f"The volume {self.path} is still there" if is_there and self._is_array() else None

    def _is_array(self) -> bool:
        volume = self.bmc.get_if_readable(self.path)
        return not volume or raid_plan.is_array(volume)


class _Convert(changes.Change):
    title = "the conversion of drives for RAID"

    def __init__(self, drives: list[str]) -> None:
        self.drives = drives

    def _unconverted(self) -> list[str]:
        return [
            identifier(each) for each in map(self.bmc.get, self.drives) if self.bmc.vendor.needs_raid_conversion(each)
        ]

    def prepare(self) -> None:
        self.request = self.bmc.vendor.raid_conversion(self._unconverted())
        self.state.on_reset = self.bmc.vendor.raid_needs_power and text(self.bmc.system, "PowerState") == "Off"

    def submit(self) -> Reply:
        return self.request.send()

    def missing(self) -> str | None:
        names = self._unconverted()
        return f"The drives {', '.join(names)} are not converted" if names else None


class _Create(_VolumeChange):
    title = "the creation of a RAID volume"

    def __init__(self, volume: NewVolume) -> None:
        self.collection, self.volume = volume.collection, volume

    def submit(self) -> Reply:
        volume = self.volume
        body: Document = {
            "RAIDType": volume.raid_type,
            "Links": {"Drives": [{"@odata.id": path} for path in volume.drives]},
            "CapacityBytes": volume.size,
            volume.name_property: volume.asked.get("volume_name"),
            "@Redfish.OperationApplyTime": "OnReset" if self.state.on_reset else None,
        }
        return self.bmc.send("POST", self.collection, {key: value for key, value in body.items() if value})

    def missing(self) -> str | None:
        volume, before = self.volume, set(map(canonical, self.state.members_before))
        for path in self.existing():
            found = {} if canonical(path) in before else self.bmc.get_if_readable(path)
            if raid_plan.is_array(found) and text(found, "RAIDType") in (None, volume.raid_type):
                capacity = number(found, "CapacityBytes")
                size = {"size_gb": int(capacity) // GIB} if capacity else {}
                volume.built = volume.asked | size | {"id": identifier(found)}
                return None
        return f"There is no new {volume.raid_type} volume in {self.collection}"


def _configure(task: Task, disks: list[dict[str, Any]], delete_existing: bool) -> Outcome:
    state, node = progress.load(task), task.node
    plan = state.plan = state.plan or raid_plan.build(BMC(task), disks, delete_existing)

    def record() -> None:
        kept = node.raid_config.get("logical_disks", [])
        built = [volume.built for volume in plan.create if volume.built]
        found = built if delete_existing and state.made >= len(plan.delete) else kept + built
        node.raid_config = {"logical_disks": found, "last_updated": clock.now().isoformat()} if found else {}
        for disk in built:
            if disk.get("is_root_volume") and disk["size_gb"] != "MAX":
                node.properties["local_gb"] = disk["size_gb"]

    conversions = [_Convert(plan.convert)] if plan.convert else []
    try:
        return changes.carry_out(
            task, state, [*map(_Delete, plan.delete), *conversions, *map(_Create, plan.create)], record
        )
    except errors.StepFailed:
        record()
        raise


class RedfishRAID(Redfish, RAIDInterface):
    """Creating a volume destroys data too: a drive that is in no volume may be in use all the same."""

    @step(
        deploy=0,
        clean=0,
        service=0,
        args=schemas.record(**_FLAGS),
        repeatable=True,
        destroys_data=True,
        stops_instance=True,
        must_finish=True,
    )
    def create_configuration(self, task: Task, **flags: bool) -> Outcome:
        """Build the node's target_raid_config."""
        if not task.node.target_raid_config and progress.load(task).plan is None:
            raise errors.Invalid(f"Node {task.node.label} has no target_raid_config. Set one first.")
        return self.apply_configuration(task, task.node.target_raid_config, **flags)

    @step(
        deploy=0,
        clean=0,
        service=0,
        args=_APPLY,
        repeatable=True,
        destroys_data=True,
        stops_instance=True,
        must_finish=True,
    )
    def apply_configuration(
        self,
        task: Task,
        raid_config: dict[str, Any],
        create_root_volume: bool = True,
        create_nonroot_volumes: bool = True,
        delete_existing: bool = False,
    ) -> Outcome:
        """Build the given RAID configuration."""
        disks = [] if progress.load(task).plan else _chosen(raid_config, create_root_volume, create_nonroot_volumes)
        return _configure(task, disks, delete_existing)

    @step(deploy=0, clean=0, service=0, repeatable=True, destroys_data=True, stops_instance=True, must_finish=True)
    def delete_configuration(self, task: Task) -> Outcome:
        """Delete every RAID volume, with its data."""
        return _configure(task, [], delete_existing=True)


def _chosen(config: dict[str, Any], root: bool, others: bool) -> list[dict[str, Any]]:
    raid_config.check(config)
    disks = [disk for disk in config["logical_disks"] if (root if disk.get("is_root_volume") else others)]
    if not disks:
        raise errors.Invalid("create_root_volume and create_nonroot_volumes leave no logical disk to build.")
    return disks
