"""`ironic-lite`, with its transactions watched. It is run as a script.

Slow work inside a transaction is logged. Each transaction of a request with the id DEADLOCKS is undone once, just
before its commit, as by a deadlock.
"""

import sys
import threading
from contextlib import contextmanager

from oslo_context import context
from oslo_db.exception import DBDeadlock

DEADLOCKS = "req-dead10cc-0000-4000-8000-000000000000"
UNDONE = "A transaction was undone for the test"
SLOW = "Slow work inside a transaction"
MOST_STRINGS = 2000


class _Transaction(threading.local):
    strings = 0
    was_undone = False


def main():
    from ironic_lite import redaction, rules
    from ironic_lite.api import patching
    from ironic_lite.cmd import main as command
    from ironic_lite.db import engine

    transaction, writing = _Transaction(), engine.writing

    @contextmanager
    def watched_writing():
        if engine.in_transaction():
            yield engine.open_connection()
            return
        transaction.strings = 0
        with writing() as connection:
            yield connection
            if getattr(context.get_current(), "global_request_id", None) == DEADLOCKS:
                transaction.was_undone = not transaction.was_undone
                if transaction.was_undone:
                    print(UNDONE, file=sys.stderr, flush=True)
                    raise DBDeadlock

    def watch(module, name, is_slow):
        function = getattr(module, name)

        def watched(*arguments):
            if engine.in_transaction() and is_slow(*arguments):
                print(f"{SLOW}: {module.__name__}.{name}", file=sys.stderr, flush=True)
            return function(*arguments)

        setattr(module, name, watched)

    def one_string_too_many(*_):
        transaction.strings += 1
        return transaction.strings == MOST_STRINGS

    engine.writing = watched_writing
    watch(redaction, "text", one_string_too_many)
    watch(redaction, "is_secret_name", one_string_too_many)
    watch(patching, "apply", lambda operations, values: len(repr((operations, values))) > 30_000)
    watch(rules, "check", lambda *_: True)
    command.main()


if __name__ == "__main__":
    main()
