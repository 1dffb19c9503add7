from ironic_lite import states
from ironic_lite.drivers.interfaces import PowerInterface
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.session import Refused, dig
from ironic_lite.drivers.task import Task

_STATES = {"On": states.POWER_ON, "Off": states.POWER_OFF}
# Best first.
_RESET_TYPES = {
    states.POWER_ON: ("On", "ForceOn"),
    states.POWER_OFF: ("ForceOff",),
    states.SOFT_POWER_OFF: ("GracefulShutdown", "PushPowerButton"),
    states.REBOOT: ("ForceRestart", "PowerCycle"),
}
_OUTCOMES = {states.POWER_ON: ("On", "PoweringOn"), states.POWER_OFF: ("Off",), states.SOFT_POWER_OFF: ("Off",)}


class RedfishPower(Redfish, PowerInterface):
    supports_soft_power = True

    def get_power_state(self, task: Task) -> str | None:
        return _STATES.get(BMC(task).system.get("PowerState", ""))

    def set_power_state(self, task: Task, state: str) -> None:
        bmc, choices = BMC(task), _RESET_TYPES[state]
        allowed = dig(bmc.system, "Actions", "#ComputerSystem.Reset", "ResetType@Redfish.AllowableValues") or ()
        try:
            bmc.act(
                bmc.system, "ComputerSystem.Reset", ResetType=next((c for c in choices if c in allowed), choices[0])
            )
        except Refused:
            # Many BMCs refuse to do what has just happened by itself.
            if BMC(task).system.get("PowerState") not in _OUTCOMES.get(state, ()):
                raise
