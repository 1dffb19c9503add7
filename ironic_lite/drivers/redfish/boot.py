"""Booting from an ISO that the BMC is told of. It needs no DHCP options, and the token travels out of band."""

import abc
import json
import tempfile
from pathlib import Path
from typing import ClassVar

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.conf.boot import RAMDISK_DOWNLOAD_SOURCES
from ironic_lite.drivers import downloads, lasting_files, node_images, power
from ironic_lite.drivers.boot import device, iso, kernels
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.redfish import media
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.boot_override import BootOverride
from ironic_lite.drivers.task import Task
from ironic_lite.images.source import is_web
from ironic_lite.objects import Node

# The agent copies both of its configuration directories from the ISO.
_CA_FILE = "etc/ironic-python-agent/ironic.crt"
_CA_SETTING = "etc/ironic-python-agent.d/ironic-tls.conf"
# What only a BMC can read, and the conductor cannot.
_FILE_SHARES = ("nfs://", "cifs://", "smb://")


def _esp_source(node: Node) -> images.Source | None:
    """Required under UEFI. In BIOS mode it is used if there is one, so that the ISO boots either way."""
    if own := DriverInfo(node).text("bootloader", "").strip():
        return node_images.for_operator(node, own)
    if configured := kernels.by_architecture(node, "bootloader") or CONF.conductor.bootloader:
        return node_images.for_operator(node, configured, trusted=True)
    if kernels.boot_mode(node) == "uefi":
        raise errors.Invalid(
            f"Node {node.label} needs an ESP image to boot from an ISO. "
            "Set bootloader in its driver_info, or for all nodes in the [conductor] options."
        )
    return None


def _isolinux(node: Node) -> iso.Isolinux | None:
    """Required in BIOS mode, and used under UEFI if it is installed."""
    try:
        return iso.find_isolinux()
    except errors.Invalid:
        if kernels.boot_mode(node) == "bios":
            raise
        return None


def _origin_url(node: Node, purpose: str) -> str | None:
    """The URL of a ready-made ISO, if the BMC is to read it there and not from the conductor."""
    ready_made = kernels.sources(node, purpose, on_media=True).get(kernels.ISO)
    own_choice = node.instance_info.get("ramdisk_image_download_source") if purpose == "instance" else None
    choice = own_choice or CONF.deploy.ramdisk_image_download_source
    if choice not in RAMDISK_DOWNLOAD_SOURCES:
        raise errors.Invalid(
            f"instance_info/ramdisk_image_download_source of node {node.label} must be one of "
            f"{', '.join(RAMDISK_DOWNLOAD_SOURCES)}."
        )
    if ready_made and choice != "local" and (is_web(ready_made.href) or ready_made.href.startswith(_FILE_SHARES)):
        return ready_made.href
    return None


def _agent_settings(node: Node, purpose: str) -> dict[str, bytes]:
    """The files on the ISO that the agent's ramdisk reads, by path."""
    files: dict[str, bytes] = {}
    if purpose == "instance":
        return files
    if CONF.agent.api_ca_file:
        try:
            files[_CA_FILE] = Path(CONF.agent.api_ca_file).read_bytes()
        except OSError as error:
            raise errors.Invalid(f"Conductor {CONF.host} cannot read [agent] api_ca_file: {error.strerror}.") from None
        files[_CA_SETTING] = f"[DEFAULT]\ncafile = /{_CA_FILE}\n".encode()
    if node.network_data and not (purpose == "inspect" and CONF.inspector.force_dhcp):
        files["openstack/latest/network_data.json"] = json.dumps(node.network_data).encode()
    return files


def _build_iso(node: Node, purpose: str, files: dict[str, images.Image], token: str | None) -> images.Image:
    command_line = kernels.command_line(node, purpose, on_media=True)
    if token:
        command_line += f" boot_method=vmedia ipa-agent-token={token}"
    cache = images.shared_cache()
    with tempfile.TemporaryDirectory(dir=cache.scratch) as directory:
        path = Path(directory, kernels.ISO)
        iso.write(
            path,
            files["kernel"].path,
            files["ramdisk"].path,
            command_line,
            esp=files["esp"].path if "esp" in files else None,
            isolinux=_isolinux(node),
            settings=_agent_settings(node, purpose),
        )
        return cache.add(path)


class IsoBoot(Redfish, kernels.KernelBoot):
    properties: ClassVar[dict[str, str]] = {
        **Redfish.properties,
        **kernels.KernelBoot.properties,
        "deploy_iso": "URL or image UUID of a ready-made ISO with the agent, in place of a kernel. Optional.",
        "service_iso": "The ready-made ISO for servicing, if not the deploy one. Optional.",
        "rescue_iso": "The ready-made ISO for rescue, if not the deploy one. Optional.",
        "bootloader": "URL or image UUID of an ESP image with GRUB. UEFI needs it here or in the configuration.",
        "external_http_url": "URL at which the BMC reaches the conductor's files. Optional.",
    }
    # The boot device from which the server starts the ISO.
    boot_device: ClassVar[str]

    @abc.abstractmethod
    def boot_from(self, task: Task, url: str, *, persistent: bool) -> None:
        """Make the next power-on start the ISO at this URL."""

    def validate(self, task: Task) -> None:
        kernels.KernelBoot.validate(self, task)

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        Redfish.validate(self, task)
        super().validate_ramdisk(task, purpose)
        node = task.node
        downloads.base_for_bmc(node)
        files = self.files_to_fetch(node, purpose)
        if "kernel" in files:
            _isolinux(node)
            _agent_settings(node, purpose)
            command_line = kernels.command_line(node, purpose, on_media=True)
            if "esp" in files:
                kernels.check_for_grub(node, command_line)

    def files_to_fetch(self, node: Node, purpose: str) -> dict[str, images.Source]:
        if _origin_url(node, purpose):
            return {}
        files = kernels.sources(node, purpose, on_media=True)
        esp = None if kernels.ISO in files else _esp_source(node)
        return files | ({"esp": esp} if esp else {})

    def prepare_ramdisk(self, task: Task, purpose: str) -> None:
        node, is_instance = task.node, purpose == "instance"
        # A return to the instance comes without `fetch_ramdisk`.
        files = {name: downloads.wait_for(source) for name, source in self.files_to_fetch(node, purpose).items()}
        is_built_here = "kernel" in files

        def offer() -> str | None:
            node.ramdisk.offer(media=purpose)
            if not is_instance and not is_built_here:
                node.note("boot", "The ISO is ready-made, so it gets no kernel parameters, network data or CA.")
            # The agent in a ready-made ISO gets its token when it looks its node up.
            return node.issue_agent_token() if is_built_here and not is_instance else None

        token = task.transaction(offer)
        self.apply_boot_mode(task)
        if url := _origin_url(node, purpose):
            self.boot_from(task, url, persistent=is_instance)
            lasting_files.release(task, [self.boot_device])
            return
        image = _build_iso(node, purpose, files, token) if is_built_here else files[kernels.ISO]
        with lasting_files.url_for(task, self.boot_device, image, kernels.ISO) as url:
            self.boot_from(task, url, persistent=is_instance)

    def clean_up_ramdisk(self, task: Task) -> None:
        if task.node.ramdisk.media:
            lasting_files.release(task, [self.boot_device])
            task.transaction(lambda: task.node.ramdisk.offer_nothing())


class VirtualMediaBoot(IsoBoot):
    """The BMC shows the ISO to the server in a virtual drive."""

    boot_device = "cdrom"

    def boot_from(self, task: Task, url: str, *, persistent: bool) -> None:
        media.insert(BMC(task), "cdrom", url)
        device.choose(task, "cdrom", persistent=persistent)

    def clean_up_ramdisk(self, task: Task) -> None:
        if task.node.ramdisk.media:
            try:
                media.eject(BMC(task), ["cdrom"])
            except errors.BMCError as error:
                # The caller must still get to revoke the token.
                task.node.note("boot", f"The ISO was not ejected. {error}", "WARNING")
        super().clean_up_ramdisk(task)


class HttpsBoot(IsoBoot):
    """The server's UEFI firmware downloads the ISO itself, through the server's own NIC."""

    boot_device = "uefihttp"

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        node = task.node
        if kernels.boot_mode(node) != "uefi":
            raise errors.Invalid(f"HTTP boot needs UEFI, but node {node.label} is in BIOS mode.")
        super().validate_ramdisk(task, purpose)
        if (url := _origin_url(node, purpose)) and not is_web(url):
            raise errors.Invalid(f"The firmware of node {node.label} can boot an ISO only from an http or https URL.")

    def boot_from(self, task: Task, url: str, *, persistent: bool) -> None:
        persistent = device.lasts(task.node, persistent)
        try:
            BootOverride(BMC(task)).set_device(self.boot_device, persistent, url)
        except errors.BMCError as error:
            # A BMC may quote what it refuses, and whoever has the URL can read the agent's token.
            error.args = (str(error).replace(url, "the ISO's URL"),)
            raise
        power.note_boot_device(task, self.boot_device, persistent)
