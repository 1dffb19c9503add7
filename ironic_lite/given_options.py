"""The options as the operator wrote them. oslo.config tells only of those that some code has registered."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from oslo_config import cfg


@dataclass(frozen=True)
class GivenOption:
    origin: str  # a file's path, or a variable's name
    section: str  # as oslo.config takes it: DEFAULT, or in lower case
    name: str
    value: str = field(repr=False)

    @property
    def label(self) -> str:
        return f"[{self.section}] {self.name}"


def files() -> list[Path]:
    named = (Path(name).expanduser() for name in getattr(cfg.CONF, "config_file", ()))
    in_directories = (path for directory in cfg.CONF.config_dirs for path in sorted(Path(directory).glob("*.conf")))
    return [*named, *in_directories]


def given_options() -> list[GivenOption]:
    """Each option once, from the place that wins."""
    return list({option.label: option for option in (*_from_files(), *_from_environment())}.values())


def _from_files() -> Iterator[GivenOption]:
    # A pipe cannot be read twice.
    for path in filter(Path.is_file, files()):
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(str(path), sections).parse()
        for section, options in sections.items():
            for name, values in options.items():
                yield GivenOption(str(path), section if section == "DEFAULT" else section.lower(), name, values[-1])


def _from_environment() -> Iterator[GivenOption]:
    for variable, value in os.environ.items():
        section, _, name = variable.lower().removeprefix("os_").partition("__")
        if variable.startswith("OS_") and name:
            yield GivenOption(variable, "DEFAULT" if section == "default" else section, name, value)
