"""Vendor passthru: the methods that a vendor interface offers, for a node or for its driver."""

from typing import Any

import pecan

from ironic_lite import errors
from ironic_lite.access import policy
from ironic_lite.api import app, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources import drivers
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Route
from ironic_lite.objects import Node
from ironic_lite.rpc import calls, client


def _method_and_arguments(request: Request, name: str | None) -> tuple[str, dict[str, Any]]:
    arguments = request.query | (request.payload or {})
    named = arguments.pop("method", None)
    if not isinstance(method := name or named, str):
        raise errors.Invalid('The parameter "method" is required.')
    return method, arguments


def _reply(result: calls.PassthruReply) -> pecan.Response:
    return app.json_response(result["return"], 202 if result["async"] else 200)


def call_node(request: Request, node: Node, name: str | None = None) -> pecan.Response:
    name, arguments = _method_and_arguments(request, name)
    if name == "send_raw":
        # It can do anything to a BMC, so a policy that opens the other methods to owners must not open this one.
        request.authorize("node:vendor_passthru:send_raw", policy.node_target(node.values()))
    conductor = client.for_node(node)
    return _reply(
        conductor.node_passthru(node_uuid=node.uuid, name=name, http_method=request.method, arguments=arguments)
    )


def call_driver(request: Request, driver: str, name: str | None = None) -> pecan.Response:
    conductor = client.for_conductor(drivers.conductors_of(driver)[0])
    name, arguments = _method_and_arguments(request, name)
    return _reply(conductor.driver_passthru(driver=driver, name=name, http_method=request.method, arguments=arguments))


def node_methods(request: Request, node: Node) -> Any:
    return client.for_node(node).list_passthru_methods(node_uuid=node.uuid, driver=node.driver)


def driver_methods(request: Request, driver: str) -> Any:
    return client.for_conductor(drivers.conductors_of(driver)[0]).list_passthru_methods(driver=driver)


_ANY: dict[str, Any] = {"query": None, "body": values.Kind({"type": ["object", "null"]})}
_CALLS = [
    (method, suffix)
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
    for suffix in ("/vendor_passthru", "/vendor_passthru/{method}")
]
ROUTES = [
    NODES.item("GET", "/vendor_passthru/methods", node_methods, "node:vendor_passthru"),
    Route("GET", "/drivers/{driver}/vendor_passthru/methods", driver_methods, "driver:vendor_passthru"),
    *(NODES.item(method, suffix, call_node, "node:vendor_passthru", **_ANY) for method, suffix in _CALLS),
    *(
        Route(method, f"/drivers/{{driver}}{suffix}", call_driver, "driver:vendor_passthru", **_ANY)
        for method, suffix in _CALLS
    ),
]
