"""A server's make, model and serial number."""

from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import text

_KEYS = ("Manufacturer", "Model", "SerialNumber")


def read(client: Client) -> Identity:
    """Some BMCs know these only of the chassis."""
    sources = [client.system]
    if not all(text(client.system, key) for key in _KEYS):
        sources += client.chassis()[:1]
    make, model, serial_number = (next(filter(None, (text(each, key) for each in sources)), None) for key in _KEYS)
    return Identity(make, model, serial_number)
