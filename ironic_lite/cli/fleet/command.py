"""The old place of ExitStatus."""

from ironic_lite.cli.command import ExitStatus

__all__ = ["ExitStatus"]
