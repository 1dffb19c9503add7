"""The flags with which every command that talks to a BMC is given its login."""

import argparse
import getpass
import os
import sys
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NoReturn

from ironic_lite import errors
from ironic_lite.conf import CONF

PASSWORD_VARIABLE, _KG_KEY_VARIABLE = "IRONIC_LITE_BMC_PASSWORD", "IRONIC_LITE_BMC_KG_KEY"
# The keys of driver_info that change how a BMC is reached, and have no flag of their own.
_MORE_KEYS = {
    "redfish": ("redfish_auth_type", "redfish_tls_minimum_version", "redfish_tls_ciphers"),
    "ipmi": ("ipmi_priv_level", "ipmi_cipher_suite"),
}
_SOURCES = f"--password-stdin, --password-file or {PASSWORD_VARIABLE}"


def _refuse_password(_text: str) -> NoReturn:
    raise argparse.ArgumentTypeError(f"others could read it there; use {_SOURCES}")


def add_arguments(parser: argparse.ArgumentParser, *, needs_user: bool = False) -> None:
    group = parser.add_argument_group("login", f"The password comes from {_SOURCES}, or else from a prompt.")
    without = "" if needs_user else "; without one, there is no login"
    group.add_argument("-u", "--username", required=needs_user, help=f"the user on the BMC{without}")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--password-file", type=Path, metavar="FILE", help="a file whose first line is the password")
    source.add_argument("--password-stdin", action="store_true", help="read it from the first line of standard input")
    group.add_argument("-p", "--password", type=_refuse_password, help=argparse.SUPPRESS)
    keys = ", ".join(key for keys in _MORE_KEYS.values() for key in keys)
    group.add_argument("--driver-info", action="append", default=[], metavar="KEY=VALUE", help=f"one of {keys}")
    trust = group.add_mutually_exclusive_group()
    trust.add_argument("--ca-file", type=Path, metavar="FILE", help="the CA that signed the BMC's certificate")
    trust.add_argument("--insecure", action="store_true", help="trust any certificate")


def _password(options: argparse.Namespace) -> str:
    if options.password_file or options.password_stdin:
        try:
            with nullcontext(sys.stdin) if options.password_stdin else options.password_file.open() as file:
                line = str(file.readline(4096))
            line.encode()
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not text"
            raise errors.Invalid(f"The password cannot be read: {cause}.") from None
        # An unset variable in a script must not cost every BMC a refused login.
        if options.password_stdin and not line.strip():
            raise errors.Invalid("Standard input has no password on its first line.")
        return line.removeprefix("\ufeff").rstrip("\r\n")
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if not sys.stdin.isatty():
        raise errors.Invalid(f"There is no terminal to ask for the password. Use {_SOURCES}.")
    try:
        return getpass.getpass(f"Password of {options.username} on the BMC: ")
    except EOFError:
        raise errors.Invalid("No password was given.") from None


def driver_info(options: argparse.Namespace, protocols: Collection[str]) -> dict[str, dict[str, Any]]:
    """For each protocol, its driver_info without an address. It also makes this process trust --ca-file."""
    infos: dict[str, dict[str, Any]] = {protocol: {} for protocol in protocols}
    allowed = {key: protocol for protocol in protocols for key in _MORE_KEYS[protocol]}
    for pair in options.driver_info:
        key, _, value = pair.partition("=")
        if key not in allowed or not value:
            raise errors.Invalid(f"--driver-info takes KEY=VALUE, with one of: {', '.join(allowed)}.")
        infos[allowed[key]][key] = value
    if "ipmi" in infos and (kg_key := os.environ.get(_KG_KEY_VARIABLE)):
        infos["ipmi"]["ipmi_hex_kg_key"] = kg_key
    if (options.insecure or options.ca_file) and "redfish" not in infos:
        raise errors.Invalid(f"{'--insecure' if options.insecure else '--ca-file'} is only for Redfish.")
    if options.insecure:
        infos["redfish"]["redfish_verify_ca"] = False
    if options.ca_file:
        if not options.ca_file.exists():
            raise errors.Invalid(f"The CA file {options.ca_file} does not exist.")
        # Not in driver_info, where a path must be among those that the service allows.
        CONF.set_override("verify_ca", str(options.ca_file), "redfish")
    if options.username:
        password = _password(options)
        for protocol, info in infos.items():
            info |= {f"{protocol}_username": options.username, f"{protocol}_password": password}
    elif options.password_file or options.password_stdin:
        raise errors.Invalid("A password needs --username.")
    return infos
