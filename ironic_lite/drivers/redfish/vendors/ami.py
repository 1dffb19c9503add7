"""AMI MegaRAC, which Gigabyte, ASRock Rack and others ship."""

import re

from ironic_lite.drivers.redfish.actions import Action
from ironic_lite.drivers.redfish.documents import Document
from ironic_lite.drivers.redfish.vendors.base import Vendor


class AMI(Vendor):
    names = re.compile(r"ami\b|american megatrends|giga ?(byte|computing)|asrock|redfish_compatible", re.IGNORECASE)
    needs_whole_boot_override = True
    needs_media_protocol = True
    unlinked_bios_settings = "SD"

    def update_parameters(self, action: Action, component: str) -> Document:
        name = component.upper()
        return {"UpdateComponent": name} if name in action.allowed.get("UpdateComponent", ()) else {}
