"""Dell iDRAC."""

import re

from ironic_lite.drivers.redfish import actions
from ironic_lite.drivers.redfish.documents import Document, identifier, link, text
from ironic_lite.drivers.redfish.vendors.base import Vendor


class Dell(Vendor):
    names = re.compile(r"dell", re.IGNORECASE)
    # An image that is pushed there is only stored.
    has_plain_push = False
    reboots_for_immediate_update = True
    raid_needs_power = True
    scheduled_message = "JCP001"

    def bootable_drives(self, drives: list[Document]) -> list[Document]:
        if _generation(self.client.manager()) < 17:
            return drives
        return [drive for drive in drives if identifier(drive) == "1"] or drives

    def boot_from_virtual_cd(self, persistent: bool) -> bool:
        """To an iDRAC 9 before firmware 6, "Cd" is the physical drive. Its own boot setting has the virtual one."""
        manager = self.client.manager()
        is_old = _generation(manager) in (14, 15) and re.match(r"[3-5]\.", text(manager, "FirmwareVersion") or "")
        paths = self.client.paths(manager, "Links", "Oem", "Dell", "DellAttributes") if is_old else []
        if not (own := [path for path in paths if path.rstrip("/").endswith(identifier(manager))]):
            return False
        once = "Disabled" if persistent else "Enabled"
        attributes = {"ServerBoot.1.FirstBootDevice": "VCD-DVD", "ServerBoot.1.BootOnce": once}
        self.client.patch(self.client.get(own[0]), {"Attributes": attributes})
        return True

    def needs_raid_conversion(self, drive: Document) -> bool:
        return text(drive, "Oem", "Dell", "DellPhysicalDisk", "RaidStatus") == "NonRAID"

    def raid_conversion(self, drive_ids: list[str]) -> actions.Request:
        service = self.client.follow(self.client.system, "Links", "Oem", "Dell", "DellRaidService")
        return actions.require(self.client, service, "DellRaidService.ConvertToRAID").request({"PDArray": drive_ids})

    def find_action(self, service: str, name: str) -> actions.Action | None:
        """An action of one of the iDRAC's own services."""
        resource = self.client.get_if_readable(link(self.client.manager(), "Links", "Oem", "Dell", service))
        return actions.find(self.client, resource, f"{service}.{name}")


def _generation(manager: Document) -> int:
    """From a model such as "15G Monolithic"; 0 if unknown."""
    found = re.match(r"([0-9]{2})G", text(manager, "Model") or "")
    return int(found[1]) if found else 0
