"""NVIDIA's builds of OpenBMC, on BlueField cards and Grace systems."""

import re

from ironic_lite.drivers.redfish.documents import Document, text
from ironic_lite.drivers.redfish.vendors.base import Vendor


class Nvidia(Vendor):
    names = re.compile(r"nvidia", re.IGNORECASE)

    def boot_stage(self, system: Document) -> str | None:
        is_running = text(system, "BootProgress", "OemLastState") == "OsIsRunning"
        return super().boot_stage(system) or ("OSRunning" if is_running else None)

    def upload_targets(self, component: str, resource_path: str) -> list[str]:
        # A package says which parts it is for, and the second "system" is only the GPU board.
        return []
