"""Changing the password of a Redfish account."""

from ironic_lite.drivers.redfish import session
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import Document, number, text
from ironic_lite.drivers.rotation.step import PasswordRotation
from ironic_lite.drivers.task import Task


def _own_account(bmc: BMC, service: Document) -> Document:
    # A user who is no administrator may read only its own account.
    accounts = map(bmc.get_if_readable, bmc.paths(service, "Accounts"))
    found = next((each for each in accounts if text(each, "UserName") == bmc.login.username), None)
    return found or bmc.lacks(f'a local account named "{bmc.login.username}"')


class RedfishPasswordRotation(PasswordRotation):
    protocol = "redfish"

    def password_lengths(self, task: Task) -> tuple[int, int | None]:
        bmc = BMC(task)
        service = bmc.follow(bmc.root, "AccountService")
        _own_account(bmc, service)
        return int(number(service, "MinPasswordLength") or 0), int(number(service, "MaxPasswordLength") or 0) or None

    def send_password(self, task: Task, password: str) -> None:
        bmc = BMC(task)
        bmc.send_patch(_own_account(bmc, bmc.follow(bmc.root, "AccountService")), {"Password": password})

    def log_in_with(self, task: Task, password: str) -> None:
        with session.using(BMC(task).login) as shared:
            shared.try_password(password)
