"""The vendor interface `redfish`. Its arguments are spelt as Redfish spells them."""

from typing import Any
from urllib.parse import urlsplit

from ironic_lite import errors
from ironic_lite.drivers.interfaces import VendorInterface, passthru
from ironic_lite.drivers.redfish import media
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.documents import Document
from ironic_lite.drivers.redfish.subscriptions import Subscriptions
from ironic_lite.drivers.task import Task

# The API's names for the types of media, and Redfish's.
_DEVICE_TYPES = {name: name for name in media.MEDIA_TYPES} | {
    "cd": "cdrom",
    "dvd": "cdrom",
    "usb": "disk",
    "usbstick": "disk",
}


class RedfishVendor(Redfish, VendorInterface):
    @passthru("POST")
    def eject_vmedia(self, task: Task, boot_device: Any = None) -> None:
        """Eject the virtual media of the type boot_device (cd, usb or floppy), or of all types."""
        if boot_device and str(boot_device).lower() not in _DEVICE_TYPES:
            raise errors.Invalid(f"boot_device must be one of: {', '.join(_DEVICE_TYPES)}.")
        media.eject(BMC(task), [_DEVICE_TYPES[boot_device.lower()]] if boot_device else None)

    @passthru("POST")
    def create_subscription(
        self,
        task: Task,
        Destination: Any,
        Context: Any = "",
        Protocol: Any = "Redfish",
        EventTypes: Any = None,
        HttpHeaders: Any = None,
    ) -> Document:
        """Have the BMC post its events to the URL Destination. Optional: Context, Protocol, EventTypes, HttpHeaders."""
        if not _is_url(Destination):
            raise errors.Invalid("Destination must be a URL, such as https://alerts.example/redfish.")
        if not (isinstance(Context, str) and isinstance(Protocol, str)):
            raise errors.Invalid("Context and Protocol must be text.")
        if EventTypes is not None and not _is_list_of(str, EventTypes):
            raise errors.Invalid('EventTypes must be a list, such as ["Alert"].')
        if HttpHeaders is not None and not (_is_list_of(dict, HttpHeaders) and all(map(_are_headers, HttpHeaders))):
            raise errors.Invalid('HttpHeaders must be a list such as [{"Name": "value"}], without line breaks.')
        wanted = {"Destination": Destination, "Context": Context, "Protocol": Protocol}
        wanted |= {key: value for key, value in (("EventTypes", EventTypes), ("HttpHeaders", HttpHeaders)) if value}
        created = Subscriptions(BMC(task)).create(wanted)
        task.node.note("bmc", f"The event subscription {created['Id']} was created.")
        return created

    @passthru("DELETE")
    def delete_subscription(self, task: Task, id: Any) -> None:
        """Delete the subscription with this id."""
        Subscriptions(BMC(task)).delete(str(id))
        task.node.note("bmc", f"The event subscription {id} was deleted.")

    @passthru("GET")
    def get_subscription(self, task: Task, id: Any) -> Document:
        """Show the subscription with this id."""
        return Subscriptions(BMC(task)).show(str(id))

    @passthru("GET")
    def get_all_subscriptions(self, task: Task) -> Document:
        """List the BMC's subscriptions."""
        return Subscriptions(BMC(task)).collection()


def _is_url(value: Any) -> bool:
    try:
        parts = urlsplit(value) if isinstance(value, str) and value.isprintable() and " " not in value else None
    except ValueError:
        return False
    return bool(parts and parts.scheme and parts.hostname)


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _are_headers(headers: dict[str, Any]) -> bool:
    return all(isinstance(value, str) and (name + value).isprintable() for name, value in headers.items())
