"""Chassis, which group nodes."""

from ironic_lite import errors
from ironic_lite.api import values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.objects import Chassis, Node


class ChassisCollection(Collection[Chassis]):
    record = Chassis
    path = "/chassis"
    key = "chassis"
    rule = "chassis"
    list_all_rule = "get"
    links = {"nodes": 1}
    fields = (
        *IDENTITY,
        Field("description", values.TEXT, write=Write.ALWAYS, brief=True),
        Field("extra", values.OBJECT, write=Write.ALWAYS),
    )

    def before_delete(self, request: Request, record: Chassis) -> None:
        if Node.find(chassis_uuid=record.uuid, limit=1):
            raise errors.Invalid(f"The chassis {record.uuid} still has nodes. Move or delete them first.")


CHASSIS = ChassisCollection()
ROUTES = CHASSIS.routes()
