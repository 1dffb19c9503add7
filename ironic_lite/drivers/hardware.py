"""Hardware types: which interfaces a family of servers supports, best first."""

import abc
from collections.abc import Iterable, Sequence

from ironic_lite.drivers import fake, noop
from ironic_lite.drivers.agent.bootc import BootcDeploy
from ironic_lite.drivers.agent.deploy import CustomAgentDeploy, DirectDeploy, RamdiskDeploy
from ironic_lite.drivers.agent.inspect import AgentInspect
from ironic_lite.drivers.agent.power import AgentPower
from ironic_lite.drivers.agent.raid import AgentRAID
from ironic_lite.drivers.agent.rescue import AgentRescue
from ironic_lite.drivers.autodetect import AutodetectDeploy
from ironic_lite.drivers.boot.grub import HttpBoot
from ironic_lite.drivers.boot.ipxe import HttpIpxeBoot, IpxeBoot, PxeBoot
from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.network import NETWORKS

# The in-tree ones are lists, so that a subclass can write `Parent.supported_power_interfaces + [Mine]`.
Supported = Sequence[type[Interface]]


class AbstractHardwareType(abc.ABC):
    """A subclass must name its boot, deploy, management and power interfaces; the others are optional."""

    supported_bios_interfaces: Supported = [noop.NoBIOS]
    supported_console_interfaces: Supported = [noop.NoConsole]
    supported_firmware_interfaces: Supported = [noop.NoFirmware]
    supported_inspect_interfaces: Supported = [noop.NoInspect]
    supported_network_interfaces: Supported = list(NETWORKS)
    supported_raid_interfaces: Supported = [noop.NoRAID]
    supported_rescue_interfaces: Supported = [noop.NoRescue]
    supported_storage_interfaces: Supported = [noop.NoopStorage]
    supported_vendor_interfaces: Supported = [noop.NoVendor]

    @property
    @abc.abstractmethod
    def supported_boot_interfaces(self) -> Supported: ...

    @property
    @abc.abstractmethod
    def supported_deploy_interfaces(self) -> Supported: ...

    @property
    @abc.abstractmethod
    def supported_management_interfaces(self) -> Supported: ...

    @property
    @abc.abstractmethod
    def supported_power_interfaces(self) -> Supported: ...

    def supported(self, kind: str, installed: Iterable[type[Interface]]) -> Supported:
        return getattr(self, f"supported_{kind}_interfaces")


class GenericHardwareType(AbstractHardwareType):
    """What any server can do that boots from the network. A subclass adds power and management."""

    supported_boot_interfaces: Supported = [IpxeBoot, PxeBoot, HttpIpxeBoot, HttpBoot]
    supported_deploy_interfaces: Supported = [
        DirectDeploy,
        RamdiskDeploy,
        CustomAgentDeploy,
        BootcDeploy,
        AutodetectDeploy,
    ]
    supported_inspect_interfaces: Supported = [AgentInspect, noop.NoInspect]
    supported_raid_interfaces: Supported = [noop.NoRAID, AgentRAID]
    supported_rescue_interfaces: Supported = [AgentRescue, noop.NoRescue]


class ManualManagementHardware(GenericHardwareType):
    """A server with no BMC, which somebody switches by hand."""

    supported_deploy_interfaces: Supported = [*GenericHardwareType.supported_deploy_interfaces, noop.NoopDeploy]
    supported_management_interfaces: Supported = [noop.NoopManagement, fake.FakeManagement]
    supported_power_interfaces: Supported = [fake.FakePower, AgentPower]


class FakeHardware(AbstractHardwareType):
    """Supports every installed interface, with the fake ones first."""

    supported_bios_interfaces: Supported = [fake.FakeBIOS, noop.NoBIOS]
    supported_boot_interfaces: Supported = [fake.FakeBoot]
    supported_console_interfaces: Supported = [fake.FakeConsole, noop.NoConsole]
    supported_deploy_interfaces: Supported = [fake.FakeDeploy]
    supported_firmware_interfaces: Supported = [fake.FakeFirmware, noop.NoFirmware]
    supported_inspect_interfaces: Supported = [fake.FakeInspect, noop.NoInspect]
    supported_management_interfaces: Supported = [fake.FakeManagement]
    supported_power_interfaces: Supported = [fake.FakePower]
    supported_raid_interfaces: Supported = [fake.FakeRAID, noop.NoRAID]
    supported_rescue_interfaces: Supported = [fake.FakeRescue, noop.NoRescue]
    supported_vendor_interfaces: Supported = [fake.FakeVendor, noop.NoVendor]

    def supported(self, kind: str, installed: Iterable[type[Interface]]) -> Supported:
        return list(dict.fromkeys((*super().supported(kind, ()), *installed)))


class ClassicDriver:
    """A driver with fixed interfaces: the first of each kind in `hardware`, except for those in `interfaces`."""

    hardware: type[AbstractHardwareType]
    interfaces: Supported = ()

    def interface(self, kind: str) -> type[Interface]:
        own = [interface for interface in self.interfaces if interface.kind == kind]
        return (own or self.hardware().supported(kind, ()))[0]


class FakeDriver(ClassicDriver):
    hardware = FakeHardware
