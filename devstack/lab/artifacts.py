"""Builds what the guests boot, and keeps it until its inputs change."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

RECIPES = Path(__file__).resolve().parent / "recipes"
EXTRAS = RECIPES.parents[2] / "agent-extras"
RAMDISK_SOURCE = RECIPES.parents[2] / "ironic_lite/ramdisk"
FIRST_AGENT_WITH_SERVICING = Version("9.7")
FIRST_AGENT_WITH_CURRENT_LIBRARIES = Version("10")
PACKAGES = (
    *("qemu-system-x86", "qemu-utils", "ovmf", "ipxe", "ipxe-qemu", "openipmi", "dnsmasq-base", "iproute2"),
    *("mmdebstrap", "squashfs-tools", "cpio", "kmod", "fdisk", "dosfstools", "mtools", "xorriso"),
    *("isolinux", "syslinux-common"),  # for virtual media in BIOS mode
    "docker-registry",
    "libdevmapper1.02.1",  # for grub-mkimage
)
# Old agents need netifaces, which has no wheel for Python 3.11.
COMPILER_PACKAGES = ("gcc", "libc6-dev", "python3-dev")


class BuildError(Exception):
    """A recipe failed."""


@dataclass(frozen=True)
class Artifacts:
    kernel: Path
    ramdisk: Path
    esp: Path
    http_root: Path


def install_packages(agent: Version, more: tuple[str, ...] = ()) -> None:
    wanted = PACKAGES + more + (COMPILER_PACKAGES if agent < FIRST_AGENT_WITH_CURRENT_LIBRARIES else ())
    listing = subprocess.check_output(["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n"], text=True)
    missing = [name for name in wanted if f"{name} installed" not in listing.splitlines()]
    if missing:
        print("Installing", *missing, flush=True)
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(
            ["apt-get", "install", "-qq", "--no-install-recommends", *missing],
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
            check=True,
        )


def build(cache: Path, agent: Version) -> Artifacts:
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        debs = _from_recipe(cache / "debs", "debs.sh")
        signed = _from_recipe(cache / "signed", "signed.sh")
        inputs = [debs / "key", signed / "key", RAMDISK_SOURCE / "recipe/initramfs.sh", RECIPES / "image-init"]
        image = _from_recipe(cache / "image", "image.sh", [debs, signed], inputs)
        ramdisk = _build_ramdisk(cache, agent)
    return Artifacts(
        ramdisk / "agent-x86_64.kernel", ramdisk / "agent-x86_64.initramfs", image / "esp.img", image / "http"
    )


def _build_ramdisk(cache: Path, agent: Version) -> Path:
    out, inputs = cache / f"agent-{agent}", [*_files(RAMDISK_SOURCE, "*.py"), *_files(RAMDISK_SOURCE / "recipe", "*")]
    command: list[str | Path] = [Path(sys.executable).with_name("ironic-lite"), "ramdisk", "build", f"--agent={agent}"]
    command += ["--output", out, "--cache", cache / "ramdisk"]
    if agent < FIRST_AGENT_WITH_CURRENT_LIBRARIES:
        inputs.append(RECIPES / "old-agent.txt")
        command += ["--constraints", RECIPES / "old-agent.txt"]
    if agent >= FIRST_AGENT_WITH_SERVICING:
        inputs += [EXTRAS / "pyproject.toml", *_files(EXTRAS / "ironic_lite_agent_extras", "*.py")]
        command += ["--hardware-manager", EXTRAS]
    return _cached(out, command, inputs)


def _from_recipe(out: Path, recipe: str, arguments: Sequence[Path] = (), inputs: Sequence[Path] = ()) -> Path:
    return _cached(out, [RECIPES / recipe, out, *arguments], [RECIPES / recipe, *inputs])


def _files(directory: Path, pattern: str) -> list[Path]:
    return sorted(path for path in directory.rglob(pattern) if path.is_file())


def _cached(out: Path, command: Sequence[str | Path], inputs: Sequence[Path]) -> Path:
    """Run a command that fills `out`, unless that was built from the same inputs."""
    key = hashlib.sha256(b"\0".join(path.read_bytes() for path in inputs)).hexdigest()
    stamp = out / "key"
    if stamp.exists() and stamp.read_text() == key:
        return out
    log = out.with_name(f"{out.name}.log")
    print(f"Building {out.name} (log: {log})", flush=True)
    if out.exists():
        shutil.rmtree(out)
    out.mkdir()
    with log.open("w") as output:
        done = subprocess.run(command, stdout=output, stderr=subprocess.STDOUT)
    if done.returncode:
        raise BuildError("\n".join([f"Building {out.name} failed:", *log.read_text().splitlines()[-20:]]))
    stamp.write_text(key)
    return out
