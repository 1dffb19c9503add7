"""Listing and counting the nodes that a selector selects."""

import collections
import heapq
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from ironic_lite import db, errors
from ironic_lite.api import paging, selecting, values
from ironic_lite.api.collection import FIELDS_PARAM, Collection
from ironic_lite.api.rendering import Row, View
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import Nodes
from ironic_lite.api.routing import Param, Route
from ironic_lite.api.versions import NEWEST
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.fleet import fields, selection, versions
from ironic_lite.fleet.fields import Field

MOST_ADDED_FIELDS = 32
# Counting keeps each different value in memory.
_LONGEST_COUNTED_VALUE = 255


class _FleetView(View):
    """A node's own fields, and beside them others that a selector knows, such as `firmware.bios`."""

    def __init__(
        self, resource: Collection[Any], request: Request, own: tuple[str, ...], added: dict[str, Field]
    ) -> None:
        super().__init__(resource, request, own, detail=False)
        self._added = added

    def of_rows(self, rows: Iterable[Row]) -> list[Row]:
        rows = list(rows)
        uuids = [row["uuid"] for row in rows]
        found = selection.values_of(list(self._added.values()), uuids, selecting.viewer(self._request))
        return [
            item | dict(itertools.zip_longest(self._added, found.get(uuid, ())))
            for uuid, item in zip(uuids, super().of_rows(rows), strict=True)
        ]


class _FleetNodes(Nodes):
    def conditions(self, request: Request) -> list[Any]:
        """Only the selector decides, so child nodes are listed too."""
        return []

    def listed(self, items: Iterable[Row]) -> list[Row]:
        """They stay dictionaries, because the overview adds to them."""
        return list(items)

    def view(self, request: Request, *, detail: bool) -> View:
        names = [name for name in request.query.get("fields", ()) if name != "links" and name not in self.links]
        added = {name: selecting.field(request, name) for name in names if name not in self.by_name}
        if not added:
            return super().view(request, detail=detail)
        if len(added) > MOST_ADDED_FIELDS:
            raise errors.Invalid(f"A list has at most {MOST_ADDED_FIELDS} fields that are not the node's own.")
        own = dict.fromkeys(self._field(request, name).name for name in names if name not in added)
        return _FleetView(self, request, tuple(own), added)


_FLEET_NODES = _FleetNodes()


def _page_size(request: Request) -> int:
    return int(min(request.query.get("limit") or CONF.api.max_limit, CONF.api.max_limit))


def _page_start(request: Request) -> int | None:
    """The id after which the page begins, or None if the page's nodes may be anywhere."""
    query = request.query
    if query.get("sort_key", "id") != "id" or query.get("sort_dir") == "desc":
        return None
    if "marker" not in query:
        return 0
    found = db.query(sa.select(nodes.c.id).where(nodes.c.uuid == query["marker"]))
    return found[0].id if found else None


def index(request: Request) -> dict[str, Any]:
    # This route has no microversions: it always offers every field.
    asked, request.version = request.version, NEWEST
    try:
        return _page(request)
    finally:
        request.version = asked


def _page(request: Request) -> dict[str, Any]:
    selector, viewer = selecting.selector(request, request.query.get("where")), selecting.viewer(request)
    if not selector.terms:
        return _FLEET_NODES.index(request)
    start = _page_start(request)
    selected: Iterator[int] = (node.id for node in selection.select(selector, viewer=viewer, after_id=start or 0))
    batch_size = None if start is None else _page_size(request)
    ids: list[int] = []
    while True:
        batch = list(itertools.islice(selected, batch_size))
        ids += batch
        # The ids are written into the statement: there may be more of them than a database takes as parameters.
        among = nodes.c.id.in_(sa.bindparam("selected", ids, expanding=True, literal_execute=True))
        page = _FLEET_NODES.index(request, among)
        # If a node has just been deleted, a page without a link would end the list too early.
        if "next" in page or len(batch) != batch_size:
            return page


def count(request: Request) -> dict[str, Any]:
    selector, viewer = selecting.selector(request, request.query.get("where")), selecting.viewer(request)
    if "by" not in request.query:
        return {"total": sum(1 for _ in selection.select(selector, viewer=viewer))}
    by = selecting.field(request, request.query["by"])
    total, counts = 0, collections.Counter[str | None]()
    for node in selection.select(selector, [by], viewer):
        total += 1
        texts = fields.as_texts(node.values[0])
        for text in texts:
            counts[text[:_LONGEST_COUNTED_VALUE]] += 1
        if not texts:
            counts[None] += 1
    largest = heapq.nlargest(_page_size(request), counts.items(), key=lambda item: item[1])
    largest.sort(key=lambda item: (-item[1], item[0] is None, versions.sort_key(item[0] or "")))
    return {
        "total": total,
        "by": by.name,
        "counts": [{"value": value, "count": size} for value, size in largest],
        "values_left_out": len(counts) - len(largest),
    }


_WHERE = {"where": Param(selecting.WHERE)}
_LIST_QUERY = {**_WHERE, **paging.PARAMS, "fields": Param(FIELDS_PARAM["fields"].kind), "detail": Param(values.BOOLEAN)}
_COUNT_QUERY = {**_WHERE, "by": Param(values.TEXT), "limit": paging.PARAMS["limit"]}
ROUTES = [
    Route("GET", "/fleet/nodes", index, None, query=_LIST_QUERY),
    Route("GET", "/fleet/counts", count, None, query=_COUNT_QUERY),
]
