"""The documents by which a client learns what the API offers."""

from collections.abc import Sequence
from typing import Any

from ironic_lite.api import openapi, versions
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Route


def _v1(request: Request) -> dict[str, Any]:
    return {
        "id": "v1",
        "links": request.links("")[:1],
        "status": "CURRENT",
        "min_version": f"1.{versions.OLDEST}",
        "version": f"1.{versions.NEWEST}",
    }


def root(request: Request) -> dict[str, Any]:
    return {
        "name": "ironic-lite",
        "description": "Enrols, inspects, cleans, deploys and services bare-metal servers.",
        "default_version": _v1(request),
        "versions": [_v1(request)],
    }


def v1(request: Request, routes: Sequence[Route]) -> dict[str, Any]:
    offered = {route.path.split("/")[1] for route in routes if route.since <= request.version}
    return {
        "id": "v1",
        "links": request.links("")[:1],
        "media_types": {"base": "application/json", "type": "application/vnd.openstack.ironic.v1+json"},
        "version": _v1(request),
    } | {name: request.links(f"{name}/") for name in sorted(offered - {"", "v1", "openapi.json"})}


def describe(request: Request, routes: Sequence[Route]) -> dict[str, Any]:
    return openapi.document(routes, request.base)


def with_discovery(others: Sequence[Route]) -> list[Route]:
    """`others`, followed by the routes that describe the whole list."""
    routes = [
        *others,
        Route("GET", "/openapi.json", lambda request: describe(request, routes), "openapi:get"),
        Route("GET", "/", root, None, public=True, query=None),
        Route("GET", "/v1", lambda request: v1(request, routes), None, public=True, query=None),
    ]
    return routes
