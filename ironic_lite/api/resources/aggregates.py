"""Aggregates of conductors, and pre-caching on them. Bodies and status codes are Nova's."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

import pecan
import sqlalchemy as sa
from oslo_utils import versionutils

from ironic_lite import clock, db, errors, identifiers, images, notifications, schemas
from ironic_lite.api import values
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route
from ironic_lite.db import conductors
from ironic_lite.objects.aggregates import (
    CACHED,
    DOWNLOADING,
    FAILED,
    QUEUED,
    RPC_VERSION,
    UNFINISHED,
    Aggregate,
    PrecachedImage,
    PrecacheRequest,
)
from ironic_lite.rpc import client

MOST_IMAGES = 100
# Nova's clients expect the list of aggregates in one piece.
MOST_AGGREGATES = 1000
MOST_UNFINISHED_REQUESTS = 100
MOST_STATUS_ROWS = 10_000
_ALL_HOSTS = {"id": 0, "uuid": "00000000-0000-0000-0000-000000000000", "name": "all"}
_NUMBER = re.compile(r"[0-9]{1,18}")


def _find(identifier: str) -> Aggregate:
    key: dict[str, Any] = {"name": identifier}
    if _NUMBER.fullmatch(identifier):
        key = {"id": int(identifier)}
    elif uuid := identifiers.uuid_or_none(identifier):
        key = {"uuid": uuid}
    if key.items() <= _ALL_HOSTS.items():
        return Aggregate.new(**_ALL_HOSTS, hosts=[known.hostname for known in conductors.everyone()])
    return Aggregate.get(**key)


class _Loader:
    """Finds the aggregate that a path names. Policy is asked first, so a refusal does not show which names exist."""

    def load(self, request: Request, identifier: str, rule: str | None = None) -> Aggregate:
        if rule:
            request.authorize(rule)
        return _find(identifier)


def _count(table: sa.Table) -> int:
    return int(db.query(sa.select(sa.func.count()).select_from(table))[0][0])


def _render(aggregate: Aggregate, without: tuple[str, ...] = ()) -> dict[str, Any]:
    zone = aggregate.availability_zone
    shown: dict[str, Any] = aggregate.values() | {
        "metadata": {"availability_zone": zone} if zone else {},
        "deleted": False,
        "deleted_at": None,
    }
    # Nova's times have no zone.
    shown |= {name: shown[name] and shown[name].isoformat() for name in ("created_at", "updated_at")}
    return {name: value for name, value in shown.items() if name not in without}


def _settings(request: Request) -> dict[str, Any]:
    given = request.payload["aggregate"]
    settings = {key: value and values.TEXT.parse(value.strip(), key) for key, value in given.items()}
    if (name := settings.get("name")) is not None:
        if name == _ALL_HOSTS["name"]:
            raise errors.Conflict('The host aggregate "all" is built in.')
        # In a path, each of these would be taken for something else.
        if re.fullmatch(r"[0-9]*|\.\.?|.*/.*|.*\.json", name) or identifiers.uuid_or_none(name):
            raise errors.Invalid(
                'The name of an aggregate must not be blank, a number, a UUID, "." or "..", '
                'contain "/", or end in ".json".'
            )
        if not name.isprintable():
            raise errors.Invalid("The name of an aggregate must be one line of printable text.")
    return settings


def _change(request: Request, found: Aggregate, action: str, change: Callable[[Aggregate], None]) -> dict[str, Any]:
    if found.id == _ALL_HOSTS["id"]:
        raise errors.Invalid('The host aggregate "all" is built in, and always holds every conductor.')

    def store(start: notifications.Start) -> Aggregate:
        aggregate = Aggregate.get(uuid=found.uuid, lock=True)
        change(aggregate)
        start(aggregate)
        (aggregate.delete if action == "delete" else aggregate.save)()
        return aggregate

    changed = notifications.report_change(action, store)
    request.tagged = None if action == "delete" else changed
    return {"aggregate": _render(changed)}


def index(request: Request) -> dict[str, Any]:
    return {"aggregates": [_render(aggregate) for aggregate in Aggregate.find()]}


def show(request: Request, aggregate: Aggregate) -> dict[str, Any]:
    return {"aggregate": _render(aggregate)}


def create(request: Request) -> dict[str, Any]:
    settings = _settings(request)

    def store(start: notifications.Start) -> Aggregate:
        if _count(Aggregate.table) >= MOST_AGGREGATES:
            raise errors.Conflict(f"There are {MOST_AGGREGATES} host aggregates, which is the limit. Delete one first.")
        aggregate = Aggregate.new(**settings)
        start(aggregate)
        aggregate.create()
        return aggregate

    aggregate = request.tagged = notifications.report_change("create", store)
    return {"aggregate": _render(aggregate, without=("hosts", "metadata"))}


def update(request: Request, found: Aggregate) -> dict[str, Any]:
    return _change(request, found, "update", lambda aggregate: aggregate.update(_settings(request)))


def delete(request: Request, found: Aggregate) -> pecan.Response:
    def require_empty(aggregate: Aggregate) -> None:
        if aggregate.hosts:
            raise errors.Invalid(f"The host aggregate {aggregate.name} still has hosts. Remove them first.")

    _change(request, found, "delete", require_empty)
    return pecan.Response(status=200, headerlist=[("Content-Length", "0")])


def act(request: Request, found: Aggregate) -> dict[str, Any]:
    if len(request.payload) != 1:
        raise errors.Invalid("The body must have one action: add_host or remove_host.")
    [(action, arguments)] = request.payload.items()
    host = arguments["host"]

    def add(aggregate: Aggregate) -> None:
        if host in aggregate.hosts:
            raise errors.Conflict(f"The host aggregate {aggregate.name} already has the host {host}.")
        if all(known.hostname != host for known in conductors.everyone()):
            raise errors.NotFound(f"There is no conductor {host}.")
        aggregate.hosts.append(host)

    def remove(aggregate: Aggregate) -> None:
        if host not in aggregate.hosts:
            raise errors.NotFound(f"The host aggregate {aggregate.name} has no host {host}.")
        aggregate.hosts.remove(host)

    return _change(request, found, "update", add if action == "add_host" else remove)


def cache_images(request: Request, aggregate: Aggregate) -> None:
    wanted = request.payload["cache"]
    sources: dict[str, images.Source] = {}
    for source in (images.Source(image["id"], image.get("checksum")) for image in wanted):
        if sources.setdefault(source.fingerprint, source) is not source:
            raise errors.Invalid(f"Image {source} is listed twice.")
    if _count(PrecacheRequest.table) >= MOST_UNFINISHED_REQUESTS:
        raise errors.Unavailable(f"{MOST_UNFINISHED_REQUESTS} pre-caching requests are unfinished. Try again later.")
    conductor = _check_on_a_conductor(aggregate, wanted)
    request_id = request.caller.request_id
    # There is a row for each image on each host. Building them here keeps the transaction short.
    queued = {"request_id": request_id, "status": QUEUED, "bytes_done": 0, "created_at": clock.now()}
    rows = [
        PrecachedImage.new(host=host, fingerprint=fingerprint, image=str(source), **queued).values()
        for host in aggregate.hosts
        for fingerprint, source in sources.items()
    ]
    for row in rows:
        del row["id"]

    def store() -> None:
        PrecacheRequest.new(
            request_id=request_id,
            aggregate={key: getattr(aggregate, key) for key in _ALL_HOSTS},
            images=wanted,
            hosts=aggregate.hosts,
            fence=0,
        ).create()
        if rows:
            db.execute(PrecachedImage.table.insert(), rows)

    db.transaction(store)
    # Conductors also find stored requests by themselves.
    with contextlib.suppress(errors.Error):
        client.for_conductor(conductor, timeout=2).start_precaching()


def _check_on_a_conductor(aggregate: Aggregate, wanted: list[dict[str, Any]]) -> conductors.Conductor:
    """Have a conductor check the images, and return it. The API may lack the login or the route to their servers."""
    capable = [
        known
        for known in conductors.everyone()
        if known.alive and versionutils.is_compatible(RPC_VERSION, known.rpc_version)
    ]
    capable.sort(key=lambda known: (known.hostname in aggregate.hosts, known.updated_at), reverse=True)
    for conductor in capable[:3]:
        with contextlib.suppress(errors.Unavailable):
            client.for_conductor(conductor).check_images(wanted=wanted)
            return conductor
    raise errors.Unavailable(f"No conductor with RPC version {RPC_VERSION} or later answers, to check the images.")


def _newest_rows(aggregate: Aggregate) -> list[PrecachedImage]:
    """One for each image on each host that has been asked for it."""
    column = PrecachedImage.table.c
    newest = sa.func.max(column.id)
    query = sa.select(newest).where(column.host.in_(aggregate.hosts)).group_by(column.host, column.fingerprint)
    ids = [row[0] for row in db.query(query.order_by(newest.desc()).limit(MOST_STATUS_ROWS))]
    return PrecachedImage.find(column.id.in_(ids))


def _alive_hosts() -> set[str]:
    return {known.hostname for known in conductors.everyone() if known.alive}


def image_status(request: Request, aggregate: Aggregate) -> dict[str, Any]:
    # One request has a bounded number of rows for each host.
    request_id, alive = request.query.get("request_id"), _alive_hosts()
    rows = _newest_rows(aggregate) if request_id is None else PrecachedImage.find(request_id=request_id)
    return {"images": [_render_row(row, alive) for row in sorted(rows, key=lambda row: row.host)]}


def image_coverage(request: Request, aggregate: Aggregate) -> dict[str, Any]:
    """Each image against all the aggregate's hosts. Unfinished images come first, and then the newest.

    Two URLs that differ in their query are two images, though their `id` is the same: it never shows a query.
    """
    by_image: dict[str, list[PrecachedImage]] = {}
    for row in sorted(_newest_rows(aggregate), key=lambda row: -row.id):
        by_image.setdefault(row.fingerprint, []).append(row)
    alive, shown = _alive_hosts(), list[dict[str, Any]]()
    for rows in by_image.values():
        copies = [_render_row(row, alive) for row in sorted(rows, key=lambda row: row.host)]
        shown.append(
            {
                "id": rows[0].image,
                "requested_at": rows[0].created_at,
                "unfinished": sum(copy["status"] in UNFINISHED for copy in copies),
                "cached": sum(copy["status"] == CACHED for copy in copies),
                "copies": copies,
                "hosts_not_asked": sorted(set(aggregate.hosts) - {row.host for row in rows}),
            }
        )
    return {"hosts": aggregate.hosts, "images": sorted(shown, key=lambda image: not image["unfinished"])}


def _render_row(row: PrecachedImage, alive: set[str]) -> dict[str, Any]:
    names = ("host", "status", "bytes_done", "bytes_total", "expires_at", "error")
    shown = {"id": row.image} | {name: getattr(row, name) for name in names}
    if row.status == DOWNLOADING and row.host not in alive:
        return shown | {"status": QUEUED, "bytes_done": 0}
    if row.status == CACHED and not (row.expires_at and row.expires_at > clock.now()):
        reason = "has expired" if row.expires_at else "has left the cache"
        return shown | {"status": FAILED, "bytes_done": 0, "error": f"The copy {reason}. Ask for it again."}
    return shown


def _body_key(schema: dict[str, Any], required: bool = True) -> Param:
    return Param(values.Kind(schema), required=required)


_NAME = {"type": "string", "minLength": 1, "maxLength": 255}
_ZONE = _NAME | {"type": ["string", "null"]}
_LOCATION = _NAME | {"maxLength": 8192}
_CREATE = {"aggregate": _body_key(schemas.record({"name": _NAME}, availability_zone=_ZONE))}
_UPDATE = {"aggregate": _body_key(schemas.record(name=_NAME, availability_zone=_ZONE) | {"minProperties": 1})}
_ACTIONS = dict.fromkeys(("add_host", "remove_host"), _body_key(schemas.record({"host": _NAME}), required=False))
_CACHE = {
    "type": "array",
    "minItems": 1,
    "maxItems": MOST_IMAGES,
    "items": schemas.record({"id": _LOCATION}, checksum=_LOCATION | {"type": ["string", "null"]}),
    "description": f"a list that is not empty, of at most {MOST_IMAGES} images",
}


def _item(method: str, suffix: str, handler: Callable[..., Any], rule: str, status: int = 200, **details: Any) -> Route:
    return Route(method, f"/os-aggregates/{{aggregate}}{suffix}", handler, rule, status, of=_Loader(), **details)


ROUTES = [
    Route("GET", "/os-aggregates", index, "aggregate:get"),
    Route("POST", "/os-aggregates", create, "aggregate:create", body=_CREATE),
    _item("GET", "", show, "aggregate:get"),
    _item("PUT", "", update, "aggregate:update", body=_UPDATE),
    _item("DELETE", "", delete, "aggregate:delete"),
    _item("POST", "/action", act, "aggregate:update", body=_ACTIONS),
    _item("POST", "/images", cache_images, "aggregate:cache_images", 202, body={"cache": _body_key(_CACHE)}),
    _item("GET", "/images", image_status, "aggregate:get", query={"request_id": Param(values.TEXT)}),
    _item("GET", "/coverage", image_coverage, "aggregate:get"),
]
