"""Writing files that another program reads at any moment: the operator's web server, TFTP server or dnsmasq."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cachetools

from ironic_lite import errors, images
from ironic_lite.conf import CONF

# Metal3's and Bifrost's web servers give only this directory to BMCs, over TLS.
BMC_DIRECTORY = "redfish"

# By digest, where an image was last put. On another file system than the cache's, this saves copying it again.
_last_placed: cachetools.LRUCache[str, Path] = cachetools.LRUCache(1024)
_last_placed_lock = threading.Lock()
# Nodes that need the same image at once wait for one copy.
_copy_locks = [threading.Lock() for _ in range(64)]


def url() -> str | None:
    """The URL of the operator's web server, if there is one."""
    return (CONF.deploy.http_url or "").rstrip("/") or None


def path() -> Path:
    return Path(CONF.deploy.http_root)


def is_writable(directory: Path) -> bool:
    return directory.is_dir() and os.access(directory, os.W_OK | os.X_OK)


def make_directory(directory: Path) -> None:
    """The mode is set whatever the umask, since the reader is another user."""
    if not directory.is_dir():
        make_directory(directory.parent)
        with suppress(FileExistsError):
            directory.mkdir()
            # The set-group-ID bit may be how the reader gets its access.
            directory.chmod((CONF.pxe.dir_permission or 0o755) | (directory.stat().st_mode & 0o2000))


def hide_listing(directory: Path) -> None:
    """The names below it are secrets, and Metal3's Apache lists any directory that has no index page."""
    write_text(directory / "index.html", "")


def write_text(file: Path, text: str) -> None:
    """A file that has this text already is left alone, since dnsmasq reads a file again at every write."""
    if read_text(file) != text:
        with _replacing(file, CONF.pxe.file_permission) as draft:
            draft.write_text(text)


def read_text(file: Path) -> str | None:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return None


def copy(source: Path, file: Path) -> None:
    with _replacing(file, CONF.pxe.file_permission) as draft:
        shutil.copyfile(source, draft)


def place(image: images.Image, file: Path, mode: int) -> None:
    """The path must name the image's digest, so that a file which is there already has the right content."""
    if file.exists():
        return
    with _copy_locks[hash(image.digest) % len(_copy_locks)]:
        with _last_placed_lock:
            earlier = _last_placed.get(image.digest)
        # Under SELinux a link would keep the cache's label, which a web server may not read.
        cached = None if Path("/sys/fs/selinux/enforce").exists() else image.path
        with _replacing(file, mode) as draft:
            if not any(_link(source, draft) for source in (cached, earlier) if source):
                shutil.copyfile(image.path, draft)
        with _last_placed_lock:
            _last_placed[image.digest] = file


def _link(source: Path, file: Path) -> bool:
    try:
        os.link(source, file)
    except OSError:
        return False
    return True


@contextmanager
def _replacing(file: Path, mode: int) -> Iterator[Path]:
    """A draft that takes the file's place in one step. dnsmasq passes over a name that begins with a dot."""
    draft = file.with_name(f".draft-{secrets.token_hex(8)}")
    try:
        make_directory(file.parent)
        yield draft
        draft.chmod(mode)
        draft.replace(file)
    except OSError as error:
        raise errors.Error(f"Conductor {CONF.host} cannot write {file}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
