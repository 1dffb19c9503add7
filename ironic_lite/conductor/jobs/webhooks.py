"""Sends the outbox's events to webhooks. Each has a job and a cursor of its own, so a dead one delays no other."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import requests
import sqlalchemy as sa

import ironic_lite
from ironic_lite import clock, db, errors
from ironic_lite.conductor.jobs.delivery import delivery_job
from ironic_lite.conductor.jobs.runner import ConductorJob, JobThread
from ironic_lite.conf import CONF
from ironic_lite.db.tables.webhooks import webhooks
from ironic_lite.fleet import selection, selectors
from ironic_lite.notifications import bus, consumers, feed, signing
from ironic_lite.objects.webhooks import Webhook

_EVENTS_PER_PAGE = 100
_EDITS = sa.select(webhooks.c.id, webhooks.c.updated_at)


@dataclass(frozen=True)
class _Running:
    # As it was when the thread started.
    webhook: Webhook
    thread: JobThread


class WebhookJobs:
    """Keeps a job running for each webhook. An edit starts a new one, which tries at once."""

    def __init__(self) -> None:
        if CONF.webhooks.ca_file and not Path(CONF.webhooks.ca_file).exists():
            raise errors.ConfigurationError(f"[webhooks] ca_file {CONF.webhooks.ca_file} does not exist.")
        self.job = ConductorJob("webhooks", 0.5, self._follow_edits)
        self._running: dict[int, _Running] = {}

    def _follow_edits(self) -> None:
        edits = {row.id: row.updated_at for row in db.query(_EDITS)}
        for row_id, running in list(self._running.items()):
            if row_id not in edits or edits[row_id] != running.webhook.updated_at:
                running.thread.stop()
                # Its successor waits for the request that is on its way, so that the order holds.
                if not running.thread.is_alive():
                    feed.COMMITS.listeners.remove(running.thread.job.wake)
                    del self._running[row_id]
                    if row_id not in edits:
                        # Its job may have made its rows anew after the delete.
                        consumer = consumers.of_webhook(running.webhook.uuid, running.webhook.events)
                        db.transaction(partial(consumers.remove, consumer))
        for row_id in edits.keys() - self._running.keys():
            for webhook in Webhook.find(id=row_id):
                job = delivery_job(
                    consumers.of_webhook(webhook.uuid, webhook.events),
                    _Sender(webhook).deliver,
                    min_interval=0.1,
                    max_backoff=CONF.webhooks.max_backoff,
                )
                thread = JobThread(job)
                thread.start()
                self._running[row_id] = _Running(webhook, thread)


class _Sender:
    def __init__(self, webhook: Webhook) -> None:
        self._webhook = webhook
        self._wants = consumers.of_webhook(webhook.uuid, webhook.events).wants
        self._selector = selectors.parse(webhook.where) if webhook.where else None
        self._this_row = webhooks.c.id == webhook.id
        # A success is recorded only once a second, since that costs a commit.
        self._record_success_from = 0.0
        self._session = requests.Session()
        # The logins in the service's ~/.netrc are not for whoever receives a webhook.
        self._session.trust_env = False
        self._session.verify = CONF.webhooks.ca_file or True

    def deliver(self, after: int, newest: int) -> Iterator[int]:
        while after < newest:
            page = feed.page(after, newest, _EVENTS_PER_PAGE, self._wants)
            for event in page.events:
                self._require_unchanged()
                if self._is_selected(event):
                    self._send(event)
                yield event["sequence"]
            after = page.cursor

    def _require_unchanged(self) -> None:
        if [row.updated_at for row in db.query(_EDITS.where(self._this_row))] != [self._webhook.updated_at]:
            raise errors.LeaseLost(f"The webhook {self._webhook.uuid} was edited or deleted.")

    def _is_selected(self, event: dict[str, Any]) -> bool:
        """The node counts as the event shows it, since it may have changed or gone by now."""
        if self._selector is None:
            return True
        is_about_node = event["event_type"].startswith("baremetal.node.")
        known = event["payload"]["ironic_object.data"] if is_about_node else None
        return bool(event["node_uuid"]) and selection.matches(self._selector, event["node_uuid"], known)

    def _send(self, event: dict[str, Any]) -> None:
        body = orjson.dumps({"type": event["event_type"], "sequence": event["sequence"], **bus.envelope(event)})
        failure = self._post(body, signing.headers(self._webhook.secret, event["message_id"], body))
        this_webhook = webhooks.update().where(self._this_row)
        if failure:
            failures = webhooks.c.failures + 1
            db.execute(this_webhook.values(last_error=failure, last_error_at=clock.now(), failures=failures))
            self._record_success_from = 0.0
            raise errors.Unavailable(f"{failure} The events wait in the outbox.")
        if time.monotonic() >= self._record_success_from:
            db.execute(this_webhook.values(last_success_at=clock.now(), failures=0))
            self._record_success_from = time.monotonic() + 1

    def _post(self, body: bytes, signature: dict[str, str]) -> str | None:
        """Why it failed, if it did. That quotes neither the URL nor the answer, which may hold secrets."""
        headers = signature | {
            "Content-Type": "application/json",
            "User-Agent": f"ironic-lite/{ironic_lite.__version__}",
        }
        try:
            with self._session.post(
                self._webhook.url,
                data=body,
                headers=headers,
                timeout=CONF.webhooks.timeout,
                allow_redirects=False,
                stream=True,
            ) as response:
                status = response.status_code
        except requests.Timeout:
            return f"The receiver did not answer within {CONF.webhooks.timeout} s ([webhooks] timeout)."
        except requests.exceptions.SSLError:
            return "TLS with the receiver failed. Check its certificate, and [webhooks] ca_file."
        except OSError:
            return "The receiver cannot be reached, or closed the connection."
        if 200 <= status < 300:
            return None
        advice = " Redirects are not followed: give the webhook the new URL." if 300 <= status < 400 else ""
        return f"The receiver answered {status}.{advice}"
