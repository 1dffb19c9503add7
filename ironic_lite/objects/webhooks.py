from datetime import datetime

from ironic_lite.db.tables.webhooks import webhooks
from ironic_lite.objects.base import Record


class Webhook(Record, table=webhooks, noun="webhook"):
    VERSION = "1.0"

    url: str
    secret: str
    events: list[str]
    where: str | None
    last_success_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None
    failures: int

    # So updated_at is the time of the last edit.
    internal = frozenset({"id", "last_success_at", "last_error", "last_error_at", "failures"})
    has_notifications = False
