"""Versioned notifications, written to the outbox with the change that they report."""

from ironic_lite.notifications.outbox import CONDUCTOR, Start, emit, report_change

__all__ = ["CONDUCTOR", "Start", "emit", "report_change"]
