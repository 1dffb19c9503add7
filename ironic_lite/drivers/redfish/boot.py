"""Booting from an ISO in the BMC's virtual drive. It needs no DHCP options, and the token travels out of band."""

import io
import tempfile
from pathlib import Path
from typing import ClassVar

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads
from ironic_lite.drivers.boot import kernels
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.redfish import media
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

_EFI_PLATFORM = 0xEF
_LARGEST_COUNTED_ESP = 0xFFFC * 512


def _sources(node: Node, purpose: str) -> list[images.Source]:
    """The kernel, the ramdisk and the ESP."""
    if own := DriverInfo(node).text("bootloader", "").strip():
        esp = images.Source(own, project=node.owner)
    elif CONF.conductor.bootloader:
        esp = images.Source(CONF.conductor.bootloader, trusted=True)
    else:
        raise errors.Invalid(
            f"Node {node.label} needs an ESP image to boot from virtual media. "
            "Set bootloader in its driver_info, or for all nodes in the [conductor] options."
        )
    return [*kernels.sources(node, purpose), esp]


def _cached(source: images.Source) -> images.Image:
    """Immediate after `fetch_ramdisk`; a return to the instance comes without that."""
    image = images.shared_cache().request(source, disk=False).wait(CONF.image_cache.download_timeout)
    if image is None:
        raise errors.ImageError(f"Image {source} is still being downloaded. Try again later.")
    return image


def write_iso(path: Path, kernel: Path, initrd: Path, esp: Path, command_line: str) -> None:
    import pycdlib

    menu = f"set timeout=0\nmenuentry ironic-lite {{\n  linux /vmlinuz {command_line}\n  initrd /initrd\n}}\n".encode()
    iso = pycdlib.PyCdlib()
    # The agent copies configuration from a volume labelled config-2 or vmedia_boot_iso; this one has none.
    iso.new(interchange_level=3, rock_ridge="1.09", vol_ident="IRONIC_LITE")
    iso.add_directory("/EFI", rr_name="EFI")
    iso.add_directory("/EFI/BOOT", rr_name="BOOT")
    iso.add_fp(io.BytesIO(menu), len(menu), "/EFI/BOOT/GRUB.CFG;1", rr_name="grub.cfg")
    iso.add_file(str(esp), "/ESP.IMG;1", rr_name="esp.img")
    iso.add_file(str(kernel), "/VMLINUZ.;1", rr_name="vmlinuz")
    iso.add_file(str(initrd), "/INITRD.;1", rr_name="initrd")
    # The catalogue counts sectors in 16 bits. UEFI reads a count of 1 as "to the end of the disc".
    sectors = 1 if esp.stat().st_size > _LARGEST_COUNTED_ESP else None
    iso.add_eltorito("/ESP.IMG;1", platform_id=_EFI_PLATFORM, efi=True, boot_load_size=sectors)
    path.touch(0o600)
    iso.write(str(path))
    iso.close()


class VirtualMediaBoot(Redfish, kernels.KernelBoot):
    properties: ClassVar[dict[str, str]] = {
        **Redfish.properties,
        **kernels.KernelBoot.properties,
        "bootloader": "URL or image UUID of an ESP image with GRUB. Required unless set in the configuration.",
    }

    def validate(self, task: Task) -> None:
        kernels.KernelBoot.validate(self, task)

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        Redfish.validate(self, task)
        super().validate_ramdisk(task, purpose)
        _sources(task.node, purpose)[-1].validate(require_checksum=False)
        if kernels.boot_mode(task.node) != "uefi":
            raise errors.Unsupported(
                f"Node {task.node.label} is in BIOS mode, and virtual media boots only under UEFI. "
                "Set its boot_mode capability to uefi, or use the ipxe boot interface."
            )

    def fetch_ramdisk(self, task: Task, purpose: str) -> Waiting | None:
        files = [downloads.fetch(source) for source in _sources(task.node, purpose)]
        return next((file for file in files if isinstance(file, Waiting)), None)

    def prepare_ramdisk(self, task: Task, purpose: str) -> None:
        kernel, initrd, esp = (_cached(source).path for source in _sources(task.node, purpose))
        command_line = kernels.command_line(task.node, purpose)
        node = task.node

        def offer() -> str | None:
            node.ramdisk.offer(media=purpose)
            return None if purpose == "instance" else node.issue_agent_token()

        if token := task.transaction(offer):
            command_line += f" boot_method=vmedia ipa-agent-token={token}"
        cache = images.shared_cache()
        with tempfile.TemporaryDirectory(dir=cache.scratch) as directory:
            path = Path(directory, "boot.iso")
            write_iso(path, kernel, initrd, esp, command_line)
            iso = cache.add(path)
        # The BMC reads an instance's ISO again at every power-on.
        lifetime = CONF.redfish.instance_media_lifetime if purpose == "instance" else None
        url = downloads.url_of(iso, "boot.iso", node, lifetime)
        self.apply_boot_mode(task)
        media.insert(BMC(task), "cdrom", url)
        task.driver.management.set_boot_device(task, "cdrom", persistent=purpose == "instance")

    def clean_up_ramdisk(self, task: Task) -> None:
        if not task.node.ramdisk.media:
            return
        try:
            media.eject(BMC(task), ["cdrom"])
        except errors.BMCError as error:
            # The caller must still get to revoke the token.
            task.node.note("boot", f"The ISO was not ejected. {error}", "WARNING")
        task.transaction(lambda: task.node.ramdisk.offer_nothing())
