"""The result of a check, for people and as JSON."""

import dataclasses
import shlex
import shutil
import textwrap
from collections.abc import Iterator
from typing import Any

from ironic_lite import redaction
from ironic_lite.cli.bmc.dry_run import OPERATIONS, SystemReport, Works
from ironic_lite.cli.terminal import printable

_REASON_COLUMN = 31


def can_deploy(system: SystemReport) -> bool:
    """It takes power control, and a way to boot the agent and then the disk."""
    works = {name for name, verdict in system.operations.items() if verdict.works is Works.YES}
    devices = system.operations["boot_device"].supported
    can_boot_agent = "pxe" in devices or ("cdrom" in devices and "virtual_media" in works)
    return "power" in works and can_boot_agent and "disk" in devices


def _driver_info(system: SystemReport) -> dict[str, Any]:
    return dict(redaction.data(system.driver_info))


def as_json(system: SystemReport) -> dict[str, Any]:
    return {
        "path": system.path,
        **dataclasses.asdict(system.identity),
        "recognised_as": system.recognised_as,
        "driver": system.driver,
        "driver_info": _driver_info(system),
        "can_deploy": can_deploy(system),
        "operations": {name: dataclasses.asdict(verdict) for name, verdict in system.operations.items()},
    }


def as_lines(system: SystemReport) -> Iterator[str]:
    server = system.identity
    title = " ".join(filter(None, (server.make, server.model))) or "A server that does not give its make"
    yield f"{title}, at {system.path}" if system.path else title
    yield f"Recognised as {system.recognised_as}." if system.recognised_as else "Treated as a standard BMC."
    yield ""
    width = max(shutil.get_terminal_size((120, 0)).columns, 60)
    for name, verdict in system.operations.items():
        yield from textwrap.wrap(
            printable(verdict.reason),
            width,
            initial_indent=f"  {OPERATIONS[name]:20}{verdict.works}".ljust(_REASON_COLUMN),
            subsequent_indent=" " * _REASON_COLUMN,
            break_on_hyphens=False,
            max_lines=12,
        )
    yield ""
    if can_deploy(system):
        yield "It can be deployed. To enrol it:"
    else:
        yield "A deployment needs power control and a choice of boot device, which were not found. To enrol it anyway:"
    words = [f"openstack baremetal node create --driver {system.driver}"]
    for key, value in _driver_info(system).items():
        placeholder = "KG_KEY" if key.endswith("key") else "PASSWORD"
        words.append("--driver-info " + shlex.quote(f"{key}={placeholder if value == redaction.MASK else value}"))
    yield ""
    for position, word in enumerate(words):
        yield ("    " if position else "  ") + word + (" \\" if position < len(words) - 1 else "")
