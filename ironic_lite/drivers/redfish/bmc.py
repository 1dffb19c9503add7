"""A node's BMC: its login from driver_info, and its resources as plain JSON.

sushy's resource classes refuse a whole resource over one missing or odd property, so they are not used for reading.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote, urlsplit

from futurist import periodics
from oslo_utils import netutils, strutils

from ironic_lite import errors
from ironic_lite.caching import cached_property
from ironic_lite.conf import CONF
from ironic_lite.conf.redfish import AUTH_TYPES
from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.redfish import session
from ironic_lite.drivers.redfish.session import dig, link
from ironic_lite.drivers.task import Task
from ironic_lite.images.source import local_path
from ironic_lite.objects import Node

T = TypeVar("T")
Document = dict[str, Any]

# Longer than the gap between two power checks, so that those share a session.
_IDLE_SECONDS = 300
_MOST_PAGES = 100
_SYSTEM = re.compile(r"(?:/redfish/v1/Systems/)?(\w[\w.:~-]*)/?", re.ASCII)
_HOST = re.compile(r"\w[\w.-]*", re.ASCII)


def login_of(node: Node) -> session.Login:
    info = DriverInfo(node)
    return session.Login(
        _origin(info),
        info.text("redfish_username", ""),
        info.text("redfish_password", ""),
        _verify(node),
        info.choice("redfish_auth_type", AUTH_TYPES, CONF.redfish.auth_type),
    )


def _origin(info: DriverInfo) -> str:
    address = info.text("redfish_address").strip()
    wrong = info.invalid("redfish_address", "a host or a URL without a login, such as https://bmc.example:8443")
    if netutils.is_valid_ipv6(address):
        address = f"[{address}]"
    try:
        parts = urlsplit(address if "://" in address else f"https://{address}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise wrong from None
    if parts.scheme not in ("http", "https") or "@" in parts.netloc or port == 0:
        raise wrong
    if not (_HOST.fullmatch(host) or netutils.is_valid_ipv6(host)):
        raise wrong
    if parts.path.rstrip("/") not in ("", "/redfish", "/redfish/v1"):
        raise info.invalid("redfish_address", "without a path; a system's path goes in redfish_system_id")
    usual = port in (None, 443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{netutils.escape_ipv6(host)}" + ("" if usual else f":{port}")


def _verify(node: Node) -> bool | str:
    given = node.driver_info.get("redfish_verify_ca")
    flag = True if given in (None, "") else strutils.bool_from_string(given, default=None)
    if flag is not None:
        return flag and (CONF.redfish.verify_ca or True)
    try:
        return str(local_path(f"file://{quote(str(given).strip())}", trusted=False))
    except errors.Invalid:
        expected = "true, false, or the path of a CA file under [conductor] file_url_allowed_paths"
        raise DriverInfo(node).invalid("redfish_verify_ca", expected) from None


def _system_path(node: Node) -> str | None:
    info = DriverInfo(node)
    if not (given := info.text("redfish_system_id", "").strip()):
        return None
    if not (match := _SYSTEM.fullmatch(f"/{given}" if given.startswith("redfish/") else given)):
        raise info.invalid("redfish_system_id", "a system's path, such as /redfish/v1/Systems/1")
    return f"{session.ROOT}Systems/{match[1]}"


class BMC:
    """For the length of one call: `system` is read once."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.login = login_of(task.node)

    def run(self, request: Callable[[Any], T]) -> T:
        """Make a change with sushy's connector."""

        def leased(connector: Any) -> T:
            self.task.check_lease()
            return request(connector)

        with session.using(self.login) as shared:
            return shared.run(leased)

    def read(self, path: str) -> Any:
        with session.using(self.login) as shared:
            return shared.run(lambda connector: connector.get(path, timeout=CONF.redfish.read_timeout))

    def get(self, path: str) -> Document:
        reply = self.read(path)
        if not (document := session.document_of(reply)):
            raise session.Refused(f"The BMC at {self.login.origin} answered GET {path} with no Redfish resource.", 502)
        return document | {"@odata.id": path, "@odata.etag": reply.headers.get("ETag") or document.get("@odata.etag")}

    def patch(self, resource: Document, changes: Document) -> Any:
        return self.run(lambda connector: connector.patch(link(resource), changes, etag=resource["@odata.etag"]))

    def post(self, path: str, body: Document) -> Any:
        return self.run(lambda connector: connector.post(path, body))

    def delete(self, path: str) -> Any:
        return self.run(lambda connector: connector.delete(path))

    def act(self, resource: Document, action: str, **arguments: Any) -> Any:
        return self.post(dig(resource, "Actions", f"#{action}", "target") or self.lacks(action), arguments)

    def lacks(self, feature: str) -> Any:
        raise errors.Unsupported(f"The BMC of node {self.task.node.label} does not offer {feature}.")

    def follow(self, document: Document, *keys: str) -> Document:
        """The resource that is linked under these keys; with none, `document` as it is now."""
        return self.get(link(document, *keys) or self.lacks(keys[-1]))

    def paths(self, document: Document, *keys: str) -> Iterator[str]:
        """Of the members under these keys: in a list of links, or in a linked collection. None there is no error."""
        found = dig(document, *keys)
        if isinstance(found, list):
            yield from filter(None, map(link, found))
        following = link(found)
        for _ in range(_MOST_PAGES):
            if not following:
                return
            page = self.get(following)
            yield from filter(None, map(link, page.get("Members") or ()))
            following = page.get("Members@odata.nextLink")

    def members(self, document: Document, *keys: str) -> Iterator[Document]:
        return map(self.get, self.paths(document, *keys))

    @cached_property
    def root(self) -> Document:
        return self.get(session.ROOT)

    @cached_property
    def system(self) -> Document:
        if path := _system_path(self.task.node):
            return self.get(path)
        with session.using(self.login) as shared:
            if not shared.only_system:
                found = list(self.paths(self.root, "Systems"))
                if len(found) != 1:
                    choice = f"set, since the BMC has {len(found)} systems: {', '.join(found[:10])}"
                    raise DriverInfo(self.task.node).invalid("redfish_system_id", choice)
                shared.only_system = found[0]
            return self.get(shared.only_system)

    def managers(self) -> Iterator[Document]:
        return self.members(self.system, "Links", "ManagedBy")

    def chassis(self) -> Iterator[Document]:
        return self.members(self.system, "Links", "Chassis")


def is_present(resource: Document) -> bool:
    return bool(dig(resource, "Status", "State") != "Absent")


class Redfish(Interface):
    """Base of the Redfish interfaces."""

    properties: ClassVar[dict[str, str]] = {
        "redfish_address": "URL of the BMC; https if it has no scheme. Required.",
        "redfish_system_id": "Path of the system, such as /redfish/v1/Systems/1. Required if the BMC has several.",
        "redfish_username": "User on the BMC. Optional.",
        "redfish_password": "That user's password. Optional.",
        "redfish_verify_ca": "True, which is the default; false; or the path of a CA file. Optional.",
        "redfish_auth_type": "auto, session or basic. Optional.",
    }

    def validate(self, task: Task) -> None:
        login_of(task.node)
        _system_path(task.node)

    @periodics.periodic(spacing=60)
    def log_out_idle_sessions(self) -> None:
        session.close_idle(_IDLE_SECONDS)

    def close(self) -> None:
        session.close_idle(0)
