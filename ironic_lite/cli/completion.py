"""`ironic-lite completion`: completing commands and flags in a shell, by argcomplete."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn
from unittest import mock

import argcomplete

Main = Callable[[list[str]], object]


class _ParserBuilt(BaseException):
    """No command catches this, since it is no Exception."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.parser = parser


def _parser_of(main: Main) -> argparse.ArgumentParser:
    """Each command begins by parsing its arguments, some of them through oslo.config. It is stopped there."""

    def stop(parser: argparse.ArgumentParser, *_arguments: object, **_options: object) -> NoReturn:
        raise _ParserBuilt(parser)

    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_known_args", stop):
            main(["--help"])
    except _ParserBuilt as built:
        return built.parser
    raise AssertionError("Every command parses its arguments")


def answer_shell(summaries: Mapping[str, str], load: Callable[[str], Main]) -> None:
    """Give the shell its choices, and exit. Only the command that is being typed is imported."""
    words = os.environ["COMP_LINE"].split()
    parser = argparse.ArgumentParser(prog="ironic-lite")
    parser.add_argument("--version", action="store_true")
    commands = parser.add_subparsers()
    for name, summary in summaries.items():
        parents = [_parser_of(load(name))] if words[1:2] == [name] else []
        commands.add_parser(name, help=summary, parents=parents, add_help=False)
    argcomplete.autocomplete(parser, always_complete_options=False)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="ironic-lite completion",
        description="Print the script with which a shell completes commands and flags.",
        epilog='In bash, put this line into ~/.bashrc: eval "$(ironic-lite completion bash)"',
    )
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    print(argcomplete.shellcode(["ironic-lite"], shell=parser.parse_args(arguments).shell))
