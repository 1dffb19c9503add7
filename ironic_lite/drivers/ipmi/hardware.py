from ironic_lite.drivers.hardware import ClassicDriver, GenericHardwareType, Supported
from ironic_lite.drivers.ipmi.console import SolConsole
from ironic_lite.drivers.ipmi.management import IpmitoolManagement, NativeManagement
from ironic_lite.drivers.ipmi.passthru import IpmiVendor
from ironic_lite.drivers.ipmi.power import IpmitoolPower, NativePower
from ironic_lite.drivers.noop import NoConsole, NoopManagement, NoVendor


class IpmiHardware(GenericHardwareType):
    """Any server whose BMC speaks IPMI 2.0."""

    supported_console_interfaces: Supported = [SolConsole, NoConsole]
    supported_vendor_interfaces: Supported = [IpmiVendor, NoVendor]
    supported_management_interfaces: Supported = [NativeManagement, IpmitoolManagement, NoopManagement]
    supported_power_interfaces: Supported = [NativePower, IpmitoolPower]


class AgentIpmitoolDriver(ClassicDriver):
    """Also named pxe_ipmitool: today's agent has no iSCSI, so both deploy directly."""

    hardware = IpmiHardware
    interfaces = (IpmitoolPower, IpmitoolManagement)
