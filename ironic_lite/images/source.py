"""Where an image comes from, and what can be checked without fetching it."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import checksums, reference

MAX_URL_LENGTH = 8192
_GLANCE = re.compile(r"(?:glance://)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Source:
    href: str
    checksum: str | None = None
    algorithm: str | None = None
    disk_format: str | None = None
    project: str | None = None  # None is the operator
    trusted: bool = False  # from the service's own configuration, so it may lie outside the file roots
    # These two matter only for an image in a registry.
    pull_secret: str | None = None
    architecture: str | None = None

    def __repr__(self) -> str:
        return redact(str(self.href))

    @property
    def glance_id(self) -> str | None:
        match = _GLANCE.fullmatch(self.href.strip())
        return match[1].lower() if match else None

    @property
    def is_oci(self) -> bool:
        return reference.is_oci(self.href)

    @property
    def fingerprint(self) -> str:
        """The same for every spelling of one image's location, and free of its credentials."""
        return hashlib.sha256((self.glance_id or self.href.strip()).encode()).hexdigest()

    @property
    def sums_url(self) -> str | None:
        return self.checksum.strip() if self.checksum and "://" in self.checksum else None

    @property
    def digest(self) -> checksums.Checksum | None:
        if self.sums_url or not self.checksum or not self.checksum.strip():
            return None
        return checksums.parse(self.checksum, self.algorithm)

    def validate(self, require_checksum: bool) -> None:
        """Raise Invalid for whatever is wrong on the face of it. Uses no network and reads no file."""
        optional = (self.checksum, self.algorithm, self.disk_format)
        if not isinstance(self.href, str) or not all(isinstance(value, str | None) for value in optional):
            raise errors.Invalid("An image's location, checksum, algorithm and format must be strings.")
        checksums.algorithm_named(self.algorithm)
        verifiable = self.digest or self.sums_url
        if self.sums_url:
            self._validate_url(self.sums_url)
        if self.glance_id:
            return
        if self.is_oci:
            reference.parse(self.href)
            return
        self._validate_url(self.href.strip())
        if require_checksum and not verifiable and not is_local(self.href):
            raise errors.Invalid(f"Image {self} needs a checksum: a digest, or the URL of a sums file.")

    def _validate_url(self, url: str) -> None:
        if len(url) > MAX_URL_LENGTH or not url.isprintable():
            raise errors.Invalid(f"An image URL must be at most {MAX_URL_LENGTH} printable characters.")
        if is_local(url):
            local_path(url, self.trusted)
        elif not is_web(url):
            raise errors.Invalid(f"{redact(url)!r} is not an http(s) URL, a file:// or oci:// URL, or a Glance UUID.")


def is_local(url: str) -> bool:
    return url.strip().lower().startswith("file:")


def is_web(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and parts.port != 0 and " " not in (parts.hostname or " ")
    except ValueError:
        return False


def redact(url: str) -> str:
    """The URL without its login and query, either of which can be a credential."""
    url = url.strip()[:MAX_URL_LENGTH]
    if is_local(url):
        return url
    with suppress(errors.Invalid):
        # A valid one has no login, and its "@" comes before a digest.
        reference.parse(url)
        return url
    # A password typed with a bare slash or question mark, or no scheme, makes the URL invalid, but is still secret.
    login = r"(?<=//)[^/?#]*@" if is_web(url) else r"(?:(?<=//)|^(?!.*//.*@)).*@"
    return re.split(r"[?#]", re.sub(login, "", url, count=1))[0]


def local_path(url: str, trusted: bool) -> Path:
    """The one guard between a file:// URL and this machine's files."""
    match = re.fullmatch(r"file:(?://(?:localhost)?)?(/(?!/).*)", url.strip(), re.IGNORECASE)
    if not match or "\0" in (name := unquote(match[1])):
        raise errors.Invalid(f"{url!r} must have the form file:///absolute/path.")
    path = Path(os.path.realpath(name))
    if trusted:
        return path
    roots = [os.path.realpath(root) for root in CONF.conductor.file_url_allowed_paths if root]
    # The cache holds every tenant's images, so it is closed even if a root contains it.
    in_cache = path.is_relative_to(os.path.realpath(CONF.image_cache.directory))
    if in_cache or not any(path.is_relative_to(root) for root in roots):
        raise errors.Invalid(
            f"{url} is outside the directories that [conductor] file_url_allowed_paths opens for images."
        )
    return path
