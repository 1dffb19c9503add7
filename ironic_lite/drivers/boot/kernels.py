"""What every way of booting a ramdisk needs: its files, its command line, and the boot mode."""

import re
from typing import ClassVar

from ironic_lite import errors, images
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.drivers import downloads
from ironic_lite.drivers.boot import device, parameters, secure_boot
from ironic_lite.drivers.interfaces import BootInterface
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node


def boot_mode(node: Node) -> str:
    mode = _requested_boot_mode(node) or node.boot_mode or CONF.deploy.default_boot_mode
    if mode.lower() not in ("uefi", "bios"):
        raise errors.Invalid(f"The boot_mode capability of node {node.label} must be uefi or bios.")
    return mode.lower()


def _requested_boot_mode(node: Node) -> str | None:
    return node.capabilities().get("boot_mode") or ("uefi" if secure_boot.is_requested(node) else None)


def live_iso(node: Node, purpose: str) -> images.Source | None:
    """An ISO that the instance's user gave in place of a kernel and a ramdisk."""
    if purpose != "instance" or not node.instance_info.get("boot_iso"):
        return None
    if node.instance_info.get("kernel_append_params"):
        raise errors.Invalid(
            f"Node {node.label} has instance_info/boot_iso, which boots as it is. Remove kernel_append_params."
        )
    return downloads.instance_source(node, "boot_iso")


def sources(node: Node, purpose: str) -> list[images.Source]:
    """A live ISO, or the kernel and the ramdisk. Those come as a pair from one place, since they must match."""
    if iso := live_iso(node, purpose):
        return [iso]
    if purpose == "instance":
        return [downloads.instance_source(node, part) for part in ("kernel", "ramdisk")]
    info = DriverInfo(node)
    for prefix in (purpose, "deploy") if purpose in ("service", "rescue") else ("deploy",):
        keys = (f"{prefix}_kernel", f"{prefix}_ramdisk")
        if any(node.driver_info.get(key) for key in keys):
            return [images.Source(info.text(key).strip(), project=node.owner) for key in keys]
        if all(CONF.conductor[key] for key in keys):
            return [images.Source(CONF.conductor[key], trusted=True) for key in keys]
    raise errors.Invalid(
        f"Node {node.label} has no ramdisk to boot. Set deploy_kernel and deploy_ramdisk "
        "in its driver_info, or for all nodes in the [conductor] options."
    )


def command_line(node: Node, purpose: str, api_url: str | None = None) -> str:
    """`api_url` is where the agent calls, if not the provisioning listener."""
    # The instance's user must not reach the command line of the ramdisk that cleans up after them.
    field = "instance_info" if purpose == "instance" else "driver_info"
    chosen = getattr(node, field).get("kernel_append_params", "%default%")
    extra = str(chosen).replace("%default%", CONF.pxe.kernel_append_params)
    if fault := parameters.fault_of(extra):
        raise errors.Invalid(
            f"kernel_append_params (in {field} of node {node.label}, or in the [pxe] options) {fault}."
        )
    own, api_url = [], api_url or provisioning_url()
    if purpose == "inspect":
        own.append(f"ipa-inspection-callback-url={api_url}/v1/continue_inspection")
    if purpose != "instance" and (purpose != "inspect" or CONF.deploy.fast_track):
        own.append(f"ipa-api-url={api_url}")
    return " ".join([*extra.split(), *own])


def fetch(node: Node, purpose: str) -> list[images.Image] | Waiting:
    files = [downloads.fetch(source) for source in sources(node, purpose)]
    waiting = next((file for file in files if isinstance(file, Waiting)), None)
    return waiting or [file for file in files if isinstance(file, images.Image)]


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
        if not provisioning_url():
            raise errors.Invalid(f"Conductor {CONF.host} has no address for booting machines to call: set my_ip.")
        for source in sources(task.node, purpose):
            source.validate(require_checksum=False)
        command_line(task.node, purpose)
        boot_mode(task.node)
        if purpose in ("deploy", "instance"):
            secure_boot.validate(task)
        device.forced_persistence(task.node)

    def fetch_ramdisk(self, task: Task, purpose: str) -> Waiting | None:
        files = fetch(task.node, purpose)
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
