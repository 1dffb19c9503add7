"""An ISO that starts a kernel: by GRUB under UEFI, by ISOLINUX under BIOS, or both."""

import io
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.boot import parameters

_EFI_PLATFORM = 0xEF
_LARGEST_COUNTED_ESP = 0xFFFC * 512
_USUAL_GRUB_MENU = "EFI/BOOT/grub.cfg"
# Where Debian, Red Hat and others install the files of ISOLINUX.
_SYSLINUX_DIRECTORIES = (
    "/usr/lib/ISOLINUX",
    "/usr/lib/syslinux",
    "/usr/lib/syslinux/modules/bios",
    "/usr/share/syslinux",
)


@dataclass(frozen=True)
class Isolinux:
    program: Path
    library: Path


def find_isolinux() -> Isolinux:
    """Raises Invalid if this conductor lacks it."""
    return Isolinux(_syslinux_file("isolinux_bin", "isolinux.bin"), _syslinux_file("ldlinux_c32", "ldlinux.c32"))


def _syslinux_file(option: str, name: str) -> Path:
    places = [Path(CONF[option])] if CONF[option] else [Path(directory, name) for directory in _SYSLINUX_DIRECTORIES]
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise errors.Invalid(
        f"Virtual media in BIOS mode needs {name} on conductor {CONF.host}. Install the packages isolinux and "
        f"syslinux-common (syslinux on Red Hat systems), or set [DEFAULT] {option} to the file's path."
    )


def write(
    path: Path,
    kernel: Path,
    initrd: Path,
    command_line: str,
    *,
    esp: Path | None,
    isolinux: Isolinux | None,
    settings: Mapping[str, bytes] | None = None,
) -> None:
    """`settings` are files for the ramdisk to read, by their paths on the disc."""
    settings, publisher = settings or {}, str(uuid.uuid4())
    if settings:
        # By this the ramdisk tells our disc from a config drive that the last instance left on a disk.
        command_line += f" ir_pub_id={publisher}"
    disc = _Disc(_label(settings), publisher)
    for name, content in settings.items():
        disc.add(name, content)
    disc.add("vmlinuz", kernel)
    disc.add("initrd", initrd)
    # A BIOS reads only the catalogue's first entry, while UEFI looks through all of them.
    if isolinux:
        menu = f"DEFAULT linux\nLABEL linux\n  KERNEL /vmlinuz\n  INITRD /initrd\n  APPEND {command_line}\n"
        disc.add("isolinux/isolinux.cfg", menu.encode())
        disc.add("isolinux/ldlinux.c32", isolinux.library)
        program = disc.add("isolinux/isolinux.bin", isolinux.program)
        disc.iso.add_eltorito(program, boot_load_size=4, boot_info_table=True)
    if esp:
        commands = f"  linux /vmlinuz {parameters.for_grub(command_line)}\n  initrd /initrd\n"
        # A distribution's signed GRUB has the menu's path built in.
        for menu_path in dict.fromkeys([_USUAL_GRUB_MENU, CONF.grub_config_path.strip("/")]):
            disc.add(menu_path, f"set timeout=0\nmenuentry ironic-lite {{\n{commands}}}\n".encode())
        # The catalogue counts sectors in 16 bits. UEFI reads a count of 1 as "to the end of the disc".
        sectors = 1 if esp.stat().st_size > _LARGEST_COUNTED_ESP else None
        disc.iso.add_eltorito(disc.add("esp.img", esp), platform_id=_EFI_PLATFORM, efi=True, boot_load_size=sectors)
    path.touch(0o600)
    disc.iso.write(str(path))
    disc.iso.close()


def _label(settings: Mapping[str, bytes]) -> str:
    """glean and cloud-init read network data only from config-2. The agent reads its configuration from both."""
    if any(name.startswith("openstack/") for name in settings):
        return "config-2"
    return "VMEDIA_BOOT_ISO" if settings else "IRONIC_LITE"


class _Disc:
    """Each file has a short name in capitals, which ISOLINUX reads, and its real name, which GRUB reads."""

    def __init__(self, label: str, publisher: str) -> None:
        import pycdlib

        self.iso = pycdlib.PyCdlib()
        self.iso.new(interchange_level=3, rock_ridge="1.09", vol_ident=label, pub_ident_str=publisher)
        self._made: set[str] = set()

    def add(self, name: str, content: Path | bytes) -> str:
        """Return the file's short path."""
        path = PurePosixPath("/", name)
        for directory in reversed(path.parents[:-1]):
            if (short := _short(directory).replace(".", "_")) not in self._made:
                self._made.add(short)
                self.iso.add_directory(short, rr_name=directory.name)
        short = _short(path) + (";1" if path.suffix else ".;1")
        if short not in self._made:
            self._made.add(short)
            if isinstance(content, bytes):
                self.iso.add_fp(io.BytesIO(content), len(content), short, rr_name=path.name)
            else:
                self.iso.add_file(str(content), short, rr_name=path.name)
        return short


def _short(path: PurePosixPath) -> str:
    """Only a file's name may have a dot."""
    directory = re.sub(r"[^A-Z0-9/]", "_", str(path.parent).upper())
    return str(PurePosixPath(directory, re.sub(r"[^A-Z0-9.]", "_", path.name.upper())))
