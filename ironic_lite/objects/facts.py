"""What is known of a node's hardware, and when each part of it was read.

The lists of BIOS settings and firmware components are large, so they are kept as the node's attachments.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

import msgspec
import sqlalchemy as sa

from ironic_lite import clock, db, redaction, states
from ironic_lite.db import attachments, fact_values
from ironic_lite.db.tables.facts import node_facts
from ironic_lite.objects.nodes import Node

# BIOS settings or firmware components, as their interfaces give them.
Entries = list[dict[str, Any]]

_OF_NODE = node_facts.c.node_id == sa.bindparam("node")
_SELECT = sa.select(node_facts).where(_OF_NODE)
_UPDATE = node_facts.update().where(_OF_NODE)
_INSERT = node_facts.insert()


class Fact(StrEnum):
    MAKE = "make"
    MODEL = "model"
    SERIAL_NUMBER = "serial_number"
    HEALTH = "health"
    BOOT_MODE = "boot_mode"
    SECURE_BOOT = "secure_boot"
    FIRMWARE = "firmware"
    BIOS = "bios"


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    # None for the two facts that are attachments.
    value: str | bool | None = None
    read_at: datetime | None = None
    # Why the latest attempt failed. The value and its time are then those of an earlier one.
    error: str | None = None


@dataclass
class NodeFacts:
    """To change them, load and save them in one transaction that has locked the node's row."""

    node: Node
    readings: dict[str, Reading] = field(default_factory=dict)
    refreshed_at: datetime | None = None
    # The background job is to read the node again soon.
    needs_retry: bool = False
    # None until the BMC has been asked.
    bmc_reachable: bool | None = None
    bmc_changed_at: datetime | None = None
    bmc_error: str | None = None
    _is_stored: bool = False
    _changed_values: dict[str, Mapping[str, object]] = field(default_factory=dict)

    @classmethod
    def of(cls, node: Node) -> Self:
        for row in db.query(_SELECT, {"node": node.id}):
            readings = msgspec.convert(row.readings, dict[str, Reading])
            contact = (row.bmc_reachable, row.bmc_changed_at, row.bmc_error)
            return cls(node, readings, row.refreshed_at, row.needs_retry, *contact, _is_stored=True)
        return cls(node)

    def __getitem__(self, fact: Fact) -> Reading:
        return self.readings.get(fact, Reading())

    def entries(self, fact: Fact) -> Entries:
        return attachments.get(self.node.uuid, fact.value) or []

    def set_error(self, fact: Fact, error: str) -> None:
        self.readings[fact.value] = msgspec.structs.replace(self[fact], error=error)

    def set_value(self, fact: Fact, value: str | bool, read_at: datetime) -> None:
        value = value if isinstance(value, bool) else fact_values.as_text(value)
        if value != self[fact].value:
            self._changed_values[fact] = {fact.value: value}
        self.readings[fact.value] = Reading(value, read_at)

    def set_bios(self, settings: Entries, read_at: datetime) -> None:
        if self._store_entries(Fact.BIOS, self.entries(Fact.BIOS), settings, read_at):
            self._set_searchable(Fact.BIOS, bios_values(settings))

    def set_firmware(self, found: Entries, read_at: datetime, flashed: Collection[str] = ()) -> None:
        """`flashed` names the components that were just updated."""
        stored = self.entries(Fact.FIRMWARE)
        # A BMC may hide a component while the server is off or being worked on.
        shows_all = self.node.power_state == states.POWER_ON and not self.node.active_runs
        components = _merge_components(stored, found, flashed, shows_all)
        if self._store_entries(Fact.FIRMWARE, stored, components, read_at):
            self._set_searchable(Fact.FIRMWARE, firmware_versions(components))
        if hidden := [entry["component"] for entry in components if entry.get("hidden")]:
            names = ", ".join(hidden)[:1000]
            self.set_error(Fact.FIRMWARE, f"The BMC gave no version for {names}, so the last known one is shown.")

    def _store_entries(self, fact: Fact, stored: Entries, entries: Entries, read_at: datetime) -> bool:
        """Whether the searchable values need writing. An older release stored entries without them."""
        is_first_reading = self[fact].read_at is None
        self.readings[fact.value] = Reading(read_at=read_at)
        if entries != stored:
            attachments.put(self.node.uuid, fact.value, entries)
            return True
        return is_first_reading and bool(entries)

    def _set_searchable(self, fact: Fact, values: Mapping[str, object]) -> None:
        self._changed_values[fact] = {
            f"{fact}.{name}": value for name, value in values.items() if value not in (None, redaction.MASK)
        }

    def save(self) -> None:
        row = {
            "readings": msgspec.to_builtins(self.readings),
            "refreshed_at": self.refreshed_at,
            "needs_retry": self.needs_retry,
            "bmc_reachable": self.bmc_reachable,
            "bmc_changed_at": self.bmc_changed_at,
            "bmc_error": self.bmc_error,
        }
        if self._is_stored:
            db.execute(_UPDATE, row | {"node": self.node.id})
        else:
            db.execute(_INSERT, row | {"node_id": self.node.id})
        if self._changed_values:
            fact_values.replace(self.node.id, self._changed_values)
        self._is_stored, self._changed_values = True, {}


def store_bios(node: Node, settings: Entries) -> None:
    """For a step, inside its task's transaction."""
    facts = NodeFacts.of(node)
    facts.set_bios(settings, clock.now())
    facts.save()


def store_firmware(node: Node, components: Entries, flashed: Collection[str]) -> None:
    """For a step, inside its task's transaction."""
    facts = NodeFacts.of(node)
    facts.set_firmware(components, clock.now(), flashed)
    facts.save()


def bios_values(settings: Entries) -> dict[str, Any]:
    """By name, with the secret ones masked."""
    return {each["name"]: redaction.data({"name": each["name"], "value": each["value"]})["value"] for each in settings}


def firmware_versions(components: Entries) -> dict[str, str | None]:
    return {entry["component"]: entry["current_version"] for entry in components}


def _merge_components(stored: Entries, found: Entries, flashed: Collection[str], shows_all: bool) -> Entries:
    """What was found, with what only we remember of each component.

    One that the BMC leaves out is marked as hidden. It counts as removed if it is still missing when all should show.
    """
    known = {entry["component"]: entry for entry in stored}
    merged: Entries = []
    for entry in found:
        name, version = entry["component"], entry["current_version"]
        before = known.pop(name, {})
        if version is None and before.get("current_version") is not None:
            merged.append({**before, "hidden": True})
            continue
        last_flashed = version if name in flashed else before.get("last_version_flashed")
        initial = before.get("initial_version") or version
        merged.append(entry | {"initial_version": initial, "last_version_flashed": last_flashed})
    return merged + [entry | {"hidden": True} for entry in known.values() if not (shows_all and entry.get("hidden"))]
