"""Reading a set-up that is there, and writing one. A key is never replaced."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bcrypt
import yaml
from cryptography.fernet import Fernet

from ironic_lite import errors
from ironic_lite.access import editing, passwords, roles
from ironic_lite.cli import logins
from ironic_lite.cli.config_file import ConfigFile
from ironic_lite.cli.init import certificate, templates
from ironic_lite.cli.init.answers import FULL, METADATA, NONE, PROXY, Answers
from ironic_lite.cli.init.layout import Layout
from ironic_lite.client.connection import DEFAULT_CLOUD


@dataclass(frozen=True)
class File:
    path: Path
    text: str
    private: bool = True


class Installation:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._is_new = not layout.configuration.exists()
        text = templates.CONFIGURATION.format(**vars(layout)) if self._is_new else editing.read(layout.configuration)
        self._options = ConfigFile(text, layout.configuration)
        self._require_our_files()
        self._clouds = self._read_clouds()

    def earlier_answers(self) -> Answers:
        if self._is_new:
            return Answers()
        get, login = self._options.get, self._clouds["clouds"].get(DEFAULT_CLOUD, {}).get("auth", {})
        runs_dnsmasq = get("dhcp", "dhcp_provider") == "dnsmasq"
        is_proxy = (get("dhcp", "proxy") or "").lower() == "true"
        port, admin, password = get("api", "port") or "", login.get("username"), login.get("password")
        # `ironic-lite user set` may have changed the password since, and that must not be undone.
        stored = self._hashes().get(admin)
        if stored and not (isinstance(password, str) and _matches(password, stored)):
            password = None
        return Answers(
            address=get("DEFAULT", "my_ip") or "",
            port=int(port) if port.isdecimal() else None,
            dhcp=NONE if not runs_dnsmasq else PROXY if is_proxy else get("dhcp", "dhcp_range"),
            gateway=get("dhcp", "router"),
            dns_servers=get("dhcp", "dns_servers"),
            erase=METADATA if get("deploy", "erase_devices_priority") == "0" else FULL,
            admin=admin,
            password=password,
        )

    def users(self) -> set[str]:
        return set(self._hashes())

    def files(self, chosen: Answers, program: Path) -> list[File]:
        """The configuration comes last, so a run that is cut short leaves none that names missing files."""
        layout = self._layout
        assert chosen.admin and chosen.password
        tls_key = editing.read(layout.tls_key) if layout.tls_key.exists() else certificate.new_key()
        is_issued = certificate.needs_issuing(layout.certificate, layout.tls_key, chosen.address)
        return [
            *([] if layout.secret_key.exists() else [File(layout.secret_key, f"{Fernet.generate_key().decode()}\n")]),
            *([] if layout.tls_key.exists() else [File(layout.tls_key, tls_key)]),
            *([File(layout.certificate, certificate.issue(tls_key, chosen.address), False)] if is_issued else []),
            File(layout.roles, self._roles(chosen.admin)),
            File(layout.passwords, self._passwords(chosen.admin, chosen.password)),
            File(layout.clouds, self._clouds_text(chosen)),
            File(layout.unit, self._unit(chosen, program), private=False),
            File(layout.configuration, self._configuration(chosen)),
        ]

    def _require_our_files(self) -> None:
        layout = self._layout
        for section, name, value in (
            ("DEFAULT", "auth_strategy", "http_basic"),
            ("DEFAULT", "http_basic_auth_user_file", layout.passwords),
            ("DEFAULT", "http_basic_roles_file", layout.roles),
            ("DEFAULT", "secret_key_file", layout.secret_key),
            ("api", "cert_file", layout.certificate),
            ("api", "key_file", layout.tls_key),
        ):
            if self._options.get(section, name) != str(value):
                raise errors.Invalid(
                    f"{layout.configuration} is not as `ironic-lite init` wrote it: its {name} is not {value}. "
                    "Edit that file yourself, or give another directory with --dir."
                )
        if not self._is_new and not layout.secret_key.exists() and any(layout.state.glob("*.db")):
            raise errors.Invalid(
                f"{layout.secret_key} is missing, and a new key could not read what is stored in {layout.state}. "
                "Put your copy of the key back. To begin anew, move that directory away."
            )

    def _read_clouds(self) -> dict[str, Any]:
        path = self._layout.clouds
        if not path.exists():
            return {"clouds": {}}
        try:
            document: dict[str, Any] = yaml.safe_load(path.read_bytes())
            if isinstance(document["clouds"][DEFAULT_CLOUD]["auth"], dict):
                return document
        except (yaml.YAMLError, KeyError, TypeError):
            pass
        raise errors.Invalid(f"{path} was not written by `ironic-lite init`. Move it away, or give another --dir.")

    def _hashes(self) -> dict[str, bytes]:
        try:
            return passwords.parse(editing.read(self._layout.passwords))
        except ValueError as error:
            raise errors.Invalid(f"Mend {self._layout.passwords} first: {error}.") from None

    def _roles(self, admin: str) -> str:
        text = editing.read(self._layout.roles)
        try:
            is_admin = roles.parse(text).get(admin) == roles.SYSTEM_ADMIN
        except ValueError as error:
            raise errors.Invalid(f"Mend {self._layout.roles} first: {error}.") from None
        return text if is_admin else editing.with_assignment(text, admin, roles.SYSTEM_ADMIN)

    def _passwords(self, admin: str, password: str) -> str:
        text, stored = editing.read(self._layout.passwords), self._hashes().get(admin)
        if stored and _matches(password, stored):
            return text
        return editing.with_password(text, admin, logins.hash_of(password.encode()))

    def _clouds_text(self, chosen: Answers) -> str:
        clouds = self._clouds["clouds"]
        login = {"endpoint": chosen.api_url, "username": chosen.admin, "password": chosen.password}
        cloud = {"auth_type": "http_basic", "cacert": str(self._layout.certificate)} | clouds.get(DEFAULT_CLOUD, {})
        if cloud.get("auth") == login:
            return editing.read(self._layout.clouds)
        document = self._clouds | {"clouds": clouds | {DEFAULT_CLOUD: cloud | {"auth": login}}}
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)

    def _unit(self, chosen: Answers, program: Path) -> str:
        layout = self._layout
        owner = layout.configuration.stat().st_uid if layout.configuration.exists() else os.geteuid()
        try:
            user = pwd.getpwuid(owner).pw_name
        except KeyError:
            user = str(owner)
        rights = templates.RIGHTS_OF_DNSMASQ if chosen.dhcp != NONE and owner != 0 else ""
        return templates.UNIT.format(program=program, user=user, rights=rights, **vars(layout))

    def _configuration(self, chosen: Answers) -> str:
        options, before = self._options, self.earlier_answers()
        if chosen.address != before.address:
            options.set("DEFAULT", "my_ip", chosen.address)
            # The operator may have opened the API on another address.
            if options.get("api", "host_ip") in (before.address, "", None):
                options.set("api", "host_ip", chosen.address)
        options.set("api", "port", str(chosen.port))
        if chosen.dhcp != before.dhcp:
            options.set("dhcp", "dhcp_provider", "none" if chosen.dhcp == NONE else "dnsmasq")
            options.set("dhcp", "proxy", "true" if chosen.dhcp == PROXY else None)
            options.set("dhcp", "dhcp_range", chosen.dhcp if chosen.has_range else None)
        options.set("dhcp", "router", None if chosen.gateway == NONE else chosen.gateway)
        options.set("dhcp", "dns_servers", None if chosen.dns_servers == NONE else chosen.dns_servers)
        if chosen.erase != before.erase:
            options.set("deploy", "erase_devices_priority", "0" if chosen.erase == METADATA else None)
        return str(options)


def _matches(password: str, hashed: bytes) -> bool:
    return bcrypt.checkpw(password.encode()[: passwords.LONGEST_PASSWORD], hashed)
