"""`ironic-lite ramdisk`: get the agent's ramdisk, and tell the service to boot it."""

import argparse
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import DownloadColumn, Progress, TaskID

from ironic_lite import errors
from ironic_lite.cli.config_file import ConfigFile
from ironic_lite.cli.files import replace_text
from ironic_lite.conf import CONF
from ironic_lite.ramdisk import build, fetch
from ironic_lite.ramdisk.files import RamdiskFiles
from ironic_lite.runtime import process


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ironic-lite ramdisk", description="Get the ramdisk that servers boot.")
    commands = parser.add_subparsers(dest="command", required=True)
    fetching = commands.add_parser("fetch", help="download the ramdisk that OpenStack publishes")
    fetching.add_argument("--arch", choices=fetch.PUBLISHED, default="x86_64", help="of the servers; default: x86_64")
    source = fetching.add_mutually_exclusive_group()
    source.add_argument("--release", default="master", help="of OpenStack, such as 2026.1; default: master")
    source.add_argument("--url", help="of a copy: URL.kernel and URL.initramfs, each with a .sha256 file beside it")

    building = commands.add_parser("build", help="make one from packages, for this machine's architecture")
    building.set_defaults(arch=platform.machine())
    for flag, kind, metavar, meaning in (
        ("--ssh-key", Path, "FILE", "public keys that may log in as root"),
        ("--ca-certificate", Path, "FILE", "certificates that the agent trusts"),
        ("--hardware-manager", str, "PACKAGE", "a Python package: its name, directory or wheel"),
        ("--package", str, "NAME", "a further Debian package"),
    ):
        building.add_argument(
            flag, type=kind, metavar=metavar, action="append", default=[], help=f"{meaning}; repeatable"
        )
    building.add_argument("--agent", default=build.DEFAULT_AGENT, metavar="VERSION", help="default: %(default)s")
    building.add_argument("--constraints", type=Path, metavar="FILE", help="pip's limits on the agent's libraries")
    building.add_argument("--mirror", default="", metavar="URL", help="of Debian's packages")
    building.add_argument("--cache", type=Path, metavar="DIR", help="keeps Debian's tree for the next build")
    for command in (fetching, building):
        where = command.add_mutually_exclusive_group()
        where.add_argument("--config-file", metavar="FILE", help="the service's, in which the ramdisk is then named")
        where.add_argument("--output", type=Path, metavar="DIR", help="put the files here, and configure nothing")
    return parser.parse_args(arguments)


def _read_configuration(given: str | None) -> Path:
    process.read_options(["--config-file", given] if given else [], "ironic-lite")
    if not CONF.config_file:
        raise errors.Invalid("No configuration was found. Run `ironic-lite init`, or give --config-file or --output.")
    return Path(CONF.config_file[-1])


def _fetch(options: argparse.Namespace, files: RamdiskFiles, console: Console) -> None:
    bars: dict[str, TaskID] = {}
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as progress:

        def show(name: str, done: int, size: int | None) -> None:
            if name not in bars:
                bars[name] = progress.add_task(name, total=size)
            progress.update(bars[name], completed=done)

        fetch.fetch(options.url or fetch.published_url(options.arch, options.release), files, show)


def _build(options: argparse.Namespace, files: RamdiskFiles, console: Console) -> None:
    if wrong := [name for name in options.package if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name)]:
        raise errors.Invalid(f'"{wrong[0]}" is not the name of a Debian package. Give --package once for each.')
    contents = build.Contents(
        options.agent,
        options.hardware_manager,
        options.package,
        options.ssh_key,
        options.ca_certificate,
        options.constraints,
        options.mirror,
    )
    cache = options.cache or files.kernel.parent / "cache"
    build.Builder(contents, cache, lambda stage: console.print(f"{stage}...", markup=False)).build(files)


def _configure(path: Path, files: RamdiskFiles, architecture: str) -> None:
    """The file keeps its comments, its owner and its mode."""
    document = ConfigFile(path.read_text("utf-8-sig"), path)
    for name, file in (("deploy_kernel", files.kernel), ("deploy_ramdisk", files.initramfs)):
        by_architecture = CONF.conductor[f"{name}_by_arch"] | {architecture: file.as_uri()}
        document.set("conductor", f"{name}_by_arch", ",".join(map(":".join, by_architecture.items())))
        # This one is for a server whose architecture is not yet known.
        if architecture == "x86_64" or not CONF.conductor[name]:
            document.set("conductor", name, file.as_uri())
    replace_text(path, str(document), mode_if_new=0o600)


def main(arguments: Sequence[str]) -> None:
    options = _parse(arguments)
    with process.clear_errors():
        configuration = None if options.output else _read_configuration(options.config_file)
        directory = (options.output or Path(CONF.state_path) / "ramdisk").absolute()
        directory.mkdir(parents=True, exist_ok=True)
        files = RamdiskFiles.in_directory(directory, options.arch)
        (_fetch if options.command == "fetch" else _build)(options, files, Console(stderr=True))
        print(f"The kernel is {files.kernel}\nThe ramdisk is {files.initramfs}")
        if configuration:
            _configure(configuration, files, options.arch)
            print(f"{configuration} now names them. Start or restart the service:")
            print(f"  ironic-lite serve --config-file {configuration}")
