"""Two generations of an imaginary vendor's servers. The second adds temperature sensors."""

import logging
from typing import Any

from futurist import periodics

from ironic_lite import errors, schemas
from ironic_lite.drivers.interfaces import VendorInterface, passthru
from ironic_lite.drivers.ipmi.bmc import Ipmi
from ironic_lite.drivers.ipmi.hardware import IpmiHardware
from ironic_lite.drivers.ipmi.management import NativeManagement
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.steps import step
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

LOG = logging.getLogger(__name__)

GET_DEVICE_ID = (0x06, 0x01)


class AcmeVendor(Ipmi, VendorInterface):
    @passthru("GET")
    def bmc_version(self, task: Task) -> dict[str, Any]:
        """Tell the version of the BMC's firmware."""
        major, minor = self.command(task, *GET_DEVICE_ID)[2:4]
        return {"version": f"{major & 0x7F}.{minor:02x}"}

    @periodics.periodic(spacing=3600, run_immediately=True)
    def count_old_servers(self) -> None:
        LOG.info("Acme servers of the first generation: %d", len(Node.find(driver="acme-gen1")))


class AcmeManagement(NativeManagement):
    properties = NativeManagement.properties | {"acme_max_celsius": "Hottest allowed sensor; 80 by default. Optional."}

    def validate(self, task: Task) -> None:
        super().validate(task)
        self._limit(task)

    @step(clean=0, service=0, args=schemas.record(max_celsius={"type": "integer"}), repeatable=True, must_finish=False)
    def check_temperature(self, task: Task, max_celsius: int | None = None) -> None:
        """Fail if the server is too hot."""
        limit = self._limit(task) if max_celsius is None else max_celsius
        for name, sensor in self.get_sensors_data(task).get("Temperature", {}).items():
            if sensor["value"] is not None and sensor["value"] > limit:
                raise errors.StepFailed(f"{name} is at {sensor['value']:g} degrees, above {limit}.")

    def _limit(self, task: Task) -> int:
        return DriverInfo(task.node).integer("acme_max_celsius", 80, 1, 150)


class AcmeGen1Hardware(IpmiHardware):
    supported_vendor_interfaces = [AcmeVendor, *IpmiHardware.supported_vendor_interfaces]


class AcmeGen2Hardware(AcmeGen1Hardware):
    supported_management_interfaces = [AcmeManagement, *AcmeGen1Hardware.supported_management_interfaces]
