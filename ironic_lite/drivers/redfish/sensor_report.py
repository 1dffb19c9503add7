"""Sensor readings for notifications, with the groups and keys that their readers expect."""

import re
from collections.abc import Iterator
from typing import Any

from ironic_lite.drivers.redfish import sensors
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import Document, identifier, is_present, number, objects, text

Group = dict[str, dict[str, Any]]

# ironic-prometheus-exporter makes a label of each key that is not a reading.
_LABELS = {
    "Fan": ("identity", "max_reading_range", "min_reading_range", "serial_number", "physical_context"),
    "Temperature": (
        "identity",
        "max_reading_range_temp",
        "min_reading_range_temp",
        "physical_context",
        "sensor_number",
    ),
    "Power": ("power_capacity_watts", "serial_number"),
    "Drive": ("name", "model", "capacity_bytes"),
}
_READINGS = {
    "Fan": ("reading", "reading_units"),
    "Temperature": ("reading_celsius",),
    "Power": ("line_input_voltage", "last_power_output_watts"),
    "Drive": (),
}


def read(client: Client) -> dict[str, dict[str, Any]]:
    found = sensors.read(client)
    groups = {kind: dict(_renamed(kind, found.get(kind, {}))) for kind in ("Fan", "Temperature", "Power")}
    groups["Drive"] = dict(_drives(client))
    report: dict[str, dict[str, Any]] = {kind: _with_same_keys(kind, group) for kind, group in groups.items()}
    return report | {"Extra": {key: text(client.system, key) or "" for key in ("Manufacturer", "Model", "UUID")}}


def _renamed(kind: str, group: Group) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, sensor in group.items():
        name, _, chassis = key.rpartition("@")
        fields = sensor | {"identity": name}
        if kind == "Fan" and "speed_rpm" in sensor:
            fields |= {"reading": sensor["speed_rpm"], "reading_units": "RPM"}
        if kind == "Temperature":
            # It becomes a part of the metric's name, and a sensor without one would be left out.
            fields["physical_context"] = (
                re.sub(r"\W", "", str(sensor.get("physical_context", "")), flags=re.A) or "Other"
            )
            if type(sensor.get("reading_celsius")) not in (int, float):
                fields["reading_celsius"] = None
        yield f"{name}:Power@{chassis}" if kind == "Power" else key, fields


def _drives(client: Client) -> Iterator[tuple[str, dict[str, Any]]]:
    system = client.system
    found: list[tuple[Document, Document]] = [
        (controller, device)
        for controller in client.readable_members(system, "SimpleStorage")
        for device in objects(controller, "Devices")
        if number(device, "CapacityBytes")
    ] or [
        (storage, drive)
        for storage in client.readable_members(system, "Storage")
        for drive in client.readable_members(storage, "Drives")
    ]
    seen = set()
    for place, (holder, drive) in enumerate(found):
        name = text(drive, "Name") or identifier(drive)
        key = f"{name}:{identifier(holder)}@{identifier(system)}"
        # Some BMCs give every drive the same name.
        key = f"{identifier(drive) or place} {key}" if key in seen else key
        seen.add(key)
        if is_present(drive):
            status = {part.lower(): text(drive, "Status", part) for part in ("State", "Health")}
            sizes = {"model": text(drive, "Model"), "capacity_bytes": number(drive, "CapacityBytes")}
            yield key, {"name": name, **sizes, **status}


def _with_same_keys(kind: str, group: Group) -> Group:
    """The exporter drops a null label, and then refuses a whole node whose sensors differ in their labels."""
    labels = (*_LABELS[kind], "health")
    used = {label for sensor in group.values() for label in labels if sensor.get(label) is not None}
    return {
        key: {label: "" if label in used and sensor.get(label) is None else sensor.get(label) for label in labels}
        | {reading: sensor.get(reading) for reading in _READINGS[kind]}
        # The exporter takes only enabled sensors, and newer resources often have no state.
        | {"state": sensor.get("state") or "Enabled"}
        for key, sensor in group.items()
    }
