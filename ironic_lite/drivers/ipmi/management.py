import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ironic_lite.drivers import power
from ironic_lite.drivers.boot import kernels
from ironic_lite.drivers.interfaces import ManagementInterface
from ironic_lite.drivers.ipmi import sensors, session
from ironic_lite.drivers.ipmi.bmc import CHASSIS, Ipmi
from ironic_lite.drivers.ipmi.ipmitool import Ipmitool
from ironic_lite.drivers.ipmi.power import CONTROL
from ironic_lite.drivers.task import Task

_SET_BOOT_OPTION, _GET_BOOT_OPTION = 0x08, 0x09
_VALID_BIT_CLEARING, _BOOT_FLAGS = 3, 5
_VALID, _PERSISTENT, _EFI = 0x80, 0x40, 0x20
_KEEP_PAST_TIMEOUT = 0x08
_DEVICES = {"pxe": 1, "disk": 2, "safe": 3, "cdrom": 5, "bios": 6}
_DIAGNOSTIC_INTERRUPT = 4


class NativeManagement(Ipmi, ManagementInterface):
    def get_supported_boot_devices(self, task: Task) -> Sequence[str]:
        return list(_DEVICES)

    def get_boot_device(self, task: Task) -> dict[str, Any]:
        # The valid bit is not consulted: some BMCs leave it clear beside the right device.
        flags, selector = self.command(task, CHASSIS, _GET_BOOT_OPTION, [_BOOT_FLAGS, 0, 0])[2:4].ljust(2, b"\0")
        device = next((name for name, code in _DEVICES.items() if code == (selector >> 2) & 0x0F), None)
        return {"boot_device": device, "persistent": bool(flags & _PERSISTENT)}

    def set_boot_device(self, task: Task, device: str, persistent: bool = False) -> None:
        # Otherwise the choice lapses unless the server starts within a minute. Not every BMC has the setting.
        with suppress(session.Refused):
            self.command(task, CHASSIS, _SET_BOOT_OPTION, [_VALID_BIT_CLEARING, _KEEP_PAST_TIMEOUT])
        flags = _VALID | (_PERSISTENT if persistent else 0) | (_EFI if kernels.boot_mode(task.node) == "uefi" else 0)
        self.command(task, CHASSIS, _SET_BOOT_OPTION, [_BOOT_FLAGS, flags, _DEVICES[device] << 2, 0, 0, 0])
        power.note_boot_device(task, device, persistent)

    def inject_nmi(self, task: Task) -> None:
        self.command(task, CHASSIS, CONTROL, [_DIAGNOSTIC_INTERRUPT])

    def get_sensors_data(self, task: Task) -> dict[str, dict[str, Any]]:
        # One turn for all: a rest after each of some hundred commands would outlast any request.
        with self.turn(task):
            send = sensors.within_time(partial(self.transmit, task.node))
            return sensors.read(self._sensor_records(task, send), send)

    def _sensor_records(self, task: Task, send: sensors.Send) -> Iterable[bytes]:
        return sensors.fetch_records(send)


class IpmitoolManagement(Ipmitool, NativeManagement):
    """The same commands, sent by ipmitool."""

    def _sensor_records(self, task: Task, send: sensors.Send) -> Iterable[bytes]:
        # One process and one login, instead of several for each record.
        with tempfile.NamedTemporaryFile() as dump:
            self.run(task.node, "sdr", "dump", dump.name, timeout=sensors.TIMEOUT)
            return sensors.split_records(dump.read())
