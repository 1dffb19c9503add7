"""The interfaces of the `idrac` hardware type.

What a Dell needs is in `vendors/dell.py`, and applies to plain `redfish` nodes too. Here are only the names by which
operators know the interfaces, and what those add.
"""

import dataclasses
import time

from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.redfish import actions, changes, identity, manager_restart, progress
from ironic_lite.drivers.redfish.bios import RedfishBIOS
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.boot import VirtualMediaBoot
from ironic_lite.drivers.redfish.boot_override import MODE
from ironic_lite.drivers.redfish.documents import Reply, canonical, link, section, text
from ironic_lite.drivers.redfish.inspect import RedfishInspect
from ironic_lite.drivers.redfish.management import RedfishManagement
from ironic_lite.drivers.redfish.passthru import RedfishVendor
from ironic_lite.drivers.redfish.power import RedfishPower
from ironic_lite.drivers.redfish.raid import RedfishRAID
from ironic_lite.drivers.redfish.vendors.dell import Dell
from ironic_lite.drivers.steps import Outcome, step
from ironic_lite.drivers.task import Task

_PXE_DEVICES = range(1, 17)


class _ClearJobQueue(changes.Change):
    title = "the clearing of the job queue"

    def _jobs(self) -> list[str]:
        found = self.bmc.paths(self.bmc.manager(), "Links", "Oem", "Dell", "Jobs", read=self.bmc.get_if_readable)
        return [canonical(path) for path in found]

    def prepare(self) -> None:
        self.request = _clear_request(self.bmc)
        self.state.members_before = self._jobs()

    def submit(self) -> Reply:
        return self.request.send()

    def was_received(self) -> bool:
        return self.missing() is None

    def missing(self) -> str | None:
        left = set(self._jobs()) & set(self.state.members_before)
        return f"The job queue still has {len(left)} of its jobs" if left else None


def _clear_request(bmc: BMC) -> actions.Request:
    action = Dell(bmc).find_action("DellJobService", "DeleteJobQueue") or bmc.lacks("the iDRAC's job service")
    return action.request({"JobID": "JID_CLEARALL"})


class _Restart(changes.Change):
    title = "the restart of the iDRAC"

    def prepare(self) -> None:
        own = Dell(self.bmc).find_action("DelliDRACCardService", "iDRACReset")
        self.request = own.request({"Force": "Graceful"}) if own else manager_restart.request(self.bmc)
        manager_restart.start_watching(self.bmc, self.state)

    def submit(self) -> Reply:
        return self.request.send()

    def was_received(self) -> bool | None:
        return manager_restart.has_happened(self.bmc, self.state) or None

    def seconds_to_show(self) -> float:
        # An iDRAC goes on answering for a while before it goes down.
        return changes.short_grace()

    def missing(self) -> str | None:
        state = self.state
        # Where the BMC does not keep the time of its restart, a quick one may fall between two polls.
        may_be_missed = not state.manager_reset_time and time.time() > (state.ended_at or 0) + changes.short_grace()
        is_implied = state.accepted and (state.bmc_was_down or may_be_missed)
        if not manager_restart.has_happened(self.bmc, state) and not is_implied:
            return "The iDRAC has not restarted"
        # It answers some minutes before its Lifecycle Controller takes jobs. This action only reads.
        status = Dell(self.bmc).find_action("DellLCService", "GetRemoteServicesAPIStatus")
        if status and text(status.request({}).send().document, "LCStatus") not in ("Ready", None):
            return "The Lifecycle Controller is not ready"
        return None


def _carry_out(task: Task, *wanted: changes.Change) -> Outcome:
    return changes.carry_out(task, progress.load(task), wanted, lambda: None)


def _identity(bmc: BMC) -> Identity:
    """Dell knows a server by its service tag, which is the system's SKU."""
    found = identity.read(bmc)
    return dataclasses.replace(found, serial_number=text(bmc.system, "SKU") or found.serial_number)


class IdracManagement(RedfishManagement):
    def get_identity(self, task: Task) -> Identity:
        return _identity(BMC(task))

    @step(clean=0, service=0, verify=0, repeatable=True, destroys_data=False, stops_instance=False, must_finish=False)
    def clear_job_queue(self, task: Task) -> Outcome:
        """Delete every job of the iDRAC, with the changes that wait for a boot."""
        return _carry_out(task, _ClearJobQueue())

    @step(clean=0, service=0, verify=0, repeatable=True, destroys_data=False, stops_instance=False, must_finish=False)
    def reset_idrac(self, task: Task) -> Outcome:
        """Restart the iDRAC, and wait until it is ready. The server keeps running."""
        return _carry_out(task, _Restart())

    @step(clean=0, service=0, verify=0, repeatable=True, destroys_data=False, stops_instance=False, must_finish=False)
    def known_good_state(self, task: Task) -> Outcome:
        """Restart the iDRAC, then clear its job queue."""
        if progress.load(task).active_at is None:
            # An iDRAC that could not do the second part is not restarted.
            _clear_request(BMC(task))
        return _carry_out(task, _Restart(), _ClearJobQueue())


class IdracInspect(RedfishInspect):
    def read_identity(self, bmc: BMC) -> Identity:
        return _identity(bmc)

    def read_pxe_nic(self, bmc: BMC) -> str | None:
        """Under UEFI, the BIOS settings name the NICs that boot from the network."""
        if text(bmc.system, "Boot", MODE) != "UEFI":
            return None
        settings = section(bmc.get_if_readable(link(bmc.system, "Bios")), "Attributes")
        nics = {
            text(settings, f"PxeDev{n}Interface") for n in _PXE_DEVICES if settings.get(f"PxeDev{n}EnDis") == "Enabled"
        }
        # An inventory has room for one. With several, every port may boot.
        return nics.pop() if len(nics) == 1 else None


class IdracVendor(RedfishVendor):
    pass


class IdracBIOS(RedfishBIOS):
    pass


class IdracPower(RedfishPower):
    pass


class IdracRAID(RedfishRAID):
    pass


class IdracVirtualMediaBoot(VirtualMediaBoot):
    pass
