from datetime import datetime

from ironic_lite import errors, states
from ironic_lite.drivers.interfaces import PowerInterface
from ironic_lite.drivers.redfish import actions, boot_override, faults
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.documents import Document, text
from ironic_lite.drivers.task import Task

_STATES = {"On": states.POWER_ON, "Paused": states.POWER_ON, "Off": states.POWER_OFF}
_BUTTON = "PushPowerButton"
# Best first. "Off" is the graceful shutdown of Cray's node controllers.
_RESET_TYPES = {
    states.POWER_ON: ("On", "ForceOn", _BUTTON),
    states.POWER_OFF: ("ForceOff",),
    states.SOFT_POWER_OFF: ("GracefulShutdown", _BUTTON, "Off"),
    states.REBOOT: ("ForceRestart", "PowerCycle"),
    states.SOFT_REBOOT: ("GracefulRestart",),
}
# The values of PowerState that leave nothing to ask for.
_OUTCOMES = {
    states.POWER_ON: ("On", "PoweringOn"),
    states.POWER_OFF: ("Off",),
    states.SOFT_POWER_OFF: ("Off", "PoweringOff"),
}


class RedfishPower(Redfish, PowerInterface):
    supports_soft_power = True
    supports_soft_reboot = True

    def get_power_state(self, task: Task) -> str | None:
        bmc = BMC(task)
        if not isinstance(bmc.system.get("PowerState"), str | None):
            raise faults.Malformed(f"{bmc.name} gave a PowerState that is not text.")
        return _STATES.get(text(bmc.system, "PowerState") or "")

    def set_power_state(self, task: Task, state: str) -> None:
        bmc = BMC(task)
        if text(bmc.system, "PowerState") in _OUTCOMES.get(state, ()):
            return
        action = actions.require(bmc, bmc.system, "ComputerSystem.Reset")
        reset_type = action.choose("ResetType", *_RESET_TYPES[state])
        request = action.request({"ResetType": reset_type})
        if state not in states.POWER_OFF_TARGETS:
            boot_override.before_boot(bmc)
        if state in (states.REBOOT, states.SOFT_REBOOT):
            bmc.change(request.send, lambda: _has_restarted(bmc))
            return

        def is_done() -> bool | None:
            if text(bmc.follow(bmc.system), "PowerState") in _OUTCOMES[state]:
                return True
            # A second press of the button could undo the first.
            return None if reset_type == _BUTTON else False

        try:
            bmc.change(request.send, is_done)
        except faults.Refused:
            # Many BMCs refuse to do what has just happened by itself.
            if not is_done():
                raise


def can_shut_down(bmc: BMC) -> bool:
    action = actions.require(bmc, bmc.system, "ComputerSystem.Reset")
    return any(action.allows("ResetType", each) for each in _RESET_TYPES[states.SOFT_POWER_OFF])


def _has_restarted(bmc: BMC) -> bool | None:
    """The power is on before and after, so only the time of the last reset can tell."""
    try:
        before, after = reset_time(bmc.system), reset_time(bmc.follow(bmc.system))
    except errors.BMCBusy:
        return None
    return differ(before, after) if before and after else None


def reset_time(resource: Document) -> str | None:
    """A BMC that does not keep this time gives the year 0 or 1970."""
    found = text(resource, "LastResetTime")
    return found if found and found.startswith("2") else None


def differ(first: str, second: str) -> bool:
    """Of two reset times. OpenBMC works its own out from the uptime, so that it wavers by a second."""
    try:
        return abs((datetime.fromisoformat(first) - datetime.fromisoformat(second)).total_seconds()) > 2
    except (ValueError, TypeError):
        return first != second
