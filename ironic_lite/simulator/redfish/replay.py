"""A BMC that replays a recording: a JSON object from each Redfish path to its document.

A recording holds only answers to reads. The replay refuses each write that the recording forbids: an action that it
lacks, a value that it does not allow, or a required parameter left out. It carries out the others on its documents.
"""

import asyncio
import functools
import itertools
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from ironic_lite.simulator import http
from ironic_lite.simulator.redfish.protocol import ROOT, Document, Fault, Reply, choice, read_upload, ref

_ALLOWED = "@Redfish.AllowableValues"
_TURNS_OFF = ("ForceOff", "GracefulShutdown", "Off")


def _key(path: str) -> str:
    """Links and paths differ in letter case, in a trailing slash and in percent-encoding."""
    return unquote(path.partition("?")[0]).lower().rstrip("/")


class Replay:
    """It takes any login."""

    def __init__(self, recording: dict[str, Document]) -> None:
        self.documents = {_key(path): document for path, document in recording.items()}
        # The method, path and body of each write that was carried out, and why each other one was refused.
        self.writes: list[tuple[str, str, Document]] = []
        self.violations: list[str] = []
        self._numbers = itertools.count(1)
        self._at_next_boot: list[Callable[[], object]] = []
        self._actions = {
            _key(action["target"]): (resource, name.rpartition(".")[2], action)
            for resource in self.documents.values()
            for group in (resource.get("Actions") or {}, (resource.get("Actions") or {}).get("Oem") or {})
            for name, action in group.items()
            if isinstance(action, dict) and "target" in action
        }

    def find(self, link: Any) -> Document:
        """The document that a path or a link leads to, or an empty one."""
        path = link.get("@odata.id") if isinstance(link, dict) else link
        return self.documents.get(_key(path), {}) if isinstance(path, str) else {}

    def members(self, link: Any) -> list[Document]:
        links = link if isinstance(link, list) else self.find(link).get("Members") or []
        return list(filter(None, map(self.find, links)))

    async def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """For `asyncio.start_server`."""
        with suppress(asyncio.CancelledError):
            await http.serve_with_headers(self._answer, reader, writer)

    async def _answer(self, method: str, target: str, headers: dict[str, str], content: bytes) -> http.Answer:
        path = _key(target)
        if method == "GET":
            reply = Reply(200, self.documents[path]) if path in self.documents else Reply(404)
            # A recording may keep a resource's Allow header in its document.
            if allowed := self.find(path).get("@allow"):
                reply = Reply(200, reply.document, {"Allow": allowed})
        elif "/sessions" in path:
            reply = Reply(201, {}, {"X-Auth-Token": "replayed", "Location": f"{ROOT}/SessionService/Sessions/1"})
        else:
            try:
                body = read_upload(headers.get("content-type", ""), content) or json.loads(content or "{}")
                reply = await self._write(method, path, body) or Reply()
                self.writes.append((method, path, body))
            except Fault as fault:
                reply = fault.reply
                self.violations.append(f"{method} {path}: {reply.document}")
        return reply.status, reply.headers, b"" if reply.document is None else json.dumps(reply.document).encode()

    async def _write(self, method: str, path: str, body: Document) -> Reply | None:
        service = self.find(f"{ROOT}/UpdateService")
        uri = service.get("MultipartHttpPushUri" if "UpdateParameters" in body else "HttpPushUri")
        if method == "POST" and "UpdateFile" in body and uri and path == _key(uri):
            return self._flash(body["UpdateFile"])
        if method == "POST" and path in self._actions:
            return await self._act(*self._actions[path], body)
        if method == "PATCH" and path in self.documents:
            return self._patch(path, body)
        if method == "POST" and path in self.documents and path.endswith("/volumes"):
            return self._create_volume(path, body)
        if method == "DELETE" and path in self.documents and "/volumes/" in path:
            return self._delete_volume(path)
        raise Fault(405, "ActionNotSupported", "The recording has nothing that takes this request.")

    async def _act(self, resource: Document, name: str, action: Document, body: Document) -> Reply | None:
        parameters = {each["Name"]: each for each in self.find(action.get("@Redfish.ActionInfo")).get("Parameters", ())}
        for parameter in parameters.values():
            if parameter.get("Required") and parameter["Name"] not in body:
                raise Fault(400, "ActionParameterMissing", "A required parameter is missing.", parameter["Name"])
        for key, value in body.items():
            for allowed in filter(None, (action.get(key + _ALLOWED), parameters.get(key, {}).get("AllowableValues"))):
                for each in value if isinstance(value, list) else [value]:
                    choice(key, each, allowed)
        if name == "SimpleUpdate":
            return self._flash((await http.request(body["ImageURI"], lambda: http.trust(None))).body)
        if name == "Reset" and "PowerState" in resource and "ManagerType" not in resource:
            self._reset(resource, body["ResetType"])
        elif name in ("Reset", "iDRACReset"):
            for manager in self.members(f"{ROOT}/Managers"):
                manager["LastResetTime"] = self._time()
        elif name in ("InsertMedia", "EjectMedia"):
            resource |= {"Image": body.get("Image"), "Inserted": name == "InsertMedia"}
        return None

    def _time(self) -> str:
        return f"{2030 + next(self._numbers)}-01-01T00:00:00Z"

    def _reset(self, system: Document, kind: str) -> None:
        if kind == "Nmi":
            return
        is_off = kind in _TURNS_OFF or (kind == "PushPowerButton" and system["PowerState"] == "On")
        system["PowerState"] = "Off" if is_off else "On"
        if "BootProgress" in system:
            system["BootProgress"] = {"LastState": "None" if is_off else "OSRunning", "LastStateTime": self._time()}
        if "PostState" in (hpe := system.get("Oem", {}).get("Hpe", {})):
            hpe["PostState"] = "PowerOff" if is_off else "FinishedPost"
        while self._at_next_boot and not is_off:
            self._at_next_boot.pop(0)()
        for holder in (system, self.find(system.get("@Redfish.Settings", {}).get("SettingsObject"))):
            if not is_off and holder.get("Boot", {}).get("BootSourceOverrideEnabled") == "Once":
                holder["Boot"] |= {"BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideTarget": "None"}

    def _patch(self, path: str, body: Document) -> Reply:
        changes = {key: value for key, value in body.items() if not key.startswith("@")}
        _check(self.documents[path], changes)
        _merge(self.documents[path], changes)
        for resource in self.documents.values():
            if self.find((resource.get("@Redfish.Settings") or {}).get("SettingsObject")) is self.documents[path]:
                self._at_next_boot.append(functools.partial(_merge, resource, changes))
        return Reply()

    def _flash(self, image: bytes) -> Reply:
        """The image must be one that `build_firmware` made."""
        _, component, version = image.decode().split()
        if component == "bmc":
            self._set_version("FirmwareVersion", r"\bBMC\b", version)
        elif component == "bios":
            self._at_next_boot.append(lambda: self._set_version("BiosVersion", "BIOS|UEFI", version))
        else:
            adapters = [
                each for path, each in self.documents.items() if path.endswith(f"adapters/{_key(component[4:])}")
            ]
            for controller in (each for adapter in adapters for each in adapter.get("Controllers", ())):
                self._at_next_boot.append(functools.partial(controller.update, FirmwarePackageVersion=version))
        path = f"{ROOT}/TaskService/Tasks/replayed-{next(self._numbers)}"
        task = self.documents[_key(path)] = ref(path) | {"TaskState": "Completed", "TaskStatus": "OK"}
        return Reply(202, task, {"Location": path})

    def _set_version(self, key: str, inventory_name: str, version: str) -> None:
        for path, document in self.documents.items():
            if document.get(key):
                document[key] = version
            elif "/firmwareinventory/" in path and re.search(inventory_name, document.get("Id", "")):
                document["Version"] = version

    def raid_types(self, storage: Document) -> list[str]:
        controllers = storage.get("StorageControllers", []) + self.members(storage.get("Controllers"))
        return [name for controller in controllers for name in controller.get("SupportedRAIDTypes") or ()]

    def _create_volume(self, path: str, body: Document) -> Reply:
        storage, collection = self.documents[path.rpartition("/")[0]], self.documents[path]
        choice("RAIDType", body.get("RAIDType"), self.raid_types(storage))
        in_use = [drive for each in self.members(path) for drive in each.get("Links", {}).get("Drives", ())]
        free = {_key(each["@odata.id"]) for each in storage["Drives"]} - {_key(each["@odata.id"]) for each in in_use}
        for drive in body["Links"]["Drives"]:
            choice("a drive", _key(drive["@odata.id"]), free)
        link = f"{collection['@odata.id'].rstrip('/')}/replayed-{next(self._numbers)}"
        self.documents[_key(link)] = body | ref(link) | {"Id": link.rpartition("/")[2]}
        collection["Members"] = [*collection.get("Members", ()), ref(link)]
        return Reply(201, None, {"Location": link})

    def _delete_volume(self, path: str) -> Reply:
        del self.documents[path]
        collection = self.documents[path.rpartition("/")[0]]
        collection["Members"] = [each for each in collection["Members"] if _key(each["@odata.id"]) != path]
        return Reply()


def _check(document: Document, changes: Document) -> None:
    for key, value in changes.items():
        if isinstance(value, dict):
            # A settings resource may show only the attributes that are waiting.
            if key != "Attributes":
                _check(document.get(key) or {}, value)
        elif key not in document and key != "Image":
            raise Fault(400, "PropertyUnknown", f"The resource has no {key}.", key)
        elif allowed := document.get(key + _ALLOWED):
            choice(key, value, allowed)


def _merge(document: Document, changes: Document) -> None:
    for key, value in changes.items():
        current = document.get(key)
        if isinstance(value, dict):
            document[key] = current or {}
            _merge(document[key], value)
        elif isinstance(current, dict) and "current_value" in current:
            # A BIOS attribute of a Cray.
            current["current_value"] = value
        else:
            document[key] = value
