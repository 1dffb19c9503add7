"""The fleet as an operator reads it: each node's condition and failure, and the words that select nodes."""

from typing import Any

from ironic_lite import errors, states
from ironic_lite.access import policy
from ironic_lite.api import paging, selecting
from ironic_lite.api.request import Request
from ironic_lite.api.resources import fleet
from ironic_lite.api.routing import Param, Route
from ironic_lite.fleet import conditions, fields, selectors

_OWN_FIELDS = (
    *("uuid", "name", "description", "driver", "resource_class", "conductor_group", "owner", "lessee", "health"),
    *("provision_state", "provision_updated_at", "power_state", "target_power_state"),
    *("maintenance", "maintenance_reason", "last_error"),
)
_FACT_FIELDS = ("make", "model", "firmware.bios", "firmware.bmc")


def _may_read(request: Request, name: str) -> bool:
    try:
        selecting.field(request, name)
    except errors.Forbidden:
        return False
    return True


def index(request: Request) -> dict[str, Any]:
    """A page of /fleet/nodes with fixed fields. What policy withholds is null."""
    withheld = dict.fromkeys(name for name in _FACT_FIELDS if not _may_read(request, name))
    request.query["fields"] = [name for name in (*_OWN_FIELDS, *_FACT_FIELDS) if name not in withheld]
    page = fleet.index(request)
    failures = conditions.failures(page["nodes"])
    for node in page["nodes"]:
        del node["links"]
        failure = failures.get(node["uuid"])
        node |= withheld | {"condition": conditions.of(node, has_failure=bool(failure)), "failure": failure}
        if not request.may("node:get:last_error", policy.node_target(node)):
            node["failure"] = node["last_error"] = None
    return page


def vocabulary(request: Request) -> dict[str, Any]:
    return {
        "fields": sorted(fields.WITHOUT_KEYS),
        "fields_with_keys": sorted(fields.WITH_KEYS),
        "provision_states": sorted(states.MACHINE.states),
        "longest_selector": selectors.LONGEST_SELECTOR,
    }


_QUERY = {"where": Param(selecting.WHERE), **{name: paging.PARAMS[name] for name in ("limit", "marker", "cursor")}}
ROUTES = [
    Route("GET", "/fleet/overview", index, None, query=_QUERY),
    Route("GET", "/fleet/vocabulary", vocabulary, "node:list"),
]
