"""OpenIPMI's ipmi_sim, with a chassis, two sensors and a serial port."""

import socket
import subprocess
from contextlib import ExitStack

from ironic_lite.drivers.ipmi import session
from ironic_lite.drivers.ipmi.link import Deadline
from tests import programs

# ipmi_sim asks this for "get ITEM" and "set ITEM VALUE".
CHASSIS = """#!/bin/sh
if [ "$1" = get ]; then echo "$2:$(cat "$2")"; else echo "$3" >"$2"; echo "$2 $3" >>events; fi
"""


def _sensor(number, kind, unit, name, value):
    body = [0x20, 0, number, 7, 1, 0x67, 0x48, kind, 1, *[0] * 7, unit, 0, 0, 1, *[0] * 9, 255, *[0] * 12]
    body += [0xC0 | len(name), *name.encode()]
    return f"""
        sensor_add 0x20 0 {number} {kind} 0x01
        sensor_set_value 0x20 0 {number} {value} 0
        sensor_set_event_support 0x20 0 {number} enable scanning per-state {" ".join(["0" * 15] * 4)}
        main_sdr_add 0x20 {" ".join(map(hex, [number, 0, 0x51, 1, len(body), *body]))}
    """


class OpenIpmi(ExitStack):
    """It connects to `serial`, a listening socket, as to the server's serial port."""

    def __init__(self, directory):
        super().__init__()
        programs.require("ipmi_sim")
        self.directory = directory
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.driver_info = {
            "ipmi_address": "127.0.0.1",
            "ipmi_port": self.port,
            "ipmi_username": "admin",
            "ipmi_password": "secret",
        }
        self.serial = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.serial.settimeout(30)
        configuration = f"""
            name "bmc"
            set_working_mc 0x20
            startlan 1
              addr 127.0.0.1 {self.port}
              priv_limit admin
              allowed_auths_admin none md5
              guid 00112233445566778899aabbccddeeff
            endlan
            chassis_control "./chassis"
            sol "tcp:127.0.0.1:{self.serial.getsockname()[1]}" 115200
            user 2 true "admin" "secret" admin 10 none md5
        """
        emulation = (
            "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\n"
            f"{_sensor(1, 1, 1, 'CPU Temp', 42)}{_sensor(2, 1, 1, 'CPU Temp', 44)}\nmc_enable 0x20\n"
            # A controller behind the BMC, made by Supermicro.
            "mc_add 0x30 0 no-device-sdrs 0x23 9 8 0x9f 0x2a7c 0xf02\nmc_enable 0x30\n"
        )
        files = {"lan.conf": configuration, "bmc.emu": emulation, "chassis": CHASSIS}
        for name, text in (files | {"power": "0", "boot": "default", "events": ""}).items():
            (directory / name).write_text(text)
        (directory / "chassis").chmod(0o700)
        arguments = ["ipmi_sim", "-n", "-c", "lan.conf", "-f", "bmc.emu", "-s", "."]
        process = self.enter_context(subprocess.Popen(arguments, cwd=directory, stdin=subprocess.DEVNULL))
        self.callback(process.kill)
        # Until it answers.
        session.log_in(session.Login(*self.driver_info.values()), Deadline(30)).close()

    @property
    def events(self):
        return (self.directory / "events").read_text().splitlines()
