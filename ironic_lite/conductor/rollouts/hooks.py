"""Calling a rollout's before_url and after_url."""

import enum
from dataclasses import dataclass
from typing import Any

import requests
import urllib3

from ironic_lite import errors, redaction
from ironic_lite.conf import CONF
from ironic_lite.fleet import hook_origins
from ironic_lite.workers import waiting_for_hardware

# Besides 202, these are what a server, or a proxy in front of it, says when it wants to be asked again.
_NOT_YET = (202, 425, 429, 502, 503, 504)
# Seconds. A hook that needs longer answers "not yet".
_LONGEST_CALL = 60
_LONGEST_RETRY_AFTER = 60
_QUOTED_BYTES = 500


class Kind(enum.Enum):
    YES = enum.auto()
    NOT_YET = enum.auto()
    NO = enum.auto()


@dataclass(frozen=True)
class Answer:
    kind: Kind
    # A sentence, without secrets.
    reason: str = ""
    retry_after: int | None = None


def call(name: str, url: str, body: dict[str, Any], seconds_left: float) -> Answer:
    """A hook that cannot be reached, or is silent, has not said no. It is asked again until the time is up."""
    try:
        # The configuration may have changed since the rollout was made.
        hook_origins.require_allowed(url, name)
    except errors.Invalid as error:
        return Answer(Kind.NO, str(error))
    timeout = min(max(seconds_left, 1), _LONGEST_CALL)
    try:
        with waiting_for_hardware(), requests.Session() as session:
            # A proxy or a .netrc of the conductor's is not for users' URLs.
            session.trust_env, session.verify = False, CONF.rollouts.hook_ca_file or True
            # A redirect could lead to an origin that is not allowed.
            response = session.post(url, json=body, timeout=timeout, allow_redirects=False, stream=True)
            with response:
                return _understand(name, response)
    except requests.exceptions.SSLError:
        return Answer(Kind.NO, f"The TLS certificate of {name} could not be verified. See [rollouts] hook_ca_file.")
    except requests.Timeout:
        return Answer(Kind.NOT_YET, f"{name} did not answer in {timeout:.0f} s.")
    except (OSError, urllib3.exceptions.HTTPError) as error:
        # The error's own text would quote the URL.
        return Answer(Kind.NOT_YET, f"{name} could not be reached ({type(error).__name__}).")


def _understand(name: str, response: requests.Response) -> Answer:
    status = response.status_code
    if 200 <= status < 300 and status not in _NOT_YET:
        return Answer(Kind.YES)
    said = response.raw.read(_QUOTED_BYTES, decode_content=True).decode(errors="replace")
    said = redaction.text(" ".join("".join(char if char.isprintable() else " " for char in said).split()))
    detail = f"(HTTP {status}): {said}" if said else f"(HTTP {status})."
    if status not in _NOT_YET:
        return Answer(Kind.NO, f"{name} refused {detail}")
    asked = response.headers.get("Retry-After", "").strip()
    is_seconds = asked.isascii() and asked.isdigit() and len(asked) < 10
    retry_after = min(int(asked), _LONGEST_RETRY_AFTER) if is_seconds else None
    return Answer(Kind.NOT_YET, f'{name} said "not yet" {detail}', retry_after)
