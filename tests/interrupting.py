"""`ironic-lite serve`, in which a node's work is interrupted at a chosen commit.

A node chooses with extra.interrupt = {"commit": 3, "when": "before"}. The thread that works on the node then ends on
the spot, once for each request. All that it knew is lost, as in a crash, while the process goes on serving the other
nodes. So one service can interrupt many nodes, each at another commit.
"""

import contextlib
import logging
import sys
import threading
import traceback
from collections import defaultdict

from ironic_lite.cmd import main
from ironic_lite.conductor import scheduler, task

LOG = logging.getLogger("ironic_lite.interrupting")


class Crash(BaseException):
    """No handler in the service catches this."""


_lock = threading.Lock()
# By request: the places in the code that have committed. Polling returns to one place any number of times.
_places = defaultdict(set)
_interrupted = set()


def _is_chosen(current):
    run, choice = current.run, current.node.extra.get("interrupt")
    if not (choice and run and current.has_lease):
        return None
    stack = tuple((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    with _lock:
        places = _places[run.request_id]
        places.add((run.flow, run.state.phase, run.state.cursor, stack))
        if len(places) != choice["commit"] or run.request_id in _interrupted:
            return None
        _interrupted.add(run.request_id)
    LOG.info("Interrupted %s", run.request_id)
    return choice["when"]


def _run(self, commit=task._Transaction.run):
    when = _is_chosen(self._task)
    result = None if when == "before" else commit(self)
    if when:
        raise Crash
    return result


def _work_on(self, current, work=scheduler.Scheduler._work_on):
    with contextlib.suppress(Crash):
        work(self, current)


if __name__ == "__main__":
    task._Transaction.run, scheduler.Scheduler._work_on = _run, _work_on
    sys.argv[0] = "ironic-lite"
    main.main()
