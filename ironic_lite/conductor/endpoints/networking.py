from collections.abc import Iterator
from contextlib import contextmanager

from ironic_lite import errors
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.task import Task
from ironic_lite.objects.networking import Carrier, tenant_vifs
from ironic_lite.rpc import calls


class Networking(Endpoint, calls.NetworkingCalls):
    @rpc
    def vif_attach(self, *, node_uuid: str, vif: str, on: str | None, project: str | None) -> None:
        with self._leased(node_uuid) as task:
            if carrier := tenant_vifs(node_uuid).get(vif):
                # The first attempt may have been cut short, and this answer is taken for success.
                task.driver.network.refresh(task, carrier)
                raise errors.Conflict(f"The VIF {vif} is already attached to node {task.node.label}.")
            task.driver.network.attach(task, vif, on, project)

    @rpc
    def vif_detach(self, *, node_uuid: str, vif: str) -> None:
        with self._leased(node_uuid) as task:
            task.driver.network.detach(task, _carrier_of(task, vif))

    @rpc
    def vif_refresh(self, *, node_uuid: str, vif: str) -> None:
        with self._leased(node_uuid) as task:
            task.driver.network.refresh(task, _carrier_of(task, vif))

    @contextmanager
    def _leased(self, node_uuid: str) -> Iterator[Task]:
        with self.tasks.exclusive(node_uuid) as task:
            task.driver.require("network")
            yield task


def _carrier_of(task: Task, vif: str) -> Carrier:
    if carrier := tenant_vifs(task.node.uuid).get(vif):
        return carrier
    raise errors.Invalid(f"The VIF {vif} is not attached to node {task.node.label}.")
