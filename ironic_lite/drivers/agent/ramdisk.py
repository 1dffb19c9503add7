"""Booting a node into the ramdisk, and out of it again."""

import base64
import hashlib
import logging
import math
import time
from contextlib import suppress

from ironic_lite import errors, states
from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import client, log_files
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, boot_progress
from ironic_lite.objects.ramdisk_state import AgentSession, RamdiskBoot
from ironic_lite.objects.runs import WaitKind

LOG = logging.getLogger(__name__)

# Seconds after a lookup that got no token in which the token's holder may still call.
_TOKEN_TIMEOUT = 30
# Seconds that a boot is allowed after an interruption, if nobody has seen how long this server takes.
_UNKNOWN_BOOT_SECONDS = 900
_BOOT_KEYS = ("_kernel", "_ramdisk", "_iso", "_by_arch", "kernel_append_params")
# In a step's progress: the running agent is to reboot its server.
_MUST_REBOOT = "agent must reboot"


def start(task: Task, purpose: str) -> Waiting | None:
    """Have the server powered on into the ramdisk. Call it again for as long as it waits."""
    node, driver = task.node, task.driver
    if driver.power.is_in_band:
        return _start_without_bmc(task, purpose)
    if node.ramdisk.booted_by:
        if time.time() < (_lost_at(node) or math.inf):
            return None
        task.transaction(lambda: _give_boot_up(node))
    # A boot that is prepared is only switched on: the server may have started already, before a crash.
    if not (node.ramdisk.prepared and node.ramdisk.purpose == purpose):
        if isinstance(fetching := driver.boot.fetch_ramdisk(task, purpose), Waiting):
            return fetching
        if purpose in ("service", "rescue") and (leaving := _let_workload_stop(task)):
            return leaving
        node.ramdisk.purpose = purpose
        turn_off(task)
        power.forget_boot(task)
        driver.network.switch_to(task, purpose)
        driver.boot.prepare_ramdisk(task, purpose)
        node.ramdisk.prepared, node.ramdisk.powered_on_at = True, time.time()
    elif power.read(task) != states.POWER_ON:
        node.ramdisk.powered_on_at = time.time()
    turn_on(task)

    def note_boot() -> None:
        boot = node.ramdisk
        boot.prepared, boot.booted_by, boot.settings_digest = False, CONF.host, _settings_digest(node)
        node.note("boot", f"Powered on to boot the {purpose} ramdisk.")

    task.transaction(note_boot)
    return None


def _start_without_bmc(task: Task, purpose: str) -> Waiting | None:
    """Use the agent that is running. If there is none, offer the ramdisk until somebody reboots the server."""
    node, must_reboot = task.node, task.progress.get(_MUST_REBOOT)
    if node.ramdisk.booted_by and not must_reboot:
        return None
    if must_reboot or not node.agent.url:
        if isinstance(fetching := task.driver.boot.fetch_ramdisk(task, purpose), Waiting):
            return fetching
        node.ramdisk.purpose = purpose
        task.driver.boot.prepare_ramdisk(task, purpose)
        task.save()
        turn_on(task)

    def note_boot() -> None:
        task.progress.pop(_MUST_REBOOT, None)
        node.ramdisk.purpose, node.ramdisk.booted_by, node.ramdisk.powered_on_at = purpose, CONF.host, time.time()

    task.transaction(note_boot)
    return None


def boot_again(task: Task) -> None:
    """Have the next `start` of this step boot the server, even if its agent is running."""
    if task.driver.power.is_in_band:
        task.progress[_MUST_REBOOT] = True
    else:
        power.forget_boot(task)


def _give_boot_up(node: Node) -> None:
    node.note("boot", "The boot of the ramdisk was lost, so the server is booted again.", "WARNING")
    power.forget_agent(node)


def _lost_at(node: Node) -> float | None:
    """When the boot that is under way counts as lost, unless the agent calls first. None if nothing is in doubt."""
    boot, agent = node.ramdisk, node.agent
    if agent.denied_at and not agent.url:
        # An agent that was denied the token never calls. Unless the token's holder does, only a new boot helps.
        return agent.denied_at + _TOKEN_TIMEOUT
    if boot.netboot and CONF.pxe.boot_retry_timeout and not (agent.looked_up or agent.has_called):
        return float(boot.powered_on_at + CONF.pxe.boot_retry_timeout)
    if agent.has_called or not node.was_interrupted_since(boot.powered_on_at):
        return None
    if boot.booted_by == CONF.host and (boot.script_fetched or agent.looked_up):
        # From its script on, a server retries until the same address answers again.
        return None
    # Firmware does not try twice, so it may have asked while the listener was away. But more often it is still in
    # its self-test, and nothing tells the two apart. So the server gets twice as long as its last boot took.
    allowance = _UNKNOWN_BOOT_SECONDS if boot.last_boot_seconds is None else 2 * boot.last_boot_seconds
    return max(boot.powered_on_at + allowance, (node.interrupted_at or 0) + CONF.conductor.interrupted_boot_timeout)


def _let_workload_stop(task: Task) -> Waiting | None:
    timeout = CONF.conductor.workload_shutdown_timeout
    if not timeout or task.node.disable_power_off or not task.driver.power.supports_soft_power:
        return None
    return power.shut_down(task, task.progress, timeout)


def await_agent(task: Task, purpose: str) -> Waiting | None:
    """Have an agent running that takes commands. Call it again for as long as it waits."""
    if starting := start(task, purpose):
        return starting
    if task.node.agent.url:
        return None
    if task.driver.power.is_in_band:
        return Waiting("the agent", kind=WaitKind.AGENT_BOOT, advice="the server has no BMC, so boot it by hand")
    return waiting_for_boot(task.node)


def waiting_for_boot(node: Node) -> Waiting:
    """A wait for the next sign of life that a booting server owes."""
    sign = boot_progress.next_sign(node)
    return Waiting(sign.awaited, until=_lost_at(node), kind=WaitKind.AGENT_BOOT, advice=sign.advice)


def _settings_digest(node: Node) -> str:
    """A digest of the settings that decide what is booted. Their URLs may hold passwords."""
    places = (CONF.pxe, CONF.conductor, CONF.redfish, node.driver_info)
    settings = [(key, place[key]) for place in places for key in sorted(place) if key.endswith(_BOOT_KEYS)]
    decisive = [node.boot_interface, node.network_interface, node.network_data, settings]
    return hashlib.sha256(repr(decisive).encode()).hexdigest()


def drop_if_stale(task: Task) -> None:
    """Before new work: keep a ramdisk that was left running only if it is still the one to boot, and answers."""
    task.node.ramdisk.prepared = False
    if task.node.ramdisk.booted_by and not task.driver.power.is_in_band:
        with suppress(errors.AgentError):
            if task.node.ramdisk.settings_digest == _settings_digest(task.node):
                client.history(task)
                return
        power.forget_boot(task)


def turn_off(task: Task) -> None:
    if not power.must_stay_on(task):
        power.change(task, states.POWER_OFF)


def turn_on(task: Task) -> None:
    """Start what the boot interface has prepared."""
    if task.driver.power.is_in_band and not task.node.agent.url:
        task.node.note("boot", "The server has no BMC and no running agent. Reboot it by hand.", "WARNING")
    else:
        power.change(task, states.REBOOT if power.must_stay_on(task) else states.POWER_ON)


def flush(task: Task) -> None:
    """Get the agent's writes onto the disks before the power is cut."""
    if not task.node.agent.url:
        return
    if CONF.agent.deploy_logs_collect == "always":
        collect_logs(task)
    try:
        client.call(task, "standby.sync")
    except errors.AgentError as error:
        task.node.note("agent", f"The disks were not flushed before power-off. {error}", "WARNING")


def withdraw(task: Task) -> None:
    """Stop offering the ramdisk, and stop trusting its agent. The power is left as it is."""
    node = task.node

    def forget() -> None:
        # Without a BMC, the agent is the only way to the server.
        if not task.driver.power.is_in_band:
            power.forget_agent(node)
        node.ramdisk = RamdiskBoot(last_boot_seconds=node.ramdisk.last_boot_seconds)

    if node.ramdisk.is_in_use or node.agent != AgentSession():
        task.driver.boot.clean_up_ramdisk(task)
        task.driver.network.switch_to(task, None)
        task.transaction(forget)


def stop(task: Task) -> None:
    """If a ramdisk was booted, power the server off and withdraw it."""
    if task.node.ramdisk.is_in_use:
        turn_off(task)
    withdraw(task)


def return_to_instance(task: Task, *, power_on: bool = True) -> None:
    """Leave the ramdisk for the instance. The ramdisk's purpose stays set until the instance can boot."""
    # An instance that has started before a crash is not switched off again.
    if not task.progress.get("instance_boot_prepared"):
        turn_off(task)
        task.driver.boot.clean_up_ramdisk(task)
        task.driver.network.switch_to(task, "tenant")
        task.driver.deploy.restore_boot(task)
        task.progress["instance_boot_prepared"] = True
    if power_on:
        turn_on(task)

    def forget() -> None:
        power.forget_agent(task.node)
        task.node.ramdisk.purpose = None

    task.transaction(forget)


def collect_logs(task: Task) -> None:
    if not task.node.agent.url or CONF.agent.deploy_logs_collect == "never":
        return
    try:
        store_logs(task, client.call(task, "log.collect_system_logs").get("system_logs"))
    except errors.AgentError as error:
        LOG.warning("The ramdisk's logs of node %s could not be fetched: %s", task.node.label, error)


def store_logs(task: Task, encoded: object) -> None:
    try:
        path = log_files.store(task.node.uuid, base64.b64decode(str(encoded), validate=True))
    except (ValueError, OSError, errors.TooLarge) as error:
        LOG.warning("The ramdisk's logs of node %s could not be stored: %s", task.node.label, error)
    else:
        task.node.note("logs", f"The ramdisk's logs are in {path} on {CONF.host}.")
