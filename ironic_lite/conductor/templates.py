"""Deploy steps that come from templates."""

from ironic_lite.conductor.plan import Step
from ironic_lite.objects import Node


def with_template_steps(node: Node, requested: list[Step]) -> list[Step]:
    return requested
