"""The node controllers of Cray EX blades."""

import re
from typing import Any

from ironic_lite.drivers.redfish.vendors.base import Vendor


class Cray(Vendor):
    names = re.compile(r"(hpe )?cray (ex|inc)", re.IGNORECASE)
    unlinked_bios_settings = "SD"

    def bios_value(self, attribute: Any) -> Any:
        # Each attribute is an object that describes itself. A new value is sent bare all the same.
        return attribute.get("current_value") if isinstance(attribute, dict) else attribute
