"""A server's health in Redfish's three words, from its chassis status and its sensors."""

from typing import Any

# Get Chassis Status (IPMI 2.0, section 28.2). Its first byte: overload, power fault, power control fault.
_POWER_FAULTS = 0x02 | 0x08 | 0x10
# Its third byte: drive fault, cooling fault.
_PART_FAULTS = 0x04 | 0x08


def judge(chassis_status: bytes, sensors: dict[str, dict[str, Any]]) -> str:
    power, _, parts = chassis_status[:3].ljust(3, b"\0")
    found = {sensor["health"] for of_type in sensors.values() for sensor in of_type.values()}
    if power & _POWER_FAULTS or found & {"critical", "failed"}:
        return "Critical"
    return "Warning" if parts & _PART_FAULTS or "warning" in found else "OK"
