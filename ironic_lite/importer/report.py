"""The problems, notes and counts of an import. No message may quote a value that could be a password."""

import threading
from collections import Counter
from typing import NamedTuple


class Place(NamedTuple):
    """A position in a file. In a table, `column` counts cells."""

    line: int
    column: int

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}"


class Unreadable(Exception):
    """A problem after which reading cannot go on."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


class Report:
    def __init__(self) -> None:
        self.problems: list[tuple[Place, str]] = []  # of a file; with any, nothing is written
        self.failures: list[str] = []  # of writes
        self.notes: dict[str, list[str]] = {}  # message: what it concerns
        self.counts: Counter[tuple[str, str]] = Counter()  # by kind and outcome
        self._lock = threading.Lock()

    def problem(self, place: Place, message: str) -> None:
        self.problems.append((place, message))

    def note(self, subject: object, message: str) -> None:
        self.notes.setdefault(message, []).append(str(subject))

    def count(self, kind: str, outcome: str) -> None:
        with self._lock:
            self.counts[kind, outcome] += 1
