"""Checking a whole RAID request against what the controllers say, so that one which cannot work destroys nothing."""

from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.redfish import raid_layout
from ironic_lite.drivers.redfish.actions import ALLOWABLE
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import (
    Document,
    canonical,
    flag,
    identifier,
    link,
    number,
    objects,
    strings,
    takes,
    text,
)
from ironic_lite.drivers.redfish.progress import OldVolume, RaidPlan

_REQUIRED = "@Redfish.RequiredOnCreate"
_PROPERTIES_SENT = {"RAIDType", "Links", "CapacityBytes"}
_UNUSABLE_STATES = ("Absent", "UnavailableOffline", "StandbySpare")


def is_array(volume: Document) -> bool:
    """A drive that is passed through is listed as a volume too."""
    return text(volume, "RAIDType") not in (None, "None") or text(volume, "VolumeType") not in (None, "RawDevice")


def build(bmc: BMC, disks: list[dict[str, Any]], delete_existing: bool) -> RaidPlan:
    storages = [each for each in bmc.members(bmc.system, "Storage") if link(each, "Volumes")] or bmc.lacks("RAID")
    controllers, to_delete = [], []
    drives: dict[str, Document] = {}
    for storage in storages:
        collection = bmc.follow(storage, "Volumes")
        arrays = list(filter(is_array, bmc.members(storage, "Volumes")))
        for array in arrays if delete_existing else ():
            if not takes(array, "DELETE"):
                raise errors.Unsupported(f"{bmc.name} does not allow the volume {array['@odata.id']} to be deleted.")
            to_delete.append(OldVolume(collection["@odata.id"], array["@odata.id"]))
        if disks:
            free = _free_drives(bmc, storage, kept=[] if delete_existing else arrays)
            drives |= {drive["@odata.id"]: drive for drive in free}
            controllers.append(_controller(bmc, storage, collection, free))
    volumes = raid_layout.place(disks, controllers)
    chosen = dict.fromkeys(path for volume in volumes for path in volume.drives)
    to_convert = [path for path in chosen if bmc.vendor.needs_raid_conversion(drives[path])]
    if to_convert:
        # Only to see that the BMC offers it.
        bmc.vendor.raid_conversion([identifier(drives[path]) for path in to_convert])
    return RaidPlan(to_delete, volumes, to_convert)


def _free_drives(bmc: BMC, storage: Document, kept: list[Document]) -> list[Document]:
    """A volume may name its drives, or the drives their volume."""
    taken = {canonical(path) for array in kept for path in bmc.paths(array, "Links", "Drives")}
    kept_paths = {canonical(array["@odata.id"]) for array in kept}
    return [
        drive
        for drive in bmc.members(storage, "Drives")
        if number(drive, "CapacityBytes")
        and canonical(drive["@odata.id"]) not in taken
        and kept_paths.isdisjoint(map(canonical, bmc.paths(drive, "Links", "Volumes")))
        and text(drive, "Status", "State") not in _UNUSABLE_STATES
        and text(drive, "Status", "Health") != "Critical"
        and text(drive, "HotspareType") in (None, "None")
    ]


def _controller(bmc: BMC, storage: Document, collection: Document, free: list[Document]) -> raid_layout.Controller:
    offers = objects(collection, "@Redfish.CollectionCapabilities", "Capabilities")
    capabilities = bmc.get_if_readable(link(offers[0], "CapabilitiesObject")) if offers else {}
    required = {
        key.removesuffix(_REQUIRED) for key in capabilities if key.endswith(_REQUIRED) and flag(capabilities, key)
    }
    can_create = takes(collection, "POST") and required <= _PROPERTIES_SENT
    named = {key.partition("@")[0] for key in capabilities if "OnCreate" in key}
    drives = [
        raid_layout.Drive(
            drive["@odata.id"],
            identifier(drive),
            int(drive["CapacityBytes"]),
            (text(drive, "MediaType") or "").lower(),
            (text(drive, "Protocol") or "").lower(),
        )
        for drive in free
    ]
    return raid_layout.Controller(
        identifier(storage),
        collection["@odata.id"],
        _raid_types(bmc, storage, capabilities) if can_create else [],
        drives,
        name_property="DisplayName" if "DisplayName" in named and "Name" not in named else "Name",
        needs_size="CapacityBytes" in required,
    )


def _raid_types(bmc: BMC, storage: Document, capabilities: Document) -> list[str] | None:
    """None if the BMC does not say."""
    if allowed := strings(capabilities, f"RAIDType{ALLOWABLE}"):
        return allowed
    # Older BMCs embed the controllers, and newer ones link to them.
    controllers = objects(storage, "StorageControllers") + list(bmc.members(storage, "Controllers"))
    lists = [found for each in controllers if (found := strings(each, "SupportedRAIDTypes")) is not None]
    if lists:
        return list(dict.fromkeys(raid_type for found in lists for raid_type in found))
    # Drives that are wired straight to the CPU come under a storage that has no controller.
    return None if controllers else []
