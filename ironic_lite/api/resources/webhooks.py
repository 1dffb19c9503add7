"""Webhooks: URLs that are sent the notifications which they ask for."""

from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from ironic_lite import clock, db, errors, redaction
from ironic_lite.api import selecting, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.notifications import consumers, feed, signing
from ironic_lite.objects.webhooks import Webhook

# Each has a thread on each conductor.
MOST_WEBHOOKS = 50


def _usable_url(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        is_usable = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
    except ValueError:
        return None
    return url if is_usable and redaction.MASK not in url else None


def _usable_secret(secret: str) -> str:
    signing.key_of(secret)
    return secret


_URL = values.matching(r"https?://[!-~]{1,2000}", "an http or https URL in ASCII, with nothing masked", _usable_url)
_SECRET = values.matching(r"[!-~]{1,255}", '"whsec_" and a key in base64', _usable_secret)
_PATTERN = values.matching(r"[\w.*]{1,100}", 'an event type, where "*" stands for any text')
_EVENTS = values.Kind(
    {"type": "array", "minItems": 1, "maxItems": 20, "items": _PATTERN.definition},
    lambda patterns: [_PATTERN.parse(pattern, "event type") for pattern in patterns],
)
_COUNT = values.Kind({"type": "integer"})


def _lag(request: Request, row: dict[str, Any]) -> int:
    cursor = consumers.webhook_cursor(row["uuid"])
    return consumers.count_owed(cursor, feed.bounds()[1]) if cursor else 0


def _lag_seconds(request: Request, row: dict[str, Any]) -> int:
    cursor = consumers.webhook_cursor(row["uuid"])
    oldest = cursor and consumers.first_owed(cursor, feed.bounds()[1])
    return max(round((clock.now() - oldest[1]).total_seconds()), 0) if oldest else 0


def _dropped(request: Request, row: dict[str, Any]) -> int:
    cursor = consumers.webhook_cursor(row["uuid"])
    return cursor.dropped if cursor else 0


def _secret(request: Request, row: dict[str, Any]) -> str:
    """One that the service has made is shown once, in the answer to the create."""
    return str(row["secret"]) if request.method == "POST" and not request.payload.get("secret") else redaction.MASK


def _url(request: Request, row: dict[str, Any]) -> str:
    return redaction.text(row["url"])


class Webhooks(Collection[Webhook]):
    record = Webhook
    path = "/webhooks"
    key = "webhooks"
    rule = "webhook"
    list_all_rule = "get"
    fields = (
        Field("uuid", values.UUID, brief=True),
        *(field for field in IDENTITY if field.name != "uuid"),
        Field("url", _URL, write=Write.ALWAYS, required=True, brief=True, compute=_url, read_rule="webhook:get:url"),
        Field("events", _EVENTS, write=Write.ALWAYS, brief=True),
        Field("where", selecting.WHERE, write=Write.ALWAYS, brief=True),
        Field("secret", _SECRET, write=Write.ALWAYS, compute=_secret),
        Field("lag", _COUNT, brief=True, compute=_lag, reads=("uuid",)),
        Field("lag_seconds", _COUNT, brief=True, compute=_lag_seconds, reads=("uuid",)),
        Field("dropped", _COUNT, compute=_dropped, reads=("uuid",)),
        Field("failures", _COUNT, brief=True),
        Field("last_error", values.LONG_TEXT, brief=True),
        Field("last_error_at", values.TIME),
        Field("last_success_at", values.TIME),
    )

    def index(self, request: Request, *conditions: Any, detail: bool = False) -> dict[str, Any]:
        if request.query.get("sort_key") in ("url", "secret"):
            # The order and the cursor would give the values away.
            raise errors.Invalid(f'A list cannot be sorted by "{request.query["sort_key"]}".')
        return super().index(request, *conditions, detail=detail)

    def before_create(self, request: Request, record: Webhook) -> None:
        super().before_create(request, record)
        record.secret = record.secret or signing.new_secret()
        # This numbers the events so far, which cannot be done inside the transaction.
        feed.bounds()

    def check(self, request: Request, record: Webhook, changed: set[str]) -> None:
        if not record.secret:
            raise errors.Invalid("A webhook's secret can be replaced, but not removed.")
        record.events = record.events or ["*"]
        if "where" in changed:
            selecting.selector(request, record.where)
        if record.is_new:
            if db.query(sa.select(sa.func.count()).select_from(Webhook.table))[0][0] >= MOST_WEBHOOKS:
                raise errors.Conflict(f"There can be {MOST_WEBHOOKS} webhooks. Delete one first.")
            consumers.add(consumers.of_webhook(record.uuid, record.events))

    def before_delete(self, request: Request, record: Webhook) -> None:
        consumers.remove(consumers.of_webhook(record.uuid, record.events))


ROUTES = Webhooks().routes(detail_path=False)
