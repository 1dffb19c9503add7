"""BIOS settings, firmware updates, and the tasks that report on slow work."""

import asyncio
import itertools
import time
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

    def __init__(self, server: "Server") -> None:
        self.server = server
        self.versions = {"bios": "1.0", "bmc": "1.0", "nic:1": "1.0"}
        self.settings: dict[str, Any] = dict(_DEFAULTS)
        self._pending: dict[str, Any] = {}
        self._outcome: Document = {}
        self._staged: dict[str, str] = {}
        self._tasks: dict[str, Document] = {}
        self._numbers = itertools.count(1)
        self._flashing: asyncio.Task[None] | None = None
        server.after_post.append(self._apply)

    def documents(self) -> dict[str, Document]:
        registry = {"Id": "BiosAttributes", "Location": [{"Language": "en", "Uri": f"{_BIOS}/Registry"}]}
        forgets = Quirk.FORGETS_TASKS in self.server.options.quirks
        return {
            _BIOS: {
                "AttributeRegistry": "BiosAttributes.1.0.0",
                "Attributes": self.settings | {"AdminPassword": None},
                "@Redfish.Settings": {"SettingsObject": ref(f"{_BIOS}/Settings"), **self._outcome},
                "Actions": actions(_BIOS, "Bios.ResetBios"),
            },
            f"{_BIOS}/Settings": {"Attributes": self._pending | {"AdminPassword": None}},
            f"{_BIOS}/Registry": {"RegistryEntries": {"Attributes": _REGISTRY}},
            _UPDATES: {"Actions": actions(_UPDATES, "UpdateService.SimpleUpdate")},
            **collection(f"{ROOT}/Registries", [registry]),
            **{path: task for path, task in self._tasks.items() if not (forgets and task["TaskState"] == "Completed")},
        }

    def handlers(self) -> Handlers:
        return {
            ("PATCH", f"{_BIOS}/Settings"): lambda body: self._set(body.get("Attributes", {})),
            ("POST", f"{_BIOS}/Actions/Bios.ResetBios"): lambda _: self._set(_DEFAULTS),
            ("POST", f"{_UPDATES}/Actions/UpdateService.SimpleUpdate"): self._update,
        }

    def start_task(self, state: str) -> tuple[Document, Reply]:
        path = f"{ROOT}/TaskService/Tasks/{next(self._numbers)}"
        task = self._tasks[path] = ref(path) | {"TaskState": state, "Messages": []}
        return task, Reply(202, task, {"Location": path})

    def _set(self, attributes: Document) -> None:
        for name, value in attributes.items():
            if name not in _DEFAULTS or (name != "AdminPassword" and type(value) is not type(_DEFAULTS[name])):
                raise Fault(400, "PropertyValueTypeError", f"{name} is unknown or of another type.", name)
        self._pending |= attributes
        if Quirk.BIOS_AT_ONCE in self.server.options.quirks:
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

    def _update(self, body: Document) -> Reply:
        if self._flashing and not self._flashing.done():
            raise Fault(409, "ResourceInUse", "Another update is running.")
        task, reply = self.start_task("Running")
        self._flashing = asyncio.create_task(self._flash(str(body.get("ImageURI")), task))
        return reply

    async def _flash(self, url: str, task: Document) -> None:
        server = self.server
        try:
            words = (await http.request(url, lambda: http.trust(server.fleet.ca_file))).body.decode("latin-1").split()
        except http.Unreachable:
            words = []
        match words:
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
            server.bmc.drop_sessions()
        else:
            self._staged[component] = version
            task["Messages"] = [{"MessageId": "Base.1.8.ResetRequired"}]
