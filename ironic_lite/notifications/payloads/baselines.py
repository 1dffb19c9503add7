from ironic_lite.notifications.payloads.base import CRUD, Payload
from ironic_lite.objects.baselines import Baseline


class BaselineCRUDPayload(
    Payload, of=Baseline, actions=CRUD, columns=("bios", "description", "extra", "firmware", "name", "owner", "where")
):
    VERSION = "1.0"
