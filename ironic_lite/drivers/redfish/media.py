"""A BMC's virtual drives."""

import re
from collections.abc import Callable, Collection
from functools import partial

from ironic_lite import errors
from ironic_lite.drivers.redfish import actions, faults, tasks
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import Document, Reply, dig, flag, identifier, strings, takes, text

MEDIA_TYPES = {"cdrom": ("CD", "DVD"), "disk": ("USBStick",), "floppy": ("Floppy",)}
_NAMES_BY_TYPE = {"cdrom": "cd|dvd", "disk": "usb|hd|disk", "floppy": "floppy|fd"}
_PROTOCOLS = {"SMB": "CIFS"}
_STILL_LOADED = re.compile(r"AlreadyExists|MaxVirtualMedia|already (connected|attached|inserted)", re.IGNORECASE)


def slots(bmc: BMC, device_types: Collection[str] | None = None) -> list[Document]:
    """They are under the system on newer BMCs, and under its manager on older ones."""
    found = _slots_of(bmc, bmc.system) or [slot for manager in bmc.managers() for slot in _slots_of(bmc, manager)]
    return [slot for slot in found if not device_types or _device_types(slot) & set(device_types)]


def _slots_of(bmc: BMC, holder: Document) -> list[Document]:
    try:
        return list(bmc.members(holder, "VirtualMedia"))
    except faults.Refused as error:
        if error.code != 404 or isinstance(error, faults.Unlicensed):
            raise
        return []


def _device_types(slot: Document) -> set[str]:
    if listed := strings(slot, "MediaTypes"):
        return {device_type for device_type, names in MEDIA_TYPES.items() if set(names) & set(listed)}
    # A drive that does not say has only its name to go by.
    named = {device_type for device_type, name in _NAMES_BY_TYPE.items() if re.search(name, identifier(slot).lower())}
    return named or set(MEDIA_TYPES)


def image_in(slot: Document) -> str | None:
    image = text(slot, "Image")
    return None if image == "None" else image


def is_loaded(slot: Document) -> bool:
    inserted = flag(slot, "Inserted")
    return bool(image_in(slot)) if inserted is None else inserted


def insert(bmc: BMC, device_type: str, url: str) -> None:
    """Into the first drive that takes it, in place of whatever drives of that type hold."""
    found = slots(bmc, [device_type])
    if device_type != "cdrom":
        # A drive that takes every type may be in use as the CD.
        found = [slot for slot in found if not _holds_cd(slot)] or found
    requests = _insert_requests(bmc, found, device_type, url)
    _empty(bmc, found)
    refusals = []
    for slot, send in requests:
        try:
            _load(bmc, slot, send, url)
        except faults.Busy as error:
            raise type(error)(str(error).replace(url, "the image"), error.reply) from None
        except faults.Refused as error:
            # Some drives serve only the BMC's own console.
            refusals.append(error)
        else:
            # Not the URL: whoever has it can read the image.
            return bmc.task.node.note("bmc", f"The BMC took an image into its virtual {device_type} drive.")
    reasons = " ".join(dict.fromkeys(str(error).replace(url, "the image") for error in refusals))
    is_unlicensed = any(isinstance(error, faults.Unlicensed) for error in refusals)
    kind = errors.BMCLicenceMissing if is_unlicensed else errors.BMCError
    raise kind(f"No virtual {device_type} drive took the image. {reasons}")


def _holds_cd(slot: Document) -> bool:
    return "cdrom" in _device_types(slot) and (image_in(slot) or "").lower().endswith(".iso")


def _insert_requests(
    bmc: BMC, found: list[Document], device_type: str, url: str
) -> list[tuple[Document, Callable[[], Reply]]]:
    """The drives that may take the image, best first. If there is none, this raises before anything is ejected."""
    if found and device_type == "cdrom":
        found = bmc.vendor.bootable_drives(found)

    def rank(slot: Document) -> tuple[bool, int, str]:
        # By number, because a server boots from its first drive, wherever the BMC lists it.
        return not dig(slot, "Actions", "#VirtualMedia.InsertMedia"), len(identifier(slot)), identifier(slot)

    requests, reason = [], errors.Unsupported(f"{bmc.name} does not offer a virtual {device_type} drive.")
    for slot in sorted(found, key=rank):
        try:
            requests.append((slot, _insert_request(bmc, slot, url)))
        except errors.Unsupported as error:
            reason = error
    if not requests:
        raise reason
    return requests


def _insert_request(bmc: BMC, slot: Document, url: str) -> Callable[[], Reply]:
    flags = {"Inserted": True, "WriteProtected": True}
    if not (action := actions.find(bmc, slot, "VirtualMedia.InsertMedia")):
        if not takes(slot, "PATCH"):
            bmc.lacks("a virtual drive that takes a URL")
        # The drive's ETag changes when it is emptied.
        return lambda: bmc.send_patch(bmc.follow(slot), {"Image": url, **flags})
    scheme = url.partition(":")[0].upper()
    protocol = {"TransferProtocolType": action.choose("TransferProtocolType", _PROTOCOLS.get(scheme, scheme))}
    method = "Stream" if action.allows("TransferMethod", "Stream") else "Upload"
    # Each of these is required by some BMCs and refused by others. The login is required also where none is used.
    on_demand = {**protocol, **flags, "TransferMethod": method, "UserName": "none", "Password": "none"}
    is_wanted = bmc.vendor.needs_media_protocol or "TransferProtocolType" in action.allowed
    return action.request({"Image": url} | (protocol if is_wanted else {}), on_demand).send


def _load(bmc: BMC, slot: Document, send: Callable[[], Reply], url: str) -> None:
    # A BMC may go on showing an image for some seconds after it was ejected.
    may_be_stale = is_loaded(slot) and image_in(slot) == url and is_loaded(bmc.follow(slot))

    def is_done() -> bool:
        now = bmc.follow(slot)
        # Some BMCs show only the file's name.
        return not may_be_stale and is_loaded(now) and (image_in(now) == url or image_in(now) != image_in(slot))

    try:
        reply = bmc.change(send, is_done)
    except faults.Refused as error:
        if is_loaded(slot) and _STILL_LOADED.search(faults.error_text(error.reply)):
            raise faults.Busy(f"{error} The drive is still ejecting its last image.", error.reply) from None
        raise
    if reply and (path := tasks.path_in(reply)):
        _await_task(bmc, path)


def _await_task(bmc: BMC, path: str) -> None:
    """A mount that fails does so at once. One that takes longer ends while the server tests its hardware."""
    for pause in bmc.pauses():
        status = tasks.read(bmc, path)
        if status.state is tasks.State.FAILED:
            raise faults.Refused(f"{bmc.name} could not mount the image. {status.messages}")
        if not status.is_active:
            return
        bmc.pause(pause)


def eject(bmc: BMC, device_types: Collection[str] | None = None) -> None:
    _empty(bmc, slots(bmc, device_types))


def _empty(bmc: BMC, found: list[Document]) -> None:
    for slot in filter(is_loaded, found):
        send: Callable[[], Reply] = partial(bmc.send_patch, slot, {"Image": None, "Inserted": False})
        if action := actions.find(bmc, slot, "VirtualMedia.EjectMedia"):
            send = action.request({}).send
        is_done = partial(_is_empty, bmc, slot)
        try:
            bmc.change(send, is_done)
        except faults.Refused:
            if not is_done():
                raise
        bmc.task.node.note("bmc", "The BMC ejected an image from a virtual drive.")


def _is_empty(bmc: BMC, slot: Document) -> bool:
    return not is_loaded(bmc.follow(slot))
