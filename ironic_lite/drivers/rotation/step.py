"""The step management.rotate_password.

The new password is stored beside the old one before the BMC hears of it. The old one goes only when a fresh login
with the new one has worked. In between, `bmc_password` tries both.
"""

import abc
import time
from collections.abc import Callable
from typing import ClassVar, TypeVar

from ironic_lite import errors
from ironic_lite.drivers import bmc_password
from ironic_lite.drivers.rotation import passwords, sharing
from ironic_lite.drivers.steps import Outcome, Waiting, step
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

T = TypeVar("T")
# A node, and a protocol by which it logs in to the account.
Holder = tuple[Node, str]

# In driver_internal_info: the run that is changing the password. A second one could undo its change.
_ROTATING_RUN = "password_rotation_run"
_LONGEST_IPMI_PASSWORD = 20
_MOST_ATTEMPTS = 3
_SECONDS_TO_APPLY = 3


class PasswordRotation(abc.ABC):
    """For a management interface."""

    protocol: ClassVar[str]

    @abc.abstractmethod
    def password_lengths(self, task: Task) -> tuple[int, int | None]:
        """The least and the most that the BMC takes. Raises if the node's account cannot be changed."""

    @abc.abstractmethod
    def send_password(self, task: Task, password: str) -> None:
        """Ask the BMC to give the node's account this password."""

    @abc.abstractmethod
    def log_in_with(self, task: Task, password: str) -> None:
        """Log in anew, and out again. A session that is open says nothing about the password."""

    @step(clean=0, service=0, repeatable=True)
    def rotate_password(self, task: Task) -> Outcome:
        """Give the BMC a new random password, and store it in every node that uses this account."""
        return _Rotation(self, task).go_on()


class _Rotation:
    def __init__(self, bmc: PasswordRotation, task: Task) -> None:
        self._bmc, self._task = bmc, task
        account = sharing.account_of(task.node.driver_info, bmc.protocol)
        if not (account and account.username):
            raise errors.StepFailed(f"driver_info/{bmc.protocol}_username must name the account to change.")
        if task.run is None:
            raise errors.StepFailed("Ask for this step on the child node itself.")
        self._account, self._run_uuid = account, task.run.uuid

    def go_on(self) -> Outcome:
        if self._task.progress.get("finished"):
            return None
        lengths = self._bmc.password_lengths(self._task)
        claimed = self._with_holders(lambda holders: self._claim(holders, *lengths))
        if claimed is None:
            return Waiting("another node to finish changing this account's password", poll=2, quiet=True)
        password, may_have_been_sent = claimed
        # The old password is tried first: while it works, this costs no failed login.
        if not may_have_been_sent or self._accepts(self._account.password):
            self._send(password, is_first_time=not may_have_been_sent)
        if not self._accepts(password):
            return self._try_again_later()
        self._with_holders(lambda holders: self._finish(holders, password))
        return None

    def _with_holders(self, change: Callable[[list[Holder]], T]) -> T:
        """Change every node that uses the account, in one transaction."""
        own = self._task.node
        other_uuids = [uuid for uuid in sharing.nodes_using(self._account) if uuid != own.uuid]

        def work() -> T:
            others = [node for uuid in other_uuids for node in Node.find(uuid=uuid, lock=True)]
            result = change(
                [
                    (node, protocol)
                    for node in (own, *others)
                    for protocol in sharing.protocols_for(node.driver_info, self._account)
                ]
            )
            for node in others:
                node.save()
            return result

        return self._task.transaction(work)

    def _claim(self, holders: list[Holder], shortest: int, longest: int | None) -> tuple[str, bool] | None:
        """The new password, and whether an earlier attempt chose it. None if this is not the node's turn."""
        own = self._task.node
        if (own, self._bmc.protocol) not in holders:
            # Another node has just changed the password. The next call starts from the new one.
            return None
        for node, _ in holders:
            if node is not own and node.driver_internal_info.get(_ROTATING_RUN) in node.active_runs.split():
                return None
        if any(protocol == "ipmi" for _, protocol in holders):
            longest = min(longest or _LONGEST_IPMI_PASSWORD, _LONGEST_IPMI_PASSWORD)
        earlier = next(filter(None, (bmc_password.pending(*holder) for holder in holders)), None)
        password = earlier or passwords.generate(shortest, longest)
        for node, protocol in holders:
            node.driver_info[bmc_password.pending_key(protocol)] = password
        own.driver_internal_info[_ROTATING_RUN] = self._run_uuid
        return password, bool(earlier)

    def _send(self, password: str, *, is_first_time: bool) -> None:
        try:
            self._bmc.send_password(self._task, password)
        except errors.BMCBusy:
            raise
        except errors.BMCError as error:
            # The refusal may be that of a second copy of a request which was carried out.
            if not self._accepts(self._account.password):
                return
            reason = self._task.node.scrub(str(error))
            if is_first_time:
                self._with_holders(_drop_pending)
            raise errors.StepFailed(f"The BMC keeps its old password: {reason}") from None

    def _accepts(self, password: str) -> bool:
        self._task.check_lease()
        try:
            self._bmc.log_in_with(self._task, password)
        except errors.BMCLoginRefused:
            return False
        return True

    def _try_again_later(self) -> Waiting:
        """Some BMCs answer first, and apply the password a moment later."""
        attempts = self._task.progress["attempts"] = self._task.progress.get("attempts", 0) + 1
        if attempts >= _MOST_ATTEMPTS:
            raise errors.StepFailed(
                "The BMC took the new password, but refuses a login with it. Both passwords are kept, and are tried "
                "in turn. Run the step again to finish."
            )
        return Waiting("the BMC to apply its new password", until=time.time() + _SECONDS_TO_APPLY, quiet=True)

    def _finish(self, holders: list[Holder], password: str) -> None:
        _drop_pending(holders)
        for node, protocol in holders:
            node.driver_info[bmc_password.password_key(protocol)] = password
            node.note("management", f"The BMC's {protocol} password was changed, through node {self._task.node.label}.")
        self._task.progress["finished"] = True


def _drop_pending(holders: list[Holder]) -> None:
    for node, protocol in holders:
        node.driver_info.pop(bmc_password.pending_key(protocol), None)
        node.driver_internal_info.pop(_ROTATING_RUN, None)
