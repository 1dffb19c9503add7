"""Running the stored inspection rules on a node and its ports."""

import copy
import logging
from typing import Any

from ironic_lite import composition, errors, rules
from ironic_lite.kinds import INTERFACE_FIELDS, INTERFACE_KINDS
from ironic_lite.objects import Node, Port, Record
from ironic_lite.objects.inspection_rules import InspectionRule
from ironic_lite.objects.nodes import parse_capabilities
from ironic_lite.rpc import ring

LOG = logging.getLogger(__name__)

Changes = list[tuple[Record, dict[str, Any]]]


def evaluate(node: Node, ports: list[Port], report: dict[str, Any]) -> tuple[list[str], Changes]:
    """The rules that matched, and the checked changes that they ask for. Only `report` is changed here."""
    stored = sorted(InspectionRule.find(), key=lambda rule: -rule.priority)
    subject = rules.Subject(_view(node), list(map(_view, ports)), report["inventory"], report["plugin_data"])
    try:
        matched = [rule.uuid for rule in stored if rules.run(rule.values(), subject)]
    finally:
        for level, message in subject.messages:
            line = " ".join(node.scrub(message).split())
            LOG.log(logging.getLevelNamesMapping()[level], "Inspection rule, on node %s: %s", node.label, line)
    changes: Changes = []
    for record, view in zip((node, *ports), (subject.node, *subject.ports), strict=True):
        if changed := {name: value for name, value in view.items() if value != getattr(record, name)}:
            changes.append((record, changed))
    try:
        _check(changes)
    except (errors.Invalid, errors.Unavailable) as error:
        raise errors.Invalid(f"What the inspection rules set cannot be stored. {error}") from None
    return matched, changes


def _view(record: Record) -> dict[str, Any]:
    values = {name: value for name, value in record.values().items() if name not in record.internal}
    return {
        name: str(value) if name.endswith("_at") and value else copy.deepcopy(value) for name, value in values.items()
    }


def _check(changes: Changes) -> None:
    """What the language cannot know: the rest of the database, and the enabled drivers."""
    names = set()
    for record, changed in changes:
        if name := changed.get("name"):
            if (record.noun, name) in names or type(record).find(name=name) or name == "validate":
                raise errors.Invalid(f"The {record.noun} name {name} is taken.")
            names.add((record.noun, name))
        if isinstance(record, Node):
            _complete_node(record, changed)
        elif (
            isinstance(record, Port) and record.portgroup_uuid and changed.keys() & {"pxe_enabled", "physical_network"}
        ):
            raise errors.Invalid(f"The port {record.address} has its pxe_enabled and physical_network from a group.")


def _complete_node(node: Node, changed: dict[str, Any]) -> None:
    wanted = node.values() | changed
    parse_capabilities(wanted["properties"].get("capabilities"), "properties")
    if "owner" in changed and node.allocation_uuid:
        raise errors.Invalid("The owner cannot change while an allocation holds the node.")
    if changed.get("maintenance") is False:
        changed |= {"maintenance_reason": None, "fault": None}
    if not wanted["retired"] and wanted["retired_reason"]:
        changed["retired_reason"] = None
    if changed.keys() & {"driver", "conductor_group", *INTERFACE_FIELDS}:
        if node.console_enabled and changed.keys() & {"driver", "console_interface"}:
            raise errors.Invalid("Disable the console before changing what provides it.")
        offers = ring.conductor_for(node.uuid, wanted["driver"], wanted["conductor_group"]).offers
        offered = offers.get(wanted["driver"], {})
        for kind, name in zip(INTERFACE_KINDS, INTERFACE_FIELDS, strict=True):
            if name not in changed and wanted[name] not in offered.get(kind, composition.Offer()).enabled:
                wanted[name] = None
        changed |= composition.compose(wanted["driver"], offers, wanted)
