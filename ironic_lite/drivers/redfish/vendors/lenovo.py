"""Lenovo XClarity Controller."""

import re

from ironic_lite.drivers.redfish.documents import Document, identifier
from ironic_lite.drivers.redfish.vendors.base import Vendor


class Lenovo(Vendor):
    names = re.compile(r"lenovo", re.IGNORECASE)
    # "Hdd" starts the firmware's generic disk entry, and not the one that the installed system has added.
    leaves_uefi_disk_to_boot_order = True

    def bootable_drives(self, drives: list[Document]) -> list[Document]:
        # The "Remote" drives belong to the web console, and the "RDOC" ones copy a small image into the BMC.
        return [drive for drive in drives if identifier(drive).upper().startswith("EXT")] or drives
