"""Baselines: the firmware and BIOS settings that a selection of servers should have, and their drift from that."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from ironic_lite import clock, errors, images, redaction, schemas
from ironic_lite.access import policy
from ironic_lite.api import paging, selecting, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param
from ironic_lite.conf import CONF
from ironic_lite.db.tables.baselines import baselines
from ironic_lite.fleet import drift, fields, selection
from ironic_lite.objects.baselines import Baseline

MOST_IMAGES = 32
MOST_SETTINGS = 1000

# The stored name of a fact, such as "firmware.bios", has at most 255 characters.
_KEY = {"type": "string", "minLength": 1, "maxLength": 240}
_LOCATION = {"type": "string", "minLength": 1, "maxLength": 8192}
_IMAGE = schemas.record(
    {
        "component": _KEY,
        "version": _KEY | {"description": 'text, such as "2.10": as a number that would be 2.1'},
        "url": _LOCATION,
    },
    checksum=_LOCATION,
    wait={"type": "integer", "minimum": 0, "maximum": 86400},
    allow_newer={"type": "boolean"},
)
_FIRMWARE = values.Kind({"type": "array", "maxItems": MOST_IMAGES, "items": _IMAGE})
_BIOS = values.Kind(
    {
        "type": "object",
        "maxProperties": MOST_SETTINGS,
        "propertyNames": _KEY,
        "additionalProperties": {"type": ["string", "integer", "boolean"], "maxLength": 255},
    }
)


class Baselines(Collection[Baseline]):
    record = Baseline
    path = "/baselines"
    key = "baselines"
    rule = "baseline"
    names_since = 1
    fields = (
        *IDENTITY,
        Field("name", values.NAME, write=Write.ALWAYS, required=True, brief=True),
        Field("description", values.TEXT, write=Write.ALWAYS, brief=True),
        Field("where", selecting.WHERE, write=Write.ALWAYS, required=True, brief=True),
        Field("firmware", _FIRMWARE, write=Write.ALWAYS, brief=True, secret=True),
        Field("bios", _BIOS, write=Write.ALWAYS, brief=True),
        Field("owner", values.TEXT, write=Write.ALWAYS, write_rule="baseline:update:owner"),
        Field("extra", values.OBJECT, write=Write.ALWAYS),
    )

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {"baseline.owner": row["owner"]}

    def owned_by(self, project: str) -> Any:
        return baselines.c.owner == project

    def before_create(self, request: Request, record: Baseline) -> None:
        super().before_create(request, record)
        if policy.applies() and request.caller.system_scope != "all":
            project = request.caller.project_id
            if not project or record.owner not in (None, project):
                raise errors.Invalid("Without system scope, a baseline belongs to the caller's project.")
            record.owner = project

    def check_values(self, given: Mapping[str, Any]) -> None:
        # To a JSON Schema, 5.0 is an integer.
        numbers = [*given.get("bios", {}).values(), *(image.get("wait") for image in given.get("firmware", ()))]
        if any(isinstance(number, float) for number in numbers):
            raise errors.Invalid("A number in a baseline must be written without a decimal point.")
        components = [image["component"] for image in given.get("firmware", ())]
        if repeated := [name for name in components if components.count(name) > 1]:
            raise errors.Invalid(f'The firmware component "{repeated[0]}" is listed twice.')
        for image in given.get("firmware", ()):
            _check_image(image)
        for name in (*components, *given.get("bios", ())):
            if not name.isprintable():
                raise errors.Invalid("The name of a component or of a BIOS setting must be one line of printable text.")
        for name in given.get("bios", ()):
            if redaction.is_secret_name(name):
                raise errors.Invalid(
                    f'The BIOS setting "{name}" may hold a secret. Those are not kept, so a baseline cannot compare '
                    "them. Set it with a rollout of the step bios.apply_configuration."
                )

    def check(self, request: Request, record: Baseline, changed: set[str]) -> None:
        if not record.firmware and not record.bios:
            raise errors.Invalid('A baseline needs "firmware", "bios" or both.')
        if "where" in changed:
            selecting.selector(request, record.where)


def _check_image(image: Mapping[str, Any]) -> None:
    url, checksum = image["url"].strip(), image.get("checksum")
    if redaction.MASK in url or redaction.MASK in (checksum or ""):
        raise errors.Invalid(f'The image of "{image["component"]}" has a masked secret in its URL. Give the real one.')
    # Only a conductor knows which of its files are open, so it judges those when the step starts.
    if not any(location.strip().lower().startswith("file:") for location in (url, checksum or "")):
        images.Source(url, checksum).validate(require_checksum=False)


def _narrowed(baseline: Baseline, where: str | None) -> str:
    return baseline.where if where is None else f"{baseline.where},{where}"


def _needed_fields(request: Request, wanted: drift.Wanted) -> list[fields.Field]:
    """One field of each fact that the baseline compares. It refuses a caller who may not read them."""
    return [selecting.field(request, f"{fact}.any") for fact in wanted.keys_by_fact()]


def for_rollout(request: Request, identifier: str, where: str | None) -> tuple[str, dict[str, Any]]:
    """The selector for a rollout of this baseline, and the copy of the baseline that the rollout keeps."""
    baseline = BASELINES.load_reference(request, identifier, "baseline:use")
    _needed_fields(request, drift.Wanted.of(baseline.wanted()))
    return _narrowed(baseline, where), baseline.wanted()


def _drift_rows(request: Request, baseline: Baseline, after_id: int) -> Iterator[dict[str, Any]]:
    wanted, viewer = drift.Wanted.of(baseline.wanted()), selecting.viewer(request)
    read_checks = list(filter(None, map(viewer.read_check, _needed_fields(request, wanted))))
    selector = selecting.selector(request, _narrowed(baseline, request.query.get("where")))
    selected, now = selection.select(selector, viewer=viewer, after_id=after_id), clock.now()
    not_before = clock.after(-request.query["max_age"]) if "max_age" in request.query else None
    while batch := {node.uuid: node for node in itertools.islice(selected, drift.NODES_IN_QUERY)}:
        for uuid, known in drift.read_known(wanted, batch):
            node = batch[uuid]
            may_read = all(check(node.owner, node.lessee) for check in read_checks)
            found = drift.compare(wanted, known if may_read else drift.Known(), not_before)
            yield {
                "id": node.id,
                "uuid": uuid,
                "name": node.name,
                "status": found.status,
                "differences": [
                    {"field": each.name, "wanted": each.wanted, "found": each.found} for each in found.differences
                ],
                "reason": found.reason if may_read else "The policy withholds its facts from you.",
                "read_at": found.read_at,
                "age_seconds": found.read_at and max(int((now - found.read_at).total_seconds()), 0),
            }


def report_drift(request: Request, baseline: Baseline) -> dict[str, Any]:
    """The first page also counts all the nodes. Later ones do not, as each would have to read the whole selection."""
    query = request.query
    limit = min(query.get("limit") or CONF.api.max_limit, CONF.api.max_limit)
    after_id = query.get("cursor") or (NODES.load(request, query["marker"]).id if "marker" in query else 0)
    counts, page = dict.fromkeys(drift.Status, 0), list[dict[str, Any]]()
    for row in _drift_rows(request, baseline, after_id):
        counts[row["status"]] += 1
        if len(page) < limit and query.get("status") in (None, row["status"]):
            page.append(row)
        if len(page) == limit and after_id:
            break
    reply: dict[str, Any] = {"nodes": page}
    if not after_id:
        reply["counts"] = {status.value: count for status, count in counts.items()}
    if len(page) == limit:
        following = dict(request.raw_query()) | {"marker": page[-1]["uuid"], "cursor": page[-1]["id"]}
        reply["next"] = f"{request.base}/v1/baselines/{baseline.uuid}/drift?{urlencode(following)}"
    for row in page:
        del row["id"]
    return reply


BASELINES = Baselines()
_DRIFT_QUERY = {
    "where": Param(selecting.WHERE),
    "status": Param(values.one_of(*(status.value for status in drift.Status))),
    "max_age": Param(values.integer(0)),
    "limit": paging.PARAMS["limit"],
    "marker": paging.PARAMS["marker"],
    # In `next` links only: where the marker stood, in case its node is deleted before the next page.
    "cursor": Param(values.integer(1, 2**62)),
}
ROUTES = [
    *BASELINES.routes(detail_path=False),
    BASELINES.item("GET", "/drift", report_drift, "baseline:get", query=_DRIFT_QUERY),
]
