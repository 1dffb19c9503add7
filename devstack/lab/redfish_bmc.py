"""sushy-tools in front of machine.sh: its fake system, with real power, boot device, secure boot and CD.

Run it in the guest's directory.
"""

import subprocess
import sys
from pathlib import Path

from sushy_tools.emulator import main
from sushy_tools.emulator.resources.systems import fakedriver

BOOT_DEVICES = {"Pxe": "pxe", "Cd": "cdrom"}


def machine(*arguments: str) -> str:
    return subprocess.check_output(["./machine.sh", ".", *arguments], text=True).strip()


class QemuSystem(fakedriver.FakeDriver):
    def get_power_state(self, identity: str) -> str:
        return "On" if machine("get", "power") == "power:1" else "Off"

    def set_power_state(self, identity: str, state: str) -> None:
        if state.endswith("Restart"):
            machine("set", "reset", "1")
        elif state != "Nmi":
            machine("set", "power", "1" if state.endswith("On") else "0")

    def set_boot_device(self, identity: str, boot_source: str) -> None:
        super().set_boot_device(identity, boot_source)
        machine("set", "boot", BOOT_DEVICES.get(boot_source, "default"))

    def get_boot_mode(self, identity: str) -> str:
        return "UEFI" if Path("settings").read_text().startswith("uefi") else "Legacy"

    def get_secure_boot(self, identity: str) -> bool:
        return machine("get", "secure_boot") == "secure_boot:1"

    def set_secure_boot(self, identity: str, secure: bool) -> None:
        machine("set", "secure_boot", str(int(secure)))

    def set_boot_image(
        self, identity: str, device: str, boot_image: str | None = None, write_protected: bool = True
    ) -> None:
        super().set_boot_image(identity, device, boot_image, write_protected)
        if device.lower() == "cd":
            Path("cd.iso").unlink(missing_ok=True)
            if boot_image:
                Path("cd.iso").symlink_to(boot_image)


if __name__ == "__main__":
    # sushy-tools has no plugin point for a system driver.
    fakedriver.FakeDriver = QemuSystem
    sys.exit(main.main())
