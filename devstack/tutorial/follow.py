"""Follow doc/tutorial.md word for word, from the built wheel to a login on an emulated server. See doc/lab.md."""

import argparse
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import artifacts
import page
from metal import WORKSPACE, interrupt, print_tails
from packaging.version import Version
from premises import IMAGE_HOST, NETWORKS, Premises
from reader import Outside, Reader
from testbed import PROGRAMS, LabError

from ironic_lite.ramdisk.build import DEFAULT_AGENT

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
PACKAGES = ("openssh-client", "openssl")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=NETWORKS, help="follow it on this one only (default: on each)")
    parser.add_argument(
        "--fetch-ramdisk", action="store_true", help="save time: fetch the lab's ramdisk in place of `ramdisk build`"
    )
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("the lab needs root, for its network namespace and its packages")
    return arguments


def install_wheel(directory: Path, log: Path) -> Path:
    """The result is the directory of the installed commands."""
    source, environment = directory / "source", directory / "venv"
    # setuptools builds inside the tree, and would pack what an earlier build has left there.
    shutil.copytree(CHECKOUT / "ironic_lite", source / "ironic_lite", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    run_logged(log, PROGRAMS / "uv", "build", "--wheel", "--out-dir", directory, source)
    run_logged(log, PROGRAMS / "uv", "venv", "--seed", "--python", sys.executable, environment)
    run_logged(log, PROGRAMS / "uv", "pip", "install", "--python", environment, *directory.glob("*.whl"))
    return environment / "bin"


def run_logged(log: Path, *command: str | Path) -> None:
    with log.open("a") as output:
        if subprocess.run(command, stdout=output, stderr=output).returncode:
            raise LabError(f"{command[0]} failed; see {log}")


def publish_ramdisk(built: artifacts.Artifacts, web_root: Path) -> str:
    """The result is the command that fetches it."""
    for name, file in (("agent.kernel", built.kernel), ("agent.initramfs", built.ramdisk)):
        (web_root / name).symlink_to(file)
        (web_root / f"{name}.sha256").write_text(hashlib.sha256(file.read_bytes()).hexdigest())
    return f"ironic-lite ramdisk fetch --url http://{IMAGE_HOST}/agent --config-file ironic-lite.conf"


def run(arguments: argparse.Namespace, directory: Path, scratch: Path) -> None:
    artifacts.install_packages(Version(DEFAULT_AGENT), PACKAGES)
    built = artifacts.build(WORKSPACE / "cache", Version(DEFAULT_AGENT))
    log, web_root = directory / "build.log", scratch / "http"
    programs = install_wheel(scratch, log)
    run_logged(log, HERE / "image.sh", web_root, built.http_root / "user.qcow2", WORKSPACE / "cache/debs")
    fetch = publish_ramdisk(built, web_root) if arguments.fetch_ramdisk else None
    outside = Outside(f"/proc/{os.getpid()}/fd/{os.open('/proc/self/ns/net', os.O_RDONLY)}", dict(os.environ))

    for name in [arguments.network] if arguments.network else NETWORKS:
        print(f"\nOn the network {name}:", flush=True)
        commands = page.commands(ipv6=NETWORKS[name].is_ipv6)
        commands = [fetch if fetch and page.name_of(command) == "ramdisk" else command for command in commands]
        (directory / name).mkdir()
        with Premises(directory / name, built, NETWORKS[name]) as premises:
            try:
                premises.start(web_root)
                Reader(premises, programs, outside).follow(commands)
            except LabError:
                print_tails(premises.guest.directory)
                print_tails(premises.directory)
                raise
            finally:
                shutil.rmtree(premises.directory / "empty/state/ramdisk", ignore_errors=True)


def main() -> int:
    arguments = parse_arguments()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)
    directory = WORKSPACE / "runs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    (scratch := directory / "scratch").mkdir(parents=True)
    print(f"Logs: {directory}\nTo look inside: nsenter --net --target {os.getpid()}", flush=True)
    try:
        run(arguments, directory, scratch)
    except KeyboardInterrupt:
        print("\nInterrupted")
        return 130
    except (LabError, artifacts.BuildError, OSError, subprocess.CalledProcessError) as error:
        print(f"\nFAILED: {error}")
        return 1
    finally:
        shutil.rmtree(scratch)
    print("\nPASSED, with a fetched ramdisk" if arguments.fetch_ramdisk else "\nPASSED")
    return 0


if __name__ == "__main__":
    sys.exit(main())
