"""What the configuration says about steps: which run by themselves, and which may never run."""

from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers.agent.raid import AgentRAID
from ironic_lite.drivers.steps import FLOWS
from ironic_lite.objects.runs import FlowName

ERASE_STEPS = ("erase_devices", "erase_devices_metadata")
_AGENT_RAID_STEPS = ("delete_configuration", "create_configuration")


def priorities(task: Task, flow: str) -> dict[str, int]:
    """By a step's title, the priority that takes the place of its own."""
    if flow not in (FlowName.CLEAN, FlowName.VERIFY):
        return {}
    configured: dict[str, int | None] = {}
    if flow == FlowName.CLEAN:
        configured |= {f"deploy.{name}": CONF.deploy[f"{name}_priority"] for name in ERASE_STEPS}
        if isinstance(task.driver.raid, AgentRAID):
            configured |= {f"raid.{name}": CONF.deploy[f"{name}_priority"] for name in _AGENT_RAID_STEPS}
    for overrides in CONF.conductor[f"{flow}_step_priority_override"] or ():
        configured |= overrides
    return {title: priority for title, priority in configured.items() if priority is not None}


def forbidden_by(flow: str, title: str) -> str | None:
    """The option that rules the step out, if one does."""
    option = f"disallow_{flow}_steps"
    return f"[api] {option}" if flow in FLOWS and title in CONF.api[option] else None
