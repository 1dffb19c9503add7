"""Bringing a copied node to the state that it has at the source, without cleaning it or touching its power."""

from typing import Any

import tenacity

from ironic_lite import errors
from ironic_lite.client.connection import Connection
from ironic_lite.importer import plan, remote
from ironic_lite.importer.remote import Record
from ironic_lite.importer.report import Report

# A key of `extra`. Only a node with it has its state changed, so a later run cannot undo what was done here.
UNFINISHED = "import_unfinished"
_STATE_TIMEOUT = 300  # seconds
_TRANSIENT_STATES = ("verifying", "cleaning", "adopting")
_ALLOCATION_FIELDS = ("uuid", "name", "resource_class", "traits", "owner", "extra")


class Handover:
    def __init__(self, connection: Connection, source_node: Record, label: str, report: Report) -> None:
        self.connection, self.source_node, self.label, self.report = connection, source_node, label, report
        self.path = f"/nodes/{source_node['uuid']}"

    def run(self, vifs: list[Record], allocation: Record | None) -> bool:
        """Returns whether it is finished. Each step checks the node first, so an interrupted import can go on."""
        source_node, wanted, node = self.source_node, self.source_node["provision_state"], self._wait_until_stable()
        if node["provision_state"] == "enroll":
            self._update_instance(node)
        if wanted != "enroll" and node["provision_state"] in ("enroll", "adopt failed"):
            node = self._change_state("manage", "manageable")
        if wanted == "active" and node["provision_state"] == "manageable":
            node = self._change_state("adopt", "active")
        try:
            if wanted == "available" and node["provision_state"] == "manageable":
                self._patch(automated_clean=False)
                node["automated_clean"] = False
                node = self._change_state("provide", "available")
        finally:
            if (
                wanted == "available"
                and node["automated_clean"] is False
                and source_node.get("automated_clean") is not False
            ):
                self._patch(automated_clean=source_node.get("automated_clean"))
        if node["provision_state"] != wanted:
            self.report.note(
                self.label, f'It is "{wanted}" at the source, but was made "{node["provision_state"]}" here'
            )
            return False
        if source_node.get("protected") and not node["protected"]:
            self._patch(protected=True, protected_reason=source_node.get("protected_reason"))
        self._attach_vifs(node, vifs)
        if allocation and not node["allocation_uuid"]:
            self._allocate(node, allocation)
        if source_node.get("target_raid_config") and not node["target_raid_config"]:
            try:
                self.connection.request("PUT", f"{self.path}/states/raid", source_node["target_raid_config"])
            except errors.Invalid as error:
                self.report.note(self.label, f"target_raid_config is not copied ({error})")
        self.connection.request("PATCH", self.path, [{"op": "remove", "path": f"/extra/{UNFINISHED}"}])
        return True

    def _update_instance(self, node: Record) -> None:
        """While the node waited for its password, the source may have given it another instance."""
        source_node = self.source_node
        allocated_only = source_node.get("allocation_uuid") and source_node["provision_state"] != "active"
        instance = None if allocated_only else source_node.get("instance_uuid")
        if node["instance_uuid"] != instance:
            self._patch(instance_uuid=None, instance_info=source_node["instance_info"])
            self._patch(instance_uuid=instance)
        elif patch := plan.differences({"instance_info": source_node["instance_info"]}, node):
            self.connection.request("PATCH", self.path, patch)

    def _patch(self, **fields: Any) -> None:
        patch = [{"op": "add", "path": f"/{name}", "value": value} for name, value in fields.items()]
        self.connection.request("PATCH", self.path, patch)

    def _wait_until_stable(self) -> Record:
        node: Record = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda node: node["provision_state"] in _TRANSIENT_STATES),
            wait=tenacity.wait_exponential(multiplier=0.02, max=2),
            stop=tenacity.stop_after_delay(_STATE_TIMEOUT),
            retry_error_callback=lambda attempt: attempt.outcome and attempt.outcome.result(),
        )(remote.get, self.connection, self.path)
        return node

    def _change_state(self, verb: str, state: str) -> Record:
        self.connection.request("PUT", f"{self.path}/states/provision", {"target": verb})
        node = self._wait_until_stable()
        if node["provision_state"] != state:
            raise errors.Conflict(f'After "{verb}" it is "{node["provision_state"]}". {node["last_error"] or ""}')
        return node

    def _attach_vifs(self, node: Record, vifs: list[Record]) -> None:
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
        body = {key: allocation[key] for key in _ALLOCATION_FIELDS if allocation.get(key)}
        body |= {"node": node["uuid"]} if node["provision_state"] == "active" else {"candidate_nodes": [node["uuid"]]}
        self.connection.request("POST", "/allocations", body)
        path = f"/allocations/{allocation['uuid']}"
        if failure := remote.get(self.connection, path)["last_error"]:
            self.connection.request("DELETE", path)
            raise errors.Conflict(f"Its allocation {allocation['uuid']} could not be made again. {failure}")
        self.report.count("allocations", "created")
