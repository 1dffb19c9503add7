"""The deploy interface that stands for another, chosen by what the instance asks for.

The node's field goes on saying "autodetect". The loader puts the chosen interface in the node's driver.
"""

from collections.abc import Mapping

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.interfaces import DeployInterface
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node
from ironic_lite.workers import waiting_for_hardware

# In driver_internal_info, from a deployment until the instance is deleted.
DETECTED = "detected_deploy_interface"

Candidates = Mapping[str, DeployInterface]


class AutodetectDeploy(DeployInterface):
    """It does nothing itself, so it is never in a composed driver."""

    def __init__(self) -> None:
        wanted, enabled = CONF.autodetect_deploy_interfaces, list(filter(None, CONF.enabled_deploy_interfaces or ()))
        if not wanted or "autodetect" in wanted:
            raise errors.ConfigurationError("autodetect_deploy_interfaces must name other deploy interfaces.")
        if missing := [name for name in wanted if enabled and name not in enabled]:
            raise errors.ConfigurationError(
                f'autodetect_deploy_interfaces names "{missing[0]}", which is not in enabled_deploy_interfaces.'
            )


def _first_that_suits(candidates: Candidates, node: Node, *, may_ask_origin: bool) -> str:
    *others, last = candidates
    return next((name for name in others if candidates[name].suits(node, may_ask_origin=may_ask_origin)), last)


def current(candidates: Candidates, node: Node | None) -> DeployInterface:
    """The interface that deployed the node's instance, or else the likeliest to deploy the next."""
    if node is None:
        return list(candidates.values())[-1]
    detected = candidates.get(str(node.driver_internal_info.get(DETECTED)))
    return detected or candidates[_first_that_suits(candidates, node, may_ask_origin=False)]


def guess(task: Task) -> None:
    """For validating a deployment, which waits for no registry. A rebuild need not be of the last kind."""
    if candidates := task.driver.deploy_candidates:
        task.driver.deploy = candidates[_first_that_suits(candidates, task.node, may_ask_origin=False)]


def settle(task: Task) -> None:
    """At the start of a deployment."""
    if not (candidates := task.driver.deploy_candidates):
        return
    with waiting_for_hardware():
        name = _first_that_suits(candidates, task.node, may_ask_origin=True)
    task.driver.deploy = candidates[name]
    task.driver.deploy.validate(task)

    def store() -> None:
        task.node.driver_internal_info[DETECTED] = name
        task.node.note("provisioning", f'The deploy interface "{name}" suits the instance.')

    task.transaction(store)
