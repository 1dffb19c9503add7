"""BIOS settings, firmware updates, and the tasks that report on slow work."""

import asyncio
import itertools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ironic_lite.simulator import http
from ironic_lite.simulator.redfish.protocol import (
    ROOT,
    SYSTEM,
    Document,
    Fault,
    Handlers,
    Quirk,
    Reply,
    actions,
    collection,
    ref,
)

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_BIOS, _UPDATES = f"{SYSTEM}/Bios", f"{ROOT}/UpdateService"
_TASKS = f"{ROOT}/TaskService/Tasks"
_DEFAULTS = {"Hyperthreading": "Enabled", "BootDelay": 5, "QuietBoot": True, "AdminPassword": None}
_SWITCH = ("Enabled", "Disabled")
_REGISTRY = [
    {"AttributeName": "Hyperthreading", "Type": "Enumeration", "Value": [{"ValueName": name} for name in _SWITCH]},
    {"AttributeName": "BootDelay", "Type": "Integer", "LowerBound": 0, "UpperBound": 60, "ReadOnly": False},
    {"AttributeName": "QuietBoot", "Type": "Boolean"},
    {"AttributeName": "AdminPassword", "Type": "Password", "MaxLength": 32},
]


def build_firmware(component: str, version: str) -> bytes:
    """An image that a simulated BMC takes, for bios, bmc or nic:1."""
    return f"simulated-firmware {component} {version}".encode()


class Firmware:
    """An update waits at the server's gate "flash". The BMC's own shows at once, the others at the next boot."""

    def __init__(self, server: "Server", restart_bmc: Callable[[], None]) -> None:
        self.server = server
        self.versions = {"bios": "1.0", "bmc": "1.0", "nic:1": "1.0"}
        self.settings: dict[str, Any] = dict(_DEFAULTS)
        self._pending: dict[str, Any] = {}
        self._outcome: Document = {}
        self._staged: dict[str, str] = {}
        self._tasks: dict[str, Document] = {}
        self._numbers = itertools.count(1)
        self._restart_bmc = restart_bmc
        self._flashing: set[asyncio.Task[None]] = set()
        self._scheduled: list[Document] = []
        # The most updates that have run at one time.
        self.most_at_once = 0
        server.after_post.append(self._apply)

    def documents(self) -> dict[str, Document]:
        registry = {"Id": "BiosAttributes", "Location": [{"Language": "en", "Uri": f"{_BIOS}/Registry"}]}
        forgets = self.server.options.has(Quirk.FORGETS_TASKS)
        tasks = [task for task in self._tasks.values() if not (forgets and task["TaskState"] == "Completed")]
        return {
            _BIOS: {
                "AttributeRegistry": "BiosAttributes.1.0.0",
                "Attributes": self.settings | {"AdminPassword": None},
                "@Redfish.Settings": {"SettingsObject": ref(f"{_BIOS}/Settings"), **self._outcome},
                "Actions": actions(_BIOS, "Bios.ResetBios"),
            },
            f"{_BIOS}/Settings": {"Attributes": self._pending | {"AdminPassword": None}},
            f"{_BIOS}/Registry": {"RegistryEntries": {"Attributes": _REGISTRY}},
            _UPDATES: self._update_service(),
            **collection(f"{ROOT}/Registries", [registry]),
            f"{ROOT}/TaskService": {"Tasks": ref(_TASKS)},
            **collection(_TASKS, tasks),
        }

    def _update_service(self) -> Document:
        if self.server.options.has(Quirk.MULTIPART_ONLY):
            return {"MultipartHttpPushUri": f"{_UPDATES}/form", "MaxImageSizeBytes": 2**16}
        if self.server.options.has(Quirk.PUSH_ONLY):
            return {"HttpPushUri": f"{_UPDATES}/push"}
        return {"Actions": actions(_UPDATES, "UpdateService.SimpleUpdate")}

    def handlers(self) -> Handlers:
        service = self._update_service()
        upload = service.get("MultipartHttpPushUri") or service.get("HttpPushUri")
        return {
            ("PATCH", f"{_BIOS}/Settings"): lambda body: self._set(body.get("Attributes", {})),
            ("POST", f"{_BIOS}/Actions/Bios.ResetBios"): lambda _: self._set(_DEFAULTS),
            ("POST", upload or f"{_UPDATES}/Actions/UpdateService.SimpleUpdate"): self._update,
        }

    def start_task(self, state: str, name: str) -> tuple[Document, Reply]:
        number = next(self._numbers)
        path = f"{_TASKS}/{number}"
        task = self._tasks[path] = ref(path) | {"Id": str(number), "Name": name, "TaskState": state, "Messages": []}
        return task, Reply(202, task, {"Location": path})

    def _set(self, attributes: Document) -> None:
        for name, value in attributes.items():
            if name not in _DEFAULTS or (name != "AdminPassword" and type(value) is not type(_DEFAULTS[name])):
                raise Fault(400, "PropertyValueTypeError", f"{name} is unknown or of another type.", name)
        self._pending |= attributes
        if self.server.options.has(Quirk.BIOS_AT_ONCE):
            self._apply_settings()

    def _apply_settings(self) -> None:
        # As in real firmware, some values are found wrong only now.
        is_valid = self._pending.get("Hyperthreading", "Enabled") in _SWITCH
        self.settings |= self._pending if is_valid else {}
        complaints = [] if is_valid else [{"Message": "Hyperthreading has no such value."}]
        self._pending, self._outcome = {}, {"Time": str(time.time()), "Messages": complaints}

    def _apply(self) -> None:
        if self._pending:
            self._apply_settings()
        self.versions, self._staged = self.versions | self._staged, {}
        while self._scheduled:
            self._scheduled.pop().update(TaskState="Completed", Messages=[])

    def _update(self, body: Document) -> Reply:
        options = self.server.options
        if options.has(Quirk.MULTIPART_ONLY) != ("UpdateParameters" in body):
            raise Fault(415, "GeneralError", "The update is not in the form that this resource takes.")
        if self._flashing and not options.has(Quirk.PARALLEL_UPDATES):
            raise Fault(409, "ResourceInUse", "Another update is running.")
        task, reply = self.start_task("Running", "Firmware update")
        flashing = asyncio.create_task(self._flash(body, task))
        self._flashing.add(flashing)
        flashing.add_done_callback(self._flashing.discard)
        self.most_at_once = max(self.most_at_once, len(self._flashing))
        return reply

    async def _fetch(self, url: str) -> bytes:
        try:
            return (await http.request(url, lambda: http.trust(self.server.fleet.ca_file))).body
        except http.Unreachable:
            return b""

    async def _flash(self, body: Document, task: Document) -> None:
        server = self.server
        image = body.get("UpdateFile") or await self._fetch(str(body.get("ImageURI")))
        match image.decode("latin-1").split():
            case ["simulated-firmware", component, version] if component in self.versions:
                server.record(f"flash {component}")
            case _:
                task |= {"TaskState": "Exception", "Messages": [{"Message": "The image is not firmware."}]}
                return
        await asyncio.sleep(server.options.step_delays.get("flash", 0))
        while (gate := server.options.gates.get("flash")) and not gate.is_set():
            await asyncio.sleep(0.01)
        task["TaskState"] = "Completed"
        if component == "bmc":
            self.versions[component] = version
            if server.options.bmc_restart_seconds:
                self._tasks.clear()
            self._restart_bmc()
            return
        self._staged[component] = version
        if server.options.has(Quirk.FLASHES_IN_POST):
            task |= {"TaskState": "Running", "Messages": [{"MessageId": "IDRAC.2.9.JCP001"}]}
            self._scheduled.append(task)
        elif not server.options.has(Quirk.STAGES_SILENTLY):
            task["Messages"] = [{"MessageId": "Base.1.8.ResetRequired"}]
