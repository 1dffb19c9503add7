"""The base class of each kind of interface. One instance serves every node, from many threads."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, TypeVar

from ironic_lite import errors, schemas
from ironic_lite.drivers.steps import Outcome, declared, step
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, facts


class Interface:
    """A constructor that raises says that the interface cannot load here."""

    kind: ClassVar[str]
    # driver_info key: what it is for
    properties: ClassVar[dict[str, str]] = {}

    def validate(self, task: Task) -> None:
        """Raise Invalid if the node lacks what this interface needs. It must not contact hardware."""

    def close(self) -> None:
        """The conductor is stopping: end sessions and threads."""

    def unsupported(self, task: Task, action: str) -> NoReturn:
        name = getattr(task.node, f"{self.kind}_interface") or task.node.driver
        raise errors.Unsupported(f'The {self.kind} interface "{name}" of node {task.node.label} cannot {action}.')


class PowerInterface(Interface, abc.ABC):
    kind = "power"
    supports_soft_power: ClassVar[bool] = False
    # Whether it takes SOFT_REBOOT as one command, during which the power stays on.
    supports_soft_reboot: ClassVar[bool] = False
    # It has no BMC behind it, but the agent. So it can reboot a running ramdisk, and nothing else.
    is_in_band: ClassVar[bool] = False

    def retry_timeout(self) -> float | None:
        """Seconds for which this kind of BMC is tried again after BMCBusy, if not [conductor] bmc_retry_timeout."""
        return None

    @abc.abstractmethod
    def get_power_state(self, task: Task) -> str | None:
        """POWER_ON, POWER_OFF, or None between the two."""

    @abc.abstractmethod
    def set_power_state(self, task: Task, state: str) -> None:
        """Send POWER_ON, POWER_OFF, SOFT_POWER_OFF, REBOOT (a reset) or SOFT_REBOOT. The caller waits for it."""


@dataclass(frozen=True)
class Identity:
    """What a server says that it is. None stands for what it does not say."""

    make: str | None
    model: str | None
    serial_number: str | None


class ManagementInterface(Interface, abc.ABC):
    kind = "management"

    @abc.abstractmethod
    def get_supported_boot_devices(self, task: Task) -> Sequence[str]: ...

    @abc.abstractmethod
    def get_boot_device(self, task: Task) -> dict[str, Any]:
        """{"boot_device": ..., "persistent": ...}, with None for what is unknown."""

    @abc.abstractmethod
    def set_boot_device(self, task: Task, device: str, persistent: bool = False) -> None: ...

    def get_boot_mode(self, task: Task) -> str | None:
        self.unsupported(task, "read the boot mode")

    def set_boot_mode(self, task: Task, mode: str) -> None:
        self.unsupported(task, "set the boot mode")

    def get_secure_boot_state(self, task: Task) -> bool | None:
        self.unsupported(task, "read secure boot")

    def set_secure_boot_state(self, task: Task, state: bool) -> None:
        self.unsupported(task, "switch secure boot")

    def inject_nmi(self, task: Task) -> None:
        self.unsupported(task, "inject an NMI")

    def get_health(self, task: Task) -> str | None:
        """One of "OK", "Warning" and "Critical", or None if the BMC does not say."""
        self.unsupported(task, "read the health")

    def get_identity(self, task: Task) -> Identity:
        self.unsupported(task, "read the make, model and serial number")

    def get_sensors_data(self, task: Task) -> dict[str, dict[str, Any]]:
        """By sensor type, then by sensor name, what the BMC reports."""
        self.unsupported(task, "read sensors")

    def get_sensor_report(self, task: Task) -> dict[str, dict[str, Any]]:
        """The readings for a sensor data notification, whose readers expect upstream's keys for IPMI and Redfish."""
        return self.get_sensors_data(task)

    def get_mac_addresses(self, task: Task) -> Sequence[str]:
        """Of the server's NICs, in lower case and with colons."""
        self.unsupported(task, "list the server's NICs")

    def get_supported_indicators(self, task: Task) -> dict[str, dict[str, Any]]:
        """By "indicator@component": {"readonly": ..., "states": [...]}."""
        self.unsupported(task, "list indicators")

    def get_indicator_state(self, task: Task, indicator: str) -> str:
        self.unsupported(task, "read indicators")

    def set_indicator_state(self, task: Task, indicator: str, state: str) -> None:
        self.unsupported(task, "set indicators")

    def get_virtual_media(self, task: Task) -> list[dict[str, Any]]:
        self.unsupported(task, "list virtual media")

    def attach_virtual_media(self, task: Task, device_type: str, image_url: str) -> None:
        self.unsupported(task, "attach virtual media")

    def detach_virtual_media(self, task: Task, device_types: Sequence[str] | None = None) -> None:
        self.unsupported(task, "detach virtual media")


class BootInterface(Interface, abc.ABC):
    """`purpose` is deploy, clean, service, inspect, rescue, or instance for the user's own ramdisk."""

    kind = "boot"

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        """Raise Invalid if the ramdisk for `purpose` could not be booted."""

    def fetch_ramdisk(self, task: Task, purpose: str) -> Outcome:
        """Get the files ready, before the server is touched. Called until it stops waiting."""
        return None

    @abc.abstractmethod
    def prepare_ramdisk(self, task: Task, purpose: str) -> None:
        """Make the next power-on boot the ramdisk."""

    def clean_up_ramdisk(self, task: Task) -> None:
        """Undo `prepare_ramdisk`. Safe to call when there is nothing to undo."""

    def prepare_instance(self, task: Task) -> None:
        """Make the server boot its own disk from now on."""
        task.driver.management.set_boot_device(task, "disk", persistent=True)


class DeployInterface(Interface):
    """Its deploy steps do the work."""

    kind = "deploy"
    # Whether the node runs an agent for cleaning and for in-band steps.
    has_agent: ClassVar[bool] = False
    # Whether the agent also takes part in a deployment.
    deploys_with_agent: ClassVar[bool] = False
    # Whether the instance is a ramdisk, which the boot interface starts at every power-on.
    instance_is_ramdisk: ClassVar[bool] = False

    def suits(self, node: Node, *, may_ask_origin: bool) -> bool:
        """Whether autodetect should choose this interface for the node's instance_info."""
        return True

    def prepare(self, task: Task) -> Outcome:
        """Get the instance's images ready, before the server is touched. Called until it stops waiting."""
        return None

    def restore_boot(self, task: Task) -> None:
        """Make the next power-on start the instance."""
        task.driver.boot.prepare_instance(task)

    def tear_down(self, task: Task) -> None:
        """Undo a deployment. The server is already off."""


class InspectInterface(Interface, abc.ABC):
    kind = "inspect"

    @abc.abstractmethod
    def inspect_hardware(self, task: Task) -> Outcome:
        """Called until it stops waiting."""


class RescueInterface(Interface, abc.ABC):
    kind = "rescue"

    @abc.abstractmethod
    def rescue(self, task: Task, password_hash: str) -> Outcome:
        """Called until it stops waiting."""


class ConsoleInterface(Interface, abc.ABC):
    kind = "console"

    @abc.abstractmethod
    def start_console(self, task: Task) -> None: ...

    @abc.abstractmethod
    def stop_console(self, task: Task) -> None:
        """Safe to repeat. For a node that was deleted or has moved away, the task can no longer save."""

    def is_running(self, task: Task) -> bool:
        """False has the conductor start the console again. Asked often, so it must not contact hardware."""
        return True

    @abc.abstractmethod
    def get_console(self, task: Task) -> dict[str, str]:
        """{"type": ..., "url": ...}"""


class StorageInterface(Interface):
    kind = "storage"


BIOS_SETTINGS = schemas.record(
    {
        "settings": {
            "type": "array",
            "minItems": 1,
            "items": schemas.record({"name": {"type": "string"}, "value": {}}),
        }
    }
)


class BIOSInterface(Interface, abc.ABC):
    """Overrides of `apply_configuration` and `factory_reset` are steps like these."""

    kind = "bios"

    @abc.abstractmethod
    def read_settings(self, task: Task) -> list[dict[str, Any]]:
        """Each has "name" and "value", and what the BMC's registry says of it."""

    def refresh(self, task: Task) -> None:
        """Store the settings for the API to show."""
        settings = self.read_settings(task)
        task.transaction(lambda: facts.store_bios(task.node, settings))

    @step(deploy=0, clean=0, service=0, args=BIOS_SETTINGS, repeatable=True)
    @abc.abstractmethod
    def apply_configuration(self, task: Task, settings: list[dict[str, Any]]) -> Outcome:
        """Change BIOS settings."""

    @step(deploy=0, clean=0, service=0, repeatable=True)
    @abc.abstractmethod
    def factory_reset(self, task: Task) -> Outcome:
        """Return every BIOS setting to its default."""


_FIRMWARE_IMAGE = schemas.record(
    {"component": {"type": "string"}, "url": {"type": "string"}},
    checksum={"type": "string"},
    wait={"type": "integer", "minimum": 0},
)
FIRMWARE_SETTINGS = schemas.record({"settings": {"type": "array", "minItems": 1, "items": _FIRMWARE_IMAGE}})


class FirmwareInterface(Interface, abc.ABC):
    kind = "firmware"

    @abc.abstractmethod
    def read_components(self, task: Task) -> list[dict[str, Any]]:
        """Each has "component" and "current_version", and may have "vendor", "model" and "serial_number"."""

    def refresh(self, task: Task, flashed: Sequence[str] = ()) -> None:
        """Store the components for the API to show; `flashed` names those that were just updated."""
        found = self.read_components(task)
        task.transaction(lambda: facts.store_firmware(task.node, found, flashed))

    @step(deploy=0, clean=0, service=0, args=FIRMWARE_SETTINGS)
    @abc.abstractmethod
    def update(self, task: Task, settings: list[dict[str, Any]]) -> Outcome:
        """Flash firmware images, one after another."""


class RAIDInterface(Interface):
    """Its steps do the work, from `node.target_raid_config`, and record the result in `node.raid_config`."""

    kind = "raid"


@dataclass(frozen=True)
class PassthruSpec:
    http_methods: tuple[str, ...]
    asynchronous: bool
    for_driver: bool


Method = TypeVar("Method", bound=Callable[..., Any])


def passthru(*http_methods: str, asynchronous: bool = False, for_driver: bool = False) -> Callable[[Method], Method]:
    """Offer `method(self, task, **arguments)` as vendor passthru; with `for_driver` it takes no task.

    An asynchronous method is answered with 202, and its failure goes to the node's last_error.
    """

    def declare(method: Method) -> Method:
        method.passthru_spec = PassthruSpec(http_methods, asynchronous, for_driver)  # type: ignore[attr-defined]
        return method

    return declare


class VendorInterface(Interface):
    kind = "vendor"

    def passthru_methods(self, *, for_driver: bool) -> dict[str, PassthruSpec]:
        methods = declared(type(self), "passthru_spec")
        return {name: spec for name, spec in methods.items() if spec.for_driver == for_driver}
