from ironic_lite import errors, states
from ironic_lite.drivers.interfaces import PowerInterface
from ironic_lite.drivers.ipmi.bmc import CHASSIS, Ipmi
from ironic_lite.drivers.ipmi.ipmitool import Ipmitool
from ironic_lite.drivers.task import Task

_GET_STATUS, CONTROL = 0x01, 0x02
_ACTIONS = {states.POWER_OFF: 0, states.POWER_ON: 1, states.REBOOT: 3, states.SOFT_POWER_OFF: 5}


class NativePower(Ipmi, PowerInterface):
    supports_soft_power = True

    def get_power_state(self, task: Task) -> str:
        status = self.command(task, CHASSIS, _GET_STATUS)
        if not status:
            raise errors.BMCError("The BMC sent an empty chassis status.")
        return states.POWER_ON if status[0] & 1 else states.POWER_OFF

    def set_power_state(self, task: Task, state: str) -> None:
        self.command(task, CHASSIS, CONTROL, [_ACTIONS[state]])


class IpmitoolPower(Ipmitool, NativePower):
    """The same commands, sent by ipmitool."""
