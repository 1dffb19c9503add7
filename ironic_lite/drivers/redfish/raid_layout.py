"""Choosing drives for logical disks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.redfish.progress import NewVolume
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
    # The property that takes a volume's name.
    name_property: str = "Name"
    # It takes no volume without a size.
    needs_size: bool = False


def place(disks: list[dict[str, Any]], controllers: list[Controller]) -> list[NewVolume]:
    """A volume for each logical disk. Those that name their drives choose first, and those of size MAX last."""
    order = sorted(disks, key=lambda disk: (not disk.get("physical_disks"), disk["size_gb"] == "MAX"))
    # A controller that names its levels is a safer choice than one that does not.
    controllers = sorted(controllers, key=lambda controller: controller.raid_types is None)
    placed = [_place(disk, controllers) for disk in order]
    # A volume with no size takes what is left, and the first volume usually becomes the first disk.
    placed.sort(key=lambda pair: (pair[1], not pair[0].asked.get("is_root_volume")))
    return [volume for volume, _ in placed]


def _place(disk: dict[str, Any], controllers: list[Controller]) -> tuple[NewVolume, bool]:
    """The volume, and whether it takes what other volumes leave of its drives."""
    level, size = disk["raid_level"], disk["size_gb"]
    if level not in _COUNTS or size == 0 or not all(isinstance(name, str) for name in disk.get("physical_disks", ())):
        raise errors.Unsupported(
            f"Redfish RAID takes the levels {', '.join(_COUNTS)}, a size above 0, and physical_disks by name."
        )
    raid_type = f"RAID{level.replace('+', '')}"
    named = [each for each in controllers if disk.get("controller", each.name) == each.name]
    able = [each for each in named if each.raid_types is None or raid_type in each.raid_types]
    if not able:
        offers = "; ".join(f"{each.name}: {', '.join(each.raid_types or ['none'])}" for each in controllers)
        subject = f'No controller named "{disk["controller"]}"' if "controller" in disk else "No controller"
        raise errors.Unsupported(f"{subject} can build RAID {level}. The levels on offer are: {offers}.")
    for controller in able:
        for drives in _choices(disk, controller):
            carrying = len(drives) - _PARITY.get(level, len(drives) // 2)
            room = min(drive.free for drive in drives)
            share = room if size == "MAX" else -(-size * GIB // carrying)
            if 0 < share <= room:
                follows = size == "MAX" and any(drive.shared for drive in drives)
                for drive in drives:
                    drive.free, drive.shared = drive.free - share, disk.get("share_physical_disks", False)
                volume = NewVolume(
                    collection=controller.collection,
                    raid_type=raid_type,
                    size=(share * carrying if controller.needs_size else None) if size == "MAX" else size * GIB,
                    drives=[drive.path for drive in drives],
                    asked=disk | {"controller": controller.name, "physical_disks": [drive.name for drive in drives]},
                    name_property=controller.name_property,
                )
                return volume, follows
    free = ", ".join(
        f"{drive.name} on {controller.name} ({drive.free // GIB} GiB, {drive.disk_type})"
        for controller in able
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
