"""Publishing through oslo.messaging's notifier drivers."""

import logging
import queue
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

import oslo_messaging as messaging
from oslo_messaging.notify import _impl_log, notifier

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.conf.notifications import LEVELS

LOG = logging.getLogger(__name__)

CONF.register_opts(notifier._notifier_opts, group="oslo_messaging_notifications")

# The driver of ironic-prometheus-exporter. It takes only sensor data, which `samples.py` sends.
EXPORTER_DRIVER = "prometheus_exporter"
_EXCHANGE = "ironic"
_DRIVERS = ("messagingv2", "log", "noop")
# Events that the database would not take, on their way to the bus.
_unstored: queue.Queue[Mapping[str, Any]] = queue.Queue(1000)


def drivers() -> set[str]:
    return set(CONF.oslo_messaging_notifications.driver) - {"noop", EXPORTER_DRIVER}


@cache
def takes(priority: str) -> bool:
    """Whether events of this priority are meant for the bus."""
    level = CONF.notification_level
    return bool(level and drivers()) and LEVELS.index(priority.lower()) >= LEVELS.index(level)


def check_configuration() -> None:
    if not CONF.notification_level:
        return
    if unknown := drivers().difference(_DRIVERS):
        raise errors.ConfigurationError(
            f"[oslo_messaging_notifications] driver takes {', '.join(_DRIVERS)} and {EXPORTER_DRIVER}, one a line; "
            f"not {min(unknown)}."
        )
    if not CONF.oslo_messaging_notifications.driver:
        LOG.warning("notification_level has no effect until [oslo_messaging_notifications] driver is set")
    if "messagingv2" not in drivers():
        return
    if not CONF.versioned_notifications_topics:
        raise errors.ConfigurationError("versioned_notifications_topics must name a topic.")
    try:
        _transport()
    except messaging.MessagingException as error:
        raise errors.ConfigurationError(f"The transport_url for notifications cannot be used: {error}") from None
    rabbit = CONF.get("oslo_messaging_rabbit")
    if rabbit and not (rabbit.amqp_durable_queues or rabbit.rabbit_quorum_queue):
        LOG.warning(
            "A restart of RabbitMQ loses the notifications that it holds. "
            "Set [oslo_messaging_rabbit] amqp_durable_queues, here and in every listener"
        )


def envelope(event: Mapping[str, Any]) -> dict[str, Any]:
    return {name: event[name] for name in ("message_id", "publisher_id", "event_type", "priority", "payload")} | {
        "timestamp": event["created_at"].isoformat(" ", "microseconds"),
        "_context_request_id": event["request_id"],
    }


@cache
def _transport() -> Any:
    return messaging.get_notification_transport(CONF)


def send(event: Mapping[str, Any]) -> None:
    """Returns once the broker has confirmed the event, and raises if it has not."""
    if "messagingv2" in drivers():
        for topic in CONF.versioned_notifications_topics:
            target = messaging.Target(exchange=_EXCHANGE, topic=f"{topic}.{event['priority'].lower()}")
            # The one call that the driver makes. It would swallow the error, and a Notifier would make a new id.
            _transport()._send_notification(target, {}, envelope(event), version=2.0, retry=0)
    if "log" in drivers():
        _impl_log.LogDriver(CONF, [], None).notify({}, envelope(event), event["priority"], 0)


def send_unstored(events: list[dict[str, Any]]) -> None:
    """One attempt for events that the database would not take. The caller does not wait for it."""
    for event in events:
        LOG.warning("The database did not take %s %s; the feed will lack it", event["event_type"], event["message_id"])
        if event["for_bus"]:
            try:
                _unstored.put_nowait(event)
            except queue.Full:
                LOG.error("%s is lost: too many events wait for the bus", event["message_id"])
            with _starting:
                if _sender.ident is None:
                    _sender.start()


def _send_queued() -> None:
    while True:
        event = _unstored.get()
        try:
            send(event)
        except Exception as error:
            LOG.error("%s is lost: the bus did not take it either: %s", event["message_id"], error)


_sender = threading.Thread(target=_send_queued, name="unstored events", daemon=True)
_starting = threading.Lock()
