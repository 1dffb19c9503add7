"""Local files, and the formats that a disk image may have."""

import gzip
import os
import subprocess

import pytest

from ironic_lite import errors
from ironic_lite.images import Source
from tests import programs
from tests.images import test_image_cache
from tests.images.test_image_cache import DATA, MIB, OTHER, SHA256

site = test_image_cache.site


@pytest.fixture
def root(site):
    (site.directory / "images").mkdir()
    return site.directory / "images"


def write(root, data, name="my os.img"):
    (root / name).write_bytes(data)
    return (root / name).as_uri()


def qemu_image(root, *options):
    programs.require("qemu-img")
    subprocess.run(["qemu-img", "create", "-q", *options, "made", "64M"], cwd=root, check=True)
    return (root / "made").as_uri()


def test_a_changed_file_is_seen_at_once(site, root):
    source = Source(write(root, DATA))
    source.validate(require_checksum=True)
    first = site.get(source)
    write(root, OTHER + b"more")
    assert site.cache.request(source, disk=True).wait(60).path.read_bytes() == OTHER + b"more"
    assert first.path.read_bytes() == DATA


def test_local_checksums(site, root):
    url = write(root, DATA)
    assert "mismatch" in site.refusal(Source(url, "0" * 64))
    assert site.read(Source(url, write(root, f"{SHA256}  my os.img".encode(), "SUMS"))) == DATA


def test_only_files_under_the_roots_are_read(site, root):
    outside = write(site.directory, DATA, "secret")
    (root / "link").symlink_to(site.directory / "secret")
    (root / "up").symlink_to(site.directory)
    sibling = write(site.directory, DATA, "images-private")
    escapes = [f"{root.as_uri()}/{name}" for name in ("link", "up/secret", "../secret", "%2e%2e/secret")]
    for source in (*map(Source, [outside, sibling, *escapes]), Source(write(root, DATA), outside)):
        with pytest.raises(errors.Invalid, match="file_url_allowed_paths"):
            source.validate(require_checksum=False)
        assert "file_url_allowed_paths" in site.refusal(source)
    assert site.read(Source(outside, trusted=True)) == DATA


def test_only_regular_files_are_read(site, root):
    os.mkfifo(root / "pipe")
    for path in (root / "pipe", root):
        assert "not a regular file" in site.refusal(Source(path.as_uri()))
    assert "No such file" in site.refusal(Source((root / "missing").as_uri()))


def test_formats_and_virtual_sizes(site, root):
    table = bytes(446) + bytes([0x80, 0, 0, 0, 0x83]) + bytes(59) + b"\x55\xaa"
    hybrid = table + bytes(32768 - 512) + b"\x01CD001"
    for head, declared, name in [(b"", None, "raw"), (table, "raw", "gpt"), (hybrid, "iso", "iso")]:
        image = site.get(Source(write(root, head.ljust(MIB, b"\0"), name), disk_format=declared))
        assert (image.format, image.virtual_size) == (name, MIB)
    image = site.get(Source(qemu_image(root, "-f", "qcow2"), disk_format="QCOW2"))
    assert (image.format, image.virtual_size) == ("qcow2", 64 * MIB)


@pytest.mark.parametrize(
    ("options", "declared", "cause"),
    [
        ("-f qcow2 -u -b base -F raw", None, "backing_file"),
        ("-f qcow2 -o data_file=data", None, "data_file"),
        ("-f vmdk", None, "permitted_image_formats"),
        ("-f qed", None, "permitted_image_formats"),
        ("-f qcow2", "raw", "declared as 'raw', but its content is qcow2"),
        ("-f raw", "qcow2", "declared as 'qcow2', but its content is raw"),
    ],
)
def test_unfit_disk_images_are_refused_even_once_cached(site, root, options, declared, cause):
    source = Source(qemu_image(root, *options.split()), disk_format=declared)
    assert cause in site.refusal(source)
    site.get(source, disk=False)
    assert cause in site.refusal(source)


def test_empty_compressed_and_two_faced_files_are_no_disk_images(site, root):
    qemu_image(root, "-f", "qcow2")
    two_faced = bytearray((root / "made").read_bytes())
    two_faced[32768:32774] = b"\x01CD001"
    for data, cause in [(b"", "empty"), (gzip.compress(DATA), "gzip"), (two_faced, "both iso and qcow2")]:
        source = Source(write(root, data))
        assert cause in site.refusal(source)
        assert site.read(source, disk=False) == data
