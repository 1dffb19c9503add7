from oslo_versionedobjects import fields

from ironic_lite.notifications.payloads.base import CRUD, Payload, text_fields
from ironic_lite.objects.aggregates import Aggregate


class AggregateCRUDPayload(Payload, of=Aggregate, actions=CRUD, columns=("id", "name", "availability_zone", "hosts")):
    VERSION = "1.0"


class AggregateCachePayload(
    Payload,
    of=Aggregate,
    actions=("cache_images",),
    columns=("id", "name"),
    extras=text_fields("host")
    | {name: fields.IntegerField() for name in ("index", "total")}
    | {name: fields.ListOfStringsField() for name in ("images", "images_cached", "images_failed")},
):
    VERSION = "1.0"
