"""Restarting the BMC itself, and seeing that it has."""

from ironic_lite.drivers.redfish import actions
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.power import differ, reset_time
from ironic_lite.drivers.redfish.progress import ChangeState


def request(bmc: BMC) -> actions.Request:
    action = actions.require(bmc, bmc.manager(), "Manager.Reset")
    return action.request({"ResetType": action.choose("ResetType", "GracefulRestart", "ForceRestart")})


def start_watching(bmc: BMC, state: ChangeState) -> None:
    state.manager_reset_time, state.bmc_was_down = reset_time(bmc.manager()), False


def has_happened(bmc: BMC, state: ChangeState) -> bool:
    """Whether the BMC has restarted since `start_watching`. It raises while the BMC is still away."""
    by_time = by_reset_time(bmc, state)
    return state.bmc_was_down if by_time is None else by_time


def by_reset_time(bmc: BMC, state: ChangeState) -> bool | None:
    """None if the BMC keeps no such time. It is the better sign, since an outage may be the network's."""
    before, now = state.manager_reset_time, reset_time(bmc.manager())
    return differ(before, now) if before and now else None
