"""`ironic-lite serve`, in which a node's work is interrupted at a chosen commit.

A node chooses with extra.interrupt = {"commit": 3, "when": "before"}. The thread that works on the node then ends on
the spot, once for each request. All that it knew is lost, as in a crash, while the process goes on serving the other
nodes. So one service can interrupt many nodes, each at another commit. With "bmc_call" in place of "commit", the
interruption comes at that request to the node's BMC.
"""

import contextlib
import logging
import sys
import threading
import traceback
from collections import Counter, defaultdict

from ironic_lite.cmd import main
from ironic_lite.conductor import scheduler, task
from ironic_lite.drivers import bmc_password
from ironic_lite.drivers.ipmi import session as ipmi_session
from ironic_lite.drivers.redfish import transport

LOG = logging.getLogger("ironic_lite.interrupting")


class Crash(BaseException):
    """No handler in the service catches this."""


_lock = threading.Lock()
# By request: the places in the code that have committed. Polling returns to one place any number of times.
_places = defaultdict(set)
_bmc_calls = Counter()
_interrupted = set()
_worker = threading.local()


def _count_commit(run):
    stack = tuple((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    _places[run.request_id].add((run.flow, run.state.phase, run.state.cursor, stack))
    return len(_places[run.request_id])


def _count_bmc_call(run):
    _bmc_calls[run.request_id] += 1
    return _bmc_calls[run.request_id]


_COUNTERS = {"commit": _count_commit, "bmc_call": _count_bmc_call}


def _is_chosen(current, kind):
    run, choice = current.run, current.node.extra.get("interrupt")
    if not (choice and kind in choice and run and current.has_lease):
        return None
    with _lock:
        if _COUNTERS[kind](run) != choice[kind] or run.request_id in _interrupted:
            return None
        _interrupted.add(run.request_id)
    LOG.info("Interrupted %s", run.request_id)
    return choice["when"]


def _interruptible(function, kind):
    def call(*arguments, **options):
        current = getattr(_worker, "task", None)
        when = current and _is_chosen(current, kind)
        try:
            return None if when == "before" else function(*arguments, **options)
        finally:
            if when:
                _forget_passwords(current.node)
                raise Crash

    return call


def _forget_passwords(node):
    with bmc_password._lock:
        for key in [key for key in bmc_password._replacements if key[0] == node.uuid]:
            del bmc_password._replacements[key]


def _work_on(self, current, work=scheduler.Scheduler._work_on):
    _worker.task = current
    with contextlib.suppress(Crash):
        work(self, current)
    _worker.task = None


if __name__ == "__main__":
    scheduler.Scheduler._work_on = _work_on
    task._Transaction.run = _interruptible(task._Transaction.run, "commit")
    transport.exchange = _interruptible(transport.exchange, "bmc_call")
    ipmi_session.command = _interruptible(ipmi_session.command, "bmc_call")
    ipmi_session.log_in = _interruptible(ipmi_session.log_in, "bmc_call")
    sys.argv[0] = "ironic-lite"
    main.main()
