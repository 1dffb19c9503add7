"""Booting a node into the ramdisk, and out of it again."""

import base64
import hashlib
import logging
import math
import secrets
import time
from contextlib import suppress
from pathlib import Path

from ironic_lite import clock, errors, states
from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import client
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node, sightings

LOG = logging.getLogger(__name__)

# Tells this process from an earlier one of the same conductor.
THIS_RUN = secrets.token_hex(8)
_TOKEN_PATIENCE = 30
_BOOT_KEYS = ("_kernel", "_ramdisk", "_iso", "kernel_append_params")


def start(task: Task, purpose: str) -> Waiting | None:
    """Have the server powered on into the ramdisk. Call it again for as long as it waits."""
    node, driver = task.node, task.driver
    if _is_under_way(node):
        return None
    if isinstance(fetching := driver.boot.fetch_ramdisk(task, purpose), Waiting):
        return fetching
    if purpose in ("service", "rescue") and (leaving := _let_workload_stop(task)):
        return leaving
    # Recorded before the server is touched, so that a failure from here on is undone.
    node.ramdisk["purpose"] = purpose
    turn_off(task)
    with task.editing():
        power.forget_agent(node)
    driver.network.switch_to(task, purpose)
    driver.boot.prepare_ramdisk(task, purpose)
    turn_on(task)
    with task.editing():
        node.ramdisk |= {"booted_by": CONF.host, "run": THIS_RUN, "recipe": _recipe(node)}
        node.note("boot", f"Powered on to boot the {purpose} ramdisk.")
    return None


def _is_under_way(node: Node) -> bool:
    """A booting server depends on its conductor's listener, and firmware does not try twice."""
    boot = node.ramdisk
    if "booted_by" not in boot or time.time() >= (_token_deadline(node) or math.inf):
        return False
    if boot["run"] == THIS_RUN or "url" in node.agent or node.agent.get("reported"):
        return True
    # From its script on, a server retries until the same address answers again.
    return boot["booted_by"] == CONF.host and bool(boot.get("script_fetched") or node.agent.get("looked_up"))


def _token_deadline(node: Node) -> float | None:
    """An agent that was denied the token never calls. Unless the token's holder does, only a new boot helps."""
    if "denied_at" in node.agent and "url" not in node.agent:
        return float(node.agent["denied_at"] + _TOKEN_PATIENCE)
    return None


def _let_workload_stop(task: Task) -> Waiting | None:
    patience = CONF.conductor.workload_shutdown_timeout
    if not patience or task.node.disable_power_off or not task.driver.power.supports_soft_power:
        return None
    return power.shut_down(task, task.progress, patience)


def await_agent(task: Task, purpose: str) -> Waiting | None:
    """Have an agent running that takes commands. Call it again for as long as it waits."""
    if starting := start(task, purpose):
        return starting
    return None if "url" in task.node.agent else Waiting(missing_sign(task.node), until=_token_deadline(task.node))


def missing_sign(node: Node) -> str:
    """The next sign of life that a booting server owes, and what to check if it never comes."""
    return str(sightings.next_of_boot(node))


def _recipe(node: Node) -> str:
    """A digest of the settings that decide what is booted. Their URLs may hold passwords."""
    places = (CONF.pxe, CONF.conductor, node.driver_info)
    settings = [(key, place[key]) for place in places for key in sorted(place) if key.endswith(_BOOT_KEYS)]
    return hashlib.sha256(repr([node.boot_interface, node.network_interface, settings]).encode()).hexdigest()


def drop_if_stale(task: Task) -> None:
    """Before new work: keep a ramdisk that was left running only if it is still the one to boot, and answers."""
    if task.node.ramdisk.get("booted_by"):
        with suppress(errors.AgentError):
            if task.node.ramdisk.get("recipe") == _recipe(task.node):
                client.history(task)
                return
        power.forget_boot(task)


def turn_off(task: Task) -> None:
    if not task.node.disable_power_off:
        power.change(task, states.POWER_OFF)


def turn_on(task: Task) -> None:
    """Start what the boot interface has prepared."""
    power.change(task, states.REBOOT if task.node.disable_power_off else states.POWER_ON)


def flush(task: Task) -> None:
    """Get the agent's writes onto the disks before the power is cut."""
    if "url" not in task.node.agent:
        return
    if CONF.agent.deploy_logs_collect == "always":
        collect_logs(task)
    try:
        client.call(task, "standby.sync")
    except errors.AgentError as error:
        task.node.note("agent", f"The disks were not flushed before power-off. {error}", "WARNING")


def withdraw(task: Task) -> None:
    """Stop offering the ramdisk, and stop trusting its agent. The power is left as it is."""
    if task.node.ramdisk or task.node.agent:
        task.driver.boot.clean_up_ramdisk(task)
        task.driver.network.switch_to(task, None)
        with task.editing() as node:
            power.forget_agent(node)
            node.ramdisk = {}


def stop(task: Task) -> None:
    """If a ramdisk was booted, power the server off and withdraw it."""
    if task.node.ramdisk:
        turn_off(task)
    withdraw(task)


def return_to_instance(task: Task, *, power_on: bool = True) -> None:
    """Leave the ramdisk for the instance. `node.ramdisk` stays marked until the instance can boot."""
    turn_off(task)
    task.driver.boot.clean_up_ramdisk(task)
    task.driver.network.switch_to(task, "tenant")
    task.driver.deploy.restore_boot(task)
    if power_on:
        turn_on(task)
    with task.editing() as node:
        power.forget_agent(node)
        node.ramdisk.pop("purpose", None)


def collect_logs(task: Task) -> None:
    if "url" not in task.node.agent or CONF.agent.deploy_logs_collect == "never":
        return
    try:
        store_logs(task, client.call(task, "log.collect_system_logs").get("system_logs"))
    except errors.AgentError as error:
        LOG.warning("The ramdisk's logs of node %s could not be fetched: %s", task.node.label, error)


def store_logs(task: Task, encoded: object) -> None:
    directory = Path(CONF.agent.deploy_logs_local_path)
    path = directory / f"{task.node.uuid}_{clock.now():%Y-%m-%d-%H%M%S}.tar.gz"
    try:
        bundle = base64.b64decode(str(encoded), validate=True)
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(bundle)
    except (ValueError, OSError) as error:
        LOG.warning("The ramdisk's logs of node %s could not be stored: %s", task.node.label, error)
    else:
        task.node.note("logs", f"The ramdisk's logs are in {path} on {CONF.host}.")
