"""What the firmware, and GRUB or ISOLINUX, do with a virtual CD."""

import io
import itertools
import re
import shlex
import tempfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

from ironic_lite.simulator import http

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_EFI_PLATFORM = 0xEF


@dataclass(frozen=True)
class Disc:
    """What a ramdisk finds on the disc from which it was started."""

    label: str
    publisher: str
    # By path, the files below /etc and /openstack.
    settings: dict[str, bytes]


class _NotBootable(Exception):
    pass


async def boot(server: "Server") -> list[str] | None:
    """Return the command line of the kernel on the disc, or None to go on to the disk."""
    return await boot_from(server, server.cdrom)


async def boot_from(server: "Server", url: str | None) -> list[str] | None:
    try:
        if not url:
            raise _NotBootable("the drive is empty")
        with tempfile.TemporaryFile(dir=server.directory) as disc:
            response = await http.request(url, lambda: http.trust(server.fleet.ca_file), sink=disc.write)
            if response.status != 200:
                raise _NotBootable(f"HTTP {response.status}")
            return _start(server, disc)
    except (_NotBootable, http.Unreachable) as error:
        server.record(f"cdrom boot failed: {error}")
        return None


def _start(server: "Server", disc: BinaryIO) -> list[str]:
    import pycdlib
    from pycdlib.pycdlibexception import PyCdlibException

    iso, uefi = pycdlib.PyCdlib(), server.uefi
    try:
        iso.open_fp(disc)
        catalog = iso.eltorito_boot_catalog
        if not catalog or not _has_entry(catalog, uefi):
            raise _NotBootable("no boot image for this firmware")
        menu = _read(iso, "/EFI/BOOT/grub.cfg" if uefi else "/isolinux/isolinux.cfg")
        commands = dict(re.findall(r"^\s*(\w+) (.+)", menu.decode(), re.MULTILINE))
        if uefi:
            kernel, *arguments = grub_words(commands["linux"])
            needed = [kernel, commands["initrd"]]
        else:
            arguments = commands["APPEND"].split()
            needed = [commands["KERNEL"], commands["INITRD"], "/isolinux/ldlinux.c32"]
        for path in needed:
            iso.get_record(rr_path=path)
    except (PyCdlibException, KeyError) as error:
        raise _NotBootable(repr(error)) from None
    settings = {
        f"{directory}/{name}": _read(iso, f"{directory}/{name}")
        for directory, _, names in iso.walk(rr_path="/")
        for name in names
        if directory.startswith(("/etc", "/openstack"))
    }
    label, publisher = iso.pvd.volume_identifier, iso.pvd.publisher_identifier.text
    server.disc = Disc(label.decode().strip(), publisher.decode().strip(), settings)
    return arguments


def _read(iso: Any, path: str) -> bytes:
    content = io.BytesIO()
    iso.get_file_from_iso_fp(content, rr_path=path)
    return content.getvalue()


def _has_entry(catalog: Any, uefi: bool) -> bool:
    """A BIOS reads only the first entry."""
    first = catalog.validation_entry.platform_id
    return _EFI_PLATFORM in (first, *(section.platform_id for section in catalog.sections)) if uefi else first == 0


def grub_words(line: str) -> list[str]:
    """The words of the first command: a semicolon outside quotes ends it."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";")
    lexer.whitespace_split = True
    return list(itertools.takewhile(lambda word: word != ";", lexer))
