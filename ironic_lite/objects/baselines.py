"""What a selection of servers should have."""

from typing import Any

from ironic_lite.db.tables.baselines import baselines
from ironic_lite.objects.base import Record


class Baseline(Record, table=baselines, noun="baseline"):
    VERSION = "1.0"

    name: str
    description: str | None
    owner: str | None
    where: str
    firmware: list[dict[str, Any]]
    bios: dict[str, Any]
    extra: dict[str, Any]

    def wanted(self) -> dict[str, Any]:
        """A copy as plain JSON. A rollout keeps one, so that a later edit of the baseline does not change its work."""
        return {"name": self.name, "firmware": self.firmware, "bios": self.bios}
