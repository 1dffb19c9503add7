"""Interfaces that do nothing. A `no-<kind>` one refuses a user's call, and ignores an internal one."""

from collections.abc import Sequence
from typing import Any, NoReturn

from ironic_lite import errors
from ironic_lite.drivers import interfaces
from ironic_lite.drivers.steps import step
from ironic_lite.drivers.task import Task


class Absent(interfaces.Interface):
    """Stands for an optional interface that a node does without. It offers no steps."""

    def validate(self, task: Task) -> NoReturn:
        raise errors.Unsupported(f"Node {task.node.label} has no {self.kind} support (no-{self.kind}).")

    def _refuse(self, task: Task, *_args: Any, **_arguments: Any) -> NoReturn:
        self.validate(task)

    def _ignore(self, task: Task, *_args: Any, **_arguments: Any) -> None:
        """The conductor calls this on every node alike."""


class NoBIOS(Absent, interfaces.BIOSInterface):
    read_settings = apply_configuration = factory_reset = Absent._refuse
    refresh = Absent._ignore


class NoConsole(Absent, interfaces.ConsoleInterface):
    start_console = get_console = Absent._refuse
    stop_console = Absent._ignore


class NoFirmware(Absent, interfaces.FirmwareInterface):
    read_components = update = Absent._refuse
    refresh = Absent._ignore


class NoInspect(Absent, interfaces.InspectInterface):
    inspect_hardware = Absent._refuse


class NoRAID(Absent, interfaces.RAIDInterface):
    pass


class NoRescue(Absent, interfaces.RescueInterface):
    rescue = Absent._refuse


class NoVendor(Absent, interfaces.VendorInterface):
    pass


class NoopDeploy(interfaces.DeployInterface):
    """For a server that is installed by other means, and only has to be accounted for."""

    @step(deploy=100, repeatable=True, must_finish=False)
    def deploy(self, task: Task) -> None:
        """Leave the server as it is."""

    def restore_boot(self, task: Task) -> None:
        """How the server boots is its owner's business."""


class NoopStorage(interfaces.StorageInterface):
    """The server has only its own disks."""


class NoopManagement(interfaces.ManagementInterface):
    """For a server whose firmware is set to try the network first and its disk second."""

    def get_supported_boot_devices(self, task: Task) -> Sequence[str]:
        return ("pxe", "disk")

    def get_boot_device(self, task: Task) -> dict[str, Any]:
        return {"boot_device": "pxe", "persistent": True}

    def set_boot_device(self, task: Task, device: str, persistent: bool = False) -> None:
        """The boot script decides between the two."""
