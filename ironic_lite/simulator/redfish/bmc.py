"""The HTTP side of the BMC: logins, ETags and faults."""

import asyncio
import base64
import ipaddress
import json
import random
import secrets
import socket
import zlib
from typing import TYPE_CHECKING, Any

from oslo_utils import netutils

from ironic_lite import errors
from ironic_lite.simulator import http
from ironic_lite.simulator.redfish.accounts import Accounts
from ironic_lite.simulator.redfish.events import Events
from ironic_lite.simulator.redfish.firmware import Firmware
from ironic_lite.simulator.redfish.manager import Manager
from ironic_lite.simulator.redfish.media import Media
from ironic_lite.simulator.redfish.mishaps import Mishap, Mishaps
from ironic_lite.simulator.redfish.protocol import (
    MANAGER,
    ROOT,
    SYSTEM,
    Document,
    Fault,
    Quirk,
    Reply,
    read_upload,
    ref,
)
from ironic_lite.simulator.redfish.storage import Storage
from ironic_lite.simulator.redfish.system import System

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_SESSIONS = f"{ROOT}/SessionService/Sessions"


class RedfishBMC:
    def __init__(self, server: "Server") -> None:
        address = ipaddress.ip_address(server.bmc_address)
        if not address.is_loopback:
            raise errors.Invalid(f"A simulated BMC listens only on loopback, not on {address}")
        self.server = server
        self.silent = False
        self.loss = 0.0
        self.failing_logins = 0
        self.logins = 0
        # By path, what is answered instead.
        self.overrides: dict[str, Reply] = {}
        # Method, path and If-Match of each request that would change something.
        self.changes: list[tuple[str, str, str | None]] = []
        self.mishaps = Mishaps(server)
        self.accounts = Accounts(server)
        self.events = Events()
        self.system = System(server)
        self.media = Media(server)
        self.firmware = Firmware(server, self.restart)
        self.manager = Manager(server, self.restart)
        self.storage = Storage(server, self.firmware)
        self._chance = random.Random(0)
        self._sessions: dict[str, str] = {}
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        self._socket = socket.create_server((server.bmc_address, server.options.bmc_port), family=family)
        scheme = "https" if server.options.bmc_tls else "http"
        self.url = f"{scheme}://{netutils.escape_ipv6(server.bmc_address)}:{self._socket.getsockname()[1]}"
        self._serving = server.fleet.loop.create_task(self._serve())

    @property
    def driver_info(self) -> dict[str, Any]:
        return {
            "redfish_address": self.url,
            "redfish_system_id": SYSTEM,
            "redfish_username": self.server.options.username,
            "redfish_password": self.server.options.password,
        }

    @property
    def open_sessions(self) -> int:
        return len(self._sessions)

    def drop_sessions(self, *, silently: bool = True) -> None:
        self.server.fleet.call(self._sessions.clear)

    def restart(self) -> None:
        """The BMC goes away for `bmc_restart_seconds`, and comes back without its sessions."""
        self._sessions.clear()
        self.manager.note_restart()
        self.mishaps.start_outage(self.server.options.bmc_restart_seconds, Mishap.DROPPED)

    def close(self) -> None:
        self._serving.cancel()

    async def _serve(self) -> None:
        async with await asyncio.start_server(self._accept, sock=self._socket, ssl=self.server.options.bmc_tls):
            await asyncio.Future()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if self.silent or self._chance.random() < self.loss:
                while await reader.read(1 << 16):
                    pass
            else:
                await http.serve_with_headers(self._answer, reader, writer)
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            writer.close()

    async def _answer(self, method: str, target: str, headers: dict[str, str], body: bytes) -> http.Answer:
        path = target.partition("?")[0].rstrip("/")
        if self.server.options.bmc_delay:
            await asyncio.sleep(self.server.options.bmc_delay)
        mishap, reply = self.mishaps.draw(method, path), Reply()
        if mishap is None or mishap.is_carried_out:
            try:
                reply = self.overrides.get(path) or self._handle(method, path, headers, body) or Reply()
            except Fault as fault:
                reply = fault.reply
            if method != "GET" and reply.status < 300 and not path.startswith(_SESSIONS):
                self.mishaps.note_change(f"{method} {path} {_subject(headers, body)}", is_answered=mishap is None)
        if mishap:
            reply = mishap.reply()
        return reply.status, reply.headers, b"" if reply.document is None else json.dumps(reply.document).encode()

    def _handle(self, method: str, path: str, headers: dict[str, str], content: bytes) -> Reply | None:
        body = _content(headers, content)
        has_sessions = not self.server.options.has(Quirk.NO_SESSIONS)
        if (method, path) == ("GET", ROOT):
            services = ("Systems", "Chassis", "Registries", "UpdateService", "AccountService", "EventService")
            root = {name: ref(f"{ROOT}/{name}") for name in services}
            root |= {} if self.server.options.has(Quirk.NO_TASK_LIST) else {"Tasks": ref(f"{ROOT}/TaskService")}
            links = {"Sessions": ref(_SESSIONS)} if has_sessions else {}
            return Reply(200, {"Id": "RootService", "RedfishVersion": "1.15.0", "Links": links, **root})
        if (method, path) == ("POST", _SESSIONS) and has_sessions:
            return self._log_in(body)
        self._authenticate(headers)
        if method == "DELETE" and path in self._sessions:
            del self._sessions[path]
            return None
        documents = self.documents()
        if method == "GET" and path in documents:
            document = {"@odata.id": path, "Id": path.rpartition("/")[2], "Name": path.rpartition("/")[2]}
            return Reply(200, document | documents[path], {"ETag": self._etags(documents[path])[0]})
        parts = (self.system, self.media, self.manager, self.firmware, self.storage, self.accounts, self.events)
        handler = {key: each for part in parts for key, each in part.handlers().items()}.get((method, path))
        if handler is None:
            raise Fault(405 if path in documents else 404, "ResourceMissingAtURI", f"Nothing takes {method} here.")
        self.changes.append((method, path, headers.get("if-match")))
        if method == "PATCH" and headers.get("if-match") != self._etags(documents[path])[1]:
            raise Fault(412, "PreconditionFailed", "The ETag does not match.")
        return handler(body)

    def documents(self) -> dict[str, Document]:
        versions = self.firmware.versions
        found = self.system.documents(versions) | self.manager.documents(versions["bmc"])
        found |= self.media.documents() | self.firmware.documents() | self.storage.documents()
        found |= self.accounts.documents() | self.events.documents()
        found[SYSTEM if self.server.options.has(Quirk.MEDIA_UNDER_SYSTEM) else MANAGER]["VirtualMedia"] = ref(
            self.media.path
        )
        return found

    def _etags(self, document: Document) -> tuple[str, str | None]:
        """The one that is given out, and the one that must come back."""
        strong, has = f'"{zlib.crc32(json.dumps(document).encode()):x}"', self.server.options.has
        if has(Quirk.EMPTY_ETAG):
            return "", None
        if has(Quirk.USELESS_ETAG):
            return f"W/{strong}", None
        return f"W/{strong}" if has(Quirk.WEAK_ETAG) else strong, strong

    def _log_in(self, body: Document) -> Reply:
        options = self.server.options
        if self.failing_logins:
            self.failing_logins -= 1
            raise Fault(401, "NoValidSession", "The session service is starting.")
        if (body.get("UserName"), body.get("Password")) != (options.username, options.password):
            raise Fault(401, "NoValidSession", "The login is wrong.")
        if len(self._sessions) >= options.session_limit:
            raise Fault(503, "SessionLimitExceeded", "There are too many sessions.")
        self.logins += 1
        path, token = f"{_SESSIONS}/{self.logins}", secrets.token_hex(16)
        self._sessions[path] = token
        return Reply(201, ref(path), {"X-Auth-Token": token, "Location": path})

    def _authenticate(self, headers: dict[str, str]) -> None:
        basic = base64.b64encode(f"{self.server.options.username}:{self.server.options.password}".encode()).decode()
        if (
            headers.get("x-auth-token") not in self._sessions.values()
            and headers.get("authorization") != f"Basic {basic}"
        ):
            raise Fault(401, "NoValidSession", "There is no valid session.")


def _subject(headers: dict[str, str], body: bytes) -> Document:
    """What a request is about. The URL of one image differs from one request to the next."""
    content = _content(headers, body)
    return content | {key: str(content[key]).rpartition("/")[2] for key in ("ImageURI", "Image") if key in content}


def _content(headers: dict[str, str], body: bytes) -> Document:
    return read_upload(headers.get("content-type", ""), body) or _parse(body)


def _parse(body: bytes) -> Document:
    try:
        return dict(json.loads(body or "{}"))
    except (ValueError, TypeError):
        raise Fault(400, "MalformedJSON", "The body is not a JSON object.") from None
