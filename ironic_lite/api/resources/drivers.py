"""The drivers that living conductors serve."""

from typing import Any

from ironic_lite import errors
from ironic_lite.api import node_fields, values
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route
from ironic_lite.composition import Offer
from ironic_lite.db.conductors import Conductor
from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.rpc import client
from ironic_lite.rpc.ring import Ring


def _serving() -> dict[str, list[Conductor]]:
    found: dict[str, list[Conductor]] = {}
    for conductor in Ring.current(fresh=True).alive.values():
        for name in conductor.drivers:
            found.setdefault(name, []).append(conductor)
    return dict(sorted(found.items()))


def conductors_of(name: str) -> list[Conductor]:
    serving = _serving()
    if name not in serving:
        raise errors.NotFound(f'No running conductor has the driver "{name[:80]}". Enabled: {", ".join(serving)}.')
    return serving[name]


def _type(name: str, conductors: list[Conductor]) -> str:
    return "dynamic" if name in conductors[0].offers else "classic"


def _render(request: Request, name: str, conductors: list[Conductor], *, detail: bool) -> dict[str, Any]:
    item: dict[str, Any] = {"name": name, "hosts": [conductor.hostname for conductor in conductors]}
    if request.version >= 14:
        item["properties"] = request.links(f"drivers/{name}/properties")
    if request.version >= 30:
        item["type"] = _type(name, conductors)
    wanted = request.query.get("fields")
    for kind in INTERFACE_KINDS if request.version >= 30 and (detail or wanted) else ():
        if node_fields.interface_since(kind) <= max(request.version, 31):
            offers = [known.offers[name].get(kind, Offer()) for known in conductors if name in known.offers]
            enabled = sorted({interface for offer in offers for interface in offer.enabled})
            item[f"default_{kind}_interface"] = offers[0].default if offers else None
            item[f"enabled_{kind}_interfaces"] = enabled if offers else None
    if wanted:
        if unknown := set(wanted) - item.keys() - {"links"}:
            raise errors.Invalid(f'A driver has no field "{min(unknown)}".')
        item = {field: value for field, value in item.items() if field in wanted}
    return item | {"links": request.links(f"drivers/{name}")}


def index(request: Request) -> dict[str, Any]:
    detail, wanted_type = request.query.get("detail", False), request.query.get("type")
    if detail and "fields" in request.query:
        raise errors.Invalid("A list has either detail or chosen fields, not both.")
    return {
        "drivers": [
            _render(request, name, conductors, detail=detail)
            for name, conductors in _serving().items()
            if wanted_type in (None, _type(name, conductors))
        ]
    }


def show(request: Request, name: str) -> dict[str, Any]:
    return _render(request, name, conductors_of(name), detail=True)


def properties(request: Request, name: str) -> Any:
    return client.for_conductor(conductors_of(name)[0]).get_driver_properties(driver=name)


_FIELDS = {"fields": Param(values.comma_separated(values.TEXT), since=77)}
_LIST = {
    "type": Param(values.one_of("classic", "dynamic"), since=30),
    "detail": Param(values.BOOLEAN, since=30),
}
ROUTES = [
    Route("GET", "/drivers", index, "driver:get", query=_LIST | _FIELDS),
    Route("GET", "/drivers/{driver}", show, "driver:get", query=_FIELDS),
    Route("GET", "/drivers/{driver}/properties", properties, "driver:get_properties"),
]
