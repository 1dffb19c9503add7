"""A node's BMC: its login from driver_info, and the base of the Redfish interfaces."""

import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar
from urllib.parse import quote, urlsplit

from futurist import periodics
from oslo_utils import netutils, strutils

from ironic_lite import errors
from ironic_lite.caching import cached_property
from ironic_lite.conf import CONF
from ironic_lite.conf.redfish import AUTH_TYPES, TLS_VERSIONS
from ironic_lite.drivers import bmc_password
from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.redfish import session, transport, vendors
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import ROOT, Reply
from ironic_lite.drivers.redfish.vendors.base import Vendor
from ironic_lite.drivers.task import Task
from ironic_lite.images.source import local_path
from ironic_lite.objects import Node

# Longer than the gap between two power checks, so that those share a session.
_IDLE_SECONDS = 300
_SYSTEM = re.compile(r"(?:/redfish/v1/Systems/)?(\w[\w.:~-]*)/?", re.ASCII)
_HOST = re.compile(r"\w[\w.-]*", re.ASCII)


def login_of(node: Node) -> session.Login:
    info = DriverInfo(node)
    return session.Login(
        _origin(info),
        info.text("redfish_username", ""),
        bmc_password.current(node, "redfish"),
        transport.TLS(_verify(node), _tls_minimum_version(node), _tls_ciphers(info)),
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


def _tls_minimum_version(node: Node) -> str | None:
    # The CLI sends 1.2 as a number.
    version = str(node.driver_info.get("redfish_tls_minimum_version") or CONF.redfish.tls_minimum_version or "")
    if version and version not in TLS_VERSIONS:
        raise DriverInfo(node).invalid("redfish_tls_minimum_version", f"one of {', '.join(TLS_VERSIONS)}")
    return version or None


def _tls_ciphers(info: DriverInfo) -> str | None:
    if not (ciphers := info.text("redfish_tls_ciphers", "")):
        return CONF.redfish.tls_ciphers or None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers(ciphers)
    except (ssl.SSLError, ValueError):
        raise info.invalid("redfish_tls_ciphers", "an OpenSSL cipher list that selects a cipher") from None
    return ciphers


def _system_path(node: Node) -> str | None:
    info = DriverInfo(node)
    if not (given := info.text("redfish_system_id", "").strip()):
        return None
    if not (match := _SYSTEM.fullmatch(f"/{given}" if given.startswith("redfish/") else given)):
        raise info.invalid("redfish_system_id", "a system's path, such as /redfish/v1/Systems/1")
    return f"{ROOT}Systems/{match[1]}"


class BMC(Client):
    """It asks for a change only while the node's lease holds."""

    def __init__(self, task: Task) -> None:
        super().__init__(login_of(task.node), _system_path(task.node))
        self.task = task
        self.name = f"The BMC of node {task.node.label}"

    def send(
        self, method: str, path: str, body: transport.Body = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        self.task.check_lease()
        return self._with_either_password(partial(super().send, method, path, body, headers))

    def read(self, path: str) -> Reply:
        return self._with_either_password(partial(super().read, path))

    def _with_either_password(self, request: Callable[[], Reply]) -> Reply:
        def attempt() -> Reply:
            if (password := bmc_password.current(self.task.node, "redfish")) != self.login.password:
                self.login = replace(self.login, password=password)
            return request()

        return bmc_password.with_either(self.task.node, "redfish", attempt)

    @cached_property
    def vendor(self) -> Vendor:
        return vendors.detect(self)


class Redfish(Interface):
    """Base of the Redfish interfaces."""

    properties: ClassVar[dict[str, str]] = {
        "redfish_address": "URL of the BMC; https if it has no scheme. Required.",
        "redfish_system_id": "Path of the system, such as /redfish/v1/Systems/1. Required if the BMC has several.",
        "redfish_username": "User on the BMC. Optional.",
        "redfish_password": "That user's password. Optional.",
        "redfish_pending_password": "Set by management.rotate_password while it works. Optional.",
        "redfish_verify_ca": "True, which is the default; false; or the path of a CA file. Optional.",
        "redfish_auth_type": "auto, session or basic. Optional.",
        "redfish_tls_minimum_version": "The oldest TLS version to accept: 1.1, 1.2 or 1.3. Optional.",
        "redfish_tls_ciphers": "The TLS ciphers to offer, as an OpenSSL cipher list. Optional.",
    }

    def validate(self, task: Task) -> None:
        login_of(task.node)
        _system_path(task.node)

    @periodics.periodic(spacing=60)
    def log_out_idle_sessions(self) -> None:
        session.close_idle(_IDLE_SECONDS)

    def close(self) -> None:
        session.close_idle(0)
