"""Versioned notifications, written to the outbox with the change that they report."""

from ironic_lite.notifications.outbox import API, CONDUCTOR, Start, emit, report_change

__all__ = ["API", "CONDUCTOR", "Start", "emit", "report_change"]
