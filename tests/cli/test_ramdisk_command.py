"""`ironic-lite ramdisk`. A whole build needs Debian's mirror, so the lab tests that."""

import hashlib
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from oslo_config import cfg

from ironic_lite.ramdisk import build
from tests.origin import Origin
from tests.service import BIN

FILES = {"kernel": b"a kernel" * 1000, "initramfs": b"a ramdisk" * 300_000}


@pytest.fixture
def origin():
    with Origin() as server:
        for kind, data in FILES.items():
            server.add(f"ipa.{kind}", data)
            server.add(f"ipa.{kind}.sha256", f"{hashlib.sha256(data).hexdigest()}  ipa.{kind}\r\n".encode())
        yield server


@pytest.fixture
def configuration(tmp_path):
    path = tmp_path / "ironic-lite.conf"
    path.write_text(f"# Ask Kim first.\n[DEFAULT]\nstate_path = {tmp_path}/my state\n\n[api]\nport = 7000")
    return path


def run(*arguments):
    done = subprocess.run([BIN / "ironic-lite", "ramdisk", *arguments], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode


def options_in(path):
    sections = {}
    cfg.ConfigParser(str(path), sections).parse()
    return {name: values[-1] for section in sections.values() for name, values in section.items()}


def content_of(url):
    return Path(unquote(urlsplit(url).path)).read_bytes()


def test_what_is_fetched_is_configured_for_its_architecture(origin, configuration):
    assert run("fetch", "--url", origin.url("ipa"), "--config-file", configuration) == 0
    assert run("fetch", "--url", origin.url("ipa.kernel"), "--arch", "aarch64", "--config-file", configuration) == 0
    options = options_in(configuration)
    for option, data in zip(("deploy_kernel", "deploy_ramdisk"), FILES.values(), strict=True):
        by_architecture = cfg.types.Dict()(options[f"{option}_by_arch"])
        assert by_architecture["x86_64"] == options[option] != by_architecture["aarch64"]
        assert {content_of(url) for url in by_architecture.values()} == {data}
    assert options["port"] == "7000"
    assert configuration.read_text().startswith("# Ask Kim first.\n")


@pytest.mark.parametrize("damaged", ["ipa.initramfs", "ipa.initramfs.sha256"])
def test_a_damaged_download_replaces_nothing(origin, tmp_path, damaged):
    assert run("fetch", "--url", origin.url("ipa"), "--output", tmp_path) == 0
    origin.add("ipa.kernel", b"newer")
    origin.add("ipa.kernel.sha256", hashlib.sha256(b"newer").hexdigest().encode())
    origin.add(damaged, b"<html>")
    assert run("fetch", "--url", origin.url("ipa"), "--output", tmp_path) == 1
    assert {path.read_bytes() for path in tmp_path.iterdir()} == set(FILES.values())


def test_a_missing_file_configures_nothing(origin, configuration):
    before = configuration.read_text()
    assert run("fetch", "--url", origin.url("other"), "--config-file", configuration) == 1
    assert configuration.read_text() == before


def test_only_a_public_key_goes_into_a_ramdisk(tmp_path):
    key, form = ed25519.Ed25519PrivateKey.generate(), serialization.Encoding
    public = key.public_key().public_bytes(form.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
    (tmp_path / "id.pub").write_text(f"\ufeff# Kim\r\n{public} kim@laptop\r\n")
    assert build.read_ssh_keys(tmp_path / "id.pub") == [f"{public} kim@laptop"]
    private = key.private_bytes(form.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
    (tmp_path / "id").write_bytes(private)
    for flag in ("--ssh-key", "--ca-certificate"):
        assert run("build", flag, tmp_path / "id", "--output", tmp_path / "out") == 1
    assert not list((tmp_path / "out").iterdir())
