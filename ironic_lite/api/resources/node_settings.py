"""A node's BIOS settings, firmware, boot mode, RAID target, indicators and virtual media."""

from collections.abc import Sequence
from typing import Any, NoReturn
from urllib.parse import quote

import pecan

from ironic_lite import errors, redaction
from ironic_lite.api import values
from ironic_lite.api.request import Request
from ironic_lite.api.resources.drivers import conductors_of
from ironic_lite.api.resources.node_management import manage
from ironic_lite.api.resources.node_states import accepted
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param, Route
from ironic_lite.db import attachments
from ironic_lite.objects import Node
from ironic_lite.rpc import client

_SETTING = ("name", "value")
_REGISTRY = (
    *("attribute_type", "allowable_values", "lower_bound", "upper_bound", "min_length", "max_length"),
    *("read_only", "reset_required", "unique"),
)
_VERSIONS = ("component", "initial_version", "current_version", "last_version_flashed")
_IDENTITY = ("vendor", "model", "serial_number")
_TIMES = ("created_at", "updated_at")


def _fields(request: Request, brief: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    chosen, detail = request.query.get("fields"), request.query.get("detail")
    if chosen and detail:
        raise errors.Invalid("A list has either detail or chosen fields, not both.")
    if unknown := set(chosen or ()) - {*known, *_TIMES}:
        raise errors.Invalid(f'There is no field "{min(unknown)}" in this API version. Known: {", ".join(known)}.')
    return chosen or (known if detail else brief)


def _render(entry: dict[str, Any], fields: Sequence[str]) -> dict[str, Any]:
    # Entries keep no times of their own, and clients expect the keys.
    return {field: entry.get(field) for field in fields} | dict.fromkeys(_TIMES)


def _setting(request: Request, node: Node, setting: dict[str, Any], fields: Sequence[str]) -> dict[str, Any]:
    shown = redaction.data({"name": setting["name"], "value": setting["value"]})["value"]
    links = request.links(f"nodes/{node.uuid}/bios/{quote(setting['name'], safe='')}")
    return _render(setting | {"value": None if shown is None else str(shown)}, fields) | {"links": links}


def list_bios(request: Request, node: Node) -> dict[str, Any]:
    fields = _fields(request, _SETTING, _SETTING + _REGISTRY)
    return {"bios": [_setting(request, node, each, fields) for each in attachments.get(node.uuid, "bios") or ()]}


def show_bios(request: Request, node: Node, name: str) -> dict[str, Any]:
    for setting in attachments.get(node.uuid, "bios") or ():
        if setting["name"] == name:
            return {name: _setting(request, node, setting, _SETTING + (_REGISTRY if request.version >= 74 else ()))}
    raise errors.NotFound(f'Node {node.label} has no BIOS setting "{name[:80]}".')


def list_firmware(request: Request, node: Node) -> dict[str, Any]:
    known = _VERSIONS + (_IDENTITY if request.version >= 114 else ())
    fields = _fields(request, known, known)
    return {"firmware": [_render(each, fields) for each in attachments.get(node.uuid, "firmware") or ()]}


def set_boot_mode(request: Request, node: Node) -> pecan.Response:
    client.for_node(node).set_boot_mode(node_uuid=node.uuid, mode=request.payload["target"])
    return accepted(request, node)


def set_secure_boot(request: Request, node: Node) -> pecan.Response:
    client.for_node(node).set_secure_boot(node_uuid=node.uuid, state=request.payload["target"])
    return accepted(request, node)


def set_raid(request: Request, node: Node) -> None:
    client.for_node(node).set_target_raid_config(node_uuid=node.uuid, config=request.payload)


def raid_properties(request: Request, driver: str) -> Any:
    return client.for_conductor(conductors_of(driver)[0]).get_raid_properties(driver=driver)


def list_indicators(request: Request, node: Node) -> dict[str, Any]:
    return {
        "indicators": [
            {
                "name": name,
                "component": name.rpartition("@")[2],
                **facts,
                "links": request.links(f"nodes/{node.uuid}/management/indicators/{quote(name, safe='@')}"),
            }
            for name, facts in manage(node, "get_supported_indicators").items()
        ]
    }


def _indicator(node: Node, name: str) -> Any:
    known = manage(node, "get_supported_indicators")
    if name not in known:
        raise errors.Invalid(f'Node {node.label} has no indicator "{name[:80]}". Known: {", ".join(known) or "none"}.')
    return known[name]


def get_indicator(request: Request, node: Node, name: str) -> dict[str, Any]:
    _indicator(node, name)
    return {"state": manage(node, "get_indicator_state", indicator=name)}


def set_indicator(request: Request, node: Node, name: str) -> None:
    facts, state = _indicator(node, name), request.payload["state"].lower()
    if facts["readonly"]:
        raise errors.Invalid(f'The indicator "{name}" can only be read.')
    if state not in facts["states"]:
        raise errors.Invalid(f'The state of the indicator "{name}" must be one of: {", ".join(facts["states"])}.')
    manage(node, "set_indicator_state", indicator=name, state=state)


def list_media(request: Request, node: Node) -> Any:
    return manage(node, "get_virtual_media")


def attach_media(request: Request, node: Node) -> None:
    body = request.payload
    cached = body.get("image_download_source") != "http" and body["image_url"].lower().startswith("http")
    client.for_node(node).attach_virtual_media(
        node_uuid=node.uuid, device_type=body["device_type"], image_url=body["image_url"], cached=cached
    )


def detach_media(request: Request, node: Node, device_type: str | None = None) -> None:
    named = _DEVICES.parse(device_type, "device type") if device_type else request.query.get("device_types")
    client.for_node(node).detach_virtual_media(node_uuid=node.uuid, device_types=named)


def put_media(request: Request, node: Node) -> NoReturn:
    """It has a route so that it is a 404 below 1.89, like the rest of the resource."""
    raise errors.MethodNotAllowed("Virtual media are attached with POST.")


def _listing(since: int) -> dict[str, Param]:
    return {"detail": Param(values.BOOLEAN, since), "fields": Param(values.comma_separated(values.TEXT), since)}


def _one(key: str, kind: values.Kind) -> dict[str, Param]:
    return {key: Param(kind, required=True)}


_DEVICE = values.one_of("cdrom", "disk", "floppy")
_DEVICES = values.comma_separated(_DEVICE)
_MEDIA_URL = values.matching(r"(?:https?|nfs|cifs|smb)://[!-~]{1,8000}", "an http, https, nfs, cifs or smb URL")
_ATTACH = {
    **_one("device_type", _DEVICE),
    **_one("image_url", _MEDIA_URL),
    "image_download_source": Param(values.one_of("http", "local", "swift")),
}
_MODE, _SWITCH = _one("target", values.one_of("uefi", "bios")), _one("target", values.BOOLEAN)
_BOOT: dict[str, Any] = {"since": 76, "policy_first": True}
_RAID: dict[str, Any] = {"since": 12, "too_old": errors.NotAcceptable}
# Indicators are documented from 1.63, but upstream answers at every version, and its test suite relies on that.
_LIGHTS = "/management/indicators"
ROUTES = [
    NODES.item("GET", "/bios", list_bios, "node:bios:get", since=40, query=_listing(74)),
    NODES.item("GET", "/bios/{setting}", show_bios, "node:bios:get", since=40),
    NODES.item("GET", "/firmware", list_firmware, "node:firmware:get", since=86, query=_listing(86)),
    NODES.item("PUT", "/states/boot_mode", set_boot_mode, "node:set_boot_mode", 202, body=_MODE, **_BOOT),
    NODES.item("PUT", "/states/secure_boot", set_secure_boot, "node:set_secure_boot", 202, body=_SWITCH, **_BOOT),
    NODES.item("PUT", "/states/raid", set_raid, "node:set_raid_state", 204, body=values.OBJECT, **_RAID),
    Route(
        "GET",
        "/drivers/{driver}/raid/logical_disk_properties",
        raid_properties,
        "driver:get_raid_logical_disk_properties",
        **_RAID,
    ),
    NODES.item("GET", _LIGHTS, list_indicators, "node:get_indicator_state"),
    NODES.item("GET", f"{_LIGHTS}/{{indicator}}", get_indicator, "node:get_indicator_state"),
    NODES.item(
        "PUT",
        f"{_LIGHTS}/{{indicator}}",
        set_indicator,
        "node:set_indicator_state",
        204,
        body=_one("state", values.TEXT),
    ),
    NODES.item("GET", "/vmedia", list_media, "node:vmedia:get", since=93),
    NODES.item("POST", "/vmedia", attach_media, "node:vmedia:attach", 204, since=89, body=_ATTACH),
    NODES.item("PUT", "/vmedia", put_media, "node:vmedia:attach", 405, since=89),
    NODES.item(
        "DELETE", "/vmedia", detach_media, "node:vmedia:detach", 204, since=89, query={"device_types": Param(_DEVICES)}
    ),
    NODES.item("DELETE", "/vmedia/{device_type}", detach_media, "node:vmedia:detach", 204, since=89),
]
