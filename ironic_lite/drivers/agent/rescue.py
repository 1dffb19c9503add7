from ironic_lite.drivers import power
from ironic_lite.drivers.agent import client, ramdisk
from ironic_lite.drivers.interfaces import RescueInterface
from ironic_lite.drivers.steps import Outcome
from ironic_lite.drivers.task import Task


class AgentRescue(RescueInterface):
    """Boots the ramdisk, gives it a password for the user "rescue", and hands it to the tenant."""

    def validate(self, task: Task) -> None:
        task.driver.require("boot")
        task.driver.boot.validate_ramdisk(task, "rescue")

    def rescue(self, task: Task, password_hash: str) -> Outcome:
        if not task.progress.get("finalized"):
            if booting := ramdisk.await_agent(task, "rescue"):
                return booting
            _finalize(task, password_hash)
        task.driver.boot.clean_up_ramdisk(task)
        task.driver.network.switch_to(task, "tenant")
        # The ramdisk is now the tenant's, so its token must be worth nothing.
        power.forget_boot(task)
        return None


def _finalize(task: Task, password_hash: str) -> None:
    """The agent closes its port once it has taken this command."""
    may_have_been_sent = task.progress.get("finalizing")
    task.progress["finalizing"] = True
    task.save()
    try:
        client.call(task, "rescue.finalize_rescue", rescue_password=password_hash, hashed=True)
    except client.AgentStopped:
        if not may_have_been_sent:
            del task.progress["finalizing"]
            raise
    task.progress["finalized"] = True
