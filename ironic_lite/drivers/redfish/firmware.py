import re
from contextlib import suppress
from typing import Any

from ironic_lite import errors, images
from ironic_lite.conf import provisioning_url
from ironic_lite.drivers import downloads
from ironic_lite.drivers.interfaces import FIRMWARE_SETTINGS, FirmwareInterface
from ironic_lite.drivers.redfish import changes
from ironic_lite.drivers.redfish.bmc import BMC, Document, Redfish
from ironic_lite.drivers.redfish.session import Refused, Silent, dig
from ironic_lite.drivers.steps import Outcome, Waiting, step
from ironic_lite.drivers.task import Task
from ironic_lite.images.source import is_web, redact

_ACTION = "UpdateService.SimpleUpdate"


def _components(bmc: BMC) -> dict[str, Document]:
    found = [("bios", bmc.system.get("BiosVersion"), {"Manufacturer": bmc.system.get("Manufacturer")})]
    if manager := next(bmc.managers(), None):
        found.append(("bmc", manager.get("FirmwareVersion"), manager))
    # Some BMCs know their adapters only while the server is on.
    with suppress(Refused):
        for adapter in (each for chassis in bmc.chassis() for each in bmc.members(chassis, "NetworkAdapters")):
            controller = next(iter(adapter.get("Controllers") or ()), None)
            found.append((f"nic:{adapter.get('Id')}", dig(controller, "FirmwarePackageVersion"), adapter))
    return {
        name: {
            "component": name,
            "current_version": version,
            "vendor": part.get("Manufacturer"),
            "model": part.get("Model"),
            "serial_number": part.get("SerialNumber"),
        }
        for name, version, part in found
        if version
    }


def _source(task: Task, image: dict[str, Any]) -> images.Source:
    return images.Source(image["url"].strip(), image.get("checksum"), project=task.node.owner)


class _Flash(changes.Change):
    def __init__(self, image: dict[str, Any]) -> None:
        self.image, self.component = image, image["component"]
        self.title = f"the update of the {self.component} firmware"
        self.pause = image.get("wait", 0)

    def prepare(self) -> Waiting | None:
        source = _source(self.bmc.task, self.image)
        self.url = source.href
        if provisioning_url():
            file = downloads.fetch(source)
            if isinstance(file, Waiting):
                return file
            # BMCs tell a package's kind by its name.
            name = re.sub(r"[^A-Za-z0-9._-]", "_", redact(source.href).rstrip("/").rpartition("/")[2])
            self.url = downloads.url_of(file, name)
        self.service = self.bmc.follow(self.bmc.root, "UpdateService")
        self.notes["before"] = self._version()
        return None

    def _version(self) -> str | None:
        return dig(_components(self.bmc), self.component, "current_version")

    def submit(self) -> Any:
        protocols = dig(self.service, "Actions", f"#{_ACTION}", "TransferProtocol@Redfish.AllowableValues") or ()
        protocol = self.url.partition(":")[0].upper()
        extra = {"TransferProtocol": protocol} if protocol in protocols else {}
        return self.bmc.act(self.service, _ACTION, ImageURI=self.url, **extra)

    def missing(self) -> str | None:
        if self._version() in (None, self.notes["before"]):
            return f"The {self.component} firmware shows no other version than {self.notes['before']}"
        return None

    def restart_delay(self) -> float | None:
        if "task" not in self.notes:
            # The request may never have arrived, or a flash may be under way with nothing to show for it.
            return None
        # Most BMCs restart by themselves after their own update.
        return 0 if self.notes.get("state") == "Completed" and self.component != "bmc" else changes.grace()

    def restart(self) -> Waiting | None:
        if self.component != "bmc":
            return super().restart()
        manager = next(self.bmc.managers())
        # It may go down before it answers.
        with suppress(Silent):
            self.bmc.act(manager, "Manager.Reset", ResetType="GracefulRestart")
        return None


def _check(task: Task, settings: list[dict[str, Any]]) -> Waiting | None:
    """Nothing is flashed until every image is known to be there and sound."""
    known = _components(BMC(task))
    for image in settings:
        source = _source(task, image)
        source.validate(require_checksum=False)
        if image["component"] not in known:
            raise errors.Invalid(f'There is no component "{image["component"]}". Known: {", ".join(known) or "none"}.')
        if not provisioning_url() and (source.checksum or not is_web(source.href)):
            raise errors.Invalid(f"Image {source} must pass through the conductor's listener: set my_ip.")
    files = [downloads.fetch(_source(task, image)) for image in settings if provisioning_url()]
    return next((file for file in files if isinstance(file, Waiting)), None)


class RedfishFirmware(Redfish, FirmwareInterface):
    def read_components(self, task: Task) -> list[dict[str, Any]]:
        return list(_components(BMC(task)).values())

    # Repeatable, since its notes keep it from sending an image twice.
    @step(deploy=0, clean=0, service=0, args=FIRMWARE_SETTINGS, repeatable=True)
    def update(self, task: Task, settings: list[dict[str, Any]]) -> Outcome:
        """Flash firmware images, one after another, with a reboot where the BMC needs one."""
        if "active_at" not in task.progress and (fetching := _check(task, settings)):
            return fetching

        def record() -> None:
            if made := task.progress.get("made"):
                self.refresh(task, [image["component"] for image in settings[:made]])

        try:
            return changes.carry_out(task, map(_Flash, settings), record)
        except errors.StepFailed:
            with suppress(errors.BMCError):
                record()
            raise
