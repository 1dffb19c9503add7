"""Power for a server with no BMC. Somebody boots the ramdisk, and its agent can then reboot the server."""

from ironic_lite import errors, states
from ironic_lite.conf import CONF
from ironic_lite.drivers import fast_track
from ironic_lite.drivers.agent import client
from ironic_lite.drivers.interfaces import PowerInterface
from ironic_lite.drivers.network.base import NoopNetwork
from ironic_lite.drivers.task import Task


class AgentPower(PowerInterface):
    is_in_band = True
    supports_soft_reboot = True

    def validate(self, task: Task) -> None:
        node = task.node
        if not fast_track.is_enabled(node):
            raise errors.Invalid(
                f"The power interface agent needs the agent of node {node.label} to stay running. "
                "Set driver_info/fast_track or [deploy] fast_track."
            )
        if not isinstance(task.driver.network, NoopNetwork):
            raise errors.Invalid(f"The agent of node {node.label} must stay on one network: use the noop interface.")
        if task.flow == "inspect":
            task.driver.require("boot")
            task.driver.boot.validate_ramdisk(task, "inspect")
        if self.get_power_state(task) is None:
            raise errors.Invalid(f"Node {node.label} has no BMC, and no agent is calling. Boot its ramdisk by hand.")

    def get_power_state(self, task: Task) -> str | None:
        """A silent server may be off, or may be running its instance."""
        return states.POWER_ON if task.node.agent.is_alive(CONF.api.ramdisk_heartbeat_timeout) else None

    def set_power_state(self, task: Task, state: str) -> None:
        if state not in (states.REBOOT, states.SOFT_REBOOT):
            self.unsupported(task, f'do "{state}"')
        client.start(task, "standby.run_image")
