"""Sensor data goes straight to oslo.messaging's drivers. A newer sample replaces it, so it skips the outbox."""

import logging
import uuid
from typing import Any

import oslo_messaging as messaging
import stevedore

from ironic_lite import clock
from ironic_lite.conf import CONF
from ironic_lite.notifications.bus import EXPORTER_DRIVER
from ironic_lite.notifications.outbox import CONDUCTOR

LOG = logging.getLogger(__name__)


class Sender:
    def __init__(self, notifiers: list[Any]) -> None:
        self._notifiers = notifiers

    def send(self, event_type: str, subject: dict[str, Any], readings: dict[str, Any]) -> None:
        wanted = {name.lower() for name in CONF.sensor_data.data_types}
        readings = {name: group for name, group in readings.items() if not wanted.isdisjoint(("all", name.lower()))}
        if readings:
            header = {
                "message_id": str(uuid.uuid4()),
                "event_type": f"{event_type}.update",
                "timestamp": clock.now().strftime("%Y-%m-%dT%H:%M:%S.%f"),
            }
            for notifier in self._notifiers:
                notifier.info({}, event_type, header | subject | {"payload": readings})


def sender() -> Sender | None:
    """None, with a warning, if no driver would take the data. Releases that sent none started in that case too."""
    names = set(CONF.oslo_messaging_notifications.driver) - {"noop"}
    installed = set(stevedore.NamedExtensionManager("oslo.messaging.notify.drivers", sorted(names)).names())
    for name in sorted(names - installed):
        advice = " Install ironic-prometheus-exporter beside the conductor." if name == EXPORTER_DRIVER else ""
        LOG.warning('The notification driver "%s" is not installed, so it gets no sensor data.%s', name, advice)
    if EXPORTER_DRIVER in installed and not CONF.oslo_messaging_notifications.location:
        LOG.warning("%s gets no sensor data until [oslo_messaging_notifications] location is set", EXPORTER_DRIVER)
        installed.remove(EXPORTER_DRIVER)
    if not installed:
        LOG.warning("send_sensor_data has no effect without a usable [oslo_messaging_notifications] driver")
        return None
    try:
        transport = messaging.get_notification_transport(CONF)
    except messaging.MessagingException as error:
        LOG.warning("send_sensor_data has no effect, as the transport_url for notifications cannot be used: %s", error)
        return None
    publisher = f"{CONDUCTOR}.{CONF.host}"
    return Sender([messaging.Notifier(transport, publisher, driver=name, retry=0) for name in sorted(installed)])
