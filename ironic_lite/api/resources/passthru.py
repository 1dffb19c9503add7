"""Vendor passthru: the methods that a vendor interface offers, for a node or for its driver."""

from typing import Any

import pecan

from ironic_lite import errors
from ironic_lite.api import app, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources import drivers
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Route
from ironic_lite.objects import Node
from ironic_lite.rpc import client


def _invocation(request: Request, name: str | None) -> dict[str, Any]:
    arguments = request.query | (request.payload or {})
    named = arguments.pop("method", None)
    if not isinstance(name or named, str):
        raise errors.Invalid('The parameter "method" is required.')
    return {"name": name or named, "http_method": request.method, "arguments": arguments}


def _reply(result: dict[str, Any]) -> pecan.Response:
    return app.json_response(result["return"], 202 if result["async"] else 200)


def call_node(request: Request, node: Node, name: str | None = None) -> pecan.Response:
    return _reply(client.call_for(node, "node_passthru", **_invocation(request, name)))


def call_driver(request: Request, driver: str, name: str | None = None) -> pecan.Response:
    conductor = drivers.conductors_of(driver)[0]
    return _reply(client.call(conductor, "driver_passthru", driver=driver, **_invocation(request, name)))


def node_methods(request: Request, node: Node) -> Any:
    return client.call_for(node, "list_passthru_methods", driver=node.driver)


def driver_methods(request: Request, driver: str) -> Any:
    return client.call(drivers.conductors_of(driver)[0], "list_passthru_methods", driver=driver)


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
