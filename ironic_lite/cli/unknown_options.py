"""Finds the options in configuration files that nothing reads. oslo.config passes over them in silence."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

from keystoneauth1 import exceptions, loading
from oslo_config import cfg

from ironic_lite.conf import CONF

_LIBRARIES = ("ironic_lite", "keystonemiddleware.auth_token", "oslo.db", "oslo.log", "oslo.messaging", "oslo.policy")
_CLIENTS = ("glance", "neutron", "nova")

Sections = dict[str, dict[str, list[str]]]


def files() -> list[Path]:
    in_directories = (path for directory in CONF.config_dirs for path in sorted(Path(directory).glob("*.conf")))
    return [*map(Path, CONF.config_file), *in_directories]


def find() -> Iterator[tuple[str, str]]:
    """Yield each fault, and how to mend it. Values are left out, since one may be a password."""
    parsed: dict[Path, Sections] = {path: {} for path in files()}
    for path, sections in parsed.items():
        cfg.ConfigParser(str(path), sections).parse()
    known = _known_names(parsed.values())
    for path, sections in parsed.items():
        for section, options in sections.items():
            group = _group(section)
            if group not in known:
                close = _closest(group, known)
                yield f"{path}: nothing reads the section [{section}].", f"Write [{close}]." if close else "Remove it."
                continue
            for name in options:
                if name not in known[group]:
                    yield f"{path}: [{section}] has no option {name}.", _advice(name, group, known)


def _group(section: str) -> str:
    return section if section == "DEFAULT" else section.lower()


def _closest(name: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    return next(
        (by_lower_case[match] for match in difflib.get_close_matches(name.lower(), by_lower_case, 1, 0.75)), None
    )


def _advice(name: str, group: str, known: dict[str, set[str]]) -> str:
    if other_sections := sorted(f"[{other}]" for other, names in known.items() if name in names):
        return f"Move it to {' or '.join(other_sections)}."
    if close := _closest(name, known[group]):
        return f"Write {close}."
    return "Remove it: it has no effect. etc/ironic-lite.conf.sample lists the options."


def _known_names(parsed_files: Iterable[Sections]) -> dict[str, set[str]]:
    known: dict[str, set[str]] = defaultdict(set)

    def add(group: str, options: Iterable[cfg.Opt]) -> None:
        for option in options:
            known[group].add(option.dest)
            for old in option.deprecated_opts:
                known[_group(old.group or group)].add((old.name or option.dest).replace("-", "_"))

    for entry in entry_points(group="oslo.config.opts"):
        if entry.name.startswith(_LIBRARIES):
            for group, options in entry.load()():
                add(getattr(group, "name", group) or "DEFAULT", options)
    for group in _CLIENTS:
        add(group, loading.get_auth_common_conf_options())
        add(group, loading.get_session_conf_options())
        add(group, loading.get_adapter_conf_options(include_deprecated=False))
    # The options of a login depend on its auth_type, and it may have a section of its own.
    # The auth_type of [redfish] is not a Keystone login.
    for sections in parsed_files:
        for section, given in sections.items():
            for plugin in given.get("auth_type", ()) if _group(section) != "redfish" else ():
                add(_group(section), loading.get_auth_common_conf_options())
                try:
                    add(_group(section), loading.get_auth_plugin_conf_options(plugin))
                except exceptions.NoMatchingPlugin:
                    raise cfg.Error(f"[{section}] auth_type names no known kind of login, such as password.") from None
    # A driver of another package registers its options when it is loaded.
    for name in CONF:
        with suppress(cfg.Error):
            if isinstance(options := CONF[name], cfg.ConfigOpts.GroupAttr):
                known[name].update(options)
                continue
        known["DEFAULT"].add(name)
    return known
