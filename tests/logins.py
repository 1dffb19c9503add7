"""A service whose users log in by password, with roles from a file."""

import json
import os
import subprocess

import bcrypt

from tests.service import BIN, Api

PASSWORD = "correct horse"
_HASH = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()


class Logins:
    """`options` are for the service's DEFAULT group. The user root is a system administrator."""

    def __init__(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        self.users_file, self.roles_file = directory / "users", directory / "roles.yaml"
        self.options = {
            "auth_strategy": "http_basic",
            "http_basic_auth_user_file": self.users_file,
            "http_basic_roles_file": self.roles_file,
        }
        self._users = {}
        self.set("root", "admin")

    def set(self, name, role, project=None):
        """Add or change a user. One whose role is None has only a password."""
        self._users[name] = role and {"role": role} | ({"project": project} if project else {})
        self.write()
        return name

    def remove(self, name):
        del self._users[name]
        self.write()

    def write(self):
        _replace(self.users_file, "".join(f"{name}:{_HASH}\n" for name in self._users))
        _replace(self.roles_file, "".join(f"{name}: {json.dumps(has)}\n" for name, has in self._users.items() if has))


def _replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def by_password(service, name, password=PASSWORD):
    api = Api(service.url)
    api.session.auth = (name, password)
    return api


def by_token(service, token):
    api = Api(service.url)
    api.session.headers["X-Auth-Token"] = token
    return api


def with_new_token(service, maker, **body):
    return by_token(service, maker.post("/tokens", {"name": "test", **body})["token"])


def run(*command, stdin="", **variables):
    """One of the installed programs, with no login from the environment but the given one."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OS_")} | variables
    return subprocess.run([BIN / command[0], *command[1:]], input=stdin, env=env, capture_output=True, text=True)
