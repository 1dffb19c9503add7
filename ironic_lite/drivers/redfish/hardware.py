from ironic_lite.drivers import noop
from ironic_lite.drivers.agent.inspect import AgentInspect
from ironic_lite.drivers.agent.raid import AgentRAID
from ironic_lite.drivers.hardware import GenericHardwareType, Supported
from ironic_lite.drivers.redfish import idrac
from ironic_lite.drivers.redfish.bios import RedfishBIOS
from ironic_lite.drivers.redfish.boot import HttpsBoot, VirtualMediaBoot
from ironic_lite.drivers.redfish.firmware import RedfishFirmware
from ironic_lite.drivers.redfish.inspect import RedfishInspect
from ironic_lite.drivers.redfish.management import RedfishManagement
from ironic_lite.drivers.redfish.passthru import RedfishVendor
from ironic_lite.drivers.redfish.power import RedfishPower
from ironic_lite.drivers.redfish.raid import RedfishRAID


class RedfishHardware(GenericHardwareType):
    """Any server whose BMC speaks Redfish."""

    supported_bios_interfaces: Supported = [RedfishBIOS, noop.NoBIOS]
    supported_boot_interfaces: Supported = [*GenericHardwareType.supported_boot_interfaces, VirtualMediaBoot, HttpsBoot]
    supported_firmware_interfaces: Supported = [RedfishFirmware, noop.NoFirmware]
    supported_inspect_interfaces: Supported = [RedfishInspect, AgentInspect, noop.NoInspect]
    supported_management_interfaces: Supported = [RedfishManagement, noop.NoopManagement]
    supported_power_interfaces: Supported = [RedfishPower]
    supported_raid_interfaces: Supported = [RedfishRAID, AgentRAID, noop.NoRAID]
    supported_vendor_interfaces: Supported = [RedfishVendor, noop.NoVendor]


class IdracHardware(RedfishHardware):
    """Dell PowerEdge servers."""

    supported_bios_interfaces: Supported = [idrac.IdracBIOS, RedfishBIOS, noop.NoBIOS]
    supported_boot_interfaces: Supported = [
        *GenericHardwareType.supported_boot_interfaces,
        idrac.IdracVirtualMediaBoot,
        VirtualMediaBoot,
        HttpsBoot,
    ]
    supported_inspect_interfaces: Supported = [idrac.IdracInspect, RedfishInspect, AgentInspect, noop.NoInspect]
    supported_management_interfaces: Supported = [idrac.IdracManagement, RedfishManagement, noop.NoopManagement]
    supported_power_interfaces: Supported = [idrac.IdracPower, RedfishPower]
    supported_raid_interfaces: Supported = [idrac.IdracRAID, RedfishRAID, AgentRAID, noop.NoRAID]
    supported_vendor_interfaces: Supported = [idrac.IdracVendor, RedfishVendor, noop.NoVendor]
