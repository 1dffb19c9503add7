"""The conductors that have registered, alive or not."""

from typing import Any
from urllib.parse import quote, urlencode

from ironic_lite import errors
from ironic_lite.api import paging, values
from ironic_lite.api.collection import FIELDS_PARAM
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route
from ironic_lite.conf import CONF
from ironic_lite.db import conductors

_BRIEF = ("hostname", "conductor_group", "alive")
_DETAIL = (*_BRIEF, "drivers", "created_at", "updated_at")


def _render(request: Request, conductor: conductors.Conductor, *, detail: bool) -> dict[str, Any]:
    names = request.query.get("fields") or (_DETAIL if detail else _BRIEF)
    if unknown := set(names) - {*_DETAIL, "links"}:
        raise errors.Invalid(f'A conductor has no field "{min(unknown)}".')
    links = request.links(f"conductors/{quote(conductor.hostname)}")
    return {name: getattr(conductor, name) for name in names if name != "links"} | {"links": links}


def _named(hostname: str, everyone: list[conductors.Conductor]) -> conductors.Conductor:
    found = next((conductor for conductor in everyone if conductor.hostname == hostname), None)
    if found is None:
        raise errors.NotFound(f"There is no conductor {hostname[:255]}.")
    return found


def index(request: Request) -> dict[str, Any]:
    query = request.query
    key = query.get("sort_key", "id").replace("id", "created_at")
    everyone = sorted(
        conductors.everyone(), key=lambda known: getattr(known, key), reverse=query.get("sort_dir") == "desc"
    )
    start = everyone.index(_named(query["marker"], everyone)) + 1 if "marker" in query else 0
    limit = min(query.get("limit") or CONF.api.max_limit, CONF.api.max_limit)
    page = everyone[start : start + limit]
    reply: dict[str, Any] = {
        "conductors": [_render(request, known, detail=query.get("detail", False)) for known in page]
    }
    if len(page) == limit:
        reply["next"] = (
            f"{request.base}/v1/conductors?{urlencode(dict(request.raw_query()) | {'marker': page[-1].hostname})}"
        )
    return reply


def show(request: Request, hostname: str) -> dict[str, Any]:
    return _render(request, _named(hostname, conductors.everyone()), detail=True)


_LIST = {
    "limit": paging.PARAMS["limit"],
    "sort_dir": paging.PARAMS["sort_dir"],
    "sort_key": Param(values.one_of("id", *_BRIEF, "created_at", "updated_at")),
    "marker": Param(values.TEXT),
    "detail": Param(values.BOOLEAN),
}
ROUTES = [
    Route("GET", "/conductors", index, "conductor:get", since=49, query=_LIST | FIELDS_PARAM),
    Route("GET", "/conductors/{hostname}", show, "conductor:get", since=49, query=FIELDS_PARAM),
]
