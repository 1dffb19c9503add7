"""What an image is, judged by its content, and whether it is safe to hand to qemu-img."""

from pathlib import Path

from ironic_lite import errors
from ironic_lite.conf import CONF

# Formats that are the disk's own bytes, with no container around them.
_PLAIN = ("raw", "gpt", "iso")
_COMPRESSED = {b"\x1f\x8b\x08": "gzip", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bzip2"}


def inspect(path: Path, *, disk: bool, declared: str | None = None) -> tuple[str, int]:
    """The format and virtual size. With `disk`, refuse what is not fit to be written to one."""
    from oslo_utils.imageutils import format_inspector

    size = path.stat().st_size
    with path.open("rb") as file:
        reader = format_inspector.InspectWrapper(file)
        head = reader.read(65536)
        while not reader.formats and reader.read(65536):
            pass
        reader.close()
    found = {inspector.NAME: inspector for inspector in reader.formats or ()}
    if found.keys() == {"iso", "gpt"}:  # an ISO that also boots from a disk
        del found["gpt"]
    name = min(found)
    if disk:
        if not size:
            raise errors.ImageError("The file is empty.")
        for magic, compression in _COMPRESSED.items():
            if head.startswith(magic):
                raise errors.ImageError(f"It is compressed with {compression}; unpack it, or use qcow2.")
    if disk and not CONF.conductor.disable_deep_image_inspection:
        if len(found) > 1:
            raise errors.ImageError(f"It is unsafe: it reads as both {' and '.join(sorted(found))}.")
        _check_format(name, (declared or "").strip().lower())
        try:
            found[name].safety_check()
        except format_inspector.SafetyCheckFailed as error:
            raise errors.ImageError(f"It fails the {name} safety check: {', '.join(error.failures)}.") from None
        except format_inspector.ImageFormatError:
            raise errors.ImageError(f"Its {name} header is damaged or cut short.") from None
    return name, size if name in _PLAIN else found[name].virtual_size


def _check_format(name: str, declared: str) -> None:
    permitted = CONF.conductor.permitted_image_formats
    if name not in permitted and not (name == "gpt" and "raw" in permitted):
        raise errors.ImageError(
            f"Its format is {name}; [conductor] permitted_image_formats allows {', '.join(permitted)}."
        )
    if declared and declared != name and not (declared in ("raw", "ami") and name in _PLAIN):
        raise errors.ImageError(f"It was declared as {declared[:20]!r}, but its content is {name}.")
