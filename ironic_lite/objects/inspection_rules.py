from typing import Any

from ironic_lite.db.tables.inspection_rules import inspection_rules
from ironic_lite.objects.base import Record


class InspectionRule(Record, table=inspection_rules, noun="inspection rule"):
    VERSION = "1.0"

    description: str | None
    priority: int
    phase: str
    sensitive: bool
    conditions: list[dict[str, Any]]
    actions: list[dict[str, Any]]
