"""The machines that the conductor's dnsmasq answers, as a file that it reads."""

import tempfile
from pathlib import Path

import sqlalchemy as sa

from ironic_lite import db
from ironic_lite.db.tables.networking import portgroups
from ironic_lite.db.tables.nodes import ports
from ironic_lite.drivers.boot import listener_scripts

_ANY_MAC = "*:*:*:*:*:*"
_MACS = sa.union(sa.select(ports.c.address), sa.select(portgroups.c.address).where(portgroups.c.address.is_not(None)))


class KnownMachines:
    def __init__(self) -> None:
        # dnsmasq reads the file after it has given up its rights, and can then not enter state_path.
        self._directory = tempfile.TemporaryDirectory(prefix="ironic-lite-dhcp-")
        Path(self._directory.name).chmod(0o711)
        self._path = Path(self._directory.name, "hosts")
        self._write("")

    def dnsmasq_lines(self) -> list[str]:
        return [f"dhcp-hostsfile={self._path}", "dhcp-ignore=tag:!known"]

    def update(self) -> bool:
        """True if the file has changed."""
        macs = [_ANY_MAC] if listener_scripts.boots_unknown_servers() else sorted(row[0] for row in db.query(_MACS))
        text = "".join(f"{mac}\n" for mac in macs)
        if text == self._path.read_text():
            # The system removes temporary files that look unused.
            self._path.touch()
            return False
        self._write(text)
        return True

    def remove(self) -> None:
        self._directory.cleanup()

    def _write(self, text: str) -> None:
        draft = self._path.with_suffix(".new")
        draft.write_text(text)
        draft.chmod(0o644)
        draft.replace(self._path)
