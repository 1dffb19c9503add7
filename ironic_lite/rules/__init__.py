"""The language of inspection rules. It works on plain data, and touches neither database nor network."""

from ironic_lite.rules.actions import Subject
from ironic_lite.rules.language import ACTIONS_SCHEMA, CONDITIONS_SCHEMA, check, run

__all__ = ["ACTIONS_SCHEMA", "CONDITIONS_SCHEMA", "Subject", "check", "run"]
