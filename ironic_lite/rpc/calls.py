"""The calls that a conductor answers, with their types. Its endpoints implement these, and `client` sends them.

Arguments go by name. They may be JSON values or msgspec Structs, and results are JSON values. A released call keeps
its name and its arguments, so that an API of the previous release can still use a conductor of this one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict, TypeVar

from ironic_lite.objects.steps import RequestedStep

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class CallSpec:
    # The RPC version that brought the call.
    since: str
    # The caller's thread may have to wait for a BMC or a switch.
    waits_for_hardware: bool
    # It stores a request for a node, and waits while that node is locked.
    waits_for_lock: bool


SPECS: dict[str, CallSpec] = {}


def _call(
    since: str = "1.0", *, waits_for_hardware: bool = False, waits_for_lock: bool = False
) -> Callable[[Method], Method]:
    def declare(method: Method) -> Method:
        SPECS[method.__name__] = CallSpec(since, waits_for_hardware, waits_for_lock)
        return method

    return declare


ManagementAction = Literal[
    "get_supported_boot_devices",
    "get_boot_device",
    "set_boot_device",
    "inject_nmi",
    "get_sensors_data",
    "get_supported_indicators",
    "get_indicator_state",
    "set_indicator_state",
    "get_virtual_media",
]


class ManagementArguments(TypedDict, total=False):
    device: str
    persistent: bool
    indicator: str
    state: str


PassthruReply = TypedDict("PassthruReply", {"async": bool, "return": Any})


class ConsoleReply(TypedDict):
    console_enabled: bool
    console_info: dict[str, str] | None


class StepPreview(TypedDict):
    # For each step: its interface, its name and its effects.
    steps: list[dict[str, Any]]
    # Why the guard would not admit the steps now.
    refusal: str | None


class NotStarted(TypedDict):
    # Whether the node is to be skipped. Otherwise it may be ready later.
    skip: bool
    reason: str


class RolloutCalls(Protocol):
    @_call("1.3")
    def start_rollout_run(self, *, turn_uuid: str, revision: int) -> NotStarted | None: ...


class ProvisioningCalls(Protocol):
    @_call(waits_for_lock=True)
    def do_provision_action(
        self,
        *,
        node_uuid: str,
        event: str,
        steps: list[RequestedStep],
        disable_ramdisk: bool = False,
        configdrive: str | dict[str, Any] | None = None,
        rescue_password: str | None = None,
        allowed_templates: list[str] | None = None,
    ) -> None: ...

    @_call("1.1", waits_for_lock=True)
    def do_node_service(
        self, *, node_uuid: str, event: str, steps: list[RequestedStep], disable_ramdisk: bool = False
    ) -> None: ...

    @_call("1.2")
    def force_abort(self, *, node_uuid: str) -> None: ...

    @_call()
    def list_steps(self, *, node_uuid: str, flow: str) -> list[dict[str, Any]]: ...

    @_call("1.2")
    def preview_steps(self, *, node_uuid: str, flow: str, steps: list[RequestedStep]) -> StepPreview: ...

    @_call()
    def ping(self) -> None: ...

    @_call()
    def wake(self) -> None: ...


class HardwareCalls(Protocol):
    @_call()
    def compose_driver(self, *, driver: str, wanted: dict[str, str | None]) -> dict[str, str | None]: ...

    @_call()
    def get_driver_properties(self, *, driver: str) -> dict[str, str]: ...

    @_call()
    def validate_node(self, *, node_uuid: str) -> dict[str, dict[str, Any]]: ...

    @_call(waits_for_lock=True)
    def change_power_state(self, *, node_uuid: str, target: str, timeout: int | None) -> None: ...

    @_call(waits_for_hardware=True)
    def manage(self, *, node_uuid: str, action: ManagementAction, arguments: ManagementArguments) -> Any: ...

    @_call()
    def list_passthru_methods(self, *, driver: str, node_uuid: str | None = None) -> dict[str, Any]: ...

    @_call(waits_for_hardware=True)
    def driver_passthru(
        self, *, driver: str, name: str, http_method: str, arguments: dict[str, Any]
    ) -> PassthruReply: ...

    @_call(waits_for_hardware=True)
    def node_passthru(
        self, *, node_uuid: str, name: str, http_method: str, arguments: dict[str, Any]
    ) -> PassthruReply: ...


class SettingsCalls(Protocol):
    @_call(waits_for_hardware=True)
    def set_boot_mode(self, *, node_uuid: str, mode: str) -> None: ...

    @_call(waits_for_hardware=True)
    def set_secure_boot(self, *, node_uuid: str, state: bool) -> None: ...

    @_call()
    def set_target_raid_config(self, *, node_uuid: str, config: dict[str, Any]) -> None: ...

    @_call()
    def get_raid_properties(self, *, driver: str) -> dict[str, str]: ...

    @_call(waits_for_hardware=True)
    def attach_virtual_media(self, *, node_uuid: str, device_type: str, image_url: str, cached: bool) -> None: ...

    @_call(waits_for_hardware=True)
    def detach_virtual_media(self, *, node_uuid: str, device_types: list[str] | None) -> None: ...


class FactsCalls(Protocol):
    @_call("1.2", waits_for_hardware=True)
    def refresh_facts(self, *, node_uuid: str) -> None: ...


class ConsoleCalls(Protocol):
    @_call(waits_for_hardware=True)
    def set_console(self, *, node_uuid: str, enabled: bool) -> None: ...

    @_call(waits_for_hardware=True)
    def get_console(self, *, node_uuid: str) -> ConsoleReply: ...


class NetworkingCalls(Protocol):
    @_call(waits_for_hardware=True)
    def vif_attach(self, *, node_uuid: str, vif: str, on: str | None, project: str | None) -> None: ...

    @_call(waits_for_hardware=True)
    def vif_detach(self, *, node_uuid: str, vif: str) -> None: ...

    @_call(waits_for_hardware=True)
    def vif_refresh(self, *, node_uuid: str, vif: str) -> None: ...


class DiscoveryCalls(Protocol):
    @_call()
    def discover_node(self, *, report: dict[str, Any]) -> str | None: ...


class PrecachingCalls(Protocol):
    @_call("1.1")
    def check_images(self, *, wanted: list[dict[str, str | None]]) -> None: ...

    @_call("1.1")
    def start_precaching(self) -> None: ...


class PrecacheHostCalls(Protocol):
    @_call("1.1")
    def cache_images(self, *, request_id: str, fence: int, wait: float) -> None: ...


class MonitoringCalls(Protocol):
    @_call("1.1")
    def get_metrics(self) -> list[dict[str, Any]]: ...


class ConductorCalls(
    ProvisioningCalls,
    RolloutCalls,
    HardwareCalls,
    SettingsCalls,
    FactsCalls,
    ConsoleCalls,
    NetworkingCalls,
    DiscoveryCalls,
    PrecachingCalls,
    PrecacheHostCalls,
    MonitoringCalls,
    Protocol,
):
    """All of them, as a caller sees a conductor."""
