"""Lists of steps that are kept for use on many nodes."""

from typing import Any

from ironic_lite.db.tables import resources as tables
from ironic_lite.objects.base import Record


class DeployTemplate(Record, table=tables.deploy_templates, noun="deploy template"):
    VERSION = "1.0"

    name: str
    steps: list[dict[str, Any]]
    extra: dict[str, Any]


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
