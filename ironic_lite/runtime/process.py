"""What every service process does: read its options, log, and run until it is told to stop."""

import ctypes
import gc
import logging
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

from oslo_config import cfg
from oslo_log import log

import ironic_lite
from ironic_lite import db, errors, redaction
from ironic_lite.conf import CONF, list_options
from ironic_lite.db import engine, schema, secret_keys

LOG = logging.getLogger(__name__)

STOP = threading.Event()
# From glibc's malloc.h.
_M_ARENA_MAX = -8
_QUIET_LIBRARIES = (
    "alembic=WARN",
    "futurist=WARN",
    "oslo_policy=WARN",
    "stevedore=CRITICAL",
    "_granian=WARN",
)


class _Redacting(logging.Formatter):
    def __init__(self, inner: logging.Formatter) -> None:
        self._inner = inner

    def format(self, record: logging.LogRecord) -> str:
        text = self._inner.format(record)
        # oslo.log adds the text of any exception that is being handled, past the caller's own masking.
        if not record.exc_info and (summary := getattr(record, "error_summary", "")):
            text = text.replace(f": {summary}", "")
        return redaction.text(text)


def read_options(arguments: Sequence[str], program: str) -> None:
    log.register_options(CONF)
    log.set_defaults(default_log_levels=[*log.get_default_log_levels(), *_QUIET_LIBRARIES])
    CONF(list(arguments), project="ironic-lite", prog=program, version=ironic_lite.__version__)


def configure(arguments: Sequence[str], program: str) -> None:
    read_options(arguments, program)
    for read in option_readers():
        read()
    log.setup(CONF, "ironic-lite")
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_Redacting(handler.formatter or logging.Formatter()))
    Path(CONF.state_path).mkdir(mode=0o700, parents=True, exist_ok=True)


def join_cluster() -> None:
    """For an API or a conductor that runs by itself."""
    engine.wait_for_server(STOP)
    engine.limit_waits()
    schema.require_current()
    secret_keys.start()


def option_readers() -> Iterator[Callable[[], object]]:
    """oslo.config finds a wrong value only when it is first read, which could be in the middle of a deployment."""
    for group, options in list_options():
        for option in options:
            yield partial(_read, group, option.dest)


def _read(group: str, name: str) -> object:
    try:
        return (CONF if group == "DEFAULT" else CONF[group])[name]
    except cfg.ConfigSourceValueError as error:
        raise errors.ConfigurationError(f"[{group}] {name} has a wrong value: {error.__context__}") from None


@contextmanager
def clear_errors() -> Iterator[None]:
    """End with one line, not a traceback, for a fault that the operator can mend."""
    try:
        yield
    except cfg.ConfigFilesNotFoundError as error:
        exit_now(f"ironic-lite: {error}. Check --config-file, or write a configuration with `ironic-lite init`.")
    except (errors.Error, cfg.Error, OSError) as error:
        exit_now(f"ironic-lite: {redaction.text(str(error))}")
    except db.DatabaseError as error:
        exit_now(f"ironic-lite: the database cannot be used: {redaction.text(str(error)).splitlines()[0]}")


def exit_now(error_message: str | None = None) -> NoReturn:
    if error_message:
        print(error_message, file=sys.stderr)
    logging.shutdown()
    sys.stdout.flush()
    # A thread stuck on a BMC must not keep the process alive; its work is stored.
    os._exit(1 if error_message else 0)


def _share_one_heap() -> None:
    """Otherwise glibc gives each thread a heap, which keeps the memory that a long list once needed."""
    # Other C libraries have no such heaps, and no such function.
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)


def run(start: Callable[[ExitStack], None]) -> NoReturn:
    """`start` starts the services, and leaves on the stack what stops them."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: STOP.set())
    # There is a socket for each BMC, agent and download.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    _share_one_heap()
    # What was imported stays, so the collector need not look at it again.
    gc.freeze()
    with clear_errors(), ExitStack() as stack:
        start(stack)
        gc.freeze()
        # A signal may land on any thread, and its handler runs only when this one wakes.
        while not STOP.wait(0.2):
            pass
        LOG.info("Stopping")
    exit_now()
