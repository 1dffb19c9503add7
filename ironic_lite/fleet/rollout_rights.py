"""A rollout may do to a node only what its creator could ask of that node directly."""

from collections.abc import Iterator

import msgspec

from ironic_lite import images
from ironic_lite.access import policy, step_rights
from ironic_lite.access.principals import Principal
from ironic_lite.fleet.rollout_verdicts import Go, Skip, Verdict
from ironic_lite.objects import Node
from ironic_lite.objects.rollouts import Action, Deployment, Rollout, Turn
from ironic_lite.objects.step_lists import DeployTemplate
from ironic_lite.objects.steps import RequestedStep


def creator_of(rollout: Rollout) -> Principal:
    """As stored. Its `current` method gives the rights that hold now."""
    return msgspec.convert(rollout.creator, Principal)


def limit(verdict: Verdict, creator: Principal, node: Node, rollout: Rollout, turn: Turn) -> Verdict:
    """`verdict`, unless it asks for something that `creator` may not do."""
    if isinstance(verdict, Go):
        for rule, target in _needed(verdict.action, creator, node, rollout, turn):
            if not creator.may(rule, target):
                return Skip(f"The policy rule baremetal:{rule} does not allow the rollout's creator this on the node.")
    return verdict


def _needed(
    action: Action, creator: Principal, node: Node, rollout: Rollout, turn: Turn
) -> Iterator[step_rights.Right]:
    work, target = rollout.work, policy.node_target(node.values())
    yield "node:set_provision_state", target
    if work.deploy:
        yield "node:update_instance_info", target
        # Glance images are fetched with the lessee's rights, and an owner can name any project as the lessee.
        if node.lessee not in (None, "", creator.project) and _names_glance_image(work.deploy):
            yield "node:list_all", {}
        for template in DeployTemplate.for_instance(node.traits, node.instance_info | work.deploy.instance_info):
            yield from step_rights.needed(node, msgspec.convert(template.steps, list[RequestedStep]))
        return
    if action == Action.SERVICE:
        yield "node:service", target
    if not work.runbook:
        yield f"node:set_provision_state:{action}_steps", target
    yield from step_rights.needed(node, turn.steps_in(rollout))


def _names_glance_image(deployment: Deployment) -> bool:
    locations = (deployment.image, *map(deployment.instance_info.get, ("kernel", "ramdisk")))
    return any(isinstance(href, str) and images.Source(href).glance_id for href in locations)
