"""The commands and steps of the simulated agent, with the names and results of ironic-python-agent 13."""

import asyncio
import base64
import functools
import gzip
import hashlib
import re
import tempfile
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ironic_lite import errors
from ironic_lite.simulator import http, inventory
from ironic_lite.simulator.options import Step

if TYPE_CHECKING:
    from ironic_lite.simulator.agent import Agent

_FIRST_WITH_SERVICE = (9, 7)
_STEP_ERRORS = {"clean": "CleaningError", "deploy": "DeploymentError", "service": "ServicingError"}
_ALGORITHM_BY_LENGTH = {32: "md5", 64: "sha256", 128: "sha512"}
# Time for the reply to leave before the machine goes down.
_SHUTDOWN_SECONDS = 0.02


def _arguments(**required: bool) -> dict[str, Any]:
    return {name: {"description": name.replace("_", " "), "required": flag} for name, flag in required.items()}


# Only the erase steps and write_image have an effect here. The others are recorded, and succeed.
_STOCK_STEPS = (
    Step("erase_devices", priority=10),
    Step("erase_devices_metadata", priority=99),
    Step("erase_devices_metadata", ["deploy"], abortable=False),
    Step("erase_devices_express"),
    Step("erase_pstore"),
    Step("clean_uefi_nvram", argsinfo=_arguments(match_patterns=False)),
    Step("clean_uefi_nvram", ["deploy"], abortable=False, argsinfo=_arguments(match_patterns=False)),
    Step("delete_configuration", ["clean", "service"], interface="raid"),
    Step("create_configuration", ["clean", "service"], interface="raid"),
    Step(
        "apply_configuration",
        ["deploy", "service"],
        abortable=False,
        interface="raid",
        argsinfo=_arguments(raid_config=True, delete_existing=False),
    ),
    *(Step(f"burnin_{part}", ["clean", "service"]) for part in ("cpu", "gpu", "memory", "network")),
    Step("burnin_disk"),
    Step("write_image", ["deploy", "service"], abortable=False),
    Step(
        "inject_files",
        ["deploy", "service"],
        abortable=False,
        argsinfo=_arguments(files=False, verify_ca=False),
    ),
    Step("execute_bootc_install", ["deploy", "service"], abortable=False),
)
_EXTRAS = [Step(name, tuple(_STEP_ERRORS)) for name in ("check_condition", "renew_dhcp")]


class Fault(Exception):
    """An error as the agent reports it. `kind` is the name of the real agent's exception."""

    def __init__(self, kind: str, details: str, code: int = 500) -> None:
        self.code = code
        message = re.sub(r"(?<=.)([A-Z])", r" \1", kind).capitalize()
        self.document = {"type": kind, "code": code, "message": message, "details": details}
        super().__init__(f"{message}: {details}")


class Command:
    def __init__(self, name: str, params: dict[str, Any]) -> None:
        self.name = name
        self.params = params
        self.done = asyncio.Event()
        self.document: dict[str, Any] = {
            "id": str(uuid.uuid4()),
            "command_name": name.partition(".")[2],
            "command_status": "RUNNING",
            "command_error": None,
            "command_result": None,
        }


class Commands:
    def __init__(self, agent: "Agent") -> None:
        self.agent = agent
        self.server = agent.server
        self.options = agent.server.options
        self.history: dict[str, Command] = {}
        self._turn = asyncio.Lock()
        self._written_image: str | None = None

    def manager_versions(self) -> dict[str, str]:
        return {"generic_hardware_manager": self.options.hardware_manager_version}

    def _offered(self) -> dict[str, tuple[Callable[..., Awaitable[Any]], bool]]:
        """Each command's code, and whether it runs in the background."""
        offered: dict[str, tuple[Callable[..., Awaitable[Any]], bool]] = {
            "standby.get_partition_uuids": (self._get_partition_uuids, False),
            "standby.prepare_image": (self._write_image, True),
            "standby.sync": (self._sync, False),
            "standby.power_off": (self._power_off, True),
            "standby.run_image": (self._reboot, True),
            "poll.get_hardware_info": (self._get_hardware_info, False),
            "image.install_bootloader": (self._install_bootloader, True),
            "log.collect_system_logs": (self._collect_system_logs, False),
            "rescue.finalize_rescue": (self._finalize_rescue, False),
        }
        version = self.options.agent_version
        release = re.match(r"(\d+)\.(\d+)", "0.0" if version is None else version)
        old = release and (int(release[1]), int(release[2])) < _FIRST_WITH_SERVICE
        for flow in ("clean", "deploy") if old else _STEP_ERRORS:
            offered[f"{flow}.get_{flow}_steps"] = (functools.partial(self._get_steps, flow), False)
            offered[f"{flow}.execute_{flow}_step"] = (functools.partial(self._execute_step, flow), True)
        return offered

    async def start(self, name: str, params: dict[str, Any]) -> Command:
        async with self._turn:
            extension, dot, _ = name.partition(".")
            if not dot:
                raise Fault("InvalidCommandError", f"{name} names no extension", 400)
            last = next(reversed(self.history.values()), None)
            if last and not last.done.is_set():
                raise Fault("AgentIsBusy", f"{last.document['command_name']} is still running", 409)
            offered = self._offered()
            if not any(known.startswith(f"{extension}.") for known in offered):
                raise Fault("NotFound", f"Extension with id {extension} not found.", 404)
            if name not in offered:
                raise Fault("InvalidCommandError", f"there is no command {name}", 400)
            code, background = offered[name]
            command = Command(name, params)
            self.server.record(f"command {name}")
            if background:
                self.agent.spawn(self._run(command, code, background))
            else:
                await self._run(command, code, background)
            self.history = self.history | {command.document["id"]: command}
            return command

    async def _run(self, command: Command, code: Callable[..., Awaitable[Any]], background: bool) -> None:
        try:
            await self._misbehave(command.document["command_name"], "CommandExecutionError")
            outcome = {"command_status": "SUCCEEDED", "command_result": await code(**command.params)}
        except Exception as error:
            fault = error if isinstance(error, Fault) else Fault("CommandExecutionError", repr(error))
            # The real agent uses this one status for all three flows.
            status = "CLEAN_VERSION_MISMATCH" if fault.document["type"] == "VersionMismatch" else "FAILED"
            outcome = {"command_status": status, "command_error": fault.document}
            self.server.print(f"{command.name} failed: {fault}")
        command.document.update(outcome)
        command.done.set()
        if background and command.name not in ("standby.power_off", "standby.run_image"):
            self.agent.heartbeat()

    async def _misbehave(self, name: str, kind: str) -> None:
        """Apply the delay, gate and failure that are set for a step or command."""
        if delay := self.options.step_delays.get(name):
            await asyncio.sleep(delay)
        pauses = http.back_off()
        while (gate := self.options.gates.get(name)) and not gate.is_set():
            await asyncio.sleep(min(next(pauses), 0.2))
        if name in self.options.failing_steps:
            raise Fault(kind, f"simulated failure of {name}")

    def _steps(self) -> list[Step]:
        return [*_STOCK_STEPS, *(() if self.options.conditions is None else _EXTRAS), *self.options.extra_steps]

    async def _get_steps(self, flow: str, /, node: dict[str, Any], ports: list[Any]) -> dict[str, Any]:
        self.agent.node = node
        # An extra step replaces the stock one of the same name, as a hardware manager's would.
        steps = {step.name: step for step in self._steps() if flow in step.flows}
        managers: dict[str, list[dict[str, Any]]] = {}
        for step in steps.values():
            manager = "GenericHardwareManager" if step in _STOCK_STEPS else "SimulatedHardwareManager"
            managers.setdefault(manager, []).append(
                {
                    "step": step.name,
                    "priority": step.priority,
                    "interface": step.interface,
                    "reboot_requested": step.reboot_requested,
                }
                | ({"abortable": step.abortable} if step.abortable or flow == "clean" else {})
                | ({"argsinfo": step.argsinfo} if step.argsinfo else {})
            )
        return {f"{flow}_steps": managers, "hardware_manager_version": self.manager_versions()}

    async def _execute_step(
        self, flow: str, /, step: dict[str, Any], node: dict[str, Any], ports: list[Any], **arguments: Any
    ) -> dict[str, Any]:
        self.agent.node = node
        expected = arguments.pop(f"{flow}_version", None)
        if expected is not None and expected != self.manager_versions():
            raise Fault("VersionMismatch", f"expected {expected}, have {self.manager_versions()}", 409)
        name = step["step"]
        # Like the real agent, this runs any step that it knows, whichever flow asks.
        if all(known.name != name for known in self._steps()):
            raise Fault("HardwareManagerMethodNotFound", f"no hardware manager has a step {name}")
        self.server.record(f"step {flow} {name}")
        await self._misbehave(name, _STEP_ERRORS[flow])
        arguments |= step.get("args") or {}
        result: Any = None
        if name == "write_image":
            result = await self._write_image(**arguments)
        elif name.startswith("erase_devices"):
            result = self._erase(name, **arguments)
        elif name == "check_condition":
            asked = arguments.get("file") or " ".join(arguments["command"])
            result = {"met": asked in (self.options.conditions or ()), "detail": f"checked {asked}"}
        self.server.record(f"finished {flow} {name}")
        return {f"{flow}_result": result, f"{flow}_step": step}

    def _erase(self, step: str) -> dict[str, None] | None:
        skipped = self.agent.node["properties"].get("skip_block_devices") or ()
        disks = [disk for disk in self.server.disks if not any(inventory.root_disk([disk], each) for each in skipped)]
        for disk in disks:
            if step == "erase_devices":
                disk.erase()
            else:
                disk.erase_metadata()
        self.server.configdrive = None
        return dict.fromkeys(disk.name for disk in disks) if step == "erase_devices" else None

    async def _write_image(self, image_info: dict[str, Any], configdrive: str | None = None) -> dict[str, str]:
        if "id" not in image_info or not isinstance(image_info.get("urls"), list) or not image_info["urls"]:
            raise Fault("InvalidCommandParamsError", "image_info needs an id and a list of urls", 400)
        node = self.agent.node
        hints = node["instance_info"].get("root_device") or node["properties"].get("root_device") or {}
        disk = inventory.root_disk(self.server.disks, hints)
        if disk is None:
            raise Fault("DeviceNotFound", f"no disk matches the root device hints {hints}", 404)
        # The real agent, too, skips an image with the id that it last wrote in this boot.
        if self._written_image != image_info["id"]:
            with tempfile.NamedTemporaryFile(dir=self.server.directory, buffering=0) as download:
                await self._download_image(image_info, download.write)
                try:
                    for _ in disk.write(Path(download.name)):
                        await asyncio.sleep(0)
                except errors.ImageError as error:
                    raise Fault("ImageWriteError", str(error)) from None
            self._written_image = image_info["id"]
        configdrive = configdrive or image_info.get("configdrive")
        if configdrive and configdrive.startswith(("http://", "https://")):
            configdrive = (await self._fetch(configdrive)).decode()
        self.server.configdrive = gzip.decompress(base64.b64decode(configdrive)) if configdrive else None
        return {"result": f"prepare_image: wrote {image_info['id']} to {disk.name}"}

    async def _download_image(self, image_info: dict[str, Any], write: Callable[[bytes], object]) -> None:
        url = image_info["urls"][0]
        algorithm, expected = image_info.get("os_hash_algo"), image_info.get("os_hash_value")
        if not algorithm and not expected:
            expected = image_info.get("checksum")
        elif not algorithm:
            expected = None
        if not expected:
            raise Fault("InvalidCommandParamsError", "image_info has no whole checksum", 400)
        if expected.startswith(("http://", "https://")):
            lines = (await self._fetch(expected)).decode().strip().splitlines()
            filename = url.partition("?")[0].rpartition("/")[2]
            listed = "\n".join(line for line in lines if len(lines) == 1 or filename in line)
            if not (match := re.search(r"\b[0-9a-fA-F]{32,128}\b", listed)):
                raise Fault("ImageDownloadError", f"{expected} has no checksum for {filename}")
            expected = match[0]
        algorithm = algorithm or _ALGORITHM_BY_LENGTH.get(len(expected))
        if not algorithm or (algorithm == "md5" and self.agent.config.get("agent_md5_checksum_enable") is False):
            raise Fault("InvalidCommandParamsError", "the checksum's algorithm is unknown or disabled", 400)
        digest = hashlib.new(algorithm)

        def take(chunk: bytes) -> None:
            digest.update(chunk)
            write(chunk)

        await self._fetch(url, take)
        if digest.hexdigest() != expected:
            raise Fault("ImageChecksumError", f"{url} has checksum {digest.hexdigest()}, not {expected}")

    async def _fetch(self, url: str, sink: Callable[[bytes], object] | None = None) -> bytes:
        try:
            response = await http.request(url, self.agent.tls, sink=sink)
        except http.Unreachable as error:
            raise Fault("ImageDownloadError", str(error)) from None
        if response.status != 200:
            raise Fault("ImageDownloadError", f"{url}: HTTP {response.status}")
        return response.body

    async def _get_partition_uuids(self) -> dict[str, str]:
        return {}

    async def _sync(self) -> None:
        """Writes to a simulated disk are not buffered."""

    async def _power_off(self) -> None:
        async def shut_down() -> None:
            await asyncio.sleep(_SHUTDOWN_SECONDS)
            self.server.power_off()

        if not self.options.ignores_soft_off:
            self.agent.spawn(shut_down())

    async def _reboot(self) -> None:
        async def restart() -> None:
            await asyncio.sleep(_SHUTDOWN_SECONDS)
            self.server.reset()

        self.agent.spawn(restart())

    async def _get_hardware_info(self) -> dict[str, Any]:
        return inventory.collect(self.server)

    async def _install_bootloader(
        self,
        root_uuid: str | None,
        efi_system_part_uuid: str | None = None,
        prep_boot_part_uuid: str | None = None,
        target_boot_mode: str = "bios",
        ignore_bootloader_failure: bool | None = None,
    ) -> None:
        if not self.server.bootable and not ignore_bootloader_failure:
            raise Fault("DeviceNotFound", "no disk holds an image", 404)

    async def _collect_system_logs(self) -> dict[str, str]:
        return {"system_logs": inventory.logs(self.server)}

    async def _finalize_rescue(self, rescue_password: str = "", hashed: bool = False) -> None:
        self.server.record("rescue ready")
        self.agent.stop_serving()
