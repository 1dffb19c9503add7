"""Lists of steps that are kept for use on many nodes."""

from typing import Any, Self

from ironic_lite.db.tables import resources as tables
from ironic_lite.objects.base import Record


class DeployTemplate(Record, table=tables.deploy_templates, noun="deploy template"):
    VERSION = "1.0"

    name: str
    steps: list[dict[str, Any]]
    extra: dict[str, Any]

    @classmethod
    def for_instance(cls, node_traits: list[str], instance_info: dict[str, Any]) -> list[Self]:
        """Those that are named after a trait which the node has, and its instance asks for."""
        asked = instance_info.get("traits")
        traits = [trait for trait in node_traits if isinstance(asked, list) and trait in asked]
        return cls.find(cls.table.c.name.in_(traits)) if traits else []


class Runbook(Record, table=tables.runbooks, noun="runbook"):
    VERSION = "1.0"

    name: str
    description: str | None
    owner: str | None
    public: bool
    disable_ramdisk: bool
    steps: list[dict[str, Any]]
    traits: list[str]
    extra: dict[str, Any]
