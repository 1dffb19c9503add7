"""A fleet as a file describes it, and what the readers of all formats share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ironic_lite.importer.document import Item
from ironic_lite.importer.report import Place, Report

NUMERIC_PROPERTIES = ("properties.cpus", "properties.memory_mb", "properties.local_gb")


@dataclass
class Entry:
    """A chassis, node, port group or port, with the API's names for its fields."""

    place: Place
    fields: dict[str, Item] = field(default_factory=dict)
    parent: "Entry | None" = None  # a node's chassis, or a port's group
    ports: list["Entry"] = field(default_factory=list)
    portgroups: list["Entry"] = field(default_factory=list)
    # address, port, system_id, username, password and verify_ca, whose names depend on the driver
    bmc: dict[str, Item] = field(default_factory=dict)
    uuid: str = ""  # decided by the plan

    def set(self, path: str, item: Item | None) -> None:
        """`path` is a field, or keys below one, with dots."""
        if item is None or item.value is None:
            return
        *parents, last = path.split(".")
        within = self.bmc if parents == ["bmc"] else self.fields
        for key in parents if within is self.fields else ():
            if key not in within or not isinstance(within[key].value, dict):
                within[key] = item.with_value({})
            within = within[key].value
        if path in NUMERIC_PROPERTIES and re.fullmatch("[0-9]{1,15}", digits := item.text or ""):
            item = item.with_value(int(digits))
        within[last] = item

    def get(self, name: str) -> Any:
        return self.fields[name].plain(name) if name in self.fields else None

    def body(self) -> dict[str, Any]:
        return {name: self.get(name) for name in self.fields}

    def place_of(self, name: str) -> Place:
        return self.fields[name].place if name in self.fields else self.place

    def add_port(self, address: Item) -> None:
        self.ports.append(Entry(address.place, {"address": address}))


@dataclass
class Fleet:
    report: Report
    password_spaces: str | None = None  # "keep" or "strip"
    chassis: list[Entry] = field(default_factory=list)
    nodes: list[Entry] = field(default_factory=list)

    def add_node(self, place: Place) -> Entry:
        self.nodes.append(Entry(place))
        return self.nodes[-1]

    def mapping(self, item: Item | None, what: str) -> dict[str, Item]:
        """The item's keys that are not null. Readers pop what they use, and give the rest to `note_unused`."""
        if item is None or item.value is None:
            return {}
        if not isinstance(item.value, dict):
            self.report.problem(item.place, f"{what} must be a mapping of keys to values.")
            return {}
        for key, value in item.value.items():
            if key.endswith("password") and value.value is None and value.source_text != "null":
                self.report.problem(value.place, f"{key} reads as nothing. Put it in quotes, or remove the key.")
        return {key: value for key, value in item.value.items() if value.value is not None}

    def sequence(self, item: Item | None, what: str) -> list[Item]:
        if item is not None and not isinstance(item.value, list):
            self.report.problem(item.place, f"{what} must be a list.")
        return item.value if item and isinstance(item.value, list) else []

    def move(self, given: dict[str, Item], entry: Entry, paths: Mapping[str, str]) -> None:
        for key, path in paths.items():
            entry.set(path, given.pop(key, None))

    def note_unused(self, rest: Mapping[str, Item], prefix: str = "") -> None:
        for key, item in rest.items():
            if item.value not in ("", [], {}):
                self.report.note(item.place, f'"{prefix}{key}" has no place here, and is not imported')

    def password(self, item: Item) -> Item:
        """For formats in which a space around a password may be a mistake."""
        text = item.text or ""
        if text != text.strip() and not self.password_spaces:
            self.report.problem(
                item.place,
                "The password begins or ends with a space. Remove it, or pass --password-spaces keep or strip.",
            )
        return item.with_value(text.strip() if self.password_spaces == "strip" else text)
