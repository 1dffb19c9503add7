"""The BMC as a resource: its restart and, on a Dell, its job queue."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from ironic_lite.simulator.redfish.protocol import MAKES, MANAGER, Document, Handlers, actions, choice, collection, ref

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_JOBS, _JOB_SERVICE = f"{MANAGER}/Oem/Dell/Jobs", f"{MANAGER}/Oem/Dell/DellJobService"


class Manager:
    def __init__(self, server: "Server", restart: Callable[[], None]) -> None:
        self.server = server
        self.jobs = ["JID_1", "JID_2"]
        self._restart = restart
        self._started_at = datetime(2030, 1, 1, tzinfo=UTC)

    def note_restart(self) -> None:
        self._started_at += timedelta(hours=1)

    def documents(self, version: str) -> dict[str, Document]:
        make = self.server.options.make
        manager: Document = {
            "ManagerType": "BMC",
            "FirmwareVersion": version,
            "Model": MAKES[make].bmc_model if make else "Simulated BMC",
            "LastResetTime": self._started_at.isoformat(),
            "Actions": actions(MANAGER, "Manager.Reset"),
        }
        if make != "dell":
            return {MANAGER: manager}
        return {
            MANAGER: manager | {"Links": {"Oem": {"Dell": {"Jobs": ref(_JOBS), "DellJobService": ref(_JOB_SERVICE)}}}},
            _JOB_SERVICE: {"Actions": actions(_JOB_SERVICE, "DellJobService.DeleteJobQueue")},
            **collection(_JOBS, [{"Id": name} for name in self.jobs]),
        }

    def handlers(self) -> Handlers:
        return {
            ("POST", f"{MANAGER}/Actions/Manager.Reset"): self._reset,
            ("POST", f"{_JOB_SERVICE}/Actions/DellJobService.DeleteJobQueue"): self._clear_jobs,
        }

    def _reset(self, body: Document) -> None:
        choice("ResetType", body.get("ResetType"), ["GracefulRestart"])
        self.server.record("restart bmc")
        self._restart()

    def _clear_jobs(self, body: Document) -> None:
        choice("JobID", body.get("JobID"), ["JID_CLEARALL"])
        self.server.record("clear jobs")
        self.jobs = []
