"""Edits of large records, whose slow work is done outside the transaction."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from ironic_lite import db

Values = dict[str, Any]

_turns: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
_turns_lock = threading.Lock()


class PreparedPatch:
    """Applies one request's patch, and checks the result. `apply` takes the fields' values and returns new ones."""

    def __init__(self, apply: Callable[[Values], Values], quick_bytes: int) -> None:
        """A patch is applied inside the transaction only to values whose JSON is smaller than `quick_bytes`."""
        self._apply, self._quick_bytes = apply, quick_bytes
        # As JSON: the values that it was last applied to, and the result.
        self._before = self._after = b""

    def __call__(self, values: Values) -> Values:
        before = orjson.dumps(values)
        if len(before) < self._quick_bytes:
            return self._apply(values)

        def prepare() -> None:
            self._before, self._after = before, orjson.dumps(self._apply(orjson.loads(before)))

        if before != self._before:
            db.prepare_outside(prepare)
        after: Values = orjson.loads(self._after)
        return after


@contextmanager
def one_at_a_time(uuid: str) -> Iterator[None]:
    """Let this process's edits of a record take turns. Otherwise each would spoil what the others have prepared."""
    with _turns_lock:
        turn = _turns.setdefault(uuid, threading.Lock())
    with turn:
        yield
