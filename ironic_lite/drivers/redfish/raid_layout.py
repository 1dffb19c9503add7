"""Choosing drives for logical disks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.root_device import GIB

# Level: the fewest drives, and the step by which their number grows.
_COUNTS = {"0": (1, 1), "1": (2, 0), "5": (3, 1), "6": (4, 1), "1+0": (4, 2), "5+0": (6, 2), "6+0": (8, 2)}
_PARITY = {"0": 0, "5": 1, "6": 2, "5+0": 2, "6+0": 4}


@dataclass
class Drive:
    path: str
    name: str
    free: int
    disk_type: str
    interface_type: str
    # None while it holds no volume; then whether it may take another.
    shared: bool | None = None


@dataclass
class Controller:
    name: str
    collection: str
    raid_types: list[str] | None  # None if it does not say
    drives: list[Drive]


def place(disks: list[dict[str, Any]], controllers: list[Controller]) -> list[dict[str, Any]]:
    """A volume for each logical disk. Those that name their drives choose first, and those of size MAX last."""
    order = sorted(disks, key=lambda disk: (not disk.get("physical_disks"), disk["size_gb"] == "MAX"))
    volumes = [_place(disk, controllers) for disk in order]
    # A volume with no size takes what is left, and the first volume usually becomes the first disk.
    return sorted(volumes, key=lambda volume: (volume["follows"], not volume["asked"].get("is_root_volume")))


def _place(disk: dict[str, Any], controllers: list[Controller]) -> dict[str, Any]:
    level, size = disk["raid_level"], disk["size_gb"]
    if level not in _COUNTS or size == 0 or not all(isinstance(name, str) for name in disk.get("physical_disks", ())):
        raise errors.Unsupported(
            f"Redfish RAID takes the levels {', '.join(_COUNTS)}, a size above 0, and physical_disks by name."
        )
    raid_type = f"RAID{level.replace('+', '')}"
    for controller in controllers:
        if disk.get("controller", controller.name) != controller.name:
            continue
        if controller.raid_types is not None and raid_type not in controller.raid_types:
            continue
        for drives in _choices(disk, controller):
            carrying = len(drives) - _PARITY.get(level, len(drives) // 2)
            room = min(drive.free for drive in drives)
            share = room if size == "MAX" else -(-size * GIB // carrying)
            if 0 < share <= room:
                follows = size == "MAX" and any(drive.shared for drive in drives)
                for drive in drives:
                    drive.free, drive.shared = drive.free - share, disk.get("share_physical_disks", False)
                return {
                    "collection": controller.collection,
                    "type": raid_type,
                    "bytes": None if size == "MAX" else size * GIB,
                    "drives": [drive.path for drive in drives],
                    "follows": follows,
                    "asked": disk | {"controller": controller.name, "physical_disks": [drive.name for drive in drives]},
                }
    free = ", ".join(
        f"{drive.name} on {controller.name} ({drive.free // GIB} GiB, {drive.disk_type})"
        for controller in controllers
        for drive in controller.drives
        if drive.shared is not False
    )
    raise errors.Invalid(
        f"No controller has the drives for RAID {level} with size_gb {size}. Free drives: {free or 'none'}."
    )


def _choices(disk: dict[str, Any], controller: Controller) -> Iterator[list[Drive]]:
    """Sets of like drives, best first: few and small ones, or for MAX many and large ones."""
    names, is_max = disk.get("physical_disks"), disk["size_gb"] == "MAX"
    usable = [
        drive
        for drive in sorted(controller.drives, key=lambda drive: drive.free, reverse=is_max)
        if (drive.shared is None or (drive.shared and disk.get("share_physical_disks")))
        and disk.get("disk_type", drive.disk_type) == drive.disk_type
        and disk.get("interface_type", drive.interface_type) == drive.interface_type
        and (not names or drive.name in names)
    ]
    kinds: dict[tuple[str, str], list[Drive]] = {}
    for drive in usable:
        kinds.setdefault((drive.disk_type, drive.interface_type), []).append(drive)
    fewest, step = _COUNTS[disk["raid_level"]]
    counts = range(fewest, len(usable) + 1, step) if step else [fewest]
    asked = len(names) if names else disk.get("number_of_physical_disks")
    for count in sorted(counts, reverse=is_max):
        for group in kinds.values() if asked in (None, count) else ():
            yield from (group[start : start + count] for start in range(len(group) - count + 1))
