"""A smart NIC runs a Neutron agent of its own, which works only while the server has power."""

from contextlib import AbstractContextManager, suppress
from types import TracebackType

from ironic_lite import errors, states
from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.network import client, waiting
from ironic_lite.drivers.task import Task


class SmartNics(AbstractContextManager["SmartNics"]):
    """For the length of a change of networks. A server that was powered on for it is powered off at the end."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._powered_on = False
        # By host, whether its agent came up.
        self._is_up: dict[str, bool] = {}

    def require_agent(self, host: str) -> None:
        """Call it before binding a port to the NIC."""
        if host not in self._is_up:
            self._is_up[host] = self._start_agent(host)
        if not self._is_up[host]:
            raise errors.StepFailed(
                f"No Neutron agent on the smart NIC {host} has reported within {waiting.timeout()} s. "
                "Check the NIC, and the hostname in its port's local_link_connection."
            )

    def try_agent(self, host: str) -> None:
        """Call it before taking a port from the NIC. A dead NIC must not keep a node on its tenant's network."""
        try:
            self.require_agent(host)
        except errors.StepFailed as error:
            self._task.node.note("network", str(error), "WARNING")

    def _start_agent(self, host: str) -> bool:
        if not self._powered_on and power.read(self._task) == states.POWER_OFF:
            # The server must boot nothing while it is between two networks.
            self._task.driver.management.set_boot_device(self._task, "bios", persistent=False)
            self._powered_on = True
            power.change(self._task, states.POWER_ON)
        # Neutron calls an agent alive for a minute after its power was cut, so only a new report counts.
        stale = _heartbeats(host) if self._powered_on else set()
        return bool(waiting.poll(lambda: _heartbeats(host) - stale, lambda fresh: not fresh))

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if not self._powered_on:
            return
        if error is None:
            # The agent sees a deleted port only at its next poll, and reports nothing of it.
            waiting.pause(2 * CONF.agent.neutron_agent_poll_interval)
            power.change(self._task, states.POWER_OFF)
        else:
            with suppress(errors.Error):
                power.change(self._task, states.POWER_OFF)


def _heartbeats(host: str) -> set[tuple[str, str]]:
    """Each living agent on the host, with the time of its last report."""
    agents = client.call("GET", "/agents", host=host)["agents"]
    return {(agent["id"], agent["heartbeat_timestamp"]) for agent in agents if agent["alive"]}
