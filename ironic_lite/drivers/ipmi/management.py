import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.interfaces import Identity, ManagementInterface
from ironic_lite.drivers.ipmi import boot_options, failures, health, identity, sensor_report, sensors
from ironic_lite.drivers.ipmi.accounts import IpmiPasswordRotation
from ironic_lite.drivers.ipmi.bmc import CHASSIS
from ironic_lite.drivers.ipmi.ipmitool import Ipmitool
from ironic_lite.drivers.ipmi.power import GET_STATUS
from ironic_lite.drivers.task import Task

_DIAGNOSTIC_INTERRUPT = 4


class NativeManagement(IpmiPasswordRotation, ManagementInterface):
    def validate(self, task: Task) -> None:
        super().validate(task)
        boot_options.validate(task.node)

    def get_supported_boot_devices(self, task: Task) -> Sequence[str]:
        return list(boot_options.SELECTORS)

    def get_boot_device(self, task: Task) -> dict[str, Any]:
        return boot_options.read(self, task)

    def set_boot_device(self, task: Task, device: str, persistent: bool = False) -> None:
        boot_options.choose(self, task, device, persistent)

    def inject_nmi(self, task: Task) -> None:
        self.command(task, *failures.CHASSIS_CONTROL, [_DIAGNOSTIC_INTERRUPT])

    def get_health(self, task: Task) -> str | None:
        status = self.command(task, CHASSIS, GET_STATUS)
        try:
            found = self.get_sensors_data(task)
        except errors.BMCBusy:
            raise
        except errors.BMCError:
            # Sensor records are optional, and the chassis status is not.
            found = {}
        return health.judge(status, found)

    def get_identity(self, task: Task) -> Identity:
        # One turn for all, as for the sensors.
        with self.turn(task):
            return identity.read(sensors.within_time(partial(self.transmit, task.node)))

    def get_sensors_data(self, task: Task) -> dict[str, dict[str, Any]]:
        # One turn for all: a rest after each of some hundred commands would outlast any request.
        with self.turn(task):
            send = sensors.within_time(partial(self.transmit, task.node))
            return sensors.read(self._sensor_records(task, send), send)

    def get_sensor_report(self, task: Task) -> dict[str, dict[str, Any]]:
        with self.turn(task):
            send = sensors.within_time(partial(self.transmit, task.node))
            return sensor_report.of(sensors.read_each(self._sensor_records(task, send), send))

    def _sensor_records(self, task: Task, send: sensors.Send) -> Iterable[bytes]:
        return sensors.fetch_records(send)


class IpmitoolManagement(Ipmitool, NativeManagement):
    """The same commands, sent by ipmitool."""

    def _sensor_records(self, task: Task, send: sensors.Send) -> Iterable[bytes]:
        # One process and one login, instead of several for each record.
        with tempfile.NamedTemporaryFile() as dump:
            self.run(task.node, "sdr", "dump", dump.name, timeout=sensors.TIMEOUT)
            return sensors.split_records(dump.read())
