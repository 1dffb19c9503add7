"""Reading a BMC's Redfish tree into a recording: a JSON object from each path to its document."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import ironic_lite
from ironic_lite import errors
from ironic_lite.cli.bmc import check_redfish
from ironic_lite.cli.bmc.dry_run import LimitReached
from ironic_lite.cli.bmc.read_only import ReadOnlySession
from ironic_lite.drivers.redfish import faults, transport
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import ROOT, Document, canonical, objects, text

# The entry that describes the recording itself. It has the form of a resource, so that a replay needs no exception.
ABOUT = "/ironic-lite/recording"

# Private, endless or the same on every BMC. Whatever of these the driver reads is recorded all the same.
_LEFT_OUT = re.compile(
    r"/(accountservice|accounts|sessions|eventservice|telemetryservice|licenseservice|jsonschemas|schemas|schemastore"
    r"|registries|registrystore|logservices|logs|entries|securebootdatabases|actions|sse|odata|\$metadata"
    r"|\w*(certificate|licenses|keys)\w*)(/|$)"
)
_NEXT_PAGE = ("Members@odata.nextLink", "@odata.nextLink")
_LINK_KEYS = ("@odata.id", "href", "@Redfish.ActionInfo", "DataSourceUri", *_NEXT_PAGE)
_MAX_SILENCES_IN_A_ROW = 3


@dataclass(frozen=True)
class Recording:
    documents: dict[str, Document]
    # Why it ended before every link was followed.
    cut_short: str | None


def record(session: ReadOnlySession, driver_info: dict[str, Any]) -> Recording:
    cut_short = None
    try:
        # Systems that cannot be read are worth a report. A BMC that is silent or refuses the login is not.
        with suppress(faults.Refused, errors.Unsupported):
            check_redfish.system_paths(session, driver_info)
        Client(session.login).get(ROOT)
    except faults.Busy as error:
        if error.reply is None or ROOT not in session.answers:
            raise
    try:
        # What the driver reads comes first, so that a recording which reaches a limit still holds it.
        # A BMC on which the driver fails, or even crashes, is the one that most needs recording.
        with suppress(Exception):
            list(check_redfish.check(session, driver_info))
        _follow_links(session)
    except (LimitReached, errors.BMCError) as error:
        cut_short = str(error)
    origin = session.login.origin
    documents = {
        unquote(target): _with_local_links(origin, _whole_resource(session, target))
        for target, reply in session.answers.items()
        if reply.document and "?" not in target
    }
    unread = {unquote(target): str(error) for target, error in session.failures.items()}
    about = {"Version": ironic_lite.__version__, "CutShort": cut_short, "Unread": unread}
    return Recording({ABOUT: about, **documents}, cut_short)


def _follow_links(session: ReadOnlySession) -> None:
    """Breadth first. One BMC spells a link in several ways, and each resource is read once."""
    client = Client(session.login)
    waiting = deque([ROOT, *session.answers])
    seen = {canonical(target) for target in (*waiting, *session.failures)}
    silences = 0
    while waiting:
        try:
            document, silences = client.read(waiting.popleft()).document, 0
        except errors.BMCError as error:
            is_silent = isinstance(error, faults.Busy) and error.reply is None
            silences += is_silent or isinstance(error, errors.BMCLoginRefused)
            if silences >= _MAX_SILENCES_IN_A_ROW:
                raise
            continue
        for link in _links(document):
            target = _target(session.login.origin, link)
            if target and (name := canonical(target)) not in seen and _is_wanted(name):
                seen.add(name)
                waiting.append(target)


def _is_wanted(name: str) -> bool:
    path = name.partition("?")[0]
    return path.startswith("/redfish/") and not _LEFT_OUT.search(path)


def _links(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from filter(None, (text(value, key) for key in _LINK_KEYS))
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _links(inner)


def _target(origin: str, link: str) -> str | None:
    """None for a link that leads off the BMC."""
    try:
        return transport.target_of(origin, link)
    except faults.Refused:
        return None


def _whole_resource(session: ReadOnlySession, target: str) -> Document:
    """With all the pages of a collection, and the Allow header, by which the driver refuses some writes."""
    reply = session.answers[target]
    document = {key: value for key, value in reply.document.items() if key not in _NEXT_PAGE}
    page, pages = reply.document, {target}
    while link := text(page, _NEXT_PAGE[0]) or text(page, _NEXT_PAGE[1]):
        following = _target(session.login.origin, link)
        if following is None or following in pages or following not in session.answers:
            break
        pages.add(following)
        page = session.answers[following].document
        document["Members"] = objects(document, "Members") + objects(page, "Members")
    return document | ({"@allow": reply.headers["allow"]} if "allow" in reply.headers else {})


def _with_local_links(origin: str, value: Any) -> Any:
    """A link that names the BMC's own address becomes a path, since a replay has another address."""
    if isinstance(value, dict):
        return {key: _with_local_links(origin, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_local_links(origin, inner) for inner in value]
    if isinstance(value, str) and value.startswith(("http://", "https://")) and (target := _target(origin, value)):
        return f"{target}#{fragment}" if (fragment := urlsplit(value).fragment) else target
    return value
