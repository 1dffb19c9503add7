"""Booting from an ISO in the BMC's virtual drive. It needs no DHCP options, and the token travels out of band."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads
from ironic_lite.drivers.boot import device, iso, kernels, parameters
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.redfish import media
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node


def _esp_source(node: Node) -> images.Source | None:
    """Required under UEFI. In BIOS mode it is used if there is one, so that the ISO boots either way."""
    if own := DriverInfo(node).text("bootloader", "").strip():
        return images.Source(own, project=node.owner)
    if CONF.conductor.bootloader:
        return images.Source(CONF.conductor.bootloader, trusted=True)
    if kernels.boot_mode(node) == "uefi":
        raise errors.Invalid(
            f"Node {node.label} needs an ESP image to boot from virtual media. "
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


def _sources(node: Node, purpose: str) -> list[images.Source]:
    esp = None if kernels.live_iso(node, purpose) else _esp_source(node)
    return [*kernels.sources(node, purpose), *([esp] if esp else [])]


def _cached(source: images.Source) -> images.Image:
    """Immediate after `fetch_ramdisk`; a return to the instance comes without that."""
    image = images.shared_cache().request(source, disk=False).wait(CONF.image_cache.download_timeout)
    if image is None:
        raise errors.ImageError(f"Image {source} is still being downloaded. Try again later.")
    return image


def _command_line(node: Node, purpose: str) -> str:
    return kernels.command_line(node, purpose, (CONF.deploy.external_callback_url or "").rstrip("/"))


def _build_iso(node: Node, files: Sequence[images.Image], command_line: str) -> images.Image:
    kernel, initrd, *esp = (file.path for file in files)
    cache = images.shared_cache()
    with tempfile.TemporaryDirectory(dir=cache.scratch) as directory:
        path = Path(directory, "boot.iso")
        iso.write(path, kernel, initrd, command_line, esp=esp[0] if esp else None, isolinux=_isolinux(node))
        return cache.add(path)


class VirtualMediaBoot(Redfish, kernels.KernelBoot):
    properties: ClassVar[dict[str, str]] = {
        **Redfish.properties,
        **kernels.KernelBoot.properties,
        "bootloader": "URL or image UUID of an ESP image with GRUB. UEFI needs it here or in the configuration.",
        "external_http_url": "URL at which the BMC reaches the conductor's provisioning listener. Optional.",
    }

    def validate(self, task: Task) -> None:
        kernels.KernelBoot.validate(self, task)

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        Redfish.validate(self, task)
        super().validate_ramdisk(task, purpose)
        node = task.node
        downloads.base_for_bmc(node)
        if kernels.live_iso(node, purpose):
            return
        _isolinux(node)
        if esp := _esp_source(node):
            esp.validate(require_checksum=False)
            if parameters.is_changed_by_grub(_command_line(node, purpose)):
                raise errors.Invalid(
                    f"kernel_append_params of node {node.label} has a single quote or a backslash, "
                    "which GRUB on the virtual media would change."
                )

    def fetch_ramdisk(self, task: Task, purpose: str) -> Waiting | None:
        files = [downloads.fetch(source) for source in _sources(task.node, purpose)]
        return next((file for file in files if isinstance(file, Waiting)), None)

    def prepare_ramdisk(self, task: Task, purpose: str) -> None:
        files = [_cached(source) for source in _sources(task.node, purpose)]
        command_line = _command_line(task.node, purpose)
        node = task.node

        def offer() -> str | None:
            node.ramdisk.offer(media=purpose)
            return None if purpose == "instance" else node.issue_agent_token()

        if token := task.transaction(offer):
            command_line += f" boot_method=vmedia ipa-agent-token={token}"
        image = files[0] if kernels.live_iso(node, purpose) else _build_iso(node, files, command_line)
        # The BMC reads an instance's ISO again at every power-on.
        lifetime = CONF.redfish.instance_media_lifetime if purpose == "instance" else None
        url = downloads.url_of(image, "boot.iso", node, lifetime, base=downloads.base_for_bmc(node))
        self.apply_boot_mode(task)
        media.insert(BMC(task), "cdrom", url)
        device.choose(task, "cdrom", persistent=purpose == "instance")

    def clean_up_ramdisk(self, task: Task) -> None:
        if not task.node.ramdisk.media:
            return
        try:
            media.eject(BMC(task), ["cdrom"])
        except errors.BMCError as error:
            # The caller must still get to revoke the token.
            task.node.note("boot", f"The ISO was not ejected. {error}", "WARNING")
        task.transaction(lambda: task.node.ramdisk.offer_nothing())
