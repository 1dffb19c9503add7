"""iPXE's programs, as a distribution installs them on the conductor's host."""

from pathlib import Path
from typing import NamedTuple

from ironic_lite.conf import CONF


class Firmware(NamedTuple):
    # Its DHCP client architectures (RFC 4578), when it boots by TFTP and by HTTP.
    by_tftp: tuple[int, ...]
    by_http: int | None
    # Best first.
    programs: tuple[str, ...]


FIRMWARES = (
    Firmware((0,), None, ("undionly.kpxe",)),
    Firmware((7, 9), 16, ("snponly.efi", "ipxe-snponly-x86_64.efi", "ipxe.efi", "ipxe-x86_64.efi")),
    Firmware((11,), 19, ("snponly-arm64.efi", "arm64-efi/snponly.efi", "ipxe-arm64.efi")),
)


def directory() -> Path | None:
    return next((path for path in map(Path, CONF.dhcp.ipxe_paths) if (path / "undionly.kpxe").exists()), None)


def find(name: str) -> Path | None:
    """Only a well-known or configured name is looked for, since it comes from a request."""
    known = {program for firmware in FIRMWARES for program in firmware.programs}
    if name not in {*known, CONF.pxe.uefi_ipxe_bootfile_name, *CONF.pxe.ipxe_bootfile_name_by_arch.values()}:
        return None
    return next((file for path in CONF.dhcp.ipxe_paths if (file := Path(path, name)).is_file()), None)
