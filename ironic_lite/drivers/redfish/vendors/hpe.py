"""HPE iLO."""

import re

from ironic_lite.drivers.redfish.documents import Document, text
from ironic_lite.drivers.redfish.vendors.base import Vendor

_POST_STATES = {
    "PowerOff": "None",
    "Reset": "None",
    "InPost": "PrimaryProcessorInitializationStarted",
    "InPostDiscoveryStart": "BusInitializationStarted",
    "InPostDiscoveryComplete": "SystemHardwareInitializationComplete",
    "FinishedPost": "OSBootStarted",
}


class HPE(Vendor):
    names = re.compile(r"hpe?\b|hewlett", re.IGNORECASE)
    # The HttpPushUri of an iLO takes a form of its own, for the iLO's repository.
    has_plain_push = False

    def boot_stage(self, system: Document) -> str | None:
        # iLO 5 has no BootProgress, and that of iLO 7 may stay at "None".
        own = text(system, "Oem", "Hpe", "PostState") or text(system, "Oem", "Hp", "PostState") or ""
        return _POST_STATES.get(own) or super().boot_stage(system)
