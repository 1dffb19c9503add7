"""Bringing a copied node to the state that it has at the source, without cleaning it or touching its power."""

from typing import Any

import tenacity

from ironic_lite import errors
from ironic_lite.client.connection import Connection
from ironic_lite.importer import plan, remote
from ironic_lite.importer.remote import Record
from ironic_lite.importer.report import Report

# A key of `extra`. Only a node that has it is ever moved, so a later run cannot undo what has happened here since.
UNFINISHED = "import_unfinished"
_PATIENCE = 300
_MOVING = ("verifying", "cleaning", "adopting")
_ALLOCATION = ("uuid", "name", "resource_class", "traits", "owner", "extra")


class Handover:
    def __init__(self, connection: Connection, theirs: Record, label: str, report: Report) -> None:
        self.connection, self.theirs, self.label, self.report = connection, theirs, label, report
        self.path = f"/nodes/{theirs['uuid']}"

    def run(self, vifs: list[Record], allocation: Record | None) -> bool:
        """Whether it is finished. Each step looks at the node first, so any can be the first of a new run."""
        theirs, wanted, node = self.theirs, self.theirs["provision_state"], self._at_rest()
        if node["provision_state"] == "enroll":
            self._catch_up(node)
        if wanted != "enroll" and node["provision_state"] in ("enroll", "adopt failed"):
            node = self._go("manage", "manageable")
        if wanted == "active" and node["provision_state"] == "manageable":
            node = self._go("adopt", "active")
        try:
            if wanted == "available" and node["provision_state"] == "manageable":
                self._set(automated_clean=False)
                node["automated_clean"] = False
                node = self._go("provide", "available")
        finally:
            if (
                wanted == "available"
                and node["automated_clean"] is False
                and theirs.get("automated_clean") is not False
            ):
                self._set(automated_clean=theirs.get("automated_clean"))
        if node["provision_state"] != wanted:
            self.report.note(
                self.label, f'It is "{wanted}" at the source, but was made "{node["provision_state"]}" here'
            )
            return False
        if theirs.get("protected") and not node["protected"]:
            self._set(protected=True, protected_reason=theirs.get("protected_reason"))
        self._attach(node, vifs)
        if allocation and not node["allocation_uuid"]:
            self._allocate(node, allocation)
        if theirs.get("target_raid_config") and not node["target_raid_config"]:
            try:
                self.connection.request("PUT", f"{self.path}/states/raid", theirs["target_raid_config"])
            except errors.Invalid as error:
                self.report.note(self.label, f"target_raid_config is not copied ({error})")
        self.connection.request("PATCH", self.path, [{"op": "remove", "path": f"/extra/{UNFINISHED}"}])
        return True

    def _catch_up(self, node: Record) -> None:
        """While the node waited for its password, the source may have given it another instance."""
        theirs = self.theirs
        allocated_only = theirs.get("allocation_uuid") and theirs["provision_state"] != "active"
        instance = None if allocated_only else theirs.get("instance_uuid")
        if node["instance_uuid"] != instance:
            self._set(instance_uuid=None, instance_info=theirs["instance_info"])
            self._set(instance_uuid=instance)
        elif patch := plan.differences({"instance_info": theirs["instance_info"]}, node):
            self.connection.request("PATCH", self.path, patch)

    def _set(self, **fields: Any) -> None:
        patch = [{"op": "add", "path": f"/{name}", "value": value} for name, value in fields.items()]
        self.connection.request("PATCH", self.path, patch)

    def _at_rest(self) -> Record:
        node: Record = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda node: node["provision_state"] in _MOVING),
            wait=tenacity.wait_exponential(multiplier=0.02, max=2),
            stop=tenacity.stop_after_delay(_PATIENCE),
            retry_error_callback=lambda attempt: attempt.outcome and attempt.outcome.result(),
        )(remote.get, self.connection, self.path)
        return node

    def _go(self, verb: str, state: str) -> Record:
        self.connection.request("PUT", f"{self.path}/states/provision", {"target": verb})
        node = self._at_rest()
        if node["provision_state"] != state:
            raise errors.Conflict(f'After "{verb}" it is "{node["provision_state"]}". {node["last_error"] or ""}')
        return node

    def _attach(self, node: Record, vifs: list[Record]) -> None:
        attached = {vif["id"] for vif in remote.get(self.connection, f"{self.path}/vifs")["vifs"]} if vifs else ()
        for vif in vifs:
            if vif["id"] in attached:
                continue
            if node["network_interface"] == "noop":
                self.connection.request("POST", f"{self.path}/vifs", vif)
                self.report.count("vifs", "created")
            else:
                self.report.note(
                    f"{self.label} (VIF {vif['id']})",
                    "Not attached: that binds the Neutron port anew, and may interrupt traffic. Attach it yourself",
                )

    def _allocate(self, node: Record, allocation: Record) -> None:
        body = {key: allocation[key] for key in _ALLOCATION if allocation.get(key)}
        body |= {"node": node["uuid"]} if node["provision_state"] == "active" else {"candidate_nodes": [node["uuid"]]}
        self.connection.request("POST", "/allocations", body)
        path = f"/allocations/{allocation['uuid']}"
        if failure := remote.get(self.connection, path)["last_error"]:
            self.connection.request("DELETE", path)
            raise errors.Conflict(f"Its allocation {allocation['uuid']} could not be made again. {failure}")
        self.report.count("allocations", "created")
