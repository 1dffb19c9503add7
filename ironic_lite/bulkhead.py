"""A limit on the threads that one kind of slow request may hold, so that the others always find a thread."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class Full(Exception):
    """There is no room. `crowded_key` says that this key has used up its own share."""

    def __init__(self, *, crowded_key: bool) -> None:
        super().__init__()
        self.crowded_key = crowded_key


class Bulkhead:
    def __init__(self, *, per_key: int, total: int) -> None:
        self._per_key, self._total = per_key, total
        self._inside: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def place_for(self, key: str) -> Iterator[None]:
        """Raises Full at once: waiting for a place would hold a thread too."""
        with self._lock:
            if self._inside[key] >= self._per_key or self._inside.total() >= self._total:
                raise Full(crowded_key=self._inside[key] >= self._per_key)
            self._inside[key] += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside[key] -= 1
                if not self._inside[key]:
                    del self._inside[key]
