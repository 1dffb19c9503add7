"""Where a rollout's hooks may point. Without a list, any user could make conductors call any address."""

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from ironic_lite import errors
from ironic_lite.conf import CONF

_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str | None:
    # The parser of the library that makes the call, so that the two cannot disagree about the host.
    try:
        parts = parse_url(url)
    except LocationParseError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not parts.host or "\\" in url or " " in url or not url.isprintable():
        return None
    return f"{parts.scheme}://{parts.host}:{parts.port or _DEFAULT_PORTS[parts.scheme]}"


def require_allowed(url: str, name: str) -> None:
    origin = origin_of(url)
    if origin is None:
        raise errors.Invalid(f"{name} must be an http or https URL.")
    if origin not in map(origin_of, CONF.rollouts.allowed_hook_origins):
        raise errors.Invalid(f"{name} points to {origin}, which is not in [rollouts] allowed_hook_origins.")
