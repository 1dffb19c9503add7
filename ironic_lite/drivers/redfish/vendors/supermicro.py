"""Supermicro."""

import re

from ironic_lite.drivers.redfish.documents import link
from ironic_lite.drivers.redfish.vendors.base import Vendor


class Supermicro(Vendor):
    names = re.compile(r"super ?micro", re.IGNORECASE)
    # Both are allowed, but the virtual drive is a USB one.
    cd_targets = ("UsbCd", "Cd")

    def upload_targets(self, component: str, resource_path: str) -> list[str]:
        # The BMC does not tell the component from the image.
        return [(link(self.client.system, "Bios") if component == "bios" else None) or resource_path]
