"""Sends the outbox on, and keeps it within bounds."""

from futurist import periodics

from ironic_lite.conductor.endpoints.base import Part
from ironic_lite.notifications import bus, retention
from ironic_lite.notifications.relay import Relay


class Notifications(Part):
    _relay: Relay | None = None

    def start(self) -> None:
        bus.check_configuration()
        if bus.takes("ERROR"):
            self._relay = Relay()
            self._relay.start()

    def stop(self) -> None:
        if self._relay:
            self._relay.stop()

    @periodics.periodic(spacing=30, run_immediately=True)
    def trim_outbox(self) -> None:
        retention.trim()
