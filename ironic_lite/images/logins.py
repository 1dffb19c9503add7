"""Which login the conductor shows to an image server or a registry."""

import base64
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images.reference import Reference

DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


class Login(NamedTuple):
    user: str
    password: str

    def __repr__(self) -> str:
        return f"Login({self.user!r})"

    @property
    def encoded(self) -> str:
        """As HTTP's basic authentication and the container tools' auth.json have it."""
        return base64.b64encode(f"{self.user}:{self.password}".encode()).decode()


def parse_pull_secret(secret: str) -> Login:
    """A secret is user:password, the same in base64, or a token that needs no user."""
    secret = secret.strip()
    if ":" not in secret:
        with suppress(ValueError):
            decoded = base64.b64decode(secret, validate=True).decode().rstrip("\r\n")
            if ":" in decoded and decoded.isprintable():
                secret = decoded
    user, colon, password = secret.partition(":")
    return Login(user, password) if colon else Login("", secret)


def for_image_server(host: str) -> Login | None:
    """The login in [deploy] image_server_user, if it may be shown to this host."""
    options = CONF.deploy
    if options.image_server_auth_strategy != "http_basic":
        return None
    if not (options.image_server_user and options.image_server_password):
        raise errors.ImageError(
            "[deploy] image_server_auth_strategy is http_basic, which needs image_server_user and "
            "image_server_password."
        )
    host, listed = host.lower().strip("[]"), [entry.lower().strip("[]") for entry in options.image_server_auth_hosts]
    if listed:
        is_allowed = any(host.endswith(entry) if entry.startswith(".") else host == entry for entry in listed)
    else:
        is_allowed = options.image_server_auth_permit_unknown_hosts
    return Login(options.image_server_user, options.image_server_password) if is_allowed else None


def for_registry(reference: Reference, pull_secret: str | None) -> Login | None:
    if pull_secret:
        return parse_pull_secret(pull_secret)
    return _from_auth_file(reference) or for_image_server(urlsplit(f"//{reference.registry}").hostname or "")


def _from_auth_file(reference: Reference) -> Login | None:
    """As in the container tools, an entry may name a namespace or a repository, and the closest one wins."""
    entries = {_scope(key): entry for key, entry in _read_auth_file().items()}
    scope = _scope(f"{reference.registry}/{reference.repository}")
    while scope:
        match entries.get(scope):
            case {"auth": str(secret)} if secret:
                return parse_pull_secret(secret)
            case {"username": str(user), "password": str(password)}:
                return Login(user, password)
            case None:
                scope = scope.rpartition("/")[0]
            case _:
                raise errors.ImageError(
                    f'The entry for {scope} in [oci] authentication_config has no "auth". '
                    "Credential helpers are not supported."
                )
    return None


def _scope(key: str) -> str:
    # Docker writes some keys as URLs, whose path is the version of its API.
    host, slash, path = (key.partition("://")[2].partition("/")[0] or key).rstrip("/").lower().partition("/")
    return f"{DOCKER_HUB[0] if host in DOCKER_HUB else host}{slash}{path}"


def _read_auth_file() -> dict[str, Any]:
    if not (name := CONF.oci.authentication_config):
        return {}
    try:
        match json.loads(Path(name).read_text("utf-8-sig")):
            case {"auths": dict(entries)}:
                return entries
    except OSError as error:
        raise errors.ImageError(f"[oci] authentication_config cannot be read: {error.strerror}.") from None
    except ValueError:
        pass
    raise errors.ImageError('[oci] authentication_config must be a JSON object with "auths", as podman login writes.')
