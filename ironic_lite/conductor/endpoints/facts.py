"""Reading a node's facts on request."""

from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.facts import refresh
from ironic_lite.rpc import calls


class Facts(Endpoint, calls.FactsCalls):
    @rpc
    def refresh_facts(self, *, node_uuid: str) -> None:
        refresh.refresh(self.tasks.shared(node_uuid))
