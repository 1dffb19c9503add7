"""What each make does differently, where the BMC's own answers do not tell."""

from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import section, text
from ironic_lite.drivers.redfish.vendors.ami import AMI
from ironic_lite.drivers.redfish.vendors.base import Vendor
from ironic_lite.drivers.redfish.vendors.cray import Cray
from ironic_lite.drivers.redfish.vendors.dell import Dell
from ironic_lite.drivers.redfish.vendors.hpe import HPE
from ironic_lite.drivers.redfish.vendors.lenovo import Lenovo
from ironic_lite.drivers.redfish.vendors.nvidia import Nvidia
from ironic_lite.drivers.redfish.vendors.supermicro import Supermicro

VENDORS = (AMI, Cray, Dell, HPE, Lenovo, Nvidia, Supermicro)


def detect(client: Client) -> Vendor:
    """The maker of the BMC's firmware counts first, because a reseller puts its own name on the system."""
    root, system = client.root, client.system
    for name in (text(root, "Vendor"), text(system, "Model"), text(system, "Manufacturer"), *section(root, "Oem")):
        for vendor in VENDORS:
            if name and vendor.names.match(name):
                return vendor(client)
    return Vendor(client)
