"""The event feed, in pages or as server-sent events."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import orjson
import pecan
import sqlalchemy as sa

from ironic_lite import clock, db, errors, identifiers
from ironic_lite.access import policy
from ironic_lite.api import app, values
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param, Route
from ironic_lite.conf import CONF
from ironic_lite.db.tables.outbox import outbox
from ironic_lite.notifications import bus, feed
from ironic_lite.objects import Node

LOG = logging.getLogger(__name__)

_CURSOR = values.integer(0, 2**63 - 1)
_TYPES = values.matching(
    r"[\w.*]{1,100}(, ?[\w.*]{1,100}){0,19}", 'up to 20 event types with commas, where "*" stands for any text'
)
_QUERY = {
    "after": Param(_CURSOR),
    "limit": Param(values.integer(1)),
    "event_type": Param(_TYPES),
    "node": Param(values.TEXT),
}
_GUARDED = [field for field in NODES.fields if field.read_rule]
_STREAM = "text/event-stream"
# Only a write shows that a reader has gone.
_LONGEST_SILENCE = 1.0
# A reader that comes back is authenticated again.
_LONGEST_STREAM = 300
# Under load, events gather for this long, so that streams do not run a query for each commit.
_SHORTEST_GAP = 0.05
# Pairs of a node and an event type. Past this, reading everything again is no slower.
_MOST_CHANGES = 2000


def _scope(request: Request) -> list[Any]:
    if request.may("notifications:list_all"):
        return []
    if not (project := request.caller.project_id):
        request.authorize("notifications:list_all")
    request.authorize("node:list")
    kinds = feed.of_type("baremetal.node.*")
    if request.may("port:list"):
        kinds |= feed.of_type("baremetal.port.*")
    return [(outbox.c.owner == project) | (outbox.c.lessee == project), kinds]


def _conditions(request: Request) -> list[Any]:
    conditions = _scope(request)
    if "event_type" in request.query:
        conditions.append(sa.or_(*map(feed.of_type, request.query["event_type"].split(","))))
    if (node := request.query.get("node")) is not None:
        # A UUID is not looked up: the node may be gone, or yet to come.
        uuid = identifiers.uuid_or_none(node) or Node.get(*NODES.scope(request), name=node).uuid
        conditions.append(outbox.c.node_uuid == uuid)
    return conditions


def _render(request: Request, event: dict[str, Any]) -> dict[str, Any]:
    if policy.applies() and event["event_type"].startswith("baremetal.node."):
        data, target = event["payload"]["ironic_object.data"], NODES.target(event)
        for field in _GUARDED:
            if field.name in data and not request.may(str(field.read_rule), target):
                del data[field.name]
        if "bmc_error" in data and not request.may("node:get:last_error", target):
            del data["bmc_error"]
    return {"sequence": event["sequence"], **bus.envelope(event)}


def index(request: Request) -> pecan.Response:
    conditions, after = _conditions(request), request.query.get("after")
    limit = min(request.query.get("limit", CONF.api.max_limit), CONF.api.max_limit)
    if _STREAM not in request.environ.get("HTTP_ACCEPT", "").lower():
        events, cursor = feed.read(after, limit, *conditions)
        response = app.json_response({"notifications": [_render(request, event) for event in events]})
        response.headerlist.append(("Notifications-Cursor", str(cursor)))
        return response
    if resumed := request.environ.get("HTTP_LAST_EVENT_ID"):
        after = _CURSOR.parse(resumed, "Last-Event-ID")
    stream = _stream(request, after, limit, conditions)
    # Up to its first yield it can still refuse with a status; from there on, closing it frees its place.
    next(stream)
    headers = [("Content-Type", _STREAM), ("Cache-Control", "no-store"), ("X-Accel-Buffering", "no")]
    return pecan.Response(headerlist=headers, app_iter=stream)


@cache
def _places() -> threading.Semaphore:
    return threading.Semaphore(CONF.notifications.max_streams)


def _stream(request: Request, after: int | None, limit: int, conditions: list[Any]) -> Iterator[bytes]:
    places = _places()
    if not places.acquire(blocking=False):
        raise errors.Unavailable("Too many event streams are open (max_streams). Try again, or read pages.")
    try:
        seen = feed.COMMITS.count
        page = feed.Page([], feed.bounds()[1]) if after is None else feed.read(after, limit, *conditions)
        yield b""
        ends, speak_by = time.monotonic() + _LONGEST_STREAM, 0.0
        while (now := time.monotonic()) < ends:
            if page.events or now >= speak_by:
                yield _frames(request, page)
                speak_by = now + _LONGEST_SILENCE
            if len(page.events) < limit:
                time.sleep(_SHORTEST_GAP)
            # A page with events may have been cut short by its size.
            if not page.events:
                feed.COMMITS.wait(seen)
            seen = feed.COMMITS.count
            try:
                page = feed.read(page.cursor, limit, *conditions)
            except (errors.Gone, *db.DatabaseError) as error:
                # The reader learns the reason, with its status, when it comes back.
                LOG.warning("An event stream ends: %s", error)
                return
    finally:
        places.release()


def _frames(request: Request, page: feed.Page) -> bytes:
    """The last frame has no data. It moves the reader's cursor past the events that it does not get."""
    frames = (b"id: %d\ndata: %b\n\n" % (one["sequence"], orjson.dumps(_render(request, one))) for one in page.events)
    return b"".join(frames) + b"id: %d\n\n" % page.cursor


def changes(request: Request) -> dict[str, Any]:
    """What has had events since a cursor, for a client that reads the resources again and wants no payloads.

    It answers at once and so holds no connection, of which a browser has only six for all its windows.
    """
    scope, after = _scope(request), request.query.get("after")
    removed, newest = feed.bounds()
    rows: Sequence[sa.Row[Any]] = ()
    is_complete = False
    if after is not None and removed <= after <= newest:
        since = sa.select(outbox.c.node_uuid, outbox.c.event_type).where(feed.sequence().between(after + 1, newest))
        rows = db.query(since.where(*scope).distinct().limit(_MOST_CHANGES))
        # Asked again: events may have been removed meanwhile.
        is_complete = len(rows) < _MOST_CHANGES and feed.bounds()[0] <= after
    return {
        "cursor": newest,
        "time": clock.now(),
        "complete": is_complete,
        "nodes": sorted({row.node_uuid for row in rows if row.node_uuid}),
        "resources": sorted({row.event_type.split(".")[1] for row in rows}),
    }


ROUTES = [
    Route("GET", "/notifications", index, None, query=_QUERY),
    Route("GET", "/fleet/changes", changes, "node:list", query={"after": Param(_CURSOR)}),
]
