"""Checksums as people type them, and as sums files list them."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from ironic_lite import errors

# By the length of the digest, weakest first.
ALGORITHMS = {32: "md5", 64: "sha256", 128: "sha512"}

_TYPED = re.compile(r"(?:(?P<label>[\w-]+)\s*[:=]\s*)?(?P<digest>[0-9a-f]+)")
_GNU_LINE = re.compile(r"\\?(?P<digest>[0-9a-fA-F]{32,128})(?:\s+\*?(?P<name>.+))?")
_BSD_LINE = re.compile(r"(?P<label>[\w-]+) ?\((?P<name>.+)\) ?= ?(?P<digest>[0-9a-fA-F]{32,128})")


class Checksum(NamedTuple):
    algorithm: str
    digest: str


def algorithm_named(name: str | None) -> str | None:
    if not name or not name.strip():
        return None
    if (algorithm := _canonical(name)) not in ALGORITHMS.values():
        raise errors.Invalid(f"Checksum algorithm {name[:20]!r} is not supported; use sha256, sha512 or md5.")
    return algorithm


def parse(text: str, algorithm: str | None = None) -> Checksum:
    match = _TYPED.fullmatch(text.strip().lower())
    if not match or len(match["digest"]) not in ALGORITHMS:
        raise errors.Invalid(
            "The checksum must be an md5, sha256 or sha512 digest (32, 64 or 128 hexadecimal digits), "
            "or the URL of a sums file."
        )
    actual = ALGORITHMS[len(match["digest"])]
    for stated in (algorithm_named(match["label"]), algorithm_named(algorithm)):
        if stated not in (None, actual):
            raise errors.Invalid(f"Algorithm mismatch: {stated} was given, but the checksum is {actual}.")
    return Checksum(actual, match["digest"])


def find(sums: str, path: str, algorithm: str | None = None) -> Checksum:
    """The checksum that a sums file gives for the image at `path`. Errors never quote the file."""
    base = posixpath.basename(path)
    entries = list(_entries(sums))
    named = [(name, found) for name, found in entries if posixpath.basename(name) == base]
    closest = [found for name, found in named if f"/{path}".endswith("/" + name.lstrip("/"))]
    unnamed = [found for name, found in entries if name == "-"]
    candidates = closest or [found for _, found in named] or unnamed
    if not candidates:
        raise errors.Invalid(f"The sums file has no md5, sha256 or sha512 checksum for {base!r}.")
    strongest = max(candidates, key=lambda found: len(found.digest)).algorithm
    wanted = algorithm_named(algorithm) or strongest
    matching = {found for found in candidates if found.algorithm == wanted}
    if not matching:
        raise errors.Invalid(f"Algorithm mismatch: {wanted} was given, but the sums file holds {strongest}.")
    if len(matching) > 1:
        raise errors.Invalid(f"The sums file has several checksums for {base!r}; give the digest itself.")
    return matching.pop()


def _entries(sums: str) -> Iterator[tuple[str, Checksum]]:
    for line in map(str.strip, sums.splitlines()):
        match = _GNU_LINE.fullmatch(line) or _BSD_LINE.fullmatch(line)
        if not match or not (algorithm := ALGORITHMS.get(len(match["digest"]))):
            continue
        # BLAKE2 and SHA-3 digests have the same lengths as ours.
        if _canonical(match.groupdict().get("label", algorithm)) == algorithm:
            name = posixpath.normpath((match["name"] or "-").replace("\\", "/"))
            yield name, Checksum(algorithm, match["digest"].lower())


def _canonical(name: str) -> str:
    return name.strip().lower().replace("sha2-", "sha").replace("-", "")
