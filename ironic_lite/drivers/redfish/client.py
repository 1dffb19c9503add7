"""The resources of one system on a BMC, as plain JSON. It knows no node.

A passing fault is tried again here only for a moment. Longer waits are the conductor's, which holds no thread for them.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NoReturn
from urllib.parse import unquote

import jsonpointer

from ironic_lite import errors
from ironic_lite.caching import cached_property
from ironic_lite.conf import CONF
from ironic_lite.drivers.redfish import faults, session, transport
from ironic_lite.drivers.redfish.documents import ROOT, Document, Reply, canonical, dig, identifier, link, section, text
from ironic_lite.workers import waiting_for_hardware

_PAUSES = (0.02, 0.08, 0.3, 0.6, 1.0)
# Once a call has paused for this long, each of its requests gets only the two shortest pauses.
_PAUSE_BUDGET = 2.0
# A BMC needs a moment to show an action whose answer was an error, or was lost.
_SECONDS_TO_SHOW_AFTER_ERROR = 0.3
_SECONDS_TO_SHOW_AFTER_LOSS = 0.9
_MAX_PAGES = 100
_MAX_MEMBERS = 2000

# Reads the state, and says whether a change has been made; None if the state does not tell.
Check = Callable[[], bool | None]


class Client:
    """For the length of one call: `system` is read once. Without `system_path`, the BMC must have one system."""

    def __init__(self, login: session.Login, system_path: str | None = None) -> None:
        self.login = login
        self.name = f"The BMC at {login.origin}"
        self._system_path = system_path
        self._paused = 0.0

    def lacks(self, feature: str) -> NoReturn:
        raise errors.Unsupported(f"{self.name} does not offer {feature}.")

    @waiting_for_hardware()
    def pause(self, seconds: float) -> None:
        self._paused += seconds
        time.sleep(seconds)

    def pauses(self) -> Iterator[float]:
        return iter(_PAUSES if self._paused < _PAUSE_BUDGET else _PAUSES[:2])

    def read(self, path: str) -> Reply:
        pauses = self.pauses()
        while True:
            try:
                with session.using(self.login) as shared:
                    return shared.request("GET", path, None, {}, CONF.redfish.read_timeout)
            except faults.Busy as error:
                if isinstance(error, faults.TimedOut) or (pause := next(pauses, None)) is None:
                    raise
            self.pause(pause)

    def get(self, path: str) -> Document:
        """The resource, with its ETag and Allow headers as "@odata.etag" and "@allow"."""
        reply, fragment = self.read(path), unquote(path.partition("#")[2])
        document = reply.document
        if fragment.startswith("/"):
            document = _part_of(document, fragment)
        if not document:
            raise faults.Malformed(f"{self.name} answered GET {path[:200]} with no Redfish resource.")
        etag = reply.headers.get("etag") or text(document, "@odata.etag")
        return document | {"@odata.id": path, "@odata.etag": etag, "@allow": reply.headers.get("allow")}

    def get_if_readable(self, path: str | None, gaps: list[str] | None = None) -> Document:
        """For a resource that is not essential: empty if it is refused or broken, with the reason in `gaps`."""
        if not path:
            return {}
        try:
            return self.get(path)
        except faults.Refused as error:
            return _gap(gaps, error)
        except faults.Busy as error:
            if error.reply is None:
                raise
        # Many BMCs have a resource that always gives a server error. If the system cannot be read either, it is the
        # whole BMC that is busy, and this raises.
        self.follow(self.system)
        try:
            return self.get(path)
        except (faults.Busy, faults.Refused) as error:
            if isinstance(error, faults.Busy) and error.reply is None:
                raise
            return _gap(gaps, error)

    def follow(self, document: Document, *keys: str) -> Document:
        """The resource that is linked under these keys; with none, `document` as it is now."""
        return self.get(link(document, *keys) or self.lacks(keys[-1]))

    def paths(self, document: Document, *keys: str, read: Callable[[str], Document] | None = None) -> list[str]:
        """Of the members under these keys: a list of links, a link to one resource, or a collection with its pages."""
        found = dig(document, *keys)
        if isinstance(found, list):
            return self._bounded([*filter(None, map(link, found))], keys[-1])
        first = link(found)
        if not first:
            # A collection that is embedded, and has no address of its own.
            return self.paths(found, "Members") if isinstance(dig(found, "Members"), list) else []
        paths: list[str] = []
        following: str | None = first
        for _ in range(_MAX_PAGES):
            if not following:
                return list(dict.fromkeys(paths))
            page = (read or self.get)(following)
            if _is_single_resource(page):
                return [first]
            if not isinstance(page.get("Members") or [], list):
                raise faults.Malformed(f"{self.name} gave members of {first[:200]} that are not a list.")
            paths = self._bounded([*paths, *filter(None, map(link, page.get("Members") or ()))], first)
            following = text(page, "Members@odata.nextLink") or text(page, "@odata.nextLink")
        raise faults.Malformed(f"{self.name} gave more than {_MAX_PAGES} pages of {first[:200]}.")

    def _bounded(self, paths: list[str], name: str) -> list[str]:
        if len(paths) > _MAX_MEMBERS:
            raise faults.Malformed(f"{self.name} gave more than {_MAX_MEMBERS} members of {name[:200]}.")
        return paths

    def members(self, document: Document, *keys: str) -> Iterator[Document]:
        return map(self.get, self.paths(document, *keys))

    def readable_members(self, document: Document, *keys: str, gaps: list[str] | None = None) -> list[Document]:
        def read(path: str) -> Document:
            return self.get_if_readable(path, gaps)

        return list(filter(None, map(read, self.paths(document, *keys, read=read))))

    def send(
        self, method: str, path: str, body: transport.Body = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """Ask for a change, once."""
        is_upload = isinstance(body, transport.Upload)
        seconds = CONF.redfish.upload_timeout if is_upload else CONF.redfish.action_timeout
        with session.using(self.login) as shared:
            return shared.request(method, path, body, headers or {}, seconds)

    def send_patch(self, resource: Document, changes: Document) -> Reply:
        """BMCs differ in the ETag that they take back: as they gave it, in its strong form, or none."""
        path, etag = resource["@odata.id"], text(resource, "@odata.etag")
        for tag in dict.fromkeys((etag, etag.removeprefix("W/"))) if etag and etag.strip('W/"') else ():
            try:
                return self.send("PATCH", path, changes, {"If-Match": tag})
            except faults.Refused as error:
                if error.code != 412:
                    raise
        try:
            return self.send("PATCH", path, changes)
        except faults.Refused as error:
            if error.code not in (412, 428):
                raise
        # This BMC demands an ETag, and ours was missing or out of date.
        return self.send("PATCH", path, changes, {"If-Match": text(self.get(path), "@odata.etag") or "*"})

    def change(self, send: Callable[[], Reply], is_done: Check | None = None) -> Reply | None:
        """Call `send`, and again after a passing fault if it was not carried out. None if only the state showed it."""
        paused_before, pauses = self._paused, self.pauses()
        while True:
            try:
                return send()
            except faults.Busy as error:
                if self._was_carried_out(error, is_done):
                    return None
                pause = next(pauses, None)
                if isinstance(error, faults.TimedOut) or pause is None or self._paused - paused_before > _PAUSE_BUDGET:
                    raise
                if not error.maybe_done:
                    self.pause(pause)

    def _was_carried_out(self, error: faults.Busy, is_done: Check | None) -> bool:
        if not error.maybe_done:
            # A refusal may mean that the change has come about by itself.
            return bool(error.reply and is_done and is_done())
        done = is_done() if is_done else None
        if is_done and not done:
            self.pause(_SECONDS_TO_SHOW_AFTER_ERROR if error.reply else _SECONDS_TO_SHOW_AFTER_LOSS)
            done = is_done()
        if done is None:
            raise faults.OutcomeUnknown(f"{error} It may have carried the action out, so that was not sent again.")
        return done

    def patch(self, resource: Document, changes: Document) -> None:
        values = {key: value for key, value in changes.items() if not key.startswith("@")}
        self.change(lambda: self.send_patch(resource, changes), lambda: _contains(self.follow(resource), values))

    @cached_property
    def root(self) -> Document:
        """Empty on a BMC that refuses it."""
        with session.using(self.login) as shared:
            with suppress(faults.Refused):
                shared.root = shared.root or self.get(ROOT)
            return shared.root or {}

    @cached_property
    def system(self) -> Document:
        if self._system_path:
            return self.get(self._system_path)
        with session.using(self.login) as shared:
            if not shared.only_system:
                found = self.paths(self.root or self.get(ROOT), "Systems")
                if len(found) != 1:
                    raise errors.Invalid(
                        f"{self.name} has {len(found)} systems, so driver_info/redfish_system_id must name one: "
                        f"{', '.join(found[:10])[:1000]}."
                    )
                shared.only_system = found[0]
            return self.get(shared.only_system)

    def managers(self) -> list[Document]:
        """Those of the system, its BMC first."""
        linked = self.paths(self.system, "Links", "ManagedBy") or self.paths(self.system, "Links", "Managers")
        found = [*map(self.get, linked)] or self._unlinked("Managers", "ManagerForServers")
        return sorted(found, key=lambda each: (text(each, "ManagerType") != "BMC", identifier(each).upper() != "BMC"))

    def manager(self) -> Document:
        return next(iter(self.managers()), None) or self.lacks("a manager for this system")

    def chassis(self, gaps: list[str] | None = None) -> list[Document]:
        if dig(self.system, "Links", "Chassis"):
            return self.readable_members(self.system, "Links", "Chassis", gaps=gaps)
        found = self._unlinked("Chassis", "ComputerSystems")
        # A blade's BMC that gives no links names each node's chassis after the node.
        return [each for each in found if identifier(each) == identifier(self.system)] or found

    def _unlinked(self, collection: str, back_link: str) -> list[Document]:
        """For a system that has no links of a kind: what links to it, or else what belongs to no other system."""
        found = self.readable_members(self.root, collection)
        ours = [each for each in found if self.links_to_system(each, back_link)]
        return ours or [each for each in found if not dig(each, "Links", back_link)]

    def links_to_system(self, resource: Document, key: str) -> bool:
        return canonical(self.system["@odata.id"]) in map(canonical, self.paths(resource, "Links", key))


def _part_of(document: Document, pointer: str) -> Document:
    """A link may end in a JSON pointer to an object inside the resource."""
    try:
        return section(jsonpointer.resolve_pointer(document, pointer))
    except (jsonpointer.JsonPointerException, TypeError):
        return {}


def _is_single_resource(document: Document) -> bool:
    """An empty collection may have no Members either, but its type says what it is."""
    kind = text(document, "@odata.type")
    return bool(kind and "Collection" not in kind and "Members" not in document)


def _gap(gaps: list[str] | None, error: errors.BMCError) -> Document:
    if gaps is not None:
        gaps.append(str(error))
    return {}


def _contains(document: Document, values: Document) -> bool:
    return all(
        _contains(section(document, key), value) if isinstance(value, dict) else document.get(key) == value
        for key, value in values.items()
    )
