"""Copying from a running Ironic, which is only ever read. A record that is already here is not overwritten."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ironic_lite import errors, redaction
from ironic_lite.client.connection import Connection
from ironic_lite.importer import remote
from ironic_lite.importer.handover import UNFINISHED, Handover
from ironic_lite.importer.remote import Record, Target
from ironic_lite.importer.report import Report

# Each kind refers only to kinds before it.
_KINDS = (
    *("chassis", "nodes", "portgroups", "ports", "volume/connectors", "volume/targets"),
    *("deploy_templates", "runbooks", "inspection_rules"),
)
# Links, what the service works out by itself, and what the handover sets.
_NOT_COPIED = {
    *("links", "nodes", "ports", "portgroups", "states", "volume", "created_at", "updated_at", "conductor"),
    *("provision_state", "target_provision_state", "provision_updated_at", "power_state", "target_power_state"),
    *("reservation", "traits", "allocation_uuid", "protected", "protected_reason", "target_raid_config"),
    *("internal_info", "boot_mode", "secure_boot"),
}
_BMC_SECRETS = ("ipmi_password", "ipmi_hex_kg_key", "redfish_password")


def without_masks(value: Any, path: str = "") -> tuple[Any, list[str]]:
    """The value without the parts that the source hid, and their paths. A list with a hidden part is left out."""
    if isinstance(value, dict):
        kept, hidden = {}, []
        for key, item in value.items():
            clean, below = without_masks(item, f"{path}.{key}".lstrip("."))
            hidden += below
            if clean is not None or not below:
                kept[key] = clean
        return kept, hidden
    if isinstance(value, list):
        return (None, [path]) if any(without_masks(item, path)[1] for item in value) else (value, [])
    withheld = isinstance(value, str) and (
        redaction.MASK in value or (value.startswith("** ") and value.endswith("**"))
    )
    return (None, [path]) if withheld else (value, [])


def _label(kind: str, record: Record) -> str:
    noun = kind.replace("/", " ").replace("_", " ")
    return f"{noun if kind == 'chassis' else noun[:-1]} {record.get('name') or record.get('address') or record['uuid']}"


class Migration:
    def __init__(self, source: Connection, target: Target, report: Report, *, dry_run: bool) -> None:
        self.target, self.report, self.dry_run = target, report, dry_run
        self.in_source = {kind: self._read(source, kind) for kind in (*_KINDS, "allocations")}
        self.in_target = {kind: dict(target.records(kind)) for kind in _KINDS}
        self.schemas = {kind: target.schemas(kind) for kind in _KINDS}
        self.taken = {
            (kind, key, record[key])
            for kind in _KINDS
            for record in self.in_target[kind].values()
            for key in ("name", "address")
            if record.get(key)
        }
        self.incomplete: set[str] = set()  # nodes that lack one of their parts
        report.note("all nodes", "History, inspection data and timestamps cannot be written through the API")

    def _read(self, source: Connection, kind: str) -> list[Record]:
        try:
            if kind == "nodes":
                # Child nodes came with version 1.83.
                version = source.request("GET", "/").headers.get("X-OpenStack-Ironic-API-Maximum-Version", "1.83")
                children = {"include_children": "true"} if int(version.partition(".")[2]) >= 83 else {}
                return remote.listing(source, kind, **children)
            return remote.listing(source, kind)
        except (errors.Unavailable, errors.Unauthorized) as error:
            raise errors.Error(
                f"The source at {source.label} cannot be read. Check --from-ironic, and log in with --from-cloud or "
                f"--from-user. {error if isinstance(error, errors.Unauthorized) else 'It does not answer.'}"
            ) from None
        except errors.Error as error:
            if kind in ("nodes", "ports"):
                raise errors.Error(f"The source's {kind} cannot be read: {error}") from None
            self.report.note(kind, f"The source would not list these ({error})")
            return []

    def stages(self) -> Iterator[list[Callable[[], None]]]:
        """The jobs of a stage may run side by side."""
        for kind in _KINDS:
            waiting = self.in_source[kind]
            while waiting:
                parents = {record["uuid"] for record in waiting}
                ready = [record for record in waiting if record.get("parent_node") not in parents] or waiting
                # Rules of equal priority run in the order of their creation.
                for batch in [[rule] for rule in ready] if kind == "inspection_rules" else [ready]:
                    yield [partial(self._copy, kind, record) for record in batch]
                parents -= {record["uuid"] for record in ready}
                waiting = [record for record in waiting if record["uuid"] in parents]
        vifs = defaultdict(list)
        for kind in ("portgroups", "ports"):
            for carrier in self.in_source[kind]:
                if vif := carrier.get("internal_info", {}).get("tenant_vif_port_id"):
                    vifs[carrier["node_uuid"]].append({"id": vif, f"{kind[:-1]}_uuid": carrier["uuid"]})
        allocations = {allocation["node_uuid"]: allocation for allocation in self.in_source["allocations"]}
        for allocation in self.in_source["allocations"]:
            if not allocation["node_uuid"]:
                self.report.note(_label("allocations", allocation), "An allocation that holds no node is not copied")
        yield [
            partial(self._hand_over, node, vifs[node["uuid"]], allocations.get(node["uuid"]))
            for node in self.in_source["nodes"]
        ]

    def _copy(self, kind: str, record: Record) -> None:
        label, stored = _label(kind, record), self.in_target[kind].get(record["uuid"])
        node = self.in_target["nodes"].get(record.get("node_uuid", ""))
        if node and not stored and UNFINISHED not in node["extra"]:
            # It may have been deleted here on purpose, as the volume of a former tenant is.
            self.report.note(label, "Not copied, because its node was finished earlier and is now managed here")
            self.report.count(kind, "skipped")
            return
        try:
            body = self._body(kind, record, label, stored or {})
            if stored or not body:
                self.report.count(kind, "unchanged" if stored else "skipped")
            else:
                self._check(kind, body)
                stored = body if self.dry_run else self.target.connection.request("POST", f"/{kind}", body).json()
                self.in_target[kind][record["uuid"]] = stored
                self.report.count(kind, "created")
            lacks_traits = stored and not stored.get("traits") and (kind != "nodes" or UNFINISHED in stored["extra"])
            if lacks_traits and record.get("traits") and not self.dry_run:
                self.target.connection.request("PUT", f"/{kind}/{record['uuid']}/traits", {"traits": record["traits"]})
        except (errors.Invalid, errors.Conflict, errors.Forbidden, errors.NotFound) as error:
            self.incomplete.add(record.get("node_uuid") or record["uuid"])
            self.report.count(kind, "failed")
            self.report.failures.append(f"{label}: {error}")

    def _check(self, kind: str, body: Record) -> None:
        for key in ("name", "address"):
            if (kind, key, body.get(key)) in self.taken:
                raise errors.Conflict(f"Its {key} belongs to a record here that has another UUID.")
        for key, other in (("node_uuid", "nodes"), ("parent_node", "nodes"), ("portgroup_uuid", "portgroups")):
            if body.get(key) and body[key] not in self.in_target[other]:
                raise errors.Invalid(f"Its {key} {body[key]} was not copied.")

    def _body(self, kind: str, record: Record, label: str, stored: Record) -> Record | None:
        known = self.schemas[kind]
        for name in sorted(record.keys() - known.keys() - _NOT_COPIED):
            if record[name]:
                self.report.note(label, f"{name} cannot be written through the API, and is not copied")
        body, hidden = without_masks(
            {name: value for name, value in record.items() if name in known and value is not None}
        )
        if (
            ("steps" in known and "steps" not in body)
            or ("actions" in known and "actions" not in body)
            or "conditions" in hidden
        ):
            if not stored:
                self.report.note(label, "Not copied, because the source hides some of its content. Create it again")
            return None
        for path in hidden:
            field, _, key = path.partition(".")
            if key not in (stored.get(field) or {}):
                self.report.note(label, f"The source hides {path}, which is not copied")
        if kind == "nodes" and not stored:
            self._translate_driver(body, label)
            body["extra"] = body.get("extra", {}) | {UNFINISHED: True}
            if record.get("allocation_uuid") and record["provision_state"] != "active":
                # Only a node without an instance can be allocated.
                body.pop("instance_uuid", None)
        if body.get("chassis_uuid") and body["chassis_uuid"] not in self.in_target["chassis"]:
            self.report.note(label, "Its chassis was not copied")
            del body["chassis_uuid"]
        return dict(body)

    def _translate_driver(self, node: Record, label: str) -> None:
        named = node["driver"]
        driver = self.target.driver_for(named)
        if driver not in self.target.drivers:
            # A vendor's driver that already speaks a standard protocol.
            driver = next(
                (name for name in ("redfish", "ipmi") if f"{name}_address" in node.get("driver_info", {})), ""
            )
        if driver not in self.target.drivers:
            raise errors.Invalid(f"The service has no driver {named}. It has: {', '.join(self.target.drivers)}.")
        if driver != named:
            self.report.note(label, f"The driver {named} becomes {driver}")
        node["driver"] = driver
        for name in [name for name in node if name.endswith("_interface")]:
            in_source, offered = node.pop(name), self.target.interfaces(driver, name)
            match = next(
                (choice for choice in (in_source, in_source.removeprefix("idrac-")) if choice in offered), None
            )
            node[name] = match or self.target.drivers[driver].get(f"default_{name}")
            if node[name] != in_source:
                self.report.note(label, f"The {name} {in_source} is not offered here, and becomes {node[name]}")
        if node.get("conductor_group") and node["conductor_group"] not in self.target.groups:
            raise errors.Invalid(f"No running conductor is in its group, {node['conductor_group']}.")

    def _hand_over(self, source_node: Record, vifs: list[Record], allocation: Record | None) -> None:
        label, copied_node = _label("nodes", source_node), self.in_target["nodes"].get(source_node["uuid"])
        if not copied_node or UNFINISHED not in copied_node["extra"]:
            return
        info = copied_node.get("driver_info", {})
        hidden = without_masks(source_node.get("driver_info", {}))[1]
        family = copied_node["driver"] if copied_node["driver"] in ("ipmi", "redfish") else ""
        missing = [key for key in _BMC_SECRETS if key in hidden and key.startswith(family) and key not in info]
        if "content" in hidden and not info:
            missing = ["driver_info"]
        state = source_node["provision_state"]
        if source_node["uuid"] in self.incomplete or (source_node.get("allocation_uuid") and not allocation):
            obstacle = "a part of it could not be copied. Mend that"
        elif state not in ("enroll", "manageable", "available", "active"):
            obstacle = f'it is "{state}" at the source. Make it manageable, available or active there'
        elif missing and state != "enroll":
            obstacle = f"it lacks {' and '.join(missing)}. Set that"
        else:
            instance_info = without_masks(source_node.get("instance_info", {}))[0]
            handover = Handover(
                self.target.connection, source_node | {"instance_info": instance_info}, label, self.report
            )
            try:
                if self.dry_run or handover.run(vifs, allocation):
                    self.report.count("states", state)
                    return
            except (errors.Invalid, errors.Conflict, errors.Forbidden, errors.NotFound) as error:
                self.report.failures.append(f"{label}: {error}")
            self.report.count("states", "unfinished")
            return
        self.report.count("states", "unfinished")
        self.report.note(label, f"Left in enroll, because {obstacle}, and run this again")
