"""Deploy steps that come from templates."""

import msgspec

from ironic_lite import errors
from ironic_lite.objects import Node
from ironic_lite.objects.step_lists import DeployTemplate
from ironic_lite.objects.steps import RequestedStep


def instance_traits(node: Node) -> list[str]:
    traits = node.instance_info.get("traits") or []
    if not isinstance(traits, list) or not all(isinstance(trait, str) for trait in traits):
        raise errors.Invalid(f"instance_info/traits of node {node.label} must be a list of traits.")
    if missing := [trait for trait in traits if trait not in node.traits]:
        raise errors.Invalid(f"instance_info/traits asks for {missing[0][:255]}, which node {node.label} lacks.")
    return list(set(traits))


def with_template_steps(node: Node, requested: list[RequestedStep], allowed: list[str] | None) -> list[RequestedStep]:
    """Add the steps of each template that is named after a trait of the instance. The request's own steps win.

    `allowed` names the templates that policy was asked about, if it applies.
    """
    traits, own = instance_traits(node), {step.title for step in requested}
    added: dict[str, tuple[str, RequestedStep]] = {}
    for template in DeployTemplate.find(DeployTemplate.table.c.name.in_(traits)) if traits else ():
        if allowed is not None and template.name not in allowed:
            raise errors.Conflict(f"The traits of node {node.label} changed during the request. Send it again.")
        for step in msgspec.convert(template.steps, list[RequestedStep]):
            if step.title in own:
                continue
            first, earlier = added.setdefault(step.title, (template.name, step))
            if earlier != step:
                raise errors.Invalid(
                    f"The deploy templates {first} and {template.name} disagree about the step {step.title}. "
                    "Drop one of the two traits, or give that step in deploy_steps."
                )
    return requested + [step for _, step in added.values()]
