"""Changing options in the service's configuration file, which keeps its comments."""

import configparser
from pathlib import Path

from configupdater import ConfigUpdater

from ironic_lite import errors


class ConfigFile:
    def __init__(self, text: str, path: Path) -> None:
        self._document = ConfigUpdater(strict=False)
        self._document.optionxform = str  # type: ignore[method-assign,assignment]
        try:
            self._document.read_string(text.rstrip("\n") + "\n")
        except configparser.Error:
            # The parser's message would quote the file, which may hold passwords.
            raise errors.Invalid(
                f"{path} is not a configuration file. `ironic-lite doctor --config-file {path}` says why."
            ) from None

    def get(self, section: str, name: str) -> str | None:
        return self._document[section][name].value if self._document.has_option(section, name) else None

    def set(self, section: str, name: str, value: str | None) -> None:
        """None removes the option."""
        if value == self.get(section, name):
            return
        if value is None:
            self._document.remove_option(section, name)
            return
        if not self._document.has_section(section):
            self._document.add_section(section)
        self._document.set(section, name, value)

    def __str__(self) -> str:
        return str(self._document)
