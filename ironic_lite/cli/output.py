"""How every command prints: rows as a table, JSON or CSV, and other things as lines."""

import argparse
import csv
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from ironic_lite.cli.terminal import printable

Row = dict[str, Any]
# A spreadsheet would run a cell that begins with one of these as a formula.
_FORMULA_SIGNS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Row]
    # A sentence for a person. It goes to standard error, so that a program gets only the rows.
    summary: str | None = None
    # What to print as JSON, if that is not simply the rows.
    document: Any = None
    exit_status: int = 0


def add_format_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--format", choices=("table", "json", "csv"), default="table", help="default: table")
    for name in ("json", "csv"):
        choice.add_argument(f"--{name}", dest="format", action="store_const", const=name, help=f"--format {name}")


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def duration(seconds: float) -> str:
    """In one unit, for an age or an estimate."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{max(round(seconds), 0)} s"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def say(sentence: str) -> None:
    """Tell the person something, on standard error."""
    sys.stdout.flush()
    print(printable(sentence), file=sys.stderr, flush=True)


def print_lines(lines: Iterable[str]) -> None:
    """A line may quote a BMC, an agent or a user, who must not drive the terminal."""
    print("\n".join(map(printable, lines)), flush=True)


def print_document(document: Any, lines: Iterable[str], *, as_json: bool) -> None:
    """Something that is no table: one line of JSON for a program, or `lines` for a person."""
    print_lines([json.dumps(document)] if as_json else lines)


def _aligned(lines: Sequence[Sequence[Any]]) -> Iterator[str]:
    cells = [[printable(as_text(value)) for value in line] for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        yield "  ".join(padded).rstrip()


def csv_cell(value: Any) -> str:
    text = printable(as_text(value))
    is_formula = text.lstrip().startswith(_FORMULA_SIGNS) and not isinstance(value, int | float)
    return f"'{text}" if is_formula else text


def print_table(table: Table, form: str = "table") -> None:
    lines = [table.columns, *([row.get(name) for name in table.columns] for row in table.rows)]
    if form == "json":
        print(json.dumps(table.rows if table.document is None else table.document, indent=2))
    elif form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(csv_cell, line) for line in lines)
    elif table.rows:
        print("\n".join(_aligned(lines)))
    if table.summary and form == "table":
        say(table.summary)


def print_record(record: Row, form: str = "table") -> None:
    if form == "table":
        print("\n".join(_aligned([(name, value) for name, value in record.items() if value not in (None, [], {})])))
    else:
        print_table(Table(list(record), [record], document=record), form)
