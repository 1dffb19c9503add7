"""Which kind of login is in force. A login that is half configured never means that nobody is asked."""

import logging
import os
from functools import cache
from pathlib import Path
from typing import Literal

from oslo_config import cfg

from ironic_lite import errors
from ironic_lite.conf import CONF

LOG = logging.getLogger(__name__)

Strategy = Literal["noauth", "http_basic", "keystone"]

_KEYSTONE = "keystone_authtoken"
# Options, in any section, that have a meaning only if callers log in.
_NEED_A_LOGIN = ("auth_strategy", "http_basic_auth_user_file", "http_basic_roles_file", "policy_file", "policy_dirs")
# These sections are about the login of the service itself, to others.
_CLIENT_SECTIONS = ("glance", "neutron", "nova")
_OTHER_LOGINS = (*_CLIENT_SECTIONS, "cinder", "swift", "inspector", "json_rpc", "service_catalog")


@cache
def current() -> Strategy | None:
    """None if nobody has chosen one. Upstream's default is Keystone, so its users often fill in only that section."""
    chosen: Strategy | None = CONF.auth_strategy
    return chosen or ("keystone" if _KEYSTONE in _given_options() else None)


def check_configuration() -> None:
    given = _given_options()
    if current() is None:
        _refuse_signs_of_a_login(given)
    elif "http_basic_roles_file" in given.get("default", ()) and current() != "http_basic":
        raise errors.ConfigurationError(
            f"http_basic_roles_file is set, but its roles would not apply, because the login is {current()}. "
            "Set auth_strategy to http_basic, or remove the option."
        )
    if current() != "http_basic" and "http_basic_auth_user_file" in given.get("default", ()):
        LOG.warning("http_basic_auth_user_file has no effect, because the login is %s", current())
    if current() != "keystone" and _KEYSTONE in given:
        LOG.warning("[%s] has no effect, because auth_strategy is %s", _KEYSTONE, current())
    for section in _CLIENT_SECTIONS:
        names = given.get(section, set())
        if names & {"auth_url", "username", "password"} and not names & {"auth_type", "auth_plugin", "auth_section"}:
            LOG.warning("The login in [%s] is not used, because it has no auth_type, such as password", section)


def _refuse_signs_of_a_login(given: dict[str, set[str]]) -> None:
    for section, names in given.items():
        for name in () if section in _OTHER_LOGINS else names.intersection(_NEED_A_LOGIN):
            raise errors.ConfigurationError(
                f"[{'DEFAULT' if section == 'default' else section}] {name} is set, but nobody would be asked to log "
                "in. Set auth_strategy in [DEFAULT] to http_basic or keystone, or to noauth if anyone who can reach "
                "the API may control every server."
            )
    if CONF.rbac_service_role_elevated_access:
        raise errors.ConfigurationError(
            "rbac_service_role_elevated_access is set, but nobody would be asked to log in. Set auth_strategy."
        )


def _given_options() -> dict[str, set[str]]:
    """The names that files and the environment give a value, by section in lower case.

    oslo.config tells only of options that are registered, and a misplaced one never is.
    """
    given: dict[str, set[str]] = {}
    in_directories = [path for directory in CONF.config_dirs for path in Path(directory).glob("*.conf")]
    for path in (*(Path(name).expanduser() for name in getattr(CONF, "config_file", ())), *in_directories):
        if not path.is_file():
            # A pipe cannot be read twice, so the section alone must count.
            if _KEYSTONE in CONF.list_all_sections():
                given.setdefault(_KEYSTONE, set())
            continue
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(str(path), sections).parse()
        for section, options in sections.items():
            for name in (name for name, values in options.items() if any(values)):
                given.setdefault(section.lower(), set()).add(name)
    for variable, value in os.environ.items():
        section, _, name = variable.lower().removeprefix("os_").partition("__")
        if variable.startswith("OS_") and name and value:
            given.setdefault(section, set()).add(name)
    return given
