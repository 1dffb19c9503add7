"""Getting each answer: from its flag, from the operator, or from its default."""

import argparse
import ipaddress
import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ironic_lite import errors
from ironic_lite.cli import logins
from ironic_lite.cli.init import answers, defaults
from ironic_lite.cli.init.answers import METADATA, NONE, Answers

T = TypeVar("T")

DEFAULT_PORT = 6385
_DHCP_CHOICES = """
How do servers get an address when they boot?
  proxy       from your DHCP server, which needs no change (IPv4 only)
  FIRST,LAST  from ironic-lite, out of this range
  none        ironic-lite runs no DHCP server: you set up network boot, or use virtual media"""
_ERASE_CHOICES = """
What is erased on a server before it is given to somebody?
  metadata    the partition tables and file system headers. This takes seconds, but the data can be recovered.
  full        every disk as a whole. This can take hours."""


class Questions:
    """`before` holds the answers of an earlier run, which are the defaults of this one."""

    def __init__(self, options: argparse.Namespace, before: Answers, users: set[str]) -> None:
        self._options, self._before, self._users = options, before, users

    def ask(self) -> Answers:
        before = self._before
        result = self._network()
        port = self._options.port or before.port or DEFAULT_PORT
        erase = self._answer("erase", "Erase", answers.erase, lambda: before.erase or METADATA, _ERASE_CHOICES)
        admin = self._answer("admin", "Name of the administrator", logins.user_name, lambda: before.admin or "admin")
        return replace(result, port=port, erase=erase, admin=admin, password=self._password(admin))

    def _network(self) -> Answers:
        candidates = defaults.candidate_addresses()
        listing = "".join(f"\n  {each.interface:12}{each.address}" for each in candidates)
        address = self._answer(
            "address",
            "This host's address on the network that servers boot from",
            answers.address,
            lambda: self._before.address or (str(candidates[0].address.ip) if candidates else "127.0.0.1"),
            f"This host has these addresses:{listing}" if listing else "This host has no address but loopback.",
        )
        # The answers about another network are no defaults for this one.
        before = self._before if self._before.address == address else Answers()
        dhcp = self._answer(
            "dhcp",
            "DHCP",
            partial(answers.dhcp, own_address=address),
            lambda: before.dhcp or defaults.dhcp(address, is_confirmed=not self._options.yes),
            _DHCP_CHOICES,
        )
        result = Answers(address=address, dhcp=dhcp)
        if result.has_range and ipaddress.ip_address(address).version == 4:
            read = partial(answers.gateway, own_address=address)
            gateway = self._answer("gateway", "The servers' gateway", read, lambda: before.gateway or NONE)
            result = replace(result, gateway=gateway)
        elif self._options.gateway:
            raise errors.Invalid(
                "--gateway needs an IPv4 range in --dhcp. Else your router tells servers their gateway."
            )
        if result.has_range:
            read = partial(answers.dns_servers, own_address=address)
            servers = self._answer("dns_servers", "The servers' name servers", read, lambda: before.dns_servers or NONE)
            result = replace(result, dns_servers=servers)
        elif self._options.dns_servers:
            raise errors.Invalid("--dns-servers needs a range in --dhcp. Else your DHCP server names them.")
        return result

    def _password(self, admin: str) -> str:
        known = self._before.password if admin == self._before.admin else None
        if known and not self._options.password_stdin:
            return known
        if self._options.yes and not self._options.password_stdin:
            if admin in self._users:
                raise errors.Invalid(f"clouds.yaml lacks the password that {admin} has. Give it with --password-stdin.")
            return secrets.token_urlsafe(18)
        try:
            return logins.read_new_password().decode()
        except UnicodeDecodeError:
            raise errors.Invalid("The password must be text in UTF-8.") from None

    def _answer(
        self, flag: str, question: str, read: Callable[[str], T], default: Callable[[], str], intro: str = ""
    ) -> T:
        given = getattr(self._options, flag)
        if given is not None or self._options.yes:
            try:
                return read(default() if given is None else given)
            except argparse.ArgumentTypeError as error:
                raise errors.Invalid(f"--{flag.replace('_', '-')}: {error}.") from None
        suggestion = default()
        print(intro)
        while True:
            try:
                return read(input(f"{question} [{suggestion}]: ").strip() or suggestion)
            except argparse.ArgumentTypeError as error:
                print(f"Try again: {error}.")
