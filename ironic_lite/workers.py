"""A pool of threads in which a silent BMC or agent does not take the place of a healthy one."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG = logging.getLogger(__name__)

# A thread that has waited this many seconds for one answer counts as stalled.
_STALLED_AFTER = 0.25
_CHECK_INTERVAL = 0.05
_IDLE_SECONDS = 10
# Threads that a pool may have beyond its size.
_MOST_EXTRA_THREADS = 1000


class _Worker(threading.Thread):
    waiting_since: float | None = None


@contextmanager
def waiting_for_hardware() -> Iterator[None]:
    """Mark a block in which the thread does nothing but wait for a BMC or an agent."""
    thread = threading.current_thread()
    if not isinstance(thread, _Worker) or thread.waiting_since is not None:
        yield
        return
    thread.waiting_since = time.monotonic()
    try:
        yield
    finally:
        thread.waiting_since = None


class WorkerPool:
    """Runs `size` jobs at a time, and more while some of them are stalled in `waiting_for_hardware`.

    futurist's pools have a fixed size, so that many silent BMCs would stop all other work.
    """

    def __init__(self, name: str, size: int) -> None:
        self._name, self._size = name, size
        self._queue: deque[Callable[[], None]] = deque()
        self._busy: set[_Worker] = set()
        self._threads = 0
        self._limit = size
        self._is_watched = self._is_closed = False
        self._lock = threading.Lock()
        self._has_work = threading.Condition(self._lock)
        self._is_drained = threading.Condition(self._lock)

    @property
    def queue_size(self) -> int:
        """The jobs that wait for a place."""
        return max(len(self._queue) - max(self._limit - len(self._busy), 0), 0)

    def submit(self, job: Callable[[], None]) -> bool:
        """False if the pool has been shut down."""
        with self._lock:
            if self._is_closed:
                return False
            self._queue.append(job)
            needs_watcher = self.queue_size > 0 and not self._is_watched
            self._is_watched |= needs_watcher
            new_threads = self._dispatch(1)
        self._start_workers(new_threads)
        if needs_watcher:
            threading.Thread(target=self._watch, name=f"{self._name} watcher", daemon=True).start()
        return True

    def shutdown(self) -> None:
        """Take no more jobs, and wait for those that were taken."""
        with self._lock:
            self._is_closed = True
            self._is_drained.wait_for(lambda: not self._queue and not self._busy)

    def _dispatch(self, most: int) -> int:
        """Wake idle threads for the jobs that may start, and return how many more threads are needed."""
        startable = max(min(len(self._queue), self._limit - len(self._busy)), 0)
        self._has_work.notify(min(startable, most))
        missing = max(len(self._busy) + startable - self._threads, 0)
        self._threads += missing
        return missing

    def _start_workers(self, count: int) -> None:
        for _ in range(count):
            _Worker(target=self._work, name=self._name, daemon=True).start()

    def _watch(self) -> None:
        """While jobs are queued, keep the limit in step with the stalled threads."""
        while True:
            time.sleep(_CHECK_INTERVAL)
            with self._lock:
                if not self._queue:
                    self._is_watched, self._limit = False, self._size
                    return
                long_ago = time.monotonic() - _STALLED_AFTER
                stalled = sum((worker.waiting_since or long_ago) < long_ago for worker in self._busy)
                # Twice as many, because the next jobs in the queue often have silent BMCs too.
                self._limit = self._size + min(2 * stalled, _MOST_EXTRA_THREADS)
                new_threads = self._dispatch(len(self._queue))
            self._start_workers(new_threads)

    def _work(self) -> None:
        worker = threading.current_thread()
        assert isinstance(worker, _Worker)
        while job := self._next_job(worker):
            try:
                job()
            except Exception:
                LOG.exception("A job of the %s pool failed", self._name)

    def _next_job(self, worker: _Worker) -> Callable[[], None] | None:
        """None if the thread has been idle for long, and is to end."""
        with self._lock:
            self._busy.discard(worker)
            if self._is_closed:
                self._is_drained.notify_all()
            if not self._has_work.wait_for(lambda: self._queue and len(self._busy) < self._limit, _IDLE_SECONDS):
                self._threads -= 1
                return None
            self._busy.add(worker)
            return self._queue.popleft()
