"""What a check of `ironic-lite doctor` reports."""

from typing import NamedTuple

OK, WARNING, FAULT = "ok", "warning", "FAULT"


class Finding(NamedTuple):
    severity: str
    text: str
    remedy: str = ""
