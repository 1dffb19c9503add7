"""The hooks by the names that the configuration uses."""

import logging
from collections.abc import Callable

from ironic_lite import errors
from ironic_lite.drivers.inspection import network_hooks, pci_hooks, server_hooks
from ironic_lite.drivers.inspection.findings import Findings

LOG = logging.getLogger(__name__)

# They run in this order, so that each finds what it needs, however the option lists them.
HOOKS: dict[str, Callable[[Findings], None]] = {
    "ramdisk-error": server_hooks.ramdisk_error,
    "validate-interfaces": network_hooks.validate_interfaces,
    "ports": network_hooks.ports,
    "parse-lldp": network_hooks.parse_lldp,
    "local-link-connection": network_hooks.local_link_connection,
    "physical-network": network_hooks.physical_network,
    "architecture": server_hooks.architecture,
    "cpus": server_hooks.cpus,
    "cpu-capabilities": server_hooks.cpu_capabilities,
    "memory": server_hooks.memory,
    "boot-mode": server_hooks.boot_mode,
    "raid-device": server_hooks.raid_device,
    "root-device": server_hooks.root_disk,
    "extra-hardware": server_hooks.extra_hardware,
    "pci-devices": pci_hooks.pci_devices,
    "accelerators": pci_hooks.accelerators,
}
# Each reads a hook's options, and raises ConfigurationError if they are wrong.
_OPTION_READERS: dict[str, Callable[[], object]] = {
    "physical-network": network_hooks.subnets,
    "pci-devices": pci_hooks.aliases,
    "accelerators": pci_hooks.known_accelerators,
}


def names_in(option_value: str | None) -> set[str]:
    return {name.strip() for name in (option_value or "").split(",")} - {""}


def warn_of_faults(option: str, names: set[str]) -> None:
    """At a conductor's start. Releases that did not read these options started with any value, so this one does."""
    for name in sorted(names - HOOKS.keys()):
        LOG.warning('%s names the hook "%s", which does not exist here. Known: %s', option, name, ", ".join(HOOKS))
    for name in sorted(names & _OPTION_READERS.keys()):
        try:
            _OPTION_READERS[name]()
        except errors.ConfigurationError as error:
            LOG.warning("Inspections will fail in the hook %s. %s", name, error)


def run(findings: Findings, names: set[str]) -> None:
    findings.warnings += [f'The hook "{name}" does not exist.' for name in sorted(names - HOOKS.keys())]
    server_hooks.identity(findings)
    for name, hook in HOOKS.items():
        if name in names:
            hook(findings)
