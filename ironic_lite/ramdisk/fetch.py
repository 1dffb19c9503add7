"""Downloading the ramdisk that OpenStack publishes, or a site's copy of it."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from ironic_lite import errors, redaction
from ironic_lite.ramdisk.files import RamdiskFiles

_SITE = "https://tarballs.opendev.org/openstack"
# By architecture: the files' common beginning.
PUBLISHED = {
    "x86_64": f"{_SITE}/ironic-python-agent/dib/files/ipa-debian-{{release}}",
    "aarch64": f"{_SITE}/ironic-python-agent-builder/dib/files/ipa-debian-arm64-{{release}}",
}
_TIMEOUT = 60
_CHUNK = 2**20
_LARGEST_SUMS_FILE = 4096
_ADVICE = "Check the URL and the proxy. Without internet, give a copy with --url, or use `ironic-lite ramdisk build`."

# Is given a file's name, the bytes that have come, and its size if that is known.
Progress = Callable[[str, int, int | None], None]


def published_url(architecture: str, release: str) -> str:
    return PUBLISHED[architecture].format(release=release if release == "master" else f"stable-{release}")


def fetch(base_url: str, target: RamdiskFiles, progress: Progress) -> None:
    """Neither file is replaced unless both have come whole."""
    base_url = re.sub(r"\.(kernel|initramfs)$", "", base_url)
    wanted = {f"{base_url}.kernel": target.kernel, f"{base_url}.initramfs": target.initramfs}
    with TemporaryDirectory(dir=target.kernel.parent) as directory:
        for url, path in wanted.items():
            try:
                _download(url, Path(directory, path.name), progress)
            except requests.RequestException as error:
                raise errors.Error(redaction.text(f"{url} cannot be downloaded: {error}. {_ADVICE}")) from None
        for path in wanted.values():
            Path(directory, path.name).replace(path)


def _download(url: str, path: Path, progress: Progress) -> None:
    expected, digest = _published_sum(f"{url}.sha256"), hashlib.sha256()
    with requests.get(url, stream=True, timeout=_TIMEOUT) as reply, path.open("wb") as file:
        reply.raise_for_status()
        size = int(reply.headers.get("Content-Length", 0)) or None
        for chunk in reply.iter_content(_CHUNK):
            file.write(chunk)
            digest.update(chunk)
            progress(path.name, file.tell(), size)
    if digest.hexdigest() != expected:
        raise errors.Error(
            redaction.text(f"{url} does not match its SHA-256 sum. It may just have been replaced, so try again.")
        )


def _published_sum(url: str) -> str:
    with requests.get(url, stream=True, timeout=_TIMEOUT) as reply:
        reply.raise_for_status()
        text = next(reply.iter_content(_LARGEST_SUMS_FILE), b"").decode("utf-8-sig", "replace")
    if not (found := re.match(r"\s*([0-9a-fA-F]{64})\b", text)):
        raise errors.Error(redaction.text(f"{url} does not begin with a SHA-256 sum. Make it with sha256sum."))
    return found[1].lower()
