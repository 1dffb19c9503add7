"""The virtual CD drive."""

from typing import TYPE_CHECKING

from ironic_lite.simulator.redfish.protocol import (
    MANAGER,
    SYSTEM,
    Document,
    Fault,
    Handlers,
    Period,
    Quirk,
    actions,
    collection,
)

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server


class Media:
    def __init__(self, server: "Server") -> None:
        self.server = server
        self._has = server.options.has
        self._ejecting = Period()
        # What the drive holds that the server does not boot from.
        self._second: str | None = None

    @property
    def path(self) -> str:
        return f"{SYSTEM if self._has(Quirk.MEDIA_UNDER_SYSTEM) else MANAGER}/VirtualMedia"

    @property
    def _name(self) -> str:
        return "1" if self._has(Quirk.SECOND_DRIVE_FIRST) else "CD1"

    def documents(self) -> dict[str, Document]:
        images = {"2": self._second} if self._has(Quirk.SECOND_DRIVE_FIRST) else {}
        names = () if self._has(Quirk.MEDIA_BY_PATCH) else ("VirtualMedia.InsertMedia", "VirtualMedia.EjectMedia")
        drives = [
            {
                "Id": name,
                "MediaTypes": ["CD", "DVD"],
                "Image": image,
                "Inserted": bool(image),
                "Actions": actions(f"{self.path}/{name}", *names),
            }
            for name, image in (images | {self._name: self.server.cdrom}).items()
        ]
        return collection(self.path, drives)

    def handlers(self) -> Handlers:
        drive = f"{self.path}/{self._name}"
        if self._has(Quirk.MEDIA_BY_PATCH):
            return {("PATCH", drive): lambda body: self._insert(body) if body.get("Inserted") else self._eject(body)}
        return {
            ("POST", f"{drive}/Actions/VirtualMedia.InsertMedia"): self._insert,
            ("POST", f"{drive}/Actions/VirtualMedia.EjectMedia"): self._eject,
            ("POST", f"{self.path}/2/Actions/VirtualMedia.InsertMedia"): self._change_second,
            ("POST", f"{self.path}/2/Actions/VirtualMedia.EjectMedia"): self._change_second,
        }

    def _change_second(self, body: Document) -> None:
        self._second = body.get("Image")

    def _insert(self, body: Document) -> None:
        if self._has(Quirk.UNLICENSED):
            raise Fault(403, "Vendor.1.0.LicenseKeyRequired", "This feature is not activated.")
        if self._ejecting.is_running:
            raise Fault(500, "InternalError", "The drive is not ready.")
        if self._has(Quirk.MEDIA_REFUSES_FLAGS) and body.keys() & {"Inserted", "WriteProtected"}:
            raise Fault(400, "ActionParameterNotSupported", "Inserted and WriteProtected cannot be given.")
        required = ["Image"]
        required += ["TransferProtocolType"] if self._has(Quirk.MEDIA_NEEDS_PROTOCOL) else []
        required += ["UserName", "Password"] if self._has(Quirk.MEDIA_NEEDS_LOGIN) else []
        for name in required:
            if not body.get(name):
                raise Fault(400, "ActionParameterMissing", f"InsertMedia needs {name}.", "InsertMedia", name)
        if self.server.cdrom:
            raise Fault(400, "ResourceAlreadyExists", "The drive is not empty.")
        self.server.cdrom = body["Image"]
        self.server.record("insert cdrom")

    def _eject(self, _body: Document) -> None:
        if not self.server.cdrom and self._has(Quirk.MEDIA_EJECT_FAILS_IF_EMPTY):
            raise Fault(500, "GeneralError", "There is nothing to eject.")
        if self._has(Quirk.SLOW_EJECT):
            self._ejecting.start(self.server.options.busy_seconds)
        self.server.cdrom = None
        self.server.record("eject cdrom")
