"""What UEFI and GRUB do with a virtual CD."""

import io
import re
import tempfile
from typing import TYPE_CHECKING, BinaryIO

from ironic_lite.simulator import http

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_EFI_PLATFORM = 0xEF


class _NotBootable(Exception):
    pass


async def boot(server: "Server") -> list[str] | None:
    """Return the command line of the kernel on the disc, or None to go on to the disk."""
    try:
        if not server.cdrom:
            raise _NotBootable("the drive is empty")
        with tempfile.TemporaryFile(dir=server.directory) as disc:
            response = await http.request(server.cdrom, lambda: http.trust(server.fleet.ca_file), sink=disc.write)
            if response.status != 200:
                raise _NotBootable(f"HTTP {response.status}")
            return _command_line(disc, server.uefi)
    except (_NotBootable, http.Unreachable) as error:
        server.record(f"cdrom boot failed: {error}")
        return None


def _command_line(disc: BinaryIO, uefi: bool) -> list[str]:
    import pycdlib
    from pycdlib.pycdlibexception import PyCdlibException

    iso, menu = pycdlib.PyCdlib(), io.BytesIO()
    try:
        iso.open_fp(disc)
        catalog = iso.eltorito_boot_catalog
        if not catalog or (catalog.validation_entry.platform_id == _EFI_PLATFORM) != uefi:
            raise _NotBootable("no boot image for this firmware")
        iso.get_file_from_iso_fp(menu, rr_path="/EFI/BOOT/grub.cfg")
        commands = dict(re.findall(r"^\s*(linux|initrd) (.+)", menu.getvalue().decode(), re.MULTILINE))
        kernel, *arguments = commands["linux"].split()
        for path in (kernel, commands["initrd"]):
            iso.get_record(rr_path=path)
    except (PyCdlibException, KeyError) as error:
        raise _NotBootable(repr(error)) from None
    return arguments
