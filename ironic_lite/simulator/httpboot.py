"""UEFI HTTP boot: the firmware downloads an ISO or a boot loader, and starts it."""

from typing import TYPE_CHECKING
from urllib.parse import urljoin

from ironic_lite.simulator import cdrom, netboot

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server


async def boot(server: "Server", url: str | None) -> list[str] | None:
    """Return the command line of the kernel that was loaded, or None to go on to the disk."""
    try:
        # Like EDK II, it goes by the end of the name.
        if not server.uefi or not url or not url.endswith((".iso", ".efi")):
            raise netboot.Failed("it needs UEFI, and the URL of an ISO or of an EFI program")
        server.record("http boot")
        if url.endswith(".iso"):
            return await cdrom.boot_from(server, url)
        program = await netboot.fetch(server, url)
        if b"iPXE" in program and server.fleet.boot_url:
            return await netboot.boot(server, server.fleet.boot_url)
        if b"GRUB" in program:
            return await _run_grub(server, urljoin(url, "/grub/grub.cfg"))
        raise netboot.Failed(f"{url}: not a boot loader")
    except netboot.Failed as error:
        server.record(f"http boot failed: {error}")
        return None


async def _run_grub(server: "Server", url: str) -> list[str] | None:
    """Only the commands that provisioning needs."""
    arguments = None
    menu = (await netboot.fetch(server, url)).decode().replace("${net_default_mac}", server.mac)
    for line in menu.splitlines():
        match cdrom.grub_words(line):
            case []:
                pass
            case ["source", path]:
                return await _run_grub(server, urljoin(url, path))
            case ["linux", path, *words]:
                await netboot.fetch(server, urljoin(url, path), keep=False)
                arguments = words
            case ["initrd", path]:
                await netboot.fetch(server, urljoin(url, path), keep=False)
            case ["boot"] if arguments is not None:
                return arguments
            case ["exit"]:
                return None
            case _:
                raise netboot.Failed(f"GRUB cannot run: {line}")
    raise netboot.Failed("GRUB waits at its prompt")
