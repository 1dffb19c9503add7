"""The writes that bring the service in line with a file. Making the plan writes nothing."""

import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ironic_lite import redaction
from ironic_lite.importer import bmc
from ironic_lite.importer.checks import Checks
from ironic_lite.importer.document import Item
from ironic_lite.importer.fleet import Entry, Fleet
from ironic_lite.importer.remote import Record, Target
from ironic_lite.importer.report import Place

_NAMESPACE = uuid.UUID("b1f0c0de-5c1e-4f6a-9d55-6c1f3e0a7b21")
_EDITABLE = ("enroll", "manageable", "available")
_WIRING = {"pxe_enabled", "local_link_connection", "physical_network", "portgroup_uuid"}
_UNIQUE = {"uuid": "UUID", "name": "name", "address": "MAC address", "instance_uuid": "instance"}


class Write(NamedTuple):
    method: str
    path: str
    body: Any


@dataclass
class Job:
    """The writes for one chassis or node, in order, and the outcomes to count."""

    label: str
    place: Place
    writes: list[Write] = field(default_factory=list)
    outcomes: list[tuple[str, str]] = field(default_factory=list)


def differences(wanted: Record, stored: Record, *, secrets: bool = False) -> list[Record]:
    """A JSON patch that removes nothing. A stored secret is masked, so it counts as equal unless `secrets`."""
    patch = []
    for name, value in wanted.items():
        if not (isinstance(value, dict) and isinstance(stored.get(name), dict)):
            changed = {f"/{name}": value} if stored.get(name) != value else {}
        else:
            old, masked = stored[name], redaction.data(value)
            unequal = [key for key in value if key not in old or old[key] != value[key]]
            visible = [key for key in unequal if key not in old or old[key] != masked[key]]
            # If the BMC or the user changes, the masked password is probably out of date too.
            everything = secrets or any(key.endswith(("_address", "_username")) for key in visible)
            changed = {
                f"/{name}/{key.replace('~', '~0').replace('/', '~1')}": value[key]
                for key in (unequal if everything else visible)
            }
        patch += [{"op": "add", "path": path, "value": new} for path, new in changed.items()]
    return patch


def _stable_uuid(*parts: object) -> str:
    """A UUID that is the same in every run, by which a later run finds a record that has no name."""
    return str(uuid.uuid5(_NAMESPACE, repr(parts)))


def _label(record: Record) -> str:
    return str(record.get("name") or record["uuid"])


class Planner:
    def __init__(self, fleet: Fleet, target: Target, default_driver: str = "ipmi", secrets: bool = False) -> None:
        self.fleet, self.report, self.target = fleet, fleet.report, target
        self.default_driver, self.secrets = default_driver, secrets
        kinds = ("chassis", "nodes", "portgroups", "ports")
        self.checks = {kind: Checks(kind, target, fleet) for kind in kinds}
        self.nodes = target.records("nodes")
        self.stored = {
            (kind, key, record[key]): record
            for kind in kinds
            for record in target.records(kind).values()
            for key in _UNIQUE
            if record.get(key)
        }
        self.nodes_with_ports = {port["node_uuid"] for port in target.records("ports").values()}
        self.by_bmc = defaultdict(list)
        for node in self.nodes.values():
            self.by_bmc[bmc.identity(node["driver_info"])].append(node)
        self.claimed: dict[tuple[str, str, Any], Place] = {}

    def stages(self) -> list[list[Job]]:
        """The jobs of a stage may run side by side."""
        chassis = [self._chassis(entry) for entry in self.fleet.chassis]
        nodes = [(self._node(entry), "parent_node" in entry.fields) for entry in self.fleet.nodes]
        return [chassis, [job for job, child in nodes if not child], *([job] for job, child in nodes if child)]

    def _find(self, kind: str, entry: Entry, *keys: str) -> Record | None:
        return next(filter(None, (self.stored.get((kind, key, entry.get(key))) for key in keys)), None)

    def _claim(self, kind: str, entry: Entry) -> None:
        """Refuse what must be unique, and belongs to another entry or to another record."""
        for key, noun in _UNIQUE.items():
            if value := entry.uuid if key == "uuid" else entry.get(key):
                place, holder = entry.place_of(key), self.stored.get((kind, key, value))
                if earlier := self.claimed.get((kind, key, value)):
                    if key != "uuid" or "uuid" in entry.fields:
                        self.report.problem(place, f"The {noun} {value} is also on line {earlier.line}.")
                    elif not any((kind, other, entry.get(other)) in self.claimed for other in ("name", "address")):
                        self.report.problem(place, f"This is the same as the entry on line {earlier.line}.")
                elif holder and holder["uuid"] != entry.uuid:
                    self._report_taken(place, f"The {noun} {value}", holder)
                self.claimed.setdefault((kind, key, value), place)

    def _report_taken(self, place: Place, what: str, holder: Record) -> None:
        owner = self.nodes.get(holder.get("node_uuid", ""), holder)
        self.report.problem(place, f"{what} already belongs to node {_label(owner)} ({owner['uuid']}).")

    def _plan_writes(self, job: Job, kind: str, entry: Entry, body: Record, state: str = "enroll") -> None:
        path, writes = f"/{kind}/{entry.uuid}", []
        stored, traits = self.target.records(kind).get(entry.uuid), body.pop("traits", [])
        if not stored:
            writes.append(Write("POST", f"/{kind}", body | {"uuid": entry.uuid}))
        elif patch := differences(body, stored, secrets=self.secrets):
            reset = "?reset_interfaces=true" if any(step["path"] == "/driver" for step in patch) else ""
            writes.append(Write("PATCH", path + reset, patch))
        if set(traits) - set(stored_traits := (stored or {}).get("traits", [])):
            writes.append(Write("PUT", f"{path}/traits", {"traits": sorted({*stored_traits, *traits})}))
        changes = [step for write in writes if write.method == "PATCH" for step in write.body]
        rewires = kind == "ports" and any(step["path"].split("/")[1] in _WIRING for step in changes)
        only_login = all(step["path"].endswith("_password") for step in changes) and len(writes) == bool(changes)
        if (state not in _EDITABLE and not only_login) or (rewires and state == "available"):
            self.report.note(job.label, f'The file differs from a node that is "{state}", which is left as it is')
            job.outcomes.append((kind, "skipped"))
        else:
            job.writes += writes
            job.outcomes.append((kind, "created" if not stored else "updated" if writes else "unchanged"))

    def _chassis(self, entry: Entry) -> Job:
        self.checks["chassis"].apply(entry)
        same_description = (
            key
            for key, stored in self.target.records("chassis").items()
            if ("chassis", "uuid", key) not in self.claimed and stored["description"] == entry.get("description")
        )
        entry.uuid = entry.get("uuid") or next(same_description, None) or str(uuid.uuid4())
        self._claim("chassis", entry)
        job = Job(f"chassis {entry.uuid}", entry.place)
        self._plan_writes(job, "chassis", entry, entry.body())
        return job

    def _node(self, node: Entry) -> Job:
        problems_before = len(self.report.problems)
        for kind, entries in (("nodes", [node]), ("portgroups", node.portgroups), ("ports", node.ports)):
            for entry in entries:
                self.checks[kind].apply(entry)
        ports = list(filter(None, (self._find("ports", port, "address") for port in node.ports)))
        stored = self._find("nodes", node, "uuid" if "uuid" in node.fields else "name")
        anonymous = not node.fields.keys() & {"uuid", "name"}
        if anonymous and ports:
            stored = self.nodes.get(ports[0]["node_uuid"])
        described = node.ports or node.bmc or node.fields.keys() & {"driver", "driver_info"}
        if not (stored or described) and len(self.report.problems) == problems_before:
            self.report.problem(node.place, "A new node needs a MAC address, a BMC or a driver. Is this a server?")
        self._choose_driver(node, stored)
        address = bmc.identity(node.get("driver_info") or {})
        if anonymous:
            unique_key = min(filter(None, (port.get("address") for port in node.ports)), default=address)
            if not unique_key and len(self.report.problems) == problems_before:
                self.report.problem(node.place, "A node needs a name, a UUID, a MAC or a BMC address to be known by.")
            node.uuid = _stable_uuid(unique_key or node.place)
            same = self.by_bmc[address] if address else []
            only_match = (
                same[0] if len(same) == 1 and not (node.ports and same[0]["uuid"] in self.nodes_with_ports) else None
            )
            stored = stored or self.nodes.get(node.uuid) or only_match
        elif stored and "uuid" not in node.fields and self._is_another_server(node, stored, ports):
            self._report_taken(node.place_of("name"), "This name, with another BMC and other MACs,", stored)
        node.uuid = stored["uuid"] if stored else node.get("uuid") or node.uuid or str(uuid.uuid4())
        job = Job(node.get("name") or (_label(stored) if stored else node.uuid), node.place)
        if address:
            others = any(other["uuid"] != node.uuid for other in self.by_bmc[address])
            if self.claimed.setdefault(("nodes", "bmc", address), node.place) != node.place or others:
                self.report.note(job.label, "Another node has the same BMC")
        body = node.body() | self._references(node)
        self._claim("nodes", node)
        state = stored["provision_state"] if stored else "enroll"
        self._plan_writes(job, "nodes", node, body, state)
        self._plan_ports(job, node, state)
        return job

    def _is_another_server(self, node: Entry, stored: Record, ports: list[Record]) -> bool:
        """Whether a stored node of the same name is another server: its BMC or MACs differ, and neither matches."""
        ours, theirs = bmc.identity(node.get("driver_info") or {}), bmc.identity(stored["driver_info"])
        agreements = [ours == theirs] if ours and theirs else []
        if node.ports and stored["uuid"] in self.nodes_with_ports:
            agreements.append(any(port["node_uuid"] == stored["uuid"] for port in ports))
        return bool(agreements) and not any(agreements)

    def _choose_driver(self, node: Entry, stored: Record | None) -> None:
        default = self.default_driver if node.bmc or "driver_info" in node.fields else "manual-management"
        named = node.get("driver") or bmc.implied_driver(node) or (stored["driver"] if stored else default)
        driver, place = self.target.driver_for(named), node.place_of("driver")
        if driver != named:
            self.report.note(place, f"The driver {named} is imported as {driver}")
        elif driver == "manual-management" and not stored and "driver" not in node.fields:
            self.report.note(place, "A node without a BMC gets the driver manual-management")
        node.fields["driver"] = Item(driver, place)
        bmc.fill_driver_info(node, driver, self.report)
        if node.bmc and "driver_info" in node.fields:
            self.checks["nodes"].apply(node)
        if node.bmc and not stored and "address" not in node.bmc and not bmc.identity(node.get("driver_info") or {}):
            self.report.problem(node.place, "This is a new node with a BMC login, but without a BMC address.")
        if driver not in self.target.drivers:
            self.report.problem(
                place, f'The service has no driver "{driver}". It has: {", ".join(self.target.drivers)}.'
            )
            return
        for name in node.fields:
            if name.endswith("_interface") and node.get(name) not in (offered := self.target.interfaces(driver, name)):
                self.report.problem(node.place_of(name), f"For {driver}, {name} is one of: {', '.join(offered)}.")
        if node.get("conductor_group") and node.get("conductor_group") not in self.target.groups:
            self.report.problem(node.place_of("conductor_group"), "No running conductor is in this group.")

    def _references(self, node: Entry) -> Record:
        found = {"chassis_uuid": node.parent.uuid} if node.parent else {}
        chassis = "chassis", "uuid", node.get("chassis_uuid")
        if chassis[2] and chassis not in self.stored and chassis not in self.claimed:
            self.report.problem(node.place_of("chassis_uuid"), "There is no such chassis.")
        if name := node.get("parent_node"):
            known = [
                *self.nodes.values(),
                *({"uuid": other.uuid, "name": other.get("name")} for other in self.fleet.nodes),
            ]
            parent = next(
                (other["uuid"] for other in known if other["uuid"] and name in (other["uuid"], other["name"])), ""
            )
            if parent in ("", node.uuid):
                self.report.problem(node.place_of("parent_node"), "No such node exists, or comes earlier in the file.")
            found["parent_node"] = parent
        return found

    def _plan_ports(self, job: Job, node: Entry, state: str) -> None:
        for kind, entries in (("portgroups", node.portgroups), ("ports", node.ports)):
            for index, entry in enumerate(entries):
                stored = self._find(kind, entry, *(["uuid"] if "uuid" in entry.fields else ["address", "name"]))
                if stored and stored["node_uuid"] != node.uuid:
                    key = next(key for key in ("address", "name", "uuid") if entry.get(key) == (stored[key] or ""))
                    self._report_taken(entry.place_of(key), f"The {_UNIQUE[key]} {stored[key]}", stored)
                    continue
                new_uuid = _stable_uuid(
                    node.uuid, kind, *(map(entry.get, ("address", "name"))), kind == "ports" or index
                )
                entry.uuid = stored["uuid"] if stored else entry.get("uuid") or new_uuid
                self._claim(kind, entry)
                body = entry.body() | {"node_uuid": node.uuid}
                if group := entry.parent:
                    body["portgroup_uuid"] = group.uuid
                    self._check_member(entry, group, body, node)
                self._plan_writes(job, kind, entry, body, state)

    def _check_member(self, port: Entry, group: Entry, body: Record, node: Entry) -> None:
        if group.get("standalone_ports_supported") is False and port.get("pxe_enabled"):
            self.report.problem(
                port.place_of("pxe_enabled"), "pxe_enabled needs standalone_ports_supported on the group."
            )
        members = [group, *(other for other in node.ports if other.parent is group)]
        network = next(filter(None, (member.get("physical_network") for member in members)), None)
        if network and body.setdefault("physical_network", network) != network:
            self.report.problem(port.place_of("physical_network"), "A group's ports share one physical_network.")
