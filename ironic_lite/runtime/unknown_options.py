"""Finds the options that neither this service nor upstream knows. oslo.config passes over them in silence."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import entry_points

from oslo_config import cfg

from ironic_lite.conf import CONF, list_options
from ironic_lite.given_options import GivenOption, given_options
from ironic_lite.upstream import options as upstream_options
from ironic_lite.upstream.entries import Support

_LIBRARIES = ("ironic_lite", "keystonemiddleware.auth_token", "oslo.log", "oslo.messaging")

_Names = dict[str, set[str]]


def find() -> Iterator[tuple[str, str]]:
    """Yield each fault, and how to mend it. Values are left out, since one may be a password."""
    given, known = given_options(), _own_names()

    def is_unknown(option: GivenOption) -> bool:
        is_known = option.name in known.get(option.section, ())
        return not (is_known or upstream_options.entry_for(option.section, option.name))

    # The libraries are slow to import, so they are asked only if something is left over.
    if any(map(is_unknown, given)):
        _add_libraries(known, given)
    faults = {}
    for option in filter(is_unknown, given):
        if option.section in known or option.section in upstream_options.OPTIONS:
            faults[f"{option.origin}: [{option.section}] has no option {option.name}."] = _advice(option, known)
        else:
            close = _closest(option.section, known)
            advice = f"Write [{close}]." if close else "Remove it."
            faults[f"{option.origin}: nothing reads the section [{option.section}]."] = advice
    yield from faults.items()


def find_logins() -> Iterator[tuple[str, str]]:
    """The same, for each auth_type that keystoneauth does not have."""
    from keystoneauth1 import loading

    for option in _login_types(given_options()):
        if option.value and option.value not in loading.get_available_plugin_names():
            yield f"{option.origin}: {option.label} names no known kind of login.", "The usual one is password."


def _login_types(given: Iterable[GivenOption]) -> list[GivenOption]:
    # The auth_type of [redfish] is not a Keystone login.
    return [option for option in given if option.name in ("auth_type", "auth_plugin") and option.section != "redfish"]


def _closest(name: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    return next(
        (by_lower_case[match] for match in difflib.get_close_matches(name.lower(), by_lower_case, 1, 0.75)), None
    )


def _advice(option: GivenOption, known: _Names) -> str:
    if other_sections := sorted(f"[{other}]" for other, names in known.items() if option.name in names):
        return f"Move it to {' or '.join(other_sections)}."
    if close := _closest(option.name, known.get(option.section, ())):
        return f"Write {close}."
    return "Remove it: it has no effect. etc/ironic-lite.conf.sample lists the options."


def _add(known: _Names, section: str, options: Iterable[cfg.Opt]) -> None:
    for option in options:
        known[section].add(option.dest)
        for old in option.deprecated_opts:
            old_section = old.group or section
            old_name = (old.name or option.dest).replace("-", "_")
            known[old_section if old_section == "DEFAULT" else old_section.lower()].add(old_name)


def _own_names() -> _Names:
    known: _Names = defaultdict(set)
    for section, options in list_options():
        _add(known, section, options)
    for section, entries in upstream_options.OPTIONS.items():
        for entry in entries:
            if entry.support is Support.CARRIED_OUT:
                known[section].update(entry.names)
    # A driver of another package registers its options when it is loaded.
    for name in list(CONF):
        with suppress(cfg.Error):
            if isinstance(group := CONF[name], cfg.ConfigOpts.GroupAttr):
                known[name].update(group)
                continue
        known["DEFAULT"].add(name)
    return known


def _add_libraries(known: _Names, given: Iterable[GivenOption]) -> None:
    from keystoneauth1 import exceptions, loading

    for entry in entry_points(group="oslo.config.opts"):
        if entry.name.startswith(_LIBRARIES):
            for group, options in entry.load()():
                _add(known, getattr(group, "name", group) or "DEFAULT", options)
    # The options of a login depend on its auth_type, and it may have a section of its own.
    for option in _login_types(given):
        _add(known, option.section, loading.get_auth_common_conf_options())
        with suppress(exceptions.NoMatchingPlugin):
            _add(known, option.section, loading.get_auth_plugin_conf_options(option.value))
