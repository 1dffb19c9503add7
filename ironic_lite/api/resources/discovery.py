from typing import Any

from ironic_lite.api import openapi, routing, versions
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


def v1(request: Request) -> dict[str, Any]:
    offered = {route.path.split("/")[1] for route in routing.all_routes() if route.since <= request.version}
    return {
        "id": "v1",
        "links": request.links("")[:1],
        "media_types": {"base": "application/json", "type": "application/vnd.openstack.ironic.v1+json"},
        "version": _v1(request),
    } | {name: request.links(f"{name}/") for name in sorted(offered - {"", "v1", "openapi.json"})}


def describe(request: Request) -> dict[str, Any]:
    return openapi.document(routing.all_routes(), request.base)


ROUTES = [
    Route("GET", "/openapi.json", describe, "openapi:get"),
    Route("GET", "/", root, None, public=True, query=None),
    Route("GET", "/v1", v1, None, public=True, query=None),
]
