"""Deploy steps that come from templates."""

from ironic_lite import errors
from ironic_lite.conductor.plan import Step, title
from ironic_lite.objects import Node
from ironic_lite.objects.step_lists import DeployTemplate


def instance_traits(node: Node) -> list[str]:
    traits = node.instance_info.get("traits") or []
    if not isinstance(traits, list) or not all(isinstance(trait, str) for trait in traits):
        raise errors.Invalid(f"instance_info/traits of node {node.label} must be a list of traits.")
    if missing := [trait for trait in traits if trait not in node.traits]:
        raise errors.Invalid(f"instance_info/traits asks for {missing[0][:255]}, which node {node.label} lacks.")
    return list(set(traits))


def with_template_steps(node: Node, requested: list[Step], allowed: list[str] | None) -> list[Step]:
    """Add the steps of each template that is named after a trait of the instance. The request's own steps win.

    `allowed` names the templates that policy was asked about, if it applies.
    """
    traits, own = instance_traits(node), set(map(title, requested))
    added: dict[str, tuple[str, Step]] = {}
    for template in DeployTemplate.find(DeployTemplate.table.c.name.in_(traits)) if traits else ():
        if allowed is not None and template.name not in allowed:
            raise errors.Conflict(f"The traits of node {node.label} changed during the request. Send it again.")
        for step in template.steps:
            if title(step) in own:
                continue
            first, earlier = added.setdefault(title(step), (template.name, step))
            if earlier != step:
                raise errors.Invalid(
                    f"The deploy templates {first} and {template.name} disagree about the step {title(step)}. "
                    "Drop one of the two traits, or give that step in deploy_steps."
                )
    return requested + [step for _, step in added.values()]
