"""The OpenAPI 3.1 document, derived from the route table and the field tables."""

import re
from collections.abc import Iterable
from typing import Any

from ironic_lite import __version__, schemas
from ironic_lite.api import values, versions
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import Field, Write
from ironic_lite.api.routing import Param, Route

_SINCE = "x-since"
_NOT_JSON = ("/metrics", "/ui")
_TEXT = {"type": "string"}
_ERROR = schemas.record({"error_message": _TEXT | {"description": "JSON text: faultcode, faultstring, debuginfo"}})
_LINKS = {"type": "array", "items": schemas.record({"href": _TEXT, "rel": _TEXT})}
_VERSION = {
    "name": versions.HEADER,
    "in": "header",
    "description": f"1.{versions.OLDEST} to 1.{versions.NEWEST}, or latest. {_SINCE} is a feature's first version.",
    "schema": _TEXT | {"default": f"1.{versions.OLDEST}"},
}
_IF_MATCH = {
    "name": "If-Match",
    "in": "header",
    "description": "The ETag of the record that the path names. If the record has changed since, the answer is 412.",
    "schema": _TEXT,
}


def document(routes: Iterable[Route], base: str) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    records: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for route in routes:
        # Paths that differ only in their arguments' names are one path.
        path = spellings.setdefault(re.sub(r"{\w+}", "{}", route.path), route.path)
        path = path if path in ("/", "/v1") else f"/v1{path}"
        paths.setdefault(path, {})[route.method.lower()] = _operation(route, path)
        if isinstance(route.of, Collection):
            records[route.of.record.__name__] = _record(route.of)
    return {
        "openapi": "3.1.0",
        "info": {"title": "ironic-lite", "version": __version__},
        "servers": [{"url": base}],
        "paths": dict(sorted(paths.items())),
        "security": [{}, {"basic": []}, {"keystone": []}],
        "components": {
            "schemas": records,
            "parameters": {"version": _VERSION, "if_match": _IF_MATCH},
            "responses": {
                "error": {"description": "A refusal or a failure", **_json(_ERROR)},
                "long_url": {"description": "The URL is over 64 KiB. The HTTP server refuses it, without a body."},
                "long_head": {"description": "The URL and the headers together are too long. There is no body."},
            },
            "securitySchemes": {
                "basic": {"type": "http", "scheme": "basic"},
                "keystone": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"},
            },
        },
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _schema(part: Field | Param) -> dict[str, Any]:
    """Of a field or a key, which may be null unless it is required."""
    schema = part.kind.definition if part.required else {"anyOf": [part.kind.definition, {"type": "null"}]}
    return schema | ({_SINCE: f"1.{part.since}"} if part.since > 1 else {})


def _object(parts: dict[str, Any]) -> dict[str, Any]:
    required = [name for name, part in parts.items() if part.required]
    return schemas.record({name: _schema(part) for name, part in parts.items()}) | {"required": required}


def _record(collection: Collection[Any]) -> dict[str, Any]:
    fields = {field.name: _schema(field) | {"readOnly": not field.write} for field in collection.fields}
    return {"type": "object", "properties": fields | dict.fromkeys(("links", *collection.links), _LINKS)}


def _operation(route: Route, path: str) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": "_".join([route.method.lower(), *re.findall(r"\w+", path)]),
        "tags": [route.path.split("/")[1] or "v1"],
        _SINCE: f"1.{route.since}",
        "parameters": [
            {"$ref": "#/components/parameters/version"},
            *({"name": name, "in": "path", "required": True, "schema": _TEXT} for name in re.findall(r"{(\w+)}", path)),
            *(
                {"name": name, "in": "query", "required": param.required, "schema": param.kind.definition}
                | {_SINCE: f"1.{max(param.since, route.since)}"}
                for name, param in (route.query or {}).items()
            ),
        ],
        "responses": {
            str(route.status): {"description": "Success", **_reply(route)},
            "414": {"$ref": "#/components/responses/long_url"},
            "431": {"$ref": "#/components/responses/long_head"},
            "default": {"$ref": "#/components/responses/error"},
        },
    }
    if route.of and "{" in path and route.method != "GET":
        operation["parameters"].append({"$ref": "#/components/parameters/if_match"})
    if route.rule:
        operation["x-policy-rule"] = f"baremetal:{route.rule}"
    if route.public:
        operation["security"] = []
    if route.body is not None:
        operation["requestBody"] = _json(_body(route))
    return operation


def _body(route: Route) -> dict[str, Any]:
    if isinstance(route.of, Collection) and route.handler == route.of.create:
        fields = {field.name: field for field in route.of.fields if field.write & Write.CREATE}
        return _object({**fields, **route.of.create_keys})
    return route.body.definition if isinstance(route.body, values.Kind) else _object(dict(route.body or {}))


def _reply(route: Route) -> dict[str, Any]:
    """Replies that no field table describes are any JSON."""
    collection = getattr(route.handler, "__self__", None)
    if route.status in (202, 204) or route.method == "DELETE":
        return {}
    if route.path.startswith(_NOT_JSON):
        return {"content": {"*/*": {}}}
    if not isinstance(collection, Collection):
        return _json({})
    record = {"$ref": f"#/components/schemas/{collection.record.__name__}"}
    if route.handler in (collection.index, collection.index_in_detail):
        return _json(schemas.record({collection.key: {"type": "array", "items": record}}, next=_TEXT))
    return _json(record if route.handler in (collection.show, collection.create, collection.update) else {})
