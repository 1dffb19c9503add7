"""Changes that a BMC makes in its own time: asked for once, followed without a thread, and verified."""

import abc
import time
from collections.abc import Callable, Iterable

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.redfish import faults, progress, reboot, tasks
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import Reply
from ironic_lite.drivers.redfish.power import reset_time
from ironic_lite.drivers.redfish.progress import ChangeState, Progress
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects.runs import WaitKind

_POLL_SECONDS = 10
_MAX_FAILED_TRIES = 6


def long_grace() -> float:
    """How long to leave alone a BMC or a server that may still be at work, though it does not say so."""
    return float(CONF.redfish.apply_timeout / 4)


def short_grace() -> float:
    """How long a BMC gets to begin what it does by itself, such as its own restart."""
    return float(CONF.redfish.apply_timeout / 20)


def waiting(reason: str) -> Waiting:
    return Waiting(reason, poll=_POLL_SECONDS, alive_at=time.time(), kind=WaitKind.BMC)


class Change(abc.ABC):
    """It is built anew for each call of its step; what it knows is in `state`."""

    # Set by `advance`.
    bmc: BMC
    state: ChangeState

    title: str
    # Seconds to do nothing after the BMC's task has ended.
    pause: float = 0

    @abc.abstractmethod
    def prepare(self) -> Waiting | None:
        """Check the request, and note in `state` how things stand. It must change nothing."""

    @abc.abstractmethod
    def submit(self) -> Reply:
        """Ask the BMC, once."""

    @abc.abstractmethod
    def missing(self) -> str | None:
        """What shows that the change has not been made, or None if it has."""

    def was_received(self) -> bool | None:
        """After a request without an answer: whether the state shows it. None leaves that to the list of tasks."""
        return True if self.missing() is None else None

    def seconds_to_show(self) -> float:
        """How long a request without an answer gets to show, before it counts as not carried out."""
        return short_grace() if self.state.timed_out else min(3, short_grace())

    def may_own(self, status: tasks.Status) -> bool:
        """Whether one of several new tasks may be the one for this request."""
        return not status.is_update

    def task_failed(self, status: tasks.Status) -> None:
        raise errors.StepFailed(f"The BMC failed at {self.title}. {status.messages}".strip())

    def is_task_waiting_for_boot(self) -> bool:
        """Asked while the task is pending."""
        return self.state.on_reset

    def restart_delay(self) -> float | None:
        """Seconds after the task's end at which to restart though the BMC has not asked for it; None for never."""
        return None

    def restart(self) -> Waiting | None:
        if self.state.reboot is None:
            self.state.reboot = reboot.prepare(self.bmc)
            self.save()
        return reboot.carry_out(self.bmc, self.state.reboot, self.save)

    def since_restart(self) -> float:
        return time.time() - self.state.restarted_at if self.state.restarted_at else 0

    def has_booted(self) -> bool:
        """Whether the boot that `restart` began has got past the firmware's own work."""
        state, system = self.state, self.bmc.system
        if not (state.reboot and state.restarted_at):
            return False
        if self.bmc.vendor.boot_stage(system) in (None, "None"):
            return self.since_restart() > long_grace()
        was_reset = reset_time(system) != state.reboot.old_reset_time and self.since_restart() > long_grace()
        return self.bmc.vendor.is_past_post(system) and (state.reboot.stage_has_moved or was_reset)

    def start_clock(self) -> None:
        """job_timeout counts from the first call of this."""
        self._progress.active_at = self.state.first_try_at = self.state.first_try_at or time.time()

    def save(self) -> None:
        progress.store(self.bmc.task, self._progress)
        self.bmc.task.save()

    def advance(self, task: Task, step: Progress) -> Waiting | None:
        self.bmc, self._progress, self.state = BMC(task), step, step.change
        state = self.state
        if not state.finished:
            if unsent := self._get_accepted():
                return unsent
            try:
                if unfinished := self._follow():
                    return unfinished
            except errors.StepFailed as error:
                state.failure = str(error)
            state.finished = True
        if state.reboot:
            reboot.undo(self.bmc, state.reboot)
        if state.failure:
            raise errors.StepFailed(state.failure)
        return None

    def _get_accepted(self) -> Waiting | None:
        state = self.state
        if state.sent_at and not state.accepted and not state.ended_at and (unknown := self._find_lost_request()):
            return unknown
        return None if state.sent_at else self._send()

    def _send(self) -> Waiting | None:
        state = self.state
        if preparing := self.prepare():
            return preparing
        state.tasks_before = tasks.listed(self.bmc)
        # Saved first, so that a conductor that takes over does not send it blindly.
        state.sent_at, state.server_error = time.time(), None
        self.start_clock()
        self.save()
        try:
            reply = self.submit()
        except (faults.Busy, faults.Malformed) as error:
            if isinstance(error, faults.Busy) and not error.maybe_done:
                state.sent_at = None
                return waiting(f"the BMC to take {self.title} ({error})")
            state.sent_at, state.server_error = time.time(), str(error) if error.reply else None
            state.timed_out = isinstance(error, faults.TimedOut)
            self.bmc.task.node.note("step", f"It is not known whether the BMC took {self.title}. {error}", "WARNING")
            return waiting(f"the BMC to show whether it took {self.title}")
        except errors.BMCError as error:
            raise errors.StepFailed(str(error)) from None
        state.accepted, state.task, state.tasks_before = True, tasks.path_in(reply), None
        self.save()
        return None

    def _find_lost_request(self) -> Waiting | None:
        """Find out what became of a request without an answer. Clears `sent_at` if it was not carried out."""
        state, has_list = self.state, self.state.tasks_before is not None
        # Taken before the reads, which may be slow.
        waited = time.time() - (state.sent_at or 0)
        started = tasks.started_since(self.bmc, state.tasks_before or []) if has_list else []
        # Not every BMC says what a task is for, so a lone new one is taken to be ours.
        fitting = (
            started if len(started) < 2 else [path for path in started if self.may_own(tasks.read(self.bmc, path))]
        )
        state.task = fitting[0] if len(fitting) == 1 else None
        received = True if state.task else self.was_received()
        if received:
            state.accepted = True
        elif waited < self.seconds_to_show():
            return waiting(f"the BMC to show whether it took {self.title}")
        elif received is False or state.server_error or (has_list and not started):
            state.sent_at, state.failed_tries = None, state.failed_tries + 1
            if state.failed_tries >= _MAX_FAILED_TRIES:
                cause = state.server_error or "It gave no answer."
                raise errors.StepFailed(f"The BMC did not take {self.title} in {state.failed_tries} tries. {cause}")
        # Otherwise nothing tells. The request is not sent again, and only its result can show.
        return None

    def _is_task_active(self) -> bool:
        state, now = self.state, time.time()
        if not state.task or state.ended_at:
            return False
        try:
            status = tasks.read(self.bmc, state.task)
        except faults.Busy as error:
            # The monitor of a failed operation may give that operation's server error, for good.
            if error.reply and error.reply.status == 500 and self.bmc.follow(self.bmc.system):
                state.unreadable_since = state.unreadable_since or now
                if now > state.unreadable_since + long_grace():
                    raise errors.StepFailed(f"The BMC failed at {self.title}. {error}") from None
            raise
        state.unreadable_since = None
        # An outage that the task has outlived need not have been a restart.
        state.bmc_was_down &= status.state is tasks.State.GONE
        state.task_state, state.task_messages = status.state, status.messages
        state.pending_since = (state.pending_since or now) if status.state is tasks.State.PENDING else None
        state.on_reset = state.on_reset or status.awaits_reset
        if status.state is tasks.State.FAILED:
            self.task_failed(status)
        return status.is_active

    def _follow(self) -> Waiting | None:
        state, now = self.state, time.time()
        if state.reboot and state.restarted_at:
            reboot.watch(self.bmc, state.reboot, self.bmc.system)
        if self._is_task_active():
            is_due = state.task_state is tasks.State.PENDING and self.is_task_waiting_for_boot()
            return (self._restart_once() if is_due else None) or waiting(f"the BMC's task for {self.title}")
        state.ended_at = state.ended_at or now
        ended_at = state.ended_at + self.pause
        if now < ended_at:
            return waiting(f"the pause after {self.title}")
        if state.reboot and not state.restarted_at:
            # A reboot that has begun is finished, whatever shows meanwhile: the server must not stay off.
            return self._restart_once() or waiting(f"{self.title} to show")
        if not (missing := self.missing()):
            return None
        delay = 0 if state.on_reset else self.restart_delay()
        if delay is not None and not state.restarted_at:
            if now >= ended_at + delay and (stopping := self._restart_once()):
                return stopping
        elif now >= max(ended_at, state.restarted_at or 0) + CONF.redfish.apply_timeout:
            raise errors.StepFailed(f"{missing}, {CONF.redfish.apply_timeout} s (apply_timeout) after {self.title}.")
        return waiting(f"{self.title} to show")

    def _restart_once(self) -> Waiting | None:
        if not self.state.restarted_at:
            if stopping := self.restart():
                return stopping
            self.state.restarted_at = time.time()
            self.save()
        return None


def carry_out(task: Task, step: Progress, changes: Iterable[Change], then: Callable[[], None]) -> Waiting | None:
    """Make the changes in order, then call `then()`. Every call of the step must pass the same changes."""
    try:
        unfinished = _advance(task, step, changes)
        if unfinished is None:
            then()
    except errors.BMCError as error:
        # Until something has been asked of it, a BMC gets no more patience than in any other step.
        if step.active_at is None:
            raise
        # While it restarts, a BMC gives every kind of error, refused logins and web pages included.
        step.change.bmc_was_down |= step.change.sent_at is not None and _is_outage(error)
        unfinished = waiting(f"the BMC to come back ({error})")
    finally:
        progress.store(task, step)
    if unfinished and step.active_at and time.time() > step.active_at + CONF.redfish.job_timeout:
        # The power is left alone: the BMC may be writing flash.
        raise errors.StepFailed(
            f"Timed out after {CONF.redfish.job_timeout} s (job_timeout), waiting for {unfinished.reason}."
        )
    return unfinished


def _is_outage(error: errors.BMCError) -> bool:
    return isinstance(error, faults.Busy) and (error.reply is None or error.reply.status in (502, 503))


def _advance(task: Task, step: Progress, changes: Iterable[Change]) -> Waiting | None:
    for number, change in enumerate(changes):
        if number >= step.made:
            if unfinished := change.advance(task, step):
                return unfinished
            step.made, step.change = number + 1, ChangeState()
    return None
