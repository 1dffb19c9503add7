"""The name of an image in a container registry."""

import re
from dataclasses import dataclass

from ironic_lite import errors

SCHEME = "oci://"
DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"
# The grammar of the OCI distribution specification.
_PART = r"[a-z0-9]++(?:(?:__|[._]|-++)[a-z0-9]++)*+"
_REFERENCE = re.compile(
    r"(?P<registry>(?:[A-Za-z0-9][A-Za-z0-9.-]*+|\[[0-9A-Fa-f:.]++\])(?::(?P<port>[0-9]{1,5}))?)"
    rf"/(?P<repository>{_PART}(?:/{_PART})*+)"
    r"(?::(?P<tag>[A-Za-z0-9_][A-Za-z0-9._-]{0,127}))?"
    rf"(?:@(?P<digest>{DIGEST}))?"
)
_LONGEST = 1024


@dataclass(frozen=True)
class Reference:
    registry: str
    repository: str
    tag: str
    # If there is one, the tag is only a comment.
    digest: str | None


def is_oci(url: str) -> bool:
    return url.strip().lower().startswith(SCHEME)


def parse(url: str) -> Reference:
    url = url.strip()
    match = _REFERENCE.fullmatch(url, len(SCHEME)) if is_oci(url) and len(url) <= _LONGEST else None
    if not match or not 0 < int(match["port"] or 443) < 65536:
        # The URL is not quoted, since the fault may be a password in it.
        raise errors.Invalid(
            "An image in a registry must have the form oci://HOST/REPOSITORY:TAG or "
            "oci://HOST/REPOSITORY@sha256:DIGEST, with the repository in lower case. "
            "A login belongs in image_pull_secret."
        )
    return Reference(match["registry"].lower(), match["repository"], match["tag"] or "latest", match["digest"])
