"""`ironic-lite init`: ask a few questions, write a safe set-up, check it, and say what comes next."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ironic_lite import errors
from ironic_lite.access import editing
from ironic_lite.cli.command import ExitStatus
from ironic_lite.cli.config_file import ConfigFile
from ironic_lite.cli.init import answers, layout
from ironic_lite.cli.init.answers import Answers
from ironic_lite.cli.init.installation import Installation
from ironic_lite.cli.init.layout import Layout
from ironic_lite.cli.init.questions import DEFAULT_PORT, Questions


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ironic-lite init",
        description="Write a configuration with a login, TLS and encrypted secrets. It asks for what no flag gives. "
        "Run it again to change an answer: it never replaces a key.",
    )
    add = parser.add_argument
    add("--dir", type=Path, default=Path(), help="where the files go; default: the current directory")
    add("--address", metavar="IP", help="this host's, on the network that servers boot from")
    add("--port", type=answers.port, help=f"of the API; default: {DEFAULT_PORT}")
    add("--dhcp", metavar="proxy|none|FIRST,LAST", help="work beside your DHCP server, run none, or hand out a range")
    add("--gateway", metavar="IP", help="for the servers, with an IPv4 range")
    add("--dns-servers", metavar="IP,IP", help="for the servers, with a range")
    add("--erase", metavar="metadata|full", help="how much of a server's disks is erased; default: metadata")
    add("--admin", metavar="NAME", help="the administrator; default: admin")
    add("--password-stdin", action="store_true", help="read the administrator's password from standard input")
    add("-y", "--yes", action="store_true", help="take the defaults, and make a password up if none is given")
    return parser


def _write(options: argparse.Namespace, files: Layout, program: Path) -> Answers:
    if not (options.yes or sys.stdin.isatty()):
        raise errors.Invalid("There is no terminal to ask questions on. Add --yes to take the defaults.")
    installation = Installation(files)
    chosen = Questions(options, installation.earlier_answers(), installation.users()).ask()
    files.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The files are read again under the lock, which `ironic-lite user` and another `init` take too.
    with editing.one_at_a_time(files.passwords):
        planned = Installation(files).files(chosen, program)
        files.state.mkdir(mode=0o700, exist_ok=True)
        changed = [file for file in planned if editing.read(file.path) != file.text]
        for file in changed:
            layout.write(file.path, file.text, private=file.private)
    print(f"\nWrote in {files.directory}: {', '.join(file.path.name for file in changed) or 'nothing new'}\n")
    return chosen


def _print_next_steps(files: Layout, chosen: Answers) -> None:
    flag = f"--config-file {shlex.quote(str(files.configuration))}"
    print(f"\nKeep a copy of {files.secret_key} in a safe place: without it, the stored secrets are lost.")
    print(f"The dashboard will be at {chosen.api_url}/ui/. The login of {chosen.admin} is in {files.clouds}.")
    if files.directory != Path.cwd():
        variable = f"OS_CLIENT_CONFIG_FILE={shlex.quote(str(files.clouds))}"
        print(f"Commands find it when you run them in that directory, or after: export {variable}")
    if ConfigFile(editing.read(files.configuration), files.configuration).get("conductor", "deploy_ramdisk"):
        print(f"\nNext, start or restart the service:\n  ironic-lite serve {flag}")
    else:
        # Only root can build one.
        way = "build" if os.geteuid() == 0 else "fetch"
        print(f"\nNext, get the ramdisk that servers boot:\n  ironic-lite ramdisk {way} {flag}")


def main(arguments: Sequence[str]) -> None:
    options, program = _parser().parse_args(arguments), Path(sys.argv[0]).absolute()
    try:
        files = Layout(options.dir)
        chosen = _write(options, files, program)
    except errors.Error as error:
        sys.exit(f"ironic-lite: {error}")
    except OSError as error:
        sys.exit(f"ironic-lite: {error}. Run it as a user who may write there, or give another --dir.")
    except UnicodeDecodeError:
        sys.exit(f"ironic-lite: A file of the set-up in {options.dir} is not in UTF-8. Save it as UTF-8.")
    except (KeyboardInterrupt, EOFError):
        print("\nironic-lite: Stopped. Run it again to finish the set-up.", file=sys.stderr)
        sys.exit(ExitStatus.INTERRUPTED)
    sys.stdout.flush()
    doctor = [str(program), "doctor", "--config-file", str(files.configuration)]
    if subprocess.run(doctor).returncode:
        sys.exit(
            "\nThe files are written. Mend the faults above, or run `ironic-lite init` again with other answers. "
            f"Then check with:\n  {shlex.join(['ironic-lite', *doctor[1:]])}"
        )
    _print_next_steps(files, chosen)
