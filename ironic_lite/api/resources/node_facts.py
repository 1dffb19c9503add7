"""A node's facts: what its BMC has said of the hardware, and when."""

from typing import Any

from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.objects import Node
from ironic_lite.objects.facts import Fact, NodeFacts, bios_values, firmware_versions
from ironic_lite.rpc import client

# These facts have routes of their own, whose rules hold here too.
_READ_RULES = {Fact.BIOS: "node:bios:get", Fact.FIRMWARE: "node:firmware:get"}
_NODE_FIELDS = (Fact.HEALTH, Fact.BOOT_MODE, Fact.SECURE_BOOT)


def _value(facts: NodeFacts, fact: Fact) -> Any:
    """What an older release or an inspection has stored is shown too, though it has no time."""
    reading = facts[fact]
    if fact in _READ_RULES:
        entries = facts.entries(fact)
        values = bios_values(entries) if fact is Fact.BIOS else firmware_versions(entries)
        return values if values or reading.read_at else None
    if fact in _NODE_FIELDS and reading.read_at is None:
        return getattr(facts.node, fact)
    return reading.value


def show(request: Request, node: Node) -> dict[str, Any]:
    facts, target = NodeFacts.of(node), NODES.target(node.values())
    may_see_errors = request.may("node:get:last_error", target)

    def shown(error: str | None) -> str | None:
        # An error may name the BMC's address, so it is as private as the node's last_error.
        return error if may_see_errors or error is None else "It could not be read. The node's owner can see why."

    return {
        "facts": {
            fact.value: {
                "value": _value(facts, fact),
                "read_at": facts[fact].read_at,
                "error": shown(facts[fact].error),
            }
            for fact in Fact
            if fact not in _READ_RULES or request.may(_READ_RULES[fact], target)
        },
        "bmc": {"reachable": facts.bmc_reachable, "since": facts.bmc_changed_at, "error": shown(facts.bmc_error)},
    }


def refresh(request: Request, node: Node) -> dict[str, Any]:
    request.authorize("node:facts:get", NODES.target(node.values()))
    client.for_node(node).refresh_facts(node_uuid=node.uuid)
    return show(request, Node.get(uuid=node.uuid))


ROUTES = [
    NODES.item("GET", "/facts", show, "node:facts:get"),
    NODES.item("POST", "/refresh", refresh, "node:refresh", body={}),
]
