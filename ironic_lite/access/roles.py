"""The roles of http_basic's users, from `http_basic_roles_file`."""

import logging
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

from ironic_lite import errors
from ironic_lite.access import files
from ironic_lite.conf import CONF

LOG = logging.getLogger(__name__)

# Each of these includes those after it, as in Keystone. The role "service" stands alone.
_RANKED = ("admin", "manager", "member", "reader")
ROLES = (*_RANKED, "service")
_LONGEST_NAME = 255
_YAML_NULL = "tag:yaml.org,2002:null"


@dataclass(frozen=True)
class Assignment:
    role: str
    # None means system scope.
    project: str | None = None

    @property
    def roles(self) -> tuple[str, ...]:
        """The role, and those that it includes."""
        return _RANKED[_RANKED.index(self.role) :] if self.role in _RANKED else (self.role,)

    def includes(self, role: str) -> bool:
        return role in self.roles or self == SYSTEM_ADMIN


SYSTEM_ADMIN = Assignment("admin")


def assignment_of(user: str) -> Assignment | None:
    """What the user has now. Without a roles file, everyone is an administrator."""
    return roles_file().current().get(user) if CONF.http_basic_roles_file else SYSTEM_ADMIN


class RolesFile:
    """Follows the edits of the file, and keeps the last good one while it is broken."""

    def __init__(self, path: str) -> None:
        self._path, self._lock = path, threading.Lock()
        # What is wrong with the file as it is now.
        self.fault: str | None = None
        try:
            self._text: str | None = files.current_text(path)
            self._assignments = parse(self._text)
        except (OSError, ValueError) as error:
            raise errors.ConfigurationError(f"http_basic_roles_file {path} cannot be used: {error}") from None

    def current(self) -> dict[str, Assignment]:
        try:
            if files.current_text(self._path) == self._text:
                return self._assignments
        except (OSError, ValueError):
            pass
        with self._lock:
            self._read_again()
        return self._assignments

    def _read_again(self) -> None:
        text, fault = None, None
        try:
            text = files.current_text(self._path)
            if text == self._text:
                return
            self._assignments = parse(text)
            LOG.info("The roles in %s have been read again", self._path)
        except (OSError, ValueError) as error:
            fault = f"http_basic_roles_file {self._path} cannot be used, so its last good roles still apply: {error}"
            if fault != self.fault:
                LOG.error("%s", fault)
        self._text, self.fault = text, fault


@cache
def roles_file() -> RolesFile:
    return RolesFile(CONF.http_basic_roles_file)


def parse(text: str) -> dict[str, Assignment]:
    """Raises ValueError. It is strict, because a misspelt or empty `project` would give system scope."""
    return {user: _assignment(user, value) for user, (_, value) in entries(text).items()}


def entries(text: str) -> dict[str, tuple[Any, Any]]:
    """Each user's key and value as YAML nodes, which know their lines, and keep a name such as `no` as text."""
    import yaml

    try:
        document = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"it is not YAML: {' '.join(str(error).split())}") from None
    return _mapping(document, "each line must be like `ada: {role: admin}`") if document else {}


def _assignment(user: str, node: Any) -> Assignment:
    keys = _mapping(node, f"the entry of {user} must be like {{role: member, project: lab}}")
    if unknown := keys.keys() - {"role", "project"}:
        raise _fault(node, f'{user} has the unknown key "{min(unknown)}"; there are only role and project')
    given = {name: _name(value, f"the {name} of {user}") for name, (_, value) in keys.items()}
    if given.get("role") not in ROLES:
        raise _fault(node, f"the role of {user} must be one of {', '.join(ROLES)}")
    return Assignment(**given)


def _mapping(node: Any, expected: str) -> dict[str, tuple[Any, Any]]:
    if node.id != "mapping":
        raise _fault(node, expected)
    found: dict[str, tuple[Any, Any]] = {}
    for key, value in node.value:
        if (name := _name(key, "a name")) in found:
            raise _fault(key, f'"{name}" is given twice')
        found[name] = (key, value)
    return found


def _name(node: Any, subject: str) -> str:
    if node.id != "scalar" or node.tag == _YAML_NULL or not is_name(node.value):
        raise _fault(node, f"{subject} must be printable text of 1 to {_LONGEST_NAME} characters")
    return str(node.value)


def is_name(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_NAME and text.isprintable()


def _fault(node: Any, problem: str) -> ValueError:
    return ValueError(f"line {node.start_mark.line + 1}: {problem}")
