"""Versioned objects: one row each."""

from ironic_lite.objects.base import Record
from ironic_lite.objects.nodes import Chassis, HistoryEntry, Node, Port

__all__ = ["Chassis", "HistoryEntry", "Node", "Port", "Record"]
