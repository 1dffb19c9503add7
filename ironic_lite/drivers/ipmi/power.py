import time

from ironic_lite import errors, states
from ironic_lite.conf import CONF
from ironic_lite.drivers.interfaces import PowerInterface
from ironic_lite.drivers.ipmi import boot_options, failures
from ironic_lite.drivers.ipmi.bmc import CHASSIS, Ipmi
from ironic_lite.drivers.ipmi.ipmitool import Ipmitool
from ironic_lite.drivers.task import Task

GET_STATUS = 0x01
_ACTIONS = {states.POWER_OFF: 0, states.POWER_ON: 1, states.REBOOT: 3, states.SOFT_POWER_OFF: 5}
_ATTEMPTS = 3
# How long the state is watched for the effect of a command whose answer was lost.
_WATCH_SECONDS = 2


class NativePower(Ipmi, PowerInterface):
    supports_soft_power = True

    def retry_timeout(self) -> float:
        return float(CONF.ipmi.command_retry_timeout)

    def validate(self, task: Task) -> None:
        super().validate(task)
        boot_options.validate(task.node)

    def get_power_state(self, task: Task) -> str:
        status = self.command(task, CHASSIS, GET_STATUS)
        if not status:
            raise errors.BMCError("The BMC sent an empty chassis status.")
        return states.POWER_ON if status[0] & 1 else states.POWER_OFF

    def set_power_state(self, task: Task, state: str) -> None:
        boots = state in (states.POWER_ON, states.REBOOT)
        if boots:
            boot_options.before_boot(self, task)
        if state == states.REBOOT:
            # No state shows whether a reset has happened, so a lost answer is the caller's to hear of.
            self._send(task, state)
        elif state == states.SOFT_POWER_OFF:
            self._press_power_button(task)
        else:
            self._switch(task, state)
        if boots:
            boot_options.after_boot(task)

    def _send(self, task: Task, state: str) -> None:
        self.command(task, *failures.CHASSIS_CONTROL, [_ACTIONS[state]])

    def _switch(self, task: Task, state: str) -> None:
        """The command is sent again only after the state has shown that it had no effect."""
        for _ in range(_ATTEMPTS):
            try:
                return self._send(task, state)
            except failures.Unconfirmed as error:
                failure: errors.BMCBusy = errors.BMCTimeout(f'{error}. The server has not reached "{state}".')
            except failures.Refused as refusal:
                # Some BMCs say this when the server is there already, and others while it is still switching.
                if refusal.code != failures.WRONG_STATE:
                    raise
                failure = errors.BMCBusy(str(refusal))
            if self._reaches(task, state):
                return None
        raise failure

    def _reaches(self, task: Task, state: str) -> bool:
        give_up = time.monotonic() + _WATCH_SECONDS
        while self.get_power_state(task) != state:
            if time.monotonic() > give_up:
                return False
            time.sleep(0.5)
        return True

    def _press_power_button(self, task: Task) -> None:
        try:
            self._send(task, states.SOFT_POWER_OFF)
        except failures.Unconfirmed as error:
            # A second press makes some systems cut their shutdown short. The caller watches for the effect.
            task.node.note("bmc", f"{error}. The request to shut down is not sent again.", "WARNING")
        except failures.Refused as refusal:
            if refusal.code != failures.WRONG_STATE or self.get_power_state(task) != states.POWER_OFF:
                raise


class IpmitoolPower(Ipmitool, NativePower):
    """The same commands, sent by ipmitool."""
