"""The emulated servers: their hardware, their BMCs and their serial consoles."""

import re
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HERE = Path(__file__).resolve().parent
MEMORY_MB = 2048
DISK_GB = 4
BMC_USER = "admin"
BMC_PASSWORD = "lab-password"
REDFISH_SYSTEM = "00000000-0000-4000-8000-000000000001"

IPMI_LAN = """\
name "{name}"
set_working_mc 0x20
  startlan 1
    addr 127.0.0.1 {port}
    priv_limit admin
    allowed_auths_callback md5
    allowed_auths_user md5
    allowed_auths_operator md5
    allowed_auths_admin md5
    guid 00112233445566778899aabbccddeeff
  endlan
  chassis_control "./machine.sh ."
  startnow false
  user 1 false "" "unused" user 10 md5
  user 2 true "{user}" "{password}" admin 10 md5
"""
IPMI_CONTROLLER = """\
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 1000 0x0a
mc_enable 0x20
"""


@dataclass(frozen=True)
class Model:
    number: int
    firmware: Literal["uefi", "bios"]
    driver: Literal["ipmi", "redfish"]
    full_life_cycle: bool = False
    # Its instance asks for secure boot, and it boots only signed programs from its virtual media.
    secure_boot: bool = False
    # It has a second NIC, on which iPXE starts.
    spare_nic: bool = False
    # Its firmware fetches iPXE by HTTP, and has no PXE.
    http_boot: bool = False
    image: Literal["http", "oci", "live-iso"] = "http"


MODELS = {
    "ipmi": Model(1, "uefi", "ipmi", full_life_cycle=True),
    "bios": Model(2, "bios", "ipmi", spare_nic=True),
    "redfish": Model(3, "uefi", "redfish"),
    "bios-media": Model(4, "bios", "redfish"),
    "secure": Model(5, "uefi", "redfish", full_life_cycle=True, secure_boot=True),
    "http": Model(6, "uefi", "ipmi", http_boot=True, image="oci"),
    "live": Model(7, "uefi", "redfish", image="live-iso"),
}


class Guest:
    def __init__(self, name: str, run_directory: Path) -> None:
        self.name = name
        self.model = MODELS[name]
        self.directory = run_directory / name
        self.mac = f"52:54:00:77:00:{self.model.number:02x}"
        self.tap = f"tap{self.model.number}"
        self.taps = [self.tap, f"{self.tap}b"] if self.model.spare_nic else [self.tap]
        self.bmc_port = 6230 + self.model.number
        self.console_port = 7100 + self.model.number
        self.extra_driver_info: dict[str, str | int] = {}

    def assemble(self) -> None:
        """Lay out the directory that machine.sh works in."""
        self.directory.mkdir()
        spare_mac = f"52:54:00:77:01:{self.model.number:02x}" if self.model.spare_nic else ""
        settings = f"{self.model.firmware} {self.mac} {self.console_port} {MEMORY_MB} {self.tap} {spare_mac}\n"
        (self.directory / "settings").write_text(settings)
        (self.directory / "boot").write_text("default\n")
        (self.directory / "secure_boot").write_text("0\n")
        (self.directory / "console.log").touch()
        if self.model.http_boot:
            (self.directory / "http_boot").touch()
        (self.directory / "machine.sh").symlink_to(HERE / "machine.sh")
        disk = self.directory / "disk.qcow2"
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", disk, f"{DISK_GB}G"], check=True)

    def prepare_bmc(self) -> list[str]:
        """Write the BMC's configuration, and return the command that runs it in the guest's directory."""
        if self.model.driver == "redfish":
            system = {"uuid": REDFISH_SYSTEM, "name": self.name, "nics": [{"mac": self.mac}]}
            (self.directory / "sushy.conf").write_text(
                f"SUSHY_EMULATOR_STATE_DIR = 'sushy'\nSUSHY_EMULATOR_FAKE_SYSTEMS = {[system]!r}\n"
            )
            options = ["--config", str(self.directory / "sushy.conf"), "--port", str(self.bmc_port)]
            return [sys.executable, str(HERE / "redfish_bmc.py"), "--fake", "-i", "127.0.0.1", *options]
        (self.directory / "lan.conf").write_text(
            IPMI_LAN.format(name=self.name, port=self.bmc_port, user=BMC_USER, password=BMC_PASSWORD)
        )
        (self.directory / "bmc.emu").write_text(IPMI_CONTROLLER)
        return ["ipmi_sim", "-n", "-c", "lan.conf", "-f", "bmc.emu", "-s", "."]

    def driver_info(self) -> dict[str, str | int]:
        if self.model.driver == "redfish":
            return {
                "redfish_address": f"http://127.0.0.1:{self.bmc_port}",
                "redfish_system_id": f"/redfish/v1/Systems/{REDFISH_SYSTEM}",
                "redfish_username": BMC_USER,
                "redfish_password": BMC_PASSWORD,
            }
        return {
            "ipmi_address": "127.0.0.1",
            "ipmi_port": self.bmc_port,
            "ipmi_username": BMC_USER,
            "ipmi_password": BMC_PASSWORD,
            **self.extra_driver_info,
        }

    def power_off(self) -> None:
        subprocess.run([HERE / "machine.sh", self.directory, "set", "power", "0"], check=True)

    def power_changes(self) -> list[str]:
        """When the BMC was told to change the power, as ISO times."""
        return re.findall(r"(?m)^(\S+) set (?:power|reset|shutdown)", (self.directory / "machine.log").read_text())

    def has_secure_boot_on(self) -> bool:
        return (self.directory / "secure_boot").read_text().strip() == "1"

    def console(self) -> str:
        """All that the guest has printed, over all its boots."""
        return (self.directory / "console.log").read_text(encoding="latin-1")

    def type(self, command: str) -> None:
        """Run a command in the shell on the serial console."""
        with socket.create_connection(("127.0.0.1", self.console_port), timeout=60) as console:
            console.sendall(f'\n{command}; echo "status"=$?\n'.encode())
            # QEMU drops input that the guest has not read when the connection closes.
            for line in console.makefile("rb"):
                if b"status=" in line:
                    return
