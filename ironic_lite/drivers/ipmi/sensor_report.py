"""Sensor readings for notifications. Their readers expect the fields that `ipmitool sdr -v` prints."""

from collections.abc import Iterable
from typing import Any

from ironic_lite.drivers.ipmi.sensors import Sensor

# By sensor type (IPMI 2.0, table 42-3), the first word of ipmitool's name, where pyghmi's differs.
_GROUPS = {0x0B: "Other", 0x11: "Watchdog1", 0x14: "Button", 0x15: "Module", 0x16: "Microcontroller", 0x1B: "Cable"}
_GROUPS |= {0x21: "Slot", 0x23: "Watchdog2"}
# By pyghmi's name. The unit becomes a part of some metrics' names.
_UNITS = {"°C": "degrees C", "°F": "degrees F", "K": "degrees K", "V": "Volts", "A": "Amps", "W": "Watts"}
_UNITS |= {"%": "percent", "J": "Joules"}
# The bits of a reading's threshold status (IPMI 2.0, section 35.14), worst first.
_CROSSED = (
    (0x04, "Lower Non-Recoverable"),
    (0x20, "Upper Non-Recoverable"),
    (0x02, "Lower Critical"),
    (0x10, "Upper Critical"),
    (0x01, "Lower Non-Critical"),
    (0x08, "Upper Non-Critical"),
)


def of(sensors: Iterable[Sensor]) -> dict[str, dict[str, Any]]:
    report: dict[str, dict[str, Any]] = {}
    for sensor in sensors:
        sensor_id = f"{sensor.name} ({sensor.number:#x})"
        fields = {"Sensor ID": sensor_id, "Entity ID": sensor.entity, "Sensor Reading": _reading(sensor)}
        if sensor.has_thresholds:
            fields["Status"] = _status(sensor)
        group = _GROUPS.get(sensor.type_number) or sensor.type_name.split()[0]
        report.setdefault(group, {})[sensor_id] = fields
    return report


def _reading(sensor: Sensor) -> str:
    if sensor.raw is None:
        return "No Reading"
    if sensor.value is None:
        return f"{sensor.raw[0]:x}h"
    number = f"{sensor.value:.0f}" if sensor.value == int(sensor.value) else f"{sensor.value:.3f}"
    return f"{number} {_UNITS.get(sensor.units or '', sensor.units or 'unspecified')}"


def _status(sensor: Sensor) -> str:
    if sensor.raw is None:
        return "Not Available"
    return next((words for bit, words in _CROSSED if sensor.raw[2] & bit), "ok")
