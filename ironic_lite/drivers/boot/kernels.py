"""What every way of booting a ramdisk needs: its files, its command line, and the boot mode."""

import re
from typing import ClassVar

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads, node_images
from ironic_lite.drivers.boot import addresses, device, parameters, secure_boot
from ironic_lite.drivers.interfaces import BootInterface
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

ISO = "boot.iso"
_PAIR = ("kernel", "ramdisk")


def boot_mode(node: Node) -> str:
    mode = _requested_boot_mode(node) or node.boot_mode or CONF.deploy.default_boot_mode
    if mode.lower() not in ("uefi", "bios"):
        raise errors.Invalid(f"The boot_mode capability of node {node.label} must be uefi or bios.")
    return mode.lower()


def _requested_boot_mode(node: Node) -> str | None:
    # The key in instance_info is older than the capability.
    named = node.capabilities().get("boot_mode") or node.instance_info.get("deploy_boot_mode")
    return str(named) if named else "uefi" if secure_boot.is_requested(node) else None


def sources(node: Node, purpose: str, *, on_media: bool = False) -> dict[str, images.Source]:
    """By file name: a ready-made ISO, or the kernel and the ramdisk. Those come from one place, as they must match.

    The agent's ready-made ISO counts only `on_media`, since iPXE could not give it its command line.
    """
    if purpose == "instance":
        return _instance_sources(node)
    info = DriverInfo(node)
    for prefix in (purpose, "deploy") if purpose in ("service", "rescue") else ("deploy",):
        for key in (f"{prefix}_iso", f"redfish_{prefix}_iso") if on_media else ():
            if href := info.text(key, "").strip():
                return {ISO: node_images.for_operator(node, href)}
        keys = {part: f"{prefix}_{part}" for part in _PAIR}
        if any(node.driver_info.get(key) for key in keys.values()):
            return {part: node_images.for_operator(node, info.text(key)) for part, key in keys.items()}
        for configured in (lambda key: by_architecture(node, key), CONF.conductor.get):
            if all(map(configured, keys.values())):
                return {
                    part: node_images.for_operator(node, str(configured(key)), trusted=True)
                    for part, key in keys.items()
                }
    raise errors.Invalid(
        f"Node {node.label} has no ramdisk to boot. Set deploy_kernel and deploy_ramdisk "
        "in its driver_info. For all nodes, run `ironic-lite ramdisk fetch` or `build`, which set those "
        "[conductor] options, and restart the service."
    )


def _instance_sources(node: Node) -> dict[str, images.Source]:
    if not node.instance_info.get("boot_iso"):
        return {part: downloads.instance_source(node, part) for part in _PAIR}
    for key in ("kernel_append_params", "ramdisk_kernel_arguments"):
        if node.instance_info.get(key):
            raise errors.Invalid(f"Node {node.label} has instance_info/boot_iso, which boots as it is. Remove {key}.")
    return {ISO: downloads.instance_source(node, "boot_iso")}


def by_architecture(node: Node, option: str) -> str | None:
    """The value that a [conductor] option has for the node's cpu_arch alone. Those for servicing have none."""
    name = f"{option}_by_arch"
    return CONF.conductor[name].get(str(node.properties.get("cpu_arch"))) if name in CONF.conductor else None


def command_line(node: Node, purpose: str, *, on_media: bool = False) -> str:
    configured = CONF.redfish.kernel_append_params if on_media else None
    configured = CONF.pxe.kernel_append_params if configured is None else configured
    # The instance's user must not reach the command line of the ramdisk that cleans up after them.
    field = "instance_info" if purpose == "instance" else "driver_info"
    chosen = getattr(node, field).get("kernel_append_params")
    words = _checked(
        configured if chosen is None else str(chosen).replace("%default%", configured),
        f"kernel_append_params (in {field} of node {node.label}, or in the options)",
    )
    if purpose == "instance":
        more = node.instance_info.get("ramdisk_kernel_arguments") or ""
        return " ".join(words + _checked(str(more), f"instance_info/ramdisk_kernel_arguments of node {node.label}"))
    api_url = addresses.api_for_agent(on_media=on_media)
    if purpose == "inspect":
        words += _checked(CONF.inspector.extra_kernel_params, "[inspector] extra_kernel_params")
        if CONF.inspector.force_dhcp and not any(word.startswith("ipa-collect-lldp=") for word in words):
            words.append("ipa-collect-lldp=1")
        words.append(f"ipa-inspection-callback-url={addresses.inspection_callback(on_media=on_media)}")
    if purpose != "inspect" or CONF.deploy.fast_track:
        words.append(f"ipa-api-url={api_url}")
    return " ".join(words)


def _checked(text: str, origin: str) -> list[str]:
    if fault := parameters.fault_of(text):
        raise errors.Invalid(f"{origin} {fault}.")
    return text.split()


def check_for_grub(node: Node, line: str) -> None:
    if parameters.is_changed_by_grub(line):
        raise errors.Invalid(
            f"kernel_append_params of node {node.label} has a single quote or a backslash, which GRUB would change."
        )


def fetch(wanted: dict[str, images.Source]) -> dict[str, images.Image] | Waiting:
    files = {name: downloads.fetch(source) for name, source in wanted.items()}
    waiting = next((file for file in files.values() if isinstance(file, Waiting)), None)
    return waiting or {name: file for name, file in files.items() if isinstance(file, images.Image)}


class KernelBoot(BootInterface):
    """Base of the boot interfaces that serve a kernel and a ramdisk from the conductor's cache."""

    properties: ClassVar[dict[str, str]] = {
        "deploy_kernel": "URL or image UUID of the agent's kernel. Required unless set in the configuration.",
        "deploy_ramdisk": "URL or image UUID of the agent's ramdisk. Required unless set in the configuration.",
        "service_kernel": "The kernel for servicing, if not the deploy one. Optional.",
        "service_ramdisk": "The ramdisk for servicing, if not the deploy one. Optional.",
        "rescue_kernel": "The kernel for rescue, if not the deploy one. Optional.",
        "rescue_ramdisk": "The ramdisk for rescue, if not the deploy one. Optional.",
        "kernel_append_params": "Added to the ramdisk's command line; %default% is the configured ones. Optional.",
        **device.PROPERTIES,
    }

    def validate(self, task: Task) -> None:
        deploy = task.driver.deploy
        self.validate_ramdisk(
            task,
            "deploy" if deploy is None or deploy.deploys_with_agent or not deploy.has_agent else "instance",
        )

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        if not downloads.can_serve():
            raise errors.Invalid(
                f"Conductor {CONF.host} has no address for booting machines to call: set my_ip, or [deploy] http_url."
            )
        for source in self.files_to_fetch(task.node, purpose).values():
            source.validate(require_checksum=False)
        boot_mode(task.node)
        if purpose in ("deploy", "instance"):
            secure_boot.validate(task)
        device.forced_persistence(task.node)

    def files_to_fetch(self, node: Node, purpose: str) -> dict[str, images.Source]:
        return sources(node, purpose)

    def fetch_ramdisk(self, task: Task, purpose: str) -> Waiting | None:
        files = fetch(self.files_to_fetch(task.node, purpose))
        return files if isinstance(files, Waiting) else None

    def prepare_instance(self, task: Task) -> None:
        node = task.node
        # Lenovo's UEFI answers a boot device from the BMC by restoring its old list, without the agent's entry.
        is_lenovo = re.match("lenovo", str(node.properties.get("vendor")), re.IGNORECASE)
        if is_lenovo and boot_mode(node) == "uefi" and not device.forced_persistence(node):
            node.note("boot", "The disk is left to the firmware's boot order, as Lenovo servers need under UEFI.")
        else:
            device.choose(task, "disk", persistent=True)

    def apply_boot_mode(self, task: Task) -> None:
        """Where the BMC can switch it, use the mode that the node's capabilities ask for."""
        wanted, management = _requested_boot_mode(task.node), task.driver.management
        try:
            if wanted and management.get_boot_mode(task) not in (wanted.lower(), None):
                management.set_boot_mode(task, wanted.lower())
                task.node.boot_mode = wanted.lower()
        except errors.Unsupported:
            return
