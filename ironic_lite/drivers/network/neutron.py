"""Networks that Neutron manages. Each action compares what Neutron has with what is wanted, so it can be repeated."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, TypeGuard

import sqlalchemy as sa

from ironic_lite import errors, states
from ironic_lite.conf import CONF
from ironic_lite.conf.neutron import NETWORK_NAMES
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers.boot.dnsmasq_files import DhcpOptions
from ironic_lite.drivers.boot.network import NetworkBoot
from ironic_lite.drivers.network import client, dhcp, waiting
from ironic_lite.drivers.network.base import NetworkInterface, free_carrier, reaches, remember
from ironic_lite.drivers.network.client import Resource
from ironic_lite.drivers.network.smart_nics import SmartNics
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, Port
from ironic_lite.objects.networking import (
    TENANT_PROJECT,
    TENANT_VIF,
    Carrier,
    Portgroup,
    all_vifs,
    carriers,
    tenant_vifs,
)

_HOST, _PROFILE = "binding:host_id", "binding:profile"
_STATEFUL = "dhcpv6-stateful"
_CURRENT = "current_network"  # in driver_internal_info
_RUNNING = (states.ACTIVE, states.RESCUE, states.SERVICE_WAIT, states.SERVICE_HOLD, states.SERVICE_FAILED)
_RAMDISK_KEYS = {purpose: f"{name}_vif_port_id" for purpose, name in NETWORK_NAMES.items()}


class _NeutronBacked(NetworkInterface):
    # Purposes whose ramdisk gets ports of its own. The others run on the tenant's.
    isolated: ClassVar[tuple[str, ...]]
    programs_switches: ClassVar[bool]

    def validate(self, task: Task) -> None:
        client.require_configured()
        self._must_bind(task.node, None)
        if not any(map(self._usable, task.ports)) and task.ports:
            raise errors.Invalid(f"No port of node {task.node.label} has a local_link_connection.")

    def validate_ramdisk(self, task: Task, purpose: str) -> None:
        node, key = task.node, f"{NETWORK_NAMES[purpose]}_network"
        if purpose not in self.isolated:
            if not tenant_vifs(node.uuid):
                raise errors.Invalid(f"Node {node.label} boots its {purpose} ramdisk on its VIFs. Attach one.")
        elif not (DriverInfo(node).text(key, "").strip() or CONF.neutron[key]):
            raise errors.Invalid(f"Node {node.label} has no {key}. Set it in [neutron] or in driver_info.")

    def _usable(self, port: Port) -> bool:
        return bool(port.local_link_connection) or not self.programs_switches

    def switch_to(self, task: Task, network: str | None) -> None:
        if network and network != "tenant":
            self.validate_ramdisk(task, network)
        vifs = tenant_vifs(task.node.uuid).values()
        own = _network_for(task.node, network) if network in self.isolated else None
        task.node.driver_internal_info.pop(_CURRENT, None)
        task.node.driver_internal_info |= {_CURRENT: network} if network else {}
        task.save()
        with SmartNics(task) as nics:
            if network is None or own:
                for carrier in vifs:
                    if port := _tenant_port(carrier):
                        if _is_smart(carrier) and port.get(_HOST) == _host(task.node, carrier):
                            nics.try_agent(port[_HOST])
                        # One network cannot have two ports with the same address.
                        _unbind(task, carrier, port, free_address=bool(own and own["id"] == port["network_id"]))
            kept = _delete_ramdisk_ports(task, network, own, nics)
            if own and network:
                self._connect_ramdisk(task, network, own, kept, nics)
            elif network:
                for carrier in vifs:
                    self._connect_tenant(task, carrier, network, nics)
        if network and _boots_from(task, network):
            waiting.pause(CONF.neutron.port_setup_delay)

    def _connect_tenant(self, task: Task, carrier: Carrier, network: str, nics: SmartNics | None = None) -> None:
        port, binding = _require_tenant_port(carrier), _binding(task.node, carrier)
        _require_not_bound_elsewhere(task.node, carrier, port)
        if not self.programs_switches and not _is_smart(carrier):
            # Given the links, a mechanism driver would move the switch port of a server that is wired for good.
            del binding[_PROFILE]
        boot_options = _boot_options(task) if _boots_from(task, network) else {}
        self._await(task, carrier, _bind(task, carrier, port, binding, boot_options, nics))

    def _connect_ramdisk(
        self, task: Task, purpose: str, network: Resource, kept: dict[str, Resource], nics: SmartNics
    ) -> None:
        node, physical = task.node, client.physical_networks(network)
        everything = CONF.neutron.add_all_ports or not isinstance(task.driver.boot, NetworkBoot)
        ports = [port for port in Port.find(node_uuid=node.uuid) if self._usable(port) and reaches(port, physical)]
        ports = [port for port in ports if port.pxe_enabled or everything]
        if not ports:
            raise errors.Invalid(
                f"Node {node.label} has no port for its {NETWORK_NAMES[purpose]} network. Check the ports' "
                "pxe_enabled, physical_network and local_link_connection."
            )
        bound, failures = [], []
        for port in ports:
            theirs = kept.get(port.uuid) or _create_ramdisk_port(task, port, purpose, network)
            boot_options = _boot_options(task) if port.pxe_enabled else {}
            try:
                bound.append((port, _bind(task, port, theirs, _binding(node, port), boot_options, nics)))
            except errors.StepFailed as error:
                failures.append(error)
        for port, theirs in bound:
            try:
                _add_dhcpv6_addresses(task, theirs)
                self._await(task, port, theirs)
            except errors.StepFailed as error:
                failures.append(error)
        # One link is enough for a ramdisk.
        if len(failures) == len(ports):
            raise failures[0]
        for failure in failures:
            node.note("network", str(failure), "WARNING")

    def _must_bind(self, node: Node, carrier: Carrier | None) -> bool:
        by_default = _is_smart(carrier) or (self.programs_switches and CONF.neutron.fail_on_port_binding_failure)
        return DriverInfo(node).flag("fail_on_binding_failure", by_default)

    def _await(self, task: Task, carrier: Carrier, port: Resource) -> None:
        strict, patience = self._must_bind(task.node, carrier), waiting.timeout()

        def pending(seen: Resource) -> bool:
            return strict and seen["status"] != "ACTIVE" and not _failed(seen)

        if pending(port):
            port = waiting.poll(lambda: client.call("GET", f"/ports/{port['id']}")["port"], pending)
        subject = f"Neutron port {port['id']}, for the {carrier.noun} {carrier.address or carrier.uuid}"
        if pending(port):
            raise errors.StepFailed(f"The {subject}, is still {port['status']} after {patience} s. Check its switch.")
        if _failed(port):
            message = (
                f"Binding failed for the {subject}. Check local_link_connection, physical_network "
                "and Neutron's mechanism drivers."
            )
            if strict:
                raise errors.StepFailed(message)
            task.node.note("network", message, "WARNING")

    def attach(self, task: Task, vif: str, on: str | None, project: str | None) -> None:
        port = _require_port(vif, project)
        _require_unused(task.node, port)
        physical = client.physical_networks(client.network(port["network_id"]), port)
        carrier = free_carrier(task, on, physical, self._usable)
        # Recorded first, so that whatever a crash leaves in Neutron is undone at undeploy.
        remember(task, carrier, {TENANT_VIF: vif, TENANT_PROJECT: project})
        try:
            self.refresh(task, carrier)
        except errors.Error:
            # If this fails too, the port may still be bound, so the record stays.
            with suppress(errors.Invalid, errors.Unavailable):
                self.detach(task, carrier)
            raise

    def refresh(self, task: Task, carrier: Carrier) -> None:
        node, port = task.node, _require_tenant_port(carrier)
        # An adopted node has never been switched.
        network = node.driver_internal_info.get(_CURRENT, "tenant" if node.provision_state in _RUNNING else None)
        if network and network not in self.isolated:
            self._connect_tenant(task, carrier, network)
        else:
            _require_not_bound_elsewhere(node, carrier, port)
            # Nova reads the addresses for its config drive before the deployment.
            changes = {_HOST: "", _PROFILE: {}} if port.get(_HOST) else {}
            port = client.update_port(port, changes | {"binding:vnic_type": "baremetal"})
            if carrier.address:
                port = client.update_port(port, {"mac_address": carrier.address})
            if port.get("ip_allocation") == "deferred" and not port["fixed_ips"]:
                # On a routed network the host decides the subnet. Without link information no switch is touched.
                client.update_port(port, {_HOST: _host(node, carrier)})

    def detach(self, task: Task, carrier: Carrier) -> None:
        if port := _tenant_port(carrier):
            _unbind(task, carrier, port, free_address=True)
        super().detach(task, carrier)

    def has_stale_boot_options(self, task: Task) -> bool:
        return any(_stale_boot_options(task))

    def update_boot_options(self, task: Task) -> None:
        for port, changes in _stale_boot_options(task):
            task.check_lease()
            client.update_port(port, changes)
            task.node.note("network", f"The Neutron port {port['id']} now boots from conductor {CONF.host}.")


def _properties(purposes: tuple[str, ...]) -> dict[str, str]:
    names = [NETWORK_NAMES[purpose] for purpose in purposes]
    return {f"{name}_network": f"Name or UUID of the {name} network, if not that in [neutron]." for name in names} | {
        "fail_on_binding_failure": "Whether to wait for each Neutron port to become ACTIVE, and fail if it does not."
    }


class FlatNetwork(_NeutronBacked):
    """The servers are wired to one network, on which Neutron hands out addresses."""

    isolated = ("clean", "inspect")
    programs_switches = False
    properties = _properties(isolated)


class NeutronNetwork(_NeutronBacked):
    """Neutron moves the server's switch ports, so a tenant's network never sees a ramdisk."""

    isolated = tuple(NETWORK_NAMES)
    programs_switches = True
    properties = _properties(isolated)


def _binding(node: Node, carrier: Carrier) -> Resource:
    profile: Resource = {"physical_network": carrier.physical_network} if carrier.physical_network else {}
    members = carrier.members() if isinstance(carrier, Portgroup) else [carrier]
    if links := [port.local_link_connection for port in members if port.local_link_connection]:
        profile["local_link_information"] = links
    if isinstance(carrier, Portgroup):
        profile["local_group_information"] = {
            "id": carrier.uuid,
            "name": carrier.name,
            "bond_mode": carrier.mode,
            "bond_properties": {
                key if key.startswith("bond") else f"bond_{key}": value for key, value in carrier.properties.items()
            },
        }
    return {
        "binding:vnic_type": "smart-nic" if _is_smart(carrier) else "baremetal",
        _HOST: _host(node, carrier),
        _PROFILE: profile,
    }


def _bind(
    task: Task, carrier: Carrier, port: Resource, binding: Resource, boot_options: DhcpOptions, nics: SmartNics | None
) -> Resource:
    """Without `nics`, the server's power is left alone, as it must be for a running instance."""
    wanted = binding | ({"mac_address": carrier.address} if carrier.address else {})
    changes = dhcp.changes(port, carrier, boot_options)
    must_rebind = _failed(port) or any(port.get(key) != value for key, value in wanted.items())
    if must_rebind and nics and _is_smart(carrier):
        nics.require_agent(binding[_HOST])
    task.check_lease()
    if must_rebind:
        # Neutron changes the address only of an unbound port, and tries again only for a changed binding.
        if port.get(_HOST):
            port = client.update_port(port, {_HOST: "", _PROFILE: {}})
        changes |= wanted
    return client.update_port(port, changes) if changes else port


def _boots_from(task: Task, network: str) -> bool:
    # The ramdisk deploy interface boots the instance itself from the network.
    has_ramdisk = network != "tenant" or bool(task.driver.deploy and task.driver.deploy.instance_is_ramdisk)
    return has_ramdisk and isinstance(task.driver.boot, NetworkBoot)


def _boot_options(task: Task) -> DhcpOptions:
    return task.driver.boot.dhcp_options(task.node) if isinstance(task.driver.boot, NetworkBoot) else {}


def _stale_boot_options(task: Task) -> Iterator[tuple[Resource, Resource]]:
    """The node's Neutron ports whose boot options are not this conductor's, each with the changes to send."""
    for carrier in carriers(task.node.uuid):
        for port in filter(None, map(client.find_port, all_vifs(carrier))):
            is_booted_from = port.get(_HOST) == _host(task.node, carrier) and dhcp.has_boot_options(port)
            if is_booted_from and (changes := dhcp.changes(port, carrier, _boot_options(task))):
                yield port, changes


def _is_smart(carrier: Carrier | None) -> TypeGuard[Port]:
    return isinstance(carrier, Port) and carrier.is_smartnic


def _host(node: Node, carrier: Carrier) -> str:
    return str(carrier.local_link_connection["hostname"] if _is_smart(carrier) else node.uuid)


def _failed(port: Resource) -> bool:
    return port.get("binding:vif_type") == "binding_failed"


def _find_port(vif: str, project: str | None) -> Resource | None:
    port = client.find_port(vif)
    return port if port and project in (None, port.get("project_id")) else None


def _require_port(vif: str, project: str | None) -> Resource:
    if port := _find_port(vif, project):
        return port
    raise errors.Invalid(f"Neutron has no port {vif}{'' if project is None else f' in the project {project}'}.")


# The project is checked at every use: under noop a VIF is recorded unchecked, and interfaces can be changed.
def _tenant_port(carrier: Carrier) -> Resource | None:
    return _find_port(carrier.internal_info[TENANT_VIF], carrier.internal_info.get(TENANT_PROJECT))


def _require_tenant_port(carrier: Carrier) -> Resource:
    return _require_port(carrier.internal_info[TENANT_VIF], carrier.internal_info.get(TENANT_PROJECT))


def _require_unused(node: Node, port: Resource) -> None:
    def recorded(kind: Any) -> bool:
        column = kind.table.c
        return bool(
            kind.find(
                sa.type_coerce(column.internal_info, sa.Text).contains(port["id"]),
                column.node_uuid.in_(sa.select(nodes.c.uuid).where(nodes.c.network_interface != "noop")),
                limit=1,
            )
        )

    bound = port.get(_HOST) not in (None, "", node.uuid) and not _failed(port)
    if bound or port.get("device_owner", "").startswith("network:") or recorded(Port) or recorded(Portgroup):
        raise errors.Invalid(f"The Neutron port {port['id']} is in use elsewhere. Detach it there first.")


def _require_not_bound_elsewhere(node: Node, carrier: Carrier, port: Resource) -> None:
    """Since it was attached, the VIF may have been given to another machine, which would lose its network."""
    if port.get(_HOST) not in (None, "", node.uuid, _host(node, carrier)) and not _failed(port):
        raise errors.Invalid(f"The Neutron port {port['id']} is now in use elsewhere. Detach it here or there.")


def _unbind(task: Task, carrier: Carrier, port: Resource, *, free_address: bool) -> None:
    if port.get(_HOST) not in (None, "", _host(task.node, carrier)):
        return  # It has since been given to another machine.
    task.check_lease()
    with suppress(client.Missing):
        if changes := ({_HOST: "", _PROFILE: {}} if port.get(_HOST) else {}) | dhcp.changes(
            port, carrier, {}, bound=False
        ):
            client.update_port(port, changes)
        if free_address and port.get("mac_address") == carrier.address:
            client.update_port(port, {"mac_address": None})  # Neutron makes one up.


def _network_for(node: Node, purpose: str) -> Resource:
    key = f"{NETWORK_NAMES[purpose]}_network"
    configured, chosen = CONF.neutron[key], DriverInfo(node).text(key, "").strip()
    network = client.network(chosen or configured)
    # An owner may edit driver_info, and must not get into another project's network by our login.
    open_to_owner = network.get("shared") or node.owner in (None, network.get("project_id"))
    if chosen and not open_to_owner and not (configured and _same_project(network, client.network(configured))):
        raise DriverInfo(node).invalid(key, f"shared, or of the node's owner, or of the project of [neutron] {key}")
    return network


def _same_project(one: Resource, other: Resource) -> bool:
    return bool(one["project_id"] == other["project_id"])


def _marks(node: Node) -> dict[str, str]:
    """What our own Neutron ports are found by, even if a crash kept them from being recorded."""
    return {"name": f"ramdisk-{node.uuid}", "device_id": node.uuid, "device_owner": "baremetal:none"}


def _create_ramdisk_port(task: Task, port: Port, purpose: str, network: Resource) -> Resource:
    wanted: Resource = _marks(task.node) | {"network_id": network["id"], "mac_address": port.address}
    if groups := CONF.neutron[f"{NETWORK_NAMES[purpose]}_network_security_groups"]:
        wanted["security_groups"] = groups
    if not port.pxe_enabled and isinstance(task.driver.boot, NetworkBoot):
        wanted["fixed_ips"] = []  # A second address on the subnet would confuse the ramdisk's routes.
    task.check_lease()
    created = client.call("POST", "/ports", {"port": wanted | {"binding:vnic_type": "baremetal"}})["port"]
    remember(task, port, {_RAMDISK_KEYS[purpose]: created["id"]})
    return created


def _add_dhcpv6_addresses(task: Task, port: Resource) -> None:
    """After the binding, since on a routed network only that gives the port a subnet."""
    addresses, more = port["fixed_ips"], []
    for subnet_id, count in Counter(each["subnet_id"] for each in addresses if ":" in each["ip_address"]).items():
        missing = CONF.neutron.dhcpv6_stateful_address_count - count
        if missing > 0 and client.call("GET", f"/subnets/{subnet_id}")["subnet"]["ipv6_address_mode"] == _STATEFUL:
            more += [{"subnet_id": subnet_id}] * missing
    if more:
        task.check_lease()
        client.update_port(port, {"fixed_ips": addresses + more})


def _delete_ramdisk_ports(
    task: Task, purpose: str | None, network: Resource | None, nics: SmartNics
) -> dict[str, Resource]:
    """All but those recorded for `purpose` on `network`, which are returned by the UUID of our port."""
    ports, marks, key = Port.find(node_uuid=task.node.uuid), _marks(task.node), _RAMDISK_KEYS.get(purpose or "")
    recorded = {port.internal_info.get(key or ""): port.uuid for port in ports}
    kept = {}
    for theirs in client.call("GET", "/ports", None, **marks)["ports"]:
        if not marks.items() <= theirs.items():
            continue  # Nothing is deleted on the strength of a filter alone.
        if network and theirs["network_id"] == network["id"] and theirs["id"] in recorded:
            kept[recorded[theirs["id"]]] = theirs
            continue
        if theirs.get("binding:vnic_type") == "smart-nic" and theirs.get(_HOST):
            nics.try_agent(theirs[_HOST])
        task.check_lease()
        with suppress(client.Missing):
            client.call("DELETE", f"/ports/{theirs['id']}")
    for port in ports:
        remember(task, port, {name: None for name in _RAMDISK_KEYS.values() if name != key or port.uuid not in kept})
    return kept
