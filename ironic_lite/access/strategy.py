"""Which kind of login is in force. A login that is half configured never means that nobody is asked."""

import logging
from functools import cache
from typing import Literal

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.given_options import files, given_options

LOG = logging.getLogger(__name__)

Strategy = Literal["noauth", "http_basic", "keystone"]

_KEYSTONE = "keystone_authtoken"
# Options, in any section, that have a meaning only if callers log in.
_NEED_A_LOGIN = ("auth_strategy", "http_basic_auth_user_file", "http_basic_roles_file", "policy_file", "policy_dirs")
# These sections are about the login of the service itself, to others.
_CLIENT_SECTIONS = ("glance", "neutron", "nova")
_OTHER_LOGINS = (
    *_CLIENT_SECTIONS,
    "cinder",
    "swift",
    "inspector",
    "json_rpc",
    "ironic_networking_json_rpc",
    "service_catalog",
)


@cache
def current() -> Strategy | None:
    """None if nobody has chosen one. Upstream's default is Keystone, so its users often fill in only that section."""
    chosen: Strategy | None = CONF.auth_strategy
    return chosen or ("keystone" if _KEYSTONE in _given_options() else None)


def check_configuration() -> None:
    given = _given_options()
    if current() is None:
        _refuse_signs_of_a_login(given)
    elif "http_basic_roles_file" in given.get("DEFAULT", ()) and current() != "http_basic":
        raise errors.ConfigurationError(
            f"http_basic_roles_file is set, but its roles would not apply, because the login is {current()}. "
            "Set auth_strategy to http_basic, or remove the option."
        )
    if current() != "http_basic" and "http_basic_auth_user_file" in given.get("DEFAULT", ()):
        LOG.warning("http_basic_auth_user_file has no effect, because the login is %s", current())
    if current() != "keystone" and _KEYSTONE in given:
        LOG.warning("[%s] has no effect, because auth_strategy is %s", _KEYSTONE, current())
    _check_policy_file()
    if current() is None and (CONF.api.public_endpoint or CONF.oslo_middleware.enable_proxy_headers_parsing):
        LOG.warning("The API is behind a proxy, but asks nobody to log in. Set auth_strategy, to noauth if that is so")
    for section in _CLIENT_SECTIONS:
        names = given.get(section, set())
        if names & {"auth_url", "username", "password"} and not names & {"auth_type", "auth_plugin", "auth_section"}:
            LOG.warning("The login in [%s] is not used, because it has no auth_type, such as password", section)


def _check_policy_file() -> None:
    """oslo.policy passes over a missing file in silence, and the defaults may allow more than the file does."""
    for option in given_options():
        if option.label != "[oslo_policy] policy_file" or not option.value:
            continue
        if current() == "noauth":
            LOG.warning("[oslo_policy] policy_file has no effect, because auth_strategy is noauth")
        elif "$" not in option.value and not CONF.find_file(option.value):
            LOG.warning("[oslo_policy] policy_file names no file that exists, so the default rules apply")


def _refuse_signs_of_a_login(given: dict[str, set[str]]) -> None:
    for section, names in given.items():
        for name in () if section in _OTHER_LOGINS else names.intersection(_NEED_A_LOGIN):
            raise errors.ConfigurationError(
                f"[{section}] {name} is set, but nobody would be asked to log "
                "in. Set auth_strategy in [DEFAULT] to http_basic or keystone, or to noauth if anyone who can reach "
                "the API may control every server."
            )
    if CONF.rbac_service_role_elevated_access:
        raise errors.ConfigurationError(
            "rbac_service_role_elevated_access is set, but nobody would be asked to log in. Set auth_strategy."
        )


def _given_options() -> dict[str, set[str]]:
    """The names that have a value, by section."""
    names: dict[str, set[str]] = {}
    for option in given_options():
        if option.value:
            names.setdefault(option.section, set()).add(option.name)
    # The options in a pipe are not among them, so there the section alone must count.
    if not all(path.is_file() for path in files()) and _KEYSTONE in CONF.list_all_sections():
        names.setdefault(_KEYSTONE, set())
    return names
