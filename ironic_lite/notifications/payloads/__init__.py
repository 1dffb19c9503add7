"""Payloads, with upstream Ironic's names and versions. Changing a payload's fields changes its version."""

import importlib
import pkgutil

from ironic_lite.notifications.payloads.base import for_event

__all__ = ["for_event"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
