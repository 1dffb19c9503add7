"""What the commands share: how they are declared and run, how they select nodes, and how they ask."""

import argparse
import enum
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from ironic_lite import errors
from ironic_lite.cli import output
from ironic_lite.cli.terminal import printable
from ironic_lite.client import connection
from ironic_lite.client.connection import Connection


class ExitStatus(enum.IntEnum):
    SUCCESS = 0
    FAILURE = 1
    # 2 is argparse's, for a mistake in the arguments.
    UNFINISHED = 3
    INTERRUPTED = 130


@dataclass(frozen=True)
class Command:
    summary: str
    add_arguments: Callable[[argparse.ArgumentParser], Any]
    # Gives an output.Table, one record as a dict, or an exit status.
    run: Callable[[Connection, argparse.Namespace], Any]
    prints_data: bool = False
    # Then Ctrl-C, or a closed pipe, is its normal end.
    runs_until_stopped: bool = False


def add_where(parser: Any, purpose: str = "the nodes", required: bool = False) -> None:
    example = "'name=web-*,extra.rack in (r1,r2),firmware.bios<2.10'"
    parser.add_argument(
        "--where", metavar="SELECTOR", action=_AddTerms, required=required, help=f"{purpose}, as in {example}"
    )


class _AddTerms(argparse.Action):
    """A second --where narrows the first. If it replaced the first, more nodes would be selected than were meant."""

    def __call__(self, parser: Any, options: Any, terms: Any, option_string: str | None = None) -> None:
        earlier = getattr(options, self.dest)
        setattr(options, self.dest, terms if earlier is None else f"{earlier},{terms}")


def add_yes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")


def positive(text: str) -> int:
    """The type of an argument that counts something."""
    if not text.isdecimal() or len(text) > 7 or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 9999999")
    return int(text)


def ask(question: str) -> str:
    """The answer is empty if there is nobody to give one."""
    sys.stdout.flush()
    print(f"{printable(question)} ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip()


def confirm(question: str) -> None:
    """Return only if the answer is yes."""
    answer = ask(f"{question} [y/N]")
    if answer.lower() not in ("y", "yes"):
        raise errors.Error("Nothing was started." + ("" if answer else " Give --yes to start without a question."))


def path_of(collection: str, name: str) -> str:
    # Each of these would turn the path into that of the collection, or of another one.
    if name.strip() in ("", ".", "..") or "/" in name:
        raise errors.NotFound(f'There is no {collection.removesuffix("s")} "{name}".')
    return f"/{collection}/{quote(name.strip(), safe='')}"


def listing(api: Connection, path: str, key: str, **query: Any) -> Iterator[dict[str, Any]]:
    """The items of all the pages."""
    for page in pages(api, path, **query):
        yield from page[key]


def pages(api: Connection, path: str, **query: Any) -> Iterator[dict[str, Any]]:
    while True:
        page = api.request("GET", path, params=query).json()
        yield page
        if not page.get("next"):
            return
        # The link's host may be one that this machine cannot reach, and must not be given the login.
        query = dict(parse_qsl(urlsplit(page["next"]).query, keep_blank_values=True))


def select(api: Connection, where: str | None, fields: Sequence[str] = ("uuid", "name")) -> list[dict[str, Any]]:
    return list(listing(api, "/fleet/nodes", "nodes", where=where, fields=",".join(fields)))


def select_some(api: Connection, where: str) -> list[dict[str, Any]]:
    """For a command that acts on the nodes, it is an error if there are none."""
    if nodes := select(api, where):
        return nodes
    raise errors.NotFound(f"No node matches {where}. `ironic-lite nodes` lists them all.")


def label(node: Mapping[str, Any]) -> str:
    return str(node["name"] or node["uuid"])


def _prepare(parser: argparse.ArgumentParser, command: Command) -> None:
    command.add_arguments(parser)
    if command.prints_data:
        output.add_format_arguments(parser)
    connection.add_arguments(parser)
    parser.set_defaults(command=command)


def main(name: str, commands: Command | Mapping[str, Command], arguments: Sequence[str]) -> None:
    """Run `ironic-lite NAME`, which is one command or has several below it."""
    parser = argparse.ArgumentParser(prog=f"ironic-lite {name}")
    if isinstance(commands, Command):
        parser.description = commands.summary
        _prepare(parser, commands)
    else:
        below = parser.add_subparsers(required=True, metavar="command")
        for word, command in commands.items():
            _prepare(below.add_parser(word, help=command.summary, description=command.summary), command)
    options = parser.parse_args(arguments)
    with _ending_clearly(ExitStatus.SUCCESS if options.command.runs_until_stopped else None):
        sys.exit(_print(options.command.run(connection.connect(options), options), options))


@contextmanager
def _ending_clearly(when_stopped: int | None) -> Iterator[None]:
    """An error ends the command with one line. `when_stopped` is the exit status of one that runs until Ctrl-C."""
    try:
        yield
    except errors.Error as error:
        sys.exit(f"ironic-lite: {printable(str(error))}")
    except KeyboardInterrupt:
        sys.exit(ExitStatus.INTERRUPTED if when_stopped is None else when_stopped)
    except BrokenPipeError:
        # Python would flush the broken pipe once more on its way out.
        os._exit(ExitStatus.FAILURE if when_stopped is None else when_stopped)


def _print(result: Any, options: argparse.Namespace) -> int:
    status = 0
    if isinstance(result, output.Table):
        output.print_table(result, options.format)
        status = result.exit_status
    elif isinstance(result, dict):
        output.print_record(result, options.format)
    else:
        status = int(result or 0)
    sys.stdout.flush()
    return status
