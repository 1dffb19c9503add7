"""Showing how work on many nodes goes on: in place on a terminal, and as plain lines anywhere else."""

import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from types import TracebackType
from typing import Any, Self, TypeVar

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ironic_lite import errors
from ironic_lite.cli import command
from ironic_lite.cli.terminal import printable

T = TypeVar("T")

# The API lets only so many requests wait for hardware at one time.
_REQUESTS_AT_ONCE = 8


class Progress:
    """It writes to standard error."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, highlight=False)
        self._live = Live(console=self._console, transient=True)
        self._last_change: object = None

    def __enter__(self) -> Self:
        sys.stdout.flush()
        if self.is_live:
            self._live.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._live.stop()

    @property
    def is_live(self) -> bool:
        return self._console.is_interactive

    def note(self, line: str, style: str = "") -> None:
        """A line that stays."""
        self._console.print(Text(printable(line), style), soft_wrap=True)

    def update(self, done: int, total: int, status: str, details: Sequence[str] = (), change: object = None) -> None:
        """Away from a terminal, `status` is printed whenever `change` differs from the last one."""
        if not self.is_live:
            if change != self._last_change:
                self.note(f"[{done}/{total}] {status}")
            self._last_change = change
            return
        head = Table.grid(padding=(0, 1))
        head.add_row(ProgressBar(total or 1, done, width=24), Text(printable(f"{done}/{total}  {status}")))
        lines = (Text(printable(f"  {line}"), "dim", no_wrap=True, overflow="ellipsis") for line in details)
        self._live.update(Group(head, *lines))


def run_all(jobs: Sequence[Callable[[], T]], doing: str, at_once: int = _REQUESTS_AT_ONCE) -> list[T]:
    """The results in the order of the jobs. A terminal shows how many are done."""
    with Progress() as progress:
        return _run(jobs, at_once, lambda done: progress.update(done, len(jobs), doing))


def on_each(nodes: Sequence[Mapping[str, Any]], doing: str, act: Callable[[str], Any]) -> int:
    """Call `act` with each node's UUID, several at once. Gives the number of failures, which stop no other node."""

    def succeeds(node: Mapping[str, Any]) -> bool:
        try:
            act(node["uuid"])
        except errors.Error as error:
            progress.note(f"{command.label(node)}: {error}", "red")
            return False
        return True

    def show(done: int) -> None:
        progress.update(done, len(nodes), doing, change=done * 10 // len(nodes) or None)

    with Progress() as progress:
        return _run([partial(succeeds, node) for node in nodes], _REQUESTS_AT_ONCE, show).count(False)


def _run(jobs: Sequence[Callable[[], T]], at_once: int, show: Callable[[int], None]) -> list[T]:
    pool = ThreadPoolExecutor(at_once)
    try:
        calls = [pool.submit(job) for job in jobs]
        for done, call in enumerate(as_completed(calls), 1):
            call.result()
            show(done)
        return [call.result() for call in calls]
    finally:
        # After Ctrl-C or a fault, no further job may start.
        pool.shutdown(cancel_futures=True)
