from collections.abc import Callable, Collection

from ironic_lite import errors
from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Port
from ironic_lite.objects.networking import TENANT_PROJECT, TENANT_VIF, Carrier, Portgroup, tenant_vifs


class NetworkInterface(Interface):
    kind = "network"

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        """Raise Invalid if a ramdisk for `purpose` would have no network. It contacts nothing."""

    def switch_to(self, task: Task, network: str | None) -> None:
        """Put the node on the network of a ramdisk's purpose, on its "tenant" networks, or on none."""

    def attach(self, task: Task, vif: str, on: str | None, project: str | None) -> None:
        """`on` is the UUID of the port or group to use. With `project`, the VIF must be that project's."""
        remember(task, free_carrier(task, on), {TENANT_VIF: vif, TENANT_PROJECT: project})

    def detach(self, task: Task, carrier: Carrier) -> None:
        remember(task, carrier, {TENANT_VIF: None, TENANT_PROJECT: None})

    def refresh(self, task: Task, carrier: Carrier) -> None:
        """Bring the VIF in line with its port or group, and with what the node is doing."""

    def has_stale_boot_options(self, task: Task) -> bool:
        """Whether the network's DHCP sends the server to another conductor than this one. It needs no lease."""
        return False

    def update_boot_options(self, task: Task) -> None:
        """Have the network's DHCP send the server to this conductor."""

    def release_instance(self, task: Task) -> None:
        """The instance is gone: forget its networks."""
        for carrier in tenant_vifs(task.node.uuid).values():
            self.detach(task, carrier)


class NoopNetwork(NetworkInterface):
    """One network serves every purpose. VIFs are only recorded, which is what Nova builds network data from."""


def remember(task: Task, carrier: Carrier, notes: dict[str, str | None]) -> None:
    """Change keys of internal_info, which only the holder of the node's lease does. None removes one."""
    carrier.internal_info = {key: value for key, value in (carrier.internal_info | notes).items() if value is not None}
    if carrier.changes():
        task.transaction(carrier.save)


def reaches(carrier: Carrier, physical_networks: Collection[str]) -> bool:
    return not physical_networks or carrier.physical_network in (None, *physical_networks)


def free_carrier(
    task: Task,
    on: str | None,
    physical_networks: Collection[str] = (),
    usable: Callable[[Port], bool] = lambda port: True,
) -> Carrier:
    """A known physical network is best, then a group, then a port that can boot."""
    ports = Port.find(node_uuid=task.node.uuid)
    free: list[Carrier] = [port for port in ports if not port.portgroup_uuid and usable(port)]
    for group in Portgroup.find(node_uuid=task.node.uuid):
        members = [port for port in ports if port.portgroup_uuid == group.uuid]
        if TENANT_VIF in group.internal_info or not members:
            continue
        # A bond is whole or not at all: once one member is used alone, so are the others.
        split = any(TENANT_VIF in port.internal_info for port in members)
        if not split and all(map(usable, members)):
            free.append(group)
        if group.standalone_ports_supported and (split or on):
            free += [port for port in members if usable(port)]
    free = [
        carrier
        for carrier in free
        if on in (None, carrier.uuid)
        and TENANT_VIF not in carrier.internal_info
        and reaches(carrier, physical_networks)
    ]
    if not free:
        needs = f" on the physical network {' or '.join(sorted(physical_networks))}" if physical_networks else ""
        needs += "" if all(map(usable, ports)) else " with a local_link_connection"
        raise errors.Invalid(f"Node {task.node.label} has no free port or port group{f' {on}' if on else ''}{needs}.")
    return max(
        free,
        key=lambda carrier: (
            carrier.physical_network in physical_networks,
            isinstance(carrier, Portgroup),
            isinstance(carrier, Port) and carrier.pxe_enabled,
        ),
    )
