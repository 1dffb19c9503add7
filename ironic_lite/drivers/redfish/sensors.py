"""Sensor readings, from the older Thermal and Power resources and from those that replace them."""

import re
from collections.abc import Iterator
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import (
    Document,
    canonical,
    identifier,
    is_present,
    link,
    objects,
    section,
    text,
)

_OLDER_LISTS = {
    "Fan": ("Thermal", "Fans"),
    "Temperature": ("Thermal", "Temperatures"),
    "Power": ("Power", "PowerSupplies"),
    "Voltage": ("Power", "Voltages"),
}
_KINDS_BY_READING_TYPE = {"Rotational": "Fan"}
_MAX_CHASSIS = 200

# The kind of sensor, its name in its chassis, and what the BMC reports of it.
_Sensor = tuple[str, str, Document]


def read(client: Client) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    gaps: list[str] = []
    for chassis in _every_chassis(client, gaps):
        sensors = list(_older_sensors(client, chassis, gaps))
        covered = {kind for kind, _, _ in sensors}
        # The newer resources repeat the same readings, at one request for each.
        if not covered >= {"Fan", "Temperature", "Power"}:
            sensors += [sensor for sensor in _newer_sensors(client, chassis) if sensor[0] not in covered]
        for kind, name, sensor in sensors:
            if is_present(sensor):
                found.setdefault(kind, {}).setdefault(f"{name}@{identifier(chassis)}", {}).update(_reading(sensor))
    if gaps and not found:
        raise errors.BMCError(f"No sensor could be read. {gaps[0]}")
    return found


def _every_chassis(client: Client, gaps: list[str]) -> list[Document]:
    """Those that the system links to, those that link to it, and all that they contain."""
    found = client.chassis(gaps)
    seen = {canonical(chassis["@odata.id"]) for chassis in found}
    listed = client.paths(client.root, "Chassis", read=client.get_if_readable)[:_MAX_CHASSIS]
    others = {canonical(path): client.get_if_readable(path) for path in listed if canonical(path) not in seen}
    for path, chassis in others.items():
        if client.links_to_system(chassis, "ComputerSystems"):
            found.append(chassis)
            seen.add(path)
    # The list grows while it is walked.
    for chassis in found:
        for path in client.paths(chassis, "Links", "Contains"):
            if canonical(path) not in seen and len(seen) < _MAX_CHASSIS:
                seen.add(canonical(path))
                inner = others.get(canonical(path)) or client.get_if_readable(path)
                # An enclosure also contains the other blades.
                if inner and not client.paths(inner, "Links", "ComputerSystems"):
                    found.append(inner)
    return found


def _older_sensors(client: Client, chassis: Document, gaps: list[str]) -> Iterator[_Sensor]:
    groups = {name: client.get_if_readable(link(chassis, name), gaps) for name in ("Thermal", "Power")}
    for kind, keys in _OLDER_LISTS.items():
        for position, sensor in enumerate(objects(groups, *keys)):
            yield kind, text(sensor, "MemberId") or str(position), sensor


def _newer_sensors(client: Client, chassis: Document) -> Iterator[_Sensor]:
    seen = set()
    for sensor in client.readable_members(chassis, "Sensors"):
        kind = text(sensor, "ReadingType") or "Other"
        seen.add(canonical(sensor["@odata.id"]))
        yield _KINDS_BY_READING_TYPE.get(kind, kind), identifier(sensor), _with_celsius(kind, sensor)
    thermal = client.get_if_readable(link(chassis, "ThermalSubsystem"))
    for fan in client.readable_members(thermal, "Fans"):
        yield "Fan", identifier(fan), fan | section(fan, "SpeedPercent")
    metrics = client.get_if_readable(link(thermal, "ThermalMetrics"))
    for position, excerpt in enumerate(objects(metrics, "TemperatureReadingsCelsius")):
        if canonical(text(excerpt, "DataSourceUri") or "") not in seen:
            yield "Temperature", text(excerpt, "DeviceName") or str(position), _with_celsius("Temperature", excerpt)
    for supply in client.readable_members(client.get_if_readable(link(chassis, "PowerSubsystem")), "PowerSupplies"):
        yield "Power", identifier(supply), supply


def _with_celsius(kind: str, sensor: Document) -> Document:
    """So that a temperature has the same key, whichever resource it comes from."""
    return sensor | {"ReadingCelsius": sensor.get("Reading")} if kind == "Temperature" else sensor


def _reading(sensor: Document) -> dict[str, Any]:
    flat = sensor | section(sensor, "Status")
    return {
        re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower(): value
        for key, value in flat.items()
        if "@" not in key and isinstance(value, str | int | float)
    }
