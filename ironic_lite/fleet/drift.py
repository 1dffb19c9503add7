"""Comparing nodes' facts with a baseline, and working out the steps that mend a difference."""

import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from oslo_utils import strutils

from ironic_lite import db
from ironic_lite.db.fact_values import as_text
from ironic_lite.db.tables.facts import fact_values, node_facts
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.fleet import versions
from ironic_lite.objects.facts import Fact, Reading

NODES_IN_QUERY = 500
_NOUNS = {Fact.FIRMWARE: "firmware versions", Fact.BIOS: "BIOS settings"}


class Status(enum.StrEnum):
    MATCHING = "matching"
    DIFFERENT = "different"
    UNKNOWN = "unknown"


class Image(msgspec.Struct, frozen=True, omit_defaults=True):
    component: str
    version: str
    url: str
    checksum: str | None = None
    wait: int | None = None
    allow_newer: bool = False

    def is_met_by(self, version: str) -> bool:
        order = versions.compare_firmware(version, self.version)
        return order == 0 or (order == 1 and self.allow_newer)

    def as_step_setting(self) -> dict[str, Any]:
        setting = {"component": self.component, "url": self.url, "checksum": self.checksum, "wait": self.wait}
        return {key: value for key, value in setting.items() if value is not None}


class Wanted(msgspec.Struct, frozen=True):
    """What a baseline asks for."""

    name: str
    firmware: list[Image]
    bios: dict[str, str | int | bool]

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Wanted":
        return msgspec.convert(stored, cls)

    def keys_by_fact(self) -> dict[Fact, list[str]]:
        """The components and the settings, under the facts that this baseline needs."""
        keys = {Fact.FIRMWARE: [image.component for image in self.firmware], Fact.BIOS: list(self.bios)}
        return {fact: names for fact, names in keys.items() if names}


@dataclass
class Known:
    """The stored facts of one node. `values` has names such as "firmware.bios"."""

    readings: dict[str, Reading] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Difference:
    fact: Fact
    key: str
    wanted: Any
    found: str

    @property
    def name(self) -> str:
        return f"{self.fact}.{self.key}"

    def __str__(self) -> str:
        return f"{self.name} is {self.found} instead of {as_text(self.wanted)}"


@dataclass
class Drift:
    differences: list[Difference] = field(default_factory=list)
    # Facts that have never been read, or were read too long ago.
    unread: list[Fact] = field(default_factory=list)
    # Components and settings that the BMC did not list.
    unreported: list[str] = field(default_factory=list)
    # Of the oldest fact that the baseline needs; None if one has never been read.
    read_at: datetime | None = None

    @property
    def status(self) -> Status:
        if self.differences:
            return Status.DIFFERENT
        return Status.UNKNOWN if self.unread or self.unreported else Status.MATCHING

    @property
    def reason(self) -> str | None:
        """Why some of the baseline could not be compared."""
        sentences = []
        if self.unread:
            when = "recently enough" if self.read_at else "from its BMC"
            sentences.append(f"Its {' and '.join(_NOUNS[fact] for fact in self.unread)} have not been read {when}.")
        if self.unreported:
            sentences.append(f"Its BMC does not report {_first_few(self.unreported)}.")
        return " ".join(sentences) or None


@dataclass(frozen=True)
class Remedy:
    steps: list[dict[str, Any]]
    # Why there are no steps.
    reason: str | None = None
    # There are no steps, and that is not for lack of a reading.
    is_final: bool = False


def compare(wanted: Wanted, known: Known, not_before: datetime | None = None) -> Drift:
    """A fact that was read before `not_before` counts as unread."""
    drift, images = Drift(), {image.component: image for image in wanted.firmware}
    times = []
    for fact, keys in wanted.keys_by_fact().items():
        read_at = known.readings.get(fact, Reading()).read_at
        times.append(read_at)
        if read_at is None or (not_before and read_at < not_before):
            drift.unread.append(fact)
            continue
        for key in keys:
            found = known.values.get(f"{fact}.{key}")
            if found is None:
                drift.unreported.append(f"{fact}.{key}")
            elif fact is Fact.FIRMWARE and not images[key].is_met_by(found):
                drift.differences.append(Difference(fact, key, images[key].version, found))
            elif fact is Fact.BIOS and not _is_same_setting(found, wanted.bios[key]):
                drift.differences.append(Difference(fact, key, wanted.bios[key], found))
    drift.read_at = min(filter(None, times)) if all(times) else None
    return drift


def _is_same_setting(found: str, wanted: Any) -> bool:
    """The BIOS step takes 4 and "4" alike, and true and "yes", so they are the same here too."""
    if found in ("true", "false"):
        return strutils.bool_from_string(wanted, default=None) is (found == "true")
    return found == as_text(wanted)


def remedy(wanted: Wanted, drift: Drift) -> Remedy:
    """Firmware goes first, in the baseline's order, because a new BIOS may take values that the old one does not."""
    if not drift.differences:
        return Remedy([], drift.reason or f"It matches the baseline {wanted.name}.", is_final=not drift.unread)
    differing = {(each.fact, each.key) for each in drift.differences}
    images = [image.as_step_setting() for image in wanted.firmware if (Fact.FIRMWARE, image.component) in differing]
    settings = [{"name": name, "value": value} for name, value in wanted.bios.items() if (Fact.BIOS, name) in differing]
    steps = (("firmware", "update", images), ("bios", "apply_configuration", settings))
    return Remedy([{"interface": kind, "step": name, "args": {"settings": each}} for kind, name, each in steps if each])


def read_known(wanted: Wanted, node_uuids: Iterable[str]) -> Iterator[tuple[str, Known]]:
    """For each of the nodes, in their order."""
    names = [f"{fact}.{key}" for fact, keys in wanted.keys_by_fact().items() for key in keys]
    uuids = list(node_uuids)
    for start in range(0, len(uuids), NODES_IN_QUERY):
        known = {uuid: Known() for uuid in uuids[start : start + NODES_IN_QUERY]}
        of_nodes = sa.select(nodes.c.id, nodes.c.uuid, node_facts.c.readings).join_from(nodes, node_facts)
        by_id = {}
        for row in db.query(of_nodes.where(nodes.c.uuid.in_(known))):
            by_id[row.id] = known[row.uuid]
            by_id[row.id].readings = msgspec.convert(row.readings, dict[str, Reading])
        values = sa.select(fact_values).where(fact_values.c.node_id.in_(by_id), fact_values.c.name.in_(names))
        for node_id, name, value in db.query(values):
            by_id[node_id].values[name] = value
        yield from known.items()


def plan(baseline: Mapping[str, Any], node_uuids: Iterable[str]) -> dict[str, Remedy]:
    """What to do on each node, by its stored facts. `baseline` is what `Baseline.wanted` gave."""
    wanted = Wanted.of(baseline)
    return {uuid: remedy(wanted, compare(wanted, known)) for uuid, known in read_known(wanted, node_uuids)}


def unconfirmed(baseline: Mapping[str, Any], node_uuid: str) -> str | None:
    """After a node's steps and a new reading of its facts: what is still wrong, or None."""
    wanted = Wanted.of(baseline)
    [(_, known)] = read_known(wanted, [node_uuid])
    if differences := compare(wanted, known).differences:
        return f"The steps ended well, but the BMC reports that {_first_few(differences)}."
    return None


def _first_few(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:5]))
    return f"{shown} and {len(items) - 5} more" if len(items) > 5 else shown
