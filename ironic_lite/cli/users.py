"""`ironic-lite user`: add, change, remove and list the users of http_basic, while the service runs or not."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from ironic_lite import db, errors
from ironic_lite.access import editing, passwords, roles
from ironic_lite.cli import logins, output
from ironic_lite.cli.files import replace_text
from ironic_lite.conf import CONF
from ironic_lite.db.tables.access import tokens
from ironic_lite.runtime import process

T = TypeVar("T")

_MODE = 0o640


class _Files:
    """The password file and the roles file, as they are now."""

    def __init__(self) -> None:
        self._passwords = Path(CONF.http_basic_auth_user_file)
        self._roles = Path(CONF.http_basic_roles_file) if CONF.http_basic_roles_file else None
        self.has_roles = self._roles is not None
        self.hashes = _parsed(self._passwords, passwords.parse)
        self.assignments = _parsed(self._roles, roles.parse) if self._roles else {}

    def require(self, user: str) -> None:
        if user not in self.hashes and user not in self.assignments:
            raise errors.NotFound(f"There is no user {user}.")

    def set_password(self, user: str, hashed: str | None) -> None:
        text = editing.with_password(editing.read(self._passwords), user, hashed)
        replace_text(self._passwords, text, mode_if_new=_MODE)

    def set_assignment(self, user: str, assignment: roles.Assignment | None) -> None:
        if self._roles:
            text = editing.with_assignment(editing.read(self._roles), user, assignment)
            replace_text(self._roles, text, mode_if_new=_MODE)
        elif assignment not in (None, roles.SYSTEM_ADMIN):
            raise errors.ConfigurationError(
                "Roles and projects need [DEFAULT] http_basic_roles_file. Without it, every user is an administrator."
            )


def _parsed(path: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(editing.read(path))
    except ValueError as error:
        raise errors.ConfigurationError(f"Mend {path} first: {error}.") from None


def _add(files: _Files, options: argparse.Namespace) -> None:
    if options.name in files.hashes:
        raise errors.Conflict(f"The user {options.name} exists already. `ironic-lite user set` changes a user.")
    if files.has_roles and not options.role:
        raise errors.Invalid(f"Give --role, which is one of {', '.join(roles.ROLES)}.")
    # The password comes last, so that the user cannot log in before the role is right.
    files.set_assignment(options.name, roles.Assignment(options.role or "admin", options.project))
    files.set_password(options.name, options.hashed)
    print(f"Added {options.name}.")


def _set(files: _Files, options: argparse.Namespace) -> None:
    files.require(options.name)
    if not (options.role or options.project or options.system or options.hashed):
        raise errors.Invalid("Give --role, --project, --system or --password.")
    if options.role or options.project or options.system:
        before = files.assignments.get(options.name) if files.has_roles else roles.SYSTEM_ADMIN
        if not (role := options.role or (before and before.role)):
            raise errors.Invalid(f"The user {options.name} has no role yet. Give --role.")
        project = None if options.system else options.project or (before.project if before else None)
        files.set_assignment(options.name, roles.Assignment(role, project))
    if options.hashed:
        files.set_password(options.name, options.hashed)
    print(f"Changed {options.name}.")


def _remove(files: _Files, options: argparse.Namespace) -> None:
    files.require(options.name)
    if files.hashes.keys() == {options.name}:
        raise errors.Conflict(f"{options.name} is the last user, and the service needs one. Add another first.")
    files.set_password(options.name, None)
    files.set_assignment(options.name, None)
    print(f"Removed {options.name}.")
    print(f"Tokens deleted: {_delete_tokens(options.name)}.")


def _delete_tokens(user: str) -> int:
    """They no longer work. But they would work again if somebody else were given the name."""
    url = sa.make_url(CONF.database.connection)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        return 0
    with db.reading() as connection:
        if not sa.inspect(connection).has_table(tokens.name):
            return 0
    return db.execute(tokens.delete().where(tokens.c.user == user)).rowcount


def _list(files: _Files, _options: argparse.Namespace) -> None:
    rows = []
    for user in sorted(files.hashes.keys() | files.assignments.keys()):
        assignment = files.assignments.get(user) if files.has_roles else roles.SYSTEM_ADMIN
        scope = "-" if not assignment else f"project {assignment.project}" if assignment.project else "system"
        note = "" if user in files.hashes else " (has no password)"
        rows.append({"user": user, "role": assignment.role if assignment else "none", "scope": scope + note})
    output.print_table(output.Table(("user", "role", "scope"), rows))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ironic-lite user",
        description="Edit the users of http_basic. A running service follows at once. "
        "A password is asked for, or read from standard input.",
    )
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, run, summary in (
        ("add", _add, "add a user"),
        ("set", _set, "change a user's role, project or password"),
        ("remove", _remove, "remove a user and the user's tokens"),
        ("list", _list, "list the users"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run, password=name == "add")
        for option in ("--config-file", "--config-dir"):
            command.add_argument(option, action="append", default=[], metavar="PATH", help="as for the service")
        if name != "list":
            command.add_argument("name", type=logins.user_name)
        if name in ("add", "set"):
            command.add_argument("--role", choices=roles.ROLES)
            scope = command.add_mutually_exclusive_group()
            scope.add_argument("--project", type=logins.name, help="confine the user to this project's nodes")
        if name == "set":
            scope.add_argument("--system", action="store_true", help="give the user system scope")
            command.add_argument("--password", action="store_true", help="set a new password")
    return parser


def main(arguments: Sequence[str]) -> None:
    options = _parser().parse_args(arguments)
    configuration = [f"--config-file={path}" for path in options.config_file]
    configuration += [f"--config-dir={path}" for path in options.config_dir]
    with process.clear_errors():
        process.read_options(configuration, "ironic-lite")
        if CONF.auth_strategy != "http_basic":
            raise errors.ConfigurationError("auth_strategy is not http_basic. Give the service's --config-file.")
        # Asked before the lock is taken, so that a slow typist holds up nobody.
        options.hashed = logins.hash_of(logins.read_new_password()) if options.password else None
        with editing.one_at_a_time(Path(CONF.http_basic_auth_user_file)):
            options.run(_Files(), options)
