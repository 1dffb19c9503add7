"""A BMC's virtual drives."""

from collections.abc import Collection, Sequence
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.redfish.bmc import BMC, Document
from ironic_lite.drivers.redfish.session import Refused, link

MEDIA_TYPES = {"cdrom": ("CD", "DVD"), "disk": ("USBStick",), "floppy": ("Floppy",)}


def slots(bmc: BMC, device_types: Collection[str] | None = None) -> list[Document]:
    """They are under the system on newer BMCs, and under its manager on older ones."""
    found = list(bmc.members(bmc.system, "VirtualMedia")) or [
        slot for manager in bmc.managers() for slot in bmc.members(manager, "VirtualMedia")
    ]
    wanted = {name for device_type in device_types or () for name in MEDIA_TYPES[device_type]}
    return [slot for slot in found if not wanted or wanted & set(slot.get("MediaTypes") or ())]


def _drive(connector: Any, slot: Document) -> Any:
    from sushy.resources.manager.virtual_media import VirtualMedia

    return VirtualMedia(connector, link(slot))


def _is_loaded(slot: Document) -> bool:
    return bool(slot.get("Image") if slot.get("Inserted") is None else slot["Inserted"])


def insert(bmc: BMC, device_type: str, url: str) -> None:
    """Into the first drive that takes it, in place of whatever drives of that type hold."""
    found: Sequence[Document] = slots(bmc, [device_type]) or bmc.lacks(f"a virtual {device_type} drive")
    _empty(bmc, found)

    def load(connector: Any) -> None:
        try:
            _drive(connector, slot).insert_media(url)
        except TypeError as error:
            # sushy trips over a refusal that has no message.
            raise error.__context__ or error from None

    refusals = []
    for slot in found:  # noqa: B007
        try:
            bmc.run(load)
        except (Refused, errors.Unsupported) as error:
            # Some drives serve only the BMC's own console.
            refusals.append(str(error).replace(url, "the image"))
        else:
            # Not the URL: whoever has it can read the image.
            return bmc.task.node.note("bmc", f"The BMC took an image into its virtual {device_type} drive.")
    raise errors.BMCError(f"No virtual {device_type} drive took the image. {' '.join(refusals)}")


def eject(bmc: BMC, device_types: Collection[str] | None = None) -> None:
    _empty(bmc, slots(bmc, device_types))


def _empty(bmc: BMC, found: Sequence[Document]) -> None:
    for slot in filter(_is_loaded, found):
        try:
            # Not sushy's, which hides most refusals.
            if "#VirtualMedia.EjectMedia" in (slot.get("Actions") or ()):
                bmc.act(slot, "VirtualMedia.EjectMedia")
            else:
                bmc.patch(slot, {"Image": None, "Inserted": False})
        except Refused:
            if _is_loaded(bmc.follow(slot)):
                raise
        bmc.task.node.note("bmc", "The BMC ejected an image from a virtual drive.")
