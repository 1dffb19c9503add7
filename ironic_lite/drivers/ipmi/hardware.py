from ironic_lite.drivers.hardware import GenericHardwareType, Supported
from ironic_lite.drivers.ipmi.management import NativeManagement
from ironic_lite.drivers.ipmi.power import NativePower
from ironic_lite.drivers.noop import NoopManagement


class IpmiHardware(GenericHardwareType):
    """Any server whose BMC speaks IPMI 2.0."""

    supported_power_interfaces: Supported = (NativePower,)
    supported_management_interfaces: Supported = (NativeManagement, NoopManagement)
