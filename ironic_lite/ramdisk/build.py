"""Making a ramdisk from Debian's packages and the agent's release on PyPI.

The agent erases disks. It is only copied here, and never imported or started.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import exceptions, x509
from cryptography.hazmat.primitives import serialization

from ironic_lite import errors
from ironic_lite.ramdisk.files import RamdiskFiles

DEFAULT_AGENT = "13.0.0"
RECIPE = Path(__file__).parent / "recipe"
# Each program that the recipe calls, and the Debian package that has it.
PROGRAMS = {"mmdebstrap": "mmdebstrap", "mksquashfs": "squashfs-tools", "cpio": "cpio", "depmod": "kmod"}
# That of the Debian release in the ramdisk.
_PYTHON = "3.11"
_LOG_LINES = 15


@dataclass(frozen=True)
class Contents:
    agent_version: str = DEFAULT_AGENT
    # What pip installs beside the agent: names, or paths of directories and wheels.
    hardware_managers: Sequence[str] = ()
    packages: Sequence[str] = ()
    ssh_key_files: Sequence[Path] = ()
    ca_files: Sequence[Path] = ()
    # A file of pip constraints.
    constraints: Path | None = None
    mirror: str = ""


def read_ssh_keys(path: Path) -> list[str]:
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    keys = [line for line in lines if line and not line.startswith("#")]
    try:
        for key in keys or [""]:
            serialization.load_ssh_public_key(key.encode())
    except (ValueError, exceptions.UnsupportedAlgorithm):
        raise errors.Invalid(f"{path} is not a file of public SSH keys. Give the one that ends in .pub.") from None
    return keys


def read_certificates(path: Path) -> str:
    """Only the certificates, because the file may hold a private key too."""
    try:
        found = x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError:
        raise errors.Invalid(f"{path} holds no certificate in PEM.") from None
    return "".join(each.public_bytes(serialization.Encoding.PEM).decode() for each in found)


def _require_tools() -> None:
    if os.geteuid() != 0:
        raise errors.Invalid("Building a ramdisk needs root. Run it with sudo, or use `ironic-lite ramdisk fetch`.")
    if missing := [package for program, package in PROGRAMS.items() if not shutil.which(program)]:
        raise errors.Invalid(f"Some programs are missing. On Debian or Ubuntu, run: apt install {' '.join(missing)}")


class Builder:
    """`cache` keeps the Debian tree and the log. `announce` is told of each stage."""

    def __init__(self, contents: Contents, cache: Path, announce: Callable[[str], None]) -> None:
        self._contents, self._cache, self._announce = contents, cache.absolute(), announce
        self._log = self._cache / "build.log"

    def build(self, target: RamdiskFiles) -> None:
        keys = [key for path in self._contents.ssh_key_files for key in read_ssh_keys(path)]
        certificates = "".join(map(read_certificates, self._contents.ca_files))
        _require_tools()
        self._cache.mkdir(parents=True, exist_ok=True)
        self._log.write_text("")
        debian = self._debian_tree()
        with TemporaryDirectory(dir=self._cache) as directory:
            scratch, root = Path(directory), Path(directory, "root")
            self._run("Copying the tree", "cp", "--archive", debian / "root", root)
            site = root / f"usr/local/lib/python{_PYTHON}/dist-packages"
            self._install_agent(site, scratch)
            (root / "root/.ssh").mkdir(mode=0o700)
            (root / "root/.ssh/authorized_keys").write_text("".join(f"{key}\n" for key in keys))
            # The agent's HTTP library has a list of its own.
            for bundle in (root / "etc/ssl/certs/ca-certificates.crt", site / "certifi/cacert.pem"):
                bundle.write_text(f"{bundle.read_text()}\n{certificates}")
            self._run("Packing", "bash", RECIPE / "pack.sh", scratch / "initramfs", root, debian / "kernel")
            shutil.copy(debian / "kernel/vmlinuz", target.kernel)
            shutil.move(scratch / "initramfs", target.initramfs)

    def _debian_tree(self) -> Path:
        arguments = [self._contents.mirror, *sorted(self._contents.packages)]
        key = hashlib.sha256(repr([(RECIPE / "rootfs.sh").read_bytes(), arguments]).encode()).hexdigest()[:16]
        tree = self._cache / f"debian-{key}"
        if not tree.exists():
            with TemporaryDirectory(dir=self._cache) as directory:
                (partial := Path(directory, "tree")).mkdir()
                self._run("Installing Debian's packages", "bash", RECIPE / "rootfs.sh", partial, *arguments)
                partial.rename(tree)
        return tree

    def _install_agent(self, site: Path, scratch: Path) -> None:
        pip, wheels = [sys.executable, "-m", "pip"], scratch / "wheels"
        for number, manager in enumerate(self._contents.hardware_managers):
            # pip builds inside a source directory, so it gets a copy.
            source = shutil.copytree(manager, scratch / f"source-{number}") if Path(manager).is_dir() else manager
            self._run(f"Building {manager}", *pip, "wheel", "--no-deps", "--wheel-dir", wheels, "--", source)
        options: list[str | Path] = ["--target", site, "--no-compile", "--no-warn-conflicts"]
        if f"{sys.version_info.major}.{sys.version_info.minor}" != _PYTHON:
            options += ["--python-version", _PYTHON, "--only-binary", ":all:"]
        if self._contents.constraints:
            options += ["--constraint", self._contents.constraints]
        agent = f"ironic-python-agent=={self._contents.agent_version}"
        self._run("Installing the agent", *pip, "install", *options, agent, *wheels.glob("*.whl"))

    def _run(self, stage: str, *command: str | Path) -> None:
        self._announce(stage)
        with self._log.open("a") as log:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, umask=0o022)
        if done.returncode:
            tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-_LOG_LINES:])
            raise errors.Error(
                f"{stage} failed:\n{tail}\nThe whole log is {self._log}. Mend the cause, and build again."
            )
