"""Versioned notifications, written to the outbox with the change that they report."""

from ironic_lite.notifications.outbox import CONDUCTOR, change, emit

__all__ = ["CONDUCTOR", "change", "emit"]
